"""Comparisons between runs that were made at different times, and so can't be paired."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from fairlap.analysis.conditions import case_warnings, not_delegated
from fairlap.analysis.generation import parting
from fairlap.analysis.outputs import judge, output_warnings
from fairlap.analysis.profile.changes import operator_changes
from fairlap.analysis.report import CaseReport, Check, OutputReport, Report, metric, warning
from fairlap.analysis.summary import launch_values, report_case
from fairlap.analysis.verdicts import judge_pair
from fairlap.catalog import CATALOG
from fairlap.errors import InputError
from fairlap.record import identity
from fairlap.record.labels import unique
from fairlap.record.observations import Case, Criteria, Difference, Output
from fairlap.record.store import Record
from fairlap.stats.agreement import difference
from fairlap.stats.intervals import Interval, median_bounds, shared_confidence, t_quantile

# The standard deviation of a run's result that is assumed where there are too few runs to estimate it.
TIME_ALLOWANCE, MEMORY_ALLOWANCE = 0.10, 0.02
_RUNS_FOR_DRIFT = 3


@dataclass(frozen=True)
class Run:
    record: Record
    case: Case

    def hardware(self) -> dict[str, object]:
        return identity.hardware(self.record.header, self.case)

    def conditions(self) -> dict[str, object]:
        """All that should be alike on two sides."""
        case, device = self.case, self.record.header.device
        machine = {"machine": device and device.identity, "governor": device and device.governor}
        inputs = {"shapes": identity.shapes(case), "inputs": case.inputs and case.inputs.sha256[:12]}
        return self.hardware() | machine | identity.settings(case) | inputs

    def side(self) -> str:
        """Equal for runs that are evidence about one side. Imports have no launches to pool, so each stands alone."""
        return str(id(self.case)) if self.record.header.command == "import" else self.identity()

    def identity(self) -> str:
        """Equal for runs of one case. Machines of one kind count as one, as a CI service's do."""
        runtime = (self.case.runtime.name, self.case.runtime.version, self.case.runtime.build)
        return repr((identity.contents(self.case) or self.case.label, runtime, self.conditions() | {"machine": None}))


Side = list[Run]  # Runs of one case, oldest first.


def allowance_for(name: str) -> float:
    if name == "file_size":
        return 0
    return MEMORY_ALLOWANCE if CATALOG[name].unit == "bytes" else TIME_ALLOWANCE


def compare_runs(arguments: Sequence[Sequence[Run]], criteria: Criteria) -> Report:
    """Each argument is the runs that one file, folder or model gave. The first is the baseline."""
    bases, news = _sides(arguments)
    pairs = [(_baseline_for(new, bases), new) for new in news]
    sides = [side for side in bases if any(side is base for base, _ in pairs)] + news
    labels = unique([side[-1].case.label for side in sides])
    reports = {id(side): _report_side(side, label, criteria) for side, label in zip(sides, labels, strict=True)}
    runs = [run for side in sides for run in side]
    devices = [run.record.header.device for run in runs if run.record.header.device]
    report = Report(
        cases=list(reports.values()),
        comparisons=[],
        warnings=[],
        devices=[device for i, device in enumerate(devices) if device not in devices[:i]],
        records=list(dict.fromkeys(str(run.record.path) for run in runs if run.record.path)),
    )
    checks = []
    for base, new in pairs:
        before, after = reports[id(base)], reports[id(new)]
        if compared := _compare_outputs(base[-1], new[-1], before.label, criteria):
            for output, alone in zip(compared, after.outputs, strict=True):
                if output.against and alone.against:
                    output.expected = alone
            after.outputs = [
                each if each.against else alone for each, alone in zip(compared, after.outputs, strict=True)
            ]
        if after.generation:
            after.generation.parting = parting(base[-1].case, new[-1].case, before.label)
        # Only these two cases' runs say how they drift: a steadier model would lend them its calm.
        identities = {base[0].identity(), new[0].identity()}
        repeats = [_one_a_record([run for run in runs if run.identity() == each]) for each in identities]
        repeats = [group for group in repeats if len(group) >= _RUNS_FOR_DRIFT]
        estimate = partial(_log_ratio, base, new, repeats, shared_confidence(len(pairs)))
        judgement = judge_pair(before, after, estimate, criteria)
        if any(each.metric != "file_size" and each.verdict for each in judgement.comparisons):
            report.warnings.append(warning("separate-runs", _how_drift_is_known(repeats), after.label))
        if unlike := _differences(base[-1].conditions(), new[-1].conditions()):
            report.warnings.append(warning("unlike", f"The sides differ in {unlike}.", after.label))
        if unlike := _differences(base[-1].hardware(), new[-1].hardware()):
            reason = f"The sides ran on unlike devices: {unlike}."
            judgement.checks = [check for check in judgement.checks if check.check == "outputs"]
            checks.append(Check(check="device", base=before.label, new=after.label, result="undecided", reason=reason))
        report.comparisons += judgement.comparisons
        report.warnings += judgement.warnings
        report.changes += operator_changes(
            (before.label, base[-1].record, base[-1].case.trace), (after.label, new[-1].record, new[-1].case.trace)
        )
        checks += judgement.checks
        # A side shows its sound runs, and a model that crashes only at times must not pass on those.
        failed = [run for each in arguments for run in each if run.case.failure and run.side() == new[-1].side()]
        if failed and after.status == "ok" and new[-1].side() != base[-1].side():
            reason = f"It could not be measured in {failed[0].record.path}."
            checks.append(
                Check(check="measured", base=before.label, new=after.label, result="undecided", reason=reason)
            )
    judged = {identity.contents(base[-1].case) for base, _ in pairs}
    for base in bases:
        # The old side of a saved comparison has been replaced already.
        replaced = any(case.baseline == base[-1].case.label for case in base[-1].record.header.cases)
        if identity.contents(base[-1].case) not in judged and not replaced:
            label = base[-1].case.label
            reason = f"The baseline holds {label}, and nothing on the new side stands for it."
            checks.append(Check(check="measured", base=label, new=label, result="undecided", reason=reason))
    for side in sides:
        shown = reports[id(side)]
        case = replace(side[-1].case, label=shown.label)
        report.warnings += not_delegated(case.method, case.label) + output_warnings(shown.label, shown.outputs)
        report.warnings += case_warnings(side[-1].record, case, shown)
    report.gate = checks if criteria.gate is not None else None
    return report


