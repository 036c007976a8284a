"""Comparisons between runs that were made at different times, and so can't be paired."""

import math
import statistics
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from fairlap.catalog.index import CATALOG
from fairlap.comparing.sides import Run, Side, baseline_for, group_sides, one_a_record
from fairlap.generation.analysis import parting
from fairlap.outputs.judging import judge, output_warnings
from fairlap.outputs.stored import Difference, Output
from fairlap.profiling.changes import operator_changes
from fairlap.record import identity
from fairlap.record.labels import unique
from fairlap.record.model import Slot, counterparts
from fairlap.record.observations import Case, Criteria
from fairlap.reports import CaseReport, Check, OutputReport, Report, Warning, metric, warning
from fairlap.stats.agreement import difference
from fairlap.stats.intervals import Interval, median_bounds, shared_confidence, t_quantile
from fairlap.verdicts.conditions import case_warnings, not_delegated, state_warnings
from fairlap.verdicts.pairs import Judgement, judge_pair
from fairlap.verdicts.summary import launch_values, report_case

# The standard deviation of a run's result that is assumed where there are too few runs to estimate it.
TIME_ALLOWANCE, MEMORY_ALLOWANCE = 0.10, 0.02
_RUNS_FOR_DRIFT = 3
_SLOWING = ("noisy-machine", "throttled")
_DISTURBANCE = 2  # How many times slower either of these is taken to have made a run, at most.


def allowance_for(name: str) -> float:
    if name == "file_size":
        return 0
    return MEMORY_ALLOWANCE if CATALOG[name].unit == "bytes" else TIME_ALLOWANCE


def compare_runs(arguments: Sequence[Sequence[Run]], criteria: Criteria) -> Report:
    """Each argument is the runs that one file, folder or model gave. The first is the baseline."""
    bases, news = group_sides(arguments)
    pairs = [(baseline_for(new, bases), new) for new in news]
    sides = [side for side in bases if any(side is base for base, _ in pairs)] + news
    labels = unique([side[-1].case.label for side in sides])
    reports = {id(side): _report_side(side, label, criteria) for side, label in zip(sides, labels, strict=True)}
    runs = [run for side in sides for run in side]
    report = Report(
        cases=list(reports.values()),
        comparisons=[],
        warnings=[],
        devices=identity.devices(run.record.header for run in runs),
        records=list(dict.fromkeys(str(run.record.path) for run in runs if run.record.path)),
    )
    failed = [run for argument in arguments for run in argument if run.case.failure]
    checks = []
    for base, new in pairs:
        before, after = reports[id(base)], reports[id(new)]
        _add_differences(base[-1], new[-1], before.label, after, criteria)
        # Only these two cases' runs say how they drift: a steadier model would lend them its calm.
        identities = {base[0].identity, new[0].identity}
        repeats = [one_a_record([run for run in runs if run.identity == each]) for each in identities]
        repeats = [group for group in repeats if len(group) >= _RUNS_FOR_DRIFT]
        estimate = partial(_log_ratio, base, new, repeats, shared_confidence(len(pairs)))
        judgement = judge_pair(before, after, estimate, criteria)
        if any(each.metric != "file_size" and each.verdict for each in judgement.comparisons):
            report.warnings.append(warning("separate-runs", _how_drift_is_known(repeats), after.label))
        if unlike := _differences(base[-1].conditions(), new[-1].conditions()):
            report.warnings.append(warning("unlike", f"The sides differ in {unlike}.", after.label))
        if refusal := _cannot_gate(base[-1], new[-1]):
            judgement.checks = [check for check in judgement.checks if check.check == "outputs"]
            checks.append(_undecided(refusal[0], before.label, after.label, refusal[1]))
        _allow_for_disturbance(judgement, base, new)
        report.comparisons += judgement.comparisons
        report.warnings += judgement.warnings
        report.changes += operator_changes(
            (before.label, base[-1].record, base[-1].case.trace), (after.label, new[-1].record, new[-1].case.trace)
        )
        checks += judgement.checks
        # A side shows its sound runs, and a model that crashes only at times must not pass on those.
        crashed = next((run for run in failed if run.side == new[-1].side), None)
        if crashed and after.status == "ok" and new[-1].side != base[-1].side:
            reason = f"It could not be measured in {crashed.record.path}."
            checks.append(_undecided("measured", before.label, after.label, reason))
    for side in sides:
        report.warnings += _side_warnings(side, reports[id(side)])
    report.gate = checks + _unmatched(bases, [base for base, _ in pairs]) if criteria.gate is not None else None
    return report


def _undecided(check: str, base: str, new: str, reason: str) -> Check:
    return Check(check=check, base=base, new=new, result="undecided", reason=reason)


def _cannot_gate(base: Run, new: Run) -> tuple[str, str] | None:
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
    comparisons = {each.metric: each for each in judgement.comparisons if CATALOG[each.metric].unit != "bytes"}
    for check in judgement.checks if slowed_base != slowed_new else []:
        found = comparisons.get(check.check)
        if found and found.low and found.high and check.result == ("pass" if slowed_base else "fail"):
            lower, allowed = CATALOG[found.metric].better == "lower", check.allowed or 0
            least, most = (found.low, found.high) if lower else (1 / found.high, 1 / found.low)
            limit = 1 + allowed if lower else 1 / max(1 - allowed, 1e-9)
            if most * _DISTURBANCE > limit if slowed_base else least / _DISTURBANCE <= limit:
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
            checks.append(_undecided("measured", label, label, reason))
    return checks


