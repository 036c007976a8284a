"""The report: all that is derived from records. `--json` is this, field for field."""

from collections.abc import Collection
from typing import Literal

from msgspec import Struct

from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import count_of
from fairlap.generation.report import GenerationReport
from fairlap.layers.report import LayersReport
from fairlap.measure.inputs.stored import Inputs
from fairlap.outputs.stored import Difference
from fairlap.paced.report import Pacing
from fairlap.profiling.report import Changes, Finding, OperatorReport, Portion, Profile
from fairlap.quality.report import QualityReport
from fairlap.record.observations import Device, File, Runtime
from fairlap.sustained.report import Stage

Verdict = Literal["better", "worse", "same", "unclear"]
CheckResult = Literal["pass", "fail", "undecided"]
WORST_FIRST = ("fail", "undecided", "pass")
EXIT_CODES = {"refused": 2, "fail": 1, "failed": 3, "undecided": 4}


def worst_exit_code(codes: Collection[int | None]) -> int:
    """Returns the first there is of 2 (the input is at fault), 1 (failed), 3 (not measured) and 4 (undecided), or 0."""
    return next((code for code in EXIT_CODES.values() if code in codes), 0)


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
    budget: float | None = None


class Histogram(Struct, kw_only=True, omit_defaults=True):
    edges: list[float]
    counts: list[int]


class LaunchSamples(Struct, kw_only=True, omit_defaults=True):
    """Where there are too many samples, a point stands for a stretch of them, and keeps its extremes."""

    round: int | None = None  # Absent for another tool's samples.
    count: int
    median: float
    points: list[float]  # The median of each stretch.
    min: list[float] = []  # Empty where each point is one sample.
    max: list[float] = []


class OutputReport(Difference, kw_only=True, omit_defaults=True):
    """One output, with its difference from `against`: "expected", or the baseline's label."""

    dtype: str
    shape: tuple[int, ...]
    non_finite: int = 0
    against: str | None = None
    tolerance_db: float | None = None
    result: CheckResult | None = None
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
    pacing: Pacing | None = None
    quality: QualityReport | None = None
    operators: list[OperatorReport] = []  # Slowest first.
    unattributed: Portion | None = None
    traced_runs: int | None = None
    findings: list[Finding] = []
    profile: Profile | None = None

    @property
    def wrong(self) -> bool:
        """Whether any output is further from the right values than it may be."""
        return any(each.result == "fail" for _, each in with_expected(self.outputs))


class SetAside(Struct, kw_only=True):
    """How many pairs of blocks a ratio leaves out, because the system kept a runner from its CPUs."""

    pairs: int
    of: int

    def __str__(self) -> str:
        return f"{self.pairs:,} of {self.of:,} pairs of blocks were set aside, as a runner had to wait for a CPU."


class Comparison(Struct, kw_only=True, omit_defaults=True):
    metric: str
    base: str
    new: str
    ratio: float | None = None  # New over base. A metric has either this or a difference.
    difference: float | None = None  # New minus base.
    low: float | None = None
    high: float | None = None
    verdict: Verdict | None = None  # Absent where the data give no interval.
    resolution: float | None = None  # Where it is `same` only because the measuring itself can cause this much.
    time_to_decide: float | None = None
    margin: float | None = None  # Where it is `unclear`: the largest change, either way, that would be `same`.
    set_aside: SetAside | None = None  # Absent where the system gave no evidence.
    limit: float | None = None  # The worst ratio or difference that the gate allows.

    @property
    def change(self) -> float:
        """The ratio or the difference, whichever it has."""
        return self.ratio if self.ratio is not None else self.difference or 0


class Check(Struct, kw_only=True, omit_defaults=True):
    check: str  # A metric, or "outputs".
    base: str
    new: str
    result: CheckResult
    reason: str
    allowed: float | None = None  # For a metric: the largest worsening that passes, as a share.


class Sweep(Struct, kw_only=True, omit_defaults=True):
    label: str
    metric: str
    best: int  # Threads
    as_good: list[int]  # Thread counts that can't be told from the best.
    cliffs: list[int]
    cases: list[str]  # Their labels, from the fewest threads to the most.
    set_aside: SetAside | None = None  # In all its comparisons together.

    def __str__(self) -> str:
        ties = f", and can't be told from {' or '.join(map(str, self.as_good))}" if self.as_good else ""
        return f"{self.label} is fastest on {count_of(self.best, 'thread')}{ties}."


class Place(Struct, kw_only=True, omit_defaults=True):
    label: str
    result: CheckResult | None = None  # Of its worst check. Without a gate, only a case that is wrong has one.
    front: bool = False


class Ranking(Struct, kw_only=True, omit_defaults=True):
    metric: str
    places: list[Place]  # Fastest first.
    score: str | None = None
    best: str | None = None  # The fastest that passes.
    as_good: list[str] = []  # Others that pass, and whose speed can't be told from its own.


class Warning(Struct, kw_only=True, omit_defaults=True):
    code: str
    message: str
    case: str | None = None


class Report(Struct, kw_only=True, omit_defaults=True):
    cases: list[CaseReport]
    comparisons: list[Comparison]
    warnings: list[Warning]
    gate: list[Check] | None = None
    ranking: Ranking | None = None
    sweeps: list[Sweep] = []
    changes: list[Changes] = []
    devices: list[Device] = []
    records: list[str] = []

    @property
    def exit_code(self) -> int:
        """The worst of those of its cases, its checks and its warnings."""
        found = {EXIT_CODES.get(case.status) for case in self.cases}
        found |= {EXIT_CODES.get(check.result) for check in self.gate or []}
        found |= {CATALOG[each.code].exit_code for each in self.warnings}
        return worst_exit_code(found)


def metric(name: str, value: float, low: float | None = None, high: float | None = None) -> Metric:
    return Metric(unit=CATALOG[name].unit, value=value, low=low, high=high)


def warning(code: str, symptom: str, case: str | None = None) -> Warning:
    """The symptom and its cause are the caller's; what to try is the catalog's."""
    return Warning(code=code, message=f"{symptom} {CATALOG[code].advice}".strip(), case=case)
