"""Holds samples on their way into a record, in bounded memory."""

import math
import random
import statistics
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fairlap.formats.tensors import Array
from fairlap.record.observations import Case, Series
from fairlap.record.store import Record
from fairlap.stats.blocks import SAMPLE_REACH, capped_mean, is_disturbed

MAX_SAMPLES = 1_000_000

Block = Mapping[str, Sequence[float]]  # Samples, by metric.


class Taken(NamedTuple):
    """A block, with what the system says of it."""

    block: Block
    waits: tuple[int, int] | None = None  # The ns for which the runner was kept from a CPU, and the block's own.


Turn = dict[int, Taken]  # By the launch's place in its round.


class Reservoir:
    """An even random choice of a round's turns. Mirrored turns stay together, and so do all cases' blocks."""

    def __init__(self, capacity: int, chooser: random.Random) -> None:
        self._capacity, self._chooser = capacity, chooser
        self._kept: list[tuple[int, list[Turn]]] = []
        self._seen = 0
        self.taken: defaultdict[int, Counter[str]] = defaultdict(Counter)

    def add(self, turns: list[Turn]) -> None:
        for turn in turns:
            for place, (block, _) in turn.items():
                self.taken[place].update({name: len(samples) for name, samples in block.items()})
        if self._seen < self._capacity:
            self._kept.append((self._seen, turns))
        elif (slot := self._chooser.randrange(self._seen + 1)) < self._capacity:
            self._kept[slot] = (self._seen, turns)
        self._seen += 1

    def blocks(self, place: int) -> list[tuple[int, Taken]]:
        """One launch's blocks in time order, each with the number of its turn."""
        kept = sorted(self._kept, key=lambda entry: entry[0])
        return [(seen * len(turns) + i, turn[place]) for seen, turns in kept for i, turn in enumerate(turns)]


def medians(blocks: list[tuple[int, Taken]]) -> dict[str, float]:
    samples = defaultdict[str, list[float]](list)
    for _, (block, _) in blocks:
        for name, values in block.items():
            samples[name] += values
    return {name: statistics.median(values) for name, values in samples.items() if values}


def quiet_changes(base: list[tuple[int, Taken]], new: list[tuple[int, Taken]]) -> list[float]:
    """Returns the logarithm of the ratio in each undisturbed pair of blocks, for the first metric that they have."""
    before, after = (
        {
            turn: capped_mean(next(iter(block.values())), share=SAMPLE_REACH)
            for turn, (block, waits) in side
            if not (waits and is_disturbed(*waits))
        }
        for side in (base, new)
    )
    return [math.log(after[turn] / level) for turn, level in before.items() if level > 0 and after.get(turn, 0) > 0]


class SeriesWriter:
    """Collects one case's samples."""

    def __init__(self) -> None:
        self._blocks: defaultdict[str, list[tuple[int, int, Array]]] = defaultdict(list)
        self._waits: defaultdict[str, list[tuple[int, int] | None]] = defaultdict(list)
        self._warm_up: list[tuple[int, int, Array]] = []
        self._taken: Counter[str] = Counter()

    def add_warm_up(self, round_index: int, samples: list[int]) -> None:
        if samples:
            self._warm_up.append((round_index, 0, np.array(samples)))

    def add_blocks(self, round_index: int, blocks: list[tuple[int, Taken]], taken: Counter[str]) -> None:
        self._taken += taken
        for turn, (block, waits) in blocks:
            for name, samples in block.items():
                if samples:
                    self._blocks[name].append((round_index, turn, np.array(samples)))
                    self._waits[name].append(waits)

    def store(self, case: Case, record: Record) -> None:
        for name, blocks in self._blocks.items():
            case.series[name] = _series(record, name, blocks)
            if all(self._waits[name]):
                case.series[name].waits = record.add_array(f"{name}-waits", np.array(self._waits[name]))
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
