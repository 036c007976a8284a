"""The one way from records to a report."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from msgspec import structs

from fairlap.benchmark.scenarios import SCENARIOS
from fairlap.catalog.entry import Entry
from fairlap.catalog.index import CATALOG
from fairlap.record import identity
from fairlap.record.labels import relabel, unique
from fairlap.record.observations import Case, Criteria
from fairlap.record.store import Record
from fairlap.reports import Check, Report, Warning
from fairlap.stats.intervals import Interval, shared_confidence
from fairlap.verdicts.budgets import check_budgets
from fairlap.verdicts.conditions import case_warnings, machine_warnings, undecide_if_emulated
from fairlap.verdicts.paired import account_for_blocks, paired_change, report_sweeps
from fairlap.verdicts.pairs import Judgement, Observed, Pair, judge_metrics, limit_of
from fairlap.verdicts.ranking import rank_cases
from fairlap.verdicts.summary import summarise_case


def build_report(record: Record) -> Report:
    """Returns the report of one record, whose cases ran in the same rounds."""
    header = record.header
    criteria = header.criteria or Criteria()
    cases = {case.label: report_case(record, case, criteria) for case in header.cases}
    report = Report(
        cases=[each.report for each in cases.values()],
        comparisons=[],
        warnings=[found for each in cases.values() for found in warnings_of(each)],
        gate=[] if criteria.gated else None,
        devices=identity.devices([header]),
        records=[str(record.path)] if record.path else [],
    )
    pairs = [(cases[base], cases[case.label]) for case in header.cases for base in _compared_with(case)]
    # A case with two pairs has each metric compared in only one of them.
    confidence = shared_confidence(len({new.case.label for _, new in pairs}))
    duration = header.plan.duration if header.plan else None
    limits = criteria_by_pair([(base.case, new.case) for base, new in pairs], criteria)
    for (base, new), held in zip(pairs, limits, strict=True):
        estimate = partial(paired_change, record, base.case, new.case, confidence)
        if new.case.reference not in (None, base.case.label):  # Its scores are held to its reference.
            held = structs.replace(held, max_drop=None, max_kl=None)
        pair = Pair(base, new, held, estimate, duration, confidence)
        judgement = judge(pair)
        account_for_blocks(pair, judgement)
        add_judgement(report, judgement)
    baselines, of_baselines = {base.case.label for base, _ in pairs}, list[Check]()
    for case in report.cases:
        own = list(check_budgets(case, criteria))
        if case.label not in baselines:
            own += (check for each in SCENARIOS for check in each.checks(case, criteria))
        undecide_if_emulated(own, cases[case.label])
        for check in own:
            # An old model that is over its budget fails no gate, but it isn't the one to pick. The model after a
            # reference is the baseline for speed alone.
            if case.label in baselines and not (cases[case.label].case.reference and CATALOG[check.check].score):
                of_baselines.append(check)
            else:
                report.gate = [*(report.gate or []), check]
    if header.plan:
        read = {case.quality.sha256 for case in header.cases if case.quality and case.quality.chunk_tokens}
        report.ranking = rank_cases(report, of_baselines, partial(_is_slower, cases, criteria), len(read) < 2)
    report.sweeps, cliffs = report_sweeps(record, {label: each.report for label, each in cases.items()})
    warnings = report.warnings + cliffs + machine_warnings(record, report.cases)
    report.warnings = leading_first(_said_once(warnings, len(cases)))
    return report


def report_case(record: Record, case: Case, criteria: Criteria) -> Observed:
    """Returns the case with its report: its metrics, and the part of each scenario that it took part in."""
    observed = Observed(record, case, summarise_case(record, case))
    for scenario in SCENARIOS:
        if scenario.report:
            observed = replace(observed, report=scenario.report(observed, criteria))
    return observed


def warnings_of(observed: Observed) -> list[Warning]:
    """Returns all the warnings about one case."""
    return [found for scenario in SCENARIOS for found in scenario.warnings(observed)] + case_warnings(observed)


def criteria_by_pair(pairs: Sequence[tuple[Case, Case]], criteria: Criteria) -> list[Criteria]:
    """Returns what each pair is held to. A reference has no speed, so it is spared a gate that other pairs can take."""
    untimed = [bool(base.quality and base.quality.chunk_tokens and not base.launches) for base, _ in pairs]
    return [structs.replace(criteria, gate=None) if each and not all(untimed) else criteria for each in untimed]


def judge(pair: Pair) -> Judgement:
    """Returns the comparisons of a pair, and the checks that a gate would make."""
    judgement = Judgement(pair.base.report.label, pair.new.report.label)
    if failed := [side.report for side in (pair.base, pair.new) if side.report.status != "ok"]:
        judgement.check("measured", "undecided", f"{failed[0].label} could not be measured.")
        return judgement
    own = {name: estimate for scenario in SCENARIOS for name, estimate in scenario.estimates.items()}

    def estimate(entry: Entry) -> Interval | None:
        return own[entry.name](pair) if entry.name in own else pair.estimate(entry)

    judge_metrics(replace(pair, estimate=estimate), judgement)
    for scenario in SCENARIOS:
        scenario.judge(pair, judgement)
    undecide_if_emulated(judgement.checks, pair.base, pair.new)
    return judgement


def add_judgement(report: Report, judgement: Judgement) -> None:
    """Adds what was found between two cases. The checks count only where the report has a gate."""
    report.comparisons += judgement.comparisons
    report.warnings += judgement.warnings
    report.changes += judgement.changes
    if report.gate is not None:
        report.gate += judgement.checks
        base = next(case for case in report.cases if case.label == judgement.base)
        allowed = {check.check: check.allowed for check in judgement.checks}
        for each in judgement.comparisons:
            if each.limit is None:  # A limit that is no share comes with its comparison.
                each.limit = limit_of(CATALOG[each.metric], base.metrics[each.metric].value, allowed.get(each.metric))


def leading_first(warnings: list[Warning]) -> list[Warning]:
    """Returns the warnings with those that put every figure in doubt at the front."""
    return sorted(warnings, key=lambda each: not CATALOG[each.code].leads)


def join_reports(records: Sequence[Record]) -> Report:
    """Returns one report of several records, in which every case has a label of its own."""
    labels = iter(unique([case.label for record in records for case in record.header.cases]))
    parts = [build_report(relabel(record, [next(labels) for _ in record.header.cases])) for record in records]
    return Report(
        cases=[case for part in parts for case in part.cases],
        comparisons=[comparison for part in parts for comparison in part.comparisons],
        warnings=parts[0].warnings if len(parts) == 1 else _joined_warnings(parts),
        gate=[check for part in parts for check in part.gate or []] or None,
        changes=[changes for part in parts for changes in part.changes],
        ranking=parts[0].ranking if len(parts) == 1 else None,
        sweeps=[sweep for part in parts for sweep in part.sweeps],
        devices=identity.devices(record.header for record in records),
        records=[path for part in parts for path in part.records],
    )


def _compared_with(case: Case) -> list[str]:
    """After a reference that isn't timed, the next model is the baseline for speed."""
    return list(dict.fromkeys(filter(None, (case.reference, case.baseline))))


