"""Writes the winner into the user's folder, with the samples that calibrated it and the command that rebuilds it."""

import shlex
import shutil
from itertools import islice
from pathlib import Path

import numpy as np

from fairlap.exporting.command import staging_in
from fairlap.exporting.job import SUFFIXES
from fairlap.exporting.publishing import check_names, publish
from fairlap.formats.tensors import write_tensors
from fairlap.samples.reader import SampleStream
from fairlap.spec.values import as_list
from fairlap.tuning.report import Variant
from fairlap.tuning.request import Request
from fairlap.tuning.workshop import PLAIN, Workshop

_CALIBRATION = ".calibration.safetensors"
_CALIBRATION_BYTES = 256 << 20
_FLAGS = {"rewrites": "--rewrite", "keep_float": "--keep-float"}


def check_folder(request: Request) -> None:
    """Refuses now if a winner in any format would replace a file of the user's."""
    for to in {PLAIN.to, *request.formats}:
        check_names(request.folder / f"{request.name}{SUFFIXES[to]}")


def write_calibration(stream: SampleStream, path: Path) -> int:
    """Writes the samples as the model takes them, so that every converter gets the same. Returns how many there are."""
    samples = ([values[place] for values in batch.inputs] for batch in stream for place in range(len(batch)))
    first = next(samples)
    most = max(2, _CALIBRATION_BYTES // max(1, sum(each.nbytes for each in first)))
    alike = (sample for sample in samples if [each.shape for each in sample] == [each.shape for each in first])
    chosen = [first, *islice(alike, most - 1)]
    write_tensors(path, {str(index): np.stack(values) for index, values in enumerate(zip(*chosen, strict=True))})
    return len(chosen)


def publish_winner(request: Request, workshop: Workshop, winner: Variant) -> tuple[list[Path], str]:
    """Returns the files that it wrote, with the model's first, and the command that rebuilds them."""
    model = workshop.model(winner)
    with staging_in(request.folder) as staging:
        for path in model.parent.iterdir():
            shutil.copyfile(path, staging / path.name)
        if winner.quantize == "int8" and workshop.calibration:
            shutil.copyfile(workshop.calibration, staging / f"{request.name}{_CALIBRATION}")
        files = publish(staging / model.name, request.folder)
    calibration = next((path for path in files if path.name.endswith(_CALIBRATION)), None)
    words = ["fairlap", "export", request.source, "-o", str(request.folder)]
    for name, values in workshop.options(winner, calibration).items():
        words += (word for value in as_list(values) for word in (_FLAGS.get(name, f"--{name}"), str(value)))
    return files, shlex.join(words)
