"""A case's scores in its report, and what it loses against a baseline that ran the same samples."""

import numpy as np
from msgspec.structs import replace

from fairlap.catalog.index import CATALOG
from fairlap.formats.tensors import Array
from fairlap.quality.agreement import AGREEMENTS
from fairlap.quality.intervals import paired, samples_to_decide
from fairlap.quality.report import ChangedSample, ClassLoss, QualityReport, ScoreChange
from fairlap.quality.stored import Quality
from fairlap.record.observations import Criteria
from fairlap.reports import CaseReport, Comparison, warning
from fairlap.verdicts.pairs import Judgement, Observed, Pair, as_ratios, judge_gate, verdict_of, whole_of

_CLASSES, _SAMPLES = 20, 100  # A report lists this many of each. --save-predictions has them all.


def report_quality(observed: Observed, criteria: Criteria) -> CaseReport:
    """Returns the case's report with what it was scored on, and its weakest classes."""
    if not (stored := observed.case.quality):
        return observed.report
    weakest = sorted(stored.classes, key=lambda each: (each.value, -each.samples))[:_CLASSES]
    quality = QualityReport(
        score=stored.score,
        source=stored.source,
        samples=stored.samples,
        chunk_tokens=stored.chunk_tokens,
        reference=observed.case.reference,
        function=stored.function,
        weakest=weakest,
    )
    return replace(observed.report, quality=quality)


def judge_scores(pair: Pair, judgement: Judgement) -> None:
    """Adds a comparison for each score that the sides share, and the check of --max-drop on the main one."""
    base, new, drop = pair.base.case.quality, pair.new.case.quality, pair.criteria.max_drop
    if not (base and new and pair.new.report.quality):
        if drop is not None:
            judgement.check("score", "undecided", f"{judgement.new if base else judgement.base} has no score.")
        return
    if base.chunk_tokens and new.chunk_tokens:  # The scenario of text has intervals of its own.
        return
    if reason := _why_unpaired(base, new):
        judgement.warnings.append(warning("scores-unpaired", reason, judgement.new))
        if drop is not None:
            judgement.check("score", "undecided", reason)
        return
    change = pair.new.report.quality.change = _score_change(pair, base, new)
    main_first = sorted((name for name in new.values if name in base.values), key=lambda name: name != new.score)
    for place, name in enumerate(main_first):
        entry, (before, after) = CATALOG[name], (side.report.metrics[name].value for side in (pair.base, pair.new))
        values = pair.base.record.array(base.values[name]), pair.new.record.array(new.values[name])
        found, whole = paired(after - before, *values, new.samples), whole_of(entry, before)
        comparison = Comparison(metric=name, base=judgement.base, new=judgement.new, difference=after - before)
        comparison.low, comparison.high = found.bounds(pair.confidence)
        if name in AGREEMENTS:  # No model agrees with the first more than that does itself.
            comparison.high = min(comparison.high, 0)
        bounds = as_ratios(comparison, whole) if whole else None
        comparison.verdict = verdict_of(entry, bounds, pair.criteria.margin)
        judgement.comparisons.insert(place, comparison)  # They come before speed and memory.
        if drop is None or name != new.score:
            continue
        limit = drop * whole * (1 if entry.better == "lower" else -1)
        needed = samples_to_decide(found, new.samples, limit, pair.confidence)
        result, reason = judge_gate(entry, bounds, drop, _advice(needed, new.samples))
        change.samples_to_decide = needed if bounds and result == "undecided" else None
        without_share = f"The baseline's {entry.title.lower()} is 0, so no loss is a share of it."
        judgement.check(name, result, reason if bounds else without_share, allowed=drop)


def _why_unpaired(base: Quality, new: Quality) -> str | None:
    if base.sha256 != new.sha256:
        sides = " against ".join(f"{side.samples:,} of {side.source}" for side in (base, new))
        return f"The sides were scored on different samples or labels ({sides})."
    own = base.function and new.function and base.function != new.function
    if own or new.score not in base.values:
        return f"The sides have different scores ({base.function or base.score} against {new.function or new.score})."
    return None


def _advice(needed: int | None, samples: int) -> str:
    if needed is None:
        return "The difference lies at the limit, so no number of samples would decide it."
    return f"About {needed:,} samples would decide it, and there are {samples:,}."


def _score_change(pair: Pair, base: Quality, new: Quality) -> ScoreChange:
    before = {each.name: each.value for each in base.classes}
    losses = [
        ClassLoss(name=each.name, samples=each.samples, base=before[each.name], new=each.value)
        for each in new.classes
        if each.value < before.get(each.name, 0)
    ]
    # Weighed by their samples, or a class with one sample would always lead.
    losses.sort(key=lambda each: (round((each.new - each.base) * each.samples, 9), each.new - each.base))
    change = ScoreChange(base=pair.base.report.label, classes=losses[:_CLASSES])
    if base.errors and new.errors:
        errors = pair.base.record.array(base.errors), pair.new.record.array(new.errors)
        differences = errors[1].astype(np.float32) - errors[0]
        if errors[0].dtype == errors[1].dtype == bool:
            change.lost, change.gained = int((differences > 0).sum()), int((differences < 0).sum())
        change.changed = _most_changed(differences, pair.new.record.array(new.names))
    return change


def _most_changed(differences: Array, names: Array) -> list[ChangedSample]:
    """Where there are too many, those that got worse and those that got better each get half of the list."""
    moved = np.flatnonzero(differences)
    moved = moved[np.argsort(-differences[moved], kind="stable")]
    chosen = moved if len(moved) <= _SAMPLES else np.concatenate([moved[: _SAMPLES // 2], moved[-_SAMPLES // 2 :]])
    ends = np.concatenate([[-1], np.flatnonzero(names == 0)])
    return [
        ChangedSample(
            name=names[ends[place] + 1 : ends[place + 1]].tobytes().decode(errors="replace"),
            difference=float(differences[place]),
        )
        for place in chosen
    ]
