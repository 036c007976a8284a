"""An ONNX model: its graph, and where its weights are."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from fairlap.formats.flatbuffer import mapped
from fairlap.formats.protobuf import Message
from fairlap.runtimes.onnx import graph_schema as schema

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
_NOT_TENSORS = {
    schema.TypeProto.sequence_type: "sequence",
    schema.TypeProto.map_type: "map",
    schema.TypeProto.sparse_tensor_type: "sparse tensor",
    schema.TypeProto.optional_type: "optional",
}
_EXTERNAL = 1  # This is a value of TensorProto.DataLocation.
# The format has no signature. Writers put its version first, and then a text, the graph or the operator sets.
_START = re.compile(rb"\x08[\x01-\x3f][\x12\x1a\x22\x28\x32\x3a\x42]")


@dataclass(frozen=True)
class OnnxValue:
    """An input or output."""

    name: str
    dtype: str  # For what isn't a tensor, what it is.
    dims: tuple[int | str, ...] | None  # A free axis has its name, or an empty one. None where the rank is free too.


@dataclass(frozen=True)
class OnnxConstant:
    name: str
    dtype: str
    shape: tuple[int, ...]
    size: int
    location: str | None  # The file that holds it, from the model's folder, unless the model does.
    offset: int
    tensor: Message = field(compare=False, repr=False)
    sparse: bool = False  # It is the values or the indices of a sparse tensor.


@dataclass(frozen=True)
class OnnxNode:
    op: str
    inputs: list[str]
    outputs: list[str]
    axis: int
    domain: str = ""
    perm: tuple[int, ...] = ()  # Of a Transpose, or of the weights that a Gemm transposes.
    group: int = 1  # Of a Conv.
    bodies: tuple["Body", ...] = ()
    name: str = ""
    bits: int = 4  # Of each weight of an operator that is quantized in blocks.
    row_length: int | None = None  # Of such an operator's weights, without what fills up the last block.


@dataclass(frozen=True)
class Body:
    """A nested graph, or a function."""

    inputs: list[str]
    outputs: list[str]
    nodes: list[OnnxNode]


@dataclass
class OnnxGraph:
    """The nodes and constants are also those of nested graphs and of the model's own functions."""

    inputs: list[OnnxValue] = field(default_factory=list)
    outputs: list[OnnxValue] = field(default_factory=list)
    nodes: list[OnnxNode] = field(default_factory=list)
    constants: list[OnnxConstant] = field(default_factory=list)
    main: list[OnnxNode] = field(default_factory=list)  # The nodes of the outermost graph alone.
    functions: dict[tuple[str, str], Body] = field(default_factory=dict)  # By domain and name.
    compiled: list[str] = field(default_factory=list)  # Files that hold parts compiled for an accelerator.


def is_model(start: bytes) -> bool:
    """Returns whether a file's first bytes can be those of an ONNX model."""
    return bool(_START.match(start))


def read_graph(path: Path) -> OnnxGraph:
    """Returns the model's graph, without reading its weights."""
    with mapped(path, "Export or download it again.") as data:
        model, graph = Message(data), OnnxGraph()
        main = model.message(schema.ModelProto.graph)
        if not main or not model.messages(schema.ModelProto.opset_import):
            raise ValueError("it lacks a graph or its operator sets")
        graph.main = _add_graph(graph, main, 0).nodes
        for function in model.messages(schema.ModelProto.functions):
            body = Body(
                function.texts(schema.FunctionProto.input),
                function.texts(schema.FunctionProto.output),
                _add_nodes(graph, function.messages(schema.FunctionProto.node), 0),
            )
            graph.functions[function.text(schema.FunctionProto.domain), function.text(schema.FunctionProto.name)] = body
            for default in function.messages(schema.FunctionProto.attribute_proto):
                _add_attribute(graph, "", default, 0)
        # Old exporters list every weight as an input too.
        filled = {tensor.text(schema.TensorProto.name) for tensor in main.messages(schema.GraphProto.initializer)}
        graph.inputs = [_value(each) for each in main.messages(schema.GraphProto.input) if _name(each) not in filled]
        graph.outputs = [_value(value) for value in main.messages(schema.GraphProto.output)]
        if not graph.outputs:
            raise ValueError("its graph has no outputs")
        return graph


def _add_graph(graph: OnnxGraph, source: Message, depth: int) -> Body:
    if depth > MAX_NESTING:
        raise ValueError(f"its graphs nest more than {MAX_NESTING} deep")
    for tensor in source.messages(schema.GraphProto.initializer):
        graph.constants.append(_constant(tensor.text(schema.TensorProto.name), tensor))
    graph.constants += _sparse_constants(source, schema.GraphProto.sparse_initializer)
    inputs = list(map(_name, source.messages(schema.GraphProto.input)))
    outputs = list(map(_name, source.messages(schema.GraphProto.output)))
    return Body(inputs, outputs, _add_nodes(graph, source.messages(schema.GraphProto.node), depth))


