"""The runtimes that fairlap measures, and the only way to them from the rest of the host.

Each runtime is a package here. It reads its own model files and traces, and says which runner to start for a model.
Its `SUPPORT` lists what it can do (see support.py), and the functions below find the right one for a file. To add a
runtime, write its package and add its `SUPPORT` to `RUNTIMES`. The other modules here serve every runtime alike.
"""

import shlex
from collections.abc import Sequence
from pathlib import Path

from fairlap.errors import InputError
from fairlap.formats.sniff import read_start, wrong_format
from fairlap.protocol import Runner
from fairlap.record.model import Method, Model
from fairlap.record.observations import Runtime
from fairlap.record.trace import MemoryPlan, TracedRuns
from fairlap.runtimes import executorch, litert, llama_cpp, onnx, onnx_genai
from fairlap.runtimes.reference import looks_like_reference
from fairlap.runtimes.reference import prepare_reference as prepare_reference
from fairlap.runtimes.support import FileWeights, RuntimeSupport, TextSupport
from fairlap.runtimes.support import NamedTensor as NamedTensor
from fairlap.runtimes.support import TextModel as TextModel
from fairlap.runtimes.support import UnreadWeights as UnreadWeights
from fairlap.runtimes.target import Target

RUNTIMES = [executorch.SUPPORT, litert.SUPPORT, onnx.SUPPORT, llama_cpp.SUPPORT, onnx_genai.SUPPORT]


def runtime_for(path: Path) -> RuntimeSupport:
    """Returns the runtime that a model is for, judged by the file's first bytes and not by its name."""
    if runtime := _recognised(path):
        return runtime
    suffixes = ", ".join(runtime.suffix for runtime in RUNTIMES if not runtime.folder)
    raise wrong_format(path, "a model that fairlap can run", f"Give an exported model ({suffixes}).")


def is_model_folder(path: Path) -> bool:
    """Returns whether the path is a folder that some runtime takes as one model."""
    return _of_folder(path) is not None


def main_file(model: Path) -> Path:
    """Returns the file whose hash stands for a model, which is the model itself unless that is a folder."""
    runtime = _of_folder(model)
    return runtime.folder.main_file(model) if runtime and runtime.folder else model


def is_reference(path: Path) -> bool:
    """Returns whether the path names a Hugging Face model, and not one for a runtime here."""
    return looks_like_reference(path) and not is_model_folder(path) and all(path.suffix != r.suffix for r in RUNTIMES)


def choose_method(path: Path, model: Model, name: str | None) -> Method:
    """Returns the method of that name. Without a name, it is forward or the only one that takes inputs."""
    by_name = {method.name: method for method in model.methods}
    with_inputs = [method for method in model.methods if method.inputs] or model.methods
    if (name or "forward") in by_name:
        return by_name[name or "forward"]
    if name is None and len(with_inputs) == 1:
        return with_inputs[0]
    problem = f"has no method {name!r}" if name else "has several methods, and none is called forward"
    choices = by_name if name else [method.name for method in with_inputs]  # A language model has dozens of constants.
    raise InputError(f"{path} {problem}. Choose one with --method: {', '.join(choices)}.")


def runner_for(target: Target, method: Method) -> Runner:
    """Returns the runner that times the method on the target's device."""
    runtime, platform = runtime_for(target.model), target.platform
    if not runtime.runners:
        raise InputError(f"{target.model} is a language model. Measure it with `fairlap llm` or `fairlap eval`.")
    if platform.kind not in runtime.runners:
        others = ", ".join(each.suffix for each in RUNTIMES if platform.kind in each.runners)
        raise InputError(
            f"{target.model} can't run on {platform.device}: fairlap has no runner for {runtime.suffix} models there. "
            f"Give another --device{f', or a model of another kind ({others})' if others else ''}."
        )
    return runtime.runners[platform.kind](target, method)


def check_options(targets: Sequence[Target]) -> None:
    """Refuses an option that no model's runtime takes. It goes to every model of a command, so one is enough."""
    refusals = {option: refusal for runtime in RUNTIMES for option, refusal in runtime.own_options.items()}
    for option, refusal in refusals.items():
        given = getattr(targets[0].spec, option)
        if given and all(option not in runtime_for(target.model).own_options for target in targets):
            raise InputError(refusal.format(model=targets[0].model))


