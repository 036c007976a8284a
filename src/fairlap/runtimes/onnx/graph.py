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
    domain: str = ""
    perm: tuple[int, ...] = ()  # Of a Transpose.
    group: int = 1  # Of a Conv.
    bodies: tuple["Body", ...] = ()


@dataclass(frozen=True)
class Body:
    """A nested graph, or a function."""

    inputs: list[str]
    outputs: list[str]
    nodes: list[Node]


@dataclass
class Graph:
    """The nodes and constants are also those of nested graphs and of the model's own functions."""

    inputs: list[Value] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    constants: list[Constant] = field(default_factory=list)
    main: list[Node] = field(default_factory=list)  # The nodes of the outermost graph alone.
    functions: dict[tuple[str, str], Body] = field(default_factory=dict)  # By domain and name.
    compiled: list[str] = field(default_factory=list)  # Files that hold parts compiled for an accelerator.


def is_model(start: bytes) -> bool:
    return bool(_START.match(start))


def read_graph(path: Path) -> Graph:
    with mapped(path, "Export or download it again.") as data:
        model, graph = Message(data), Graph()
        main = model.message(7)
        if not main or not model.messages(8):
            raise ValueError("it lacks a graph or its operator sets")
        graph.main = _add_graph(graph, main, 0).nodes
        for function in model.messages(25):
            body = Body(function.texts(4), function.texts(5), _add_nodes(graph, function.messages(7), 0))
            graph.functions[function.text(10), function.text(1)] = body
            for default in function.messages(11):
                _add_attribute(graph, "", default, 0)
        # Old exporters list every weight as an input too.
        filled = {tensor.text(8) for tensor in main.messages(5)}
        graph.inputs = [_value(value) for value in main.messages(11) if value.text(1) not in filled]
        graph.outputs = [_value(value) for value in main.messages(12)]
        if not graph.outputs:
            raise ValueError("its graph has no outputs")
        return graph


def _add_graph(graph: Graph, source: Message, depth: int) -> Body:
    if depth > MAX_NESTING:
        raise ValueError(f"its graphs nest more than {MAX_NESTING} deep")
    graph.constants += [_constant(tensor.text(8), tensor) for tensor in source.messages(5)]
    graph.constants += [_constant("", tensor) for tensor in _parts(source.messages(15))]
    inputs, outputs = ([value.text(1) for value in source.messages(number)] for number in (11, 12))
    return Body(inputs, outputs, _add_nodes(graph, source.messages(1), depth))


def _add_nodes(graph: Graph, nodes: list[Message], depth: int) -> list[Node]:
    added = []
    for node in nodes:
        op, outputs = node.text(4), node.texts(2)
        name, attributes = outputs[0] if op == "Constant" else "", node.messages(5)
        bodies = tuple(body for each in attributes for body in _add_attribute(graph, name, each, depth))
        named = {each.text(1): each for each in attributes}
        numbers = {key: each.number(3) for key, each in named.items()}
        if op == "EPContext" and numbers.get("embed_mode") == 0 and "ep_cache_context" in named:
            graph.compiled += filter(None, [named["ep_cache_context"].text(4)])
        if op != "Constant":
            perm = tuple(named["perm"].numbers(8)) if "perm" in named else ()
            axis, group = numbers.get("axis", 0), numbers.get("group", 1)
            added.append(Node(op, node.texts(1), outputs, axis, node.text(7), perm, group, bodies))
            graph.nodes.append(added[-1])
    return added


def _add_attribute(graph: Graph, name: str, attribute: Message, depth: int) -> list[Body]:
    graph.constants += [_constant(name, tensor) for tensor in attribute.messages(5)]
    others = attribute.messages(10) + _parts(attribute.messages(22) + attribute.messages(23))
    graph.constants += [_constant("", tensor) for tensor in others]
    return [_add_graph(graph, nested, depth + 1) for nested in attribute.messages(6) + attribute.messages(11)]


def _parts(sparse: list[Message]) -> list[Message]:
    """A sparse tensor is one tensor of values and one of indices."""
    return [part for tensor in sparse for part in tensor.messages(1) + tensor.messages(2)]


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