def _sides(arguments: Sequence[Sequence[Run]]) -> tuple[list[Side], list[Side]]:
    """Runs of one case make one side, so a shell pattern can name them, unless nothing would be left to compare."""
    seen: set[tuple[object, str]] = set()
    fresh: list[list[Run]] = []
    for argument in arguments:  # A record named twice is no more evidence than once.
        keys = [(run.record.header.created, run.case.label) for run in argument]
        fresh.append([run for run, key in zip(argument, keys, strict=True) if key not in seen])
        seen.update(keys)
    in_base = {run.side() for run in fresh[0]}
    rest = [run for argument in fresh[1:] for run in argument]
    repeated = [a for a in fresh[1:] if all(run.side() in in_base for run in a)]
    if len(repeated) == len(fresh) - 1:
        return _by_case(fresh[0]), [side for argument in arguments[1:] for side in _by_case(argument)]
    again = [run for argument in repeated for run in argument]
    return _by_case(fresh[0] + again), _by_case([run for run in rest if not any(run is other for other in again)])


def _by_case(runs: Sequence[Run]) -> list[Side]:
    groups: dict[str, Side] = {}
    for run in runs:
        groups.setdefault(run.side(), []).append(run)
    sides = [[run for run in group if not run.case.failure] or group for group in groups.values()]
    return [_one_a_record(sorted(side, key=lambda run: run.record.header.created)) for side in sides]


def _one_a_record(runs: list[Run]) -> list[Run]:
    """Cases that were measured together show no drift between runs."""
    return list({(run.record.header.created, run.side()): run for run in runs}.values())


def _baseline_for(new: Side, bases: list[Side]) -> Side:
    case = new[-1].case
    by_label = [base for base in bases if base[-1].case.label == case.label]
    by_settings = [
        base for base in bases if (base[-1].case.threads, base[-1].case.settings) == (case.threads, case.settings)
    ]
    by_test = [base for base in bases if base[-1].case.settings.get("test") == case.settings.get("test", "")]
    for found in (bases, by_label, by_settings, by_test):
        if len(found) == 1:
            return found[0]
    raise InputError(
        f"The baseline holds {len(bases)} cases ({', '.join(base[-1].case.label for base in bases[:6])}), and not "
        f"just one of them matches {case.label} by label or by settings. Give records of one case."
    )


def _report_side(side: Side, label: str, criteria: Criteria) -> CaseReport:
    case = replace(side[-1].case, label=label, baseline=None)
    report = report_case(side[-1].record, case, criteria)
    if len(side) > 1 and case.launches:
        report.histogram, report.launches = None, sum(len(run.case.launches) for run in side)
        report.metrics = {name: found for name, found in report.metrics.items() if "latency_p" not in name}
        for name in case.launches[0].values:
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


def _compare_outputs(base: Run, new: Run, label: str, criteria: Criteria) -> list[OutputReport]:
    if not base.case.inputs or not new.case.inputs or base.case.inputs.sha256 != new.case.inputs.sha256:
        return []

    def between(right: Output, actual: Output) -> Difference | None:
        if right.values and actual.values:
            return difference(zip(base.record.array(right.values), new.record.array(actual.values), strict=True))
        same = (right.sha256, right.dtype, right.shape) == (actual.sha256, actual.dtype, actual.shape)
        return Difference(identical=True, max_abs_error=0) if same else None

    counts = len(new.case.outputs), len(base.case.outputs)
    if counts[0] == counts[1]:
        found = list(map(between, base.case.outputs, new.case.outputs))
    else:
        found = [Difference(mismatch=f"there are {counts[0]} outputs, not {counts[1]}")] * counts[0]
    sides = [base.case, new.case]
    return [judge(output, each, label, sides, criteria) for output, each in zip(new.case.outputs, found, strict=True)]
