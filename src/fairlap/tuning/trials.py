"""The search's measurements of one variant. They are brief and have no intervals, since they only choose."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import Struct

from fairlap.benchmark.measuring import measure
from fairlap.benchmark.reporting import build_report
from fairlap.devices import OpenDevice, open_device
from fairlap.errors import InputError, MeasureError
from fairlap.record.store import Record
from fairlap.reports import CaseReport, Report
from fairlap.spec.keywords import Progress
from fairlap.spec.options import Spec
from fairlap.tuning.report import Variant
from fairlap.tuning.request import Request

_ROUNDS, _SECONDS_A_CASE = 2, 0.5
_AS_GOOD = 1.05  # More threads must gain more than this, since they cost the app's other work and its battery.


class Trial(Struct, omit_defaults=True):
    """All that the search has found out about one variant."""

    variant: Variant
    error: str | None = None
    threads: int | None = None
    metrics: dict[str, float] = {}
    loss: float | None = None  # Absent until it has been scored.


@dataclass
class Bench:
    request: Request
    device: OpenDevice
    spec: Spec  # The request's, with the score that was settled on.

    def thread_counts(self) -> tuple[int, ...]:
        """Returns the counts that were asked for, or else the powers of two that the device has CPUs for."""
        cpus = int(self.device.describe().usable_cpus or 1)
        return self.spec.threads or tuple(count for count in (1, 2, 4, 8) if count <= max(1, cpus))

    def time(self, model: Path, row: int, progress: Progress) -> CaseReport:
        """Returns the model's case at its best thread count within the budgets, on one sample."""
        counts = self.thread_counts()
        spec = replace(
            self.spec, command="run", models=(model,), rows=(row,), threads=counts, metric=None, max_drop=None,
            time=_SECONDS_A_CASE * len(counts), most_rounds=_ROUNDS,
        )  # fmt: skip
        cases = _measured(_report(spec, self.device, progress))
        cases = [case for case in cases if not any(self.request.missed_budgets(values_of(case)))] or cases
        for name in (self.request.goal.name, "latency"):
            best = min(values_of(case).get(name, 0) for case in cases)
            cases = [case for case in cases if values_of(case).get(name, 0) <= abs(best) * _AS_GOOD]
        return min(cases, key=lambda case: case.threads or 0)

    def score(self, model: Path, threads: int | None, rows: Sequence[int], progress: Progress) -> Report:
        """Returns the report of the model's score on these samples."""
        counts = (threads,) if threads else ()
        spec = replace(
            self.spec, models=(model,), rows=tuple(rows), threads=counts, max_drop=None, time=0.01, most_rounds=1
        )
        report = _report(spec, self.device, progress)
        _measured(report)
        return report

    def profile(self, model: Path, row: int, progress: Progress) -> "Shares":
        """Returns where the model's time goes on this computer, which can trace where a phone can't."""
        spec = replace(
            self.spec, command="profile", models=(model,), rows=(row,), threads=(1,), metric=None, max_drop=None,
            time=_SECONDS_A_CASE, most_rounds=_ROUNDS, device="local",
        )  # fmt: skip
        shares = Shares()
        with open_device("local") as device:
            for case in _report(spec, device, progress).cases:
                shares.modules = dict(
                    sum((Counter({each.module or "": each.share}) for each in case.operators), Counter())
                )
                shares.convolutions = sum(each.share for each in case.operators if "conv" in (each.op or "").lower())
        return shares


class Shares(Struct):
    """Of the plain export's time."""

    modules: dict[str, float] = {}  # Each one's own operators.
    convolutions: float = 0

    def of_layer(self, name: str) -> float:
        """Returns the share of a layer, which is named as `export --keep-float` names it."""
        return self.modules.get(name.removesuffix(":own"), 0)


def values_of(case: CaseReport) -> dict[str, float]:
    """Returns the case's metrics without their intervals."""
    return {name: metric.value for name, metric in case.metrics.items()}


def _report(spec: Spec, device: OpenDevice, progress: Progress) -> Report:
    record = Record.begin(spec.command, None)
    measure(spec, device, record, progress)
    return build_report(record)


def _measured(report: Report) -> list[CaseReport]:
    """Returns the cases that ran, or raises the first one's error."""
    if cases := [case for case in report.cases if not case.error]:
        return cases
    first = report.cases[0]
    raise (InputError if first.status == "refused" else MeasureError)(first.error)
