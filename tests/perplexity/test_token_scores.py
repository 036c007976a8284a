"""The arithmetic, against scipy's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from fairlap.perplexity.scores import KL, PERPLEXITY, TokenScores, estimate, to_log_probabilities


@given(st.integers(0, 2**32), st.floats(0.1, 20), st.floats(0.01, 3), st.floats(-100, 100))
def test_scores_of_random_logits(seed, scale, noise, offset):
    chance = np.random.default_rng(seed)
    base = chance.normal(0, scale, (3, 20, 50)).astype(np.float32)
    new = (base + chance.normal(offset, noise, base.shape)).astype(np.float32)
    tokens, found = chance.integers(0, 50, (3, 20)), TokenScores()
    for own, following, reference in zip(new, tokens, base, strict=True):
        found.add(to_log_probabilities(own.copy()), following, to_log_probabilities(reference.copy()))
    p, q = (special.softmax(each.astype(float), axis=-1) for each in (base, new))
    divergences = stats.entropy(p, q, axis=-1)
    right = {
        "perplexity": stats.gmean(1 / np.take_along_axis(q, tokens[..., None], -1), axis=None),
        "kl_divergence": divergences.mean(),
        "top_token_agreement": (base.argmax(-1) == new.argmax(-1)).mean(),
        "kl_divergence_median": np.sort(divergences, axis=None)[29],
        "kl_divergence_p99": divergences.max(),
    }
    assert {name: each.value for name, each in found.summaries().items()} == pytest.approx(right, rel=1e-4, abs=1e-6)


def test_a_token_that_is_ruled_out_gives_finite_scores():
    found = TokenScores()
    own, reference = (
        to_log_probabilities(np.array([row], np.float32)) for row in ([0, -np.inf, -np.inf], [0, 0, -np.inf])
    )
    found.add(own, np.array([1]), reference)
    assert all(np.isfinite(each.value) for each in found.summaries().values())


@pytest.mark.parametrize("chunks", [4, 20])
def test_intervals_hold_the_truth_when_chunks_differ(chunks):
    chance = np.random.default_rng(0)
    for name, draw, truth in (
        (KL, lambda: chance.lognormal(-2, 0.4, chunks), np.exp(-2 + 0.4**2 / 2)),
        (PERPLEXITY, lambda: chance.normal(2.6, 0.3, chunks), np.exp(2.6)),
    ):
        held = [low <= truth <= high for _, low, high in (estimate(name, draw()) for _ in range(2000))]
        assert 0.93 < np.mean(held) < 0.97
