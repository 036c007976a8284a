"""Samples and labels as their owner keeps them, before any model's preprocessing."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from fairlap.errors import InputError
from fairlap.formats.stacks import Stack
from fairlap.formats.tensors import Array
from fairlap.record.model import Slot
from fairlap.samples.notes import SampleNotes, listed

SampleKind = Literal["pictures", "sounds", "texts", "tensors"]
CLASSES_FILE = "classes.txt"
# In order of preference.
_LABEL_NAMES = (
    "label", "labels", "target", "targets", "class", "classes", "class_id", "class_name", "category", "sentiment",
    "gold_label", "ground_truth", "y_true", "y_test", "y_val", "y",
)  # fmt: skip


class UnusableSample(Exception):
    """One sample is left out. The message says of such samples what is wrong, and holds none of their content."""


@dataclass(frozen=True)
class Wanted:
    """What is known of the samples before they are looked at."""

    slots: Sequence[Slot]  # The method's tensor inputs.
    label: str | None = None
    limit: int | None = None
    by_function: bool = False  # The user's function makes the inputs, so the slots say nothing of the samples.


@dataclass
class Collection:
    kind: SampleKind
    count: int
    name: Callable[[int], str]
    # A picture, a waveform with its rate, a tuple of one or two texts, or arrays by name. Raises UnusableSample.
    item: Callable[[int], Any]
    stacks: dict[str, Stack] | None = None  # The same tensors, for reading many samples at once.
    untyped: bool = False  # The stacks are a table's numbers, which are floats even where they are whole.
    incomplete: Array | None = None  # Marks the samples that lack one of those numbers.
    labels: Array | None = None  # A number or a text for each sample. NaN or "" where it has none.
    targets: Callable[[int], Array] | None = None  # Each sample's array. Then `labels` only says which have one.
    target_stack: Stack | None = None  # The same arrays, for reading many at once.
    label_name: str | None = None  # Their column or array.
    by_folder: bool = False  # The labels are the names of folders.
    main_file: Path | None = None  # The table or the stacked tensors.
    files: Callable[[int], list[Path]] | None = None  # A sample's own.
    digest: str = ""  # Of samples that are in no file.
    notes: SampleNotes = field(default_factory=SampleNotes)


def label_among(names: Sequence[str], wanted: Wanted, source: object) -> str | None:
    """Returns the column or array that `--label` names, or else the one whose name says that it holds labels."""
    folded = {name.strip().casefold(): name for name in reversed(names)}
    if wanted.label:
        found = wanted.label if wanted.label in names else folded.get(wanted.label.strip().casefold())
        if found is None:
            raise InputError(f"{source} has no {wanted.label!r} for --label. It has: {listed(names, 20)}.")
        return found
    inputs = {slot.name for slot in wanted.slots} | ({folded.get("y")} if "z" in folded else set())  # An axis.
    return next((folded[name] for name in _LABEL_NAMES if name in folded and folded[name] not in inputs), None)


def spread(count: int, limit: int | None) -> Array:
    """Returns `limit` places in rising order, at random but the same each time. A larger limit keeps a smaller's."""
    if limit is None or limit >= count:
        return np.arange(count)
    return np.sort(np.random.RandomState(0).permutation(count)[:limit])  # Only this generator's numbers never change.


def to_numpy(value: Any) -> Array:
    """Returns an array of a list, an array or any framework's tensor."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.float() if "bfloat16" in str(value.dtype) else value
    return np.asarray(value)


def named_arrays(value: Any) -> dict[str, Any]:
    """Returns the parts of a dict, a tuple or a lone value by name. Those without one are numbered."""
    if isinstance(value, Mapping):
        return {str(name): part for name, part in value.items()}
    several = isinstance(value, tuple | list) and all(getattr(part, "ndim", 0) for part in value)
    return {str(place): part for place, part in enumerate(value if several else [value])}


def printable(name: str | Path) -> str:
    """Returns a file's name as text that a record can hold."""
    return os.fsencode(name).decode(errors="replace")
