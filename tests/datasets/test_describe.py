"""Each numeric statistic against numpy, scipy, or exact arithmetic where those two lose digits."""

import math
import statistics
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import stats

from fairlap.datasets.stats.association import chi_square, contingency, correlations, shuffled_p_value
from fairlap.datasets.stats.describe import PIECE, describe, ranks, sort_finite
from fairlap.datasets.stats.quantization import by_channel, channel_ranges, quantization_sqnr
from fairlap.datasets.stats.shift import decile_bins, stability_index, welch

pytestmark = [pytest.mark.data, pytest.mark.filterwarnings("error")]

DTYPES = st.sampled_from(["float32", "float64", "int8", "uint8", "int16", "int32", "int64", "uint64"])
ANY = arrays.arrays(DTYPES, st.integers(0, 30))
TAME = arrays.arrays("float64", st.integers(4, 50), elements=st.integers(-8000, 8000).map(lambda i: i / 8))


def numbers(values, baseline=None):
    return describe(sort_finite(np.asarray(values))[0], baseline)[0]


def close(value, exact):
    return abs(Fraction(value) - exact) <= max(abs(exact) / 10**12, Fraction(5e-324))


@settings(max_examples=400)
@given(ANY)
def test_any_values_against_exact_arithmetic(values):
    ordered, nans, infinities = sort_finite(values)
    assert (nans, infinities) == (np.isnan(values).sum(), np.isinf(values).sum())
    found, distinct = describe(ordered)
    exact = sorted(map(Fraction, values[np.isfinite(values)].tolist()))
    assert distinct == len(set(exact))
    if not exact:
        assert found is None
        return
    n, mean, median = len(exact), statistics.mean(exact), statistics.median(exact)
    assert (found.count, found.percentiles[0], found.percentiles[100]) == (n, exact[0], exact[-1])
    assert found.mean == float(mean)
    assert abs(sum(exact)) > 1.797e308 if found.sum is None else close(found.sum, sum(exact))
    assert close(found.percentiles[50], median)
    assert found.percentiles == sorted(found.percentiles)
    assert close(found.median_absolute_deviation, statistics.median(abs(x - median) for x in exact))
    assert found.mode == sorted(statistics.multimode(exact))[:5]
    assert (found.num_zeros, found.num_negatives) == (exact.count(0), sum(x < 0 for x in exact))

    edges = found.histogram.bin_edges
    bins = Counter(sum(x >= edge for edge in edges[1:-1]) for x in exact)
    assert found.histogram.bin_counts == [bins[i] for i in range(len(edges) - 1)]
    assert edges[0] == exact[0] and edges[-1] >= exact[-1] and len(edges) <= 21

    m2, m3, m4 = (sum((x - mean) ** k for x in exact) / n for k in (2, 3, 4))
    variance = m2 * n / (n - 1) if n > 1 else None
    if found.variance is None:
        assert variance is None or not 5e-324 < variance < 1.797e308
    else:
        assert close(found.variance, variance)
    if variance is not None and Fraction(1e-300) ** 2 < variance < Fraction(1e308) ** 2:
        assert close(Fraction(found.stddev) ** 2, variance)
    assert (found.skewness is not None, found.kurtosis is not None) == (m2 > 0 and n > 2, m2 > 0 and n > 3)
    if found.skewness is not None:
        skewness = math.sqrt(m3**2 / m2**3 * n * (n - 1)) / (n - 2) * (1 if m3 > 0 else -1)
        assert found.skewness == pytest.approx(skewness, abs=1e-9)
    if found.kurtosis is not None:
        kurtosis = ((n + 1) * m4 / m2**2 - 3 * (n - 1)) * (n - 1) / ((n - 2) * (n - 3))
        assert found.kurtosis == pytest.approx(float(kurtosis), abs=1e-9)


def check_against_scipy(values):
    found, wide = numbers(values), values.astype(np.float64)
    assert found.percentiles == pytest.approx(np.percentile(wide, range(101)), abs=1e-9)
    assert (found.sum, found.mean) == pytest.approx((wide.sum(), wide.mean()), abs=1e-7)
    assert (found.variance, found.stddev) == pytest.approx((wide.var(ddof=1), wide.std(ddof=1)))
    assert found.median_absolute_deviation == pytest.approx(stats.median_abs_deviation(wide))
    assert found.mode[0] == stats.mode(wide).mode
    if np.ptp(wide):
        assert found.histogram.bin_counts == np.histogram(wide, found.histogram.bin_edges)[0].tolist()
        assert found.skewness == pytest.approx(stats.skew(wide, bias=False), abs=1e-8)
        assert found.kurtosis == pytest.approx(stats.kurtosis(wide, bias=False), abs=1e-8)


@given(TAME)
def test_against_numpy_and_scipy(values):
    check_against_scipy(values)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int8", "int64"])
def test_values_that_span_several_pieces(dtype):
    values = np.random.default_rng(0).lognormal(0, 0.8, 3 * PIECE + 17).astype(dtype)
    check_against_scipy(values)
    assert describe(np.sort(values))[1] == len(np.unique(values))


