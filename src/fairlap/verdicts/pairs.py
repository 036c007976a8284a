"""From the estimated change in each metric to its verdict and its gate, however the change was estimated."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from fairlap.catalog.entry import SPEED, Entry
from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import beside, quantity_beside
from fairlap.profiling.report import Changes
from fairlap.record.observations import Case, Criteria
from fairlap.record.store import Record
from fairlap.reports import CaseReport, Check, CheckResult, Comparison, Verdict, Warning, warning
from fairlap.stats.intervals import CONFIDENCE, Interval, direction, effort_to_decide


@dataclass(frozen=True)
class Observed:
    """A case, with the record that holds its arrays and the report that is made of it."""

    record: Record
    case: Case
    report: CaseReport


@dataclass(frozen=True)
class Pair:
    """A baseline, and the case that is compared with it."""

    base: Observed
    new: Observed
    criteria: Criteria
    # It returns the interval of a metric's change, on the scale of `comparable`, where the data allow one.
    estimate: Callable[[Entry], Interval | None]
    duration: int | None = None  # Of the measurement, where both sides ran in the same rounds.
    confidence: float = CONFIDENCE  # Of each interval. It is higher where a report has several pairs.

    @property
    def across_runners(self) -> bool:
        return len({(side.case.runtime.name, side.case.runtime.runner) for side in (self.base, self.new)}) > 1


@dataclass
class Judgement:
    """All that is found between the sides of a pair, which are named by their labels."""

    base: str
    new: str
    comparisons: list[Comparison] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    warnings: list[Warning] = field(default_factory=list)
    changes: list[Changes] = field(default_factory=list)

    def check(self, name: str, result: CheckResult, reason: str, allowed: float | None = None) -> None:
        self.checks.append(
            Check(check=name, base=self.base, new=self.new, result=result, reason=reason, allowed=allowed)
        )


def comparable(entry: Entry, values: Iterable[float]) -> list[float]:
    """Returns the values on the scale on which changes add up: their logarithms, for a metric compared by ratio."""
    return [math.log(value) for value in values if value > 0] if entry.compared_by == "ratio" else list(values)


def judge_metrics(pair: Pair, judgement: Judgement) -> None:
    """Adds a comparison for each metric that the sides share, and a check for each that a gate holds."""
    base, new = pair.base.report, pair.new.report
    # A text runner holds hundreds of MB that no app has. They would hide a model that grew, and differ by install.
    heavy = new.generation is not None
    unlike_runners = pair.across_runners or (heavy and base.runtime != new.runtime)
    has_gate = pair.criteria.gate is not None
    for entry in (CATALOG[name] for name in new.metrics if name in base.metrics):
        if entry.better and not entry.score and not (entry.includes_runner and unlike_runners):
            stands_in = entry.resolution is not None and (heavy or unlike_runners)
            _judge_metric(entry, pair, judgement, gated=has_gate and (entry.gated or stands_in))
    compared = [CATALOG[each.metric] for each in judgement.comparisons]
    if has_gate and not any(entry.gated and entry.words == SPEED for entry in compared):
        judgement.check("speed", "undecided", "The sides have no measure of speed in common.")


def whole_of(entry: Entry, before: float) -> float:
    """Returns what margins and gates are shares of. For a difference of shares, that makes them percentage points."""
    return 1 if entry.compared_by == "difference" and entry.unit == "share" else abs(before)


def limit_of(entry: Entry, before: float, allowed: float | None) -> float | None:
    """Returns the worst ratio or difference that a gate allows, or None where it allows any."""
    if allowed is None:
        return None
    worsening = allowed if entry.better == "lower" else -allowed
    if entry.compared_by == "difference":
        return worsening * whole_of(entry, before)
    return 1 + worsening if worsening > -1 else None


def _judge_metric(entry: Entry, pair: Pair, judgement: Judgement, gated: bool) -> None:
    before, after = (side.report.metrics[entry.name].value for side in (pair.base, pair.new))
    gate, resolution = pair.criteria.gate if gated else None, _resolution(entry, pair)
    within_resolution = (
        f"{entry.title} is at most {quantity_beside(resolution, resolution, entry.unit)} more, "
        "which the runners alone can cause."
    )
    whole = whole_of(entry, before)
    if not whole or len(comparable(entry, (before, after))) < 2:
        if gated and resolution and after - before <= resolution:
            judgement.check(entry.name, "pass", within_resolution)
        elif gated:
            judgement.check(entry.name, "undecided", f"{entry.title} is too small to give a ratio.")
        return
    margin = max(pair.criteria.margin, entry.least_margin)
    comparison = _compare(entry, pair, before, after, whole, max(margin, resolution / whole))
    if pair.across_runners and entry.overhead:
        judgement.warnings += _allow_for_overhead(entry, comparison, pair)
    if comparison.verdict == "same" and verdict_of(entry, as_ratios(comparison, whole), margin) != "same":
        comparison.resolution = resolution
    judgement.comparisons.append(comparison)
    if gate is not None:
        bounds = as_ratios(comparison, whole)
        # Between separate runs, more time in either leaves the drift as wide as it was.
        advice = "Give more records, or both models." if pair.duration is None else "Give more --time."
        result, reason = judge_gate(entry, bounds, gate, advice)
        if resolution and result != "pass" and bounds and (bounds[1] - 1) * whole <= resolution:
            result, reason = "pass", within_resolution
        judgement.check(entry.name, result, reason, allowed=gate)


def _resolution(entry: Entry, pair: Pair) -> float:
    if not entry.resolution:
        return 0
    base, new = ({name for name in side.report.metrics if CATALOG[name].resolution} for side in (pair.base, pair.new))
    if base != new:
        return entry.resolution.unlike_methods
    return entry.resolution.unlike_runners if pair.across_runners else entry.resolution.one_runner


def _compare(entry: Entry, pair: Pair, before: float, after: float, whole: float, margin: float) -> Comparison:
    found = Comparison(metric=entry.name, base=pair.base.report.label, new=pair.new.report.label)
    interval = None if entry.exact else pair.estimate(entry)
    if entry.compared_by == "ratio":
        found.ratio, found.low, found.high = interval.as_ratio() if interval else (after / before, None, None)
    elif interval:
        found.difference = interval.center
        found.low, found.high = interval.center - interval.half_width, interval.center + interval.half_width
        interval = Interval(interval.center / whole, interval.half_width / whole)
    else:
        found.difference = after - before
    if entry.exact:
        found.low = found.high = found.change
    found.verdict = verdict_of(entry, as_ratios(found, whole), margin)
    if found.verdict == "unclear":
        found.margin = margin if found.difference is None else margin * abs(whole)
    if interval and pair.duration and found.verdict == "unclear":
        found.time_to_decide = pair.duration * effort_to_decide(interval, margin)
    return found


def as_ratios(comparison: Comparison, whole: float) -> tuple[float, float] | None:
    """Returns the ends of its interval, where 1 is no change."""
    low, high = comparison.low, comparison.high
    if low is None or high is None:
        return None
    return (low, high) if comparison.difference is None else (1 + low / whole, 1 + high / whole)


def verdict_of(entry: Entry, bounds: tuple[float, float] | None, margin: float) -> Verdict | None:
    """Returns the verdict on a change whose interval has these ends, where 1 is no change."""
    if not bounds:
        return None
    found = direction(*bounds, margin)
    if found == "same" or found == "unclear":
        return found
    return "better" if found == entry.better else "worse"


def _allow_for_overhead(entry: Entry, comparison: Comparison, pair: Pair) -> list[Warning]:
    """Widens the interval to hold the ratio both with and without what each runner adds to a call."""
    if comparison.low is None or comparison.high is None:
        return []
    base_share, new_share = (
        min(0.99, metrics[entry.overhead].value / metrics[entry.name].value) if entry.overhead in metrics else 0
        for metrics in (pair.base.report.metrics, pair.new.report.metrics)
    )
    comparison.low, comparison.high = comparison.low * (1 - new_share), comparison.high / (1 - base_share)
    narrow, comparison.verdict = (
        comparison.verdict,
        verdict_of(entry, (comparison.low, comparison.high), pair.criteria.margin),
    )
    if comparison.verdict == narrow:
        return []
    symptom = (
        f"{entry.title}: call overhead is up to {base_share:.1%} of the baseline's time and "
        f"{new_share:.1%} of this one's, which could explain the result."
    )
    return [warning("runner-overhead", symptom, comparison.new)]


def judge_gate(
    entry: Entry, bounds: tuple[float, float] | None, gate: float, advice: str = ""
) -> tuple[CheckResult, str]:
    """Returns the result and its reason, for a change whose interval has these ends, where 1 is no change."""
    if not bounds:
        return "undecided", f"{entry.title} has no interval."
    low, high = bounds[0] - 1, bounds[1] - 1
    least, most = (low, high) if entry.better == "lower" else (-high, -low)
    allowed, sign = (
        round(gate * 100, 10),
        " points" if (entry.compared_by, entry.unit) == ("difference", "share") else "%",
    )
    best, worst = (f"{beside(bound * 100, allowed)}{sign} worse" for bound in (least, most))
    limit = f"{allowed:g}{sign.removesuffix('s') if allowed == 1 else sign}"
    if most <= gate:
        return "pass", f"{entry.title} is {f'at most {worst}' if most > 0 else 'no worse'}."
    if least > gate:
        return "fail", f"{entry.title} is at least {best}, and {limit} is allowed."
    return "undecided", f"{entry.title} may be up to {worst}, and {limit} is allowed. {advice}"
