"""Python environments other than fairlap's own, as `--runtime` names them."""

import sys
from pathlib import Path

from fairlap.errors import InputError


def find_python(path: Path | None) -> Path:
    """The interpreter of an environment, given as its folder or as the interpreter itself."""
    if path is None:
        return Path(sys.executable)
    for candidate in (path, path / "bin" / "python", path / "bin" / "python3"):
        if candidate.is_file() and candidate.name.startswith("python"):
            return candidate.absolute()  # Not resolved: a virtual environment is known by its link.
    problem = "is not a Python environment" if path.exists() else "does not exist"
    raise InputError(f"--runtime {path} {problem}. Give an environment's folder, or its python.")
