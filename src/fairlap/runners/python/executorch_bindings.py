"""ExecuTorch's compiled Python modules, with the kernels that language models need.

They are loaded by file. The wrappers around them import torch's compiler, which costs every launch seconds
and 300 MB, and which running a model never uses.
"""

import ctypes
import importlib.util
from pathlib import Path
from typing import Any

from .protocol import Answer, Command, Refusal, chosen_threads

try:
    from executorch.extension.pybindings import _C as runtime
except ImportError:  # It finds torch's libraries by itself only where the two are installed side by side.
    import torch  # noqa: F401
    from executorch.extension.pybindings import _C as runtime

__all__ = ["runtime", "set_up", "text_runner_module"]

_FOLDER = Path(runtime.__file__).parents[2]
_KERNELS = ("extension/llm/custom_ops/libcustom_ops_aot_lib.*", "lib/libexecutorch_kernels_quantized.*")


def set_up(command: Command) -> Answer:
    runtime._unsafe_reset_threadpool(chosen_threads(command, runtime._threadpool_get_thread_count()))
    for library in [*(path for pattern in _KERNELS for path in _FOLDER.glob(pattern)), *command.all("library")]:
        try:
            ctypes.CDLL(str(library), ctypes.RTLD_GLOBAL)
        except OSError as error:
            raise Refusal("BadLibrary", str(error)) from None
    return {"threads": runtime._threadpool_get_thread_count()}


def text_runner_module() -> Any:
    path = next(_FOLDER.glob("extension/llm/runner/_llm_runner*.so"), None)
    spec = importlib.util.spec_from_file_location("_llm_runner", path) if path else None
    if not spec or not spec.loader:
        raise Refusal("NoTextRunner", str(_FOLDER))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
