"""Which frames were late, which rates hold, and how two cases differ in that."""

import math

from msgspec.structs import replace

from fairlap.catalog.entry import TIME_DRIFT
from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import count_of
from fairlap.formats.tensors import Array
from fairlap.paced.definitions import MOST_LATE
from fairlap.paced.report import Pacing
from fairlap.paced.workload import period_of
from fairlap.record.observations import Case, Criteria
from fairlap.record.store import Record
from fairlap.reports import CaseReport, Warning, warning
from fairlap.stats.intervals import Interval, samples_needed
from fairlap.stats.shares import share_above
from fairlap.verdicts.pairs import Judgement, Observed, Pair
from fairlap.verdicts.timeline import launch_samples, report_timeline

_FRAMES_DRAWN = 2000
_DRIFT = 1 + 2 * TIME_DRIFT  # How many times faster or slower a separate run may have been.
_SPARE_TIME = 1.1


def hertz(rate: float) -> str:
    """Returns a rate as text, with all the digits that a user gave."""
    return f"{rate:.15g} Hz"


def frames_of(record: Record, case: Case) -> list[Array]:
    """Returns the response times of each launch, or nothing unless the case was paced to its end."""
    series = case.series.get("response_time")
    return list(launch_samples(record, series).values()) if series and not case.failure else []


def report_pacing(observed: Observed, criteria: Criteria) -> CaseReport:
    """Returns the case's report, with its frames if it was paced."""
    record, case = observed.record, observed.case
    if not (launches := frames_of(record, case)):
        return observed.report
    period, swept = period_of(_rate(case)), _swept_with(record, case)
    timeline = report_timeline(record, case.series["response_time"], _FRAMES_DRAWN)
    pacing = Pacing(
        rate=_rate(case),
        deadline=period,
        frames=sum(map(len, launches)),
        late=sum(int((each > period).sum()) for each in launches),
        holds=_holds(case),
        response_times=[launch.max or launch.points for launch in timeline],
    )
    if (reached := observed.report.metrics["achieved_rate"].value) < (1 - MOST_LATE) * pacing.rate:
        pacing.reached = reached
    if len(swept) > 1:
        pacing.sweep = "".join(case.label.rsplit(f", {hertz(pacing.rate)}", 1))
        pacing.highest_rate = max((_rate(each) for each in swept if _holds(each)), default=None)
    return replace(observed.report, pacing=pacing)


def frame_warnings(observed: Observed) -> list[Warning]:
    """Returns a warning if there are too few frames for a tail, with the time that each would take."""
    pacing, plan = observed.report.pacing, observed.record.header.plan
    if not pacing or not plan:
        return []
    tails = (entry.tail for entry in CATALOG.values() if entry.tail and entry.tail.metric in observed.case.series)
    needs = {f"p{tail.quantile * 100:g}": samples_needed(tail.quantile) for tail in tails}
    seconds = _SPARE_TIME * plan.duration / 1e9 / pacing.frames  # For each frame, with its part of the launches.
    missing = [
        f"{name} needs {count} (about --time {math.ceil(count * seconds)})"
        for name, count in needs.items()
        if count > pacing.frames
    ]
    symptom = f"With {count_of(pacing.frames, 'frame')}, tails are left out: {', '.join(missing)}."
    return [warning("few-frames", symptom, observed.report.label)] if missing else []


def late_change(pair: Pair) -> Interval | None:
    """Returns the interval of the difference in late frames, from that of each side (Newcombe, 1998).

    The rounds' own differences won't do: mostly they are all 0, and their trimmed mean would leave out a stall.
    """
    sides = [_late_share(side, pair.confidence, 1 if pair.duration else _DRIFT) for side in (pair.base, pair.new)]
    if not sides[0] or not sides[1]:
        return None
    (base, base_low, base_high), (new, new_low, new_high) = sides[0], sides[1]
    below, above = math.hypot(new - new_low, base_high - base), math.hypot(new_high - new, base - base_low)
    return Interval(new - base, max(below, above))


def judge_pacing(pair: Pair, judgement: Judgement) -> None:
    """Corrects the comparisons of sides that both keep up."""
    base, new = pair.base.report.pacing, pair.new.report.pacing
    if not base or not new:
        return
    found = {each.metric: each for each in judgement.comparisons}
    if not (base.reached or new.reached):  # Each reaches what it was asked for, which says nothing of its model.
        judgement.comparisons.remove(found["achieved_rate"])
    late, margin = found["late_share"], min(pair.criteria.margin, 0.5)
    if not (base.late or new.late) and late.time_to_decide and late.high and pair.duration and margin:
        # With no late frame, the interval narrows as fast as the time grows, and not only as its root does.
        odds, wanted = (share / (1 - share) for share in (late.high, margin))
        late.time_to_decide = _SPARE_TIME * pair.duration * odds / wanted


def _late_share(side: Observed, confidence: float, drift: float) -> tuple[float, float, float] | None:
    """Near the deadline, a machine that is a little slower makes every frame late. The interval allows for `drift`."""
    if not (launches := frames_of(side.record, side.case)):
        return None
    period = period_of(_rate(side.case))
    share, low, high = share_above(launches, period, confidence)
    if drift > 1:
        latencies = launch_samples(side.record, side.case.series["latency"]).values()
        replayed = (
            [_replay(*each, period, factor) for each in zip(launches, latencies, strict=True)]
            for factor in (1 / drift, drift)
        )
        faster, slower = (share_above(each, period, confidence) for each in replayed)
        low, high = min(low, faster[1]), max(high, slower[2])
    return share, low, high


def _replay(responses: Array, latencies: Array, period: int, factor: float) -> Array:
    """Returns a launch's response times as they would be if each inference took `factor` times as long."""
    replayed, was_behind, behind = responses.astype(float), 0, 0.0
    for index, (response, latency) in enumerate(zip(responses.tolist(), latencies.tolist(), strict=True)):
        waking = response - latency - was_behind
        replayed[index] = finish = behind + waking + latency * factor
        was_behind, behind = max(0, response - period), max(0, finish - period)
    return replayed


def _rate(case: Case) -> float:
    return float(case.settings.get("rate", 0))


def _holds(case: Case) -> bool:
    late = case.summaries.get("late_share")
    return late is not None and late.value <= MOST_LATE


def _swept_with(record: Record, case: Case) -> list[Case]:
    """Returns this case at each of the record's rates. Every rate has the same cases, in the same order."""
    by_rate: dict[float, list[Case]] = {}
    for each in record.header.cases:
        by_rate.setdefault(_rate(each), []).append(each)
    place = [each.series for each in by_rate[_rate(case)]].index(case.series)  # A report can change its label.
    return [cases[place] for cases in by_rate.values()]
