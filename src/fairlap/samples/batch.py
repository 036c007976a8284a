"""Samples that are ready for one method, and the bytes in which its runner takes them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairlap.formats.tensors import Array
from fairlap.record.model import Method, Slot


@dataclass(frozen=True)
class Batch:
    """Samples of one shape. Every array has one entry for each along its first axis."""

    rows: Array  # Their places in the source. Two models get the same rows, but not always in the same order.
    inputs: Sequence[Array]  # For each tensor input in index order, in its dtype: [samples, *shape of one inference].
    labels: Array | None  # Class indices as int64, numbers as float64, or a mask or other array for each sample.

    def __len__(self) -> int:
        return len(self.rows)


def tensor_inputs(method: Method) -> dict[int, Slot]:
    """Returns the inputs that samples fill, by their index."""
    return {index: slot for index, slot in enumerate(method.inputs) if slot.kind == "tensor"}


def packed(batch: Batch, method: Method) -> memoryview:
    """Returns the file that the runner's `each` takes: sample after sample, each with its inputs in index order."""
    parts = []
    for values, slot in zip(batch.inputs, tensor_inputs(method).values(), strict=True):
        laid_out = values.transpose(0, *(axis + 1 for axis in slot.dim_order)) if slot.dim_order else values
        parts.append(np.ascontiguousarray(laid_out).reshape(len(batch), -1).view(np.uint8))
    return (parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)).reshape(-1).data
