"""LiteRT, whose models are .tflite files.

tflite.py reads a file, model.py describes it in fairlap's terms, and trace.py turns the profiler's events into
operators. This module chooses the runner: a Python worker, or the Java runner on Android.
"""

import re
from dataclasses import replace
from functools import partial

from fairlap.errors import FairlapError, InputError
from fairlap.protocol import Fields, Refused, Runner, log_ending
from fairlap.record.model import Method
from fairlap.record.observations import Runtime
from fairlap.runtimes import android, workers
from fairlap.runtimes.android_build import AndroidLibrary
from fairlap.runtimes.litert import tflite
from fairlap.runtimes.litert.custom_ops import explain_custom_ops
from fairlap.runtimes.litert.model import NAME, describe
from fairlap.runtimes.litert.nodes import read_nodes
from fairlap.runtimes.litert.torch_names import torch_module
from fairlap.runtimes.litert.trace import read_trace
from fairlap.runtimes.litert.weights import read_weights
from fairlap.runtimes.support import RuntimeSupport
from fairlap.runtimes.target import Target, with_load_mode

__all__ = ["SUPPORT", "torch_module"]  # The other is for importing a profile.

_GROUP = "com.google.ai.edge.litert"
_JAVA_DTYPES = ("bool", "uint8", "int8", "int16", "int32", "int64", "float32")
# A runtime that can name an operator and lacks even its first version was built without it.
_TOO_NEW = re.compile(r"find op for builtin opcode '(\w+)' version '(?!1')(\d+)'|builtin_code out of range: (\d+)")


def _android_dependencies(version: str, accelerator: str | None) -> list[str]:
    """runners/android/build.gradle names the same. Only version 1 has delegates."""
    gpu = ["litert-gpu", "litert-gpu-api"] if accelerator == "gpu" and version.startswith("1.") else []
    return [f"{_GROUP}:{name}:{version}:aar" for name in ["litert-api", *gpu]]


LIBRARY = AndroidLibrary(
    name=f"{NAME} Interpreter",
    key="litert",
    engine="LiteRt",
    artifact=f"{_GROUP}:litert",
    native="tensorflowlite_jni|LiteRt",
    versions="1.x, or from 2.1.6 on",
    dependencies=_android_dependencies,
    published_in="Google's Maven repository",
)


def prepare(target: Target, method: Method) -> Runner:
    """Returns the Python worker for the model: the compiled model's where it can run, or else the Interpreter's."""
    model, index, signature = _read(target, method)
    version = workers.installed_version(target.install, target.platform, "ai_edge_litert", "ai-edge-litert", "litert")
    load: Fields = {
        "model": target.model,
        "free_axes": any(slot.free_axes for slot in method.inputs),
        "fresh_state": _starts_afresh(target, model, signature),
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


def prepare_android(target: Target, method: Method) -> Runner:
    """Returns the Java runner on the library's Interpreter, set up for the model."""
    model, _, signature = _read(target, method)
    android.check_dtypes(target, method, _JAVA_DTYPES)
    if not method.inputs:
        raise android.beyond_java(target, f"it has no inputs, and {NAME}'s Java API wants at least one.")
    runner = android.java_runner(target, LIBRARY, _explain_android)
    by_name = signature.graph != 0  # Java has places only for the tensors of the first graph.
    # A delegate is offered every graph of the file, and only what it takes of the signature's counts.
    graphs = [f"{index}:{len(graph.nodes)}" for index, graph in enumerate(model.graphs)]
    reached = set(model.reached_indices(signature))
    load: Fields = {
        "model": target.model,
        "name": target.model.name,
        "signature": signature.name if by_name else None,
        "takes": ["tensor" for _ in signature.inputs],
        "input": [port.name if by_name else port.place for port in signature.inputs],
        "output": [port.name if by_name else port.place for port in signature.outputs],
        "graph": graphs[signature.graph],
        "other_graph": [graph for index, graph in enumerate(graphs) if index not in reached],
        "fresh_state": _starts_afresh(target, model, signature),
    }
    runner = replace(runner, setup={**runner.setup, "accelerator": target.accelerator}, load=load)
    return with_load_mode(runner, target, "map")


def _read(target: Target, method: Method) -> tuple[tflite.TfliteModel, int, tflite.Signature]:
    if method.external_weights:
        raise InputError(f"{target.model} leaves its weights for an app to supply. Convert it with them inside.")
    model = tflite.read_model(target.model)
    return next((model, i, each) for i, each in enumerate(model.signatures) if each.name == method.name)


def _explain_android(refusal: Refused, log: str) -> FairlapError:
    if refusal.error == "NoTracer":
        return InputError(
            f"{NAME}'s Android library has no profiler. Profile the model on a computer or a board, or give "
            "`fairlap import` the log of benchmark_model --enable_op_profiling=true."
        )
    if "unresolved custom op: DISPATCH_OP" in log + refusal.message:
        return InputError(
            f"the model is compiled for an NPU, which {NAME}'s Interpreter on Android can't reach. "
            "Measure the model that it was compiled from."
        )
    return explain(refusal, log)


def explain(refusal: Refused, log: str) -> FairlapError:
    """Returns the error for a refusal. The runtime gives a bare code, and leaves the reason in its log."""
    log = "\n".join(line for line in log.splitlines() if not line.startswith(("INFO", "VERBOSE")))
    if refusal.error == "NoTracer":
        return InputError(
            f"{NAME} can't time this model's operators: it has variable tensors, outputs of no fixed shape or two "
            "tensors of one name, which only the Interpreter runs, and that has no profiler. "
            "`fairlap run` measures it as a whole."
        )
    if refusal.error != "Rejected":
        return workers.explain(NAME, refusal, log)
    if new := _TOO_NEW.search(log + refusal.message):
        operator = f"version {new[2]} of {new[1]}" if new[1] else f"the operator numbered {new[3]}"
        return workers.too_new(NAME, f"it uses {operator}", "convert it with an older converter")
    if custom := explain_custom_ops(f"{log}\n{refusal.message}"):
        return custom
    if missing := ", ".join(dict.fromkeys(re.findall(r"opcode '(\w+)'", log + refusal.message))):
        return InputError(f"this runtime has no kernel for {missing}. Try another --runtime, or convert without it.")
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


def _starts_afresh(target: Target, model: tflite.TfliteModel, signature: tflite.Signature) -> bool:
    reached = model.reached(signature)
    variables = any(tensor.variable for graph in reached for tensor in graph.tensors)
    assigns = any(node.op == "ASSIGN_VARIABLE" for graph in reached for node in graph.nodes)
    return (variables or assigns) and not target.spec.keep_state


SUPPORT = RuntimeSupport(
    suffix=".tflite",
    recognises=tflite.is_model,
    describe=describe,
    runners={"computer": prepare, "android": prepare_android, "android-app": prepare_android},
    read_weights=read_weights,
    read_nodes=read_nodes,
)
