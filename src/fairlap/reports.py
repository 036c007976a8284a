"""The report: all that is derived from records. `--json` is this, field for field."""

from typing import Literal

from msgspec import Struct

from fairlap.catalog.index import CATALOG
from fairlap.generation.report import GenerationReport
from fairlap.layers.report import LayersReport
from fairlap.outputs.stored import Difference
from fairlap.profiling.report import Changes, Finding, OperatorReport, Portion, Profile, TensorMemory
from fairlap.record.model import Method
from fairlap.record.observations import Device, File, Inputs, Runtime, State
from fairlap.verdicts.timeline import LaunchSamples, Stage

Verdict = Literal["better", "worse", "same", "unclear"]
Result = Literal["pass", "fail", "undecided"]
WORST_FIRST = ("fail", "undecided", "pass")


class Metric(Struct, kw_only=True, omit_defaults=True):
    unit: str
    value: float
    low: float | None = None
    high: float | None = None
    statistic: str | None = None  # "mean" where another tool gave only that.
    mean: float | None = None  # Of imported samples, where `value` is their median.
    count: int | None = None
    min: float | None = None
    max: float | None = None
    stddev: float | None = None


class Histogram(Struct, kw_only=True, omit_defaults=True):
    edges: list[float]
    counts: list[int]


class OutputReport(Difference, kw_only=True, omit_defaults=True):
    """One output, with its difference from `against`: "expected", or the baseline's label."""

    dtype: str
    shape: tuple[int, ...]
    non_finite: int = 0
    against: str | None = None
    tolerance_db: float | None = None
    result: Result | None = None
    broken: tuple[str, ...] = ()  # The samples, parts and answers that broke, in words.
    random: bool = False  # The same inputs gave other outputs twice, on a side that the result depends on.
    expected: "OutputReport | None" = None  # Where there are both a baseline and expected values.


def with_expected(outputs: list[OutputReport]) -> list[tuple[int, OutputReport]]:
    """Each output by its index, followed by its `expected` where it has one."""
    return [(index, each) for index, output in enumerate(outputs) for each in (output, output.expected) if each]


class CaseReport(Struct, kw_only=True, omit_defaults=True):
    label: str
    device: str
    status: Literal["ok", "refused", "failed"]  # Refused: the files are at fault.
    metrics: dict[str, Metric]
    outputs: list[OutputReport]
    error: str | None = None
    threads: int | None = None
    method: str | None = None
    runtime: Runtime | None = None
    settings: dict[str, bool | int | float | str] = {}
    files: list[File] = []
    inputs: Inputs | None = None
    launches: int | None = None
    histogram: Histogram | None = None  # Of latency, or of token latency.
    timeline: list[LaunchSamples] = []  # Of the same.
    sustained: list[Stage] = []
    generation: GenerationReport | None = None
    layers: LayersReport | None = None
    operators: list[OperatorReport] = []  # Slowest first.
    unattributed: Portion | None = None
    traced_runs: int | None = None
    findings: list[Finding] = []
    profile: Profile | None = None


class Comparison(Struct, kw_only=True, omit_defaults=True):
    metric: str
    base: str
    new: str
    ratio: float
    low: float | None = None
    high: float | None = None
    verdict: Verdict | None = None  # Absent where the data give no interval.
    time_to_decide: float | None = None


class Check(Struct, kw_only=True, omit_defaults=True):
    check: str  # A metric, or "outputs".
    base: str
    new: str
    result: Result
    reason: str
    allowed: float | None = None  # For a metric: the largest worsening that passes, as a share.


class Sweep(Struct, kw_only=True, omit_defaults=True):
    label: str
    metric: str
    best: int  # Threads
    as_good: list[int]  # Thread counts that can't be told from the best.
    cliffs: list[int]
    cases: list[str]  # Their labels, from the fewest threads to the most.


class Warning(Struct, kw_only=True, omit_defaults=True):
    code: str
    message: str
    case: str | None = None


class Report(Struct, kw_only=True, omit_defaults=True):
    cases: list[CaseReport]
    comparisons: list[Comparison]
    warnings: list[Warning]
    gate: list[Check] | None = None
    sweeps: list[Sweep] = []
    changes: list[Changes] = []
    devices: list[Device] = []
    records: list[str] = []

    @property
    def exit_code(self) -> int:
        found: set[str] = {case.status for case in self.cases} | {check.result for check in self.gate or []}
        found |= {each.code for each in self.warnings}
        codes = {"refused": 2, "record-not-saved": 2, "fail": 1, "failed": 3, "undecided": 4}
        return next((code for name, code in codes.items() if name in found), 0)


class Inspection(Struct, kw_only=True, omit_defaults=True):
    label: str
    runtime: str
    file_size: int
    methods: list[Method]
    tensor_memory: dict[str, TensorMemory] = {}  # By method.
    warnings: list[Warning]


class DeviceReport(Struct, kw_only=True):
    device: Device
    state: State
    fit: bool | None  # None where nothing of its state can be read, as on an iPhone.
    warnings: list[Warning]


class DevicesReport(Struct, kw_only=True):
    devices: list[DeviceReport]
    unusable: dict[str, str] = {}  # Why, for each one that is attached and can't be used.


def metric(name: str, value: float, low: float | None = None, high: float | None = None) -> Metric:
    return Metric(unit=CATALOG[name].unit, value=value, low=low, high=high)


def warning(code: str, symptom: str, case: str | None = None) -> Warning:
    """The symptom and its cause are the caller's; what to try is the catalog's."""
    return Warning(code=code, message=f"{symptom} {CATALOG[code].advice}".strip(), case=case)
