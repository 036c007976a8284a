import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import spatial, stats

from fairlap.catalog.units import beside
from fairlap.outputs.agreement import difference
from fairlap.stats import intervals

numbers = st.integers(-10_000, 10_000).map(lambda n: n / 8)


@given(st.lists(numbers, min_size=6, max_size=120))
def test_median_bounds_are_scipys(values):
    expected = stats.quantile_test(values, p=0.5).confidence_interval(0.95)
    assert intervals.median_bounds(values) == tuple(expected)


@given(st.floats(-1e9, 1e9), st.floats(-1e-3, 1e-3))
def test_a_figure_stays_on_its_side_of_a_limit(limit, offset):
    value = limit + offset
    shown = float(beside(value, limit).replace(",", ""))
    assert np.sign(shown - limit) == np.sign(value - limit) and shown == pytest.approx(value, rel=0.005)


def test_five_values_give_no_bounds():
    assert intervals.median_bounds([1, 2, 3, 4, 5]) is None


@given(st.lists(numbers, min_size=2, max_size=60, unique=True), st.sampled_from([0.95, 0.99]))
def test_mean_interval_is_scipys(values, confidence):
    found = intervals.mean_interval(values, confidence)
    low, high = stats.ttest_1samp(values, 0).confidence_interval(confidence)
    assert (found.center - found.half_width, found.center + found.half_width) == pytest.approx((low, high), abs=1e-6)


@given(st.lists(numbers, min_size=10, max_size=60, unique=True))
def test_the_trimmed_interval_is_scipys_yuen_test_against_a_constant(values):
    found = intervals.trimmed_interval(values)
    low, high = stats.ttest_ind(values, [0.0] * 10, equal_var=False, trim=0.2).confidence_interval()
    assert (found.center - found.half_width, found.center + found.half_width) == pytest.approx((low, high), abs=1e-6)


@pytest.mark.parametrize("rounds", [6, 10, 14, 40])
@pytest.mark.parametrize("degrees", [2, 1000])
def test_the_trimmed_interval_covers_normal_and_heavy_tailed_noise(rounds, degrees):
    found = [intervals.trimmed_interval(row) for row in np.random.default_rng(0).standard_t(degrees, (1000, rounds))]
    assert 20 <= sum(abs(each.center) > each.half_width for each in found) <= 70


@given(st.lists(numbers, min_size=3, max_size=60, unique=True))
def test_trend_is_scipys(values):
    times = [i**1.5 for i in range(len(values))]
    found, line = intervals.trend(times, values), stats.linregress(times, values)
    assert found.center == pytest.approx(line.slope * times[-1], abs=1e-6)
    assert found.half_width == pytest.approx(stats.t.ppf(0.975, len(values) - 2) * line.stderr * times[-1], abs=1e-3)


def test_samples_needed():
    assert [intervals.samples_needed(q) for q in (0.95, 0.99)] == [59, 299]


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (0.99, 1.01, "same"),
        (1.002, 1.008, "same"),
        (1.002, 1.02, "higher"),
        (0.9, 0.999, "lower"),
        (0.98, 1.0, "unclear"),
    ],
)
def test_direction(low, high, expected):
    assert intervals.direction(low, high, 0.01) == expected


@given(st.integers(0, 1000), st.sampled_from([1e-200, 1, 1e200]))
def test_difference_over_samples_matches_numpy_on_all_at_once(seed, scale):
    right, actual = np.random.default_rng(seed).normal(size=(2, 3, 2, 7))
    found = difference(zip(right * scale, actual * scale, strict=True))
    assert found.max_abs_error == pytest.approx(np.abs(right - actual).max() * scale, rel=1e-9, abs=0)
    assert found.sqnr_db == pytest.approx(10 * np.log10((right**2).sum() / ((right - actual) ** 2).sum()), abs=1e-6)
    assert found.cosine == pytest.approx(1 - spatial.distance.cosine(right.ravel(), actual.ravel()), abs=1e-9)
    best, ranked = right.argmax(-1)[..., None], np.argsort(-actual, axis=-1)
    assert found.top1_agreement == pytest.approx((ranked[..., :1] == best).any(-1).mean())
    assert found.top5_agreement == pytest.approx((ranked[..., :5] == best).any(-1).mean())


def test_difference_at_the_edges():
    def of(right, actual):
        return difference([(np.array(right), np.array(actual))])

    assert of([1.0, np.nan, np.inf], [1.0, np.nan, np.inf]).identical
    assert "NaN" in of([1.0, 2.0], [1.0, np.nan]).mismatch
    assert "NaN" in of([np.inf], [-np.inf]).mismatch
    assert "shape" in of([[1.0, 2.0]], [1.0, 2.0]).mismatch
    assert of([2**53, 5], [2**53 + 1, 5]).equal_share == 0.5
    assert of([0.0], [1.0]).sqnr_db is None and of([], []).identical
    assert of([1j], [-1j]).max_abs_error == 2
    assert of([1j, 2j], [1.0, 2.0]).mismatch == "it is float64, not complex128"
    assert of([[0.0, 0.0, 9.0]], [[1.0, 1.0, 1.0]]).top1_agreement == 0


@pytest.mark.parametrize("mask", [-1e4, -1e9, np.finfo(np.float32).min])
def test_a_mask_hides_no_error(mask):
    right, wrong = np.float32([[1, 2, mask]]), np.float32([[2, 1, mask]])
    assert difference([(right, wrong)]).sqnr_db == pytest.approx(10 * np.log10(5 / 2))
