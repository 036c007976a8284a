"""A record on disk: a zip of `header.json` and `.npy` arrays, which `numpy.load` opens too."""

from __future__ import annotations

import math
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from tokenize import TokenError
from typing import TYPE_CHECKING, Any

import msgspec

from fairlap.errors import InputError
from fairlap.record.arrays import check_output, check_timings
from fairlap.record.destinations import FileKind
from fairlap.record.files import write_atomically
from fairlap.record.observations import FORMAT, Commit, Header, State
from fairlap.version import VERSION

if TYPE_CHECKING:
    from numpy.typing import NDArray

SUFFIX = ".fairlap"
HEADER = "header.json"
MAX_HEADER_BYTES = 256 << 20
MAX_ARRAY_BYTES = 1 << 30
# How a zip starts: a signature, the first member's compression, CRC and sizes, and the lengths of two fields.
_FIRST_MEMBER = struct.Struct("<4s4xH4xIIIHH")
_ADVICE = "Give a file that fairlap saved; they are under .fairlap/ by default."


@dataclass
class Record:
    header: Header
    path: Path | None = None
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)  # Those made or read so far.

    @classmethod
    def begin(cls, command: str, commit: Commit | None) -> Record:
        return cls(Header(format=FORMAT, fairlap=VERSION, command=command, created=datetime.now(UTC), commit=commit))

    def add_array(self, name: str, values: NDArray[Any]) -> str:
        """Returns the name under which the header refers to the array."""
        name = f"{len(self.arrays)}-{name}"
        self.arrays[name] = values
        return name

    def array(self, name: str) -> NDArray[Any]:
        if name not in self.arrays:
            assert self.path, f"no array {name}"
            self.arrays |= read_arrays(self, name)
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
        start = stream.read(_FIRST_MEMBER.size + len(HEADER))
    return start.startswith(b"PK\x03\x04") and start.endswith(HEADER.encode())


def _was_saved(path: Path) -> bool:
    """By content alone, since any file can have the suffix."""
    try:
        with _reading(path):
            return {"format", "fairlap"} <= msgspec.json.decode(_header(path), type=dict[str, msgspec.Raw]).keys()
    except InputError:
        return False


RECORD = FileKind("--save", "a fairlap record", _was_saved)


def load(path: Path, brief: bool = False) -> Record:
    """Reads the header alone. A `brief` one lacks the rounds' states, which are half of it."""
    with _reading(path):
        text = (brief and _leading_header(path)) or _header(path)
        # The format comes first, so the usual case needs no second pass over the header.
        version = (
            FORMAT if text.startswith(b'{"format":%d,' % FORMAT) else msgspec.json.decode(text, type=_Version).format
        )
        if version > FORMAT:
            raise InputError(
                f"{path} has record format {version}, and this fairlap reads up to {FORMAT}. Upgrade fairlap."
            )
        return Record(msgspec.json.decode(text, type=_Brief if brief else Header), path)


def read_arrays(record: Record, *wanted: str) -> dict[str, NDArray[Any]]:
    """The timings, checked against the header and one another, and the `wanted` arrays."""
    assert record.path
    arrays = dict(record.arrays)
    with _reading(record.path), zipfile.ZipFile(record.path) as archive:

        def read(name: str) -> NDArray[Any]:
            if name not in arrays:
                arrays[name] = _read_array(archive, name)
            return arrays[name]

        check_timings(record.header, read)
        for name in wanted:
            check_output(record.header, name, read(name))
    return arrays


def _header(path: Path) -> bytes:
    with zipfile.ZipFile(path) as archive:
        if archive.getinfo(HEADER).file_size > MAX_HEADER_BYTES:
            raise ValueError(f"its header is over the limit of {MAX_HEADER_BYTES >> 20} MiB")
        return archive.read(HEADER)


def _leading_header(path: Path) -> bytes | None:
    """The header where `save` puts it, several times as fast as through the zip's directory. For thousands."""
    with path.open("rb") as stream:
        _, method, crc, packed, size, *lengths = _FIRST_MEMBER.unpack(stream.read(_FIRST_MEMBER.size))
        if method != zipfile.ZIP_DEFLATED or not 0 < packed <= size <= MAX_HEADER_BYTES:
            return None
        if stream.read(sum(lengths)) != HEADER.encode():
            return None
        text = zlib.decompressobj(-zlib.MAX_WBITS).decompress(stream.read(packed), size)
    return text if zlib.crc32(text) == crc else None


def _read_array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    from numpy.lib import format as npy

    with archive.open(f"{name}.npy") as member:
        npy.read_magic(member)
        shape, _, dtype = npy.read_array_header_1_0(member)
        if math.prod(shape) * dtype.itemsize > MAX_ARRAY_BYTES:
            raise ValueError(f"{name} is over the limit of {MAX_ARRAY_BYTES >> 30} GiB")
        member.seek(0)
        return npy.read_array(member, allow_pickle=False)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}. {_ADVICE}")
    try:
        yield
    except (
        *(zipfile.BadZipFile, zlib.error, struct.error, EOFError, OSError),
        *(KeyError, ValueError, RuntimeError, SyntaxError, TokenError),  # The last two are from an array's header.
    ) as error:
        raise InputError(f"{path} is not a fairlap record, or is damaged ({error}). {_ADVICE}") from error
