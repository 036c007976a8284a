"""Holds samples on their way into a record, in bounded memory."""

import random
import statistics
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from fairlap.formats.tensors import Array
from fairlap.record.observations import Case, Series
from fairlap.record.store import Record

MAX_SAMPLES = 1_000_000

Block = Mapping[str, Sequence[float]]  # Samples, by metric.
Turn = dict[int, Block]  # By the launch's place in its round.


class Reservoir:
    """An even random choice of a round's turns. Mirrored turns stay together, and so do all cases' blocks."""

    def __init__(self, capacity: int, chooser: random.Random) -> None:
        self._capacity, self._chooser = capacity, chooser
        self._kept: list[tuple[int, list[Turn]]] = []
        self._seen = 0
        self.taken: defaultdict[int, Counter[str]] = defaultdict(Counter)

    def add(self, turns: list[Turn]) -> None:
        for turn in turns:
            for place, block in turn.items():
                self.taken[place].update({name: len(samples) for name, samples in block.items()})
        if self._seen < self._capacity:
            self._kept.append((self._seen, turns))
        elif (slot := self._chooser.randrange(self._seen + 1)) < self._capacity:
            self._kept[slot] = (self._seen, turns)
        self._seen += 1

    def blocks(self, place: int) -> list[tuple[int, Block]]:
        """One launch's blocks in time order, each with the number of its turn."""
        kept = sorted(self._kept, key=lambda entry: entry[0])
        return [(seen * len(turns) + i, turn[place]) for seen, turns in kept for i, turn in enumerate(turns)]


def medians(blocks: list[tuple[int, Block]]) -> dict[str, float]:
    samples = defaultdict[str, list[float]](list)
    for _, block in blocks:
        for name, values in block.items():
            samples[name] += values
    return {name: statistics.median(values) for name, values in samples.items() if values}


class SeriesWriter:
    """Collects one case's samples."""

    def __init__(self) -> None:
        self._blocks: defaultdict[str, list[tuple[int, int, Array]]] = defaultdict(list)
        self._warm_up: list[tuple[int, int, Array]] = []
        self._taken: Counter[str] = Counter()

    def add_warm_up(self, round_index: int, samples: list[int]) -> None:
        if samples:
            self._warm_up.append((round_index, 0, np.array(samples)))

    def add_blocks(self, round_index: int, blocks: list[tuple[int, Block]], taken: Counter[str]) -> None:
        self._taken += taken
        for turn, block in blocks:
            for name, samples in block.items():
                if samples:
                    self._blocks[name].append((round_index, turn, np.array(samples)))

    def store(self, case: Case, record: Record) -> None:
        for name, blocks in self._blocks.items():
            case.series[name] = _series(record, name, blocks)
            if self._taken[name] > sum(len(samples) for _, _, samples in blocks):
                case.series[name].taken = self._taken[name]
        if self._warm_up:
            case.warm_up = _series(record, "warm_up", self._warm_up)


def _series(record: Record, name: str, blocks: list[tuple[int, int, Array]]) -> Series:
    table = np.array([(round_index, turn, len(samples)) for round_index, turn, samples in blocks])
    return Series(
        samples=record.add_array(name, np.concatenate([samples for _, _, samples in blocks])),
        blocks=record.add_array(f"{name}-blocks", table),
    )
