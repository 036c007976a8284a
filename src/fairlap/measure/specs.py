"""From what users write after --input and --expect to one tensor for each of a method's slots."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from fairlap.errors import InputError
from fairlap.formats.dtypes import dtype_of
from fairlap.formats.sniff import read_start
from fairlap.formats.tensors import MAX_TENSOR_BYTES, SUFFIXES, Array, is_tensor_file, read_tensors
from fairlap.measure.generators import USAGE, generate, is_generator
from fairlap.record.model import Slot
from fairlap.runtimes.graphs import UNNAMED_AXIS

_SHAPE = re.compile(r"(.+)@\[?(\d+(?:\s*[x×,]\s*\d+)*)\]?", re.I | re.S)
_RAW_SUFFIXES = (".bin", ".raw", ".dat", "")


@dataclass(frozen=True)
class Tensor:
    source: str
    values: Array
    path: Path | None = None  # None for a generator.


def samples_of(specs: Sequence[str]) -> list[list[str]]:
    """A folder stands for each file in it in turn. Several folders advance together."""
    folders = {spec: _files_in(Path(spec)) for spec in specs if Path(spec).is_dir() and not is_generator(spec)}
    counts = {len(files) for files in folders.values()}
    if len(counts) > 1:
        found = ", ".join(f"{len(files)} in {spec}" for spec, files in folders.items())
        raise InputError(f"The folders hold different numbers of samples: {found}. Give one file a sample in each.")
    return [[folders[spec][i] if spec in folders else spec for spec in specs] for i in range(max(counts, default=1))]


def resolve(specs: Sequence[str], slots: Sequence[Slot], what: str, seed: int = 0) -> list[Tensor | None]:
    """`what` is "input" or "output". Slots that aren't tensors may be left out, and are then None."""
    tensor_slots = [slot for slot in slots if slot.kind == "tensor"]
    # A file of several tensors takes several places.
    items = [item for spec in specs for item in _expand(spec, tensor_slots if len(specs) == 1 else [], what)]
    numeric = [slot for slot in slots if slot.kind not in ("none", "str")]
    taken = next((some for some in (slots, numeric, tensor_slots) if len(some) == len(items)), None)
    if taken is None:
        raise InputError(
            f"the method has {len(slots)} {what}{'s' * (len(slots) != 1)} ({', '.join(map(str, slots))}), and "
            f"{len(items)} {'was' if len(items) == 1 else 'were'} given. Give one for each, in order."
        )
    given = {id(slot): item for slot, item in zip(taken, items, strict=True)}
    sizes = _named_sizes(taken, items)
    return [_tensor(given.get(id(slot)), _sized(slot, sizes), what, (seed, index)) for index, slot in enumerate(slots)]


def _named_sizes(slots: Sequence[Slot], items: Sequence[Tensor | str]) -> dict[str, int]:
    """A shape given for one input also sets the axes of the same name in those that were given none."""
    sizes: dict[str, int] = {}
    for slot, item in zip(slots, items, strict=True):
        shape = item.values.shape if isinstance(item, Tensor) else _split_shape(item)[1] or ()
        sizes |= {name: shape[axis] for axis, name in slot.free_axes.items() if axis < len(shape)}
    sizes.pop(UNNAMED_AXIS, None)
    return sizes


def _sized(slot: Slot, sizes: dict[str, int]) -> Slot:
    shape = (sizes.get(slot.free_axes.get(axis, ""), size) for axis, size in enumerate(slot.shape or ()))
    return replace(slot, shape=tuple(shape)) if slot.free_axes else slot


def _split_shape(spec: str) -> tuple[str, tuple[int, ...] | None]:
    match = None if Path(spec).is_file() else _SHAPE.fullmatch(spec)
    return (match[1], tuple(map(int, re.findall(r"\d+", match[2])))) if match else (spec, None)


def _files_in(folder: Path) -> list[str]:
    files = [p for p in folder.iterdir() if p.is_file() and not p.name.startswith(".")]
    usable = [p for p in files if p.suffix.lower() in SUFFIXES + _RAW_SUFFIXES[:-1]]
    if not usable:
        raise InputError(f"{folder} holds no samples. Put one .npy, .npz, .safetensors or .bin file a sample in it.")
    return [str(path) for path in sorted(usable, key=lambda path: _natural(path.name))]


def _natural(name: str) -> list[int | str]:
    """So that 2 comes before 10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", name))]


def _expand(spec: str, slots: list[Slot], what: str) -> list[Tensor | str]:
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
    return [Tensor(f"{path.name}:{name}", tensors[name], path) for name in _in_order(path, tensors, slots, what)]


def _in_order(path: Path, tensors: dict[str, Array], slots: list[Slot], what: str) -> list[str]:
    """By the slots' names, by numbers in the names, or by dtype and shape. Never by a guess."""
    names = [slot.name or "" for slot in slots]
    if sorted(names) == sorted(tensors):
        return names
    stems = {re.sub(r"[0-9]+$", "#", name) for name in tensors}
    if len(stems) <= 1 or (slots and len(slots) != len(tensors)):  # A wrong count has its own message.
        return sorted(tensors, key=_natural)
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
    dtype = slot.dtype or {"int": "int64", "bool": "bool"}.get(slot.kind, "float64")
    if written and (problem := _shape_problem(shape, slot)):
        raise InputError(f"{what} {seed[1]} is {slot}, and {item} is {dtype}{list(shape)}: {problem}")
    if math.prod(shape) * 8 > MAX_TENSOR_BYTES:
        raise InputError(f"{what} {seed[1]} is over the limit of 2^31 values. Give a smaller shape: normal@1x8.")
    if re.fullmatch(r"[-+]?[0-9.]+(e[-+]?[0-9]+)?", text) and not Path(text).is_file():
        text = f"full:{text}"
    if is_generator(text):
        return Tensor(item, generate(text, "float32" if slot.scale else dtype, shape, seed))
    return _raw(Path(text), dtype, shape)


def _raw(path: Path, dtype: str, shape: tuple[int, ...]) -> Tensor:
    if not path.exists():
        raise InputError(f"{path} is neither a file nor a generator ({USAGE}, with an optional shape: ones@1x8).")
    read_start(path)
    if is_tensor_file(path):
        raise InputError(f"{path} has a shape of its own. Leave out the @.")
    if path.suffix.lower() not in _RAW_SUFFIXES:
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
    if problem := _shape_problem(values.shape, slot):
        return problem
    if values.dtype.name != slot.dtype and not (slot.scale and values.dtype.name == "float32"):
        return f"the dtype differs. Save it as {slot.dtype}."
    if slot.index_limit and values.size and not 0 <= values.min() <= values.max() < slot.index_limit:
        return (
            f"its values run from {values.min()} to {values.max()}, and they index an embedding of "
            f"{slot.index_limit:,} rows. Keep them from 0 to {slot.index_limit - 1}."
        )
    return None


def _shape_problem(shape: tuple[int, ...], slot: Slot) -> str | None:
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
