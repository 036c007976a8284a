"""One report of a suite's records, with an outcome for each."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict

from fairlap.benchmark.reporting import join_reports
from fairlap.record.store import Record
from fairlap.reports import CaseReport, Check, Report, Result


class Outcome(Struct, kw_only=True, omit_defaults=True):
    """Of one case of a suite, together with its baseline."""

    label: str
    result: Result | Literal["error", "measured"]  # Measured: nothing was to be checked.
    reasons: list[str] = []  # Why it didn't pass.
    host: str | None = None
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


def report_suite(records: Sequence[Record], resumed: Sequence[bool]) -> SuiteReport:
    report = join_reports(records)
    checks: dict[str, list[Check]] = {}
    for check in report.gate or []:
        checks.setdefault(check.new, []).append(check)
    cases, outcomes = iter(report.cases), []
    for record, kept in zip(records, resumed, strict=True):
        sides = [next(cases) for _ in record.header.cases]
        criteria, case = record.header.criteria, record.header.cases[-1]
        if criteria and criteria.gate is not None and not case.baseline and not case.failure:
            reason = "It has a gate, and no baseline to compare with. Give it one, or move the gate to the other cases."
            unchecked = Check(check="baseline", base="none", new=sides[-1].label, result="undecided", reason=reason)
            checks.setdefault(unchecked.new, []).append(unchecked)
            report.gate = [*(report.gate or []), unchecked]
        outcomes.append(_outcome(record, sides, checks.get(sides[-1].label, []), kept))
    report.devices = [device for device in report.devices if device.system]  # A case that never began has a name only.
    report.records = list(dict.fromkeys(str(record.path.parent) for record in records if record.path))
    return SuiteReport(**asdict(report), outcomes=outcomes)


def _outcome(record: Record, sides: list[CaseReport], checks: list[Check], resumed: bool) -> Outcome:
    plan, path = record.header.plan, record.path
    outcome = Outcome(
        label=sides[-1].label,
        result="pass" if checks else "measured",
        host=record.header.host,
        duration=plan.duration if plan else None,
        record=str(path) if path else None,
        resumed=resumed,
    )
    if errors := [("" if side is sides[-1] else "Baseline: ") + side.error for side in sides if side.error]:
        outcome.result, outcome.reasons = "error", errors
    elif unmet := [check for check in checks if check.result != "pass"]:
        outcome.result = "fail" if any(check.result == "fail" for check in unmet) else "undecided"
        outcome.reasons = [check.reason for check in unmet]
    return outcome