def side_files(model: Path) -> list[Path]:
    """Returns the files that the runtime finds beside the model by itself."""
    find = runtime_for(model).side_files
    return find(model) if find else []


def memory_plans(model: Path) -> dict[str, MemoryPlan]:
    """Returns each method's plan by its name, where the runtime fixes one on export."""
    read = runtime_for(model).memory_plans
    return read(model) if read else {}


def read_external_trace(target: Target, path: Path) -> tuple[Runtime, Method, TracedRuns]:
    """Returns what a trace that was made elsewhere holds, with the runtime and the method that it is of."""
    runtime = runtime_for(target.model)
    if not runtime.read_external_trace:
        raise InputError(f"{target.model} isn't an ExecuTorch model, and --etdump needs the .pte that was traced.")
    method = choose_method(target.model, runtime.describe(target.model), target.spec.method)
    traced_by, runs = runtime.read_external_trace(target, method, path)
    return traced_by, method, runs


def share_out_weights(models: Sequence[Path], files: Sequence[Path]) -> list[tuple[Path, ...]]:
    """Returns the files of weights that each model needs, so that none is measured on, or charged for, another's."""
    for runtime in RUNTIMES:
        if runtime.share_out_weights and any(_recognised(model) is runtime for model in models):
            return runtime.share_out_weights(list(map(main_file, models)), files)
    suffixes = ", ".join(runtime.suffix for runtime in RUNTIMES if runtime.share_out_weights)
    raise InputError(f"--weights are for {suffixes} models. ONNX finds its external data beside the model.")


def read_weights(path: Path, weight_files: Sequence[Path]) -> FileWeights | None:
    """Returns the file's type and its tensors, or None if it is no model or file of weights that a runtime reads."""
    found = (runtime.read_weights(path, weight_files) for runtime in RUNTIMES if runtime.read_weights)
    return next(filter(None, found), None)


def describe_text_model(path: Path) -> TextModel:
    """Returns the limits of a language model, and refuses any other model."""
    return _text_support(path).describe(path)


def needs_tokenizer(model: Path) -> bool:
    """Returns whether the language model's tokenizer is a file of its own."""
    return _text_support(model).find_tokenizer is not None


def find_tokenizer(model: Path, given: Path | None) -> Path:
    """Returns the file of the tokenizer that was given, or else of the model's own, which can be the model itself."""
    find = _text_support(model).find_tokenizer
    return find(model, given) if find else model


def text_runner_for(target: Target, model: TextModel, tokenizer: Path) -> Runner:
    """Returns the runner that generates text with the model on the target's device."""
    runners, platform = _text_support(model.path).runners, target.platform
    if platform.kind not in runners:
        raise InputError(
            f"{model.path} can't run on {platform.device}: fairlap has no text runner for its runtime there. "
            "Measure it on Linux or macOS, here or over ssh."
        )
    return runners[platform.kind](target, model, tokenizer)


def _of_folder(path: Path) -> RuntimeSupport | None:
    return next((each for each in RUNTIMES if each.folder and (path / each.folder.marker).is_file()), None)


def _recognised(path: Path) -> RuntimeSupport | None:
    if runtime := _of_folder(path):
        return runtime
    if is_reference(path):
        what = "is" if path.exists() else "does not exist, unless it is"
        raise InputError(
            f"{path} {what} a Hugging Face model. To time it, export it first: "
            f"`fairlap export {shlex.quote(str(path))} -o models`. "
            "As it is, only a language model can be used, as the first model of `eval` or `llm --data`."
        )
    start = read_start(path)
    return next((each for each in RUNTIMES if each.recognises(start)), None)


def _text_support(model: Path) -> TextSupport:
    if (runtime := _recognised(model)) and runtime.text:
        return runtime.text
    *others, last = (each.suffix for each in RUNTIMES if each.text)
    raise wrong_format(model, "a model that fairlap can generate text with", f"Give {', '.join(others)} or {last}.")
