"""From a suite's tables to tasks. A task is one model, with its baseline if it has one, and makes one record."""

import hashlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from fairlap.benchmark.measuring import criteria_of
from fairlap.catalog.units import count_of
from fairlap.errors import InputError
from fairlap.measure.cases import count_sides
from fairlap.measure.rounds import SECONDS_A_CASE
from fairlap.measure.watch import files_read
from fairlap.paced.analysis import hertz
from fairlap.record.labels import unique
from fairlap.record.observations import Commit, Criteria
from fairlap.runtimes import is_reference, share_out_weights
from fairlap.spec.keywords import KEYWORDS
from fairlap.spec.options import OPTIONS, Spec
from fairlap.suites.file import CaseTable, refuse
from fairlap.suites.paths import SuiteFolder, given_paths, with_paths
from fairlap.sustained.scenario import SUSTAINED_SECONDS

MAX_TASKS = 100_000


@dataclass(frozen=True)
class Task:
    label: str
    device: str  # The name or the kind that was asked for.
    spec: Spec  # Its paths are absolute, and its baseline is the first of two models.
    files: dict[str, str]  # The hash of each file that it reads, by path.
    names: dict[str, str]  # What the suite calls each of them.
    criteria: Criteria
    commit: Commit | None = None

    @property
    def seconds(self) -> float:
        """About how long it takes."""
        return self.spec.time or (SUSTAINED_SECONDS if self.spec.sustain else SECONDS_A_CASE * len(self.spec.models))

    @property
    def installed_runtimes(self) -> list[str]:
        """Its runtimes that are no file, and so are neither hashed nor sent to a lab."""
        return [path for path in map(str, self.spec.runtimes) if path not in self.files]

    def name_of(self, model: Path) -> str:
        """Returns what the suite calls a model. A folder or a name on Hugging Face is none of its files."""
        return self.names.get(str(model), model.name if model.is_absolute() else str(model))

    def key(self, software: Sequence[str]) -> str:
        """Returns a short hash, which changes with any of the task's files or settings."""
        return hashlib.sha256(ascii([replace(self, commit=None), software]).encode()).hexdigest()[:16]


def make_tasks(path: Path, tables: Sequence[CaseTable], devices_for: Callable[[str], list[str]]) -> list[Task]:
    """Returns the tasks of a suite, each with a label of its own, or raises an InputError that names every fault.

    `devices_for` expands a pattern, and refuses a device that isn't there.
    """
    folder, problems = SuiteFolder(path), list[str]()
    tasks: list[Task] = []
    for table in tables:
        tasks += itertools.islice(_expand(table, folder, devices_for, problems), MAX_TASKS + 1 - len(tasks))
        if len(tasks) > MAX_TASKS:
            raise InputError(f"{path} is over the limit of {MAX_TASKS:,} cases. Split it into several suites.")
    refuse(path, problems)
    labels = unique([task.label for task in tasks])
    return [replace(task, label=label) for task, label in zip(tasks, labels, strict=True)]


