"""Makes the cases of text generation: one for each model, prompt and thread count."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import cycle
from pathlib import Path

from fairlap.catalog.units import count_of
from fairlap.errors import InputError
from fairlap.generation.workload import Generating, Prompt, fit_new_tokens
from fairlap.measure.cases import Contender, default_timeout, make_cases
from fairlap.measure.launches import Subject
from fairlap.measure.session import Session
from fairlap.measure.watch import Watch, files_of_side
from fairlap.protocol import Conversation, Fields
from fairlap.runtimes import TextModel, describe_text_model, find_tokenizer, needs_tokenizer, text_runner_for
from fairlap.spec.options import Spec, flag, refuse_unused

USUAL_PROMPT_TOKENS = 128
MAX_PROMPT_CHARACTERS = 4_000_000
_BUILT_IN = "built-in text"


@contextmanager
def measure_generation(session: Session) -> Iterator[None]:
    """Adds the subjects, and afterwards records what they wrote."""
    spec, targets = session.spec, session.targets
    watches = [Watch(files_of_side(target)) for target in targets]
    prompts = _given_prompts(spec)
    models = [describe_text_model(target.model) for target in targets]
    tokenizers = _tokenizers(models, spec.tokenizers)
    depths = sorted(spec.depth) or [0]
    _check_depth(session, models)
    usual = min(usual_prompt_tokens(model, spec.new_tokens, depths[-1]) for model in models)
    lengths = prompts or [Prompt(_BUILT_IN, tokens=usual)]
    prompts = [replace(prompt, depth=depth) for depth in depths for prompt in lengths]
    for model, watch, tokenizer in zip(models, watches, tokenizers, strict=True):
        watch.add(tokenizer)
        for prompt in prompts:
            fit_new_tokens(model, prompt.tokens or 1, spec.new_tokens, prompt.depth)

    session.hold_device()
    contenders = [
        Contender(target, model.method, text_runner_for(target, model, tokenizer))
        for target, model, tokenizer in zip(targets, models, tokenizers, strict=True)
    ]
    tables = [make_cases(contenders, _part(each, len(lengths) > 1, len(depths) > 1)) for each in prompts]
    made: list[tuple[Subject, Generating]] = []
    for row, contender in enumerate(contenders):
        for prompt, table in zip(prompts, tables, strict=True):
            for case in table[row]:
                case.settings |= {"prompt_tokens": prompt.tokens} if prompt.tokens else {}
                case.settings |= {"depth": prompt.depth} if prompt.depth else {}
                workload = Generating(prompt, spec.new_tokens, spec.temperature, models, not models[row].fixed_context)
                timeout = spec.timeout or default_timeout(case) + _generation_allowance(prompt, spec.new_tokens)
                subject = Subject(
                    case, contender.runner, workload, timeout, watches[row], partial(_load_with, workload)
                )
                made.append((subject, workload))
    session.subjects += [subject for subject, _ in made]
    yield

    for subject, workload in made:
        if subject.files_unchanged() and subject.case.launches:
            workload.observe(subject.case, session.record)


def usual_prompt_tokens(model: TextModel, new_tokens: int | None, depth: int = 0) -> int:
    """Returns the length of the prompt where none is asked for: the usual one, or what the model has room for."""
    room = model.context - depth - new_tokens if new_tokens else (model.context - depth) // 2
    return max(1, min(USUAL_PROMPT_TOKENS, model.longest_prompt, room))


def _check_depth(session: Session, models: Sequence[TextModel]) -> None:
    spec, platform = session.spec, session.device.platform
    if not any(spec.depth):
        return
    if platform.kind != "computer":
        raise InputError(
            f"The text runner on {platform.device} starts each text from an empty context, so it takes no --depth. "
            "To decode deep in the context, give a larger --prompt-tokens."
        )
    if spec.energy or spec.cold:
        raise InputError(f"{flag('cold' if spec.cold else 'energy')} would count the filling of --depth. Give one.")
    if uncached := [model.path for model in models if not model.cached]:
        raise InputError(f"{uncached[0]} has no cache for --depth to fill. Give a larger --prompt-tokens.")


def _part(prompt: Prompt, with_length: bool, with_depth: bool) -> str:
    named = {f"prompt {prompt.tokens}": with_length, f"depth {prompt.depth}": with_depth}
    return ", ".join(words for words, swept in named.items() if swept)


def _load_with(workload: Generating, talk: Conversation, abilities: list[str]) -> Fields:
    return workload.load_fields()


def _given_prompts(spec: Spec) -> list[Prompt]:
    text, file = spec.prompt, spec.prompt_file
    if (text is not None) + (file is not None) + bool(spec.prompt_tokens) > 1:
        raise InputError("--prompt, --prompt-file and --prompt-tokens each give the prompt. Use one of them.")
    source = "--prompt" if file is None else file.name
    try:
        if file is not None:
            with file.open(encoding="utf-8-sig") as stream:
                text = stream.read(MAX_PROMPT_CHARACTERS + 1)
        if text is None:
            return [Prompt(_BUILT_IN, tokens=length) for length in sorted(spec.prompt_tokens)]
        if b"\0" in text.encode():
            raise UnicodeError
    except UnicodeError:
        raise InputError(f"{file or source} is not UTF-8 text. Save it as UTF-8.") from None
    if not 0 < len(text) <= MAX_PROMPT_CHARACTERS:
        problem = f"over the limit of {MAX_PROMPT_CHARACTERS:,} characters" if text else "empty"
        raise InputError(f"{file or source} is {problem}. Give another prompt, or --prompt-tokens.")
    return [Prompt(source, text=text)]


def _tokenizers(models: Sequence[TextModel], given: Sequence[Path]) -> list[Path]:
    needing = [needs_tokenizer(model.path) for model in models]
    if given and not any(needing):
        refuse_unused(f"{models[0].path} holds its own tokenizer", ["tokenizers"])
    if len(given) > 1 and len(given) != sum(needing):
        found = f"{len(given)} tokenizers for {count_of(sum(needing), 'model')} without one"
        raise InputError(f"There are {found}. Give one, or one for each.")
    each = cycle(given or [None])
    return [find_tokenizer(m.path, next(each) if needs else None) for m, needs in zip(models, needing, strict=True)]


def _generation_allowance(prompt: Prompt, new_tokens: int | None) -> float:
    """These are the seconds that one generation of a large model takes on a slow machine."""
    return (prompt.depth + (prompt.tokens or len(prompt.text or "") / 4)) / 5 + (new_tokens or 0)
