"""ExecuTorch's compiled Python modules, with the kernels that language models need.

They are loaded by file. The wrappers around them import torch's compiler, which costs every launch seconds
and 300 MB, and which running a model never uses.
"""

import ctypes
import importlib.util
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .protocol import Refusal
from .system import forbid_locking

try:
    from executorch.extension.pybindings import _C as runtime
except ImportError:  # It finds torch's libraries by itself only where the two are installed side by side.
    import torch  # noqa: F401
    from executorch.extension.pybindings import _C as runtime

__all__ = ["load_libraries", "own_threads", "runtime", "start_runtime", "text_runner_module"]

_FOLDER = Path(runtime.__file__).parents[2]
_KERNELS = ("extension/llm/custom_ops/libcustom_ops_aot_lib.*", "lib/libexecutorch_kernels_quantized.*")
_SET_OPTION = "_ZN10executorch7runtime10set_optionEPKcNS0_4SpanINS0_13BackendOptionEEE"


def own_threads() -> int:
    """Returns the number of threads that ExecuTorch would choose."""
    return int(runtime._threadpool_get_thread_count())


def start_runtime(threads: int) -> None:
    runtime._unsafe_reset_threadpool(threads)
    load_libraries(str(path) for pattern in _KERNELS for path in _FOLDER.glob(pattern))
    _use_weight_cache()
    # The bindings lock the file that they map wherever the user may, which brings in pages that the model never reads.
    forbid_locking()


def _use_weight_cache() -> None:
    """As the Android and Apple builds do. The bindings have no call for it, so this is the runtime's own."""
    if "XnnpackBackend" not in runtime._get_registered_backend_names():
        return
    # A BackendOption is a key of 64 bytes and then a variant, which holds a bool while its index is zero.
    option = ctypes.create_string_buffer(b"weight_cache_enabled".ljust(64, b"\0") + b"\1", 512)
    if error := getattr(ctypes.CDLL(runtime.__file__), _SET_OPTION)(b"XnnpackBackend", option, ctypes.c_size_t(1)):
        raise Refusal("RunnerFailed", f"turning on the weight cache: {error:#x}")


def load_libraries(paths: Iterable[str]) -> None:
    for path in paths:
        try:
            ctypes.CDLL(path, ctypes.RTLD_GLOBAL)
        except OSError as error:
            raise Refusal("BadLibrary", str(error)) from None


def text_runner_module() -> Any:
    """Returns the module of the bindings that holds the text runner."""
    path = next(_FOLDER.glob("extension/llm/runner/_llm_runner*.so"), None)
    spec = importlib.util.spec_from_file_location("_llm_runner", path) if path else None
    if not spec or not spec.loader:
        raise Refusal("NoTextRunner", str(_FOLDER))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
