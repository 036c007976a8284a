"""Language models, on ExecuTorch's text runner in a Python worker."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from fairlap.errors import FairlapError, InputError, MeasureError
from fairlap.formats.companions import companion, find_companion
from fairlap.formats.dtypes import is_float
from fairlap.formats.sniff import read_start
from fairlap.protocol import Fields, Refused, Runner, log_ending
from fairlap.record.files import describe_file
from fairlap.record.model import Method
from fairlap.runtimes.executorch import native
from fairlap.runtimes.executorch.bindings import python_runner
from fairlap.runtimes.executorch.formats import pte
from fairlap.runtimes.executorch.formats.text_stats import read_statistics
from fairlap.runtimes.executorch.model import describe
from fairlap.runtimes.support import TextModel
from fairlap.runtimes.target import Target

_OWN_TOKENIZER = "Give the one that the model was trained with."


def describe_text_model(path: Path) -> TextModel:
    """Returns the limits that the text runner will find in the file, and refuses a model that it can't use."""
    program = pte.read_program(path)
    methods = {method.name: method for method in describe(path).methods}
    method = methods.get("forward") or methods.get("prefill")
    if not method or not _takes_tokens(method):
        found = f"it takes {_listed(method.inputs)} and gives {_listed(method.outputs)}" if method else None
        raise InputError(
            f"{path} is not a text model: {found or 'it has no method called forward'}. ExecuTorch's text runner "
            "needs forward(tokens) or forward(tokens, position), giving the next token's scores. "
            "Measure this one with `fairlap run`."
        )
    constants = {
        plan.name: value
        for plan in program.plans
        if plan.outputs and not plan.inputs and isinstance(value := plan.values[plan.outputs[0]], int)
    }
    if "get_max_seq_len" not in constants:
        raise InputError(
            f"{path} is not a text model that ExecuTorch's runner can use: it has no method get_max_seq_len. "
            "Export it with `fairlap export` or ExecuTorch's export_llm, or measure it with `fairlap run`."
        )
    at_once, declared = (method.inputs[0].shape or (0,))[-1], constants["get_max_seq_len"]
    context = constants.get("get_max_context_len", declared)
    if len(method.inputs) == 1:  # Without a cache, each step reads the whole text again.
        context = min(context, at_once + 1)
    # The runner cuts a prompt into chunks of the declared length, which some exports can't take.
    too_few = constants.get("enable_dynamic_shape") and at_once < declared
    longest = min(at_once, context - 1) if too_few else context - 1
    return TextModel(
        path, method, (method.outputs[0].shape or (0,))[-1], context, longest, at_once, cached=len(method.inputs) > 1
    )


def find_tokenizer(model: Path, given: Path | None) -> Path:
    """Returns the given tokenizer's file, or else that of the one beside the model."""
    path = given or find_companion(model, "tokenizer")
    if path is None:
        nearby = [each for each in sorted(model.parent.glob("*tokenizer*")) if each.suffix != ".pte"]
        hint = f" Beside the model: {', '.join(map(str, nearby[:5]))}." if nearby else ""
        raise InputError(
            f"{model} needs a tokenizer, and there is no {companion(model, 'tokenizer').name} beside it. "
            f"Give its tokenizer.json or tokenizer.model with --tokenizer.{hint}"
        )
    path = next((inner for name in ("tokenizer.json", "tokenizer.model") if (inner := path / name).is_file()), path)
    if path.is_dir():
        raise InputError(f"{path} is a folder with no tokenizer.json or tokenizer.model. Give the file itself.")
    read_start(path)
    return path


def prepare_text(target: Target, model: TextModel, tokenizer: Path) -> Runner:
    """Returns the Python text worker, set up for the model."""
    native.checked_plan(target, model.method)
    load: Fields = {
        "tokenizer": tokenizer,
        "vocabulary": _fitting_sizes(model.vocabulary),
        "method": model.method.name,
        "at_once": model.tokens_at_once,
        "cached": model.cached,
    }
    runner = python_runner(target, "executorch_text", load, partial(_explain, model, tokenizer))
    return replace(
        runner, files=[describe_file("tokenizer", tokenizer), *runner.files], read_statistics=read_statistics
    )


def _takes_tokens(method: Method) -> bool:
    if len(method.inputs) not in (1, 2) or len(method.outputs) != 1:
        return False
    tokens, scores = method.inputs[0], method.outputs[0]
    positions_fit = all(slot.dtype == "int64" and len(slot.shape or ()) == 1 for slot in method.inputs[1:])
    scores_fit = scores.dtype is not None and is_float(scores.dtype) and len(scores.shape or ()) in (2, 3)
    return tokens.dtype == "int64" and len(tokens.shape or ()) == 2 and positions_fit and scores_fit


def _listed(slots: Sequence[object]) -> str:
    return ", ".join(map(str, slots[:4])) + (", ..." if len(slots) > 4 else "") or "nothing"


def _fitting_sizes(vocabulary: int) -> tuple[int, int]:
    """Models pad their tables by up to a few percent, and some tokenizers list an image token that has no row."""
    return vocabulary - max(128, vocabulary // 20), vocabulary + 2


def _explain(model: TextModel, tokenizer: Path, refusal: Refused, log: str) -> FairlapError:
    """All that the runner itself says is "Generation failed". The cause is in its log."""
    mismatch = f"{tokenizer} turned out not to be this model's tokenizer"
    match refusal.error:
        case "BadTokenizer" if step := re.search(r"Unsupported \w+ type: (\w+)", log):
            return InputError(
                f"{tokenizer} turned out to have a {step[1]} step, which ExecuTorch lacks. Give the model's "
                "tokenizer.model, or the tokenizer that `fairlap export` writes."
            )
        case "BadTokenizer":
            return InputError(
                f"{tokenizer} turned out not to be a tokenizer that ExecuTorch reads, or is damaged. Give a "
                "Hugging Face tokenizer.json, or a SentencePiece or tiktoken tokenizer.model."
            )
        case "TokenizerMismatch":
            sizes = f"it has {int(refusal.message):,} tokens, and the model has {model.vocabulary:,}"
            return InputError(f"{mismatch}: {sizes}. {_OWN_TOKENIZER}")
        case "BadPrompt":
            return InputError(f"{tokenizer} had no tokens for some of it. Give another --prompt.")
        case "NoTextRunner":
            return InputError(f"the ExecuTorch in {refusal.message} had no text runner. Install its wheel from PyPI.")
        case "RunnerFailed" if "Tokenizers error code" in log:
            return InputError(f"{mismatch}: the model chose a token that it doesn't have. {_OWN_TOKENIZER}")
        case "RunnerFailed":
            advice = "Export it again with this version of ExecuTorch."
            return MeasureError(f"the runtime could not run the model. {advice}{log_ending(log)}")
    return native.explain(refusal, log)
