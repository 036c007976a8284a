from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fairlap.benchmark.reporting import build_report
from fairlap.devices import open_device
from fairlap.errors import InputError
from fairlap.generation.measuring import BUILT_IN, Request, measure_text
from fairlap.generation.workload import Prompt
from fairlap.record.saving import new_record, save_record
from fairlap.render.results import Result
from fairlap.spec.options import refuse_unused
from fairlap.spec.settings import MARGIN, MAX_CASES, Settings, Share, criteria_of
from fairlap.spec.values import StrPath, as_list

MAX_PROMPT_CHARACTERS = 4_000_000


def llm(
    *models: StrPath,
    tokenizers: StrPath | Sequence[StrPath] = (),
    prompt: str | None = None,
    prompt_file: StrPath | None = None,
    prompt_tokens: int | Sequence[int] = (),
    new_tokens: int | None = None,
    temperature: float = 0,
    gate: Share | None = None,
    margin: Share = MARGIN,
    **options: Any,
) -> Result:
    """How fast does each model read and write text? The first is the baseline of the others."""
    settings, criteria, prompt_tokens = Settings(**options), criteria_of(gate, margin), as_list(prompt_tokens)
    unused = [name for name in settings.given() if name in ("method", "inputs", "expect", "keep_state")]
    refuse_unused("Text generation takes a prompt and not tensors", unused)
    job = settings.job(models, compared=True)
    if criteria.gate is not None and len(job.targets) < 2:
        raise InputError("--gate needs something to compare with. Give a second model, or two --runtime.")
    if criteria.margin != MARGIN and len(job.targets) < 2:
        refuse_unused("One model is compared with no other", ["margin"])
    if not 0 <= temperature <= 1 or min([*prompt_tokens, 1 if new_tokens is None else new_tokens]) < 1:
        raise InputError("The temperature must be from 0 to 1, and numbers of tokens at least 1.")
    prompts = _prompts(prompt, prompt_file, prompt_tokens)
    if len(job.targets) * len(job.threads or [1]) * len(prompts) > MAX_CASES:
        raise InputError(f"That is over the limit of {MAX_CASES} cases in one command. Split it into several.")
    record = new_record("llm", settings.save)
    record.header.criteria = criteria
    request = Request([Path(path) for path in as_list(tokenizers)], prompts, new_tokens, temperature)
    with open_device(settings.device) as device:
        measure_text(job, request, device, record, settings.progress)
    if any(case.launches for case in record.header.cases):
        save_record(record, settings.save, job.targets[-1].model.name)
    return Result.of(build_report(record))


def _prompts(text: str | None, file: StrPath | None, lengths: Sequence[int]) -> list[Prompt]:
    if (text is not None) + (file is not None) + bool(lengths) > 1:
        raise InputError("--prompt, --prompt-file and --prompt-tokens each give the prompt. Use one of them.")
    source = "--prompt" if file is None else Path(file).name
    try:
        if file is not None:
            with Path(file).open(encoding="utf-8-sig") as stream:
                text = stream.read(MAX_PROMPT_CHARACTERS + 1)
        if text is None:
            return [Prompt(BUILT_IN, tokens=length) for length in sorted(set(lengths))]
        if b"\0" in text.encode():
            raise UnicodeError
    except UnicodeError:
        raise InputError(f"{file or source} is not UTF-8 text. Save it as UTF-8.") from None
    if not 0 < len(text) <= MAX_PROMPT_CHARACTERS:
        problem = f"over the limit of {MAX_PROMPT_CHARACTERS:,} characters" if text else "empty"
        raise InputError(f"{file or source} is {problem}. Give another prompt, or --prompt-tokens.")
    return [Prompt(source, text=text)]
