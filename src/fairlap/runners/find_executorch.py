"""Prints, as JSON, what an ExecuTorch install holds for C++, or null. It runs on the machine that has the install.

With a path, looks in that folder. Otherwise it looks in this Python's environment, without importing anything from it.
"""

from __future__ import annotations

import hashlib
import importlib.util
import json
import re
import sys
from pathlib import Path

LINKED = ("", "_threadpool", "_backend_xnnpack", "_kernels_optimized", "_kernels_quantized", "_etdump")


def candidates(paths: list[str]) -> list[Path]:
    if paths:
        return [Path(paths[0]).expanduser() / name for name in ("", "executorch")]
    spec = importlib.util.find_spec("executorch")
    return [Path(folder) for folder in (spec and spec.submodule_search_locations) or []]


def describe(folder: Path) -> dict[str, object] | None:
    libraries = [path for name in LINKED for path in (folder / "lib").glob(f"libexecutorch{name}.*")]
    if not libraries or not (folder / "include/executorch/extension/module/module.h").is_file():
        return None
    digest = hashlib.sha256()
    for library in libraries:
        digest.update(library.read_bytes())
    source = folder / "version.py"
    version = re.search(r'^__version__ = "([^"+]+)', source.read_text(), re.M) if source.is_file() else None
    backends = set((folder / "lib").glob("libexecutorch_backend_*")) - set(libraries)
    return {
        "folder": str(folder.resolve()),
        "version": version and version[1],
        "libraries": [str(path.resolve()) for path in libraries],
        "backends": sorted(str(path.absolute()) for path in backends),
        "build": digest.hexdigest()[:16],
        "system": sys.platform,
    }


if __name__ == "__main__":
    print(json.dumps(next(filter(None, map(describe, candidates(sys.argv[1:]))), None)))
