"""What is worked out alike for every graph format: index limits, precision, usable inputs."""

import re
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from fairlap.errors import InputError
from fairlap.record.model import Method, Precision, Slot

TensorId = TypeVar("TensorId", bound=Hashable)

_NUMBERS = re.compile(r"bool|u?int(8|16|32|64)|b?float(16|32|64)|float8_e[45]\w+|complex\d+")


def index_limits(
    lookups: Iterable[tuple[TensorId, int]], copies: Sequence[tuple[TensorId, TensorId]]
) -> dict[TensorId, int]:
    """Returns, for each tensor of indices, the rows of the smallest table that it looks up.

    `lookups` has indices and their table's rows. `copies` has, in running order, the steps that keep values.
    """
    limits: dict[TensorId, int] = {}
    for indices, rows in lookups:
        limits[indices] = min(rows, limits.get(indices, rows))
    for source, copy in reversed(copies):
        if copy in limits:
            limits[source] = min(limits[copy], limits.get(source, limits[copy]))
    return limits


def precision(quantized: bool, dtypes: Iterable[str]) -> Precision:
    """Returns the lowest precision that a graph computes in."""
    return "quantized" if quantized else "half" if {"float16", "bfloat16"} & set(dtypes) else "full"


def holds_numbers(slot: Slot) -> bool:
    """Returns whether a tensor is one of numbers, and no text, sequence or map. An output may not say its type."""
    return slot.dtype == "unknown" or bool(_NUMBERS.fullmatch(slot.dtype or ""))


def check_inputs(model: Path, method: Method) -> None:
    for index, slot in enumerate(method.inputs):
        if slot.kind == "tensor" and not _NUMBERS.fullmatch(slot.dtype or ""):
            raise InputError(
                f"{model}: input {index} ({slot.name}) is of type {slot.dtype}, and fairlap feeds only tensors of "
                "numbers. Export the part of the model that comes after it."
            )
