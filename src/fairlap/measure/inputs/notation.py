"""From what users write after --input and --expect to one tensor for each of a method's slots."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from dataclasses import replace as changed
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from fairlap.errors import InputError
from fairlap.formats.dtypes import dtype_of
from fairlap.formats.sniff import read_start
from fairlap.formats.tensors import MAX_TENSOR_BYTES, Array, is_tensor_file, read_tensors
from fairlap.measure.inputs.folders import RAW_SUFFIXES, files_in, folders_among
from fairlap.measure.inputs.generators import USAGE, default_generator, generate, is_generator, is_spelled_out
from fairlap.record.model import Slot
from fairlap.runtimes.axes import UNNAMED_AXIS, assumed_axes, resized
from fairlap.runtimes.graphs import holds_numbers
from fairlap.samples.fitting import index_problem, shape_problem
from fairlap.samples.folders import natural

_SHAPE = re.compile(r"(.+)@\[?(\d+(?:\s*[x×,]\s*\d+)*)\]?", re.I | re.S)


@dataclass(frozen=True)
class Tensor:
    source: str
    values: Array
    path: Path | None = None  # None for a generator.
    made_up: bool = False  # Nobody chose these very values.
    assumed_axes: tuple[int, ...] = ()


def samples_of(specs: Sequence[str]) -> list[list[str]]:
    """A folder stands for each file in it in turn. Several folders advance together."""
    folders = {spec: list(map(str, files_in(Path(spec)))) for spec in folders_among(specs)}
    counts = {len(files) for files in folders.values()}
    if len(counts) > 1:
        found = ", ".join(f"{len(files)} in {spec}" for spec, files in folders.items())
        raise InputError(f"The folders hold different numbers of samples: {found}. Give one file a sample in each.")
    return [[folders[spec][i] if spec in folders else spec for spec in specs] for i in range(max(counts, default=1))]


def resolve(specs: Sequence[str], slots: Sequence[Slot], what: str, seed: int = 0) -> list[Tensor | None]:
    """Returns a tensor for each slot, or None for one that is no tensor of numbers. `what` is "input" or "output"."""
    tensors = [place for place, slot in enumerate(slots) if slot.kind == "tensor" and holds_numbers(slot)]
    data = [place for place in tensors if not slots[place].usual and not slots[place].counts]
    # A file of several tensors takes several places.
    named = [[slots[place] for place in some] for some in (tensors, data)] if len(specs) == 1 else [[]]
    items = [item for spec in specs for item in _expand(spec, named, what)]
    given = dict(zip(_places(len(items), slots, tensors, data, what), items, strict=True))
    shapes = {place: shape for place, item in given.items() if (shape := _shape_of(item)) is not None}
    sized, sizes = sized_slots(slots, shapes), _named_sizes(slots, shapes)
    found = {place: _tensor(item, sized[place], what, (seed, place)) for place, item in given.items()}
    for place in (place for place in tensors if place not in given):
        _check_followed(sized, place, found)
        filled = _tensor(default_generator(sized[place], sized), sized[place], what, (seed, place))
        found[place] = filled and changed(filled, made_up=True)
    for place in tensors:
        if (tensor := found[place]) and place not in shapes and slots[place].follows is None:
            found[place] = changed(tensor, assumed_axes=assumed_axes(sized[place], slots, sizes))
    return [found.get(place) for place in range(len(slots))]


def _places(count: int, slots: Sequence[Slot], tensors: list[int], data: list[int], what: str) -> list[int]:
    """The slots that so many specs are for. Lengths, masks and settings may be left out, since they can be told."""
    usable = [place for place, slot in enumerate(slots) if slot.kind != "tensor" or place in tensors]
    numeric = [place for place in usable if slots[place].kind not in ("none", "str")]
    choices = [usable, numeric, tensors]
    if what == "input" and count:
        choices += [data, *([tensors[:count]] if set(data) <= set(tensors[:count]) else [])]
    if (taken := next((some for some in choices if len(some) == count), None)) is not None:
        return taken
    kind = what if len(usable) == len(slots) else f"tensor {what}"
    raise InputError(
        f"the method has {len(usable)} {kind}{'' if len(usable) == 1 else 's'} "
        f"({', '.join(str(slots[place]) for place in usable) or 'none that holds numbers'}), and "
        f"{count} {'was' if count == 1 else 'were'} given. Give one for each, in order."
    )


def _check_followed(slots: Sequence[Slot], place: int, found: Mapping[int, Tensor | None]) -> None:
    """A length can't be read from a tensor of the wrong shape."""
    other = slots[place].follows
    if other is not None and (tensor := found.get(other)) and tensor.values.shape != slots[other].shape:
        problem = shape_problem(tensor.values.shape, slots[other])
        raise InputError(
            f"input {other} is {slots[other]}, and {tensor.source} is {describe(tensor.values)}: {problem}"
        )


