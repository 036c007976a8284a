"""Which Specs ask for a language model's quality, and the one form that they all take."""

from dataclasses import replace
from pathlib import Path

from fairlap.errors import InputError
from fairlap.perplexity.scores import AGREEMENT, MAIN_SCORES
from fairlap.runtimes import describe_text_model, is_reference, needs_tokenizer
from fairlap.spec.keywords import KEYWORDS
from fairlap.spec.options import Spec, refuse_unused


def scores_text(spec: Spec) -> bool:
    """Returns whether the Spec's data is a text for language models. Labels make it samples for any other score."""
    if spec.data is None or spec.command == "profile":
        return False
    if spec.command == "llm" or spec.max_kl is not None or spec.tokenizers or spec.metric in MAIN_SCORES:
        return True
    labelled = any(each is not None for each in (spec.label, spec.preprocess, spec.metric))
    return spec.command == "eval" and any(_is_language_model(model, labelled) for model in spec.models)


def as_generation(spec: Spec) -> dict[str, Spec]:
    """Returns the Spec as one of `llm`, whose cases are scored afterwards. A reference is no side of that."""
    unused = (name for name in spec.given() if name not in KEYWORDS["llm"])
    refuse_unused("A language model is scored on the next tokens of a text", unused)
    if spec.metric not in (None, *MAIN_SCORES):
        raise InputError(f"A language model has no such score. For --metric, choose from {', '.join(MAIN_SCORES)}.")
    reference = spec.models[0] if spec.models and is_reference(spec.models[0]) else None
    models = spec.models[1:] if reference else spec.models
    if reference and not models and spec.runtimes:
        raise InputError(f"{reference} is a reference, and runs on PyTorch. For --runtime, give a model after it.")
    if spec.metric == AGREEMENT and max(len(spec.models), len(spec.runtimes)) < 2:
        raise InputError(f"{AGREEMENT} is with the first of several models. Give two, or --metric perplexity.")
    if reference and spec.gate is not None and max(len(models), len(spec.runtimes)) < 2:
        raise InputError(f"{reference} is a reference, and is not timed. For --gate, give two models after it.")
    return {"": replace(spec, command="llm", models=models, reference=reference)}


def _is_language_model(path: Path, labelled: bool) -> bool:
    """A model that can also run as any other, as a .pte can, is left to the labels if there are any."""
    if is_reference(path):
        return True
    try:
        return not needs_tokenizer(path) or (not labelled and bool(describe_text_model(path)))
    except InputError:
        return False
