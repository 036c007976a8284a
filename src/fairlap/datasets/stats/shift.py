"""How far one distribution has moved from another, from their summaries."""

import math
from bisect import bisect_left
from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from fairlap.datasets.stats.describe import Array
from fairlap.datasets.stored import Number, Numbers

_SPIKE = 0.05  # A value that holds this share of the baseline is a bin by itself.


def decile_bins(base: Numbers, new: Numbers) -> Array:
    """Returns both sides' counts, cut at the baseline's deciles, with a bin for either side of its range.

    They are exact if `new` was described with its baseline at hand, and otherwise estimated from its percentiles.
    """
    estimates = (estimated_rank(new, point) for point in base.percentiles[::10])
    new_ranks: Iterable[tuple[float, float]] = new.baseline_ranks or estimates
    cuts = {(0.0, 0.0), (base.count, new.count)}
    for decile, (old, now) in enumerate(zip(base.ranks[::10], new_ranks, strict=True)):
        spike = old[1] - old[0] > max(1, _SPIKE * base.count)
        if spike or decile == 0:
            cuts.add((old[0], now[0]))
        if spike or decile > 0:
            cuts.add((old[1], now[1]))
    return np.diff(np.array(sorted(cuts), np.float64), axis=0).T


def estimated_rank(numbers: Numbers, point: Number) -> tuple[float, float]:
    """Returns about how many values are below a point, and how many are at most that."""
    above = bisect_left(numbers.percentiles, point)
    if above == len(numbers.percentiles):
        return numbers.count, numbers.count
    if numbers.percentiles[above] == point:
        return numbers.ranks[above]
    if above == 0:
        return 0, 0
    low, high = numbers.percentiles[above - 1 : above + 1]
    start, end = numbers.ranks[above - 1][1], numbers.ranks[above][0]
    part = float((Fraction(point) - Fraction(low)) / (Fraction(high) - Fraction(low)))
    # Tails thin out. A straight line there would put far too many values beyond the baseline's range.
    if low == numbers.percentiles[0] and end > start:
        rank = start * (end / start) ** part
    elif high == numbers.percentiles[-1] and end > start:
        rank = numbers.count - (numbers.count - start) * ((numbers.count - end) / (numbers.count - start)) ** part
    else:
        rank = start + (end - start) * part
    rank = min(max(rank, start), end)
    return rank, rank


def stability_index(counts: Array) -> float:
    """Returns the population stability index of two rows of counts.

    An empty bin counts as half a value of the smaller side.
    """
    totals = counts.sum(1, keepdims=True)
    base, new = np.maximum(counts / totals, 0.5 / totals.min())
    return float(((new - base) * np.log(new / base)).sum())


def welch(base: Numbers, new: Numbers) -> tuple[float, float, float] | None:
    """Returns Welch's test of equal means: t, its degrees of freedom, and the two-sided p-value."""
    from scipy.special import stdtr

    if base.stddev is None or new.stddev is None:
        return None
    errors = base.stddev / math.sqrt(base.count), new.stddev / math.sqrt(new.count)
    error = math.hypot(*errors)
    if not error or not math.isfinite(t := (new.mean - base.mean) / error):
        return None
    freedom = 1 / ((errors[0] / error) ** 4 / (base.count - 1) + (errors[1] / error) ** 4 / (new.count - 1))
    return t, freedom, float(2 * stdtr(freedom, -abs(t)))
