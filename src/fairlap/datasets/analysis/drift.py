"""What changed from one data set to another."""

import math
from collections import Counter

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict, replace

from fairlap.datasets.analysis.statistics import report_column
from fairlap.datasets.definitions import PERSONAL
from fairlap.datasets.report import Drift, StatisticChange
from fairlap.datasets.stats.association import chi_square, shuffled_p_value
from fairlap.datasets.stats.describe import Array
from fairlap.datasets.stats.outline import MAX_BLIND_SHARE, outline_bins
from fairlap.datasets.stats.shift import decile_bins, stability_index, welch
from fairlap.datasets.stored import Column, DataSet, Numbers, Outline, SignificanceTest

_FAMILIES = {"int": "number", "float": "number", "text": "string"}
_MODERATE, _LARGE, _SIGNIFICANCE = 0.1, 0.25, 0.01
_ORDER = ("retyped", "large", "moderate", "unclear", "small")


def drift_between(base: DataSet, new: DataSet) -> list[Drift]:
    """Returns the drift of each column that both have, largest first. What chance could explain comes later."""
    before = base.paired_with(new)
    same_tokenizer = base.tokenizer == new.tokenizer
    drifts = [_drift(before[c.name], c, same_tokenizer) for c in new.columns if c.name in before]
    return sorted(drifts, key=lambda drift: (_ORDER.index(drift.verdict), -(drift.psi or 0)))


def changes(base: Struct, new: Struct) -> dict[str, StatisticChange]:
    """Returns the change in each statistic that is a single value."""
    found = {}
    for (name, old), now in zip(asdict(base).items(), asdict(new).values(), strict=True):
        if isinstance(old, int | float | str) or isinstance(now, int | float | str):
            numeric = {type(old), type(now)} <= {int, float} and math.isfinite(now - old)
            found[name] = StatisticChange(base=old, new=now, difference=now - old if numeric else None)
    return found


def _drift(base: Column, new: Column, same_tokenizer: bool) -> Drift:
    old, now = report_column(base).statistics, report_column(new).statistics
    drift = Drift(name=new.name, verdict="unclear", approximate=False, changes=changes(old, now))
    drift.changes["type"] = StatisticChange(base=base.type, new=new.type)
    families = {_FAMILIES.get(column.type, column.type) for column in (base, new)} - {"null"}
    if len(families) > 1:
        drift.verdict, drift.changes = "retyped", {"type": drift.changes["type"]}
        return drift
    if base.size and new.size:
        strings = families == {"string"}
        drift.basis = "lengths" if strings else "values"
        if same_tokenizer and old.token_lengths and now.token_lengths:
            drift.changes |= {f"token_lengths.{k}": v for k, v in changes(old.token_lengths, now.token_lengths).items()}
            drift.basis = "tokens"
        if strings and (new.shift.basis == "categories" if new.shift else _by_category(base, new)):
            drift.basis = "categories"
        _judge(base, new, drift)
    if new.shift:
        drift = replace(drift, **asdict(new.shift))
    if base.outline or new.outline:
        drift.changes = _known_changes(drift)
    return drift


def _judge(base: Column, new: Column, drift: Drift) -> None:
    counts, sharp = (_category_bins if drift.basis == "categories" else _number_bins)(base, new, drift)
    # A last bin for what is null, NaN or infinite: a column that goes missing has drifted.
    counts = np.column_stack([counts, np.array([base.size, new.size]) - counts.sum(1).round()])
    psi, test = stability_index(counts), _test(chi_square(counts))
    if drift.basis == "categories" and test and _is_sparse(counts):
        test.p_value = shuffled_p_value(counts)
    if psi < _MODERATE and not sharp:  # The change may lie within a bin.
        return
    drift.psi, drift.chi2_test = psi, test
    if psi < _MODERATE and min(base.size, new.size) >= 5:
        drift.verdict = "small"
    elif test and test.p_value < _SIGNIFICANCE and psi >= _MODERATE:
        drift.verdict = "large" if psi >= _LARGE else "moderate"


def _known_changes(drift: Drift) -> dict[str, StatisticChange]:
    """Returns the changes without those that only come from a record's withholding or rounding a figure."""
    known = {}
    for name, change in drift.changes.items():
        rounded = name.rpartition(".")[2] in ("median", "mean", "stddev") or name.startswith("sqnr")
        if None not in (change.base, change.new) and (not rounded or drift.verdict in ("large", "moderate")):
            known[name] = replace(change, difference=None) if rounded else change
    return known


def _is_sparse(counts: Array) -> bool:
    """Returns whether the smaller side expects less than one value in some bin."""
    totals = counts.sum(0)
    return bool(totals[totals > 0].min() * counts.sum(1).min() < totals.sum())


def _by_category(base: Column, new: Column) -> bool:
    """Returns whether strings are compared as categories. Sentences are compared by length, however few they are."""
    sides = (base, new)
    counted = all(c.type == "string" and (c.category_counts or (c.outline and c.label not in PERSONAL)) for c in sides)
    return counted and any(c.gini_impurity is not None and c.unique_count < c.present for c in sides)


def _category_bins(base: Column, new: Column, drift: Drift) -> tuple[Array, bool]:
    """Returns both sides' counts, and whether they could show a change. Categories that a record lacks share a bin."""
    length = min((len(key) for c in (base, new) for key in c.category_counts), default=0)
    sides = [Counter[str](), Counter[str]()]
    for side, column in zip(sides, (base, new), strict=True):
        for key, count in column.category_counts.items():
            side[key[:length]] += count
    totals = np.array([base.present, new.present])
    partial = [side for side, total in zip(sides, totals, strict=True) if side.total() < total]
    keys = [key for key in sides[0] | sides[1] if all(key in side for side in partial)]
    counts = np.array([[side[key] for key in keys] for side in sides])
    if not partial:
        drift.new_categories, drift.lost_categories = (counts == 0).sum(1).tolist()
        return counts, True
    drift.approximate, rest = True, totals - counts.sum(1)
    return np.column_stack([counts, rest]), bool((rest <= MAX_BLIND_SHARE * totals).all())


def _number_bins(base: Column, new: Column, drift: Drift) -> tuple[Array, bool]:
    """Returns both sides' counts, and whether the bins are narrow enough to show a change."""
    old, now = (_summary(column, drift.basis == "tokens") for column in (base, new))
    if not old or not now:
        return np.array([[side.count if side else 0] for side in (old, now)]), True
    if isinstance(old, Outline) or isinstance(now, Outline):
        drift.approximate = True
        return outline_bins(old, now)
    drift.approximate = now.baseline_ranks is None
    drift.t_test, drift.base_histogram = _test(welch(old, now)), old.histogram
    return decile_bins(old, now), True


def _summary(column: Column, tokens: bool) -> Numbers | Outline | None:
    return (column.tokens or column.token_outline) if tokens else (column.numbers or column.outline)


def _test(result: tuple[float, float, float] | None) -> SignificanceTest | None:
    return result and SignificanceTest(statistic=result[0], degrees_of_freedom=result[1], p_value=result[2])
