"""Tensor files: .npy, .npz and .safetensors. Nothing is ever unpickled."""

import math
import os
import struct
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.lib.format import dtype_to_descr, write_array
from numpy.typing import NDArray

from fairlap.errors import InputError
from fairlap.formats.dtypes import SAFETENSORS, dtype_of
from fairlap.formats.flatbuffer import mapped
from fairlap.formats.sniff import read_start, wrong_format
from fairlap.record.destinations import FileKind, start_of
from fairlap.record.files import write_atomically

Array = NDArray[Any]
SUFFIXES = (".npy", ".npz", ".safetensors")
MAX_TENSOR_BYTES = 16 << 30
_ADVICE = "Save it again with numpy.save, numpy.savez or safetensors."
_NARROW_BITS = {"int4": 4, "uint4": 4, "float4_e2m1fn": 4, "int2": 2, "uint2": 2}
_MARK = {"generator": "fairlap"}
_ZIP_COMMENT = b"Written by fairlap."
# A .npy has no field for a mark. Its header may be padded to any multiple of 64 bytes, and numpy never pads this far.
_NPY_HEADER_BYTES = 1984
_NPY_START = b"\x93NUMPY\x01\x00" + struct.pack("<H", _NPY_HEADER_BYTES - 10)


class _SafetensorsEntry(msgspec.Struct):
    dtype: str
    shape: tuple[int, ...]
    data_offsets: tuple[int, int]


def is_tensor_file(path: Path) -> bool:
    """Returns whether a file's suffix or first bytes are those of a tensor file."""
    return path.suffix.lower() in SUFFIXES or read_start(path).startswith(b"\x93NUMPY")


def read_tensors(path: Path, left_out: list[str] | None = None) -> Iterator[tuple[str, Array]]:
    """Yields each tensor with its name, in this machine's byte order. Large ones are mapped.

    An .npz may also hold texts, such as its classes' names. They are refused, unless `left_out` takes their names.
    """
    start = read_start(path)
    if start.startswith((b"\x93NUMPY", b"PK")):
        return _read_numpy(path, left_out)
    if start[8:9] == b"{":
        return _read_safetensors(path)
    raise wrong_format(path, "a .npy, .npz or .safetensors file", _ADVICE)


def _read_numpy(path: Path, left_out: list[str] | None) -> Iterator[tuple[str, Array]]:
    with reading_numpy(path):
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            yield path.stem, numeric(loaded)
            return
        with loaded:
            if any(member.file_size > MAX_TENSOR_BYTES for member in loaded.zip.infolist()):
                raise ValueError(f"a tensor in it is over the limit of {MAX_TENSOR_BYTES >> 30} GiB")
            for name in loaded.files:
                values = loaded[name]
                if left_out is not None and isinstance(values, np.ndarray) and values.dtype.kind in "SUMm":
                    left_out.append(name)
                else:
                    yield name, numeric(values)


@contextmanager
def reading_numpy(path: Path) -> Iterator[None]:
    """Turns all that numpy and zipfile raise for a damaged file into an InputError."""
    try:
        yield
    except (
        *(ValueError, TypeError, SyntaxError, tokenize.TokenError, EOFError, MemoryError, OverflowError),
        *(zipfile.BadZipFile, zlib.error, RuntimeError, OSError),
    ) as error:
        # numpy's own message for objects recommends unpickling them.
        cause = "it holds Python objects, not numbers" if "object" in str(error).lower() else error
        raise InputError(f"{path} can't be read as tensors: {cause}. {_ADVICE}") from error


def numeric(array: object) -> Array:
    """Returns the array in this machine's byte order. Raises ValueError unless it holds numbers."""
    if not isinstance(array, np.ndarray):
        raise ValueError("it is a zip of something other than arrays, perhaps a PyTorch checkpoint")
    # numpy saves bfloat16 as nameless pairs of bytes.
    if array.dtype == np.dtype("V2"):
        return np.asarray(array).view(dtype_of("bfloat16"))
    if array.dtype.kind not in "biufc":
        raise ValueError(f"it holds {array.dtype}, not numbers")
    return np.asarray(array, dtype=array.dtype.newbyteorder("="))


def _read_safetensors(path: Path) -> Iterator[tuple[str, Array]]:
    # The safetensors package can't give numpy a float8 tensor, nor one without copying it.
    with mapped(path, _ADVICE) as data:
        start = 8 + struct.unpack_from("<Q", data)[0]
        entries = msgspec.json.decode(data[8:start], type=dict[str, msgspec.Raw])
        entries.pop("__metadata__", None)
        for name, raw in entries.items():
            entry = msgspec.json.decode(raw, type=_SafetensorsEntry)
            if entry.dtype not in SAFETENSORS:
                raise InputError(f"{path}: {name} is {entry.dtype}, which fairlap can't read. Convert it.")
            dtype = dtype_of(SAFETENSORS[entry.dtype])
            begin, end = entry.data_offsets
            size = math.prod(entry.shape) * dtype.itemsize
            if min(begin, *entry.shape, 0) < 0 or end - begin != size or start + end > len(data):
                raise ValueError(f"the bytes of {name} are not all there")
            yield name, np.frombuffer(data[start + begin : start + end], dtype).reshape(entry.shape)


