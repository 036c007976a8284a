"""LiteRT, on a Python worker."""

import re
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

from fairlap.errors import FairlapError, InputError
from fairlap.formats import tflite
from fairlap.formats.dtypes import is_float
from fairlap.protocol import Fields, Refusal, Runner, log_ending
from fairlap.record.model import Method, Model, Slot
from fairlap.record.observations import Runtime
from fairlap.runtimes import graphs, workers
from fairlap.runtimes.litert_trace import read_trace
from fairlap.runtimes.target import Target

NAME = "LiteRT"
SUFFIX = ".tflite"

_KEEP_VALUES = {"BROADCAST_TO", "CAST", "EXPAND_DIMS", "RESHAPE", "SLICE", "SQUEEZE", "STRIDED_SLICE"}


def recognises(path: Path, start: bytes) -> bool:
    return tflite.is_model(start)


def describe(path: Path) -> Model:
    model = tflite.read_model(path)
    return Model(runtime=NAME, methods=[_method(model, signature) for signature in model.signatures])


def prepare(target: Target, method: Method) -> Runner:
    if method.external_weights:
        raise InputError(f"{target.model} leaves its weights for an app to supply. Convert it with them inside.")
    model = tflite.read_model(target.model)
    index, signature = next((i, each) for i, each in enumerate(model.signatures) if each.name == method.name)
    version = workers.installed_version(target.install, target.platform, "ai_edge_litert", "ai-edge-litert", "litert")
    load: Fields = {
        "model": target.model,
        "free_axes": any(slot.free_axes for slot in method.inputs),
        "fresh_state": _has_state(model.reached(signature)) and not target.keep_state,
    }
    sides = {"inputs": signature.inputs, "outputs": signature.outputs}
    places = {side: tuple(port.place for port in ports) for side, ports in sides.items()}
    tensors = {side: tuple(port.tensor for port in ports) for side, ports in sides.items()}
    compiled = Runner(
        runtime=Runtime(name=NAME, version=version, runner="python"),
        program=workers.worker_program(target, "litert"),
        explain=explain,
        setup={"accelerator": target.accelerator},
        load={**load, **places, "signature": index},
        read_trace=partial(read_trace, model, signature),
    )
    interpreter = replace(
        compiled,
        runtime=Runtime(name=f"{NAME} Interpreter", version=version, runner="python"),
        program=workers.worker_program(target, "litert_interpreter"),
        load={**load, **tensors, "graph": signature.graph},
        environment={"OPENBLAS_NUM_THREADS": "1"},
    )
    # The compiled model refuses variable tensors, and outputs whose shape depends on the values.
    return replace(compiled, fallback=interpreter if target.accelerator in (None, "cpu") else None)


def explain(refusal: Refusal, log: str) -> FairlapError:
    """The runtime returns a bare code, and leaves the reason in its log."""
    log = "\n".join(line for line in log.splitlines() if not line.startswith("INFO"))
    if refusal.error == "NoTracer":
        return InputError(
            f"{NAME} can't time this model's operators: it has variable tensors or outputs of no fixed shape, which "
            "only the Interpreter runs, and that has no profiler. `fairlap run` measures it as a whole."
        )
    if refusal.error != "Rejected":
        return workers.explain(NAME, refusal, log)
    if names := dict.fromkeys(re.findall(r"unresolved custom op: (\w+)|opcode '(\w+)'", log + refusal.message)):
        missing = ", ".join("".join(name) for name in names)
        if missing == "DISPATCH_OP":
            return InputError("the model is compiled for an NPU. Run it on that chip, with --accelerator npu.")
        return InputError(f"this runtime has no kernel for {missing}. Convert the model with built-in operators only.")
    return InputError(
        f"{NAME} rejected the model or its inputs ({refusal.message}). Give inputs that the model takes with "
        f"--input, or convert it again.{log_ending(log)}"
    )


def _method(model: tflite.Model, signature: tflite.Signature) -> Method:
    reached = model.reached(signature)
    graph, tensors = reached[0], [tensor for each in reached for tensor in each.tensors]
    inputs, limits = [_slot(port, graph) for port in signature.inputs], _index_limits(graph)
    for slot, port in zip(inputs, signature.inputs, strict=True):
        slot.index_limit = None if slot.scale or is_float(slot.dtype or "") else limits.get(port.tensor)
    quantized = any(tensor.scales and not is_float(tensor.dtype) for tensor in tensors)
    return Method(
        name=signature.name,
        inputs=inputs,
        outputs=[_slot(port, graph) for port in signature.outputs],
        operators=dict(Counter(node.op for each in reached for node in each.nodes).most_common()),
        precision=graphs.precision(quantized, (tensor.dtype for tensor in tensors)),
        constant_memory=sum(size for _, size in {tensor.data for tensor in tensors if tensor.data}),
        external_weights=[tensor.name for tensor in tensors if tensor.external],
    )


def _slot(port: tflite.Port, graph: tflite.Graph) -> Slot:
    tensor = graph.tensors[port.tensor]
    # The converter writes 1 for a free axis, unless it was shown another size.
    shape = [
        graphs.starting_size("", axis, len(tensor.shape)) if axis in tensor.free_axes and size <= 1 else size
        for axis, size in enumerate(tensor.shape)
    ]
    quantized = tensor.scale > 0 and tensor.dtype in ("int8", "uint8", "int16", "uint16", "int32")
    return Slot(
        name=port.name or None,
        dtype=tensor.dtype,
        shape=tuple(shape),
        free_axes=dict.fromkeys(tensor.free_axes, graphs.UNNAMED_AXIS),
        scale=tensor.scale if quantized else None,
        zero_point=tensor.zero_point if quantized else 0,
    )


def _index_limits(graph: tflite.Graph) -> dict[int, int]:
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


def _has_state(reached: list[tflite.Graph]) -> bool:
    variables = any(tensor.variable for graph in reached for tensor in graph.tensors)
    return variables or any(node.op == "ASSIGN_VARIABLE" for graph in reached for node in graph.nodes)
