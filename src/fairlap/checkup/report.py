"""The report of `devices --check`."""

from typing import Literal

from msgspec import Struct

from fairlap.record.observations import Device, Runtime, State
from fairlap.reports import CheckResult, Comparison, Warning

StepResult = CheckResult | Literal["skipped"]


class CheckupStep(Struct, kw_only=True, omit_defaults=True):
    step: str
    result: StepResult
    message: str = ""  # What it found, or why it failed and what to try.
    duration: int | None = None
    trace: list[str] = []  # Where in fairlap an error arose that fairlap didn't expect.


class CheckupReport(Struct, kw_only=True, omit_defaults=True):
    kind: str  # Of the device, such as ssh.
    exit_code: int
    steps: list[CheckupStep]
    warnings: list[Warning]
    device: Device | None = None
    runtime: Runtime | None = None
    state: State | None = None
    power_sensor: str | None = None
    sqnr_db: dict[str, float | None] = {}  # By model. None where the outputs have no such ratio.
    comparison: Comparison | None = None  # Of a model's latency with its own.
    launch_latencies: list[list[float]] = []  # For each side of that, the median of each launch.
    duration: int | None = None  # Of that comparison.
    smallest_change: float | None = None
    bug_report: str | None = None  # The file's path.
