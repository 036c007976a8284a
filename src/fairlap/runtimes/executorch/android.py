"""ExecuTorch on Android: the Java runner on the official library, from the shell or in fairlap's app."""

import re
import struct
from dataclasses import replace
from pathlib import Path

from fairlap.errors import FairlapError, InputError
from fairlap.formats.android import APP, read_app_version, read_properties
from fairlap.protocol import Refused, Runner, log_ending
from fairlap.record.files import describe_file
from fairlap.record.model import Method, Slot
from fairlap.record.observations import Runtime
from fairlap.runtimes.executorch import native
from fairlap.runtimes.executorch.android_build import APP_PROJECT, build_bundle, published_library
from fairlap.runtimes.executorch.bindings import given_files
from fairlap.runtimes.executorch.fetched import default_release
from fairlap.runtimes.executorch.formats import dataflow, pte
from fairlap.runtimes.executorch.formats.text_stats import read_statistics
from fairlap.runtimes.executorch.trace import TraceReader
from fairlap.runtimes.support import TextModel
from fairlap.runtimes.target import Target, with_load_mode

_DTYPES = ("uint8", "int8", "int32", "int64", "float16", "float32", "float64")  # Those that Java's Tensor has.
# $0 is the dex, and the native libraries are beside it. Java finds the first by one path, and the linker the rest.
_START = 'export CLASSPATH="$0" LD_LIBRARY_PATH="${0%/*}"; exec app_process "-Djava.library.path=${0%/*}" / "$1"'
_OWN_BUILD = "Build ExecuTorch's Android library with it, and give the .aar to --runtime (or to the app's build)."
_CAUSES = {
    "NoTracer": "ExecuTorch's Android library has no tracer unless it is built with one. Run its "
    "scripts/build_android_library.sh with EXECUTORCH_ANDROID_PROFILING=ON, and give the .aar to "
    "--runtime (or to the app's build).",
    "FixedThreads": "it turned out that Android's text runner chooses its own threads. Leave out --threads.",
    "LongPrompt": "it turned out too long for the model, or to have no tokens. Give a shorter --prompt.",
}


def prepare(target: Target, method: Method) -> Runner:
    """Returns the Java runner, set up for the method. It refuses a method that Java can't run correctly."""
    plan = native.checked_plan(target, method)
    if problem := _beyond_java(target, method, plan):
        raise InputError(f"{target.model} can't be measured on Android: {problem}")
    runner = _runner(target)
    published = re.fullmatch(r"[\d.]+", runner.runtime.version or "")  # Then it has no tracer.
    runner = replace(
        runner,
        read_trace=None if published else TraceReader(target.model, plan, target.spec.etrecord),
        load={
            "model": target.model,
            "name": target.model.name,
            "method": method.name,
            "takes": [_declared(slot) for slot in method.inputs],
            "gives": [slot.dim_order or () for slot in method.outputs],
            "backend": list(dict.fromkeys(partition.backend for partition in plan.partitions)),
        },
        inputs={position: {"rewritten": True} for position in dataflow.rewritten_inputs(plan)},
    )
    return with_load_mode(runner, target, "read")


def prepare_text(target: Target, model: TextModel, tokenizer: Path) -> Runner:
    """Returns the Java runner, set up to generate text."""
    native.checked_plan(target, model.method)
    runner = replace(
        _runner(target),
        setup={"text": True},
        read_statistics=read_statistics,
        load={
            "model": target.model,
            "name": target.model.name,
            "tokenizer": tokenizer,
            "weights": list(target.weights),
            "longest_prompt": model.longest_prompt,
        },
        files=[describe_file("tokenizer", tokenizer), *given_files(target)],
    )
    fixed = "Android's text runner always maps a model with several files of weights"
    return with_load_mode(runner, target, "map", fixed if len(target.weights) > 1 else "")


