"""The inputs of a case: chosen, checked against the method, and written as the bytes that a runner reads."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fairlap.errors import InputError
from fairlap.formats.companions import find_companion
from fairlap.formats.tensors import Array, to_memory_order
from fairlap.measure.inputs.folders import folders_among, skipped_in, unmatched
from fairlap.measure.inputs.notation import Tensor, describe, misfit, resolve, samples_of
from fairlap.measure.inputs.pairing import shared_generators
from fairlap.measure.inputs.stored import Input, Inputs
from fairlap.protocol import Value
from fairlap.record.files import describe_file
from fairlap.record.model import Method, Slot, counterparts, layouts
from fairlap.record.observations import File
from fairlap.runtimes import runtime_for
from fairlap.samples.fitting import quantized

Sample = list[Tensor | None]
_MAIN_METHODS = ("forward", "main", "serving_default")


@dataclass(frozen=True)
class Source:
    """Inputs and their right outputs, as specs for one method. Samples are read one at a time."""

    method: Method
    inputs: list[list[str]]
    expected: list[list[str]]
    seed: int
    examples: bool = False  # They came with the model, and may be random.
    defaults: bool = False  # Nobody gave any, so fairlap chose them.
    folders: tuple[Path, ...] = ()  # Of inputs and of expected outputs.
    names: tuple[str, ...] = ()  # Of the samples, where `--data` gave them in place of specs.

    def samples(self) -> Iterator[Sample]:
        return (resolve(specs, self.method.inputs, "input", self.seed) for specs in self.inputs)


@dataclass(frozen=True)
class Lender:
    """A method that was measured earlier, with the generators of its inputs. Others take them where they fit."""

    method: Method
    inputs: Sequence[str]


@dataclass(frozen=True)
class Feed:
    """For each sample, the fields of its `input` commands."""

    samples: list[list[dict[str, Value]]]
    inputs: Inputs
    files: list[File]


def choose_source(
    model: Path, method: Method, inputs: Sequence[str], expect: Sequence[str], seed: int, others: Sequence[Method] = ()
) -> Source:
    """`others` are to take the same inputs."""
    defaults = not inputs
    examples = None if inputs else find_companion(model, "inputs")
    # They are for the model's main method, or its only one.
    if examples and method.name not in _MAIN_METHODS and len(runtime_for(model).describe(model).methods) > 1:
        examples = None
    if examples:
        expected = find_companion(model, "expected")
        inputs, expect = [str(examples)], expect or ([str(expected)] if expected else [])
    elif not inputs:
        inputs = shared_generators(method, others)
    expected_samples, folders = samples_of(expect) if expect else [], folders_among([*inputs, *expect])
    source = Source(
        method, samples_of(inputs), expected_samples, seed, bool(examples), defaults, tuple(map(Path, folders))
    )
    if source.expected and len(source.expected) != len(source.inputs):
        raise InputError(
            f"there are {len(source.inputs)} samples of inputs and {len(source.expected)} of expected outputs. "
            "Give --expect a folder with one file for each sample."
        )
    return source


def write_feed(source: Source, method: Method, folder: Path, lent: bool = False) -> Feed:
    """`lent` inputs are another method's, and are put in this one's order and layout."""
    return write_samples(source.samples(), source, method, folder, lent)


def write_samples(
    given: Iterable[Sequence[Tensor | None]], source: Source, method: Method, folder: Path, lent: bool = False
) -> Feed:
    """Returns the feed of samples that are in the order of the source's method."""
    places = [index for index, slot in enumerate(method.inputs) if slot.kind == "tensor"]
    lenders = [slot for slot in source.method.inputs if slot.kind == "tensor"]
    order = counterparts([method.inputs[index] for index in places], lenders)
    digest, transposed = hashlib.sha256(), False
    samples: list[list[dict[str, Value]]] = []
    timed: list[Input] = []
    paths: dict[Path, None] = {}
    works: set[tuple[object, ...]] = set()
    for sample in given:
        tensors = [tensor for tensor in sample if tensor]
        if len(tensors) != len(places):
            raise InputError(f"it takes {len(places)} tensors, not {len(tensors)}.")
        commands: list[dict[str, Value]] = []
        for tensor in tensors:
            digest.update(describe(tensor.values).encode() + tensor.values.tobytes())
        for index, tensor in zip(places, (tensors[place] for place in order), strict=True):
            slot = method.inputs[index]
            values = _other_width(tensor.values, slot)
            values = _other_layout(values, slot) if lent else values
            if problem := misfit(values, slot):
                raise InputError(f"input {index} is {slot}, and {tensor.source} is {describe(values)}: {problem}")
            transposed |= values.shape != tensor.values.shape
            data = to_memory_order(quantized(values, slot), slot.dim_order)
            path = folder / hashlib.sha256(data).hexdigest()
            path.write_bytes(data)
            commands.append({"index": index, "dtype": slot.dtype, "shape": values.shape, "file": path})
            works.add((index, values.shape, path if slot.decides_work else None))
            if not samples:
                timed.append(_timed(tensor, slot, values.shape, source.defaults))
                paths |= {tensor.path: None} if tensor.path else {}
        samples.append(commands)
    generated = source.examples or (bool(places) and not paths)
    inputs = Inputs(
        timed=timed,
        generated=generated,
        sha256=digest.hexdigest(),
        samples=len(samples),
        transposed=transposed,
        uneven=len(works) > len(places),
        skipped=[rest for folder in source.folders if (rest := skipped_in(folder))],
        unmatched=unmatched(source.folders),
    )
    return Feed(samples, inputs, [describe_file("input", path) for path in paths])


def _timed(tensor: Tensor, slot: Slot, shape: tuple[int, ...], defaults: bool) -> Input:
    assumed = tensor.assumed_axes
    if shape != tensor.values.shape or not (slot.free_axes or slot.bounded):  # They were another model's axes.
        assumed = tuple(axis for axis in slot.free_axes if assumed and shape[axis] > 1)
    return Input(
        source=tensor.source,
        dtype=slot.dtype or "",
        shape=shape,
        made_up_work=slot.decides_work and (defaults or tensor.made_up),
        assumed_axes=assumed,
    )


def _other_width(values: Array, slot: Slot) -> Array:
    """Tokenizers give int64 ids, and converters for LiteRT turn such inputs into int32."""
    if slot.scale or {values.dtype.name, slot.dtype} != {"int32", "int64"}:
        return values
    converted = values.astype(slot.dtype)
    return converted if np.array_equal(converted, values) else values


def _other_layout(values: Array, slot: Slot) -> Array:
    """NCHW as NHWC or the reverse, where that and nothing else makes the values fit."""
    turned = map(values.transpose, layouts(values.ndim))
    return next((candidate for candidate in turned if not misfit(candidate, slot)), values)
