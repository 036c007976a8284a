"""Comparisons between runs that were made at different times, and so can't be paired."""

import math
import statistics
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from fairlap.benchmark.reporting import add_judgement, criteria_by_pair, judge, leading_first, report_case, warnings_of
from fairlap.catalog.entry import MEMORY_DRIFT, SPEED, TIME_DRIFT, Entry
from fairlap.catalog.index import CATALOG
from fairlap.comparing.sides import SavedRun, Side, baseline_for, group_sides, one_a_record
from fairlap.record import identity
from fairlap.record.labels import unique
from fairlap.record.observations import Criteria
from fairlap.reports import Check, Report, Warning, metric, warning
from fairlap.stats.intervals import Interval, median_bounds, shared_confidence, t_quantile
from fairlap.verdicts.conditions import state_warnings
from fairlap.verdicts.pairs import Judgement, Observed, Pair, comparable, judge_gate
from fairlap.verdicts.summary import launch_values

_RUNS_FOR_DRIFT = 3
_SLOWING = ("noisy-machine", "throttled")
_DISTURBANCE = 2  # How many times slower either of these is taken to have made a run, at most.


def compare_runs(arguments: Sequence[Sequence[SavedRun]], criteria: Criteria) -> Report:
    """Returns the comparison. Each argument is the runs of one file, folder or model; the first is the baseline."""
    bases, news = group_sides(arguments)
    pairs = [(baseline_for(new, bases), new) for new in news]
    sides = [side for side in bases if any(side is base for base, _ in pairs)] + news
    labels = unique([side[-1].case.label for side in sides])
    shown = {id(side): _report_side(side, label, criteria) for side, label in zip(sides, labels, strict=True)}
    runs = [run for side in sides for run in side]
    report = Report(
        cases=[each.report for each in shown.values()],
        comparisons=[],
        warnings=[],
        gate=[] if criteria.gated else None,
        devices=identity.devices(run.record.header for run in runs),
        records=list(dict.fromkeys(str(run.record.path) for run in runs if run.record.path)),
    )
    failed = [run for argument in arguments for run in argument if run.case.failure]
    confidence = shared_confidence(len(pairs))
    limits = criteria_by_pair([(base[-1].case, new[-1].case) for base, new in pairs], criteria)
    for (base, new), held in zip(pairs, limits, strict=True):
        # Only these two cases' runs say how they drift: a steadier model's variance would understate theirs.
        identities = {base[0].identity, new[0].identity}
        repeats = [one_a_record([run for run in runs if run.identity == each]) for each in identities]
        repeats = [group for group in repeats if len(group) >= _RUNS_FOR_DRIFT]
        estimate = partial(_unpaired_change, base, new, repeats, confidence)
        judgement = judge(Pair(shown[id(base)], shown[id(new)], held, estimate, confidence=confidence))
        _allow_for_separate_runs(judgement, base, new, repeats, held)
        # A side shows its sound runs, and a model that crashes only at times must not pass on those.
        crashed = next((run for run in failed if run.side == new[-1].side), None)
        if crashed and not new[-1].case.failure and new[-1].side != base[-1].side:
            judgement.check("measured", "undecided", f"It could not be measured in {crashed.record.path}.")
        add_judgement(report, judgement)
    for side in sides:
        observed = shown[id(side)]
        # Load or heat during one side's runs falls on that side alone.
        disturbances = [replace(each, case=observed.case.label) for each in _state_warnings(side)]
        report.warnings += warnings_of(observed) + disturbances
    if report.gate is not None:
        report.gate += _unmatched(bases, [base for base, _ in pairs])
    report.warnings = leading_first(report.warnings)
    return report


def _allow_for_separate_runs(
    judgement: Judgement, base: Side, new: Side, repeats: list[Side], criteria: Criteria
) -> None:
    if any(each.verdict and not CATALOG[each.metric].exact for each in judgement.comparisons):
        judgement.warnings.append(warning("separate-runs", _how_drift_is_known(repeats), judgement.new))
    if unlike := _differences(base[-1].conditions(), new[-1].conditions()):
        judgement.warnings.append(warning("unlike", f"The sides differ in {unlike}.", judgement.new))
    if criteria.gate is not None and (refusal := _cannot_gate(base[-1], new[-1])):
        answers, judgement.checks = list(filter(_is_of_answers, judgement.checks)), []
        judgement.check(refusal[0], "undecided", refusal[1])
        judgement.checks += answers
    _allow_for_disturbance(judgement, base, new)


def _is_of_answers(check: Check) -> bool:
    """Outputs and scores can be compared wherever and however the sides ran."""
    return check.check in ("outputs", "score") or (check.check in CATALOG and CATALOG[check.check].score)


def _cannot_gate(base: SavedRun, new: SavedRun) -> tuple[str, str] | None:
    """Returns the name of a check and its reason, where the sides differ in more than their models."""
    if unlike := _differences(base.hardware(), new.hardware()):
        return "device", f"The sides ran on unlike devices: {unlike}."
    if (found := base.unlike(new)) and not (base.case.failure or new.case.failure):
        unlike = _differences({name: ours for name, ours, _ in found}, {name: theirs for name, _, theirs in found})
        return (
            "settings",
            f"The sides were measured differently: {unlike}. Measure the baseline again, or give both models.",
        )
    return None


