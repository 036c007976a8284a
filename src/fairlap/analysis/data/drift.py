"""What changed from one data set to another."""

import math

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict

from fairlap.analysis.data.columns import present, report_column
from fairlap.analysis.data.report import Change, Drift, Test
from fairlap.record.data import Column, DataSet, Numbers
from fairlap.stats.association import chi_square, shuffled_p_value
from fairlap.stats.describe import Array
from fairlap.stats.shift import decile_bins, stability_index, welch

_FAMILIES = {"int": "number", "float": "number", "text": "string"}
_MODERATE, _LARGE, _SIGNIFICANCE = 0.1, 0.25, 0.01
_ORDER = ("retyped", "large", "moderate", "unclear", "small")


def drift_between(base: DataSet, new: DataSet) -> list[Drift]:
    """Largest first, except that an index that chance explains comes after those that it doesn't."""
    before = base.counterparts([column.name for column in new.columns])
    same_tokenizer = base.tokenizer == new.tokenizer
    drifts = [_drift(before[c.name], c, same_tokenizer) for c in new.columns if c.name in before]
    return sorted(drifts, key=lambda drift: (_ORDER.index(drift.verdict), -(drift.psi or 0)))


def changes(base: Struct, new: Struct) -> dict[str, Change]:
    """Of each statistic that is a single value."""
    found = {}
    for (name, old), now in zip(asdict(base).items(), asdict(new).values(), strict=True):
        if isinstance(old, int | float | str) or isinstance(now, int | float | str):
            numeric = {type(old), type(now)} <= {int, float} and math.isfinite(now - old)
            found[name] = Change(base=old, new=now, difference=now - old if numeric else None)
    return found


def _drift(base: Column, new: Column, same_tokenizer: bool) -> Drift:
    old, now = report_column(base).statistics, report_column(new).statistics
    drift = Drift(name=new.name, verdict="unclear", approximate=False, changes=changes(old, now))
    drift.changes["type"] = Change(base=base.type, new=new.type)
    families = {_FAMILIES.get(column.type, column.type) for column in (base, new)} - {"null"}
    if len(families) > 1:
        drift.verdict, drift.changes = "retyped", {"type": drift.changes["type"]}
        return drift
    if not base.size or not new.size:
        return drift

    strings = families == {"string"}
    drift.basis, sides = "lengths" if strings else "values", (base.numbers, new.numbers)
    if same_tokenizer and old.token_lengths and now.token_lengths:
        drift.changes |= {f"token_lengths.{k}": v for k, v in changes(old.token_lengths, now.token_lengths).items()}
        drift.basis, sides = "tokens", (base.tokens, new.tokens)
    if strings and _by_category(base, new):
        drift.basis, counts = "categories", _category_bins(base, new)
        drift.new_categories, drift.lost_categories = (counts == 0).sum(1).tolist()
    else:
        counts = _number_bins(*sides, drift)
    # A last bin for what is null, NaN or infinite: a column that goes missing has drifted.
    counts = np.column_stack([counts, np.array([base.size, new.size]) - counts.sum(1).round()])
    drift.psi, drift.chi2_test = stability_index(counts), _test(chi_square(counts))
    if drift.basis == "categories" and drift.chi2_test and _is_sparse(counts):
        drift.chi2_test.p_value = shuffled_p_value(counts)
    if drift.psi < _MODERATE and min(base.size, new.size) >= 5:
        drift.verdict = "small"
    elif drift.chi2_test and drift.chi2_test.p_value < _SIGNIFICANCE and drift.psi >= _MODERATE:
        drift.verdict = "large" if drift.psi >= _LARGE else "moderate"
    return drift


def _is_sparse(counts: Array) -> bool:
    """Whether the smaller side expects less than one value in some bin."""
    totals = counts.sum(0)
    return bool(totals[totals > 0].min() * counts.sum(1).min() < totals.sum())


def _by_category(base: Column, new: Column) -> bool:
    """Sentences are compared by length, however few they are."""
    sides = (base, new)
    return all(c.category_counts and c.type == "string" for c in sides) and any(
        c.gini_impurity is not None and c.unique_count < present(c) for c in sides
    )


def _category_bins(base: Column, new: Column) -> Array:
    keys = base.category_counts | new.category_counts
    return np.array([[column.category_counts.get(key, 0) for key in keys] for column in (base, new)])


def _number_bins(base: Numbers | None, new: Numbers | None, drift: Drift) -> Array:
    if not base or not new:
        return np.array([[side.count if side else 0] for side in (base, new)])
    drift.approximate = new.baseline_ranks is None
    drift.t_test, drift.base_histogram = _test(welch(base, new)), base.histogram
    return decile_bins(base, new)


def _test(result: tuple[float, float, float] | None) -> Test | None:
    return result and Test(statistic=result[0], degrees_of_freedom=result[1], p_value=result[2])
