import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from fairlap.quality import scores
from fairlap.quality.intervals import Flips, paired, samples_to_decide, score_bounds


@given(st.integers(0, 300), st.integers(0, 300))
def test_a_share_has_wilsons_interval(right, wrong):
    if count := right + wrong:
        found = score_bounds(right / count, np.arange(count) < right, count)
        assert found == pytest.approx(tuple(stats.binomtest(right, count).proportion_ci(method="wilson")))


@pytest.mark.parametrize(("lost", "gained", "count"), [(20, 7, 872), (3, 1, 50), (2, 9, 50_000)])
def test_flips_end_where_the_score_test_does(lost, gained, count):
    """The likeliest chances are found by a search here, and by a formula in the product."""
    for end in Flips(lost, gained, count).bounds():

        def unlikeliness(chance, end=end):
            return -stats.multinomial.logpmf(
                [lost, gained, count - lost - gained], count, [chance, chance + end, 1 - 2 * chance - end]
            )

        within = (max(0, -end), (1 - end) / 2)
        chance = optimize.minimize_scalar(unlikeliness, bounds=within, options={"xatol": 1e-12}).x
        deviation = np.sqrt(count * (2 * chance + end - end**2))
        assert (abs(gained - lost - count * end) - 0.25) / deviation == pytest.approx(1.96, abs=1e-3)


@given(st.integers(0, 60), st.integers(0, 60), st.integers(2, 10**6))
def test_flips_hold_their_difference_and_mirror_with_the_sides(lost, gained, same):
    count = lost + gained + same
    low, high = Flips(lost, gained, count).bounds()
    assert -1 <= low < (gained - lost) / count < high <= 1
    assert Flips(gained, lost, count).bounds() == pytest.approx((-high, -low), abs=1e-7)


@pytest.mark.parametrize(("count", "loses", "gains"), [(50, 0.122, 0.012), (872, 0.0062, 0.0019), (50_000, 7e-5, 0)])
def test_coverage_holds_when_few_flip(count, loses, gains):
    """Without the correction for continuity, the first two have 93.5%."""
    covered = 0
    for lost, gained in np.ndindex(25, 12):
        low, high = Flips(lost, gained, count).bounds()
        chance = stats.binom.pmf(lost, count, loses) * stats.binom.pmf(gained, count - lost, gains / (1 - loses))
        covered += chance * (low <= gains - loses <= high)
    assert covered >= 0.94


def test_equal_answers_on_few_samples_do_not_rule_out_a_loss():
    labels = np.arange(50) % 2
    for answers in (labels, 1 - labels, np.where(np.arange(50) < 5, 0, labels)):
        score = scores.f1(labels, answers, 2)
        assert paired(0, score.values, score.values, 50).bounds()[0] < -0.03
        low, high = score_bounds(score.value, score.values, 50)
        assert high - low > 0.06


def test_the_samples_that_are_asked_for_decide():
    found = Flips(8, 5, 872)
    needed = samples_to_decide(found, 872, -0.01, 0.95)
    assert found.bounds(times=needed / 872)[0] > -0.01 > found.bounds(times=needed / 872 / 2.5)[0]
    assert samples_to_decide(Flips(10, 0, 1000), 1000, -0.01, 0.95) is None
