"""The graph inside an XNNPACK delegate's blob."""

import struct
from dataclasses import dataclass
from types import SimpleNamespace

from fairlap.formats.flatbuffer import FlatTable
from fairlap.runtimes.executorch.formats import xnnpack_schema as schema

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


def _ids(table: SimpleNamespace, inputs: int | None = None) -> tuple[list[int], int]:
    """Returns the places of a node's input ids, or of the first few, and the place of its output id."""
    *given, output = (place for name, place in vars(table).items() if name.endswith("_id"))
    return given[:inputs], output


_UNARY, _BINARY = _ids(schema.XNNNode1x1), _ids(schema.XNNNode2x1)
_CONVOLUTION, _POOL = _ids(schema.XNNNodeConv), _ids(schema.XNNPooling2D)
# These are the members of XNodeUnion, in its order.
_NODES = (
    ("Add", _BINARY), ("FullyConnected", _ids(schema.XNNFullyConnected)), ("Softmax", _UNARY), ("Sigmoid", _UNARY),
    ("StaticTranspose", _ids(schema.XNNStaticTranspose)), ("Clamp", _UNARY), ("Conv2d", _CONVOLUTION),
    ("Div", _BINARY), ("StaticResizeBilinear2D", _ids(schema.XNNStaticResizeBilinear2D)),
    ("StaticConstantPad", _ids(schema.XNNStaticConstantPad)), ("AvgPooling2d", _POOL), ("Minimum", _BINARY),
    ("DepthwiseConv2d", _CONVOLUTION), ("MaxPooling2d", _POOL), ("Multiply", _BINARY), ("Subtract", _BINARY),
    ("Floor", _UNARY), ("Convert", _UNARY), ("GlobalAvgPooling2d", _UNARY),
    ("StaticReshape", _ids(schema.XNNStaticReshape)), ("ArgMaxPooling2d", _ids(schema.XNNArgMaxPooling2d)),
    ("SquareRoot", _UNARY), ("Ceiling", _UNARY), ("Hardswish", _UNARY), ("LeakyReLU", _ids(schema.XNNLeakyReLU)),
    ("Maximum", _BINARY), ("Negate", _UNARY), ("Square", _UNARY), ("ELU", _ids(schema.XNNELU)), ("Abs", _UNARY),
    ("PReLU", _BINARY), ("Concatenate2", _ids(schema.XNNCat, 2)), ("Concatenate3", _ids(schema.XNNCat, 3)),
    ("Concatenate4", _ids(schema.XNNCat, 4)), ("StaticSlice", _ids(schema.XNNStaticSlice)),
    ("ScaledDotProductAttention", _ids(schema.XNNScaledDotProductAttention)), ("BatchMatrixMultiply", _BINARY),
    ("Concatenate5", _ids(schema.XNNCat, 5)), ("ConvTranspose2d", _CONVOLUTION), ("ReciprocalSquareRoot", _UNARY),
    ("Log", _UNARY), ("Gelu", _UNARY), ("Tanh", _UNARY), ("Exp", _UNARY), ("Sin", _UNARY), ("Copy", _UNARY),
    ("Cos", _UNARY), ("ApproxGelu", _UNARY),
)  # fmt: skip
_FLAGS_FIELD = {"FullyConnected": schema.XNNFullyConnected.flags, "BatchMatrixMultiply": schema.XNNNode2x1.flags}
_TRANSPOSE_WEIGHTS = 1  # XNN_FLAG_TRANSPOSE_WEIGHTS, which is also XNN_FLAG_TRANSPOSE_B.


@dataclass(frozen=True)
class XnnValue:
    dtype: str
    shape: tuple[int, ...]  # Upper bounds, where the model is dynamic.
    constant: int | None  # An index into the graph's constants.
    argument: int = 0  # For an input or an output, its place among the delegate's arguments.