def sized_slots(slots: Sequence[Slot], shapes: Mapping[int, tuple[int, ...]]) -> list[Slot]:
    """Returns the slots in the shapes that they get. A shape given for one also sets the like axes of the others."""
    sized = resized(slots, _named_sizes(slots, shapes))
    for place, shape in shapes.items():
        if not shape_problem(shape, slots[place]):
            sized[place] = replace(slots[place], shape=shape)
    for place, slot in enumerate(sized):
        if slot.follows is not None and slot.follows in shapes and place not in shapes:
            sized[place] = _following(slot, slots[slot.follows], sized[slot.follows])
    return sized


def _following(slot: Slot, declared: Slot, other: Slot) -> Slot:
    shape = list(slot.shape or ())
    for axis, (own, before, size) in enumerate(zip(shape, declared.shape or (), other.shape or (), strict=False)):
        unnamed = slot.free_axes.get(axis) == UNNAMED_AXIS or (slot.bounded and own == before)
        if unnamed and not (slot.counts and (axis or axis in slot.counts)):
            shape[axis] = size
    return replace(slot, shape=tuple(shape))


def _shape_of(item: Tensor | str) -> tuple[int, ...] | None:
    return item.values.shape if isinstance(item, Tensor) else _split_shape(item)[1]


def _named_sizes(slots: Sequence[Slot], shapes: Mapping[int, tuple[int, ...]]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for place, shape in shapes.items():
        sizes |= {name: shape[axis] for axis, name in slots[place].free_axes.items() if axis < len(shape)}
    sizes.pop(UNNAMED_AXIS, None)
    return sizes


def _split_shape(spec: str) -> tuple[str, tuple[int, ...] | None]:
    match = None if Path(spec).is_file() else _SHAPE.fullmatch(spec)
    return (match[1], tuple(map(int, re.findall(r"\d+", match[2])))) if match else (spec, None)


def _expand(spec: str, choices: list[list[Slot]], what: str) -> list[Tensor | str]:
    """Tensor files are read here. Other specs need to know their slot first."""
    path, key = Path(spec), None
    if not path.is_file() and Path(spec.rpartition(":")[0]).is_file():
        path, key = Path(spec.rpartition(":")[0]), spec.rpartition(":")[2]
    if not path.is_file() or not is_tensor_file(path):
        return [spec]
    tensors = dict(read_tensors(path))
    if key is not None and key not in tensors:
        raise InputError(f"{path} has no tensor {key!r}. It has: {', '.join(tensors)}.")
    if key is not None or len(tensors) == 1:
        return [Tensor(Path(spec).name, tensors[next(iter(tensors)) if key is None else key], path)]
    slots = next((some for some in choices if len(some) == len(tensors)), choices[0])
    return [Tensor(f"{path.name}:{name}", tensors[name], path) for name in _in_order(path, tensors, slots, what)]


def _in_order(path: Path, tensors: dict[str, Array], slots: list[Slot], what: str) -> list[str]:
    """By the slots' names, by numbers in the names, or by dtype and shape. Never by a guess."""
    names = [slot.name or "" for slot in slots]
    if sorted(names) == sorted(tensors):
        return names
    stems = {re.sub(r"[0-9]+$", "#", name) for name in tensors}
    if len(stems) <= 1 or (slots and len(slots) != len(tensors)):  # A wrong count has its own message.
        return sorted(tensors, key=natural)
    fitting = [[name for name, values in tensors.items() if not misfit(values, slot)] for slot in slots]
    if slots and all(len(found) == 1 for found in fitting) and len({found[0] for found in fitting}) == len(slots):
        return [found[0] for found in fitting]
    held = ", ".join(f"{name} {describe(values)}" for name, values in tensors.items())
    raise InputError(
        f"{path} holds {held}, and nothing says which is which {what} ({', '.join(map(str, slots))}). "
        f"Name them one at a time, in order, as in {path}:{next(iter(tensors))}"
    )


def _tensor(item: Tensor | str | None, slot: Slot, what: str, seed: tuple[int, int]) -> Tensor | None:
    if item is None or slot.kind == "none":
        return None
    if slot.kind != "tensor" and what == "input":
        _check_scalar(item, slot, seed[1])
        return None
    if isinstance(item, Tensor):
        return item
    text, written = _split_shape(item)
    shape = written or slot.shape or ()
    declared = None if slot.dtype == "unknown" else slot.dtype
    dtype = declared or {"int": "int64", "bool": "bool"}.get(slot.kind, "float64")
    if written and (problem := shape_problem(shape, slot)):
        raise InputError(f"{what} {seed[1]} is {slot}, and {item} is {dtype}{list(shape)}: {problem}")
    if math.prod(shape) * 8 > MAX_TENSOR_BYTES:
        raise InputError(f"{what} {seed[1]} is over the limit of 2^31 values. Give a smaller shape: normal@1x8.")
    if re.fullmatch(r"[-+]?[0-9.]+(e[-+]?[0-9]+)?", text) and not Path(text).is_file():
        text = f"full:{text}"
    if is_generator(text):
        return Tensor(
            item, generate(text, "float32" if slot.scale else dtype, shape, seed), made_up=not is_spelled_out(text)
        )
    return _raw(Path(text), dtype, shape)


def _raw(path: Path, dtype: str, shape: tuple[int, ...]) -> Tensor:
    if not path.exists():
        raise InputError(f"{path} is neither a file nor a generator ({USAGE}, with an optional shape: ones@1x8).")
    read_start(path)
    if is_tensor_file(path):
        raise InputError(f"{path} has a shape of its own. Leave out the @.")
    if path.suffix.lower() not in (*RAW_SUFFIXES, ""):
        raise InputError(f"{path} is not a .npy, .npz or .safetensors file, nor raw bytes (.bin). Save it as one.")
    size, needed = path.stat().st_size, math.prod(shape) * dtype_of(dtype).itemsize
    if size != needed:
        raise InputError(
            f"{path} has {size:,} bytes, and {dtype}{list(shape)} takes {needed:,}. "
            f"For another shape, write {path}@1x8."
        )
    return Tensor(path.name, np.fromfile(path, dtype_of(dtype)).reshape(shape), path)


def _check_scalar(item: Tensor | str, slot: Slot, index: int) -> None:
    text = item if isinstance(item, str) else str(item.values.item() if item.values.size == 1 else item.source)
    try:
        same = float(text) == slot.value
    except ValueError:
        same = False
    if not same and text.lower() != str(slot.value).lower():
        raise InputError(
            f"input {index} is a scalar that was fixed at {slot.value!r} on export, and {text} was given. "
            "Leave it out, or export the model with it as a tensor."
        )


def describe(values: Array) -> str:
    return f"{values.dtype.name}{list(values.shape)}"


def misfit(values: Array, slot: Slot) -> str | None:
    """Why these values can't fill the slot, and what to try."""
    if problem := shape_problem(values.shape, slot):
        return problem
    if (values.dtype.name, slot.dtype) == ("int64", "int32") and (values.astype("int32") != values).any():
        return f"its values run from {values.min()} to {values.max()}, which int32 can't hold. Make them smaller."
    if values.dtype.name != slot.dtype and not (slot.scale and values.dtype.name == "float32"):
        return f"the dtype differs. Save it as {slot.dtype}."
    return index_problem(values, slot)
