"""Ratios between cases that were measured in the same rounds."""

import math
import statistics
from itertools import combinations

from fairlap.catalog.entry import Entry
from fairlap.catalog.index import CATALOG
from fairlap.record.observations import Case
from fairlap.record.store import Record
from fairlap.reports import CaseReport, Sweep, Warning, warning
from fairlap.stats.intervals import Interval, shared_confidence, trimmed_interval
from fairlap.verdicts.summary import block_medians, main_metric

_CLIFF = 1.5


def paired_change(record: Record, base: Case, new: Case, confidence: float, entry: Entry) -> Interval | None:
    """Returns the interval of a metric's change. Each round counts once, however many inferences it holds."""
    interleaved = record.header.plan and record.header.plan.interleaved
    before, after = (
        (interleaved and block_medians(record, case, entry.name)) or _by_launch(case, entry.name)
        for case in (base, new)
    )
    rounds = []
    for index in before.keys() & after.keys():
        turns = before[index].keys() & after[index].keys()
        pairs = [(before[index][turn], after[index][turn]) for turn in turns]
        if entry.compared_by == "ratio":
            changes = [math.log(b / a) for a, b in pairs if a > 0 and b > 0]
        else:
            changes = [b - a for a, b in pairs]
        if changes:
            rounds.append(statistics.median(changes))
    return trimmed_interval(rounds, confidence) if len(rounds) >= 2 else None


def _by_launch(case: Case, name: str) -> dict[int, dict[int, float]]:
    return {launch.round: {0: launch.values[name]} for launch in case.launches if name in launch.values}


def report_sweeps(record: Record, reports: dict[str, CaseReport]) -> tuple[list[Sweep], list[Warning]]:
    groups: dict[str, list[Case]] = {}
    for case in sorted(record.header.cases, key=lambda case: case.threads or 0):
        if case.sweep and not case.failure:
            groups.setdefault(case.sweep, []).append(case)
    sweeps, warnings = [], []
    for label, cases in groups.items():
        name = main_metric(reports[cases[0].label])
        if not name or len(cases) < 2:
            continue
        sign = 1 if CATALOG[name].better == "lower" else -1
        confidence = shared_confidence(math.comb(len(cases), 2))
        # How much worse the second is than the first, as a logarithm.
        worse: dict[tuple[int, int], Interval] = {}
        for fewer, more in combinations(cases, 2):
            if (
                (found := paired_change(record, fewer, more, confidence, CATALOG[name]))
                and fewer.threads
                and more.threads
            ):
                worse[fewer.threads, more.threads] = Interval(sign * found.center, found.half_width)
                worse[more.threads, fewer.threads] = Interval(-sign * found.center, found.half_width)
        if not worse:
            continue
        counts = sorted({pair[0] for pair in worse})
        best = min(counts, key=lambda count: sum(x.center for (_, second), x in worse.items() if second == count))
        as_good = [second for (first, second), x in worse.items() if first == best and x.center <= x.half_width]
        cliffs = {
            more: (fewer, x)
            for (fewer, more), x in sorted(worse.items(), key=lambda item: item[1].center)
            if fewer < more and x.center >= math.log(_CLIFF) and x.center > x.half_width
        }
        labels = [case.label for case in cases]
        sweeps.append(
            Sweep(label=label, metric=name, best=best, as_good=sorted(as_good), cliffs=sorted(cliffs), cases=labels)
        )
        for count, (before, drop) in sorted(cliffs.items()):
            symptom = f"On {count} threads it is {math.exp(drop.center):.1f} times as slow as on {before}."
            warnings.append(warning("thread-cliff", symptom, label))
    return sweeps, warnings