@dataclass(frozen=True)
class XnnNode:
    op: str
    debug_handle: int
    inputs: tuple[int, ...]  # Ids of values.
    output: int | None
    clamped: bool = False  # It holds the bounds of a Clamp, or of an activation that export merged into it.
    transposed: bool = False  # A matrix product whose second operand has its last two axes swapped.


@dataclass(frozen=True)
class XnnConstant:
    key: str  # Of named data, in the model or in a .ptd. Empty where the bytes are in the blob.
    offset: int  # From the start of the blob.
    size: int


@dataclass(frozen=True)
class XnnGraph:
    nodes: list[XnnNode]
    values: dict[int, XnnValue]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]  # In the order of the delegate's arguments.
    constants: list[XnnConstant]


def read_graph(blob: memoryview) -> XnnGraph:
    """Returns the graph in a delegate's blob, and raises ValueError if it has none."""
    constants_start = 0
    if bytes(blob[4:8]) == b"XH00":
        start, size, constants_start = struct.unpack_from("<III", blob, 10)
        blob = blob[start : start + size]
    if bytes(blob[4:6]) != b"XN":
        raise ValueError("an XNNPACK partition has no graph")
    graph = FlatTable.root(blob)
    values = dict(_value(table) for table in graph.tables(schema.XNNGraph.xvalues))
    outputs = [index for index in graph.numbers(schema.XNNGraph.output_ids, "I") if index in values]
    return XnnGraph(
        nodes=[_node(table, values) for table in graph.tables(schema.XNNGraph.xnodes)],
        values=values,
        inputs=graph.numbers(schema.XNNGraph.input_ids, "I"),
        outputs=tuple(sorted(outputs, key=lambda index: values[index].argument)),
        constants=[
            XnnConstant(
                table.text(schema.ConstantDataOffset.named_key),
                constants_start + table.scalar(schema.ConstantDataOffset.offset, "Q"),
                table.scalar(schema.ConstantDataOffset.size, "Q"),
            )
            for table in graph.tables(schema.XNNGraph.constant_data)
        ],
    )


def _value(table: FlatTable) -> tuple[int, XnnValue]:
    quantized = table.scalar(schema.XValue.xvalue_union_type, "B") == schema.XValueUnion.XNNQuantizedTensorValue
    value = table.required(schema.XValue.xvalue_union)
    tensor = value.required(schema.XNNQuantizedTensorValue.tensor_value) if quantized else value
    code = tensor.scalar(schema.XNNTensorValue.datatype, "H")
    dtype = _DTYPES[code] if code < len(_DTYPES) else f"type{code}"
    shape = tensor.numbers(schema.XNNTensorValue.dims, "I")
    if len(shape) > 64:
        raise ValueError("a tensor has an impossible shape")
    constant = tensor.scalar(schema.XNNTensorValue.constant_buffer_idx, "I") or None
    argument = tensor.scalar(schema.XNNTensorValue.external_id, "I")
    return tensor.scalar(schema.XNNTensorValue.id_out, "I"), XnnValue(dtype, shape, constant, argument)


def _node(table: FlatTable, values: dict[int, XnnValue]) -> XnnNode:
    code, handle = table.scalar(schema.XNode.xnode_union_type, "B"), table.scalar(schema.XNode.debug_handle, "I")
    if not 1 <= code <= len(_NODES):  # From a newer ExecuTorch.
        return XnnNode(f"Node{code}", handle, (), None)
    name, (input_fields, output_field) = _NODES[code - 1]
    fields = table.required(schema.XNode.xnode_union)
    inputs = (fields.scalar(field, "I") for field in input_fields)
    output = fields.scalar(output_field, "I")
    known = tuple(i for i in inputs if i in values)
    transposed = name in _FLAGS_FIELD and bool(fields.scalar(_FLAGS_FIELD[name], "I") & _TRANSPOSE_WEIGHTS)
    clamped = table.table(schema.XNode.output_min_max) is not None
    return XnnNode(name, handle, known, output if output in values else None, clamped, transposed)
