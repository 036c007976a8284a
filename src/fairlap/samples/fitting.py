"""Puts arrays in the order, the shapes and the types that a method takes."""

import re
from collections.abc import Mapping, Sequence
from itertools import permutations

import numpy as np

from fairlap.errors import InputError
from fairlap.formats.dtypes import dtype_of, is_float
from fairlap.formats.stacks import Stack
from fairlap.formats.tensors import Array
from fairlap.record.model import Slot, layouts
from fairlap.samples.notes import listed

_Shape = tuple[int, ...]
_MAX_TRIED = 6  # Arrays, of whose orders every one is tried.


def bare_name(slot: Slot) -> str:
    """Returns an input's name without what TensorFlow's converter puts around it."""
    return re.sub(r"^serving_default_|:\d+$", "", slot.name or "")


def shape_problem(shape: _Shape, slot: Slot) -> str | None:
    """Returns why the slot can't take this shape and what to try, or None if it can."""
    declared = slot.shape or ()
    fixed = [
        (size, bound)
        for axis, (size, bound) in enumerate(zip(shape, declared, strict=False))
        if axis not in slot.free_axes
    ]
    if len(shape) == len(declared) and slot.bounded:
        over = any(size > bound for size, bound in fixed)
        return "the shape is past the bounds. Make it smaller, or export with higher ones." if over else None
    if len(shape) != len(declared) or any(size != bound for size, bound in fixed):
        return "the shape differs. Reshape it, or export the model for that shape."
    return None


def index_problem(values: Array, slot: Slot) -> str | None:
    """Returns why the values can't index the slot's embedding and what to try, or None if they can."""
    if slot.index_limit and values.size and not 0 <= values.min() <= values.max() < slot.index_limit:
        return (
            f"its values run from {values.min()} to {values.max()}, and they index an embedding of "
            f"{slot.index_limit:,} rows. Keep them from 0 to {slot.index_limit - 1}."
        )
    return None


def quantized(values: Array, slot: Slot) -> Array:
    """Returns real values as the integers that stand for them in a quantized input, and any others as they are."""
    if not slot.scale or not slot.dtype or values.dtype.name == slot.dtype:
        return values
    span = np.iinfo(slot.dtype)
    return np.asarray(np.clip(np.rint(values / slot.scale) + slot.zero_point, span.min, span.max), slot.dtype)


def _arrangement(shape: _Shape, slot: Slot) -> tuple[_Shape, _Shape] | None:
    """Returns the shape to give one sample and then the order of its axes, so that the slot takes it."""
    declared = slot.shape or ()
    shapes = [shape, (1, *shape)] if declared[:1] == (1,) or slot.bounded else [shape]
    for each in shapes:
        for order in layouts(len(each)):
            if not shape_problem(tuple(each[axis] for axis in order), slot):
                return each, order
    fixed = not slot.bounded and not slot.free_axes.keys() - {0}
    if fixed and [size for size in shape if size != 1] == [size for size in declared if size != 1]:
        return declared, tuple(range(len(declared)))
    return None


def rows_a_sample(shape: _Shape, slot: Slot) -> int | None:
    """Returns how many of an array's rows one inference takes, or None where each row is a whole sample."""
    if not shape or _arrangement(shape[1:], slot):
        return None
    if _arrangement(shape, slot):
        return shape[0]
    batch = (slot.shape or (1,))[0]
    return batch if batch and shape[0] % batch == 0 and _arrangement((batch, *shape[1:]), slot) else None


def assign(arrays: Mapping[str, Array | Stack], slots: Sequence[Slot], source: object) -> list[str]:
    """Returns the array for each input: by name, by number, or as the only way that they fit. Never by a guess."""
    numbers = range(len(slots))
    choices = [[slot.name or "" for slot in slots], list(map(bare_name, slots))]
    choices += [[f"{start}{number}" for number in numbers] for start in ("", "arr_", "input_", "input")]
    named = next((names for names in choices if set(names) <= set(arrays)), None)
    if named and (len(arrays) == len(slots) or all(map(_could_fill, (arrays[name] for name in named), slots))):
        return named
    if len(arrays) == len(slots) == 1:
        return list(arrays)
    orders = permutations(arrays, len(slots)) if len(arrays) <= _MAX_TRIED else []
    fitting = [order for order in orders if all(map(_could_fill, (arrays[name] for name in order), slots))]
    if len(fitting) == 1:
        return list(fitting[0])
    if named:  # What is wrong with them is told when they are fitted.
        return named
    held = listed(f"{name} {each.dtype.name}{list(each.shape)}" for name, each in arrays.items())
    wanted = [bare_name(slot) or str(number) for number, slot in enumerate(slots)]
    raise InputError(
        f"{source} holds {held}, and the model takes {listed(slots)}. Nothing says which is which. "
        f"Name {'them' if len(slots) > 1 else 'its input'} {listed(wanted)}, and any labels label."
    )


def _could_fill(values: Array | Stack, slot: Slot) -> bool:
    shaped = rows_a_sample(values.shape, slot) or _arrangement(values.shape[1:], slot)
    return bool(shaped) and _takes_type(values.dtype.name, slot)


def _takes_type(dtype: str, slot: Slot) -> bool:
    """Whole numbers for a float input are most often pixels that nobody scaled."""
    if slot.scale:
        return dtype == slot.dtype or is_float(dtype)
    return is_float(dtype) == is_float(slot.dtype or "") and not dtype.startswith(("str", "object"))


def fit(values: Array, slot: Slot, index: int, source: object, untyped: bool = False) -> Array:
    """Returns samples, which lie along the first axis, as the slot takes them. `untyped` ones take any type."""
    arrangement = _arrangement(values.shape[1:], slot)
    if not arrangement:
        batch, *rest = slot.shape or (1,)
        batched = batch > 1 and rest and list(values.shape[-len(rest) :]) == rest
        advice = "Export the model for a batch of one." if batched else "Reshape them, or check the preprocessing."
        raise InputError(
            f"{source} has samples of shape {list(values.shape[1:])} for input {index}, which is {slot}. {advice}"
        )
    shape, order = arrangement
    values = values.reshape(len(values), *shape).transpose(0, *(axis + 1 for axis in order))
    if _takes_type(values.dtype.name, slot) or untyped:
        if slot.scale and values.dtype.name != slot.dtype:
            values = values.astype(np.float32, copy=False)
            if np.isnan(values).any():
                raise InputError(f"{source} holds NaN for input {index}, which is quantized. Remove those samples.")
            return quantized(values, slot)
        with np.errstate(invalid="ignore", over="ignore"):
            cast = values.astype(dtype_of(slot.dtype or ""), copy=False)
        if cast is values or is_float(cast.dtype.name) or np.array_equal(cast, values):
            if problem := index_problem(cast, slot):
                raise InputError(f"{source} doesn't fit input {index}: {problem}")
            return cast
    raise InputError(
        f"{source} holds {values.dtype.name} for input {index}, which is {slot.dtype}. "
        "Save it as the model gets it, or convert it with --preprocess file.py:function."
    )
