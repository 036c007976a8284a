"""Reads flatbuffers that nobody has verified: every offset and length is checked against the buffer."""

import mmap
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fairlap.errors import InputError

Bytes = bytes | memoryview | mmap.mmap
_U32, _I32, _U16 = struct.Struct("<I"), struct.Struct("<i"), struct.Struct("<H")


class FlatTable:
    """Fields go by their place in the schema, from 0. A union takes two places: its type, then its table."""

    __slots__ = ("_data", "_position", "_vtable", "_vtable_size")

    def __init__(self, data: Bytes, position: int) -> None:
        self._data = data
        self._position = position
        self._vtable: int = position - _I32.unpack_from(data, position)[0]
        if self._vtable < 0:
            raise ValueError("a table starts before the file does")
        self._vtable_size: int = _U16.unpack_from(data, self._vtable)[0]

    @classmethod
    def root(cls, data: Bytes, start: int = 0) -> "FlatTable":
        return cls(data, start + _U32.unpack_from(data, start)[0])

    def scalar(self, field: int, code: str, default: Any = 0) -> Any:
        """Returns a number, or the default if it is absent. `code` is the `struct` module's letter for its type."""
        position = self._field(field)
        return struct.unpack_from("<" + code, self._data, position)[0] if position else default

    def table(self, field: int) -> "FlatTable | None":
        position = self._field(field)
        return FlatTable.root(self._data, position) if position else None

    def required(self, field: int) -> "FlatTable":
        table = self.table(field)
        if table is None:
            raise ValueError("a required table is absent")
        return table

    def tables(self, field: int) -> list["FlatTable"]:
        start, count = self.span(field, 4)
        return [FlatTable.root(self._data, start + 4 * i) for i in range(count)]

    def numbers(self, field: int, code: str) -> tuple[Any, ...]:
        start, count = self.span(field, struct.calcsize("<" + code))
        return struct.unpack_from(f"<{count}{code}", self._data, start)

    def text(self, field: int) -> str:
        start, count = self.span(field, 1)
        return bytes(self._data[start : start + count]).decode()

    def span(self, field: int, item_size: int) -> tuple[int, int]:
        """Returns where a vector's items start, and how many there are."""
        position = self._field(field)
        if not position:
            return 0, 0
        vector = position + _U32.unpack_from(self._data, position)[0]
        count = _U32.unpack_from(self._data, vector)[0]
        if vector + 4 + count * item_size > len(self._data):
            raise ValueError("a list runs past the end of the file")
        return vector + 4, count

    def _field(self, field: int) -> int:
        entry = 4 + 2 * field
        if entry >= self._vtable_size:
            return 0
        offset: int = _U16.unpack_from(self._data, self._vtable + entry)[0]
        return self._position + offset if offset else 0


@contextmanager
def mapped(path: Path, advice: str) -> Iterator[memoryview]:
    """Yields the bytes of a file that isn't empty. Whatever breaks while they are parsed is reported as damage."""
    with path.open("rb") as stream:
        data = memoryview(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ))
    try:
        yield data
    except (struct.error, ValueError, LookupError, OverflowError) as error:
        cause = error if type(error) is ValueError else "its contents don't fit together"
        raise InputError(f"{path} is cut short or corrupt: {cause}. {advice}") from error
