"""Reads the header of a GGUF file: its metadata, and where each tensor lies. Every length is checked first."""

import math
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from fairlap.errors import InputError
from fairlap.formats.flatbuffer import mapped
from fairlap.record.files import kept_until_changed

ADVICE = "Download or convert it again."
MAX_ENTRIES = 1 << 16  # Of metadata, and of tensors.
MAX_TEXTS = 1 << 22  # In all its lists together. The largest vocabularies have about a million, with their merges.
_NUMBERS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_TEXT, _LIST = 8, 9
_LENGTH = struct.Struct("<Q")


class TensorType(NamedTuple):
    name: str
    block_values: int
    block_bytes: int


TYPES = {
    code: TensorType(*facts)
    for code, facts in {
        0: ("F32", 1, 4), 1: ("F16", 1, 2), 2: ("Q4_0", 32, 18), 3: ("Q4_1", 32, 20), 6: ("Q5_0", 32, 22),
        7: ("Q5_1", 32, 24), 8: ("Q8_0", 32, 34), 10: ("Q2_K", 256, 84), 11: ("Q3_K", 256, 110),
        12: ("Q4_K", 256, 144), 13: ("Q5_K", 256, 176), 14: ("Q6_K", 256, 210), 15: ("Q8_K", 256, 292),
        16: ("IQ2_XXS", 256, 66), 17: ("IQ2_XS", 256, 74), 18: ("IQ3_XXS", 256, 98), 19: ("IQ1_S", 256, 50),
        20: ("IQ4_NL", 32, 18), 21: ("IQ3_S", 256, 110), 22: ("IQ2_S", 256, 82), 23: ("IQ4_XS", 256, 136),
        24: ("I8", 1, 1), 25: ("I16", 1, 2), 26: ("I32", 1, 4), 27: ("I64", 1, 8), 28: ("F64", 1, 8),
        29: ("IQ1_M", 256, 56), 30: ("BF16", 1, 2), 34: ("TQ1_0", 256, 54), 35: ("TQ2_0", 256, 66),
        39: ("MXFP4", 32, 17), 40: ("NVFP4", 64, 36), 41: ("Q1_0", 128, 18),
    }.items()
}  # fmt: skip


@dataclass(frozen=True)
class GgufTensor:
    name: str
    shape: tuple[int, ...]  # From the outermost axis, as in numpy.
    code: int
    offset: int  # From the start of all tensors' bytes.

    @property
    def type(self) -> str:
        return TYPES[self.code].name if self.code in TYPES else f"type {self.code}"

    @property
    def size(self) -> int:
        """Its bytes, or 0 for a type that is newer than this reader."""
        known = TYPES.get(self.code)
        return math.prod(self.shape) // known.block_values * known.block_bytes if known else 0


@dataclass(frozen=True)
class Gguf:
    values: dict[str, int | float | str]
    lengths: dict[str, int]  # Of the lists, whose items are not kept.
    tensors: list[GgufTensor]
    data_start: int

    @property
    def architecture(self) -> str:
        return str(self.values.get("general.architecture", ""))

    def count(self, key: str) -> int:
        """Returns a whole number from the metadata, or 0. `{}` in the key stands for the architecture."""
        value = self.values.get(key.format(self.architecture))
        return value if isinstance(value, int) else 0


def is_gguf(start: bytes) -> bool:
    """Returns whether a file begins as a GGUF does. Its version tells it from a text that starts with that word."""
    return start.startswith(b"GGUF") and (b"\0" in start[4:8] or len(start) < 8)


@kept_until_changed
def read_gguf(path: Path) -> Gguf:
    """Returns the header, and refuses a file that is cut short."""
    with mapped(path, ADVICE) as data:
        reader = _Reader(data)
        _, version, tensor_count, value_count = reader.numbers("IIQQ")
        if version not in (2, 3):
            found = "big-endian" if version in (2 << 24, 3 << 24) else f"version {version}"
            raise InputError(f"{path} is a {found} GGUF, and fairlap reads little-endian 2 and 3. Convert it again.")
        if max(tensor_count, value_count) > MAX_ENTRIES:
            raise ValueError(f"it lists over {MAX_ENTRIES:,} tensors or keys")
        for _ in range(value_count):
            reader.read_entry()
        tensors = [reader.tensor() for _ in range(tensor_count)]
        alignment = reader.values.get("general.alignment", 32)
        if not isinstance(alignment, int) or alignment < 1:
            raise ValueError("its alignment is no positive number")
        start = -(-reader.place // alignment) * alignment
        if (needed := max((start + each.offset + each.size for each in tensors), default=0)) > len(data):
            raise ValueError(f"it has {len(data):,} bytes, and its tensors need {needed:,}")
        return Gguf(reader.values, reader.lengths, tensors, start)


class _Reader:
    def __init__(self, data: memoryview) -> None:
        self._data, self.place, self._texts = data, 0, 0
        self.values: dict[str, int | float | str] = {}
        self.lengths: dict[str, int] = {}

    def numbers(self, codes: str) -> tuple[int, ...]:
        return struct.unpack("<" + codes, self._take(struct.calcsize("<" + codes)))

    def text(self) -> str:
        return bytes(self._take(*self.numbers("Q"))[: 1 << 16]).decode(errors="replace")

    def read_entry(self) -> None:
        key, [kind] = self.text(), self.numbers("I")
        if kind != _LIST:
            self.values[key] = self.text() if kind == _TEXT else self.numbers(_NUMBERS[kind])[0]
            return
        kind, count = self.numbers("IQ")
        self.lengths[key] = count
        if kind != _TEXT:
            self._take(count * struct.calcsize(_NUMBERS[kind]))
            return
        self._texts += count
        if self._texts > MAX_TEXTS:
            raise ValueError(f"its lists hold over {MAX_TEXTS:,} texts")
        for _ in range(count):
            self._take(*_LENGTH.unpack(self._take(8)))

    def tensor(self) -> GgufTensor:
        name, [rank] = self.text(), self.numbers("I")
        if rank > 4:
            raise ValueError("a tensor has over 4 axes")
        *sizes, code, offset = self.numbers(f"{rank}QIQ")
        if code in TYPES and (sizes or [1])[0] % TYPES[code].block_values:
            raise ValueError("a tensor's rows are no whole number of blocks")
        return GgufTensor(name, tuple(reversed(sizes)), code, offset)

    def _take(self, size: int) -> memoryview:
        start, self.place = self.place, self.place + size
        if self.place > len(self._data):
            raise ValueError("it ends inside its header")
        return self._data[start : self.place]
