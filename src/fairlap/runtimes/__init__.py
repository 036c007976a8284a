"""The runtimes, and which one a model file is for."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

from fairlap.errors import InputError
from fairlap.formats.sniff import read_start, wrong_format
from fairlap.platforms import Kind
from fairlap.protocol import Runner
from fairlap.record import observations
from fairlap.record.model import Method, Model
from fairlap.record.trace import MemoryPlan, TracedRuns
from fairlap.runtimes import executorch, litert, onnx
from fairlap.runtimes.executorch import android, ios, text
from fairlap.runtimes.executorch import memory as executorch_memory
from fairlap.runtimes.executorch.model import share_out_weights as share_out_weights
from fairlap.runtimes.executorch.text import TextModel as TextModel
from fairlap.runtimes.executorch.text import describe_text_model as describe_text_model
from fairlap.runtimes.executorch.text import find_tokenizer as find_tokenizer
from fairlap.runtimes.executorch.trace import read_elsewhere
from fairlap.runtimes.target import Target


class Runtime(Protocol):
    """What the module of each runtime provides."""

    SUFFIX: str

    def recognises(self, path: Path, start: bytes) -> bool: ...

    def describe(self, path: Path) -> Model:
        """From the file alone."""


RUNTIMES: list[Runtime] = [executorch, litert, onnx]

# Each of these refuses what is known not to load, and builds the runner if it must.
RUNNERS: dict[tuple[Runtime, Kind], Callable[[Target, Method], Runner]] = {
    (executorch, "computer"): executorch.prepare,
    (executorch, "android"): android.prepare,
    (executorch, "android-app"): android.prepare,
    (executorch, "ios"): ios.prepare,
    (litert, "computer"): litert.prepare,
    (onnx, "computer"): onnx.prepare,
}
TEXT_RUNNERS: dict[Kind, Callable[[Target, text.TextModel, Path], Runner]] = {
    "computer": text.prepare_text,
    "android": android.prepare_text,
    "android-app": android.prepare_text,
    "ios": ios.prepare_text,
}


def runner_for(target: Target, method: Method) -> Runner:
    runtime, platform = runtime_for(target.model), target.platform
    if (runtime, platform.kind) not in RUNNERS:
        others = ", ".join(each.SUFFIX for each, kind in RUNNERS if kind == platform.kind)
        raise InputError(
            f"{target.model} can't run on {platform.device}: fairlap has no runner for {runtime.SUFFIX} models there. "
            f"Give another --device{f', or a model of another kind ({others})' if others else ''}."
        )
    return RUNNERS[runtime, platform.kind](target, method)


def text_runner_for(target: Target, model: text.TextModel, tokenizer: Path) -> Runner:
    if target.platform.kind not in TEXT_RUNNERS:
        raise InputError(f"fairlap has no text runner for {target.platform.device}. Give another --device.")
    return TEXT_RUNNERS[target.platform.kind](target, model, tokenizer)


def runtime_for(path: Path) -> Runtime:
    start = read_start(path)
    for runtime in RUNTIMES:
        if runtime.recognises(path, start):
            return runtime
    suffixes = ", ".join(runtime.SUFFIX for runtime in RUNTIMES)
    raise wrong_format(path, "a model that fairlap can run", f"Give an exported model ({suffixes}).")


def check_options(targets: Sequence[Target]) -> None:
    """An option goes to every model of a command, so one that only ExecuTorch has needs just one such model."""
    model, spec = targets[0].model, targets[0].spec
    if (spec.libraries or spec.etrecord) and all(runtime_for(each.model) is not executorch for each in targets):
        if spec.etrecord:
            raise InputError(f"{model} isn't an ExecuTorch model, so it has no ETRecord. Leave out --etrecord.")
        raise InputError("--library is for .pte models. Leave it out.")


def side_files(model: Path) -> list[Path]:
    """Returns the files that the runtime finds beside the model by itself."""
    return onnx.weight_files(model) if runtime_for(model) is onnx else []


def memory_plans(model: Path) -> dict[str, MemoryPlan]:
    """Returns each method's plan by its name, where the runtime fixes one on export."""
    return executorch_memory.memory_plans(model) if runtime_for(model) is executorch else {}


def read_external_trace(target: Target, path: Path) -> tuple[observations.Runtime, Method, TracedRuns]:
    """Returns what a trace that was made elsewhere holds, with the runtime and the method that it is of."""
    if runtime_for(target.model) is not executorch:
        raise InputError(f"{target.model} isn't an ExecuTorch model, and --etdump needs the .pte that was traced.")
    method = choose_method(target.model, executorch.describe(target.model), target.spec.method)
    return observations.Runtime(name="ExecuTorch", runner="etdump"), method, read_elsewhere(target, method.name, path)


def choose_method(path: Path, model: Model, name: str | None) -> Method:
    by_name = {method.name: method for method in model.methods}
    with_inputs = [method for method in model.methods if method.inputs] or model.methods
    if (name or "forward") in by_name:
        return by_name[name or "forward"]
    if name is None and len(with_inputs) == 1:
        return with_inputs[0]
    problem = f"has no method {name!r}" if name else "has several methods, and none is called forward"
    raise InputError(f"{path} {problem}. Choose one with --method: {', '.join(by_name)}.")
