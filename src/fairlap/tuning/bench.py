"""The search's measurements of one variant. They are brief and have no intervals, since they only choose."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from fairlap.benchmark.measuring import measure
from fairlap.benchmark.reporting import build_report
from fairlap.devices import OpenDevice, open_device
from fairlap.errors import InputError, MeasureError
from fairlap.record.store import Record
from fairlap.reports import CaseReport, Report, Warning
from fairlap.spec.keywords import Progress
from fairlap.spec.options import Spec
from fairlap.tuning.families import Family, families_of
from fairlap.tuning.request import Request
from fairlap.tuning.splitting import Split
from fairlap.tuning.study import Survey
from fairlap.tuning.trials import Shares, values_of

# The shares of the time that the plain export may spend on its samples, in the search and in the confirmation.
_SEARCH_SHARE, _CONFIRMATION_SHARE = 0.06, 0.1
_SAMPLES_A_LOSS = 5  # More samples than make --max-drop this many answers choose little better.
_ENOUGH_TO_SEARCH = 500
_ROUNDS, _SECONDS_A_CASE = 2, 0.5
_AS_GOOD = 1.05  # More threads must gain more than this, since they cost the app's other work and its battery.


@dataclass
class Bench:
    request: Request
    device: OpenDevice
    spec: Spec  # The request's, with the score that was settled on.
    left_out: list[Warning] = field(default_factory=list, kw_only=True)  # Of the samples that are in neither half.

    speed = "latency"  # The metric that says how long one step of the model takes.

    def on(self, rows: Sequence[int]) -> Spec:
        """Returns the Spec that scores these samples."""
        return replace(self.spec, rows=tuple(rows))

    def timing(self, row: int) -> Spec:
        """Returns the Spec that only times a model, on this sample."""
        return replace(self.spec, command="run", rows=(row,), metric=None)

    def references(self) -> tuple[Path, ...]:
        """Returns the models that must be scored before a variant can be."""
        return ()

    def fit(self, split: Split, seconds: float) -> Split:
        """Returns the split with no more samples than there is time for, if the plain export takes so long on each."""
        wanted = max(_ENOUGH_TO_SEARCH, _SAMPLES_A_LOSS / max(self.request.allowed, 1e-9))
        steps = self.request.seconds / seconds
        return split.cut(min(wanted, _SEARCH_SHARE * steps), _CONFIRMATION_SHARE * steps)

    def families(self, survey: Survey, shares: Shares) -> list[Family]:
        """Returns the families that are worth a thought on this device."""
        on_arm = (self.device.describe().architecture or "").startswith(("arm", "aarch"))
        return families_of(self.request, survey, shares, on_arm)

    def thread_counts(self) -> tuple[int, ...]:
        """Returns the counts that were asked for, or else the powers of two that the device has CPUs for."""
        cpus = int(self.device.describe().usable_cpus or 1)
        return self.spec.threads or tuple(count for count in (1, 2, 4, 8) if count <= max(1, cpus))

    def time(self, model: Path, row: int, progress: Progress) -> CaseReport:
        """Returns the model's case at its best thread count within the budgets, on one sample."""
        counts = self.thread_counts()
        seconds = _SECONDS_A_CASE * len(counts)
        spec = replace(self.timing(row), models=(model,), threads=counts, time=seconds, most_rounds=_ROUNDS)
        cases = _measured(_report(spec, self.device, progress).cases)
        cases = [case for case in cases if not any(self.request.missed_budgets(values_of(case)))] or cases
        for name in (self.request.goal.name, self.speed):
            best = min(values_of(case).get(name, 0) for case in cases)
            cases = [case for case in cases if values_of(case).get(name, 0) <= abs(best) * _AS_GOOD]
        return min(cases, key=lambda case: case.threads or 0)

    def score(self, model: Path, threads: int | None, rows: Sequence[int], progress: Progress) -> Report:
        """Returns the report of the model's score on these samples. Its case is the last."""
        counts = (threads,) if threads else ()
        spec = replace(self.on(rows), models=(*self.references(), model), threads=counts, time=0.01, most_rounds=1)
        report = _report(spec, self.device, progress)
        for case in report.cases:
            _measured([case])
        return report

    def profile(self, model: Path, row: int, progress: Progress) -> Shares:
        """Returns where the model's time goes on this computer, which can trace where a phone can't."""
        spec = replace(
            self.timing(row), command="profile", models=(model,), threads=(1,), time=_SECONDS_A_CASE,
            most_rounds=_ROUNDS, device="local",
        )  # fmt: skip
        shares = Shares()
        with open_device("local") as device:
            for each in _report(spec, device, progress).cases[0].operators:
                shares.modules[each.module or ""] = shares.modules.get(each.module or "", 0) + each.share
                shares.convolutions += each.share if "conv" in (each.op or "").lower() else 0
        return shares


def _report(spec: Spec, device: OpenDevice, progress: Progress) -> Report:
    record = Record.begin(spec.command, None)
    measure(spec, device, record, progress)
    return build_report(record)


def _measured(cases: list[CaseReport]) -> list[CaseReport]:
    """Returns the cases that ran, or raises the first one's error."""
    if ran := [case for case in cases if not case.error]:
        return ran
    raise (InputError if cases[0].status == "refused" else MeasureError)(cases[0].error)
