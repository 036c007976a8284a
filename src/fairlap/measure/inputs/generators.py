"""Inputs that are made from a few words, such as `ones` or `normal:0,1`. Random ones are seeded."""

import math
from collections.abc import Sequence

import numpy as np

from fairlap.errors import InputError
from fairlap.formats.dtypes import dtype_of, is_float
from fairlap.formats.tensors import Array
from fairlap.record.model import Slot

USAGE = "zeros, ones, full:V, values:A,B,..., range:START, uniform:LOW,HIGH, normal:MEAN,STD or integers:LOW,HIGH"
# How many numbers each takes, and those it has when none are given.
_GENERATORS: dict[str, tuple[int, tuple[float, ...]]] = {
    "zeros": (0, ()),
    "ones": (0, ()),
    "full": (1, ()),
    "uniform": (2, (0, 1)),
    "normal": (2, (0, 1)),
    "integers": (2, ()),
    "range": (1, ()),
    "values": (0, ()),  # As many as the last axis is long.
}


def is_generator(text: str) -> bool:
    name, colon, _ = text.lower().partition(":")
    return name.strip() in _GENERATORS and bool(colon or name.strip() not in ("range", "values"))  # Or it is a folder.


def is_spelled_out(text: str) -> bool:
    """Returns whether a generator gives the very values that someone chose, and no mere filling."""
    return text.partition(":")[0].strip().lower() in ("full", "values", "range")


def default_generator(slot: Slot, inputs: Sequence[Slot] = ()) -> str:
    """Returns values that a model is likely to take. `inputs` are all the method's, in the shapes that they get."""
    if slot.counts and slot.follows is not None and inputs:
        sizes = [(inputs[slot.follows].shape or ())[axis] for axis in slot.counts]
        return f"full:{sizes[0]}" if len(sizes) == 1 else f"values:{','.join(map(str, sizes))}"
    if slot.usual:
        return slot.usual
    assert slot.dtype
    if slot.scale:
        span = np.iinfo(slot.dtype)
        return f"uniform:{(span.min - slot.zero_point) * slot.scale:g},{(span.max - slot.zero_point) * slot.scale:g}"
    if is_float(slot.dtype):
        return "normal"
    if slot.index_limit and slot.elements > 1:
        return f"integers:0,{min(slot.index_limit, np.iinfo(slot.dtype).max)}"
    if slot.dtype in ("uint8", "int8"):  # Pixels
        return f"integers:{np.iinfo(slot.dtype).min},{np.iinfo(slot.dtype).max + 1}"
    # One number is likely a position. Many are likely a mask, and one of zeros would hide everything.
    return "zeros" if slot.elements == 1 and slot.dtype != "bool" else "ones"


def generate(text: str, dtype: str, shape: tuple[int, ...], seed: tuple[int, int]) -> Array:
    name, numbers = _parse(text)
    try:
        with np.errstate(over="ignore", invalid="ignore"):
            values = _generate(text, name, numbers, dtype, shape, seed)
        if not all(map(math.isfinite, numbers)) or np.isfinite(values).all():
            return values
    except OverflowError:
        pass
    raise InputError(f"{text} makes values that are too large for {dtype}. Use smaller numbers.")


def _generate(
    text: str, name: str, numbers: tuple[float, ...], dtype: str, shape: tuple[int, ...], seed: tuple[int, int]
) -> Array:
    random = np.random.default_rng(seed)
    if name in ("uniform", "normal"):
        if not is_float(dtype):
            raise InputError(f"{text} makes floats, and the input is {dtype}. Use integers:LOW,HIGH.")
        if numbers[1] < (numbers[0] if name == "uniform" else 0) or not all(map(math.isfinite, numbers)):
            raise InputError(f"{text} is not a range of values. Write {USAGE}.")
        return np.asarray(getattr(random, name)(*numbers, shape)).astype(dtype_of(dtype))
    if name == "integers":
        low, high = numbers
        if not isinstance(low, int) or not isinstance(high, int) or low >= high:
            raise InputError(f"{text} needs two whole numbers, LOW below HIGH. HIGH itself is left out.")
        _check_fits(text, dtype, low, high - 1)
        drawn = random.integers(low, high, shape, dtype=np.uint64 if dtype == "uint64" else np.int64)
        return np.asarray(drawn).astype(dtype_of(dtype))
    if name in ("range", "values"):
        count = shape[-1] if shape else 1
        row = numbers if name == "values" else [numbers[0] + step for step in range(count)]
        if len(row) != count:
            raise InputError(f"{text} has {len(row)} numbers, and the input's last axis has {count}. Give that many.")
        if not is_float(dtype):
            for value in row:
                _check_fits(text, dtype, value, value)
        return np.broadcast_to(np.array(row, dtype_of(dtype)).reshape(shape[-1:]), shape).copy()
    value = numbers[0] if numbers else int(name == "ones")
    if not is_float(dtype):
        _check_fits(text, dtype, value, value)
    return np.full(shape, value, dtype_of(dtype))


def _parse(text: str) -> tuple[str, tuple[float, ...]]:
    name, _, listed = (part.strip() for part in text.lower().partition(":"))
    count, defaults = _GENERATORS[name]
    try:
        words = listed.split(",") if listed else []
        numbers = tuple(int(word) if word.strip(" +-").isdigit() else float(word) for word in words) or defaults
    except ValueError:
        numbers = ()
        count = -1
    if len(numbers) != count and not (name == "values" and numbers):
        raise InputError(f"{text} is not a generator. Write {USAGE}.")
    return name, numbers


def _check_fits(text: str, dtype: str, low: float, high: float) -> None:
    span = np.iinfo("int64" if is_float(dtype) or dtype == "bool" else dtype)
    least, most = (0, 1) if dtype == "bool" else (span.min, span.max)
    if not least <= low <= high <= most or low != int(low):
        raise InputError(f"{text} doesn't fit {dtype}. Use whole numbers from {least} to {most}.")
