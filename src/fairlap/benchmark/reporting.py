"""The report of one record, or of several in a row."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from fairlap.catalog.index import TOPICS
from fairlap.outputs.judging import output_warnings
from fairlap.profiling.changes import operator_changes
from fairlap.record import identity
from fairlap.record.labels import relabel, unique
from fairlap.record.observations import Criteria
from fairlap.record.store import Record
from fairlap.reports import Report, Warning
from fairlap.stats.intervals import shared_confidence
from fairlap.verdicts.budgets import judge_case
from fairlap.verdicts.conditions import case_warnings, leading_first, machine_warnings, not_delegated
from fairlap.verdicts.paired import log_ratio, report_sweeps
from fairlap.verdicts.pairs import judge_pair
from fairlap.verdicts.summary import report_case

_OF_INPUTS = {entry.name for entry in TOPICS["Inputs"]}


def build_report(record: Record) -> Report:
    header = record.header
    criteria = header.criteria or Criteria()
    cases = {case.label: case for case in header.cases}
    reports = {label: report_case(record, case, criteria) for label, case in cases.items()}
    report = Report(
        cases=list(reports.values()),
        comparisons=[],
        warnings=[found for case in header.cases for found in not_delegated(case.method, case.label)],
        devices=identity.devices([header]),
        records=[str(record.path)] if record.path else [],
    )
    for label, case in cases.items():
        report.warnings += output_warnings(label, reports[label].outputs)
        report.warnings += case_warnings(record, case, reports[label])

    pairs = [(cases[case.baseline], case) for case in header.cases if case.baseline]
    checks = []
    for base, new in pairs:
        estimate = partial(log_ratio, record, base, new, shared_confidence(len(pairs)))
        duration = header.plan.duration if header.plan else None
        judgement = judge_pair(reports[base.label], reports[new.label], estimate, criteria, duration)
        report.comparisons += judgement.comparisons
        report.warnings += judgement.warnings
        report.changes += operator_changes((base.label, record, base.trace), (new.label, record, new.trace))
        checks += judgement.checks
    if criteria.gate is not None:
        report.gate = checks
    if own := [check for case in report.cases[-1:] for check in judge_case(case, criteria)]:
        report.gate = [*(report.gate or []), *own]
    report.sweeps, cliffs = report_sweeps(record, reports)
    report.warnings += cliffs + machine_warnings(record, report.cases)
    report.warnings = leading_first(_shared_once(report.warnings, len(cases)))
    return report


def _shared_once(warnings: list[Warning], cases: int) -> list[Warning]:
    """What holds for the inputs of every one of several cases is said once, of the whole run."""
    counts = Counter((each.code, each.message) for each in warnings if each.code in _OF_INPUTS)
    shared = [key for key, count in counts.items() if count == cases > 1]
    rest = [each for each in warnings if (each.code, each.message) not in shared]
    return rest + [Warning(code=code, message=message) for code, message in shared]


def join_reports(records: Sequence[Record]) -> Report:
    labels = iter(unique([case.label for record in records for case in record.header.cases]))
    parts = [build_report(relabel(record, [next(labels) for _ in record.header.cases])) for record in records]
    return Report(
        cases=[case for part in parts for case in part.cases],
        comparisons=[comparison for part in parts for comparison in part.comparisons],
        warnings=parts[0].warnings if len(parts) == 1 else _joined_warnings(parts),
        gate=[check for part in parts for check in part.gate or []] or None,
        changes=[changes for part in parts for changes in part.changes],
        sweeps=[sweep for part in parts for sweep in part.sweeps],
        devices=identity.devices(record.header for record in records),
        records=[path for part in parts for path in part.records],
    )


def _joined_warnings(parts: list[Report]) -> list[Warning]:
    """One that names no case is about a whole run. It is given once, with a case of each run that it holds for."""
    of_cases, of_runs = [], dict[str, list[tuple[str, Warning]]]()
    for part in parts:
        for found in part.warnings:
            if found.case:
                of_cases.append(found)
            elif found.code in _OF_INPUTS:  # Each run has inputs of its own.
                of_cases.append(Warning(code=found.code, message=found.message, case=part.cases[-1].label))
            else:
                of_runs.setdefault(found.code, []).append((part.cases[-1].label, found))
    for (name, first), *others in of_runs.values():
        listed = "; ".join(other for other, _ in others[:2]) + f" and {len(others) - 2:,} more" * (len(others) > 2)
        likewise = f" (and likewise {listed})" if others else ""
        of_cases.append(Warning(code=first.code, message=f"While {name} ran{likewise}: {first.message}"))
    return leading_first(of_cases)
