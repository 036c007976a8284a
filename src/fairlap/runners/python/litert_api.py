"""The part of LiteRT's C API that the worker calls, in the library that its wheel ships."""

import ctypes
import importlib.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_int, c_int32, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any

from .protocol import Refusal

ACCELERATORS = {"cpu": 1, "gpu": 2, "npu": 4}
READ, WRITE = 0, 1
_OUT_OF_MEMORY = 2

_SPEC = importlib.util.find_spec("ai_edge_litert")  # Importing the package would bring in what isn't needed.
assert _SPEC and _SPEC.origin
FOLDER = Path(_SPEC.origin).parent
LIBRARY = ctypes.CDLL(str(FOLDER / f"libLiteRt.{'dylib' if sys.platform == 'darwin' else 'so'}"), ctypes.RTLD_GLOBAL)


class TensorLayout(ctypes.Structure):
    _fields_ = (("rank", c_uint32, 7), ("has_strides", c_uint32, 1), ("sizes", c_int32 * 8), ("strides", c_uint32 * 8))

    @property
    def shape(self) -> list[int]:
        return list(self.sizes[: self.rank])


class TensorType(ctypes.Structure):
    _fields_ = (("element_type", c_int), ("layout", TensorLayout))


class EnvironmentOption(ctypes.Structure):
    _fields_ = (("tag", c_int64), ("type", c_int64), ("value", c_int64))


class ProfilerEvent(ctypes.Structure):
    _fields_ = (
        ("tag", c_char_p),
        ("type", c_int),
        ("start", c_uint64),
        ("duration", c_uint64),
        ("memory", c_size_t * 6),
        ("node", c_int64),
        ("graph", c_int64),
        ("source", c_int),
    )


def failure(function: str, status: int) -> Refusal:
    """Returns the refusal for a status that a function of the C API gave."""
    return Refusal("MemoryAllocationFailed" if status == _OUT_OF_MEMORY else "Rejected", f"{function}: status {status}")


def call(function: str, *arguments: Any) -> None:
    """Whole numbers go as size_t, which serves for the narrower types too."""
    passed = [c_size_t(argument) if isinstance(argument, int) else argument for argument in arguments]
    if status := getattr(LIBRARY, f"LiteRt{function}")(*passed):
        raise failure(function, status)


def get(function: str, *arguments: Any, kind: Any = c_void_p) -> Any:
    """Returns the result of a function whose last argument is where that result goes."""
    result = kind()
    call(function, *arguments, byref(result))
    return result


def create_environment(accelerators: int) -> c_void_p:
    """Returns an environment with only the accelerators that are asked for: the GPU's library takes 17 MB."""
    plugin_folder, dispatch_folder, runtime_folder, auto_register = 0, 1, 22, 24
    number, text = 2, 8
    folders = {runtime_folder: FOLDER}
    if accelerators & ACCELERATORS["npu"]:
        for library in sorted(FOLDER.glob("vendors/*/dispatch/libLiteRtDispatch*"))[:1]:
            folders |= {dispatch_folder: library.parent, plugin_folder: library.parent.with_name("compiler")}
    options = [EnvironmentOption(tag, text, _lasting(bytes(folder))) for tag, folder in folders.items()]
    options.append(EnvironmentOption(auto_register, number, accelerators))
    environment: c_void_p = get("CreateEnvironment", len(options), (EnvironmentOption * len(options))(*options))
    return environment


def create_options(accelerators: int, threads: int, profiled: bool) -> c_void_p:
    """Returns the options that a model is compiled with."""
    options: c_void_p = get("CreateOptions")
    call("SetOptionsHardwareAccelerators", options, accelerators)
    groups = {b"cpu_options": f"num_threads = {threads}\n"}
    if profiled:
        groups[b"runtime_options_string"] = "enable_profiling = true\n"
    for name, toml in groups.items():
        group = get("CreateOpaqueOptions", name, c_void_p(_lasting(toml.encode())), ctypes.CDLL(None).free)
        call("AddOpaqueOptions", options, group)
    return options


@contextmanager
def locked(buffer: c_void_p, mode: int) -> Iterator[memoryview]:
    """Yields a tensor buffer's memory, while it is locked for the CPU."""
    size, address = get("GetTensorBufferPackedSize", buffer, kind=c_size_t).value, c_void_p()
    call("LockTensorBuffer", buffer, byref(address), mode)
    try:
        yield memoryview((ctypes.c_char * size).from_address(address.value or 0)).cast("B")
    finally:
        call("UnlockTensorBuffer", buffer)


def _lasting(text: bytes) -> int:
    """The address of a copy that the runtime may keep, and free."""
    duplicate = ctypes.CDLL(None).strdup
    duplicate.restype = c_void_p
    return int(duplicate(text))