def _allow_for_disturbance(judgement: Judgement, base: Side, new: Side) -> None:
    """Load or heat that slowed one side alone must not be what decides a gate in favour of the other."""
    slowed_base, slowed_new = (
        not side[-1].case.settings.get("sustained") and any(each.code in _SLOWING for each in _state_warnings(side))
        for side in (base, new)
    )
    comparisons = {each.metric: each for each in judgement.comparisons if CATALOG[each.metric].words == SPEED}
    for check in judgement.checks if slowed_base != slowed_new else []:
        found = comparisons.get(check.check)
        if found and found.low and found.high and check.result == ("pass" if slowed_base else "fail"):
            entry = CATALOG[found.metric]
            undone = _DISTURBANCE if slowed_base == (entry.better == "lower") else 1 / _DISTURBANCE
            if judge_gate(entry, (found.low * undone, found.high * undone), check.allowed or 0)[0] != check.result:
                side = check.base if slowed_base else check.new
                check.result = "undecided"
                check.reason = f"Load or heat slowed {side} alone, which could explain the result. Measure it again."


def _state_warnings(side: Side) -> list[Warning]:
    device, states = side[-1].record.header.device, [state for run in side for state in run.record.header.states]
    return state_warnings(device, states, side[-1].case.threads or 1) if device else []


def _unmatched(bases: list[Side], judged: list[Side]) -> list[Check]:
    """A gate can't pass while a model of the baseline has nothing compared with it."""
    checks, models = [], {identity.contents(base[-1].case) for base in judged}
    for *_, run in bases:
        label = run.case.label
        # The old side of a saved comparison has been replaced already.
        replaced = any(case.baseline == label for case in run.record.header.cases)
        if identity.contents(run.case) not in models and not replaced:
            reason = f"The baseline holds {label}, and nothing on the new side stands for it."
            checks.append(Check(check="measured", base=label, new=label, result="undecided", reason=reason))
    return checks


def _report_side(side: Side, label: str, criteria: Criteria) -> Observed:
    """Several runs count as one sample each, so they have neither a histogram nor tails."""
    observed = report_case(side[-1].record, replace(side[-1].case, label=label, baseline=None), criteria)
    report = observed.report
    if len(side) > 1 and observed.case.launches:
        report.histogram, report.launches = None, sum(len(run.case.launches) for run in side)
        report.metrics = {name: found for name, found in report.metrics.items() if not CATALOG[name].tail}
        for name in observed.case.launches[0].values.keys() & report.metrics.keys():
            values = _run_medians(side, name)
            report.metrics[name] = metric(name, statistics.median(values), *(median_bounds(values) or ()))
    return observed


def _run_medians(side: Side, name: str) -> list[float]:
    return [statistics.median(values) for run in side if (values := launch_values(run.case, name))]


def _unpaired_change(base: Side, new: Side, repeats: list[Side], confidence: float, entry: Entry) -> Interval | None:
    results = [comparable(entry, _run_medians(side, entry.name)) for side in (base, new)]
    launches = [comparable(entry, launch_values(side[-1].case, entry.name)) for side in (base, new)]
    if not all(results) or min(map(len, launches)) < 2:
        return None
    # The variance of one run's median, from its launches alone.
    within = [math.pi / 2 * statistics.variance(values) / len(values) for values in launches]
    groups = [
        values
        for group in repeats
        if len(values := comparable(entry, _run_medians(group, entry.name))) >= _RUNS_FOR_DRIFT
    ]
    if groups:
        degrees: float = sum(len(values) - 1 for values in groups)
        between = sum(statistics.variance(values) * (len(values) - 1) for values in groups) / degrees
        variances = [max(between, variance) for variance in within]
    else:
        degrees = math.inf
        drift = entry.drift * (1 if entry.compared_by == "ratio" else max(map(abs, results[0] + results[1])))
        variances = [drift**2 + variance for variance in within]
    error = math.sqrt(sum(variance / len(values) for variance, values in zip(variances, results, strict=True)))
    return Interval(
        statistics.fmean(results[1]) - statistics.fmean(results[0]), t_quantile(degrees, confidence) * error
    )


def _how_drift_is_known(repeats: list[Side]) -> str:
    if repeats:
        return f"These are separate runs. The drift between runs is estimated from {sum(map(len, repeats))} records."
    return (
        "These are separate runs, too few to show the drift between runs. So the intervals allow each run a "
        f"standard deviation of {TIME_DRIFT:.0%} in time and {MEMORY_DRIFT:.0%} in memory; three "
        "records of one case would replace that with an estimate."
    )


def _differences(base: dict[str, object], new: dict[str, object]) -> str:
    names = [name for name in base | new if base.get(name) != new.get(name)]
    return ", ".join(f"{name} ({_shown(base.get(name))} against {_shown(new.get(name))})" for name in names)


def _shown(value: object) -> str:
    return "not set" if value is None else "on" if value is True else str(value)
