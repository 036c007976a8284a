"""A distribution told so roughly that no row's value can be read from it, yet well enough to show drift."""

import math
from bisect import bisect_left
from fractions import Fraction
from itertools import pairwise

import numpy as np

from fairlap.datasets.definitions import GROUP
from fairlap.datasets.stats.describe import Array
from fairlap.datasets.stats.shift import estimated_rank
from fairlap.datasets.stored import Number, Numbers, Outline

MAX_BLIND_SHARE = 0.4  # A bin that holds more of unknown values could hide a drift.
_DIGITS = 4  # A year or a size has no more, and an account number or a date has.


def outline(numbers: Numbers) -> Outline:
    """Returns the outline, which is only a count where the values can't fill two groups."""
    found, groups = Outline(count=numbers.count), min(10, numbers.count // GROUP)
    if groups < 2:
        return found
    for group in range(1, groups):
        # Each cut lies within half a group of values, so that whole values stay between two cuts.
        low, high = (numbers.percentiles[round((4 * group + side) * 25 / groups)] for side in (-1, 1))
        point = _roundest(low, high)
        if point not in found.points and (_is_short(point) or point not in numbers.percentiles):
            below, at_most = map(round, estimated_rank(numbers, point))
            found.points.append(point)
            found.ranks.append((below if at_most - below >= GROUP else at_most, at_most))
    # Two records that differ by one row must not tell its value, so the step is wider than one row's effect.
    found.median = _rounded(numbers.percentiles[50], numbers.median_absolute_deviation / numbers.count * 2)
    if numbers.stddev is not None:
        found.mean = _rounded(numbers.mean, numbers.stddev / numbers.count * 2)
        found.stddev = rough(numbers.stddev)
    return found


def rough(value: float) -> float | None:
    """Returns the value to two significant digits, or None where no float holds that."""
    return rounded if math.isfinite(rounded := float(f"{value:.2g}")) else None


def _is_short(value: Number) -> bool:
    return float(f"{value:.{_DIGITS}g}") == value


def _rounded(value: Number, least_step: float) -> Number | None:
    if not least_step:
        return value if _is_short(value) else None
    rounded = round(Fraction(value), -math.ceil(math.log10(least_step)))
    return float(rounded) if abs(rounded) < 1e308 else None


def _roundest(low: Number, high: Number) -> Number:
    if low <= 0 <= high:
        return 0
    if high < 0:
        return -_roundest(-high, -low)
    middle, first = (Fraction(low) + Fraction(high)) / 2, -math.floor(math.log10(high))
    for digits in range(first, first + 20):
        point = round(middle, digits)
        if point < 1e308 and low <= (near := float(point)) <= high:
            return near
    return low


def outline_bins(base: Numbers | Outline, new: Numbers | Outline) -> tuple[Array, bool]:
    """Returns both sides' counts, cut at an outline's points, and whether the bins could show any drift."""
    if not isinstance(base, Outline):
        counts, sharp = outline_bins(new, base)
        return counts[::-1], sharp
    cuts, blind, last = [(0.0, 0.0)], [], 0.0
    for point, (below, at_most) in zip(base.points, base.ranks, strict=True):
        now = (
            estimated_rank(new, point) if isinstance(new, Numbers) else _nearest_rank(new, point, base, below, at_most)
        )
        cuts += [(below, now[0])] if below < at_most else []
        cuts.append((at_most, now[1]))
        blind.append(below - last)
        last = at_most
    if isinstance(new, Outline):  # Its ranks are too rough for a bin that the baseline leaves nearly empty.
        cuts = [cuts[0], *cuts[1:2], *(cut for last, cut in pairwise(cuts[1:]) if cut[0] - last[0] >= GROUP / 2)]
    counts = np.diff(np.maximum.accumulate([*cuts, (base.count, new.count)]), axis=0).T
    placed = isinstance(new, Numbers) or new.points == base.points
    return counts, placed and max([*blind, base.count - last]) <= MAX_BLIND_SHARE * base.count


def _nearest_rank(new: Outline, point: Number, base: Outline, *ranks: float) -> tuple[float, float]:
    """Of the ranks that `new` leaves possible, those most like the baseline's, so that no drift is made up."""
    index = bisect_left(new.points, point)
    low = new.ranks[index - 1][1] if index else 0
    if new.points[index : index + 1] == [point]:
        below, at_most = new.ranks[index]
        limits = [(below if below < at_most else max(low, at_most - GROUP), below), (at_most, at_most)]
    else:
        limits = [(low, new.ranks[index][0] if index < len(new.points) else new.count)] * 2
    below, at_most = (
        min(max(rank * new.count / base.count, least), most) for rank, (least, most) in zip(ranks, limits, strict=True)
    )
    return below, at_most
