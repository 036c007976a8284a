"""Makes sure that the files which a record names by hash are those that were measured."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairlap.errors import InputError, MeasureError
from fairlap.formats.companions import find_companion
from fairlap.measure.inputs.generators import is_generator
from fairlap.measure.inputs.notation import samples_of
from fairlap.measure.launches import Subject, Workload
from fairlap.platforms import cache_folder
from fairlap.protocol import Conversation
from fairlap.record.files import Stamp, without_home
from fairlap.record.observations import Failure
from fairlap.runtimes import onnx, runtime_for
from fairlap.runtimes.target import Target


class Watch:
    """Begins before the files are first read. It compares stamps, which also show a file that was put back."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._stamps = {path: _stamp(path) for path in paths}

    def add(self, path: Path) -> None:
        self._stamps.setdefault(path, _stamp(path))

    def check(self) -> None:
        for path, stamp in self._stamps.items():
            if _stamp(path) != stamp:
                raise MeasureError(f"{path} changed while it was measured. Run the command again once it is written.")

    def guard(self, workload: Workload) -> Workload:
        """Returns the workload with a check after each load, since a folder can be swapped for one launch alone."""
        return _Guarded(workload, self)

    def holds(self, subject: Subject) -> bool:
        """Returns whether nothing has changed. Otherwise that is the case's failure, whatever else it has caused."""
        try:
            self.check()
        except MeasureError as error:
            subject.case.failure = Failure(fault="measure", message=without_home(str(error)))
            return False
        return True


@dataclass
class _Guarded:
    workload: Workload
    watch: Watch

    def __getattr__(self, name: str) -> Any:
        return getattr(self.workload, name)

    def warm_up(self, talk: Conversation) -> Any:
        self.watch.check()
        return self.workload.warm_up(talk)


def _stamp(path: Path) -> tuple[Stamp, Stamp] | None:
    """Of the name and of what it leads to, which differ for a link."""
    try:
        name, file = Stamp.of(path.lstat()), Stamp.of(path.stat())
    except OSError:
        return None
    if path.is_relative_to(cache_folder()):  # A lab's tasks link to one copy there, and each link sets this time.
        return name._replace(changed=0), file._replace(changed=0)
    return name, file


def files_of_target(target: Target) -> list[Path]:
    """Returns the model with all that is loaded with it."""
    archives = [target.install] if target.install and target.install.suffix == ".aar" else []
    found = [target.model, *target.weights, *target.spec.libraries, *archives]
    try:
        return found + (onnx.weight_files(target.model) if runtime_for(target.model) is onnx else [])
    except InputError:
        return found  # Its own case will fail, and say why.


def files_of_examples(model: Path) -> list[Path]:
    return list(filter(None, (find_companion(model, "inputs"), find_companion(model, "expected"))))


def files_of_spec(spec: str) -> list[Path]:
    """Returns the files that an input or an expected output is read from."""
    if Path(spec).is_dir() and not is_generator(spec):
        return [Path(file) for [file] in samples_of([spec])]
    return [path for path in map(Path, (spec, spec.rpartition(":")[0], spec.rpartition("@")[0])) if path.is_file()][:1]
