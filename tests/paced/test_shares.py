"""Intervals for shares and tails, against known truths."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fairlap.stats.shares import quantile_of, share_above, wilson

LAUNCHES = st.lists(st.lists(st.integers(0, 50), min_size=1, max_size=40).map(np.array), min_size=2, max_size=12)


@given(st.integers(1, 500), st.floats(0, 1))
def test_wilson_is_scipys(count, share):
    hits = round(share * count)
    assert wilson(hits / count, count) == pytest.approx(stats.binomtest(hits, count).proportion_ci(method="wilson"))


@given(LAUNCHES, st.integers(-1, 51))
def test_a_shares_interval_is_never_narrower_than_that_of_independent_samples(launches, limit):
    share, low, high = share_above(launches, limit)
    samples = np.concatenate(launches)
    least = wilson(share, len(samples))
    assert share == np.mean(samples > limit) and 0 <= low <= least[0] + 1e-12 and least[1] - 1e-12 <= high <= 1
    assert low < high


@given(LAUNCHES, st.sampled_from([0.9, 0.95, 0.99]))
def test_a_tail_is_that_of_all_samples_and_lies_in_its_interval(launches, quantile):
    value, low, high = quantile_of(launches, quantile)
    assert low <= value == np.quantile(np.concatenate(launches), quantile, method="inverted_cdf") <= high


def test_another_tools_samples_give_no_interval():
    assert quantile_of([np.arange(1, 101)], 0.9) == (90, None, None)


@pytest.mark.parametrize(("luck", "size", "quantile"), [(0, 42, 0.99), (0, 42, 0.9), (0.5, 42, 0.95), (0.5, 500, 0.99)])
def test_a_tails_interval_holds_the_truth_also_where_launches_differ(luck, size, quantile):
    random, truth = np.random.default_rng(0), stats.norm.ppf(quantile, scale=np.hypot(1, luck))
    found = (
        quantile_of(list(random.normal(random.normal(0, luck, (10, 1)), 1, (10, size))), quantile) for _ in range(400)
    )
    assert np.mean([low <= truth <= high for _, low, high in found]) >= 0.93


@pytest.mark.parametrize(("burst", "share"), [(1, 0.005), (1, 0.3), (6, 0.05), (6, 0.3)])
def test_a_shares_interval_holds_the_truth_also_where_frames_are_late_in_bursts(burst, share):
    random = np.random.default_rng(0)
    found = (share_above(list((random.random((10, 42 // burst)) < share).repeat(burst, 1)), 0) for _ in range(400))
    assert np.mean([low <= share <= high for _, low, high in found]) >= 0.93