def _add_nodes(graph: OnnxGraph, nodes: list[Message], depth: int) -> list[OnnxNode]:
    added = []
    for node in nodes:
        op, outputs = node.text(schema.NodeProto.op_type), node.texts(schema.NodeProto.output)
        name, attributes = outputs[0] if op == "Constant" else "", node.messages(schema.NodeProto.attribute)
        bodies = tuple(body for each in attributes for body in _add_attribute(graph, name, each, depth))
        named = {each.text(schema.AttributeProto.name): each for each in attributes}
        numbers = {key: each.number(schema.AttributeProto.i) for key, each in named.items()}
        if op == "EPContext" and numbers.get("embed_mode") == 0 and "ep_cache_context" in named:
            graph.compiled += filter(None, [named["ep_cache_context"].text(schema.AttributeProto.s)])
        if op != "Constant":
            perm = tuple(named["perm"].numbers(schema.AttributeProto.ints)) if "perm" in named else ()
            perm = (1, 0) if numbers.get("transB") else perm
            axis, group = numbers.get("axis", 0), numbers.get("group", 1)
            inputs, domain = node.texts(schema.NodeProto.input), node.text(schema.NodeProto.domain)
            name, bits = node.text(schema.NodeProto.name), numbers.get("bits", 4)
            added.append(OnnxNode(op, inputs, outputs, axis, domain, perm, group, bodies, name, bits, numbers.get("K")))
            graph.nodes.append(added[-1])
    return added


def _add_attribute(graph: OnnxGraph, name: str, attribute: Message, depth: int) -> list[Body]:
    graph.constants += [_constant(name, tensor) for tensor in attribute.messages(schema.AttributeProto.t)]
    graph.constants += [_constant("", tensor) for tensor in attribute.messages(schema.AttributeProto.tensors)]
    graph.constants += _sparse_constants(attribute, schema.AttributeProto.sparse_tensor)
    graph.constants += _sparse_constants(attribute, schema.AttributeProto.sparse_tensors)
    nested = attribute.messages(schema.AttributeProto.g) + attribute.messages(schema.AttributeProto.graphs)
    return [_add_graph(graph, each, depth + 1) for each in nested]


def _sparse_constants(source: Message, number: int) -> Iterator[OnnxConstant]:
    """Yields two constants for each sparse tensor in a field: its values and its indices."""
    for sparse in source.messages(number):
        parts = sparse.messages(schema.SparseTensorProto.values) + sparse.messages(schema.SparseTensorProto.indices)
        yield from (replace(_constant("", part), sparse=True) for part in parts)


def _constant(name: str, tensor: Message) -> OnnxConstant:
    dtype, bits = _element_type(tensor.number(schema.TensorProto.data_type))
    shape = tuple(tensor.numbers(schema.TensorProto.dims))
    if len(shape) > 64 or min(shape, default=0) < 0 or math.prod(shape) >= 2**56:
        raise ValueError("a constant has an impossible shape")
    external = tensor.number(schema.TensorProto.data_location) == _EXTERNAL
    entries = tensor.messages(schema.TensorProto.external_data) if external else []
    place = {
        entry.text(schema.StringStringEntryProto.key): entry.text(schema.StringStringEntryProto.value)
        for entry in entries
    }
    size = -(-math.prod(shape) * bits // 8)
    return OnnxConstant(name, dtype, shape, size, place.get("location"), int(place.get("offset") or 0), tensor)


def _name(value: Message) -> str:
    return value.text(schema.ValueInfoProto.name)


def _value(value: Message) -> OnnxValue:
    name, kinds = _name(value), value.message(schema.ValueInfoProto.type)
    tensor = kinds.message(schema.TypeProto.tensor_type) if kinds else None
    if not tensor:
        found = (kind for number, kind in _NOT_TENSORS.items() if kinds and kinds.message(number))
        return OnnxValue(name, next(found, "unknown"), None)
    shape = tensor.message(schema.Tensor.shape)
    dims = tuple(map(_dimension, shape.messages(schema.TensorShapeProto.dim))) if shape else None
    return OnnxValue(name, _element_type(tensor.number(schema.Tensor.elem_type))[0], dims)


def _dimension(dim: Message) -> int | str:
    size = dim.number(schema.Dimension.dim_value, -1)
    return size if size >= 0 else dim.text(schema.Dimension.dim_param)


def _element_type(number: int) -> tuple[str, int]:
    return _TYPES.get(number, ("unknown", 0))
