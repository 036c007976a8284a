"""From the models and settings that were asked for to cases, each with its own label."""

from collections.abc import Sequence
from dataclasses import dataclass

from fairlap.protocol import Runner
from fairlap.record.files import describe_file, without_home
from fairlap.record.labels import shortest_names, unique
from fairlap.record.model import Method
from fairlap.record.observations import Case
from fairlap.runtimes.target import Target


@dataclass(frozen=True)
class Side:
    """A model on a runtime."""

    target: Target
    method: Method
    runner: Runner


def make_cases(sides: Sequence[Side], threads: Sequence[int], compared: bool, part: str = "") -> list[list[Case]]:
    """For each side, a case for each thread count. Where they are compared, the first side is the baseline.

    `part` ends each label, where a command measures the sides in several ways.
    """
    counts: Sequence[int | None] = threads or [None]
    table: list[list[Case]] = []
    for side, label in zip(sides, _labels(sides), strict=True):
        name = f"{label}, {part}" if part else label
        files = [describe_file("model", side.target.model), *side.runner.files]
        row = [
            Case(
                label=f"{name} ({count} thread{'s' * (count != 1)})" if len(counts) > 1 else name,
                runtime=side.runner.runtime,
                method=side.method,
                files=list(files),
                threads=count,
                settings={**_settings(side.target), **side.runner.settings},
                baseline=table[0][column].label if compared and table else None,
                sweep=name if len(counts) > 1 else None,
            )
            for column, count in enumerate(counts)
        ]
        table.append(row)
    return table


def default_timeout(case: Case) -> float:
    """Seconds to wait for one answer: a minute, and more for a large model."""
    return 60 + sum(file.size for file in case.files) / 5e6


def _settings(target: Target) -> dict[str, bool | int | float | str]:
    settings: dict[str, bool | int | float | str] = {"keep_state": True} if target.spec.keep_state else {}
    if target.accelerator and target.accelerator != "cpu":
        settings["accelerator"] = target.accelerator
    return settings


def _labels(sides: Sequence[Side]) -> list[str]:
    labels = shortest_names([side.target.model for side in sides])
    versions = [side.runner.runtime.version for side in sides]
    if len({side.target.install for side in sides}) > 1:
        names = versions if all(versions) and len(set(versions)) > 1 else [side.target.install for side in sides]
        labels = [f"{label} on {name}" for label, name in zip(labels, names, strict=True)]
    if len({side.target.accelerator for side in sides}) > 1:
        labels = [f"{label} on {side.target.accelerator}" for label, side in zip(labels, sides, strict=True)]
    return unique([without_home(label) for label in labels])
