"""What a case put out, and how far that is from what it should have."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fairlap import protocol
from fairlap.formats.dtypes import is_float
from fairlap.formats.tensors import Array, from_memory_order
from fairlap.inference.workload import Inference
from fairlap.measure.inputs.feed import Source
from fairlap.measure.inputs.notation import resolve
from fairlap.outputs.agreement import Constancy, difference
from fairlap.outputs.lists import is_ranking
from fairlap.outputs.stored import Difference, Output
from fairlap.record.model import Method, Slot, counterparts
from fairlap.record.observations import Case
from fairlap.record.store import Record
from fairlap.runtimes.graphs import holds_numbers
from fairlap.samples.collection import printable

MAX_STORED_BYTES = 4 << 20  # Of one case's outputs, in its record.
_MAX_SCORES = 4096


@dataclass(frozen=True)
class Results:
    """A case's outputs on disk. A runner writes texts, maps and sequences as numbers, or leaves them out."""

    method: Method
    workload: Inference

    @property
    def written(self) -> list[int]:
        """Returns the places of the outputs that can be compared."""
        return [place for place, written in enumerate(self.workload.outputs[0].outputs) if written]

    @property
    def places(self) -> list[int]:
        """Returns those of them that the model itself gives as numbers."""
        slots = self.method.outputs
        return [place for place in self.written if slots[place].kind != "tensor" or holds_numbers(slots[place])]

    def values(self, place: int) -> Iterator[Array]:
        """One output, for each sample."""
        return (self._read(place, sample, answer) for sample, answer in enumerate(self.workload.outputs))

    def tokens(self) -> Iterator[Array | None]:
        """Yields each sample's attention mask, where it has one that marks some padding."""
        return (_attention_mask(sample, self.method) for sample in self.workload.feed.samples)

    def from_repeat(self, place: int) -> Difference | None:
        """Returns how one output differed between two inferences on the first sample."""
        if not self.workload.repeat:
            return None
        first, again = next(self.values(place)), self._read(place, len(self.workload.outputs), self.workload.repeat)
        return (
            Difference(identical=True)
            if np.array_equal(first, again)
            else difference([(first, again)], tokens=self.tokens())
        )

    def _read(self, place: int, sample: int, answer: protocol.Outputs) -> Array:
        slot, written = self.method.outputs[place], answer.outputs[place]
        assert written
        data = Path(f"{self.workload.prefix(sample)}{place}").read_bytes()
        values = from_memory_order(data, written.dtype or slot.dtype or "", written.shape, written.dim_order)
        return dequantized(values, slot)


def observe_outputs(case: Case, results: Results, record: Record) -> None:
    room, samples = MAX_STORED_BYTES, results.workload.feed.samples
    unlike_samples = any(sample != samples[0] for sample in samples)
    input_axes = {name for slot in results.method.inputs for name in slot.free_axes.values()}
    for place in results.written:
        slot, shapes, ranked = results.method.outputs[place], set(), True
        digest, non_finite, kept, constancy = hashlib.sha256(), 0, [], Constancy()
        for values in results.values(place):
            digest.update(values.tobytes())
            non_finite += int((~np.isfinite(values)).sum()) if is_float(values.dtype.name) else 0
            constancy.add(values)
            shapes.add(values.shape)
            ranked = ranked and is_ranking(values)
            room -= values.nbytes
            kept += [values] if room >= 0 else []
        first = next(results.values(place))
        dtype = "string" if slot.dtype == "string" else first.dtype.name
        output = Output(dtype=dtype, shape=first.shape, sha256=digest.hexdigest(), non_finite=non_finite)
        output.constant = constancy.found(unlike_samples)
        output.ranked = ranked
        output.resizes = len(shapes) > 1 or slot.bounded or not input_axes.issuperset(slot.free_axes.values())
        # A state that carries over changes the outputs without any randomness.
        output.from_repeat = None if case.settings.get("keep_state") else results.from_repeat(place)
        if room >= 0 and len(shapes) == 1 and not _may_show_samples(case, first):
            stacked = np.stack(kept)
            # .npy has no bfloat16 or float8, and float32 holds them exactly.
            plain = (
                stacked if stacked.dtype.kind in "biuc" or first.dtype.name == "float64" else stacked.astype(np.float32)
            )
            output.values = record.add_array("output", plain)
            masks = [None if m is None or m.shape != first.shape[:-1] else m for m in results.tokens()]
            if any(mask is not None for mask in masks):
                whole = np.ones(first.shape[:-1], bool)
                output.tokens = record.add_array("tokens", np.stack([whole if m is None else m for m in masks]))
        case.outputs.append(output)