def test_huge_values():
    found = numbers([1e100, 2e100, 3e100])
    assert (found.mean, found.stddev, found.skewness) == pytest.approx((2e100, 1e100, 0))
    assert numbers([1e100, 1.0, -1e100]).sum == 1


def test_an_outlier_leaves_the_middle_alone():
    found = numbers([1, 2, 2, 3, 1_000_000])
    assert (found.percentiles[50], found.mode, found.median_absolute_deviation) == (2, [2], 1)


@given(ANY, st.lists(st.integers(-(2**65), 2**65) | st.floats(allow_nan=False), max_size=5))
def test_ranks_of_points_of_another_type(values, points):
    ordered = sort_finite(values)[0]
    items = ordered.tolist()
    assert ranks(ordered, points) == [(sum(x < p for x in items), sum(x <= p for x in items)) for p in points]


@given(arrays.arrays("float64", (3, 12), elements=st.sampled_from([np.nan, 0, 1, 2.5, -7, 1e9]), fill=st.nothing()))
def test_correlation_over_complete_pairs(columns):
    found = correlations(list(columns))
    for i, j in np.ndindex(3, 3):
        x, y = columns[[i, j]][:, ~np.isnan(columns[[i, j]]).any(0)]
        defined = len(x) > 1 and np.ptp(x) and np.ptp(y)
        assert found[i, j] == pytest.approx(np.corrcoef(x, y)[0, 1] if defined else np.nan, abs=1e-9, nan_ok=True)


@given(arrays.arrays("uint8", (2, 40), elements=st.integers(0, 3), fill=st.nothing()))
def test_chi_square(codes):
    found, both = chi_square(contingency(*codes)), codes[:, codes.all(0)]
    if min(len(set(side)) for side in both) < 2:
        assert found is None
    else:
        right = stats.chi2_contingency(stats.contingency.crosstab(*both).count, correction=False)
        assert found == pytest.approx((right.statistic, right.dof, right.pvalue))


@given(TAME, TAME)
def test_welch(base, new):
    if np.ptp(base) and np.ptp(new):
        right = stats.ttest_ind(new, base, equal_var=False)
        assert welch(numbers(base), numbers(new)) == pytest.approx((right.statistic, right.df, right.pvalue), abs=1e-9)


@given(TAME, TAME, st.booleans())
def test_bins_hold_every_value_once(base, new, exact):
    before = numbers(base)
    counts = decile_bins(before, numbers(new, before if exact else None))
    assert counts.min() >= 0 and counts.sum(1) == pytest.approx([len(base), len(new)])
    assert stability_index(counts) >= 0
    assert stability_index(decile_bins(before, before)) == 0


def test_stability_index_by_its_textbook_formula():
    rng = np.random.default_rng(1)
    base, new = rng.normal(0, 1, 5000), rng.normal(0.3, 0.6, 4000)
    edges = np.percentile(base, range(0, 101, 10))
    p, q = (np.histogram(side, edges)[0] / len(side) for side in (base, new))
    right = ((p - q) * np.log(p / q)).sum()
    assert stability_index(decile_bins(numbers(base), numbers(new, numbers(base)))) == pytest.approx(right)
    assert stability_index(decile_bins(numbers(base), numbers(new))) == pytest.approx(right, rel=0.05)


def test_large_samples_of_one_distribution_are_alike_by_their_percentiles():
    for base, new in np.random.default_rng(4).standard_t(5, (6, 2, 100_000)):
        assert stability_index(decile_bins(numbers(base), numbers(new))) < 0.005


@pytest.mark.parametrize(
    ("base", "new"),
    [
        (range(100), range(200, 300)),
        (range(100), range(-300, -200)),
        ([5] * 99, [4] * 99),
        ([0] + [9] * 99, [5] * 99),
    ],
)
def test_disjoint_distributions_are_far_apart(base, new):
    assert stability_index(decile_bins(numbers(list(base)), numbers(list(new)))) > 5


@pytest.mark.parametrize(("shape", "axis"), [((6, 50), 0), ((2, PIECE + 5), 0), ((3, 4, 700, 20), 2)])
def test_sqnr_against_quantizing_in_full(shape, axis):
    values = np.random.default_rng(2).standard_t(3, shape).astype(np.float32)
    rows = by_channel(values, axis)
    lows, highs = channel_ranges(rows)
    others = tuple(i for i in range(len(shape)) if i != axis)
    assert (lows == values.min(others)).all() and (highs == values.max(others)).all()
    wide = values.astype(np.float64)
    for name, levels in (("int8", 127), ("int4", 7)):
        scale = np.abs(wide).max(others, keepdims=True) / levels
        right = 10 * np.log10((wide**2).sum() / ((wide - np.round(wide / scale) * scale) ** 2).sum())
        assert quantization_sqnr(rows, np.maximum(-lows, highs), True)[name] == pytest.approx(right)


def test_shuffles_agree_with_fishers_exact_test():
    for table in ([[8, 2], [1, 5]], [[3, 1], [1, 3]], [[200, 1], [9, 1]]):
        assert shuffled_p_value(np.array(table)) == pytest.approx(stats.fisher_exact(table).pvalue, abs=0.04)
