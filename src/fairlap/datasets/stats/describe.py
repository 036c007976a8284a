"""Exact statistics of an array of numbers: the one implementation behind columns and tensors.

Everything comes from one sorted copy, read in pieces that fit the CPU's cache.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairlap.datasets.stored import Bins, Number, Numbers, Rank

Array = NDArray[Any]
PIECE = 1 << 15
BINS = 20
MODES = 5


def sort_finite(values: Array) -> tuple[Array, int, int]:
    """Returns the finite values in order, how many were NaN, and how many were infinite."""
    ordered = np.sort(values, axis=None, kind="stable" if values.itemsize <= 2 else None)  # A radix sort.
    if ordered.dtype.kind != "f":
        return ordered, 0, 0
    largest = np.finfo(ordered.dtype).max
    start, end, nans = np.searchsorted(ordered, np.array([-largest, np.inf, np.nan], ordered.dtype)).tolist()
    return ordered[start:end], len(ordered) - nans, start + nans - end


def describe(ordered: Array, baseline: Numbers | None = None) -> tuple[Numbers | None, int]:
    """Returns the statistics of sorted finite values, and how many of them are distinct."""
    count = len(ordered)
    if not count:
        return None, 0
    total = _exact_sum(ordered)
    percentiles = _percentiles(ordered)
    modes, distinct = _modes(ordered)
    (negatives, not_positive), *percentile_ranks = ranks(ordered, [0, *percentiles])
    numbers = Numbers(
        count=count,
        percentiles=percentiles,
        ranks=percentile_ranks,
        sum=_as_number(total, ordered),
        mean=float(total / count),
        mode=modes,
        median_absolute_deviation=_as_number(_median_deviation(ordered), ordered) or 0,
        histogram=_histogram(ordered),
        num_zeros=not_positive - negatives,
        num_negatives=negatives,
        baseline_ranks=ranks(ordered, baseline.percentiles[::10]) if baseline else None,
        **_moments(ordered, total / count),
    )
    return numbers, distinct


def ranks(ordered: Array, points: Sequence[Number]) -> list[Rank]:
    """Returns for each point how many of the sorted values are below it, and how many are at most that."""
    # Points take the array's type, or numpy would convert the whole array, and round large integers.
    limits = np.finfo(ordered.dtype) if ordered.dtype.kind == "f" else np.iinfo(ordered.dtype)
    low, high = np.array([limits.min, limits.max], ordered.dtype).tolist()
    near = np.array([min(max(point, low), high) for point in points], ordered.dtype)
    lefts, rights = ordered.searchsorted(near).tolist(), ordered.searchsorted(near, "right").tolist()
    return [
        (right if rounded < point else left, left if rounded > point else right)
        for point, rounded, left, right in zip(points, near.tolist(), lefts, rights, strict=True)
    ]


def centred(values: Array, centre: Number, exponent: int) -> Array:
    """Returns (values - centre) / 2**exponent as float64, with no overflow, and no digit of a large integer lost."""
    if values.dtype.kind == "f":
        scaled: Array = np.ldexp(values, -exponent, dtype=np.float64)
        scaled -= math.ldexp(centre, -exponent)
        return scaled
    if exponent <= 52:
        scaled = values.astype(np.float64) - centre
    else:
        (high, low), (centre_high, centre_low) = _halves(values), divmod(int(centre), 1 << 32)
        scaled = (high - centre_high) * 2.0**32 + (low - centre_low)
    scaled *= 2.0**-exponent
    return scaled


def exponent_of(low: Number, high: Number) -> int:
    """Returns the exponent of a power of two that brings a range of values within ±1."""
    return math.frexp(max(abs(low), abs(high)))[1]


def _pieces(values: Array) -> Iterator[Array]:
    return (values[start : start + PIECE] for start in range(0, len(values), PIECE))


def _halves(integers: Array) -> tuple[Array, Array]:
    wide = integers if integers.itemsize == 8 else integers.astype(np.int64)
    return (wide >> 32).astype(np.int64, copy=False), (wide & 0xFFFFFFFF).astype(np.int64, copy=False)


def _as_number(value: Fraction, like: Array) -> Number | None:
    if like.dtype.kind != "f" and value.denominator == 1:
        return value.numerator
    try:
        return float(value)
    except OverflowError:
        return None


def _exact_sum(ordered: Array) -> Fraction:
    if ordered.dtype.kind != "f":
        halves = map(_halves, _pieces(ordered))
        return Fraction(sum((int(high.sum()) << 32) + int(low.sum()) for high, low in halves))
    # Sorted floats come in runs of one exponent, and within a run their mantissas add as integers.
    total, bits, smallest = 0, np.finfo(ordered.dtype).nmant + 1, -1074
    for piece in _pieces(ordered):
        mantissas, exponents = np.frexp(piece)
        starts = np.flatnonzero(np.concatenate(([True], exponents[1:] != exponents[:-1])))
        integers = (mantissas * 2.0**bits).astype(np.int64)
        highs, lows = (np.add.reduceat(half, starts).tolist() for half in _halves(integers))
        for high, low, exponent in zip(highs, lows, exponents[starts].tolist(), strict=True):
            total += ((high << 32) + low) << (exponent - smallest)
    return Fraction(total, 1 << (bits - smallest))


def _moments(ordered: Array, mean: Fraction) -> dict[str, float | None]:
    n, low, high = len(ordered), ordered[0].item(), ordered[-1].item()
    if low == high:
        return {"variance": 0.0, "stddev": 0.0} if n > 1 else {}
    exponent = exponent_of(low, high)
    centre = float(mean) if ordered.dtype.kind == "f" else round(mean)
    sums = np.zeros(3)
    for piece in _pieces(ordered):
        deviations = centred(piece, centre, exponent)
        squares = deviations * deviations
        sums += squares.sum(), np.einsum("i,i", squares, deviations), np.einsum("i,i", squares, squares)
    # The centre is the mean rounded; move the moments to the mean itself.
    shift = float((mean - Fraction(centre)) / Fraction(2) ** exponent)
    s2, s3, s4 = (sums / n).tolist()
    m2 = s2 - shift**2
    m3 = s3 - 3 * shift * s2 + 2 * shift**3
    m4 = s4 - 4 * shift * s3 + 6 * shift**2 * s2 - 3 * shift**4
    variance = m2 * n / (n - 1)
    moments = {"variance": _scaled(variance, 2 * exponent), "stddev": _scaled(math.sqrt(variance), exponent)}
    if n > 2:
        moments["skewness"] = m3 / m2**1.5 * math.sqrt(n * (n - 1)) / (n - 2)
    if n > 3:
        moments["kurtosis"] = ((n + 1) * m4 / m2**2 - 3 * (n - 1)) * (n - 1) / ((n - 2) * (n - 3))
    return moments


def _scaled(value: float, exponent: int) -> float | None:
    """Returns value * 2**exponent, or None where a float can't hold it, since 0 would mean constant values."""
    try:
        return math.ldexp(value, exponent) or None
    except OverflowError:
        return None


