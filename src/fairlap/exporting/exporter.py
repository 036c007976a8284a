"""Runs the exporting process, and turns its failures into errors."""

import contextlib
import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

import msgspec

from fairlap.errors import InputError, MeasureError
from fairlap.exporting.job import (
    ExportDone,
    ExportEvent,
    ExportFailed,
    ExportJob,
    ExportNotice,
    ExportRefused,
    ExportStep,
)
from fairlap.exporting.litert_environment import litert_python
from fairlap.spec.keywords import Progress

_ADVICE = {
    "Loading the model": "Check that it loads in plain PyTorch.",
    "Running the model in PyTorch": "Check that the model takes the example inputs, at every size asked for.",
    "Tracing": "torch.export can't follow Python code that depends on a tensor's values, nor make an axis "
    "dynamic that the code fixes. torch.export.draft_export lists each such place.",
    "Quantizing": "Try another --quantize, or other calibration samples.",
    "Lowering": "ExecuTorch or XNNPACK lacks something that the model uses. Try --no-delegate, or replace it.",
    "Converting": "The converter lacks something that the model uses. Try another --to, or replace it.",
}


def run_exporter(job: ExportJob, progress: Progress, notify: Callable[[str], None]) -> ExportDone:
    """Returns what the exporting process made of the job. No process of its own outlives this call."""
    # Lowering calls flatc, which is installed beside Python and may not be on the PATH.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
    python = litert_python() if job.to == "litert" else sys.executable
    with (
        tempfile.TemporaryDirectory(prefix="fairlap-") as scratch,
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            [python, "-P", "-m", "fairlap.runners.export"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, bufsize=0,
            env=os.environ | {"PATH": path, "TMPDIR": scratch, "ORT_DISABLE_TELEMETRY": "1"},
            start_new_session=True,
        ) as child,
    ):  # fmt: skip
        assert child.stdin and child.stdout
        doing, since = "Starting", time.monotonic()
        try:
            child.stdin.write(msgspec.json.encode(job) + b"\n")
            for event in _events(child, child.stdout):
                match event:
                    case ExportDone():
                        return event
                    case ExportRefused(message):
                        raise InputError(message)
                    case ExportFailed(error):
                        source = f"{job.source}:{job.function}" if job.function else job.source
                        advice = _ADVICE.get(doing, "")
                        raise InputError(f"{source} can't be exported. {doing} failed with {error}\n{advice}".strip())
                    case ExportNotice(text):
                        notify(text)
                    case ExportStep():
                        doing, since = event.doing, time.monotonic()
                minutes = int(time.monotonic() - since) // 60
                progress(f"{doing} ({minutes} min so far)" if minutes else doing, None)
            raise MeasureError(_crash(child.wait(), doing, log))
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)


def _events(child: subprocess.Popen[bytes], channel: IO[bytes]) -> Iterator[ExportEvent | None]:
    """Yields the process's events, and None for each second of silence."""
    while True:
        if select.select([channel], [], [], 1)[0]:
            if not (line := channel.readline()):
                return
            if line.startswith(b'{"type":'):  # Start-up hooks can print before the process takes stdout.
                yield msgspec.json.decode(line, type=ExportEvent)
        elif child.poll() is None:
            yield None
        else:  # A worker that the model's code forked still holds the pipe.
            return


def _crash(code: int, doing: str, log: IO[bytes]) -> str:
    how = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with code {code}"
    cause = " The machine has probably run out of memory." if code == -signal.SIGKILL else ""
    log.seek(max(0, log.seek(0, os.SEEK_END) - 2000))
    tail = "\n".join(log.read().decode(errors="replace").splitlines()[-8:])
    return f"The exporting process {how} at the step '{doing}'.{cause} Its log ends:\n{tail}"
