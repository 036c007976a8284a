"""What a model file declares, in the same words for every runtime."""

import math
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

Precision = Literal["full", "half", "quantized"]


class Slot(Struct, kw_only=True, omit_defaults=True):
    """One input or output of a method."""

    kind: Literal["tensor", "int", "float", "bool", "str", "none"] = "tensor"
    name: str | None = None
    dtype: str | None = None  # numpy's name
    shape: tuple[int, ...] | None = None
    bounded: bool = False  # `shape` holds upper bounds.
    free_axes: dict[int, str] = {}  # Axes of any size, with their names; `shape` holds a size to start from.
    dim_order: tuple[int, ...] | None = None  # Axes from outermost to innermost in memory, unless row-major.
    value: bool | int | float | str | None = None  # The only value that a scalar input takes.
    index_limit: int | None = None  # The input indexes a table with this many rows.
    scale: float | None = None  # A quantized tensor stands for scale * (stored - zero_point).
    zero_point: int = 0
    decides_work: bool = False  # The input's values set a size, a branch or the turns of a loop.
    usual: str | None = None  # The generator that suits a mask, a position or a setting, as opposed to data.
    follows: int | None = None  # The input that this one describes, and whose sizes its unnamed axes take.
    counts: tuple[int, ...] = ()  # Its values are the sizes of these axes of that input, as a length's are.

    @property
    def elements(self) -> int:
        return math.prod(self.shape or ())

    def __str__(self) -> str:
        if self.kind != "tensor":
            return self.kind if self.value is None else f"{self.kind} = {self.value!r}"
        sizes = [self.free_axes.get(axis, str(size)) for axis, size in enumerate(self.shape or ())]
        return f"{self.dtype}{' up to ' if self.bounded else ''}[{', '.join(sizes)}]"


class Delegate(Struct, kw_only=True, omit_defaults=True):
    """All the partitions of a method that one backend runs."""

    backend: str
    partitions: int
    operators: dict[str, int] = {}  # Empty where the backend's format is closed.


class Method(Struct, kw_only=True, omit_defaults=True):
    name: str
    inputs: list[Slot]
    outputs: list[Slot]
    delegates: list[Delegate] | None = None  # None where the runtime delegates only when it loads.
    operators: dict[str, int] = {}  # Those outside the delegates.
    precision: Precision = "full"
    constant_memory: int | None = None
    planned_memory: int | None = None
    state_memory: int | None = None
    external_weights: list[str] = []  # Names of tensors that live in another file.


class WeightType(Struct, kw_only=True):
    """All the tensors that are stored in one way."""

    name: str
    tensors: int = 0
    parameters: int = 0
    size: int = 0


class Language(Struct, kw_only=True, omit_defaults=True):
    """What a format that is made for language models says of one. A number that it leaves out is 0."""

    architecture: str
    layers: int = 0
    context: int = 0
    vocabulary: int = 0
    weights: list[WeightType] = []


class Model(Struct, kw_only=True, omit_defaults=True):
    runtime: str
    methods: list[Method]
    language: Language | None = None


def layouts(rank: int) -> list[tuple[int, ...]]:
    """The orders of axes that converters choose from: as it is and, for an image, NCHW as NHWC or the reverse."""
    return [(0, 1, 2, 3), (0, 2, 3, 1), (0, 3, 1, 2)] if rank == 4 else [tuple(range(rank))]


def counterparts(slots: Sequence[Slot], others: Sequence[Slot]) -> list[int]:
    """For each slot, its place among the others: by name, by shape where that tells them all apart, or in order.

    Converters don't keep the order of inputs or outputs.
    """
    names = [[slot.name for slot in side] for side in (slots, others)]
    # Sorted, so that NCHW and NHWC count as one shape.
    shapes = [[tuple(sorted(slot.shape or ())) for slot in side] for side in (slots, others)]
    return _matched(*names) or _matched(*shapes) or list(range(len(slots)))


def _matched(keys: Sequence[object], others: Sequence[object]) -> list[int] | None:
    places = {key: place for place, key in enumerate(others)}
    if len(keys) == len(others) == len(places) and set(keys) == set(places):
        return [places[key] for key in keys]
    return None
