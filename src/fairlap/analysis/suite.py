"""One report of a suite's records, with its budgets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict

from fairlap.analysis.build import join_reports
from fairlap.analysis.outputs import in_words
from fairlap.analysis.report import CaseReport, Check, Metric, Report, Result
from fairlap.catalog import CATALOG
from fairlap.record.labels import relabel
from fairlap.record.store import Record


@dataclass(frozen=True)
class Measured:
    label: str
    record: Record
    budgets: dict[str, float]
    expected: bool  # The suite gave the right outputs.
    resumed: bool


class Outcome(Struct, kw_only=True, omit_defaults=True):
    """Of one case of a suite, together with its baseline."""

    label: str
    result: Result | Literal["error"]
    reasons: list[str] = []  # Why it didn't pass.
    duration: int | None = None
    record: str | None = None
    resumed: bool = False


class SuiteReport(Report, kw_only=True, omit_defaults=True):
    outcomes: list[Outcome]


class PlannedCase(Struct, kw_only=True, omit_defaults=True):
    label: str
    device: str
    time: int
    baseline: str | None = None
    resumed: bool = False


class SuitePlan(Struct, kw_only=True):
    cases: list[PlannedCase]
    time: int  # For what is left to do, with the devices side by side.


def report_suite(parts: Sequence[Measured]) -> SuiteReport:
    labels = [[f"baseline of {part.label}", part.label][-len(part.record.header.cases) :] for part in parts]
    report = join_reports([relabel(part.record, own) for part, own in zip(parts, labels, strict=True)])
    gated: dict[str, list[Check]] = {}
    for check in report.gate or []:
        gated.setdefault(check.new, []).append(check)
    cases, gate, outcomes = iter(report.cases), [], []
    for part, own in zip(parts, labels, strict=True):
        sides = [next(cases) for _ in own]
        checks = gated.get(sides[-1].label, [])
        checks += _own_checks(sides[-1], part, any(check.check == "outputs" for check in checks))
        gate += checks
        outcomes.append(_outcome(part, sides, checks))
    report.gate = gate or None
    report.records = list(dict.fromkeys(str(part.record.path.parent) for part in parts if part.record.path))
    return SuiteReport(**asdict(report), outcomes=outcomes)


def _own_checks(case: CaseReport, part: Measured, outputs_checked: bool) -> Iterator[Check]:
    for name, limit in part.budgets.items():
        result, reason = judge_budget(name, case.metrics.get(name) if case.status == "ok" else None, limit)
        yield Check(check=name, base="budget", new=case.label, result=result, reason=reason)
    if part.expected and not outputs_checked and case.status == "ok":
        found = [
            (each.result, in_words(index, each))
            for index, output in enumerate(case.outputs)
            for each in (output, output.expected)
            if each and each.against == "expected" and each.result in ("fail", "undecided")
        ]
        result, reason = min(found, default=("pass", "Outputs are within the tolerance."))
        yield Check(check="outputs", base="expected", new=case.label, result=result, reason=reason)


def judge_budget(name: str, metric: Metric | None, limit: float) -> tuple[Result, str]:
    """As for a gate, only the whole interval decides."""
    entry = CATALOG[name]
    scale, unit = 1e6, "ms" if entry.unit == "ns" else "MB"
    budget = f"the budget is {limit / scale:,.6g} {unit}"
    if metric is None:
        return "undecided", f"{entry.title} was not measured, and {budget}."
    low, high = (metric.value, metric.value) if name == "file_size" else (metric.low, metric.high)
    if low is None or high is None:
        return "undecided", f"{entry.title} has no interval, and {budget}."
    if high <= limit:
        return "pass", f"{entry.title} is at most {high / scale:,.4g} {unit}, and {budget}."
    if low > limit:
        return "fail", f"{entry.title} is at least {low / scale:,.4g} {unit}, and {budget}."
    return "undecided", f"{entry.title} may be up to {high / scale:,.4g} {unit}, and {budget}. Give more time."


def _outcome(part: Measured, sides: list[CaseReport], checks: list[Check]) -> Outcome:
    plan, path = part.record.header.plan, part.record.path
    outcome = Outcome(
        label=sides[-1].label,
        result="pass",
        duration=plan.duration if plan else None,
        record=str(path) if path else None,
        resumed=part.resumed,
    )
    if errors := [("" if side is sides[-1] else "Baseline: ") + side.error for side in sides if side.error]:
        outcome.result, outcome.reasons = "error", errors
    elif unmet := [check for check in checks if check.result != "pass"]:
        outcome.result = "fail" if any(check.result == "fail" for check in unmet) else "undecided"
        outcome.reasons = [check.reason for check in unmet]
    return outcome
