"""Ratios between cases that were measured in the same rounds."""

import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from fairlap.catalog.entry import Entry
from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import higher_or_lower
from fairlap.record.observations import Case
from fairlap.record.store import Record
from fairlap.reports import CaseReport, SetAside, Sweep, Warning, warning
from fairlap.stats.blocks import SAMPLE_REACH, capped_mean, clustered_interval, is_disturbed
from fairlap.stats.intervals import CONFIDENCE, Interval, mean_interval, shared_confidence, trimmed_interval
from fairlap.verdicts.pairs import Judgement, Pair, judge_gate
from fairlap.verdicts.summary import main_metric

_CLIFF = 1.5
_FEWEST_QUIET_ROUNDS = 4
# A second look at the same blocks speaks up only when it is sure of a large difference.
_SECOND_LOOK_CONFIDENCE, _SECOND_LOOK_GAP = 0.99, 0.05


class _Block(NamedTuple):
    level: float
    mean: float
    disturbed: bool = False


_Rounds = list[list[tuple[_Block, _Block]]]  # Each round's pairs: the baseline's block, and the other side's.


@dataclass(frozen=True)
class _Pairing:
    """Two cases' blocks of one metric, and which of them count."""

    entry: Entry
    rounds: _Rounds
    watched: bool  # Whether the system said how long the runners waited.

    def where(self, disturbed: bool) -> _Rounds:
        chosen = ([(a, b) for a, b in pairs if (a.disturbed or b.disturbed) == disturbed] for pairs in self.rounds)
        return [pairs for pairs in chosen if pairs]

    @cached_property
    def under_load(self) -> tuple[Interval, Interval] | None:
        """The change in the quiet pairs and that in the disturbed ones, if the sides suffer unequally."""
        quiet = self.change(self.where(disturbed=False))
        # Which side a burst happens to hit is most of the noise, and pairs that it hit twice are free of that.
        both = [[(a, b) for a, b in pairs if a.disturbed and b.disturbed] for pairs in self.rounds]
        for rounds in (self.where(disturbed=True), both):
            loaded = _mean_change(rounds, trimmed_interval)
            if quiet and loaded and _gap(loaded, quiet) > _SECOND_LOOK_GAP:
                return quiet, loaded
        return None

    @cached_property
    def counted(self) -> _Rounds:
        quiet = self.where(disturbed=False)
        return self.rounds if len(quiet) < _FEWEST_QUIET_ROUNDS or self.under_load else quiet

    def set_aside(self) -> SetAside | None:
        total = sum(map(len, self.rounds))
        return SetAside(pairs=total - sum(map(len, self.counted)), of=total) if self.watched else None

    def change(self, rounds: _Rounds, confidence: float = CONFIDENCE) -> Interval | None:
        """Only rounds are independent, however many inferences they hold."""
        if len(rounds) < 2:
            return None
        by_ratio = self.entry.compared_by == "ratio"
        changes = [
            [math.log(b.level / a.level) if by_ratio else b.level - a.level for a, b in pairs] for pairs in rounds
        ]
        if self.watched:
            return clustered_interval(changes, confidence)
        return trimmed_interval(list(map(statistics.median, changes)), confidence)


def paired_change(record: Record, base: Case, new: Case, confidence: float, entry: Entry) -> Interval | None:
    """Returns the interval of a metric's change, from the pairs of blocks that count."""
    pairing = _pair_up(record, base, new, entry)
    return pairing.change(pairing.counted, confidence)


def account_for_blocks(pair: Pair, judgement: Judgement) -> None:
    """Adds to a pair of one record how many blocks its ratios set aside, and what the main one misses."""
    record, main = pair.base.record, main_metric(pair.new.report)
    for comparison in judgement.comparisons:
        entry, series = CATALOG[comparison.metric], pair.new.case.series.get(comparison.metric)
        if not series or entry.compared_by != "ratio" or not (series.waits or entry.name == main):
            continue
        pairing = _pair_up(record, pair.base.case, pair.new.case, entry)
        comparison.set_aside = pairing.set_aside()
        if entry.name == main:
            _look_at_the_mean(pairing, judgement)


