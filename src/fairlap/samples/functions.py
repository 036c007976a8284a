"""The user's own Python functions, which options name as `file.py:function`."""

import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fairlap.errors import InputError


def load_function(written: str, option: str) -> Callable[..., Any]:
    """Returns the function, after running its file. `option` is the one that named it."""
    file, _, name = written.rpartition(":")
    if not file.endswith(".py") or not Path(file).is_file():
        raise InputError(f"{option} {written} is not file.py:function, with a file that exists. Check the path.")
    try:
        function = runpy.run_path(file).get(name)
    except Exception as error:
        raise InputError(f"{option}: {file} failed with {type(error).__name__}: {error}. Correct it.") from error
    if not callable(function):
        raise InputError(f"{option}: {file} has no function {name}. Check the name.")
    return function  # type: ignore[no-any-return]
