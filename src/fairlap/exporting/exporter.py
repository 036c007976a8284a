"""Runs the exporting processes, and turns their failures into errors."""

import contextlib
import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

import msgspec
from msgspec.structs import replace

from fairlap.errors import InputError, MeasureError
from fairlap.exporting.job import (
    ExportDone,
    ExportEnded,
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
Exporter = Callable[[ExportJob, Progress, Callable[[str], None]], ExportDone]
# OpenMP's idle threads spin for milliseconds, on the CPUs that the other exports need. Fewer threads would do as well,
# but their sums round differently, so that a plain `export` might not give the same file.
_SIDE_BY_SIDE = {"OMP_WAIT_POLICY": "PASSIVE", "GOMP_SPINCOUNT": "10000"}


def run_exporter(job: ExportJob, progress: Progress, notify: Callable[[str], None]) -> ExportDone:
    """Returns what the exporting process made of the job. No process of its own outlives this call."""
    with contextlib.closing(_Process(_python_for(job), {})) as process:
        return process.run(job, progress, notify)


class Exporters:
    """Exporting processes for the variants of one model, which import the converters once and share their work."""

    def __init__(self, folder: Path) -> None:
        """The float conversions, each as large as the model, are kept inside the folder until `close`."""
        self._idle: defaultdict[str, list[_Process]] = defaultdict(list)  # By their Python.
        self._conversions = tempfile.TemporaryDirectory(dir=folder)

    def run(self, job: ExportJob, progress: Progress, notify: Callable[[str], None]) -> ExportDone:
        """Returns what was made of the job. Several threads may call this at once."""
        python = _python_for(job)
        process = self._take(python)
        try:
            return process.run(replace(job, conversions=self._conversions.name), progress, notify)
        finally:
            if process.is_idle():
                self._idle[python].append(process)
            else:
                process.close()

    def close(self) -> None:
        """Ends the processes. No job may still be running."""
        while self._idle:
            for process in self._idle.popitem()[1]:
                process.close()
        self._conversions.cleanup()

    def _take(self, python: str) -> "_Process":
        with contextlib.suppress(IndexError):
            while not (process := self._idle[python].pop()).is_idle():  # A lack of memory may have ended it.
                process.close()
            return process
        return _Process(python, _SIDE_BY_SIDE)


class _Process:
    def __init__(self, python: str, defaults: dict[str, str]) -> None:
        # Lowering calls flatc, which is installed beside Python and may not be on the PATH.
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
        with contextlib.ExitStack() as held:
            scratch = held.enter_context(tempfile.TemporaryDirectory(prefix="fairlap-"))
            self._log = held.enter_context(tempfile.TemporaryFile(buffering=0))
            self._child = held.enter_context(
                subprocess.Popen(
                    [python, "-P", "-m", "fairlap.runners.export"],
                    stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log, bufsize=0,
                    env=defaults | os.environ | {"PATH": path, "TMPDIR": scratch, "ORT_DISABLE_TELEMETRY": "1"},
                    start_new_session=True,
                )
            )  # fmt: skip
            self._waiting, self._held = False, held.pop_all()

    def run(self, job: ExportJob, progress: Progress, notify: Callable[[str], None]) -> ExportDone:
        child, doing, since = self._child, "Starting", time.monotonic()
        code: int | None = None
        outcome: ExportDone | InputError | None = None
        assert child.stdin and child.stdout
        self._waiting = False
        self._log.truncate(self._log.seek(0))
        child.stdin.write(msgspec.json.encode(job) + b"\n")
        for event in _events(child, child.stdout):
            match event:
                case ExportEnded():
                    code, self._waiting = event.code, True
                    break
                case ExportDone():
                    outcome = event
                case ExportRefused(message):
                    outcome = InputError(message)
                case ExportFailed(error):
                    source = f"{job.source}:{job.function}" if job.function else job.source
                    advice = _ADVICE.get(doing, "")
                    outcome = InputError(f"{source} can't be exported. {doing} failed with {error}\n{advice}".strip())
                case ExportNotice(text):
                    notify(text)
                case ExportStep():
                    doing, since = event.doing, time.monotonic()
            minutes = int(time.monotonic() - since) // 60
            progress(f"{doing} ({minutes} min so far)" if minutes else doing, None)
        if isinstance(outcome, ExportDone):
            return outcome
        raise outcome or MeasureError(_crash(child.wait() if code is None else code, doing, self._log))

    def is_idle(self) -> bool:
        return self._waiting and self._child.poll() is None

    def close(self) -> None:
        with self._held, contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child.pid, signal.SIGKILL)


def _python_for(job: ExportJob) -> str:
    return str(litert_python()) if job.to == "litert" else sys.executable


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
