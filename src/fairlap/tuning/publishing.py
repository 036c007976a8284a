"""Writes the winner into the user's folder, with the samples that calibrated it and the command that rebuilds it."""

import shlex
import shutil
from pathlib import Path

from fairlap.exporting.command import staging_in
from fairlap.exporting.job import SUFFIXES
from fairlap.exporting.publishing import check_every_name, publish
from fairlap.spec.values import as_list
from fairlap.tuning.report import Variant
from fairlap.tuning.request import Request
from fairlap.tuning.workshop import PLAIN, Workshop

_CALIBRATION = ".calibration.safetensors"
_SOURCE = ".source.pt2"
_FLAGS = {"rewrites": "--rewrite"}


def check_folder(request: Request) -> None:
    """Refuses now if a winner in any format would replace a file of the user's."""
    for to in {PLAIN.to, *request.formats}:
        check_every_name(request.folder / f"{request.name}{SUFFIXES[to]}", [_CALIBRATION, _SOURCE])


def publish_winner(request: Request, workshop: Workshop, winner: Variant, traced: bool) -> tuple[list[Path], str]:
    """Returns the files that it wrote, with the model's first, and the command that rebuilds them.

    A source that was `traced` from a module is in a file of fairlap's own, so that is written too.
    """
    model = workshop.model(winner)
    with staging_in(request.folder) as staging:
        for path in model.parent.iterdir():
            shutil.copyfile(path, staging / path.name)
        if winner.quantize == "int8" and workshop.calibration:
            shutil.copyfile(workshop.calibration, staging / f"{request.name}{_CALIBRATION}")
        if traced:
            shutil.copyfile(request.source, staging / f"{request.name}{_SOURCE}")
        files = publish(staging / model.name, request.folder)
    calibration = next((path for path in files if path.name.endswith(_CALIBRATION)), None)
    source = next((str(path) for path in files if path.name.endswith(_SOURCE)), request.source)
    words = ["fairlap", "export", source, "-o", str(request.folder)]
    for name, values in workshop.options(winner, calibration).items():
        words += (
            word for value in as_list(values) for word in (_FLAGS.get(name, f"--{name.replace('_', '-')}"), str(value))
        )
    return files, shlex.join(words)
