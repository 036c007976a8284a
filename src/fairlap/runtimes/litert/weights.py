"""The weights of a .tflite file, as arrays that map the file."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from fairlap.formats.flatbuffer import mapped
from fairlap.formats.sniff import read_start
from fairlap.formats.tensors import from_packed, packed_size
from fairlap.runtimes.litert import tflite
from fairlap.runtimes.litert.custom_ops import COMPILED_FOR
from fairlap.runtimes.litert.torch_names import short_name
from fairlap.runtimes.support import FileWeights, NamedTensor, UnreadWeights

# The axis of each operator's second input that holds the output channels.
_CHANNEL_AXES = {"CONV_2D": 0, "CONV_3D": -1, "DEPTHWISE_CONV_2D": -1, "FULLY_CONNECTED": 0, "TRANSPOSE_CONV": 0}


def read_weights(path: Path, _: Sequence[Path]) -> FileWeights | None:
    """Returns the type and the tensors of a LiteRT model, or None for any other file."""
    start = read_start(path)
    binary = b"\0" in start[:4]  # A text file can have the same letters where the identifier stands.
    return ("tflite", _read(path)) if path.suffix == ".tflite" or (binary and tflite.is_model(start)) else None


def _read(path: Path) -> Iterator[NamedTensor | UnreadWeights]:
    """Yields each constant once, however many graphs share it."""
    model, seen = tflite.read_model(path), set()
    with mapped(path, "Convert or download it again.") as data:
        for graph in model.graphs:
            axes = _channel_axes(graph)
            for index, tensor in enumerate(graph.tensors):
                if tensor.external:
                    yield UnreadWeights("the app supplies them")
                elif tensor.data and (key := (tensor.data, tensor.dtype, tensor.shape)) not in seen:
                    seen.add(key)
                    yield _weights(data[tensor.data[0] : sum(tensor.data)], tensor, index, axes.get(index))
            for chip in filter(None, (COMPILED_FOR.get(node.op) for node in graph.nodes)):
                yield UnreadWeights(f"they are compiled for {chip}")


def _weights(
    stored: memoryview, tensor: tflite.TfliteTensor, index: int, axis: int | None
) -> NamedTensor | UnreadWeights:
    if tensor.dtype in ("string", "resource", "variant", "unknown"):
        return UnreadWeights("they hold no numbers")
    if tensor.sparse or len(stored) < packed_size(tensor.dtype, tensor.shape):
        return UnreadWeights("they are sparse or compressed")
    name = short_name(tensor.name) or f"constant#{index}"
    return NamedTensor(name, from_packed(stored, tensor.dtype, tensor.shape), axis)


def _channel_axes(graph: tflite.TfliteGraph) -> dict[int, int]:
    axes: dict[int, int] = {}
    for node in reversed(graph.nodes):
        if node.op in (*_CHANNEL_AXES, "BATCH_MATMUL") and len(node.inputs) > 1:
            axes[node.inputs[1]] = _CHANNEL_AXES.get(node.op, node.axis)
        elif node.op == "DEQUANTIZE" and node.inputs and node.outputs and node.outputs[0] in axes:
            axes[node.inputs[0]] = axes[node.outputs[0]]
    return axes
