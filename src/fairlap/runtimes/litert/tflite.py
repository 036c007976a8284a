"""A LiteRT model: its graphs and signatures."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

from fairlap.formats.flatbuffer import FlatTable, mapped
from fairlap.record.files import kept_until_changed
from fairlap.runtimes.litert import tflite_schema as schema
from fairlap.runtimes.litert.tflite_names import DTYPES, OPERATORS

_UNNAMED = "main"  # The method of a model that has no signatures.
# For operators that run other graphs: the field with their options, and the options' fields that name a graph.
_CALLS = {
    "CALL_ONCE": (schema.Operator.builtin_options, schema.CallOnceOptions),
    "IF": (schema.Operator.builtin_options, schema.IfOptions),
    "WHILE": (schema.Operator.builtin_options, schema.WhileOptions),
    "STABLEHLO_WHILE": (schema.Operator.builtin_options_2, schema.StablehloWhileOptions),
    "STABLEHLO_COMPOSITE": (schema.Operator.builtin_options_2, schema.StableHLOCompositeOptions),
}


@dataclass(frozen=True)
class TfliteTensor:
    name: str
    dtype: str
    shape: tuple[int, ...]
    free_axes: tuple[int, ...]
    scales: int  # How many it has: none, one, or one for each channel.
    scale: float
    zero_point: int
    data: tuple[int, int] | None  # A constant's offset and size in the file.
    external: bool  # A constant that the app supplies.
    variable: bool
    sparse: bool


@dataclass(frozen=True)
class TfliteNode:
    op: str
    inputs: tuple[int, ...]  # -1 for one that is left out.
    outputs: tuple[int, ...]
    axis: int  # Of a GATHER, or the axis of a BATCH_MATMUL's second input that holds the output channels.
    calls: tuple[int, ...]


@dataclass(frozen=True)
class TfliteGraph:
    tensors: list[TfliteTensor]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    nodes: list[TfliteNode]

    def name_of(self, node: TfliteNode) -> str | None:
        """Returns the name of a node's first named output. The converter joins the names of all that it fused."""
        names = (self.tensors[index].name for index in node.outputs if index >= 0)
        return next((name.partition(";")[0] for name in names if name), None)


@dataclass(frozen=True)
class Port:
    name: str
    place: int  # Among the graph's inputs or outputs, which is how the runtime counts them.
    tensor: int


@dataclass(frozen=True)
class Signature:
    name: str
    graph: int
    inputs: list[Port]
    outputs: list[Port]


@dataclass(frozen=True)
class TfliteModel:
    graphs: list[TfliteGraph]
    signatures: list[Signature]

    def reached(self, signature: Signature) -> list[TfliteGraph]:
        """Returns its own graph, and then those that it calls."""
        return [self.graphs[index] for index in self.reached_indices(signature)]

    def reached_indices(self, signature: Signature) -> list[int]:
        order, seen = [signature.graph], {signature.graph}
        for index in order:
            called = {call for node in self.graphs[index].nodes for call in node.calls} - seen
            order += sorted(called)
            seen |= called
        return order


def is_model(start: bytes) -> bool:
    """Returns whether a file's first bytes are those of a LiteRT model."""
    return start[4:8] == b"TFL3"


@kept_until_changed
def read_model(path: Path) -> TfliteModel:
    """Returns the model's graphs and signatures, without reading its weights."""
    with mapped(path, "Convert or download it again.") as data:
        root = FlatTable.root(data)
        ops = [_op_name(code) for code in root.tables(schema.Model.operator_codes)]
        buffers = [_span(buffer, len(data)) for buffer in root.tables(schema.Model.buffers)]
        graphs = [_graph(graph, ops, buffers) for graph in root.tables(schema.Model.subgraphs)]
        if any(not 0 <= call < len(graphs) for graph in graphs for node in graph.nodes for call in node.calls):
            raise ValueError("an operator calls a graph that isn't there")
        declared = [_declared_signature(table, graphs) for table in root.tables(schema.Model.signature_defs)]
        return TfliteModel(graphs, declared or [_signature(_UNNAMED, graphs, 0, [], [])])


def _op_name(table: FlatTable) -> str:
    # Codes past 127 are in a newer field, and older files have only the first.
    old_code = table.scalar(schema.OperatorCode.deprecated_builtin_code, "b")
    code = max(old_code, table.scalar(schema.OperatorCode.builtin_code, "i"))
    custom = table.text(schema.OperatorCode.custom_code)
    name = OPERATORS[code] if 0 <= code < len(OPERATORS) else f"operator {code}"
    return custom or name if name == "CUSTOM" else name


def _span(buffer: FlatTable, file_size: int) -> tuple[int, int] | None:
    """A model past 2 GB keeps its weights after the flatbuffer."""
    offset, size = buffer.span(schema.Buffer.data, 1)
    if not size and buffer.scalar(schema.Buffer.offset, "Q") > 1:
        offset, size = buffer.scalar(schema.Buffer.offset, "Q"), buffer.scalar(schema.Buffer.size, "Q")
    if offset + size > file_size:
        raise ValueError("its weights run past the end of the file")
    return (offset, size) if size else None


