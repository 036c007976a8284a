"""From a suite file to tasks. A task is one case, with its baseline if it has one, and makes one record."""

import glob
import hashlib
import itertools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import msgspec

from fairlap.errors import InputError
from fairlap.inference.measuring import Job
from fairlap.measure.inputs.generators import USAGE, is_generator
from fairlap.measure.rounds import SECONDS_A_CASE
from fairlap.measure.watch import files_of_examples, files_of_spec, files_of_target
from fairlap.record.files import describe_file, without_home
from fairlap.record.labels import unique
from fairlap.record.observations import Commit, Criteria
from fairlap.runtimes.executorch.model import share_out_weights
from fairlap.runtimes.target import Target
from fairlap.suites.file import Matrix, refuse

MAX_TASKS = 100_000
_CONSTANT = re.compile(r"[-+]?[0-9.]+(e[-+]?\d+)?(@\[?[\dx×, ]+\]?)?|(?i:true|false)")


@dataclass(frozen=True)
class Task:
    label: str
    device: str  # The name or the kind that was asked for.
    job: Job  # Its paths are absolute.
    files: dict[str, str]  # The hash of each file that it reads, by path.
    names: dict[str, str]  # What the suite calls each of them.
    criteria: Criteria
    commit: Commit | None = None

    @property
    def seconds(self) -> float:
        return self.job.seconds or SECONDS_A_CASE * len(self.job.targets)

    @property
    def resumable(self) -> bool:
        """A runtime's folder isn't hashed, so it may have been rebuilt since."""
        return all(target.install is None or str(target.install) in self.files for target in self.job.targets)

    def key(self, software: Sequence[str]) -> str:
        """Changes with any of its files or settings."""
        facts = msgspec.to_builtins([replace(self, commit=None), software], enc_hook=_as_text)
        return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]


def _as_text(value: object) -> str | None:
    return str(value) if isinstance(value, Path) else None  # The others are a platform's functions.


def make_tasks(path: Path, matrices: list[Matrix], devices_for: Callable[[str], list[str]]) -> list[Task]:
    """`devices_for` expands a pattern, and refuses a device that isn't there."""
    files, problems = _Files(_without_dots(path.absolute().parent)), list[str]()
    tasks: list[Task] = []
    for matrix in matrices:
        tasks += itertools.islice(_expand(matrix, files, devices_for, problems), MAX_TASKS + 1 - len(tasks))
        if len(tasks) > MAX_TASKS:
            raise InputError(f"{path} is over the limit of {MAX_TASKS:,} cases. Split it into several suites.")
    refuse(path, problems)
    return [replace(task, label=label) for task, label in zip(tasks, unique([t.label for t in tasks]), strict=True)]


def _expand(
    matrix: Matrix, files: "_Files", devices_for: Callable[[str], list[str]], problems: list[str]
) -> Iterator[Task]:
    def each(key: str, values: Sequence[str], find: Callable[[str], list[str]]) -> list[str]:
        found = []
        for value in values:
            try:
                found += find(value)
            except InputError as error:
                problems.append(f"{matrix.where}{key}: {error}")
        return found

    models = list(dict.fromkeys(each("models", matrix.models, files.matching)))
    devices = list(dict.fromkeys(each("devices", matrix.devices, devices_for)))
    weights = list(map(Path, each("weights", matrix.weights, files.matching)))
    libraries = tuple(map(Path, each("libraries", matrix.libraries, files.matching)))
    inputs = [each("inputs", specs, files.spec) for specs in matrix.inputs] or [[]]
    expect = [each("expect", specs, files.spec) for specs in matrix.expect] or [[]] * len(inputs)
    if len(expect) != len(inputs):
        problems.append(f"{matrix.where}expect: give one set of outputs for each of the {len(inputs)} sets of inputs.")
    baselines = {
        model: each("baseline", [matrix.baseline.replace("{name}", Path(model).name)], files.one)
        for model in models
        if matrix.baseline
    }
    install = matrix.runtime and files.place(matrix.runtime)
    install = install if install and Path(install).exists() else matrix.runtime  # Otherwise it is the device's.
    shared = [*map(str, libraries), *([install] if install and install.endswith(".aar") else [])]
    target = Target(
        model=Path(),
        method=matrix.method,
        install=Path(install) if install else None,
        libraries=libraries,
        keep_state=matrix.keep_state,
        load_mode=matrix.load_mode,
        accelerator=matrix.accelerator and matrix.accelerator,
    )
    criteria = Criteria(
        gate=matrix.gate,
        margin=matrix.margin,
        tolerance=matrix.tolerance,
        budgets=matrix.budgets,
        expected=bool(matrix.expect or baselines),
    )
    pairs = [[Path(side) for side in (*baselines.get(model, []), model)] for model in models]
    try:
        table = _share_out(pairs, weights, in_order=len(weights) == len(matrix.weights))
    except InputError as error:
        problems.append(f"{matrix.where}weights: {error}")
    if problems:
        return
    for model, sides, shares in zip(models, pairs, table, strict=True):
        targets = [replace(target, model=side, weights=share) for side, share in zip(sides, shares, strict=True)]
        for number, (given, expected) in enumerate(zip(inputs, expect, strict=True)):
            read = [*shared, *map(str, itertools.chain(*shares)), *itertools.chain(*map(files.of_model, sides))]
            read += [path for spec in (*given, *expected) for path in files.of_spec(spec)]
            hashes = {path: files.hash(path) for path in read if Path(path).is_file()}
            names = {path: files.name(path) for path in hashes}
            for threads, device in itertools.product(list(dict.fromkeys(matrix.threads)) or [0], devices):
                notes = [
                    matrix.method,
                    matrix.accelerator,
                    len(inputs) > 1 and " ".join(Path(spec).name for spec in matrix.inputs[number]),
                    threads and f"{threads} thread{'s' * (threads != 1)}",
                ]
                name = ", ".join([files.name(model), *(note for note in notes if note)])
                job = Job(
                    targets=targets,
                    compared=len(targets) > 1,
                    inputs=given,
                    expect=expected,
                    threads=[threads] if threads else [],
                    seconds=matrix.time,
                    timeout=matrix.timeout,
                    seed=matrix.seed,
                )
                yield Task(f"{name} on {device}", device, job, hashes, names, criteria)


