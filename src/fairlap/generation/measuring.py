"""Makes the cases of text generation: one for each model, prompt and thread count."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from fairlap.errors import InputError
from fairlap.generation.workload import Generating, Prompt, fit_new_tokens
from fairlap.measure.cases import Contender, default_timeout, make_cases
from fairlap.measure.launches import Subject
from fairlap.measure.session import Session
from fairlap.measure.watch import Watch, files_of_side
from fairlap.runtimes import TextModel, describe_text_model, find_tokenizer, text_runner_for
from fairlap.spec.options import Spec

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
    usual = min(usual_prompt_tokens(model, spec.new_tokens) for model in models)
    prompts = prompts or [Prompt(_BUILT_IN, tokens=usual)]
    for model, watch, tokenizer in zip(models, watches, tokenizers, strict=True):
        watch.add(tokenizer)
        for prompt in prompts:
            fit_new_tokens(model, prompt.tokens or 1, spec.new_tokens)

    session.hold_device()
    contenders = [
        Contender(target, model.method, text_runner_for(target, model, tokenizer))
        for target, model, tokenizer in zip(targets, models, tokenizers, strict=True)
    ]
    tables = [make_cases(contenders, f"prompt {each.tokens}" if len(prompts) > 1 else "") for each in prompts]
    made: list[tuple[Subject, Generating]] = []
    for row, contender in enumerate(contenders):
        for prompt, table in zip(prompts, tables, strict=True):
            for case in table[row]:
                case.settings |= {"prompt_tokens": prompt.tokens} if prompt.tokens else {}
                workload = Generating(prompt, spec.new_tokens, spec.temperature, models)
                timeout = spec.timeout or default_timeout(case) + _generation_allowance(prompt, spec.new_tokens)
                made.append((Subject(case, contender.runner, workload, timeout, watches[row]), workload))
    session.subjects += [subject for subject, _ in made]
    yield

    for subject, workload in made:
        if subject.files_unchanged() and subject.case.launches:
            workload.observe(subject.case, session.record)


def usual_prompt_tokens(model: TextModel, new_tokens: int | None) -> int:
    """Returns the length of the prompt where none is asked for: the usual one, or what the model has room for."""
    room = model.context - new_tokens if new_tokens else model.context // 2
    return max(1, min(USUAL_PROMPT_TOKENS, model.longest_prompt, room))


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
    if len(given) > 1 and len(given) != len(models):
        raise InputError(f"There are {len(given)} tokenizers for {len(models)} models. Give one, or one for each.")
    each: Sequence[Path | None] = given if len(given) > 1 else [given[0] if given else None] * len(models)
    return [find_tokenizer(model.path, path) for model, path in zip(models, each, strict=True)]


def _generation_allowance(prompt: Prompt, new_tokens: int | None) -> float:
    """These are the seconds that one generation of a large model takes on a slow machine."""
    return (prompt.tokens or len(prompt.text or "") / 4) / 5 + (new_tokens or 0)
