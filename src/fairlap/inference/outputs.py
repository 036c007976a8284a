"""What a case put out, and how far that is from what it should have."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fairlap.formats.dtypes import is_float
from fairlap.formats.tensors import Array, from_memory_order
from fairlap.inference.workload import Inference
from fairlap.measure.inputs.feed import Source
from fairlap.measure.inputs.notation import resolve
from fairlap.outputs.stored import Difference, Output
from fairlap.record.model import Method, Slot, counterparts
from fairlap.record.observations import Case
from fairlap.record.store import Record
from fairlap.stats.agreement import difference

MAX_STORED_BYTES = 4 << 20  # Of one case's outputs, in its record.


@dataclass(frozen=True)
class Results:
    """A case's outputs on disk. Those that aren't numbers are left out."""

    method: Method
    workload: Inference

    @property
    def places(self) -> list[int]:
        return [place for place, written in enumerate(self.workload.outputs[0].outputs) if written]

    def values(self, place: int) -> Iterator[Array]:
        """One output, for each sample."""
        slot = self.method.outputs[place]
        for sample, answer in enumerate(self.workload.outputs):
            written = answer.outputs[place]
            assert written
            data = Path(f"{self.workload.prefix(sample)}{place}").read_bytes()
            values = from_memory_order(data, written.dtype or slot.dtype or "", written.shape, written.dim_order)
            yield _dequantized(values, slot)


def observe_outputs(case: Case, results: Results, record: Record) -> None:
    room = MAX_STORED_BYTES
    for place in results.places:
        digest, non_finite, kept = hashlib.sha256(), 0, []
        for values in results.values(place):
            digest.update(values.tobytes())
            non_finite += int((~np.isfinite(values)).sum()) if is_float(values.dtype.name) else 0
            room -= values.nbytes
            kept += [values] if room >= 0 else []
        first = next(results.values(place))
        output = Output(dtype=first.dtype.name, shape=first.shape, sha256=digest.hexdigest(), non_finite=non_finite)
        if room >= 0 and all(values.shape == first.shape for values in kept):
            stacked = np.stack(kept)
            # .npy has no bfloat16 or float8, and float32 holds them exactly.
            plain = (
                stacked if stacked.dtype.kind in "biuc" or first.dtype.name == "float64" else stacked.astype(np.float32)
            )
            output.values = record.add_array("output", plain)
        case.outputs.append(output)


def check_expected(case: Case, results: Results, source: Source, transposed: bool = False) -> None:
    slots = source.method.outputs
    order = counterparts(results.method.outputs, slots)
    for output, place in zip(case.outputs, results.places, strict=True):
        if any(resolve(specs, slots, "output")[order[place]] for specs in source.expected[:1]):
            tensors = (resolve(specs, slots, "output")[order[place]] for specs in source.expected)
            right = (_dequantized(tensor.values, slots[order[place]]) for tensor in tensors if tensor)
            output.from_expected = difference(zip(right, results.values(place), strict=True), transposed)


def check_baseline(case: Case, results: Results, baseline: Results, transposed: bool) -> None:
    if len(results.places) != len(baseline.places):
        mismatch = f"there are {len(results.places)} outputs, not {len(baseline.places)}"
        for output in case.outputs:
            output.from_baseline = Difference(mismatch=mismatch)
        return
    order = counterparts(*([side.method.outputs[place] for place in side.places] for side in (results, baseline)))
    for output, place, other in zip(case.outputs, results.places, order, strict=True):
        pairs = zip(baseline.values(baseline.places[other]), results.values(place), strict=True)
        output.from_baseline = difference(pairs, transposed)


def _dequantized(values: Array, slot: Slot) -> Array:
    if not slot.scale or values.dtype.name != slot.dtype:
        return values
    return np.asarray((values.astype(np.float32) - slot.zero_point) * slot.scale)
