"""From the models and options that were asked for to cases, each with its own label."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from typing import TypeVar

from fairlap.catalog.units import count_of
from fairlap.errors import InputError
from fairlap.platforms import HERE, Platform
from fairlap.protocol import Runner
from fairlap.record.files import describe_file, without_home
from fairlap.record.labels import shortest_names, unique
from fairlap.record.model import Method
from fairlap.record.observations import Case
from fairlap.runtimes import check_options, main_file, share_out_weights
from fairlap.runtimes.target import Target
from fairlap.spec.options import OPTIONS, Spec

MAX_CASES = 64
Item = TypeVar("Item")


@dataclass(frozen=True)
class Contender:
    """A model on a runtime."""

    target: Target
    method: Method
    runner: Runner


def count_sides(spec: Spec) -> int:
    """Returns how many sides there are. One model, runtime or accelerator serves all; several go one to each."""
    counts = {"models": len(spec.models), "runtimes": len(spec.runtimes), "accelerators": len(spec.accelerators)}
    several = {what: count for what, count in counts.items() if count > 1}
    if len(set(several.values())) > 1:
        found = " and ".join(f"{count} {what}" for what, count in several.items())
        raise InputError(f"There are {found}. Give one, or one for each.")
    if not spec.models:
        raise InputError("There is nothing to measure. Give at least one model.")
    return max(counts.values())


def targets_of(spec: Spec, platform: Platform = HERE) -> list[Target]:
    """Returns each side's model, with its share of the weights, runtimes and accelerators."""
    sides = count_sides(spec)
    if sides * len(spec.threads or [1]) * len(spec.prompt_tokens or [1]) * len(spec.depth or [0]) > MAX_CASES:
        raise InputError(f"That is over the limit of {MAX_CASES} cases in one command. Split it into several.")

    def spread(values: Sequence[Item]) -> Sequence[Item | None]:
        return list(islice(cycle(values), sides)) or [None] * sides

    models = list(islice(cycle(spec.models), sides))
    weights = share_out_weights(models, spec.weights) if spec.weights else [()] * sides
    shares: list[tuple[Path, tuple[Path, ...], Path | None, str | None]] = list(
        zip(models, weights, spread(spec.runtimes), spread(spec.accelerators), strict=True)
    )
    targets = [Target(model, spec, own, install, accelerator, platform) for model, own, install, accelerator in shares]
    check_options(targets)
    return targets


def make_cases(contenders: Sequence[Contender], part: str = "") -> list[list[Case]]:
    """Returns a row of cases for each contender, with one for each thread count. `part` ends each label."""
    spec = contenders[0].target.spec
    counts: Sequence[int | None] = spec.threads or [None]
    table: list[list[Case]] = []
    for contender, label in zip(contenders, _labels(contenders), strict=True):
        name = f"{label}, {part}" if part else label
        files = [describe_file("model", main_file(contender.target.model)), *contender.runner.files]
        row = [
            Case(
                label=f"{name} ({count_of(count, 'thread')})" if count and len(counts) > 1 else name,
                runtime=contender.runner.runtime,
                method=contender.method,
                files=list(files),
                threads=count,
                settings={**_settings(contender.target), **contender.runner.settings},
                baseline=table[0][column].label if spec.compared and table else None,
                sweep=name if len(counts) > 1 else None,
            )
            for column, count in enumerate(counts)
        ]
        table.append(row)
    return table


def default_timeout(case: Case) -> float:
    """Returns the seconds to wait for one answer: a minute, and more for a large model."""
    return 60 + sum(file.size for file in case.files) / 5e6


def _settings(target: Target) -> dict[str, bool | int | float | str]:
    spec = target.spec
    settings = {setting: getattr(spec, name) for name in spec.given() if (setting := OPTIONS[name].setting)}
    if target.accelerator and target.accelerator != "cpu":
        settings["accelerator"] = target.accelerator
    return settings


def _labels(contenders: Sequence[Contender]) -> list[str]:
    targets = [contender.target for contender in contenders]
    labels = shortest_names([target.model for target in targets])
    versions = [contender.runner.runtime.version for contender in contenders]
    if len({target.install for target in targets}) > 1:
        names = versions if all(versions) and len(set(versions)) > 1 else [target.install for target in targets]
        labels = [f"{label} on {name}" for label, name in zip(labels, names, strict=True)]
    if len({target.accelerator for target in targets}) > 1:
        labels = [f"{label} on {target.accelerator}" for label, target in zip(labels, targets, strict=True)]
    return unique([without_home(label) for label in labels])
