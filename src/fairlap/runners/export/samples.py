"""The user's example and calibration samples as tensors, through the reader that every command uses."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from msgspec import structs

from fairlap.errors import InputError
from fairlap.exporting.job import ExportJob, ExportNotice, Send
from fairlap.formats.dtypes import dtype_of
from fairlap.formats.stacks import open_stacks
from fairlap.formats.tensors import Array, write_tensors
from fairlap.record.model import Method, Slot
from fairlap.runners.export.subject import Sample, SourceModel
from fairlap.samples.fitting import assign
from fairlap.samples.media import kind_of
from fairlap.samples.reader import SampleStream
from fairlap.samples.recipes import Recipe, given_recipe
from fairlap.samples.sources import files_of_data


def recipe_for(job: ExportJob, subject: SourceModel) -> Recipe:
    """Returns the preprocessing that the job names, or else the model's own, with the names of its inputs."""
    own = structs.replace(subject.preprocessing, inputs=subject.input_names())
    return given_recipe(job.preprocess, own) if job.preprocess else Recipe(own, job.source)


def use_example(job: ExportJob, subject: SourceModel, recipe: Recipe, send: Send) -> None:
    """Puts the first sample of the job's example, if it has one, in place of the model's own inputs."""
    if job.example:
        first = next(read_samples(Path(job.example), job, subject, recipe, send, any_shape=True))
        subject.args, subject.kwargs = subject.arguments(first)


def read_samples(
    path: Path, job: ExportJob, subject: SourceModel, recipe: Recipe, send: Send, *, any_shape: bool = False
) -> Iterator[Sample]:
    """Yields the samples in a file or folder one at a time, so that more files need no more memory."""
    if subject.feeder:
        encoder = subject.feeder.model
        for sample in read_samples(path, job, encoder, recipe_for(job, encoder), send, any_shape=any_shape):
            if any_shape:  # Later samples must fit the new example.
                encoder.args, encoder.kwargs = encoder.arguments(sample)
            yield from subject.feeder.steps(sample)
        return
    files = files_of_data(path)
    kinds = set(map(kind_of, files))
    if path.is_dir() and kinds == {"texts"} and all(file.parent == path for file in files):
        for file in files:  # Each holds lines, as it would if it were given alone.
            yield from read_samples(file, job, subject, recipe, send)
        return
    if "pictures" in kinds and subject.from_picture and not recipe.function and not recipe.steps.has_steps:
        recipe = replace(recipe, function=subject.from_picture)
    # Texts are padded to the example's length, which is within any bound.
    slots = _slots(subject, varying="tensors" in kinds or not recipe.steps.text)
    if any_shape and "tensors" in kinds and not recipe.function:
        slots = _shaped_as(next(file for file in files if kind_of(file) == "tensors"), slots)
    elif any_shape and "sounds" in kinds and subject.takes_any_length:
        slots = [structs.replace(slot, free_axes={1: "?"}) for slot in slots]
    method = Method(name="forward", inputs=slots, outputs=[])
    limit = None if any_shape else job.limit
    stream = SampleStream(
        path, recipe, job.source, method, Path(job.folder), label=job.label, limit=limit, scored=False
    )
    if any_shape:
        stream.keep(1)
    for batch in stream:
        for row, *arrays in zip(batch.rows, *batch.inputs, strict=True):
            sample = list(map(_like, subject.example, arrays))
            if any(tensor.isnan().any() or tensor.isposinf().any() for tensor in sample):
                raise InputError(
                    f"{path} holds NaN or infinity in {stream.name(row)}, from which no range can be taken. "
                    "Remove those samples."
                )
            if any(sample[i].shape[axis] > (bound or np.inf) for (i, axis), bound in subject.bounds.items()):
                raise InputError(f"In {path}, {stream.name(row)} is larger than --dynamic allows. Raise the bound.")
            yield sample
    for note in stream.describe().notes:
        send(ExportNotice(f"{path}: {note}"))


def _slots(subject: SourceModel, varying: bool) -> list[Slot]:
    names, slots = subject.input_names(), []
    for index, tensor in enumerate(subject.example):
        free = {axis: "?" for place, axis in subject.bounds if place == index and varying}
        dtype = str(tensor.dtype).removeprefix("torch.")
        slots.append(Slot(name=names[index] if names else None, dtype=dtype, shape=tuple(tensor.shape), free_axes=free))
    return slots


def _shaped_as(file: Path, slots: list[Slot]) -> list[Slot]:
    """An example's tensor with as many axes as its input sets that input's shape."""
    stacks = open_stacks(file)
    shapes = [stacks[name].shape for name in assign(stacks, slots, file)]
    return [
        structs.replace(slot, shape=shape, free_axes={}) if len(shape) == len(slot.shape or ()) else slot
        for slot, shape in zip(slots, shapes, strict=True)
    ]


def write_sample(path: Path, sample: Sample) -> None:
    write_tensors(path, {str(i): to_array(tensor) for i, tensor in enumerate(sample)})


def to_array(tensor: Any) -> Array:
    """Returns the tensor as a numpy array of the same type and shape."""
    flat = tensor.detach().reshape(-1).contiguous().view(torch.uint8).numpy()
    array: Array = flat.view(dtype_of(str(tensor.dtype).removeprefix("torch."))).reshape(tuple(tensor.shape))
    return array


def _like(example: Any, values: Array) -> Any:
    wide = np.array(values, np.float64 if example.is_floating_point() else np.int64, order="C")
    tensor = torch.from_numpy(wide).to(example.dtype)
    return torch.empty_like(example).copy_(tensor) if tensor.shape == example.shape else tensor