def _may_show_samples(case: Case, output: Array) -> bool:
    """A record holds nothing of `--data`. An output may be a sample made over, unless it is a short row of scores."""
    if not case.inputs or not case.inputs.data:
        return False
    sizes = {math.prod(each.shape) for each in case.inputs.timed}
    return output.squeeze().ndim > 1 or output.size > _MAX_SCORES or output.size in sizes


def check_expected(case: Case, results: Results, source: Source, transposed: bool = False) -> None:
    slots = source.method.outputs
    order = counterparts(results.method.outputs, slots)
    for output, place in zip(case.outputs, results.written, strict=True):
        if any(resolve(specs, slots, "output")[order[place]] for specs in source.expected[:1]):
            tensors = (resolve(specs, slots, "output")[order[place]] for specs in source.expected)
            right = (dequantized(tensor.values, slots[order[place]]) for tensor in tensors if tensor)
            output.from_expected = difference(
                zip(right, results.values(place), strict=True), transposed, results.tokens()
            )
            _name_samples(output.from_expected, source)


def check_baseline(
    case: Case, results: Results, baseline: Results, transposed: bool, source: Source | None = None
) -> None:
    if len(results.written) != len(baseline.written):
        mismatch = f"there are {len(results.written)} outputs, not {len(baseline.written)}"
        for output in case.outputs:
            output.from_baseline = Difference(mismatch=mismatch)
        return
    order = counterparts(*([side.method.outputs[place] for place in side.written] for side in (results, baseline)))
    for output, place, other in zip(case.outputs, results.written, order, strict=True):
        pairs = zip(baseline.values(baseline.written[other]), results.values(place), strict=True)
        output.from_baseline = difference(pairs, transposed, baseline.tokens())
        if source:
            _name_samples(output.from_baseline, source)


def _attention_mask(sample: list[dict[str, protocol.Value]], method: Method) -> Array | None:
    """Not every format names its inputs, so a mask is also known as ones and then zeros, beside ids of its shape."""
    for fields in sample:
        index, shape = fields["index"], fields["shape"]
        assert isinstance(index, int) and isinstance(shape, tuple)
        slot = method.inputs[index]
        name = (slot.name or "").lower()
        ids = any(other is not fields and other["shape"] == shape and "int" in str(other["dtype"]) for other in sample)
        if len(shape) == 2 and ids and "pad" not in name and "type" not in name:
            values = from_memory_order(Path(str(fields["file"])).read_bytes(), slot.dtype or "", shape, slot.dim_order)
            used = values == 1
            fits = "attention_mask" in name or bool((used[:, :-1] >= used[:, 1:]).all())
            if fits and (used | (values == 0)).all() and used.any(axis=1).all() and not used.all():
                return np.asarray(used)
    return None


def _name_samples(found: Difference, source: Source) -> None:
    """Gives the worst samples their names, where they came from a folder or from `--data`."""
    names = list(source.names)
    if not names and (files := [i for i, spec in enumerate(source.inputs[0]) if spec != source.inputs[-1][i]]):
        names = [printable(Path(specs[files[0]]).name) for specs in source.inputs]
    for piece in (piece for pieces in found.pieces if names and pieces.by == "sample" for piece in pieces.worst):
        piece.name = names[piece.index]


def dequantized(values: Array, slot: Slot) -> Array:
    if not slot.scale or values.dtype.name != slot.dtype:
        return values
    return np.asarray((values.astype(np.float32) - slot.zero_point) * slot.scale)