def _is_slower(cases: dict[str, Observed], criteria: Criteria, name: str, first: str, second: str) -> bool:
    """The first was chosen for being fastest, so the confidence covers every pair that could have been chosen."""
    base, new = cases[first], cases[second]
    confidence, judgement = shared_confidence(math.comb(len(cases), 2)), Judgement(first, second)
    estimate = partial(paired_change, base.record, base.case, new.case, confidence)
    judge_metrics(Pair(base, new, criteria, lambda entry: estimate(entry) if entry.name == name else None), judgement)
    return any((each.metric, each.verdict) == (name, "worse") for each in judgement.comparisons)


def _said_once(warnings: list[Warning], cases: int) -> list[Warning]:
    """What holds for the inputs of every one of several cases is said once, of the whole run."""
    counts = Counter((each.code, each.message) for each in warnings if CATALOG[each.code].of_inputs)
    shared = [key for key, count in counts.items() if count == cases > 1]
    rest = [each for each in warnings if (each.code, each.message) not in shared]
    return rest + [Warning(code=code, message=message) for code, message in shared]


def _joined_warnings(parts: list[Report]) -> list[Warning]:
    """One that names no case is about a whole run. It is given once, with a case of each run that it holds for."""
    of_cases, of_runs = [], dict[str, list[tuple[str, Warning]]]()
    for part in parts:
        for found in part.warnings:
            if found.case:
                of_cases.append(found)
            elif CATALOG[found.code].of_inputs:  # Each run has inputs of its own.
                of_cases.append(Warning(code=found.code, message=found.message, case=part.cases[-1].label))
            else:
                of_runs.setdefault(found.code, []).append((part.cases[-1].label, found))
    for (name, first), *others in of_runs.values():
        more = f" and {len(others) - 2:,} more" if len(others) > 2 else ""
        likewise = f" (and likewise {'; '.join(other for other, _ in others[:2])}{more})" if others else ""
        of_cases.append(Warning(code=first.code, message=f"While {name} ran{likewise}: {first.message}"))
    return leading_first(of_cases)
