"""The ExecuTorch that fairlap fetches where none is installed.

It can't be a dependency, because its own dependencies take gigabytes, and the native runner needs none of them.
"""

import importlib.util
import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path

from fairlap.errors import MeasureError
from fairlap.platforms import cache_folder, call_here, locked
from fairlap.protocol import log_ending

RELEASE = "1.5.1"  # The `executorch` extra installs the same one.
_BEFOREHAND = "To install it beforehand, run in fairlap's checkout: pip install '.[executorch]'"


def installed_folders() -> list[Path]:
    """Returns the folders of the ExecuTorch in fairlap's environment, which are none where it has to be fetched."""
    spec = importlib.util.find_spec("executorch")
    folders = [Path(folder).resolve() for folder in (spec and spec.submodule_search_locations) or []]
    # It is a namespace package, so Python also takes a clone for it, or a folder that an uninstall left behind.
    return [folder for folder in folders if (folder / "version.py").exists() or (folder / "lib").exists()]


def fetched_folder() -> Path:
    """Returns the folder in fairlap's cache that holds the wheel's files, and fetches them if they aren't there."""
    folder = cache_folder() / f"executorch-{RELEASE}-{sysconfig.get_platform()}"
    if not folder.is_dir():
        with locked(folder, f"fetching ExecuTorch {RELEASE}"):
            if not folder.is_dir():
                _fetch(folder)
    return folder


def _fetch(folder: Path) -> None:
    """The folder appears whole or not at all."""
    name, installer = _installer()
    print(f"No ExecuTorch is installed. Fetching {RELEASE} with {name} into {folder} (once)", file=sys.stderr)
    prefix = f"{folder.name}.partial-"
    for left in folder.parent.glob(f"{prefix}*"):  # A command that was killed leaves its own.
        shutil.rmtree(left, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=prefix, dir=folder.parent) as scratch:
        made = Path(scratch, "made")
        options = ["--no-deps", "--only-binary", ":all:", "--target", str(made)]
        done = call_here([*installer, *options, f"executorch=={RELEASE}"])
        if done.returncode:
            raise MeasureError(
                f"{name} could not fetch ExecuTorch {RELEASE}. That takes a connection to your package index, free "
                f"space in {folder.parent}, and a wheel for this system and Python. {_BEFOREHAND}, or name an "
                f"ExecuTorch that you have with --runtime.{log_ending(done.stderr, 4)}"
            )
        made.rename(folder)


def _installer() -> tuple[str, list[str]]:
    """Returns its name and command. Either follows the user's own settings, such as a private index or a proxy."""
    if importlib.util.find_spec("pip"):
        # With -P, a file in the current folder can't stand in for pip. A setting of `user` would clash with --target.
        return "pip", [sys.executable, "-P", "-m", "pip", "install", "--no-compile", "--no-user", "--no-input"]
    if uv := shutil.which("uv"):  # The environments that it makes have no pip.
        return "uv", [uv, "pip", "install", "--python", sys.executable]
    raise MeasureError(
        "No ExecuTorch is installed, and fairlap can't fetch one: its environment has no pip, and uv is not on PATH. "
        f"Put uv on PATH, or run: {sys.executable} -m ensurepip"
    )
