"""A LiteRT model: its graphs and signatures. The numbers are the places of the fields in schema.fbs."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from fairlap.formats.flatbuffer import Table, mapped
from fairlap.runtimes.litert.tflite_names import DTYPES, OPERATORS

_UNNAMED = "main"  # The method of a model that has no signatures.
# For operators that run other graphs: the field with their options, and the options' fields that name a graph.
_CALLS = {
    "CALL_ONCE": (4, [0]),
    "IF": (4, [0, 1]),
    "WHILE": (4, [0, 1]),
    "STABLEHLO_WHILE": (12, [0, 1]),
    "STABLEHLO_COMPOSITE": (12, [1]),
}


@dataclass(frozen=True)
class Tensor:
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


@dataclass(frozen=True)
class Node:
    op: str
    inputs: tuple[int, ...]  # -1 for one that is left out.
    outputs: tuple[int, ...]
    axis: int  # Of a GATHER.
    calls: tuple[int, ...]


@dataclass(frozen=True)
class Graph:
    tensors: list[Tensor]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    nodes: list[Node]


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
class Model:
    graphs: list[Graph]
    signatures: list[Signature]

    def reached(self, signature: Signature) -> list[Graph]:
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
    return start[4:8] == b"TFL3"


def read_model(path: Path) -> Model:
    with mapped(path, "Convert or download it again.") as data:
        root = Table.root(data)
        # Codes past 127 are in a newer field, and older files have only the first.
        codes = [(max(code.scalar(0, "b"), code.scalar(3, "i")), code.text(1)) for code in root.tables(1)]
        ops = [_op_name(*code) for code in codes]
        buffers = [_span(buffer, len(data)) for buffer in root.tables(4)]
        graphs = [_graph(graph, ops, buffers) for graph in root.tables(2)]
        if any(not 0 <= call < len(graphs) for graph in graphs for node in graph.nodes for call in node.calls):
            raise ValueError("an operator calls a graph that isn't there")
        declared = [
            _signature(each.text(2), graphs, each.scalar(4, "I"), each.tables(0), each.tables(1))
            for each in root.tables(7)
        ]
        return Model(graphs, declared or [_signature(_UNNAMED, graphs, 0, [], [])])


def _op_name(code: int, custom: str) -> str:
    name = OPERATORS[code] if 0 <= code < len(OPERATORS) else f"operator {code}"
    return custom or name if name == "CUSTOM" else name


def _span(buffer: Table, file_size: int) -> tuple[int, int] | None:
    """A model past 2 GB keeps its weights after the flatbuffer."""
    offset, size = buffer.span(0, 1)
    if not size and buffer.scalar(1, "Q") > 1:
        offset, size = buffer.scalar(1, "Q"), buffer.scalar(2, "Q")
    if offset + size > file_size:
        raise ValueError("its weights run past the end of the file")
    return (offset, size) if size else None


def _graph(graph: Table, ops: list[str], buffers: list[tuple[int, int] | None]) -> Graph:
    tensors = [_tensor(tensor, buffers) for tensor in graph.tables(0)]
    nodes = [_node(node, ops[node.scalar(0, "I")]) for node in graph.tables(3)]
    inputs, outputs = graph.numbers(1, "i"), graph.numbers(2, "i")
    used = [index for node in nodes for index in node.inputs + node.outputs if index != -1]
    if any(not 0 <= index < len(tensors) for index in (*used, *inputs, *outputs)):
        raise ValueError("a graph uses a tensor that isn't there")
    return Graph(tensors, inputs, outputs, nodes)


def _tensor(tensor: Table, buffers: list[tuple[int, int] | None]) -> Tensor:
    shape, quantization, buffer = tensor.numbers(0, "i"), tensor.table(4), tensor.scalar(2, "I")
    if len(shape) > 64:
        raise ValueError("a tensor has an impossible shape")
    scales = quantization.span(2, 4)[1] if quantization else 0
    scale, zero_point = 0.0, 0
    if quantization and scales == 1:
        scale, zero_point = quantization.numbers(2, "f")[0], (quantization.numbers(3, "q") or (0,))[0]
    if not math.isfinite(scale) or not -(2**31) <= zero_point < 2**31:
        raise ValueError("a tensor has an impossible scale or zero point")
    sizes = tensor.numbers(7, "i")[: len(shape)] or shape
    return Tensor(
        name=tensor.text(3),
        dtype=DTYPES.get(tensor.scalar(1, "b"), "unknown"),
        shape=tuple(1 if size < 0 else size for size in shape),
        free_axes=tuple(axis for axis, size in enumerate(sizes) if size < 0),
        scales=scales,
        scale=scale,
        zero_point=zero_point,
        data=buffers[buffer] if buffer else None,
        external=bool(tensor.scalar(10, "I")),
        variable=tensor.scalar(5, "?", False),
    )


def _node(node: Table, op: str) -> Node:
    field, places = _CALLS.get(op, (4, []))
    options = node.table(field)
    return Node(
        op=op,
        inputs=node.numbers(1, "i"),
        outputs=node.numbers(2, "i"),
        axis=options.scalar(0, "i") if options and op == "GATHER" else 0,
        calls=tuple(options.scalar(place, "i") for place in places) if options else (),
    )


def _signature(name: str, graphs: list[Graph], index: int, inputs: list[Table], outputs: list[Table]) -> Signature:
    graph = graphs[index]
    return Signature(name, index, _ports(graph, graph.inputs, inputs), _ports(graph, graph.outputs, outputs))


def _ports(graph: Graph, tensors: tuple[int, ...], aliases: list[Table]) -> list[Port]:
    """In the graph's order, except that converters shuffle names like args_0 and args_1, which are put back."""
    names = {alias.scalar(1, "I"): alias.text(0) for alias in aliases}
    ports = [Port(names.get(i) or graph.tensors[i].name, place, i) for place, i in enumerate(tensors)]
    numbers = [re.fullmatch(r"(\D*)(\d{1,9})", port.name) for port in ports]
    if aliases and all(numbers) and len({found[1] for found in numbers if found}) == 1:
        ports.sort(key=lambda port: int(re.sub(r"\D", "", port.name)))
    return ports