def _expand(
    table: CaseTable, folder: SuiteFolder, devices_for: Callable[[str], list[str]], problems: list[str]
) -> Iterator[Task]:
    def find_all(key: str, values: Iterable[str], find: Callable[[str], list[str]]) -> list[str]:
        found = []
        for value in values:
            try:
                found += find(value)
            except InputError as error:
                problems.append(f"{table.where}{key}: {error}")
        return list(dict.fromkeys(found))

    def find_option(name: str, value: str) -> list[str]:
        return find_all(name, [value], partial(folder.for_option, name))

    pairs = []
    for model in find_all("models", table.models, folder.models):
        baselines = [table.baseline.replace("{name}", Path(model).name)] if table.baseline else []
        pairs.append(tuple(map(Path, [*find_all("baseline", baselines, folder.baseline), model])))
    devices = find_all("devices", table.devices, devices_for)
    inputs = table.inputs or [()]
    expect = table.expect or [()] * len(inputs)
    if len(expect) != len(inputs):
        problems.append(f"{table.where}expect: give one set of outputs for each of the {len(inputs)} sets of inputs.")
    specs = [
        with_paths(replace(table.spec, inputs=given, expect=expected), find_option)
        for given, expected in zip(inputs, expect, strict=False)
    ]
    if problems:
        return
    try:
        if count_sides(replace(table.spec, models=pairs[0])) > len(pairs[0]):
            raise InputError("several runtimes or accelerators need a baseline, which takes the first of two.")
        shares = _weights_of(pairs, specs[0].weights, in_order=len(specs[0].weights) == len(table.spec.weights))
    except InputError as error:
        problems.append(f"{table.where}models: {error}")
        return
    criteria = _criteria(table)
    for models, weights in zip(pairs, shares, strict=True):
        for written, shared in zip(inputs, specs, strict=True):
            spec = replace(shared, models=models, weights=weights)
            points = list(itertools.islice(_sweep(spec), MAX_TASKS + 1))
            hashes = _hashes(points[0][1], folder)  # Every point of a sweep reads the same files.
            names = {path: folder.name_of(path) for path in hashes}
            label = [folder.name_of(str(models[-1])), *_notes(spec, written if len(inputs) > 1 else ())]
            for (counts, point), device in itertools.product(points, devices):
                yield Task(f"{', '.join(label + counts)} on {device}", device, point, hashes, names, criteria)


def _criteria(table: CaseTable) -> Criteria:
    has_outputs = "expect" in KEYWORDS[table.spec.command]
    expected = has_outputs and bool(table.expect or table.baseline)
    return msgspec.structs.replace(criteria_of(table.spec), expected=expected)


def _weights_of(pairs: list[tuple[Path, ...]], weights: tuple[Path, ...], in_order: bool) -> list[tuple[Path, ...]]:
    """Returns the weights for each model with its baseline. They are `in_order` if no pattern has listed them."""
    if weights and all(len(models) == 1 for models in pairs):
        return share_out_weights([model for [model] in pairs], weights)
    for models in pairs if not in_order else []:
        if set(share_out_weights(models, weights)[0]) != set(share_out_weights(models, weights[::-1])[0]):
            raise InputError(
                "a pattern of weights doesn't say which checkpoint is the baseline's. List both, with that one first."
            )
    return [weights] * len(pairs)


def _hashes(spec: Spec, folder: SuiteFolder) -> dict[str, str]:
    """Returns the hash of each file that the Spec reads, by path."""
    paths = given_paths(spec)
    with suppress(InputError):  # Its own case will fail, and say why.
        paths += files_read(spec)
    # A reference's folder holds a checkpoint that a lab has to be sent.
    paths += [path for model in spec.models[:1] if model.is_dir() and is_reference(model) for path in model.iterdir()]
    return {str(path): folder.sha256(str(path)) for path in paths if path.is_absolute() and path.is_file()}


def _notes(spec: Spec, inputs: Sequence[str]) -> list[str]:
    """Returns the words of a label that tell a case from others of the same model."""
    notes = [
        spec.command if spec.command not in ("run", "compare") else None,
        "profile" if spec.operators else None,
        "sustained" if spec.sustain else None,
        "cold" if spec.cold else None,
        spec.method,
        *spec.accelerators[-1:],
        " ".join(Path(each).name for each in inputs),
    ]
    return [note for note in notes if note]


def _sweep(spec: Spec) -> Iterator[tuple[list[str], Spec]]:
    """Yields a Spec for each combination of the counts that are swept, with words for them such as "4 threads"."""
    lists = {name: getattr(spec, name) for name, option in OPTIONS.items() if not option.singular}
    swept = {name: counts for name, counts in lists.items() if isinstance(counts, tuple) and counts}
    for counts in itertools.product(*swept.values()):
        chosen: dict[str, Any] = {name: (count,) for name, count in zip(swept, counts, strict=True)}
        yield [_about_count(name, count) for name, [count] in chosen.items()], replace(spec, **chosen)


def _about_count(name: str, count: int) -> str:
    if name == "rate":
        return hertz(count)
    return count_of(count, name.replace("_", " ")[:-1]) if name.endswith("s") else f"{name} {count}"
