"""One report of a suite's records, with an outcome for each case, and the plan of a suite that is yet to run."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict

from fairlap.benchmark.reporting import join_reports
from fairlap.record.observations import Case
from fairlap.record.store import Record
from fairlap.reports import CaseReport, Check, Report

_NO_BASELINE = "It has a gate, and no baseline to compare with. Give it one, or move the gate to the other cases."


class Outcome(Struct, kw_only=True, omit_defaults=True):
    """What became of one case of a suite, together with its baseline."""

    label: str
    result: Literal["pass", "fail", "undecided", "error", "measured"]  # Measured: there was nothing to check.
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
    """Returns the report of a suite's records. `resumed` says of each whether an earlier run made it."""
    report = join_reports(records)
    checks: dict[str, list[Check]] = {}
    for check in report.gate or []:
        checks.setdefault(check.new, []).append(check)
    case_reports, outcomes = iter(report.cases), []
    for record, kept in zip(records, resumed, strict=True):
        header = record.header
        reports = {case.label: next(case_reports) for case in header.cases}
        for case in own_cases(record):
            own = reports[case.label]
            if header.criteria and header.criteria.gated and not case.baseline and not case.failure:
                unchecked = Check(check="baseline", base="none", new=own.label, result="undecided", reason=_NO_BASELINE)
                checks.setdefault(own.label, []).append(unchecked)
                report.gate = [*(report.gate or []), unchecked]
            sides = [reports[case.baseline], own] if case.baseline else [own]
            outcomes.append(_outcome(record, sides, checks.get(own.label, []), kept))
    report.devices = [device for device in report.devices if device.system]  # A case that never began has a name only.
    report.records = list(dict.fromkeys(str(record.path.parent) for record in records if record.path))
    return SuiteReport(**asdict(report), outcomes=outcomes)


def own_cases(record: Record) -> list[Case]:
    """Returns the cases of a task's record that aren't baselines. A language model's profile has one for each step."""
    baselines = {case.baseline for case in record.header.cases}
    return [case for case in record.header.cases if case.label not in baselines]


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
