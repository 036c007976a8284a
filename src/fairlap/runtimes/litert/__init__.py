"""LiteRT, whose models are .tflite files.

tflite.py reads a file, model.py describes it in fairlap's terms, and trace.py turns the profiler's events into
operators. This module chooses the Python worker that runs it.
"""

import re
from dataclasses import replace
from functools import partial

from fairlap.errors import FairlapError, InputError
from fairlap.protocol import Fields, Refused, Runner, log_ending
from fairlap.record.model import Method
from fairlap.record.observations import Runtime
from fairlap.runtimes import workers
from fairlap.runtimes.litert import tflite
from fairlap.runtimes.litert.model import NAME, describe
from fairlap.runtimes.litert.nodes import read_nodes
from fairlap.runtimes.litert.trace import read_trace
from fairlap.runtimes.support import RuntimeSupport
from fairlap.runtimes.target import Target, with_load_mode

__all__ = ["SUPPORT"]


def prepare(target: Target, method: Method) -> Runner:
    """Returns the Python worker for the model: the compiled model's where it can run, or else the Interpreter's."""
    if method.external_weights:
        raise InputError(f"{target.model} leaves its weights for an app to supply. Convert it with them inside.")
    model = tflite.read_model(target.model)
    index, signature = next((i, each) for i, each in enumerate(model.signatures) if each.name == method.name)
    version = workers.installed_version(target.install, target.platform, "ai_edge_litert", "ai-edge-litert", "litert")
    load: Fields = {
        "model": target.model,
        "free_axes": any(slot.free_axes for slot in method.inputs),
        "fresh_state": _has_state(model.reached(signature)) and not target.spec.keep_state,
    }
    sides = {"inputs": signature.inputs, "outputs": signature.outputs}
    places = {side: tuple(port.place for port in ports) for side, ports in sides.items()}
    tensors = {side: tuple(port.tensor for port in ports) for side, ports in sides.items()}
    graph = model.graphs[signature.graph]
    compiled = Runner(
        runtime=Runtime(name=NAME, version=version, runner="python"),
        program=workers.worker_program(target, "litert"),
        explain=explain,
        setup={"accelerator": target.accelerator},
        load={**load, **places, "signature": index, "input_tensors": graph.inputs, "output_tensors": graph.outputs},
        read_trace=partial(read_trace, model, signature),
    )
    interpreter = replace(
        compiled,
        runtime=Runtime(name=f"{NAME} Interpreter", version=version, runner="python"),
        program=workers.worker_program(target, "litert_interpreter"),
        load={**load, **tensors, "graph": signature.graph},
        environment={"OPENBLAS_NUM_THREADS": "1"},
    )
    compiled, interpreter = (with_load_mode(each, target, "map") for each in (compiled, interpreter))
    on_cpu = target.accelerator in (None, "cpu")
    if name := _shared_name(signature):  # The compiled model finds tensors by name, and would mix these up.
        if not on_cpu:
            raise InputError(
                f"{target.model} has two tensors called {name}, so {NAME} can run it only on the CPU. "
                "Rename one, or leave out --accelerator."
            )
        return interpreter
    # The compiled model refuses variable tensors, and refuses or crashes on outputs that get their shape as it runs.
    return replace(compiled, fallback=interpreter if on_cpu else None)


def explain(refusal: Refused, log: str) -> FairlapError:
    """Returns the error for a refusal. The runtime gives a bare code, and leaves the reason in its log."""
    log = "\n".join(line for line in log.splitlines() if not line.startswith("INFO"))
    if refusal.error == "NoTracer":
        return InputError(
            f"{NAME} can't time this model's operators: it has variable tensors, outputs of no fixed shape or two "
            "tensors of one name, which only the Interpreter runs, and that has no profiler. "
            "`fairlap run` measures it as a whole."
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


def _shared_name(signature: tflite.Signature) -> str | None:
    for ports in (signature.inputs, signature.outputs):
        tensors: dict[str, int] = {}
        for port in ports:
            if tensors.setdefault(port.name, port.tensor) != port.tensor:
                return repr(port.name)
    return None


def _has_state(reached: list[tflite.TfliteGraph]) -> bool:
    variables = any(tensor.variable for graph in reached for tensor in graph.tensors)
    return variables or any(node.op == "ASSIGN_VARIABLE" for graph in reached for node in graph.nodes)


SUPPORT = RuntimeSupport(
    suffix=".tflite",
    recognises=tflite.is_model,
    describe=describe,
    runners={"computer": prepare},
    read_nodes=read_nodes,
)
