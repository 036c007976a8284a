"""The Python environment that converts to LiteRT.

litert-torch pins an older LiteRT than fairlap measures with, so the two can't be installed together. Its environment
lies over fairlap's: it holds only what is missing there or must differ, and takes PyTorch and the packages of the
user's model from below.
"""

import hashlib
import site
import sys
import sysconfig
from pathlib import Path

from fairlap.errors import InputError, require_extra
from fairlap.platforms import cache_folder, call_here, locked
from fairlap.protocol import log_ending

REQUIREMENTS = ("litert-torch==0.10.*", "ai-edge-quantizer==0.10.*")
_FINISHED = "installed"  # A file that is written last, so that an interrupted install is never used.


def litert_python() -> Path:
    """Returns the environment's interpreter, or refuses with the command that installs it."""
    if not (_folder() / _FINISHED).exists():
        raise InputError(
            "--to litert needs litert-torch, which has an environment of its own. "
            "Install it once with: fairlap export --install-litert"
        )
    return _folder() / "bin" / "python"


def install_litert() -> Path:
    """Returns the environment's folder, after making it with pip unless it is there."""
    require_extra("export", "Exporting", "torch", "torchao", "transformers")
    folder = _folder()
    if not (folder / _FINISHED).exists():
        with locked(folder, "installing litert-torch"):
            if not (folder / _FINISHED).exists():
                _install(folder)
    return folder


def _install(folder: Path) -> None:
    _run(sys.executable, "venv", "--clear", str(folder))
    below = [*site.getsitepackages(), *([site.getusersitepackages()] if site.ENABLE_USER_SITE else [])]
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    (packages / "fairlap.pth").write_text("".join(f"import site; site.addsitedir({each!r})\n" for each in below))
    options = "--quiet", "--no-compile", "--no-user", "--no-input"
    _run(str(folder / "bin" / "python"), "pip", "install", *options, *REQUIREMENTS)
    (folder / _FINISHED).touch()


def _folder() -> Path:
    key = repr((sys.prefix, sys.version_info[:2], REQUIREMENTS))
    return cache_folder() / f"litert-torch-{hashlib.sha256(key.encode()).hexdigest()[:12]}"


def _run(python: str, module: str, *arguments: str) -> None:
    """With -P, a file in the current folder can't stand in for the module."""
    done = call_here([python, "-P", "-m", module, *arguments])
    if done.returncode:
        log = log_ending(done.stdout + done.stderr)
        raise InputError(f"litert-torch can't be installed: `python -m {module}` failed.{log}")