def _graph(graph: FlatTable, ops: list[str], buffers: list[tuple[int, int] | None]) -> TfliteGraph:
    tensors = [_tensor(tensor, buffers) for tensor in graph.tables(schema.SubGraph.tensors)]
    nodes = [_node(node, ops) for node in graph.tables(schema.SubGraph.operators)]
    inputs, outputs = graph.numbers(schema.SubGraph.inputs, "i"), graph.numbers(schema.SubGraph.outputs, "i")
    used = [index for node in nodes for index in node.inputs + node.outputs if index != -1]
    if any(not 0 <= index < len(tensors) for index in (*used, *inputs, *outputs)):
        raise ValueError("a graph uses a tensor that isn't there")
    return TfliteGraph(tensors, inputs, outputs, nodes)


def _tensor(tensor: FlatTable, buffers: list[tuple[int, int] | None]) -> TfliteTensor:
    shape = tensor.numbers(schema.Tensor.shape, "i")
    quantization = tensor.table(schema.Tensor.quantization)
    buffer = tensor.scalar(schema.Tensor.buffer, "I")
    if len(shape) > 64:
        raise ValueError("a tensor has an impossible shape")
    scales = quantization.span(schema.QuantizationParameters.scale, 4)[1] if quantization else 0
    scale, zero_point = 0.0, 0
    if quantization and scales == 1:
        scale = quantization.numbers(schema.QuantizationParameters.scale, "f")[0]
        zero_point = (quantization.numbers(schema.QuantizationParameters.zero_point, "q") or (0,))[0]
    if not math.isfinite(scale) or not -(2**31) <= zero_point < 2**31:
        raise ValueError("a tensor has an impossible scale or zero point")
    sizes = tensor.numbers(schema.Tensor.shape_signature, "i")[: len(shape)] or shape
    return TfliteTensor(
        name=tensor.text(schema.Tensor.name),
        dtype=DTYPES.get(tensor.scalar(schema.Tensor.type, "b"), "unknown"),
        shape=tuple(1 if size < 0 else size for size in shape),
        free_axes=tuple(axis for axis, size in enumerate(sizes) if size < 0),
        scales=scales,
        scale=scale,
        zero_point=zero_point,
        data=buffers[buffer] if buffer else None,
        external=bool(tensor.scalar(schema.Tensor.external_buffer, "I")),
        variable=tensor.scalar(schema.Tensor.is_variable, "?", False),
        sparse=tensor.table(schema.Tensor.sparsity) is not None,
    )


def _node(node: FlatTable, ops: list[str]) -> TfliteNode:
    op = ops[node.scalar(schema.Operator.opcode_index, "I")]
    field, graph_fields = _CALLS.get(op, (schema.Operator.builtin_options, SimpleNamespace()))
    options = node.table(field)
    return TfliteNode(
        op=op,
        inputs=node.numbers(schema.Operator.inputs, "i"),
        outputs=node.numbers(schema.Operator.outputs, "i"),
        axis=_axis(op, options),
        calls=tuple(options.scalar(place, "i") for place in vars(graph_fields).values()) if options else (),
    )


def _axis(op: str, options: FlatTable | None) -> int:
    if op == "BATCH_MATMUL":
        return -2 if options and options.scalar(schema.BatchMatMulOptions.adj_y, "?", False) else -1
    return int(options.scalar(schema.GatherOptions.axis, "i")) if options and op == "GATHER" else 0


def _declared_signature(table: FlatTable, graphs: list[TfliteGraph]) -> Signature:
    name, index = table.text(schema.SignatureDef.signature_key), table.scalar(schema.SignatureDef.subgraph_index, "I")
    inputs, outputs = table.tables(schema.SignatureDef.inputs), table.tables(schema.SignatureDef.outputs)
    return _signature(name, graphs, index, inputs, outputs)


def _signature(
    name: str, graphs: list[TfliteGraph], index: int, inputs: list[FlatTable], outputs: list[FlatTable]
) -> Signature:
    graph = graphs[index]
    return Signature(name, index, _ports(graph, graph.inputs, inputs), _ports(graph, graph.outputs, outputs))


def _ports(graph: TfliteGraph, tensors: tuple[int, ...], aliases: list[FlatTable]) -> list[Port]:
    """In the graph's order, except that converters shuffle names like args_0 and args_1, which are put back."""
    names = {alias.scalar(schema.TensorMap.tensor_index, "I"): alias.text(schema.TensorMap.name) for alias in aliases}
    ports = [Port(names.get(i) or graph.tensors[i].name, place, i) for place, i in enumerate(tensors)]
    numbers = [re.fullmatch(r"(\D*)(\d{1,9})", port.name) for port in ports]
    if aliases and all(numbers) and len({found[1] for found in numbers if found}) == 1:
        ports.sort(key=lambda port: int(re.sub(r"\D", "", port.name)))
    return ports
