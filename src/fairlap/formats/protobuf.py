"""Reads protocol buffers in place. A field is parsed only when it is asked for, so weights are never copied."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

_VARINT, _FIXED64, _BYTES, _FIXED32 = 0, 1, 2, 5


class Message:
    """Fields go by their numbers in the schema. Raises ValueError or IndexError for a damaged message."""

    __slots__ = ("_numbers", "_spans")

    def __init__(self, data: memoryview) -> None:
        self._numbers: defaultdict[int, list[int]] = defaultdict(list)
        self._spans: defaultdict[int, list[memoryview]] = defaultdict(list)
        position = 0
        while position < len(data):
            key, position = _varint(data, position)
            field, kind = key >> 3, key & 7
            if field <= 0 or kind not in (_VARINT, _FIXED64, _BYTES, _FIXED32):
                raise ValueError("it holds bytes that are no field")
            if kind == _VARINT:
                number, position = _varint(data, position)
                self._numbers[field].append(number)
                continue
            size, position = _varint(data, position) if kind == _BYTES else (8 if kind == _FIXED64 else 4, position)
            if not 0 <= size <= len(data) - position:
                raise ValueError("a field runs past its end")
            self._spans[field].append(data[position : position + size])
            position += size

    def number(self, field: int, default: int = 0) -> int:
        return self._numbers.get(field, [default])[-1]

    def numbers(self, field: int) -> list[int]:
        """Returns the numbers of a repeated field, whether they are packed or not."""
        found = list(self._numbers.get(field, ()))
        for packed in self._spans.get(field, ()):
            position = 0
            while position < len(packed):
                number, position = _varint(packed, position)
                found.append(number)
        return found

    def array(self, field: int) -> NDArray[np.uint64]:
        """Returns the bits of a repeated field's numbers. For long fields it is much faster than `numbers`."""
        packed = np.frombuffer(self.joined(field), np.uint8)
        ends = np.flatnonzero(packed < 0x80)
        lengths = np.diff(ends, prepend=-1)
        found = np.zeros(len(ends), np.uint64)
        for place in range(min(lengths.max(initial=0), 10)):  # From each number's last byte, which is its highest.
            longer = lengths > place
            found[longer] = found[longer] << np.uint64(7) | packed[ends[longer] - place] & 0x7F
        return np.concatenate([np.array(self._numbers.get(field, ()), np.int64).view(np.uint64), found])

    def joined(self, field: int) -> memoryview:
        """Returns a field's bytes. Those of floats are the same whether they are packed or not."""
        spans = self._spans.get(field, [])
        return spans[0] if len(spans) == 1 else memoryview(b"".join(spans))

    def text(self, field: int) -> str:
        return (self.texts(field) or [""])[-1]

    def texts(self, field: int) -> list[str]:
        return [str(span, "utf-8", "replace") for span in self._spans.get(field, ())]

    def message(self, field: int) -> "Message | None":
        return Message(self._spans[field][-1]) if field in self._spans else None

    def messages(self, field: int) -> list["Message"]:
        return [Message(span) for span in self._spans.get(field, ())]


def _varint(data: memoryview, position: int) -> tuple[int, int]:
    """A signed 64-bit number, and the position after it."""
    if data[position] < 0x80:
        return data[position], position + 1
    number = 0
    for place in range(10):
        byte = data[position + place]
        number |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return (number + 2**63) % 2**64 - 2**63, position + place + 1
    raise ValueError("a number never ends")
