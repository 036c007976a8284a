"""Splits the samples into those that the search may see, and those that confirm its result."""

import hashlib
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fairlap.catalog.units import count_of
from fairlap.errors import InputError
from fairlap.formats.sniff import read_start
from fairlap.samples.collection import Collection, UnusableSample, Wanted
from fairlap.samples.folders import TABLE_SUFFIXES
from fairlap.samples.media import kind_of
from fairlap.samples.reader import SampleStream
from fairlap.samples.sources import open_collection
from fairlap.spec.options import Spec

FEWEST_SAMPLES = 30
DEFAULT_LIMIT = 10_000
CALIBRATION_SAMPLES = 64
_ENOUGH = 100  # Neither part is cut to fewer samples than this to save time.


@dataclass(frozen=True)
class Split:
    """Places in the source. Each part is in a random order, so its start is a fair draw from it."""

    search: tuple[int, ...]
    confirmation: tuple[int, ...]

    @property
    def calibration(self) -> tuple[int, ...]:
        return self.search[:CALIBRATION_SAMPLES]

    def led_by(self, usable: Container[int]) -> "Split":
        """Returns the split with one of these samples first, since that one is timed."""
        first = next(row for row in self.search if row in usable)
        return Split((first, *(row for row in self.search if row != first)), self.confirmation)

    def cut(self, search: float, confirmation: float) -> "Split":
        """Returns the split with at most about that many samples in each part."""
        return Split(self.search[: max(_ENOUGH, int(search))], self.confirmation[: max(_ENOUGH, int(confirmation))])


def is_plain_text(data: object) -> bool:
    """Returns whether this is a file that may be one text, as well as a sample on each line."""
    if not isinstance(data, str) or Path(data).is_dir():
        return False
    read_start(Path(data))
    return kind_of(Path(data)) in (None, "texts") and not data.lower().endswith(TABLE_SUFFIXES)


def check_count(spec: Spec, scratch: Path) -> None:
    """Refuses too few samples before the model is known, as far as they can be counted without it."""
    if isinstance(spec.data, str) and not Path(spec.data).is_dir():
        read_start(Path(spec.data))
    count = spec.limit or DEFAULT_LIMIT
    with suppress(InputError, IndexError):  # Some samples can be told apart only by the inputs that they are for.
        found = open_collection(spec.data, Wanted([], spec.label, count, by_function=True), scratch)
        if not (found.kind == "tensors" and found.files):  # Such a file can hold several samples.
            count = min(count, found.count)
    _refuse_few(count, spec, "sample")


def split_samples(stream: SampleStream, spec: Spec) -> Split:
    """Returns two halves, with one of each sample's copies. More would narrow the intervals, and prove nothing."""
    firsts: dict[bytes, int] = {}
    for row in stream.rows.tolist():
        with suppress(UnusableSample, OSError):
            firsts.setdefault(_content(stream.collection, row), row)
    _refuse_few(len(firsts), spec, "different sample")
    order = np.random.RandomState(0).permutation(list(firsts.values()))  # Only this generator's numbers never change.
    return Split(*(tuple(np.random.RandomState(0).permutation(rows).tolist()) for rows in (order[1::2], order[::2])))


def _content(found: Collection, row: int) -> bytes:
    """A file's bytes are far quicker to read than its picture is to decode."""
    if found.files and (files := found.files(row)):
        return hashlib.sha256(files[0].read_bytes()).digest()
    item, digest = found.item(row), hashlib.sha256()
    for part in item.values() if isinstance(item, dict) else item if isinstance(item, tuple) else [item]:
        digest.update(np.asarray(part).tobytes() + b"\0")
    return digest.digest()


def _refuse_few(count: int, spec: Spec, noun: str) -> None:
    if count < FEWEST_SAMPLES:
        source = (
            f"--limit {count} leaves"
            if count == spec.limit
            else f"{spec.data if isinstance(spec.data, str) else 'data'} has"
        )
        raise InputError(
            f"{source} {count_of(count, noun)}, which is too few to split. `tune` searches on one half and confirms "
            f"on the other, so it needs at least {FEWEST_SAMPLES}. Give a few hundred to tell a loss of one point."
        )