def _share_out(pairs: list[list[Path]], weights: list[Path], in_order: bool) -> list[list[tuple[Path, ...]]]:
    """The weights of each side of each task. They are `in_order` if the user listed them, and no pattern did."""
    if not weights or not pairs:
        return [[()] * len(sides) for sides in pairs]
    if all(len(sides) == 1 for sides in pairs):
        return [[share] for share in share_out_weights([model for [model] in pairs], weights)]
    table = [share_out_weights(sides, weights) for sides in pairs]
    for sides, shares in zip(pairs, table, strict=True):
        if not in_order and set(shares[0]) != set(share_out_weights(sides, weights[::-1])[0]):
            raise InputError(
                "a pattern doesn't say which checkpoint is the baseline's. List both, with that one first."
            )
    return table


class _Files:
    """Finds what a suite names, and reads each file once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.hash = cache(lambda path: describe_file("", Path(path)).sha256)
        self.of_model, self.of_spec = cache(_files_of_model), cache(_files_of_spec)

    def place(self, written: str) -> str:
        path = self.folder / os.path.expanduser(written)  # noqa: PTH111  Path's raises for an unknown user.
        return str(_without_dots(path))

    def name(self, path: str) -> str:
        """From the suite's folder, unless that would spell out the home folder."""
        home = Path.home()
        into_home = Path(path).is_relative_to(home) and not self.folder.is_relative_to(home)
        return without_home(path if into_home else os.path.relpath(path, self.folder))

    def one(self, written: str) -> list[str]:
        if not os.path.isfile(self.place(written)):  # noqa: PTH113  Path's raises for a name that is too long.
            raise InputError(f"{written} is not a file. Paths are relative to {self.folder}.")
        return [self.place(written)]

    def matching(self, pattern: str) -> list[str]:
        if not re.search(r"[*?[]", pattern) or Path(self.place(pattern)).is_file():
            return self.one(pattern)
        names = glob.glob(os.path.expanduser(pattern), root_dir=self.folder, recursive=True)  # noqa: PTH111, PTH207
        if found := [path for path in map(self.place, sorted(names)) if Path(path).is_file()]:
            return found
        raise InputError(f"{pattern} matches no file. Paths are relative to {self.folder}.")

    def spec(self, written: str) -> list[str]:
        if is_generator(written.partition("@")[0]) or _CONSTANT.fullmatch(written):
            return [written]
        if not self.of_spec(self.place(written)):
            raise InputError(f"{written} is neither a file in {self.folder} nor a generator ({USAGE}).")
        return [self.place(written)]


def _without_dots(path: Path) -> Path:
    """After a link, ".." is the parent of its target. Links that no ".." follows stay links."""
    end = max((place for place, part in enumerate(path.parts, 1) if part == ".."), default=1)
    return Path(os.path.realpath(Path(*path.parts[:end])), *path.parts[end:])


def _files_of_model(model: Path) -> list[str]:
    return list(map(str, files_of_target(Target(model=model)) + files_of_examples(model)))


def _files_of_spec(spec: str) -> list[str]:
    return list(map(str, files_of_spec(spec))) if spec.startswith("/") else []
