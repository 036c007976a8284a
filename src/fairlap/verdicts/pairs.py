"""From ratios to verdicts and the gate, however the ratios were estimated."""

from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec.structs import replace

from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import beside
from fairlap.outputs.judging import check_outputs, outputs_compared
from fairlap.record.observations import Criteria
from fairlap.reports import CaseReport, Check, Comparison, Result, Verdict, Warning, warning
from fairlap.stats.intervals import Interval, direction, effort_to_decide

# Gives the interval of one metric's log ratio, where the data allow one.
Estimate = Callable[[str], Interval | None]

_ADDED_MEMORY = ("model_memory", "steady_memory")
# The bytes by which those can differ for the runners' own reasons: pages, stacks and bookkeeping.
_RESOLUTION, _RESOLUTION_ACROSS_RUNNERS = 50_000, 500_000
_RESOLUTION_WITH_CODE = 4_000_000  # Model memory without steady memory beside it includes the runtime's code.


@dataclass
class Judgement:
    comparisons: list[Comparison] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    warnings: list[Warning] = field(default_factory=list)


def judge_pair(
    base: CaseReport, new: CaseReport, estimate: Estimate, criteria: Criteria, duration: int | None = None
) -> Judgement:
    """`duration` is the measurement's, where more time would narrow its intervals."""
    found = Judgement()

    def check(name: str, result: Result, reason: str) -> None:
        found.checks.append(Check(check=name, base=base.label, new=new.label, result=result, reason=reason))

    if base.status != "ok" or new.status != "ok":
        check("measured", "undecided", f"{(new if base.status == 'ok' else base).label} could not be measured.")
        return found
    across = _across_runners(base, new)
    # Two text workers on unlike installs hold unlike amounts of torch, which no app has.
    unlike_bases = across or (new.generation is not None and base.runtime != new.runtime)
    for name in new.metrics:
        entry = CATALOG[name]
        # Runners differ in what they hold before any model, so only what a model adds can be compared.
        if not entry.better or name not in base.metrics or (unlike_bases and name == "peak_memory"):
            continue
        # In the text runner's peak, hundreds of MB of torch would hide a model that has grown.
        gated = entry.gated or (name == "model_memory" and new.generation is not None)
        # One runtime can need less than another to load a model, and yet more to run it.
        gated = gated or (across and name in _ADDED_MEMORY)
        before, after, resolution = base.metrics[name].value, new.metrics[name].value, _resolution(name, base, new)
        too_close = f"{entry.title} is at most {resolution // 1000:,} kB more, which the runners alone can cause."
        if min(before, after) <= 0:
            if gated and resolution and after - before <= resolution:
                check(name, "pass", too_close)
            elif gated:
                check(name, "undecided", f"{entry.title} is too small to give a ratio.")
            continue
        margin = max(criteria.margin, resolution / before)
        comparison = _compare(name, base, new, estimate, replace(criteria, margin=margin), duration)
        if across and name in ("latency", "first_inference"):
            found.warnings += _allow_for_overhead(comparison, base, new, criteria)
        found.comparisons.append(comparison)
        if gated and criteria.gate is not None:
            result, reason = _gate(comparison, criteria.gate, paired=duration is not None)
            if name == "decode_rate" and (doubt := _flattered(base, new, result)):
                result, reason = "undecided", doubt
            if resolution and result != "pass" and comparison.high and (comparison.high - 1) * before <= resolution:
                result, reason = "pass", too_close
            check(name, result, reason)
            found.checks[-1].allowed = criteria.gate
    if not any(CATALOG[each.metric].gated and each.metric != "peak_memory" for each in found.comparisons):
        check("speed", "undecided", "The sides have no measure of speed in common.")
    # Text generation has no outputs to compare: sound exports of one model write different texts.
    if criteria.tolerance != "off" and "latency" in new.metrics:
        result, reason = check_outputs(new)
        check("outputs", result, reason)
        if not outputs_compared(new):
            found.warnings.append(warning("outputs-unchecked", reason, new.label))
    return found


