"""The weights of an .onnx file, as arrays that map the file or its external data."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from fairlap.formats.dtypes import dtype_of
from fairlap.formats.flatbuffer import mapped
from fairlap.formats.sniff import read_start
from fairlap.formats.tensors import from_packed, is_tensor_file
from fairlap.runtimes.onnx import graph as onnx
from fairlap.runtimes.onnx import graph_schema as schema
from fairlap.runtimes.onnx.model import weight_files
from fairlap.runtimes.support import FileWeights, NamedTensor, UnreadWeights

_ADVICE = "Export or download it again."
# For each operator: which input is its weights, and which of their axes holds the output channels.
_WEIGHTS = {
    "Conv": (1, 0),
    "ConvInteger": (1, 0),
    "QLinearConv": (3, 0),
    "ConvTranspose": (1, 1),
    "Gemm": (1, -1),
    "MatMul": (1, -1),
    "MatMulInteger": (1, -1),
    "QLinearMatMul": (3, -1),
}
# These pack several weights into each byte of this input. Their inputs 2 and 3 are the scales and zero points.
_IN_BLOCKS = {"MatMulNBits": 1, "GatherBlockQuantized": 0}
_KEEP_AXES = ("Cast", "DequantizeLinear", "Identity", "QuantizeLinear")


def read_weights(path: Path, _: Sequence[Path]) -> FileWeights | None:
    """Returns the type and the tensors of an ONNX model, or None for any other file."""
    is_model = path.suffix == ".onnx" or (onnx.is_model(read_start(path)) and not is_tensor_file(path))
    return ("onnx", _read(path)) if is_model else None


def _read(path: Path) -> Iterator[NamedTensor | UnreadWeights]:
    graph = onnx.read_graph(path)
    weight_files(path)  # This refuses external data that is missing, cut short or outside the model's folder.
    axes, files = _channel_axes(graph), {}
    in_blocks = [node for node in graph.nodes if node.op in _IN_BLOCKS and len(node.inputs) > 2]
    packed = {node.inputs[_IN_BLOCKS[node.op]]: node for node in in_blocks if node.bits in (2, 4, 8)}
    scales = {name for node in in_blocks for name in node.inputs[2:4] if name}
    for location in {each.location for each in graph.constants if each.location is not None and each.size}:
        with mapped(path.parent / location, _ADVICE) as data:
            files[location] = data
    with mapped(path, _ADVICE):
        for constant in graph.constants:
            if constant.sparse:
                yield UnreadWeights("they are parts of a sparse tensor")
            elif constant.dtype in ("string", "unknown"):
                yield UnreadWeights("they hold no numbers")
            elif constant.name in scales:
                yield UnreadWeights("they are the scales or zero points of weights that are quantized in blocks")
            elif constant.name:  # One without a name is only an operator's setting.
                stored = (
                    files[constant.location][constant.offset :] if constant.location in files else _inline(constant)
                )
                if constant.dtype == "uint8" and constant.shape and (node := packed.get(constant.name)):
                    shape = constant.shape[0], math.prod(constant.shape[1:]) * 8 // node.bits
                    values = from_packed(stored, f"uint{node.bits}", shape)[:, : node.row_length]
                else:
                    values = from_packed(stored, constant.dtype, constant.shape)
                yield NamedTensor(constant.name, values, axes.get(constant.name))
    if any(node.op == "EPContext" for node in graph.nodes):
        yield UnreadWeights("they are compiled for an accelerator")


def _inline(constant: onnx.OnnxConstant) -> memoryview:
    """Returns a constant's bytes, from whichever of its fields holds them."""
    tensor, fields = constant.tensor, schema.TensorProto
    for field in (fields.raw_data, fields.float_data, fields.double_data):
        if stored := tensor.joined(field):
            return stored
    # Every other type has its bits in whole numbers, each of which holds one value or one byte of packed ones.
    numbers = np.concatenate(
        [tensor.array(field) for field in (fields.int32_data, fields.int64_data, fields.uint64_data)]
    )
    return numbers.astype(f"u{min(dtype_of(constant.dtype).itemsize, 8)}").view(np.uint8).data


def _channel_axes(graph: onnx.OnnxGraph) -> dict[str, int]:
    axes: dict[str, int] = {}
    for node in reversed(graph.nodes):
        if node.op in _WEIGHTS and len(node.inputs) > _WEIGHTS[node.op][0]:
            place, axis = _WEIGHTS[node.op]
            axes[node.inputs[place]] = 0 if node.perm else axis
        elif node.inputs and node.outputs and (used := axes.get(node.outputs[0])) is not None:
            if node.op in _KEEP_AXES:
                axes[node.inputs[0]] = used
            elif node.op == "Transpose" and -len(node.perm) <= used < len(node.perm):
                axes[node.inputs[0]] = node.perm[used]
    return axes