def _percentiles(ordered: Array) -> list[Number]:
    last = len(ordered) - 1
    places, parts = np.divmod(np.arange(101) * last, 100)
    lows, highs = ordered[places].tolist(), ordered[np.minimum(places + 1, last)].tolist()
    return [_between(*point) for point in zip(lows, highs, parts.tolist(), strict=True)]


def _between(low: Number, high: Number, percent: int) -> Number:
    if low == high or not percent:
        return low + 0  # Not -0.0.
    (a, b), (c, d) = low.as_integer_ratio(), high.as_integer_ratio()
    numerator, denominator = a * d * (100 - percent) + c * b * percent, 100 * b * d
    if isinstance(low, int) and (numerator % denominator == 0 or abs(numerator) >> 52 >= denominator):
        return numerator // denominator  # Past 2**52, a float has no fraction and loses more than that.
    return numerator / denominator


def _median_deviation(ordered: Array) -> Fraction:
    n = len(ordered)

    def at(index: int) -> Fraction:
        return Fraction(ordered[index].item())

    median = (at((n - 1) // 2) + at(n // 2)) / 2

    def deviation(k: int) -> Fraction:
        # The k + 1 values nearest to the median are neighbours: find where they start.
        start = bisect_left(range(n - k - 1), True, key=lambda i: at(i) + at(i + k + 1) >= 2 * median)
        return max(median - at(start), at(start + k) - median)

    return deviation(n // 2) if n % 2 else (deviation(n // 2 - 1) + deviation(n // 2)) / 2


def _modes(ordered: Array) -> tuple[list[Number], int]:
    modes: list[Number] = []
    start = distinct = longest = 0
    while start < len(ordered):
        piece = ordered[start : start + PIECE]
        end = int(ordered.searchsorted(piece[-1], "right"))  # The last run may go on past the piece.
        starts = np.flatnonzero(np.concatenate(([True], piece[1:] != piece[:-1])))
        lengths = np.diff(starts, append=end - start)
        if (most := int(lengths.max())) > longest:
            modes, longest = [], most
        if most == longest and len(modes) < MODES:
            modes += (piece[starts[lengths == longest][: MODES - len(modes)]] + 0).tolist()
        start, distinct = end, distinct + len(starts)
    return modes, distinct


def _histogram(ordered: Array) -> Bins:
    low, high = ordered[0].item(), ordered[-1].item()
    edges: list[Number]
    if isinstance(low, int):  # Bins of a whole width, or some would hold more integers than others.
        width = -((low - high - 1) // BINS)
        edges = list(range(low, high + width + 1, width))
    else:
        inner = {_between(low, high, percent) for percent in range(0, 100, 100 // BINS)}
        edges = [*sorted(inner), high]
    below = [rank[0] for rank in ranks(ordered, edges[:-1])]
    return Bins(bin_edges=edges, bin_counts=np.diff(below, append=len(ordered)).tolist())
