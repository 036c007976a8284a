"""The user's example and calibration samples: tensors, pictures or lines of text."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps

from fairlap.errors import InputError
from fairlap.formats.dtypes import dtype_of
from fairlap.formats.sniff import read_start
from fairlap.formats.tensors import SUFFIXES, Array, is_tensor_file, read_tensors, write_tensors
from fairlap.runners.export.subject import Sample, SourceModel

MAX_TEXT_BYTES = 64 << 20
# Pillow also claims documents and data files, and gives an EPS file to Ghostscript to run.
_PICTURES = ("AVIF", "BMP", "GIF", "JPEG", "JPEG2000", "PNG", "PPM", "TGA", "TIFF", "WEBP")


def read_samples(path: Path, subject: SourceModel, *, any_shape: bool = False) -> Iterator[Sample]:
    """Yields the samples in a file or folder one at a time, so that more files need no more memory."""
    suffixes = set(SUFFIXES)
    if subject.from_picture:
        suffixes |= {suffix for suffix, kind in Image.registered_extensions().items() if kind in _PICTURES}
    if subject.from_text:
        suffixes.add(".txt")
    files = [path]
    if path.is_dir():
        found = (file for file in path.rglob("*") if file.suffix.lower() in suffixes and file.is_file())
        files = sorted(f for f in found if not any(part.startswith(".") for part in f.relative_to(path).parts))
    count = 0
    for file in files:
        for sample in _read_file(file, subject, any_shape):
            count += 1
            yield sample
    if not count:
        raise InputError(f"{path} holds no samples. This model takes {_accepted(subject)}.")


def write_sample(path: Path, sample: Sample) -> None:
    write_tensors(path, {str(i): to_array(tensor) for i, tensor in enumerate(sample)})


def to_array(tensor: Any) -> Array:
    """Returns the tensor as a numpy array of the same type and shape."""
    flat = tensor.detach().reshape(-1).contiguous().view(torch.uint8).numpy()
    array: Array = flat.view(dtype_of(str(tensor.dtype).removeprefix("torch."))).reshape(tuple(tensor.shape))
    return array


def _accepted(subject: SourceModel) -> str:
    other = "pictures, or " if subject.from_picture else "a .txt file of lines, or " if subject.from_text else ""
    return f"{other}tensors in .npy, .npz or .safetensors files"


def _read_file(path: Path, subject: SourceModel, any_shape: bool) -> Iterator[Sample]:
    read_start(path)
    if is_tensor_file(path):
        yield from _tensor_samples(path, subject, any_shape)
    elif subject.from_picture:
        yield subject.from_picture(_picture(path))
    elif subject.from_text and path.suffix.lower() == ".txt":
        yield from map(subject.from_text, _lines(path))
    else:
        raise InputError(f"{path} is not a kind of sample that this model takes. Give {_accepted(subject)}.")


def _picture(path: Path) -> Any:
    try:
        with Image.open(path, formats=_PICTURES) as stored:
            if stored.mode[0] in "IF":  # Converting would clip it to white, and its range can't be known.
                raise ValueError("it has more than 8 bits of grey")
            return ImageOps.exif_transpose(stored).convert("RGB")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} can't be read as a picture: {error}. Save it as an 8-bit PNG or JPEG.") from error


def _lines(path: Path) -> list[str]:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_TEXT_BYTES >> 20} MiB. A few hundred lines are enough.")
    try:
        text = path.read_text("utf-8-sig")
        if "\0" in text:
            raise UnicodeError
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    return [line.strip() for line in text.split("\n") if line.strip()]


def _tensor_samples(path: Path, subject: SourceModel, any_shape: bool) -> Iterator[Sample]:
    example = subject.example
    arrays = _in_input_order(path, dict(read_tensors(path)), subject)
    columns = []
    for i, (array, like) in enumerate(zip(arrays, example, strict=True)):
        wanted, whole = str(like.dtype).removeprefix("torch."), array.dtype.kind in "biu"
        if whole == like.is_floating_point() or (whole and not np.array_equal(array.astype(wanted), array)):
            raise InputError(
                f"{path} holds {array.dtype} for input {i}, which is {wanted}. Save it as the model gets it."
            )
        stack = array[None] if any_shape and array.ndim == like.ndim else _stacked(array, tuple(like.shape), subject, i)
        if stack is None:
            raise InputError(
                f"{path} has shape {list(array.shape)} for input {i}, which is {list(like.shape)}. "
                "Give that shape, or several such samples along a first axis."
            )
        columns.append(stack)
    if len({len(column) for column in columns}) > 1:
        raise InputError(f"{path} has more samples for one input than for another. Give as many for each.")
    for row in zip(*columns, strict=True):
        sample = [_like(tensor, values) for tensor, values in zip(example, row, strict=True)]
        if any(tensor.isnan().any() or tensor.isposinf().any() for tensor in sample):
            raise InputError(f"{path} holds NaN or infinity, from which no range can be taken. Remove those samples.")
        yield sample


def _in_input_order(path: Path, arrays: dict[str, Array], subject: SourceModel) -> list[Array]:
    count = len(subject.example)
    if len(arrays) == count == 1:
        return list(arrays.values())
    numbers = [str(i) for i in range(count)]
    for names in (numbers, [f"arr_{i}" for i in numbers], list(subject.kwargs)):
        if len(names) == count and set(names) == set(arrays):
            return [arrays[name] for name in names]
    raise InputError(
        f"{path} holds tensors named {', '.join(list(arrays)[:8])}, and the model takes {count}. "
        f"Name them {', '.join(numbers)}, in the order of its inputs."
    )


def _stacked(array: Array, shape: tuple[int, ...], subject: SourceModel, index: int) -> Array | None:
    """Returns the array with samples along its first axis, whether it held one, a stack of them, or one long batch."""

    def fits(sizes: tuple[int, ...]) -> bool:
        return len(sizes) == len(shape) and all(
            size == shape[axis] or 0 < size <= (subject.bounds.get((index, axis)) or 0)
            for axis, size in enumerate(sizes)
        )

    if fits(array.shape):
        return array[None]
    if array.ndim and fits(array.shape[1:]):
        return array
    if shape and fits((1, *array.shape)):
        return array[None, None]
    if array.ndim and shape and fits((shape[0], *array.shape[1:])) and len(array) % shape[0] == 0:
        return array.reshape(-1, shape[0], *array.shape[1:])
    return None


def _like(example: Any, values: Array) -> Any:
    wide = np.array(values, np.float64 if example.is_floating_point() else np.int64, order="C")
    tensor = torch.from_numpy(wide).to(example.dtype)
    return torch.empty_like(example).copy_(tensor) if tensor.shape == example.shape else tensor
