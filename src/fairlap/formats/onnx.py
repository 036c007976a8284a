"""An ONNX model: its graph, and where its weights are. The numbers are those of the fields in onnx.proto."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path

from fairlap.formats.flatbuffer import mapped
from fairlap.formats.protobuf import Message

MAX_NESTING = 32  # Of graphs inside If, Loop and Scan. The runtime's own parser stops there too.

# Each element type's name and its bits.
_TYPES = {
    1: ("float32", 32), 2: ("uint8", 8), 3: ("int8", 8), 4: ("uint16", 16), 5: ("int16", 16), 6: ("int32", 32),
    7: ("int64", 64), 8: ("string", 0), 9: ("bool", 8), 10: ("float16", 16), 11: ("float64", 64), 12: ("uint32", 32),
    13: ("uint64", 64), 14: ("complex64", 64), 15: ("complex128", 128), 16: ("bfloat16", 16),
    17: ("float8_e4m3fn", 8), 18: ("float8_e4m3fnuz", 8), 19: ("float8_e5m2", 8), 20: ("float8_e5m2fnuz", 8),
    21: ("uint4", 4), 22: ("int4", 4), 23: ("float4_e2m1fn", 4), 24: ("float8_e8m0fnu", 8), 25: ("uint2", 2),
    26: ("int2", 2),
}  # fmt: skip
_NOT_TENSORS = {4: "sequence", 5: "map", 8: "sparse tensor", 9: "optional"}
# The format has no signature. Writers put its version first, and then a text, the graph or the operator sets.
_START = re.compile(rb"\x08[\x01-\x3f][\x12\x1a\x22\x28\x32\x3a\x42]")


@dataclass(frozen=True)
class Value:
    """An input or output."""

    name: str
    dtype: str  # For what isn't a tensor, what it is.
    dims: tuple[int | str, ...] | None  # A free axis has its name, or an empty one. None where the rank is free too.


@dataclass(frozen=True)
class Constant:
    name: str
    dtype: str
    shape: tuple[int, ...]
    size: int
    location: str | None  # The file that holds it, from the model's folder, unless the model does.
    offset: int


@dataclass(frozen=True)
class Node:
    op: str
    inputs: list[str]
    outputs: list[str]
    axis: int


@dataclass
class Graph:
    """The nodes and constants are also those of nested graphs and of the model's own functions."""

    inputs: list[Value] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    constants: list[Constant] = field(default_factory=list)


def is_model(start: bytes) -> bool:
    return bool(_START.match(start))


def read_graph(path: Path) -> Graph:
    with mapped(path, "Export or download it again.") as data:
        model, graph = Message(data), Graph()
        main = model.message(7)
        if not main or not model.messages(8):
            raise ValueError("it lacks a graph or its operator sets")
        _add_graph(graph, main, 0)
        for function in model.messages(25):
            _add_nodes(graph, function.messages(7), 0)
        # Old exporters list every weight as an input too.
        filled = {tensor.text(8) for tensor in main.messages(5)}
        graph.inputs = [_value(value) for value in main.messages(11) if value.text(1) not in filled]
        graph.outputs = [_value(value) for value in main.messages(12)]
        if not graph.outputs:
            raise ValueError("its graph has no outputs")
        return graph


def _add_graph(graph: Graph, source: Message, depth: int) -> None:
    if depth > MAX_NESTING:
        raise ValueError(f"its graphs nest more than {MAX_NESTING} deep")
    graph.constants += [_constant(tensor.text(8), tensor) for tensor in source.messages(5)]
    _add_nodes(graph, source.messages(1), depth)


def _add_nodes(graph: Graph, nodes: list[Message], depth: int) -> None:
    for node in nodes:
        op, outputs, axis = node.text(4), node.texts(2), 0
        for attribute in node.messages(5):
            if attribute.text(1) == "axis":
                axis = attribute.number(3)
            if tensor := attribute.message(5):
                graph.constants.append(_constant(outputs[0] if op == "Constant" else "", tensor))
            for nested in attribute.messages(6) + attribute.messages(11):
                _add_graph(graph, nested, depth + 1)
        if op != "Constant":
            graph.nodes.append(Node(op, node.texts(1), outputs, axis))


def _constant(name: str, tensor: Message) -> Constant:
    (dtype, bits), shape = _element_type(tensor.number(2)), tuple(tensor.numbers(1))
    if len(shape) > 64 or min(shape, default=0) < 0 or math.prod(shape) >= 2**56:
        raise ValueError("a constant has an impossible shape")
    place = {entry.text(1): entry.text(2) for entry in tensor.messages(13)} if tensor.number(14) == 1 else {}
    size = -(-math.prod(shape) * bits // 8)
    return Constant(name, dtype, shape, size, place.get("location"), int(place.get("offset") or 0))


def _value(value: Message) -> Value:
    name, kinds = value.text(1), value.message(2)
    tensor = kinds.message(1) if kinds else None
    if not tensor:
        found = (kind for number, kind in _NOT_TENSORS.items() if kinds and kinds.message(number))
        return Value(name, next(found, "unknown"), None)
    shape = tensor.message(2)
    dims = [dim.number(1) if dim.number(1, -1) >= 0 else dim.text(2) for dim in shape.messages(1)] if shape else None
    return Value(name, _element_type(tensor.number(1))[0], None if dims is None else tuple(dims))


def _element_type(number: int) -> tuple[str, int]:
    return _TYPES.get(number, ("unknown", 0))
