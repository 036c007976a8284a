"""An ExecuTorch wheel on disk, used as a C++ SDK."""

import hashlib
import importlib.util
import re
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from fairlap.errors import InputError
from fairlap.runtimes.environments import find_python

_LINKED = ("", "_threadpool", "_backend_xnnpack", "_kernels_optimized", "_kernels_quantized", "_etdump")
_INSTALL = "pip install 'executorch>=1.5.1,<1.7'"
_WHERE = "import importlib.util as u; print(*u.find_spec('executorch').submodule_search_locations, sep='\\n')"


@dataclass(frozen=True)
class Install:
    folder: Path
    version: str | None
    libraries: tuple[Path, ...]  # Those that the runner links.
    build: str  # A hash of them.

    def backend_libraries(self, backends: set[str]) -> list[Path]:
        """The wheel's other backends load only for a model that uses them: they cost memory."""
        others = set((self.folder / "lib").glob("libexecutorch_backend_*")) - set(self.libraries)
        wanted = " ".join(backends).lower()
        return sorted(path for path in others if path.stem.rpartition("_")[2] in wanted)


@cache
def find_install(path: Path | None) -> Install:
    folders = _candidates(path)
    folder = next((f for f in folders if (f / "include/executorch/extension/module/module.h").is_file()), None)
    libraries = [p for name in _LINKED for p in (folder / "lib").glob(f"libexecutorch{name}.*")] if folder else []
    if not folder or not libraries:
        where = f"--runtime {path}" if path else "fairlap's environment"
        raise InputError(
            f"{where} has no ExecuTorch with C++ headers and libraries, as the Linux and macOS wheels "
            f"have from 1.5.1 on. Install one there: {_INSTALL}"
        )
    digest = hashlib.sha256()
    for library in libraries:
        digest.update(library.read_bytes())
    return Install(folder.resolve(), _version(folder), tuple(p.resolve() for p in libraries), digest.hexdigest()[:16])


def _candidates(path: Path | None) -> list[Path]:
    if path is None:
        spec = importlib.util.find_spec("executorch")
        return [Path(folder) for folder in (spec and spec.submodule_search_locations) or []]
    folders = [path, path / "executorch"]
    if any((folder / "include/executorch").is_dir() for folder in folders):
        return folders
    found = subprocess.run([find_python(path), "-I", "-c", _WHERE], capture_output=True, text=True, check=False)
    return [Path(line) for line in found.stdout.splitlines()]


def _version(folder: Path) -> str | None:
    source = folder / "version.py"
    match = re.search(r'^__version__ = "([^"+]+)', source.read_text(), re.M) if source.is_file() else None
    return match[1] if match else None
