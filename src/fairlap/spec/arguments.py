"""How the verbs take their arguments."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from fairlap.errors import InputError
from fairlap.record.saving import StrPath

Paths = StrPath | Iterable[StrPath]


def as_list(given: object) -> list[Any]:
    """One value will do wherever a list is taken."""
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]


def as_paths(given: Iterable[Paths], what: str) -> list[Path]:
    """And a list will do wherever several files are taken."""
    paths = [each for argument in given for each in as_list(argument)]
    for each in paths:
        if not isinstance(each, str | os.PathLike):
            raise InputError(f"Give the path of {what}, not a value of the type {type(each).__name__}.")
        if not os.fspath(each):  # As an unset variable gives. Path would take it for the current folder.
            raise InputError(f"The path of {what} is empty. Give its name.")
    return list(map(Path, paths))
