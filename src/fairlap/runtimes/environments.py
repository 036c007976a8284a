"""Python environments on a device, as `--runtime` names them."""

import sys
from pathlib import Path

from fairlap.errors import InputError
from fairlap.platforms import Platform

REMOTE_ENVIRONMENT = "fairlap-env"  # In the home folder, where a remote command starts.

# A link isn't followed: a virtual environment is known by it.
_FIND = """
case $1 in /*) path=$1;; "~"/*) path=$HOME/${1#??};; *) path=$PWD/$1;; esac
for python in "$path" "$path/bin/python" "$path/bin/python3"; do
  case ${python##*/} in python*) [ -f "$python" ] && printf %s "$python" && exit;; esac
done
[ -e "$path" ]
"""


def find_python(path: Path | None, platform: Platform) -> list[str]:
    """Returns the command that starts an environment, which is given as its folder or as its interpreter."""
    if path is None and not platform.remote:
        return [sys.executable]
    found = platform.call(["/bin/sh", "-c", _FIND, "sh", str(path or REMOTE_ENVIRONMENT)])
    if path is None:
        return [found.stdout or "python3"]
    if found.stdout:  # PYTHONPATH is meant for another Python, and could put another runtime in this one's place.
        return [found.stdout, "-E"]
    problem = "does not exist" if found.returncode else "is not a Python environment"
    where = f" on {platform.device}" if platform.remote else ""
    raise InputError(f"--runtime {path} {problem}{where}. Give an environment's folder{where}, or its python.")


def how_to_install(packages: str) -> str:
    """Returns the advice for a remote device that lacks the package."""
    folder = f"~/{REMOTE_ENVIRONMENT}"
    command = f"python3 -m venv {folder} && {folder}/bin/pip install {packages}"
    return f"Name an environment there with --runtime, or run there:\n  {command}"
