"""What an .onnx file declares, in the words that every runtime shares."""

import re
from collections import Counter
from pathlib import Path

from fairlap.errors import InputError
from fairlap.formats import onnx
from fairlap.formats.dtypes import is_float
from fairlap.formats.sniff import read_start
from fairlap.record.model import Method, Model, Slot
from fairlap.runtimes import graphs

NAME = "ONNX Runtime"
_KEEP_VALUES = {"Cast", "DequantizeLinear", "Expand", "Flatten", "Identity", "Reshape", "Slice", "Squeeze", "Unsqueeze"}
_QUANTIZED = re.compile(r"[Qq]uantize|^QLinear|Integer|NBits|Bnb4|^Q[A-Z]")


def describe(path: Path) -> Model:
    graph = onnx.read_graph(path)
    sizes: dict[str, int] = {}
    inputs, limits = [_slot(value, sizes) for value in graph.inputs], _index_limits(graph)
    for slot in inputs:
        slot.index_limit = None if is_float(slot.dtype or "") else limits.get(slot.name or "")
    operators = Counter(node.op for node in graph.nodes)
    dtypes = [each.dtype for each in graph.constants] + [each.dtype for each in graph.inputs + graph.outputs]
    method = Method(
        name="main",
        inputs=inputs,
        outputs=[_slot(value, sizes) for value in graph.outputs],
        operators=dict(operators.most_common()),
        precision=graphs.precision(any(map(_QUANTIZED.search, operators)), dtypes),
        constant_memory=sum(constant.size for constant in graph.constants if constant.location is None),
        external_weights=[constant.name for constant in graph.constants if constant.location is not None],
    )
    return Model(runtime=NAME, methods=[method])


def _slot(value: onnx.Value, sizes: dict[str, int]) -> Slot:
    """`sizes` gains the named axes, so that a name has one size wherever it stands."""
    dims = ("",) if value.dims is None else value.dims
    free = {axis: dim or graphs.UNNAMED_AXIS for axis, dim in enumerate(dims) if isinstance(dim, str)}
    shape = [graphs.starting_size(d, axis, len(dims)) if isinstance(d, str) else d for axis, d in enumerate(dims)]
    for axis, name in free.items():
        if name != graphs.UNNAMED_AXIS:
            shape[axis] = sizes.setdefault(name, shape[axis])
    return Slot(name=value.name, dtype=value.dtype, shape=tuple(shape), free_axes=free)


def _index_limits(graph: onnx.Graph) -> dict[str, int]:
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
    """Checks the external data, which the runtime looks for beside the model."""
    needed: dict[str, int] = {}
    for constant in onnx.read_graph(model).constants:
        if constant.location is not None:
            needed[constant.location] = max(needed.get(constant.location, 0), constant.offset + constant.size)
    for location, size in needed.items():
        path = model.parent / location
        if Path(location).is_absolute() or ".." in Path(location).parts:
            raise InputError(f"{model} names weights outside its folder ({location}). Save it with them beside it.")
        if not path.is_file():
            raise InputError(f"{model} keeps weights in {location}, which is not beside it. Copy that file there too.")
        if path.stat().st_size < size:
            read_start(path)
            raise InputError(
                f"{path} has {path.stat().st_size:,} bytes, and {model} needs {size:,} of it. "
                "It is cut short, or belongs to another model. Copy it again."
            )
    return [model.parent / location for location in needed]
