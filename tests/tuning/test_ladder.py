from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairlap.tuning.ladder import climb, noise_avoided
from fairlap.tuning.study import Site

NAMES = list("abcdefg")
sites = st.lists(
    st.builds(Site, st.lists(st.sampled_from(NAMES), min_size=1, max_size=3, unique=True), st.floats(0, 10))
)
costs = st.dictionaries(st.sampled_from(NAMES), st.floats(0, 1))


@given(sites, costs)
def test_each_rung_adds_layers_and_holds_the_noise_of_what_is_still_rounded(sites, costs):
    rungs = climb(sites, costs)
    assert rungs[0].kept == ()
    for before, rung in pairwise(rungs):
        assert set(before.kept) < set(rung.kept) and before.share <= rung.share + 1e-12 <= 1 + 1e-9
    for rung in rungs:
        left = sum(site.noise for site in sites if not set(site.layers) <= set(rung.kept))
        assert rung.noise == pytest.approx(left)
        avoided = sum(noise_avoided(sites, rung.kept).values())
        assert avoided * rungs[0].noise == pytest.approx(rungs[0].noise - left, abs=1e-9)


def test_a_tensor_between_two_layers_keeps_both():
    found = [Site(["a"], 0.001), Site(["a", "b"], 0.001), Site(["b", "c"], 3), Site(["d"], 0.002)]
    assert climb(found, dict.fromkeys("abcd", 1))[1].kept == ("b", "c")


def test_of_two_layers_as_noisy_the_cheaper_is_kept_first():
    found = [Site(["slow"], 1), Site(["quick"], 1), Site(["quiet"], 0.001)]
    assert [rung.kept for rung in climb(found, {"slow": 8, "quick": 1, "quiet": 1})][1:] == [
        ("quick",),
        ("quick", "slow"),
    ]
