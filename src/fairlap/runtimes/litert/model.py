"""What a .tflite file declares, in the words that every runtime shares."""

from collections import Counter
from pathlib import Path

from fairlap.formats.dtypes import is_float
from fairlap.record.model import Method, Model, Slot
from fairlap.runtimes import axes, graphs
from fairlap.runtimes.litert import tflite
from fairlap.runtimes.litert.flow import input_uses
from fairlap.runtimes.roles import assign_roles

NAME = "LiteRT"
_KEEP_VALUES = {"BROADCAST_TO", "CAST", "EXPAND_DIMS", "RESHAPE", "SLICE", "SQUEEZE", "STRIDED_SLICE"}


def describe(path: Path) -> Model:
    """Returns a method for each of the model's signatures, read from the file alone."""
    model = tflite.read_model(path)
    return Model(runtime=NAME, methods=[_method(model, signature) for signature in model.signatures])


def _method(model: tflite.TfliteModel, signature: tflite.Signature) -> Method:
    reached = model.reached(signature)
    graph, tensors = reached[0], [tensor for each in reached for tensor in each.tensors]
    inputs, limits = [_slot(port, graph) for port in signature.inputs], _index_limits(graph)
    for slot, port in zip(inputs, signature.inputs, strict=True):
        slot.index_limit = None if slot.scale or is_float(slot.dtype or "") else limits.get(port.tensor)
    outputs = [_slot(port, graph) for port in signature.outputs]
    for slot in inputs + outputs:
        slot.shape = axes.starting_shape(slot, inputs)
    assign_roles(inputs, input_uses(model, signature))
    quantized = any(tensor.scales and not is_float(tensor.dtype) for tensor in tensors)
    return Method(
        name=signature.name,
        inputs=inputs,
        outputs=outputs,
        operators=dict(Counter(node.op for each in reached for node in each.nodes).most_common()),
        precision=graphs.precision(quantized, (tensor.dtype for tensor in tensors)),
        constant_memory=sum(size for _, size in {tensor.data for tensor in tensors if tensor.data}),
        external_weights=[tensor.name for tensor in tensors if tensor.external],
    )


def _slot(port: tflite.Port, graph: tflite.TfliteGraph) -> Slot:
    tensor = graph.tensors[port.tensor]
    quantized = tensor.scale > 0 and tensor.dtype in ("int8", "uint8", "int16", "uint16", "int32")
    return Slot(
        name=port.name or None,
        dtype=tensor.dtype,
        shape=tensor.shape,
        free_axes=dict.fromkeys(tensor.free_axes, axes.UNNAMED_AXIS),
        scale=tensor.scale if quantized else None,
        zero_point=tensor.zero_point if quantized else 0,
    )


def _index_limits(graph: tflite.TfliteGraph) -> dict[int, int]:
    lookups, copies = [], []
    for node in graph.nodes:
        if node.op in _KEEP_VALUES and node.inputs and node.outputs:
            copies.append((node.inputs[0], node.outputs[0]))
        elif node.op in ("GATHER", "EMBEDDING_LOOKUP") and len(node.inputs) == 2 and -1 not in node.inputs:
            source, indices = node.inputs if node.op == "GATHER" else node.inputs[::-1]
            table = graph.tensors[source]
            if not table.free_axes and -len(table.shape) <= node.axis < len(table.shape):
                lookups.append((indices, table.shape[node.axis]))
    return graphs.index_limits(lookups, copies)
