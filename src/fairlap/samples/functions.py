"""The user's own Python functions, which options name as `file.py:function`."""

import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fairlap.errors import InputError


def file_of_function(written: object) -> Path | None:
    """Returns the file in `file.py:function`, or None for anything else."""
    file = written.rpartition(":")[0] if isinstance(written, str) else ""
    return Path(file) if file.endswith(".py") else None


def load_function(written: str, option: str) -> Callable[..., Any]:
    """Returns the function, after running its file. `option` is the one that named it."""
    path, name = file_of_function(written), written.rpartition(":")[2]
    if not path or not path.is_file():
        raise InputError(f"{option} {written} is not file.py:function, with a file that exists. Check the path.")
    found = importlib.util.spec_from_file_location(f"fairlap_user_{path.stem}", path.resolve())
    assert found and found.loader
    module = sys.modules[found.name] = importlib.util.module_from_spec(found)
    if (folder := str(path.resolve().parent)) not in sys.path:  # So that it can import the files beside it.
        sys.path.append(folder)
    try:
        found.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise InputError(f"{option}: {path} failed with {type(error).__name__}: {error}. Correct it.") from error
    function: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(function):
        raise InputError(f"{option}: {path} has no function {name}. Check the name.")
    return function