def _look_at_the_mean(pairing: _Pairing, judgement: Judgement) -> None:
    """A ratio is that of the usual call. A model that is slow on the others must not pass a gate by it."""
    entry, usual, mean = pairing.entry, pairing.change(pairing.counted), _mean_change(pairing.counted, mean_interval)
    if not usual or not mean:
        return
    if pairing.under_load:
        quiet, loaded = (higher_or_lower(math.exp(each.center)) for each in pairing.under_load)
        symptom = f"{entry.title} was {loaded} where a runner had to wait for a CPU, and {quiet} elsewhere."
        judgement.warnings.append(warning("unlike-under-load", symptom, judgement.new))
    elif _gap(mean, usual) > _SECOND_LOOK_GAP:
        overall, usually = (higher_or_lower(math.exp(each.center)) for each in (mean, usual))
        symptom = f"{entry.title} was {overall} on average, though {usually} for the usual call."
        judgement.warnings.append(warning("uneven-calls", symptom, judgement.new))
    is_worse = (mean.center > usual.center) == (entry.better == "lower")
    if not is_worse or not (pairing.under_load or _gap(mean, usual) > 0):
        return
    for check in judgement.checks:
        if check.check == entry.name and check.allowed is not None and check.result == "pass":
            on_average = replace(entry, title=f"{entry.title} on average")
            result, reason = judge_gate(on_average, mean.as_ratio()[1:], check.allowed, "Give more --time.")
            if result != "pass":
                check.result, check.reason = result, reason


def _mean_change(rounds: _Rounds, interval: Callable[[list[float], float], Interval]) -> Interval | None:
    """Returns the change in the plain mean, in which every call counts in full."""
    sums = [(sum(a.mean for a, _ in pairs), sum(b.mean for _, b in pairs)) for pairs in rounds]
    changes = [math.log(b / a) for a, b in sums if a > 0 and b > 0]
    return interval(changes, _SECOND_LOOK_CONFIDENCE) if len(changes) > 1 else None


def _gap(first: Interval, second: Interval) -> float:
    """Returns how much further apart two changes are than chance explains."""
    return abs(first.center - second.center) - math.hypot(first.half_width, second.half_width)


def _pair_up(record: Record, base: Case, new: Case, entry: Entry) -> _Pairing:
    series = [case.series.get(entry.name) for case in (base, new)]
    watched = entry.compared_by == "ratio" and all(each and each.waits for each in series)
    before, after = (_blocks(record, case, entry.name, watched) for case in (base, new))
    rounds = []
    for index in sorted(before.keys() & after.keys()):
        pairs = [(block, after[index][turn]) for turn, block in before[index].items() if turn in after[index]]
        rounds.append([(a, b) for a, b in pairs if entry.compared_by != "ratio" or min(a.level, b.level) > 0])
    return _Pairing(entry, [pairs for pairs in rounds if pairs], watched)


def _blocks(record: Record, case: Case, name: str, watched: bool) -> dict[int, dict[int, _Block]]:
    """Returns the blocks by round and then by turn. Where there were no turns, a launch stands for one."""
    series, plan = case.series.get(name), record.header.plan
    if not (series and series.blocks and plan and plan.interleaved):
        values = {launch.round: launch.values[name] for launch in case.launches if name in launch.values}
        return {index: {0: _Block(value, value)} for index, value in values.items()}
    samples, table = record.array(series.samples).tolist(), record.array(series.blocks).tolist()
    waits = record.array(series.waits).tolist() if watched and series.waits else [(0, 0)] * len(table)
    blocks, start = dict[int, dict[int, _Block]](), 0
    for (index, turn, count), wait in zip(table, waits, strict=True):
        own, start = samples[start : start + count], start + count
        # With no reach it is the median, which is safer where disturbed blocks can't be told from the others.
        level = capped_mean(own, share=SAMPLE_REACH if watched else 0)
        blocks.setdefault(index, {})[turn] = _Block(level, sum(own) / count, is_disturbed(*wait))
    return blocks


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
        counts_aside: list[SetAside] = []
        for fewer, more in combinations(cases, 2):
            pairing = _pair_up(record, fewer, more, CATALOG[name])
            counts_aside += filter(None, [pairing.set_aside()])
            if (found := pairing.change(pairing.counted, confidence)) and fewer.threads and more.threads:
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
        if counts_aside:
            pairs, total = sum(each.pairs for each in counts_aside), sum(each.of for each in counts_aside)
            sweeps[-1].set_aside = SetAside(pairs=pairs, of=total)
        for count, (before, drop) in sorted(cliffs.items()):
            symptom = f"On {count} threads it is {math.exp(drop.center):.1f} times as slow as on {before}."
            warnings.append(warning("thread-cliff", symptom, label))
    return sweeps, warnings
