"""ExecuTorch on iOS: the native runner in fairlap's app, on the official Swift package."""

import re
from dataclasses import replace
from pathlib import Path

from fairlap.errors import FairlapError, InputError
from fairlap.protocol import Refused, Runner
from fairlap.record.files import describe_file
from fairlap.record.model import Method
from fairlap.record.observations import Runtime
from fairlap.runtimes.executorch import native
from fairlap.runtimes.executorch.formats.text_stats import read_statistics
from fairlap.runtimes.executorch.trace import TraceReader
from fairlap.runtimes.executorch.versions import blaming_an_old_runtime
from fairlap.runtimes.support import TextModel
from fairlap.runtimes.target import Target, with_load_mode

PACKAGE = Path(__file__).parents[2] / "runners" / "apple" / "FairlapKit" / "Package.swift"
_CAUSES = {
    "BackendMissing": "the app has no backend {}. Export the model for XNNPACK or Core ML.",
    "OperatorMissing": "the app lacks a kernel that the model needs. Run it without --device to learn which.",
    "NoTracer": "the text runner on iOS can't time operators. Profile a language model on the Mac.",
    "TextNotLoaded": "the text runner refused it or its tokenizer ({}). Run it without --device to learn why.",
    "NotGenerated": "the text runner failed ({}). Give a shorter --prompt, or the tokenizer of this model.",
}


def prepare(target: Target, method: Method) -> Runner:
    """Returns the native runner in the app, set up for the method."""
    plan = native.checked_plan(target, method)
    runner = replace(_runner(target, "native"), read_trace=TraceReader(target.model, plan, target.spec.etrecord))
    return native.with_model(runner, target, plan)


def prepare_text(target: Target, model: TextModel, tokenizer: Path) -> Runner:
    """Returns the app's text runner, set up for the model."""
    native.checked_plan(target, model.method)
    if target.weights:
        raise InputError(f"The text runner on iOS takes no separate weights. Export {target.model} with them inside.")
    runner = replace(
        _runner(target, "swift"),
        environment={"FAIRLAP_TEXT": "1"},
        read_statistics=read_statistics,
        load={"model": target.model, "tokenizer": tokenizer},
        files=[describe_file("tokenizer", tokenizer)],
    )
    return with_load_mode(runner, target, "map", "ExecuTorch's text runner for iOS always maps its file")


def _runner(target: Target, name: str) -> Runner:
    if target.spec.libraries or target.install:
        raise InputError(f"iOS takes no --library or --runtime: the app links what {PACKAGE} names. Change it there.")
    target.platform.stage(target.model)  # This installs the app, whose faults are the command's and not one case's.
    release = re.findall(r'^let release = "(.+?)"', PACKAGE.read_text(encoding="utf-8"), re.M)[0]
    runner = Runner(Runtime(name="ExecuTorch", version=release, runner=name), [], explain)
    return blaming_an_old_runtime(runner, f"name a newer release in {PACKAGE}")


def explain(refusal: Refused, log: str) -> FairlapError:
    """Returns the error for a refusal. ExecuTorch's Release frameworks log nothing, so there is only the code."""
    if refusal.error in _CAUSES:
        return InputError(_CAUSES[refusal.error].format(refusal.message))
    return native.explain(refusal, log)
