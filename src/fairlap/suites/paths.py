"""The paths in a suite: where they lead, and what its reports call them."""

import glob
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from fairlap.errors import InputError
from fairlap.measure.inputs.generators import USAGE, is_generator
from fairlap.measure.watch import files_of_spec
from fairlap.record.files import describe_file, without_home
from fairlap.runtimes import is_model_folder, is_reference
from fairlap.spec.options import OPTIONS, Spec
from fairlap.spec.values import TENSOR, as_list

_READING_OPTIONS = {name: option for name, option in OPTIONS.items() if option.files == "read"}
_CONSTANT = re.compile(r"[-+]?[0-9.]+(e[-+]?\d+)?(@\[?[\dx×, ]+\]?)?|(?i:true|false)")


def given_paths(spec: Spec) -> list[Path]:
    """Returns the models, and the value of each option that can name a file to read."""
    return [*spec.models, *(Path(value) for name in _READING_OPTIONS for value in as_list(getattr(spec, name)))]


def with_paths(spec: Spec, convert: Callable[[str, str], Sequence[str]]) -> Spec:
    """Returns the Spec with other values for the options that name files to read.

    `convert` takes an option's name and one of its values, and returns the values that take its place.
    """
    changed: dict[str, Any] = {}
    for name, option in _READING_OPTIONS.items():
        if old := as_list(getattr(spec, name)):
            new = tuple(option.reader(name, each) for value in old for each in convert(name, str(value)))
            changed[name] = new if option.singular else next(iter(new), None)
    return replace(spec, **changed)


class SuiteFolder:
    """Finds the files that a suite names, and hashes each only once. The paths that it returns are absolute."""

    def __init__(self, suite: Path) -> None:
        self._folder = _without_dots(suite.absolute().parent)
        self.sha256 = cache(lambda path: describe_file("", Path(path)).sha256)

    def name_of(self, path: str) -> str:
        """Returns the path from the suite's folder, unless that would spell out the home folder."""
        home = Path.home()
        into_home = Path(path).is_relative_to(home) and not self._folder.is_relative_to(home)
        return without_home(path if into_home else os.path.relpath(path, self._folder))

    def file(self, written: str) -> list[str]:
        """Returns the one file that has this path."""
        if not os.path.isfile(self._absolute(written)):  # noqa: PTH113  Path's raises for a name that is too long.
            raise InputError(f"{written} is not a file. Paths are relative to {self._folder}.")
        return [self._absolute(written)]

    def models(self, pattern: str) -> list[str]:
        """Returns the models that a path or a pattern stands for. Some are folders."""
        return self.matching(pattern, _is_model)

    def baseline(self, written: str) -> list[str]:
        """Returns the one model that has this path, or else the reference that has this name on Hugging Face."""
        path = Path(self._absolute(written))
        with suppress(OSError):  # The name is too long.
            if is_model_folder(path) or (path.is_dir() and is_reference(path)):
                return [str(path)]
            if not path.parent.exists() and is_reference(Path(written)):
                return [written]
        return self.file(written)

    def matching(self, pattern: str, fits: Callable[[str], bool] = os.path.isfile) -> list[str]:
        """Returns the files that a path or a pattern stands for."""
        if fits(self._absolute(pattern)):
            return [self._absolute(pattern)]
        if not re.search(r"[*?[]", pattern):
            return self.file(pattern)
        names = glob.glob(os.path.expanduser(pattern), root_dir=self._folder, recursive=True)  # noqa: PTH111, PTH207
        if found := [path for path in map(self._absolute, sorted(names)) if fits(path)]:
            return found
        raise InputError(f"{pattern} matches no file. Paths are relative to {self._folder}.")

    def for_option(self, name: str, written: str) -> list[str]:
        """Returns what one value of an option stands for. Only an option that can be repeated takes a pattern."""
        if OPTIONS[name].reader is TENSOR:
            return self._tensor(written)
        if name in ("data", "preprocess", "metric"):
            return self._source(written, can_be_name=name != "data")
        if name == "runtimes":  # One that isn't here is a version, or a path on the device.
            path = self._absolute(written)
            return [path if os.path.exists(path) else written]  # noqa: PTH110  As above.
        return self.matching(written) if OPTIONS[name].singular else self.file(written)

    def _source(self, written: str, can_be_name: bool) -> list[str]:
        """This is a file, a folder, `file.py:function`, or the name of a score or of a model on the Hub."""
        file, _, function = written.rpartition(":")
        if file.endswith(".py"):
            return [f"{self.file(file)[0]}:{function}"]
        if os.path.exists(self._absolute(written)):  # noqa: PTH110  As above.
            return [self._absolute(written)]
        return [written] if can_be_name else self.file(written)

    def _tensor(self, written: str) -> list[str]:
        if is_generator(written.partition("@")[0]) or _CONSTANT.fullmatch(written):
            return [written]
        if not files_of_spec(self._absolute(written)):
            raise InputError(f"{written} is neither a file in {self._folder} nor a generator ({USAGE}).")
        return [self._absolute(written)]

    def _absolute(self, written: str) -> str:
        path = self._folder / os.path.expanduser(written)  # noqa: PTH111  Path's raises for an unknown user.
        return str(_without_dots(path))


def _is_model(path: str) -> bool:
    return os.path.isfile(path) or (os.path.isdir(path) and is_model_folder(Path(path)))  # noqa: PTH112, PTH113


def _without_dots(path: Path) -> Path:
    """After a link, ".." is the parent of its target. Links that no ".." follows stay links."""
    end = max((place for place, part in enumerate(path.parts, 1) if part == ".."), default=1)
    return Path(os.path.realpath(Path(*path.parts[:end])), *path.parts[end:])