def _runner(target: Target) -> Runner:
    if target.spec.libraries:
        raise InputError(f"Android takes no --library. {_OWN_BUILD}")
    if target.platform.kind == "android-app":
        return Runner(_runtime_of_app(target), [], explain)
    given = str(target.install or default_release())
    published = re.fullmatch(r"\d+\.\d+\.\d+(-\w+)?", given)
    if not published and not target.install:
        raise InputError(
            f"The ExecuTorch beside fairlap is {given}, and only releases have a published Android library. "
            "Give --runtime a release, such as 1.5.1, or your own executorch.aar."
        )
    abi = read_properties(target.platform.call(["getprop"]).stdout).abi or "unknown"
    bundle, build = build_bundle(published_library(given) if published else Path(given), abi)
    runtime = Runtime(name="ExecuTorch", version=given if published else None, build=build, runner="java")
    return Runner(runtime, ["sh", "-c", _START, bundle, "dev.fairlap.Shell"], explain)


def _runtime_of_app(target: Target) -> Runtime:
    install = f"`gradle installRelease` in {APP_PROJECT}"
    if target.install:
        raise InputError(f"The app has its own ExecuTorch, and takes no --runtime. Add -Paar=FILE to {install}.")
    named = read_app_version(target.platform.call(["dumpsys", "package", APP]).stdout)
    if not named:
        raise InputError(f"fairlap's app is not on {target.platform.device}. Run {install}, or use --device adb.")
    if named.startswith("own-"):
        return Runtime(name="ExecuTorch", build=named.removeprefix("own-"), runner="java")
    return Runtime(name="ExecuTorch", version=named, runner="java")


def _beyond_java(target: Target, method: Method, plan: pte.ExecutionPlan) -> str | None:
    """What the Java API would crash on, or get wrong with no error."""
    if target.weights:
        return "ExecuTorch's Java Module takes no separate weights. Export it with the weights inside."
    if dataflow.state_tensors(plan) and not target.spec.keep_state:
        return (
            "it keeps state from one inference to the next, and Java can't put that back. "
            "Give --keep-state to let it carry over."
        )
    for role, slots in (("input", method.inputs), ("output", method.outputs)):
        for place, slot in enumerate(slots):
            if slot.kind in ("str", "none") or (slot.kind == "tensor" and slot.dtype not in _DTYPES):
                return (
                    f"{role} {place} is {slot}, and Java has tensors of {', '.join(_DTYPES)}. Convert it in the model."
                )
    for place, index in enumerate(plan.outputs):
        tensor = plan.values[index]
        if isinstance(tensor, pte.PteTensor) and not (tensor.place or tensor.data or index in plan.inputs):
            return f"output {place} is outside the memory plan, where Java crashes. Export it with the default plan."
    return None


def _declared(slot: Slot) -> str:
    """A scalar can only have the value that it was exported with, to the bit."""
    if slot.kind == "tensor":
        return "tensor"
    number = struct.unpack("<q", struct.pack("<d", slot.value))[0] if slot.kind == "float" else int(slot.value or 0)
    return f"{slot.kind}:{number}"


def explain(refusal: Refused, log: str) -> FairlapError:
    """Returns the error for a refusal. Its message ends with the log, which Android keeps from stderr."""
    message, _, logged = refusal.message.partition("\n")
    message, log = message.partition(" | nativeLog=")[0], log + logged
    if refusal.error in _CAUSES:
        return InputError(_CAUSES[refusal.error])
    if refusal.error == "BackendMissing":
        return InputError(f"this runtime has no backend {message}. {_OWN_BUILD}")
    if refusal.error == "OperatorMissing":
        names = ", ".join(dict.fromkeys(re.findall(r"Missing operator: \[\d+\] (\S+)", log)))
        return InputError(f"this runtime has no kernel for {names or 'one of the operators'}. {_OWN_BUILD}")
    if refusal.error == "BadLibrary":
        return InputError(f"ExecuTorch's Android library failed: {message}. Give --runtime one from 1.5 on.")
    if "Model runner was not created" in message or "Tokenizers error code" in log:
        return InputError(f"the tokenizer failed. Give the one that the model was trained with.{log_ending(log)}")
    return native.explain(Refused(refusal.error, message), log)
