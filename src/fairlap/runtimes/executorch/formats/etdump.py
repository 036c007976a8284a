"""ExecuTorch's trace (ETDump), read without ExecuTorch. It can hold millions of events, so they are read as arrays."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairlap.errors import InputError
from fairlap.formats.flatbuffer import FlatTable, mapped
from fairlap.formats.sniff import read_start, wrong_format
from fairlap.runtimes.executorch.formats import etdump_schema as schema

MAX_EVENTS_A_RUN = 1_000_000
MAX_NAME = 4096  # Bytes. Vulkan puts a JSON object in each name.
_CHUNK = 1 << 15  # Events that are read at once.
_LEAST_EVENT_SIZE = 12  # Of a block too.
_ADVICE = "Write the trace again, or copy all of it."

Positions = NDArray[np.int64]


@dataclass(frozen=True)
class ETDumpEvent:
    name: str
    instruction: int
    from_delegate: bool  # Logged by a delegate about its own work. Its name may be a number.
    start: int  # In the first of its runs.


@dataclass(frozen=True)
class Runs:
    """The blocks of a trace that hold the same events in the same order."""

    events: list[ETDumpEvent]
    durations: NDArray[np.int64]  # A row for each block, a column for each event.


def read_etdump(path: Path) -> Iterator[Runs]:
    """Yields each kind of block, commonest first. There is a block for each run of any method, and for loading."""
    start = read_start(path)
    prefix = next((size for size in (4, 0) if start[size + 4 : size + 6] == b"ED"), None)
    if prefix is None:
        raise wrong_format(path, "an ETDump", "Give the file that the runner's ETDumpGen wrote.")
    if start[prefix + 4 : prefix + 8] != b"ED00":
        raise InputError(f"{path} is corrupt, or has a newer format than ED00, which fairlap reads. {_ADVICE}")
    with mapped(path, _ADVICE) as data:
        if len(data) < 16:
            raise ValueError("it ends in its header")
        if prefix and (size := struct.unpack_from("<I", data)[0] + 4) > len(data):
            # The part that says how to read the rest is written last, so nothing can be saved.
            raise ValueError(f"it has {len(data):,} of its {size:,} bytes")
        reader = _BulkReader(data)
        first, count = FlatTable.root(data, prefix).span(schema.ETDump.run_data, 4)
        kinds = reader.kinds(reader.follow(first + 4 * np.arange(count)))
        for kind in sorted(kinds, key=lambda kind: -len(kind.rows)):
            yield Runs([_event(FlatTable(data, position)) for position in kind.first], np.stack(kind.rows))


def _event(table: FlatTable) -> ETDumpEvent:
    number = table.scalar(schema.ProfileEvent.delegate_debug_id_int, "i", -1)
    inside = table.text(schema.ProfileEvent.delegate_debug_id_str) or (str(number) if number != -1 else "")
    instruction = table.scalar(schema.ProfileEvent.instruction_id, "i", -1)
    start = table.scalar(schema.ProfileEvent.start_time, "Q")
    return ETDumpEvent(inside or table.text(schema.ProfileEvent.name), instruction, bool(inside), start)


@dataclass
class _AlikeBlocks:
    first: list[int] = field(default_factory=list)  # Where the events of its first block are.
    rows: list[NDArray[np.int64]] = field(default_factory=list)


class _BulkReader:
    """This is a FlatTable for many tables at once. Position 0 stands for an absent one. Numpy checks the bounds."""

    def __init__(self, data: memoryview) -> None:
        self._data = data

    def kinds(self, blocks: Positions) -> list[_AlikeBlocks]:
        vectors = self.follow(self._field(blocks, schema.RunData.events))
        counts = self._read(vectors, "<u4")
        if (counts.sum() + len(blocks)) * _LEAST_EVENT_SIZE > len(self._data):
            raise ValueError("it lists more events than it has room for")
        if counts.max(initial=0) > MAX_EVENTS_A_RUN:
            raise ValueError(f"a run has more than the limit of {MAX_EVENTS_A_RUN:,} events")
        kinds: defaultdict[bytes, _AlikeBlocks] = defaultdict(_AlikeBlocks)
        edges = np.flatnonzero(np.diff(counts.cumsum() // _CHUNK)) + 1
        for low, high in pairwise([0, *edges.tolist(), len(blocks)]):
            self._sort(vectors[low:high], counts[low:high], kinds)
        return list(kinds.values())

    def follow(self, positions: Positions) -> Positions:
        return positions + self._read(positions, "<u4")

    def _sort(self, vectors: Positions, counts: Positions, kinds: defaultdict[bytes, _AlikeBlocks]) -> None:
        block = np.repeat(np.arange(len(counts)), counts)
        place = np.arange(len(block)) - (counts.cumsum() - counts)[block]
        events = self.follow(self._field(self.follow(vectors[block] + 4 + 4 * place), schema.Event.profile_event))
        block, events = block[events != 0], events[events != 0]  # The others log allocations and tensors.
        instructions = self._read(self._field(events, schema.ProfileEvent.instruction_id), "<i4", -1)
        inside = self._field(events, schema.ProfileEvent.delegate_debug_id_str)
        names = self._hash(self.follow(np.where(inside, inside, self._field(events, schema.ProfileEvent.name))))
        numbers = self._read(self._field(events, schema.ProfileEvent.delegate_debug_id_int), "<i4", -1)
        identity = np.stack([instructions, numbers, names], axis=1)
        starts = self._read(self._field(events, schema.ProfileEvent.start_time), "<i8")
        durations = self._read(self._field(events, schema.ProfileEvent.end_time), "<i8") - starts
        edges = np.searchsorted(block, np.arange(len(counts) + 1)).tolist()
        for low, high in pairwise(edges):
            kind = kinds[identity[low:high].tobytes()]
            kind.first = kind.first or events[low:high].tolist()
            kind.rows.append(durations[low:high])

    def _hash(self, strings: Positions) -> Positions:
        """Every event has its own copy of its name, and decoding them all would take most of the time."""
        lengths = self._read(strings, "<u4")
        if lengths.max(initial=0) > MAX_NAME:
            raise ValueError(f"an event's name is over the limit of {MAX_NAME:,} bytes")
        hashes, left = lengths.copy(), np.arange(len(strings))
        for offset in range(0, lengths.max(initial=0), 4):
            left = left[lengths[left] > offset]
            # The last word ends where the string does, and so may begin in the one before, or in its length.
            words = self._read(strings[left] + np.minimum(4 + offset, lengths[left]), "<u4")
            hashes[left] = hashes[left] * 0x100000001B3 + words
        return hashes

    def _field(self, tables: Positions, field: int) -> Positions:
        vtables = tables - self._read(tables, "<i4")
        entry = 4 + 2 * field
        offsets = self._read(np.where(entry < self._read(vtables, "<u2"), vtables + entry, 0), "<u2")
        return np.where(offsets, tables + offsets, 0)

    def _read(self, positions: Positions, code: str, default: int = 0) -> Positions:
        if positions.min(initial=0) < 0:
            raise ValueError("a table starts before the file does")
        dtype = np.dtype(code)
        unaligned: NDArray[Any] = np.ndarray(len(self._data) - dtype.itemsize + 1, dtype, self._data, strides=(1,))
        return np.where(positions, unaligned[positions].astype(np.int64), default)
