"""A record on disk: a zip of `header.json` and `.npy` arrays, which `numpy.load` opens too."""

from __future__ import annotations

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from fairlap.errors import InputError
from fairlap.record.files import write_atomically
from fairlap.record.observations import FORMAT, Header, State

if TYPE_CHECKING:
    from numpy.typing import NDArray

SUFFIX = ".fairlap"
HEADER = "header.json"
MAX_HEADER_BYTES = 256 << 20
MAX_ARRAY_BYTES = 1 << 30


@dataclass
class Record:
    header: Header
    path: Path | None = None
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)  # Those made or read so far.

    def add_array(self, name: str, values: NDArray[Any]) -> str:
        """Returns the name under which the header refers to the array."""
        name = f"{len(self.arrays)}-{name}"
        self.arrays[name] = values
        return name

    def array(self, name: str) -> NDArray[Any]:
        if name not in self.arrays:
            assert self.path, f"no array {name}"
            self.arrays[name] = _read_array(self.path, name)
        return self.arrays[name]


class _Brief(Header, kw_only=True):
    states: list[State] = msgspec.field(default_factory=list, name="not stored")


class _Version(msgspec.Struct):
    format: int


def save(record: Record, path: Path) -> None:
    from numpy.lib.format import write_array

    with (
        write_atomically(path) as stream,
        zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(HEADER, msgspec.json.encode(record.header))
        for name, values in record.arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                write_array(member, values, allow_pickle=False)
    record.path = path


def is_record(path: Path) -> bool:
    """By content or by name, so that a damaged record is still reported as a record."""
    if path.suffix == SUFFIX:
        return True
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        start = stream.read(30 + len(HEADER))
    return start.startswith(b"PK\x03\x04") and start.endswith(HEADER.encode())


def load(path: Path, brief: bool = False) -> Record:
    """Reads the header alone. A `brief` one lacks the rounds' states, which are half of it."""
    with _opened(path) as archive:
        if archive.getinfo(HEADER).file_size > MAX_HEADER_BYTES:
            raise ValueError(f"its header is over the limit of {MAX_HEADER_BYTES >> 20} MiB")
        text = archive.read(HEADER)
        # The format comes first, so the usual case needs no second pass over the header.
        version = (
            FORMAT if text.startswith(b'{"format":%d,' % FORMAT) else msgspec.json.decode(text, type=_Version).format
        )
        if version > FORMAT:
            raise InputError(
                f"{path} has record format {version}, and this fairlap reads up to {FORMAT}. Upgrade fairlap."
            )
        return Record(msgspec.json.decode(text, type=_Brief if brief else Header), path)


def _read_array(path: Path, name: str) -> NDArray[Any]:
    from numpy.lib import format as npy

    with _opened(path) as archive, archive.open(f"{name}.npy") as member:
        npy.read_magic(member)
        shape, _, dtype = npy.read_array_header_1_0(member)
        if math.prod(shape) * dtype.itemsize > MAX_ARRAY_BYTES:
            raise ValueError(f"{name} is over the limit of {MAX_ARRAY_BYTES >> 30} GiB")
        member.seek(0)
        return npy.read_array(member, allow_pickle=False)


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    advice = "Give a file that fairlap saved; they are under .fairlap/ by default."
    if not path.is_file():
        raise InputError(f"{path} is not a file. {advice}")
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, RuntimeError, OSError) as error:
        raise InputError(f"{path} is not a fairlap record, or is damaged ({error}). {advice}") from error
