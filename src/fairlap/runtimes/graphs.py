"""What is worked out alike for every graph format: sizes to start from, index limits, precision, usable inputs."""

import re
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from fairlap.errors import InputError
from fairlap.record.model import Method, Precision

Tensor = TypeVar("Tensor", bound=Hashable)

UNNAMED_AXIS = "?"
_SEQUENCE_LENGTH, _IMAGE_SIDE = 128, 224
# The first that matches an axis's name gives its size.
_SIZES_BY_NAME = {
    r"batch|^[bn]$": 1,
    r"^past[a-z_]*$": 0,  # An empty cache, so that a mask is as long as the tokens.
    r"channel|^c$": 3,
    r"height|width|^[hw]$": _IMAGE_SIDE,
    r"seq|len|token|time|frame": _SEQUENCE_LENGTH,
}
_NUMBERS = re.compile(r"bool|u?int(8|16|32|64)|b?float(16|32|64)|float8_e[45]\w+|complex\d+")


def starting_size(name: str, axis: int, rank: int) -> int:
    """A usual size for a free axis. The report shows it, and --input gives another."""
    by_name = (size for pattern, size in _SIZES_BY_NAME.items() if re.search(pattern, name.lower()))
    return next(by_name, 1 if axis == 0 else _IMAGE_SIDE if rank == 4 else _SEQUENCE_LENGTH)


def index_limits(lookups: Iterable[tuple[Tensor, int]], copies: Sequence[tuple[Tensor, Tensor]]) -> dict[Tensor, int]:
    """`lookups` has indices and their table's rows. `copies` has, in running order, steps that keep values."""
    limits: dict[Tensor, int] = {}
    for indices, rows in lookups:
        limits[indices] = min(rows, limits.get(indices, rows))
    for source, copy in reversed(copies):
        if copy in limits:
            limits[source] = min(limits[copy], limits.get(source, limits[copy]))
    return limits


def precision(quantized: bool, dtypes: Iterable[str]) -> Precision:
    return "quantized" if quantized else "half" if {"float16", "bfloat16"} & set(dtypes) else "full"


def check_inputs(model: Path, method: Method) -> None:
    for index, slot in enumerate(method.inputs):
        if slot.kind == "tensor" and not _NUMBERS.fullmatch(slot.dtype or ""):
            raise InputError(
                f"{model}: input {index} ({slot.name}) is of type {slot.dtype}, and fairlap feeds only tensors of "
                "numbers. Export the part of the model that comes after it."
            )
