"""Finds and opens a build of llama.cpp. `python llama_cpp_build.py [FOLDER]` describes it in a line of JSON.

Without a folder, the build is the one inside the package llama-cpp-python. None of that package's Python is used.
"""

import ctypes
import hashlib
import importlib.util
import json
import os
import sys
from pathlib import Path

_SUFFIX = ".dylib" if sys.platform == "darwin" else ".so"


def open_library(folder: Path) -> ctypes.CDLL:
    """Returns libllama, through which ggml's functions are found too, with its backends loaded."""
    library = ctypes.CDLL(str(folder / f"libllama{_SUFFIX}"))
    library.ggml_backend_reg_count.restype = ctypes.c_size_t
    if not library.ggml_backend_reg_count():  # Official releases choose among several CPU backends as they start.
        library.ggml_backend_load_all_from_path(os.fsencode(folder))
    library.llama_backend_init()
    return library


def _describe(folder: Path) -> dict[str, object]:
    library = open_library(folder)

    def text(function: str) -> str | None:
        call = getattr(library, function, None)
        if not call:
            return None
        call.restype = ctypes.c_char_p
        return str(call().decode(errors="replace"))

    digest = hashlib.sha256()
    for file in sorted({*folder.glob(f"libggml*{_SUFFIX}"), folder / f"libllama{_SUFFIX}"}):
        digest.update(file.read_bytes())
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text(errors="replace").splitlines() if cpuinfo.exists() else []
    return {
        "folder": str(folder),
        "version": text("llama_version") or text("ggml_commit"),
        "sha256": digest.hexdigest(),
        "system": text("llama_print_system_info"),
        "cpu_flags": next((line.split()[2:] for line in lines if line.startswith(("flags", "Features"))), []),
    }


def _packaged_folder() -> Path:
    package = importlib.util.find_spec("llama_cpp")
    if not package or not package.origin:
        sys.exit("it has no llama_cpp")
    return Path(package.origin).parent / "lib"


if __name__ == "__main__":
    try:
        print(json.dumps(_describe(Path(sys.argv[1]).absolute() if sys.argv[1:] else _packaged_folder())))
    except (OSError, AttributeError) as error:
        sys.exit(str(error))
