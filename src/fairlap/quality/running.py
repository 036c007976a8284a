"""Runs every sample once on a case's own runner and device, a batch at a time."""

import math
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fairlap import protocol
from fairlap.devices import OpenDevice
from fairlap.errors import MeasureError
from fairlap.formats.dtypes import dtype_of
from fairlap.formats.tensors import Array, to_memory_order
from fairlap.inference.outputs import dequantized as dequantized
from fairlap.measure.launches import Subject, untimed_launch
from fairlap.quality.tasks import Answered
from fairlap.record.model import Method, Slot
from fairlap.samples.batch import Batch, packed, tensor_inputs

_STEP_SECONDS = 2  # Progress is shown, and a hung runner noticed, between steps.
_STEP_OUTPUT_BYTES = 16 << 20


def run_samples(
    subject: Subject, device: OpenDevice, batches: Iterable[Batch], folder: Path
) -> Generator[Answered, None, None]:
    """Yields the outputs for each part of the batches, from one launch. `folder` is for this call's files alone."""
    assert subject.case.method
    with untimed_launch(subject, device) as opened:
        if "each" not in opened.abilities:
            raise MeasureError("this runner can't run a set of samples. Build it again, or score on another device.")
        runner, size = _SampleRunner(opened.talk, device, subject.case.method, folder), 1
        for batch in batches:
            start = 0
            while start < len(batch):
                part, began = slice(start, start + size), device.now()
                rows = batch.rows[part]
                outputs = runner.run(Batch(rows, [values[part] for values in batch.inputs], None))
                fullness = max(
                    (device.now() - began) / _STEP_SECONDS, sum(each.nbytes for each in outputs) / _STEP_OUTPUT_BYTES
                )
                start, size = start + len(rows), max(1, int(len(rows) / max(fullness, 1e-4)))
                yield Answered(rows, rows if batch.labels is None else batch.labels[part], outputs)
        opened.talk.ask("quitting", protocol.Done, "quit")


@dataclass
class _SampleRunner:
    talk: protocol.Conversation
    device: OpenDevice
    method: Method
    folder: Path
    shapes: list[tuple[int, ...]] | None = None
    files: int = 0

    def run(self, batch: Batch) -> list[Array]:
        """Returns each output that is a tensor, with an entry for each sample."""
        if (shapes := [values.shape[1:] for values in batch.inputs]) != self.shapes:
            self.shapes = shapes
            for (index, slot), values in zip(tensor_inputs(self.method).items(), batch.inputs, strict=True):
                fields = {"index": index, "dtype": slot.dtype, "shape": values.shape[1:]}
                with self._file(to_memory_order(values[0], slot.dim_order)) as file:
                    own = self.talk.runner.inputs.get(index, {})
                    self.talk.ask("setting inputs", protocol.Accepted, "input", {**fields, "file": file, **own})
        prefix = self.folder / "output"
        with self._file(packed(batch, self.method)) as file, self.talk.channel.collecting(prefix) as there:
            command: protocol.Fields = {"count": len(batch), "file": file, "prefix": there}
            answer = self.talk.ask("running the samples", protocol.Outputs, "each", command)
        return [
            _read(Path(f"{prefix}{place}"), written, slot, len(batch))
            for place, (written, slot) in enumerate(zip(answer.outputs, self.method.outputs, strict=True))
            if written
        ]

    @contextmanager
    def _file(self, data: bytes | memoryview) -> Iterator[Path]:
        """Each has a new name, since a device knows by its name that it has a file already."""
        self.files += 1
        path, platform = self.folder / f"samples-{self.files}", self.device.platform
        path.write_bytes(data)
        yield path
        if platform.remote and platform.kind in ("computer", "android"):  # A data set would fill a board's disk.
            platform.call(["rm", "-f", platform.stage(path)])
        path.unlink()


def _read(path: Path, written: protocol.Written, slot: Slot, count: int) -> Array:
    values = np.fromfile(path, dtype_of(written.dtype or slot.dtype or ""))
    path.unlink()
    if values.size != count * math.prod(written.shape):
        raise MeasureError("the runner didn't write an output for each sample. Check that the disk has room.")
    order = written.dim_order or tuple(range(len(written.shape)))
    stored = values.reshape(count, *(written.shape[axis] for axis in order))
    values = dequantized(stored.transpose(0, *(order.index(axis) + 1 for axis in range(len(order)))), slot)
    return values if values.dtype.kind in "biu" or values.itemsize >= 4 else values.astype(np.float32)
