"""The function behind `devices --check`."""

import tempfile
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from fairlap.checkup import steps
from fairlap.checkup.bug_report import BUG_REPORT, folders_of, render_bug_report
from fairlap.checkup.document import CheckupResult
from fairlap.checkup.report import CheckupStep
from fairlap.devices import KINDS, open_device
from fairlap.devices.names import names_of
from fairlap.errors import FairlapError, InputError, MeasureError
from fairlap.reports import EXIT_CODES, worst_exit_code
from fairlap.spec.keywords import Progress, silent
from fairlap.spec.options import Spec
from fairlap.spec.values import StrPath
from fairlap.view.result import delivering

SECONDS = 30
DEFAULT_FILE = "fairlap-check.json"
STEPS: dict[str, Callable[[steps.Checkup], steps.Finding]] = {
    "connect": steps.connect,
    "stage": steps.stage,
    "launch": steps.start,
    "outputs": steps.outputs,
    "sensors": steps.sensors,
    "compare": steps.compare,
}
_PACKAGE = Path(__file__).parents[1]


def check_device(
    device: str = "local",
    *,
    save: StrPath | None = None,
    runtime: StrPath | None = None,
    time: float | None = None,
    timeout: float | None = None,
    progress: Progress = silent,
) -> CheckupResult:
    """Returns how each step of a measurement went on the device, and the smallest change that it can resolve.

    A step that fails is in the result, and is not raised. The file for a bug report goes to `save`, by default
    fairlap-check.json. `time` is the seconds for a model against itself, by default 30.
    """
    options = {"device": device, "save": save, "runtimes": runtime, "time": time, "timeout": timeout, "threads": 1}
    spec = Spec.of("compare", (), options | {"time": SECONDS if time is None else time})
    kind, path = spec.device.partition(":")[0], spec.save or Path(DEFAULT_FILE)
    if kind not in KINDS:
        open_device(spec.device)  # It refuses the name, and a slip of the hand needs no bug report.
    BUG_REPORT.check(path)
    result = CheckupResult(kind=kind, exit_code=0, steps=[], warnings=[])
    with tempfile.TemporaryDirectory(prefix="fairlap-") as scratch, ExitStack() as connection, ExitStack() as turn:
        private = names_of(spec.device) | folders_of(spec.runtimes)
        checkup = steps.Checkup(spec, result, progress, Path(scratch), connection, turn, private)
        _take_steps(checkup)
    with delivering(path, result.warnings):
        BUG_REPORT.write(path, render_bug_report(result, checkup.private))
        result.bug_report = str(path)
    result.exit_code = result.exit_code if result.bug_report else InputError.exit_code
    return result


def _take_steps(checkup: steps.Checkup) -> None:
    """A wrong finding leaves the later steps worth taking, and an error doesn't."""
    report, codes, stopped = checkup.report, set[int](), False
    for name, action in STEPS.items():
        report.steps.append(step := CheckupStep(step=name, result="skipped"))
        if stopped:
            continue
        checkup.progress(f"Checking: {name}", None)
        began = time.monotonic_ns()
        try:
            step.result, step.message = action(checkup)
            codes.add(EXIT_CODES.get(step.result, 0))
        except Exception as error:  # A new kind of device is where fairlap's own faults show, and they need reporting.
            stopped, step.result = True, "fail"
            step.message, step.trace = _explain(error)
            codes.add(error.exit_code if isinstance(error, FairlapError) else MeasureError.exit_code)
        step.duration = time.monotonic_ns() - began
    report.exit_code = worst_exit_code(codes)


def _explain(error: Exception) -> tuple[str, list[str]]:
    if isinstance(error, FairlapError):
        return str(error), []
    frames = ((Path(frame.filename), frame.lineno) for frame in traceback.extract_tb(error.__traceback__))
    trace = [f"{file.relative_to(_PACKAGE)}:{line}" for file, line in frames if file.is_relative_to(_PACKAGE)]
    return f"fairlap met an unexpected {type(error).__name__} ({error}).", trace
