"""What an .onnx file declares, in the words that every runtime shares."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from fairlap.errors import InputError
from fairlap.formats.dtypes import is_float
from fairlap.formats.sniff import read_start
from fairlap.record.model import Method, Model, Slot
from fairlap.runtimes import axes, graphs
from fairlap.runtimes.onnx import graph as onnx
from fairlap.runtimes.onnx.flow import input_uses
from fairlap.runtimes.roles import assign_roles

NAME = "ONNX Runtime"
_KEEP_VALUES = {"Cast", "DequantizeLinear", "Expand", "Flatten", "Identity", "Reshape", "Slice", "Squeeze", "Unsqueeze"}
_QUANTIZED = re.compile(r"[Qq]uantize|^QLinear|Integer|NBits|Bnb4|^Q[A-Z]")


def describe(path: Path) -> Model:
    """Returns the model's one method, read from the file alone."""
    graph = onnx.read_graph(path)
    inputs, outputs, limits = list(map(_slot, graph.inputs)), list(map(_slot, graph.outputs)), _index_limits(graph)
    for slot in inputs:
        slot.index_limit = None if is_float(slot.dtype or "") else limits.get(slot.name or "")
    sizes = axes.starting_sizes(inputs)
    for slot in inputs + outputs:
        slot.shape = axes.starting_shape(slot, inputs)
    for slot, axis, size in _widths(graph, inputs):
        slot.shape = tuple(size if place == axis else own for place, own in enumerate(slot.shape or ()))
        sizes[slot.free_axes[axis]] = size
    sized = axes.resized(inputs + outputs, {}, sizes)
    inputs, outputs = sized[: len(inputs)], sized[len(inputs) :]
    assign_roles(inputs, input_uses(graph, inputs))
    operators = Counter(node.op for node in graph.nodes)
    dtypes = [each.dtype for each in graph.constants] + [each.dtype for each in graph.inputs + graph.outputs]
    method = Method(
        name="main",
        inputs=inputs,
        outputs=outputs,
        operators=dict(operators.most_common()),
        precision=graphs.precision(any(map(_QUANTIZED.search, operators)), dtypes),
        constant_memory=sum(constant.size for constant in graph.constants if constant.location is None),
        external_weights=[constant.name for constant in graph.constants if constant.location is not None],
    )
    return Model(runtime=NAME, methods=[method])


def _slot(value: onnx.OnnxValue) -> Slot:
    dims = ("",) if value.dims is None else value.dims
    shape = tuple(1 if isinstance(dim, str) else dim for dim in dims)
    return Slot(name=value.name, dtype=value.dtype, shape=shape, free_axes=axes.free_axes(dims, value.dtype))


def _widths(graph: onnx.OnnxGraph, inputs: list[Slot]) -> Iterator[tuple[Slot, int, int]]:
    """Axes that are declared free, though the first weights that they meet take only one size."""
    weights = {constant.name: constant.shape for constant in graph.constants}
    slots = {slot.name: slot for slot in inputs}
    for node in graph.main:
        if node.op in ("Conv", "MatMul") and len(node.inputs) > 1 and (slot := slots.get(node.inputs[0])):
            shape = weights.get(node.inputs[1], ())
            axis = 1 if node.op == "Conv" else len(slot.shape or ()) - 1
            if len(shape) > 1 and axis in slot.free_axes and node.group > 0:
                yield slot, axis, shape[1] * node.group if node.op == "Conv" else shape[-2]


def _index_limits(graph: onnx.OnnxGraph) -> dict[str, int]:
    shapes = {constant.name: constant.shape for constant in graph.constants}
    lookups, copies = [], []
    for node in graph.nodes:
        if node.op in _KEEP_VALUES and node.inputs and node.outputs:
            copies.append((node.inputs[0], node.outputs[0]))
            if node.op in ("Cast", "DequantizeLinear", "Identity") and node.inputs[0] in shapes:
                shapes[node.outputs[0]] = shapes[node.inputs[0]]
        elif node.op == "Gather" and len(node.inputs) == 2:
            table = shapes.get(node.inputs[0], ())
            if -len(table) <= node.axis < len(table):
                lookups.append((node.inputs[1], table[node.axis]))
        elif node.op == "EmbedLayerNormalization":  # Token ids and segment ids, and then their tables.
            pairs = zip(node.inputs[:2], node.inputs[2:5:2], strict=False)
            lookups += [(ids, shapes[table][0]) for ids, table in pairs if shapes.get(table)]
    return graphs.index_limits(lookups, copies)


def weight_files(model: Path) -> list[Path]:
    """Returns the external data and the compiled parts, which the runtime looks for beside the model."""
    graph = onnx.read_graph(model)
    needed = dict.fromkeys(graph.compiled, 0)
    for constant in graph.constants:
        if constant.location is not None:
            needed[constant.location] = max(needed.get(constant.location, 0), constant.offset + constant.size)
    for location, size in needed.items():
        path, what = model.parent / location, "a compiled part" if location in graph.compiled else "weights"
        if Path(location).is_absolute() or ".." in Path(location).parts:
            raise InputError(f"{model} names {what} outside its folder ({location}). Save it with that file beside it.")
        if not path.is_file():
            raise InputError(f"{model} keeps {what} in {location}, which is not beside it. Copy that file there too.")
        if path.stat().st_size < size:
            read_start(path)
            raise InputError(
                f"{path} has {path.stat().st_size:,} bytes, and {model} needs {size:,} of it. "
                "It is cut short, or belongs to another model. Copy it again."
            )
    return list(dict.fromkeys(model.parent / location for location in needed))
