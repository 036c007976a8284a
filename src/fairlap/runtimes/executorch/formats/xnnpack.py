"""The graph inside an XNNPACK delegate's blob."""

import struct
from dataclasses import dataclass

from fairlap.formats.flatbuffer import Table

BACKEND = "XnnpackBackend"
NO_HANDLE = 65535  # Of a node that export inserted, and that stands for nothing in the model.

_DTYPES = (
    "invalid", "fp32", "fp16", "qint8", "quint8", "qint32", "qcint8", "qcint32", "qcint4", "qdint8",
    "qbint4", "qpint8", "int32", "pfp32", "bf16",
)  # fmt: skip

# By type: numpy's name for how it is stored, and the bits of an element.
STORED_AS = {
    "fp32": ("float32", 32), "pfp32": ("float32", 32), "fp16": ("float16", 16), "bf16": ("bfloat16", 16),
    "qint8": ("int8", 8), "qcint8": ("int8", 8), "qdint8": ("int8", 8), "qpint8": ("int8", 8),
    "quint8": ("uint8", 8), "qcint4": ("int4", 4), "qbint4": ("int4", 4),
    "qint32": ("int32", 32), "qcint32": ("int32", 32), "int32": ("int32", 32),
}  # fmt: skip
# In the order of the schema's node union: a name, the places of its input ids, and of its output id.
_UNARY, _BINARY, _CONVOLUTION, _POOL = ((0,), 1), ((0, 1), 2), ((15, 16, 17), 18), ((10,), 11)
_NODES: tuple[tuple[str, tuple[tuple[int, ...], int]], ...] = (
    ("Add", _BINARY), ("FullyConnected", ((0, 1, 2), 3)), ("Softmax", _UNARY), ("Sigmoid", _UNARY),
    ("StaticTranspose", ((2,), 3)), ("Clamp", _UNARY), ("Conv2d", _CONVOLUTION), ("Div", _BINARY),
    ("StaticResizeBilinear2D", ((2,), 3)), ("StaticConstantPad", ((3,), 4)), ("AvgPooling2d", _POOL),
    ("Minimum", _BINARY), ("DepthwiseConv2d", _CONVOLUTION), ("MaxPooling2d", _POOL), ("Multiply", _BINARY),
    ("Subtract", _BINARY), ("Floor", _UNARY), ("Convert", _UNARY), ("GlobalAvgPooling2d", _UNARY),
    ("StaticReshape", ((2,), 3)), ("ArgMaxPooling2d", ((6,), 7)), ("SquareRoot", _UNARY), ("Ceiling", _UNARY),
    ("Hardswish", _UNARY), ("LeakyReLU", ((1,), 2)), ("Maximum", _BINARY), ("Negate", _UNARY),
    ("Square", _UNARY), ("ELU", ((1,), 2)), ("Abs", _UNARY), ("PReLU", _BINARY),
    ("Concatenate2", ((1, 2), 5)), ("Concatenate3", ((1, 2, 3), 5)), ("Concatenate4", ((1, 2, 3, 4), 5)),
    ("StaticSlice", ((3,), 4)), ("ScaledDotProductAttention", ((0, 1, 2, 3, 4), 5)),
    ("BatchMatrixMultiply", _BINARY), ("Concatenate5", ((1, 2, 3, 4, 7), 5)),
    ("ConvTranspose2d", _CONVOLUTION), ("ReciprocalSquareRoot", _UNARY), ("Log", _UNARY), ("Gelu", _UNARY),
    ("Tanh", _UNARY), ("Exp", _UNARY), ("Sin", _UNARY), ("Copy", _UNARY), ("Cos", _UNARY),
    ("ApproxGelu", _UNARY),
)  # fmt: skip
_FLAGS_FIELD = {"FullyConnected": 4, "BatchMatrixMultiply": 3}
_TRANSPOSE_WEIGHTS = 1  # XNN_FLAG_TRANSPOSE_WEIGHTS, which is also XNN_FLAG_TRANSPOSE_B.


@dataclass(frozen=True)
class Value:
    dtype: str
    shape: tuple[int, ...]  # Upper bounds, where the model is dynamic.
    constant: int | None  # An index into the graph's constants.
    argument: int = 0  # For an input or an output, its place among the delegate's arguments.


@dataclass(frozen=True)
class Node:
    op: str
    debug_handle: int
    inputs: tuple[int, ...]  # Ids of values.
    output: int | None
    clamped: bool = False  # It holds the bounds of a Clamp, or of an activation that export merged into it.
    transposed: bool = False  # A matrix product whose second operand has its last two axes swapped.


@dataclass(frozen=True)
class Constant:
    key: str  # Of named data, in the model or in a .ptd. Empty where the bytes are in the blob.
    offset: int  # From the start of the blob.
    size: int


@dataclass(frozen=True)
class Graph:
    nodes: list[Node]
    values: dict[int, Value]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]  # In the order of the delegate's arguments.
    constants: list[Constant]


def read_graph(blob: memoryview) -> Graph:
    constants_start = 0
    if bytes(blob[4:8]) == b"XH00":
        start, size, constants_start = struct.unpack_from("<III", blob, 10)
        blob = blob[start : start + size]
    if bytes(blob[4:6]) != b"XN":
        raise ValueError("an XNNPACK partition has no graph")
    graph = Table.root(blob)
    values = dict(_value(table) for table in graph.tables(2))
    return Graph(
        nodes=[_node(table, values) for table in graph.tables(1)],
        values=values,
        inputs=graph.numbers(4, "I"),
        outputs=tuple(sorted((i for i in graph.numbers(5, "I") if i in values), key=lambda i: values[i].argument)),
        constants=[
            Constant(table.text(2), constants_start + table.scalar(0, "Q"), table.scalar(1, "Q"))
            for table in graph.tables(8)
        ],
    )


def _value(table: Table) -> tuple[int, Value]:
    quantized = table.scalar(0, "B") == 2
    tensor = table.required(1).required(0) if quantized else table.required(1)
    code = tensor.scalar(0, "H")
    dtype = _DTYPES[code] if code < len(_DTYPES) else f"type{code}"
    shape = tensor.numbers(2, "I")
    if len(shape) > 64:
        raise ValueError("a tensor has an impossible shape")
    return tensor.scalar(6, "I"), Value(dtype, shape, tensor.scalar(3, "I") or None, tensor.scalar(4, "I"))


def _node(table: Table, values: dict[int, Value]) -> Node:
    code, handle = table.scalar(0, "B"), table.scalar(2, "I")
    if not 1 <= code <= len(_NODES):  # From a newer ExecuTorch.
        return Node(f"Node{code}", handle, (), None)
    name, (input_fields, output_field) = _NODES[code - 1]
    fields = table.required(1)
    inputs = (fields.scalar(field, "I") for field in input_fields)
    output = fields.scalar(output_field, "I")
    known = tuple(i for i in inputs if i in values)
    transposed = name in _FLAGS_FIELD and bool(fields.scalar(_FLAGS_FIELD[name], "I") & _TRANSPOSE_WEIGHTS)
    return Node(name, handle, known, output if output in values else None, table.table(3) is not None, transposed)
