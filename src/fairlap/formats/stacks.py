"""Tensors that are read a few rows at a time, so that a long file needs no more memory than a short one."""

import math
import weakref
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from fairlap.formats.sniff import read_start
from fairlap.formats.tensors import Array, numeric, read_tensors, reading_numpy


@dataclass(frozen=True)
class Stack:
    shape: tuple[int, ...]  # It has at least one axis.
    dtype: np.dtype[Any]
    take: Callable[[Array], Array]  # From places along the first axis, in rising order, to their values.

    @classmethod
    def of(cls, values: Array) -> "Stack":
        """Returns the stack of an array that is in memory."""
        values = np.atleast_1d(values)
        return cls(values.shape, values.dtype, values.__getitem__)

    def whole(self) -> Array:
        """Returns all the values."""
        return self.take(np.arange(self.shape[0]))


def open_stacks(path: Path) -> dict[str, Stack]:
    """Returns each tensor of a .npy, .npz or .safetensors file by its name. Those of a .npz may hold text."""
    if not read_start(path).startswith(b"PK"):
        found = {name: np.atleast_1d(values) for name, values in read_tensors(path)}
        return {name: Stack(each.shape, each.dtype, partial(_take_mapped, path, name)) for name, each in found.items()}
    with reading_numpy(path), zipfile.ZipFile(path) as archive:
        return {name.removesuffix(".npy"): _Member(path, archive, name).stack() for name in archive.namelist()}


def _take_mapped(path: Path, name: str, rows: Array) -> Array:
    """The file is mapped anew, since the pages of a map that stays open count as this process's memory."""
    values: Array = np.atleast_1d(dict(read_tensors(path))[name])[rows]
    return values


class _Member:
    """One array of a .npz, which may be compressed and so is best read forwards."""

    def __init__(self, path: Path, archive: zipfile.ZipFile, name: str) -> None:
        if not name.endswith(".npy"):
            raise ValueError("it is a zip of something other than arrays, perhaps a PyTorch checkpoint")
        self._path, self._stream = path, archive.open(name)
        weakref.finalize(self, self._stream.close)
        header = npy.read_array_header_1_0 if npy.read_magic(self._stream) == (1, 0) else npy.read_array_header_2_0
        shape, self._by_column, self._dtype = header(self._stream)
        self._shape, self._start = shape or (1,), self._stream.tell()
        self._row_bytes = math.prod(self._shape[1:]) * self._dtype.itemsize
        if self._dtype.hasobject:
            raise ValueError("objects")
        if self._start + self._shape[0] * self._row_bytes > archive.getinfo(name).file_size:
            raise ValueError(f"the bytes of {name} are not all there")

    def stack(self) -> Stack:
        if self._by_column:  # No row of it lies in one place.
            return Stack.of(self._decoded(self._stream.read()).reshape(self._shape, order="F"))
        return Stack(self._shape, self._decoded(b"").dtype, self._take)

    def _take(self, rows: Array) -> Array:
        parts = []
        with reading_numpy(self._path):
            for run in np.split(rows, np.flatnonzero(np.diff(rows) != 1) + 1) if len(rows) else []:
                self._stream.seek(self._start + int(run[0]) * self._row_bytes)
                parts.append(self._stream.read(len(run) * self._row_bytes))
            return self._decoded(b"".join(parts)).reshape(len(rows), *self._shape[1:])

    def _decoded(self, data: bytes) -> Array:
        values = np.frombuffer(data, self._dtype)
        return values.astype(str) if self._dtype.kind in "US" else numeric(values)