def _across_runners(base: CaseReport, new: CaseReport) -> bool:
    kinds = {(side.runtime.name, side.runtime.runner) for side in (base, new) if side.runtime}
    return len(kinds) > 1


def _resolution(name: str, base: CaseReport, new: CaseReport) -> int:
    if name not in _ADDED_MEMORY:
        return 0
    if ("steady_memory" in base.metrics) != ("steady_memory" in new.metrics):
        return _RESOLUTION_WITH_CODE
    return _RESOLUTION_ACROSS_RUNNERS if _across_runners(base, new) else _RESOLUTION


def _compare(
    name: str, base: CaseReport, new: CaseReport, estimate: Estimate, criteria: Criteria, duration: int | None
) -> Comparison:
    ratio = new.metrics[name].value / base.metrics[name].value
    comparison = Comparison(metric=name, base=base.label, new=new.label, ratio=ratio)
    if name == "file_size":  # Exact
        comparison.low = comparison.high = ratio
    elif interval := estimate(name):
        comparison.ratio, comparison.low, comparison.high = interval.as_ratio()
        if duration and _verdict(comparison, criteria) == "unclear":
            comparison.time_to_decide = duration * effort_to_decide(interval, criteria.margin)
    comparison.verdict = _verdict(comparison, criteria)
    return comparison


def _verdict(comparison: Comparison, criteria: Criteria) -> Verdict | None:
    if comparison.low is None or comparison.high is None:
        return None
    found = direction(comparison.low, comparison.high, criteria.margin)
    if found == "same" or found == "unclear":
        return found
    return "better" if found == CATALOG[comparison.metric].better else "worse"


def _allow_for_overhead(comparison: Comparison, base: CaseReport, new: CaseReport, criteria: Criteria) -> list[Warning]:
    """Widens the interval to hold the ratio both with and without what each runner adds to a call."""
    if comparison.low is None or comparison.high is None:
        return []
    shares = [
        min(0.99, side.metrics["call_overhead"].value / side.metrics[comparison.metric].value)
        if "call_overhead" in side.metrics
        else 0
        for side in (base, new)
    ]
    comparison.low, comparison.high = comparison.low * (1 - shares[1]), comparison.high / (1 - shares[0])
    before, comparison.verdict = comparison.verdict, _verdict(comparison, criteria)
    if comparison.verdict == before:
        return []
    symptom = (
        f"{CATALOG[comparison.metric].title}: call overhead is up to {shares[0]:.1%} of the baseline's time and "
        f"{shares[1]:.1%} of this one's, which could explain the result."
    )
    return [warning("runner-overhead", symptom, new.label)]


def _gate(comparison: Comparison, gate: float, paired: bool) -> tuple[Result, str]:
    entry = CATALOG[comparison.metric]
    if comparison.low is None or comparison.high is None:
        return "undecided", f"{entry.title} has no interval."
    low, high = comparison.low - 1, comparison.high - 1
    least, most = (low, high) if entry.better == "lower" else (-high, -low)
    allowed = round(gate * 100, 10)
    best, worst = (f"{beside(bound * 100, allowed)}% worse" for bound in (least, most))
    if most <= gate:
        return "pass", f"{entry.title} is {f'at most {worst}' if most > 0 else 'no worse'}."
    if least > gate:
        return "fail", f"{entry.title} is at least {best}, and {allowed:g}% is allowed."
    # Between separate runs, more time in either leaves the drift as wide as it was.
    advice = "Give more --time." if paired else "Give more records, or both models."
    return "undecided", f"{entry.title} may be up to {worst}, and {allowed:g}% is allowed. {advice}"


def _flattered(base: CaseReport, new: CaseReport, result: Result) -> str | None:
    """A shorter text fills less of the context and decodes faster, so a result in its favour proves nothing."""
    if not all("decoded_tokens" in side.metrics for side in (base, new)):
        return None
    before, after = (side.metrics["decoded_tokens"].value for side in (base, new))
    if (result == "pass" and after < before) or (result == "fail" and before < after):
        shorter = f"--new-tokens {min(before, after) + 1:.0f}"
        return f"The sides decoded {before:,.0f} and {after:,.0f} tokens. Give {shorter}, or another prompt."
    return None
