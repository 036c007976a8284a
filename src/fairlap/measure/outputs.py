"""What a case put out, and how far that is from what it should have."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fairlap.formats.dtypes import is_float
from fairlap.formats.tensors import Array, from_memory_order
from fairlap.measure.inference import Inference
from fairlap.measure.inputs import Source
from fairlap.measure.specs import resolve
from fairlap.record.model import Method
from fairlap.record.observations import Case, Difference, Output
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
            yield (np.asarray((values.astype(np.float32) - slot.zero_point) * slot.scale) if slot.scale else values)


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


def check_expected(case: Case, results: Results, source: Source) -> None:
    for output, place in zip(case.outputs, results.places, strict=True):
        expected = [resolve(specs, results.method.outputs, "output")[place] for specs in source.expected[:1]]
        if any(expected):
            tensors = (resolve(specs, results.method.outputs, "output")[place] for specs in source.expected)
            right = (tensor.values for tensor in tensors if tensor)
            output.from_expected = difference(zip(right, results.values(place), strict=True))


def check_baseline(case: Case, results: Results, baseline: Results, transposed: bool) -> None:
    if len(results.places) != len(baseline.places):
        mismatch = f"there are {len(results.places)} outputs, not {len(baseline.places)}"
        for output in case.outputs:
            output.from_baseline = Difference(mismatch=mismatch)
        return
    for output, place, base_place in zip(case.outputs, results.places, baseline.places, strict=True):
        pairs = zip(baseline.values(base_place), results.values(place), strict=True)
        output.from_baseline = difference((a, _laid_out_like(a, b) if transposed else b) for a, b in pairs)


def _laid_out_like(right: Array, actual: Array) -> Array:
    """A model that takes its images in the other layout gives them back in it too."""
    if actual.ndim != 4 or actual.shape == right.shape:
        return actual
    turned = (actual.transpose(order) for order in ((0, 2, 3, 1), (0, 3, 1, 2)))
    return next((candidate for candidate in turned if candidate.shape == right.shape), actual)
