"""What a language model loses against another that read the same tokens."""

from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import beside
from fairlap.perplexity.scores import AGREEMENT, KL, PERPLEXITY, estimate
from fairlap.reports import CheckResult, Comparison, warning
from fairlap.stats.intervals import mean_interval
from fairlap.verdicts.pairs import Judgement, Pair, as_ratios, judge_gate, verdict_of, whole_of

_MORE = "Give a longer text, or a larger --limit."


def judge_text(pair: Pair, judgement: Judgement) -> None:
    """Adds a comparison for each score, and the checks of --max-drop and --max-kl."""
    base, new, criteria = pair.base.case.quality, pair.new.case.quality, pair.criteria
    # Between two runs, or two cases of one, a KL divergence is from some third model.
    from_base = pair.base.record is pair.new.record and pair.new.case.reference == pair.base.case.label
    found: dict[str, Comparison] = {}
    why = "The sides weren't both scored on a text."
    if base and new and base.chunk_tokens and new.chunk_tokens:
        why = "The sides read different tokens, so their scores can't be compared."
        if pair.base.record is pair.new.record and not from_base:
            return
        if base.sha256 == new.sha256:
            why = "Any score but perplexity needs both models in one `fairlap eval`, with one vocabulary."
            names = [name for name in new.values if name in base.values and (from_base or name == PERPLEXITY)]
            found = {name: _compare(name, pair, base.values[name], new.values[name]) for name in names}
            judgement.comparisons[:0] = sorted(found.values(), key=lambda each: each.metric != new.score)
        elif not from_base:  # Within one run, the case has the warning that says why.
            judgement.warnings.append(warning("scores-unpaired", why, judgement.new))
        if criteria.max_drop is not None:
            _check_drop(found.get(AGREEMENT if new.score == AGREEMENT else PERPLEXITY), pair, judgement, why)
    if criteria.max_kl is not None and KL in found:
        found[KL].limit = criteria.max_kl
        judgement.check(KL, *_judge_kl(found[KL], criteria.max_kl))
    elif criteria.max_kl is not None:
        judgement.check(KL, "undecided", why)


def _compare(name: str, pair: Pair, base_array: str, new_array: str) -> Comparison:
    entry, before = CATALOG[name], pair.base.report.metrics[name].value
    changes = pair.new.record.array(new_array) - pair.base.record.array(base_array)
    found = Comparison(metric=name, base=pair.base.report.label, new=pair.new.report.label)
    found.difference = pair.new.report.metrics[name].value - before
    if len(changes) < 2:
        return found
    if name == KL:  # The baseline's own is 0.
        _, found.low, found.high = estimate(name, changes, pair.confidence)
    elif name == PERPLEXITY:
        _, low, high = mean_interval(changes.tolist(), pair.confidence).as_ratio()
        found.low, found.high = before * (low - 1), before * (high - 1)
    else:
        reach = mean_interval(changes.tolist(), pair.confidence).half_width
        found.low, found.high = max(-1, found.difference - reach), min(0, found.difference + reach)
    # A KL divergence of 0.01 costs about 1% of perplexity, so it takes the margin as it stands.
    found.verdict = verdict_of(entry, as_ratios(found, whole_of(entry, before) or 1), pair.criteria.margin)
    return found


def _check_drop(found: Comparison | None, pair: Pair, judgement: Judgement, why_not: str) -> None:
    drop = pair.criteria.max_drop or 0
    if not found:
        judgement.check("score", "undecided", why_not)
        return
    entry = CATALOG[found.metric]
    bounds = as_ratios(found, whole_of(entry, pair.base.report.metrics[entry.name].value))
    result, reason = judge_gate(entry, bounds, drop, _MORE)
    judgement.check(entry.name, result, reason if bounds else f"{reason} {_MORE}", allowed=drop)


def _judge_kl(found: Comparison, limit: float) -> tuple[CheckResult, str]:
    title, allowed = CATALOG[KL].title, f"and {beside(limit, limit)} is allowed."
    if found.low is None or found.high is None:
        return "undecided", f"{title} has no interval from one chunk. {_MORE}"
    if found.high <= limit:
        return "pass", f"{title} is at most {beside(found.high, limit)}, {allowed}"
    if found.low > limit:
        return "fail", f"{title} is at least {beside(found.low, limit)}, {allowed}"
    return "undecided", f"{title} may be up to {beside(found.high, limit)}, {allowed} {_MORE}"
