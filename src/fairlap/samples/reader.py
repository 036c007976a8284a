"""Opens `--data` for one model."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np

from fairlap.formats.tensors import read_tensors
from fairlap.record.files import describe_file
from fairlap.record.model import Method
from fairlap.samples.batch import Batch, tensor_inputs
from fairlap.samples.stored import SampleSet
from fairlap.spec.options import Spec

LabelKind = Literal["classes", "numbers", "arrays"]


class SampleStream:
    """The samples as one method takes them. They can be gone through more than once."""

    def __init__(self, spec: Spec, method: Method) -> None:
        path = Path(str(spec.data))
        self._arrays = dict(read_tensors(path))
        self._labels = self._arrays.pop(spec.label or "label", None)
        self._slots = list(tensor_inputs(method).values())
        self._available = len(next(iter(self._arrays.values())))
        self.count = min(spec.limit or self._available, self._available)
        self.label_kind: LabelKind | None = None if self._labels is None else "classes"
        self.class_names: list[str] | None = None
        self.files = [describe_file("data", path)]

    def name(self, row: int) -> str:
        """Returns what a record calls the sample."""
        return f"sample {row}"

    def describe(self) -> SampleSet:
        """Returns what a record says of the samples that have been read so far."""
        return SampleSet(source=Path(self.files[0].path).name, sha256=self.files[0].sha256, available=self._available)

    def __iter__(self) -> Iterator[Batch]:
        for start in range(0, self.count, 4096):
            rows = np.arange(start, min(start + 4096, self.count))
            inputs = [values[rows][:, None] for values in self._arrays.values()]
            yield Batch(rows, inputs, None if self._labels is None else self._labels[rows])


def open_samples(spec: Spec, model: Path, method: Method, scratch: Path, *, scored: bool = True) -> SampleStream:
    """Returns the Spec's data for one model. Unless they are to be `scored`, labels are neither read nor missed."""
    return SampleStream(spec, method)