def write_tensors(path: Path, tensors: dict[str, Array], metadata: Mapping[str, str] | None = None) -> None:
    """In the format that the name's ending asks for. A .npy takes one tensor, and only .safetensors `metadata`."""
    with write_atomically(path) as stream:
        if path.suffix.lower() == ".npy":
            (array,) = tensors.values()
            header = repr({"descr": dtype_to_descr(array.dtype), "fortran_order": False, "shape": array.shape})
            stream.write((_NPY_START + header.encode()).ljust(_NPY_HEADER_BYTES - 1) + b"\n" + array.tobytes())
        elif path.suffix.lower() == ".npz":
            with zipfile.ZipFile(stream, "w") as archive:
                archive.comment = _ZIP_COMMENT
                for name, array in tensors.items():
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                        write_array(member, array, allow_pickle=False)
        else:
            stream.write(_safetensors_header(path, tensors, {**_MARK, **(metadata or {})}))
            stream.writelines(array.tobytes() for array in tensors.values())


def read_metadata(path: Path) -> dict[str, str]:
    """Returns the metadata of a .safetensors file, and nothing for any other file."""
    try:
        with mapped(path, _ADVICE) as data:
            header = msgspec.json.decode(data[8 : 8 + struct.unpack_from("<Q", data)[0]], type=dict[str, msgspec.Raw])
            return msgspec.json.decode(header.get("__metadata__", b"{}"), type=dict[str, str])
    except InputError:
        return {}


def _has_mark(path: Path) -> bool:
    start = start_of(path, len(_NPY_START))
    if start.startswith(b"PK") and zipfile.is_zipfile(path):
        with path.open("rb") as stream:
            stream.seek(-len(_ZIP_COMMENT), os.SEEK_END)
            return stream.read() == _ZIP_COMMENT
    return start == _NPY_START or _MARK.items() <= read_metadata(path).items()


OUTPUTS = FileKind("--save-outputs", "marked as tensors that fairlap wrote", _has_mark)


def _safetensors_header(path: Path, tensors: dict[str, Array], metadata: dict[str, str]) -> bytes:
    codes = {name: code for code, name in SAFETENSORS.items()}
    entries, offset = {}, 0
    for name, array in tensors.items():
        if array.dtype.name not in codes:
            raise InputError(f"{path}: safetensors has no {array.dtype.name}. Use a name that ends in .npz.")
        entries[name] = _SafetensorsEntry(codes[array.dtype.name], array.shape, (offset, offset + array.nbytes))
        offset += array.nbytes
    text = msgspec.json.encode({"__metadata__": metadata, **entries})
    text += b" " * (-len(text) % 8)
    return struct.pack("<Q", len(text)) + text


def packed_size(dtype: str, shape: tuple[int, ...]) -> int:
    """Returns the bytes that such a tensor takes in a model's file, where narrow values share a byte."""
    return -(-math.prod(shape) * (_NARROW_BITS.get(dtype) or 8 * dtype_of(dtype).itemsize) // 8)


def from_packed(data: memoryview, dtype: str, shape: tuple[int, ...]) -> Array:
    """Returns the tensor at the start of these bytes. Of narrow values that share a byte, the first is lowest."""
    size = packed_size(dtype, shape)
    if len(data) < size:
        raise ValueError("the bytes of a weight are not all there")
    stored = np.frombuffer(data[:size], np.uint8)
    if bits := _NARROW_BITS.get(dtype):
        parts = [stored >> shift & (1 << bits) - 1 for shift in range(0, 8, bits)]
        stored = np.stack(parts, axis=-1).ravel()[: math.prod(shape)]
    return stored.view(dtype_of(dtype)).reshape(shape)


def to_memory_order(array: Array, dim_order: tuple[int, ...] | None) -> bytes:
    """Returns the bytes that a runtime expects, however the array is laid out here."""
    return array.transpose(dim_order).tobytes() if dim_order else array.tobytes()


def from_memory_order(
    data: bytes | memoryview, dtype: str, shape: tuple[int, ...], dim_order: tuple[int, ...] | None
) -> Array:
    """Returns an array over bytes that are laid out in the dim order."""
    order = dim_order or tuple(range(len(shape)))
    stored = np.frombuffer(data, dtype_of(dtype)).reshape([shape[axis] for axis in order])
    return stored.transpose([order.index(axis) for axis in range(len(shape))])