def _side_warnings(side: Side, shown: CaseReport) -> list[Warning]:
    case = replace(side[-1].case, label=shown.label)
    found = not_delegated(case.method, case.label) + output_warnings(case.label, shown.outputs)
    found += case_warnings(side[-1].record, case, shown)
    # Load or heat during one side's runs falls on that side alone.
    return found + [replace(each, case=case.label) for each in _state_warnings(side)]


def _report_side(side: Side, label: str, criteria: Criteria) -> CaseReport:
    case = replace(side[-1].case, label=label, baseline=None)
    report = report_case(side[-1].record, case, criteria)
    if len(side) > 1 and case.launches:
        report.histogram, report.launches = None, sum(len(run.case.launches) for run in side)
        report.metrics = {name: found for name, found in report.metrics.items() if "latency_p" not in name}
        for name in case.launches[0].values.keys() & report.metrics.keys():
            values = _run_medians(side, name)
            report.metrics[name] = metric(name, statistics.median(values), *(median_bounds(values) or ()))
    return report


def _run_medians(side: Side, name: str) -> list[float]:
    return [statistics.median(values) for run in side if (values := launch_values(run.case, name))]


def _logs(values: list[float]) -> list[float]:
    return [math.log(value) for value in values if value > 0]


def _log_ratio(base: Side, new: Side, repeats: list[Side], confidence: float, name: str) -> Interval | None:
    results = [_logs(_run_medians(side, name)) for side in (base, new)]
    launches = [_logs(launch_values(side[-1].case, name)) for side in (base, new)]
    if not all(results) or min(map(len, launches)) < 2:
        return None
    # The variance of one run's median, from its launches alone.
    within = [math.pi / 2 * statistics.variance(logs) / len(logs) for logs in launches]
    groups = [logs for group in repeats if len(logs := _logs(_run_medians(group, name))) >= _RUNS_FOR_DRIFT]
    if groups:
        degrees: float = sum(len(logs) - 1 for logs in groups)
        between = sum(statistics.variance(logs) * (len(logs) - 1) for logs in groups) / degrees
        variances = [max(between, variance) for variance in within]
    else:
        degrees = math.inf
        variances = [allowance_for(name) ** 2 + variance for variance in within]
    error = math.sqrt(sum(variance / len(logs) for variance, logs in zip(variances, results, strict=True)))
    return Interval(
        statistics.fmean(results[1]) - statistics.fmean(results[0]), t_quantile(degrees, confidence) * error
    )


def _how_drift_is_known(repeats: list[Side]) -> str:
    if repeats:
        return f"These are separate runs. The drift between runs is estimated from {sum(map(len, repeats))} records."
    return (
        "These are separate runs, too few to show the drift between runs. So the intervals allow each run a "
        f"standard deviation of {TIME_ALLOWANCE:.0%} in time and {MEMORY_ALLOWANCE:.0%} in memory; three "
        "records of one case would replace that with an estimate."
    )


def _differences(base: dict[str, object], new: dict[str, object]) -> str:
    names = [name for name in base | new if base.get(name) != new.get(name)]
    shown = {name: [side.get(name) for side in (base, new)] for name in names}
    return ", ".join(
        f"{name} ({' against '.join('unknown' if value is None else str(value) for value in values)})"
        for name, values in shown.items()
    )


def _add_differences(base: Run, new: Run, label: str, report: CaseReport, criteria: Criteria) -> None:
    """Puts in the new side's report how its outputs, or its text, differ from the baseline's."""
    for index, output in enumerate(_compare_outputs(base, new, label, criteria)):
        if output.against:
            output.expected = report.outputs[index] if report.outputs[index].against else None
            report.outputs[index] = output
    if report.generation:
        report.generation.parting = parting(base.case, new.case, label)


def _compare_outputs(base: Run, new: Run, label: str, criteria: Criteria) -> list[OutputReport]:
    if not base.case.inputs or not new.case.inputs or base.case.inputs.sha256 != new.case.inputs.sha256:
        return []
    if base.case.failure:  # It never got to its outputs, which is no fault of the new side's.
        return []
    transposed = base.case.inputs.transposed or new.case.inputs.transposed

    def between(right: Output, actual: Output) -> Difference | None:
        if right.values and actual.values:
            pairs = zip(base.record.array(right.values), new.record.array(actual.values), strict=True)
            return difference(pairs, transposed)
        same = (right.sha256, right.dtype, right.shape) == (actual.sha256, actual.dtype, actual.shape)
        return Difference(identical=True, max_abs_error=0) if same else None

    counts = len(new.case.outputs), len(base.case.outputs)
    if counts[0] == counts[1]:
        rights = [base.case.outputs[place] for place in counterparts(_output_slots(new.case), _output_slots(base.case))]
        found = list(map(between, rights, new.case.outputs))
    else:
        found = [Difference(mismatch=f"there are {counts[0]} outputs, not {counts[1]}")] * counts[0]
    sides = [base.case, new.case]
    return [judge(output, each, label, sides, criteria) for output, each in zip(new.case.outputs, found, strict=True)]


def _output_slots(case: Case) -> list[Slot]:
    """A record leaves out the outputs that aren't numbers, and then doesn't say which names are left."""
    if case.method and len(case.method.outputs) == len(case.outputs):
        return case.method.outputs
    return [Slot(shape=output.shape) for output in case.outputs]
