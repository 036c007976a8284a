"""Measures language models: from their files and prompts to a record."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fairlap.devices import Device
from fairlap.errors import InputError
from fairlap.generation.workload import Generating, Prompt, fit_new_tokens
from fairlap.inference.measuring import Job
from fairlap.measure.cases import Side, default_timeout, make_cases
from fairlap.measure.launches import Subject
from fairlap.measure.rounds import measure
from fairlap.measure.turns import take_turn
from fairlap.measure.watch import Watch, files_of_target
from fairlap.record.store import Record
from fairlap.runtimes import text_runner_for
from fairlap.runtimes.executorch.text import TextModel, describe_text_model, find_tokenizer
from fairlap.spec.keywords import Progress

USUAL_PROMPT_TOKENS = 128
BUILT_IN = "built-in text"


@dataclass(frozen=True)
class Request:
    """What the models are to generate."""

    tokenizers: Sequence[Path] = ()  # One for all the models, or one for each.
    prompts: Sequence[Prompt] = ()  # Several are a sweep.
    new_tokens: int | None = None
    temperature: float = 0


def measure_text(job: Job, request: Request, device: Device, record: Record, progress: Progress) -> None:
    watches = [Watch(files_of_target(target)) for target in job.targets]
    models = [describe_text_model(target.model) for target in job.targets]
    tokenizers = _tokenizers(models, request.tokenizers)
    for watch, tokenizer in zip(watches, tokenizers, strict=True):
        watch.add(tokenizer)
    usual = min(usual_prompt_tokens(model, request.new_tokens) for model in models)
    prompts = request.prompts or [Prompt(BUILT_IN, tokens=usual)]
    for model in models:
        for prompt in prompts:
            fit_new_tokens(model, prompt.tokens or 1, request.new_tokens)
    with take_turn(device, progress, job.timeout):
        sides = [
            Side(target, model.method, text_runner_for(replace(target, platform=device.platform), model, tokenizer))
            for target, model, tokenizer in zip(job.targets, models, tokenizers, strict=True)
        ]
        tables = [
            make_cases(sides, job.threads, job.compared, f"prompt {p.tokens}" * (len(prompts) > 1)) for p in prompts
        ]
        subjects, workloads, watched = [], [], []
        for row, side in enumerate(sides):
            for prompt, table in zip(prompts, tables, strict=True):
                for case in table[row]:
                    settings = {"prompt_tokens": prompt.tokens, "temperature": request.temperature}
                    case.settings |= {name: value for name, value in settings.items() if value}
                    workloads.append(Generating(prompt, request.new_tokens, request.temperature, models))
                    timeout = job.timeout or default_timeout(case) + _generation_allowance(prompt, request)
                    subjects.append(Subject(case, side.runner, watches[row].guard(workloads[-1]), timeout))
                    watched.append(watches[row])
        measure(subjects, device, record, job.seconds, job.seed, progress, job.sustain)
    for subject, workload, watch in zip(subjects, workloads, watched, strict=True):
        if watch.holds(subject) and subject.case.launches:
            workload.observe(subject.case, record)


def usual_prompt_tokens(model: TextModel, new_tokens: int | None) -> int:
    room = model.context - new_tokens if new_tokens else model.context // 2
    return max(1, min(USUAL_PROMPT_TOKENS, model.longest_prompt, room))


def _tokenizers(models: Sequence[TextModel], given: Sequence[Path]) -> list[Path]:
    if len(given) > 1 and len(given) != len(models):
        raise InputError(f"There are {len(given)} tokenizers for {len(models)} models. Give one, or one for each.")
    each: Sequence[Path | None] = given if len(given) > 1 else [given[0] if given else None] * len(models)
    return [find_tokenizer(model.path, path) for model, path in zip(models, each, strict=True)]


def _generation_allowance(prompt: Prompt, request: Request) -> float:
    """Seconds for one generation of a large model on a slow machine."""
    return (prompt.tokens or len(prompt.text or "") / 4) / 5 + (request.new_tokens or 0)
