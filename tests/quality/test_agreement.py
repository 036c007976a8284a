import numpy as np
import pytest
from sklearn.metrics import r2_score

from fairlap.errors import InputError, MeasureError
from fairlap.quality.agreement import Agreement
from fairlap.quality.tasks import Answered

RANDOM = np.random.default_rng(0)


def score(agreement, *outputs, order=None, first=True):
    """Scores the outputs in two batches, as a runner would give them."""
    rows, scorer = np.arange(len(outputs[0])) if order is None else order, agreement.scorer(first)
    parts = [scorer.reduce(Answered(part, part, [each[part] for each in outputs])) for part in np.array_split(rows, 2)]
    scored = scorer.score({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})
    return {name: each.value for name, each in scored.scores.items()}


def test_rows_are_matched_whatever_their_order_and_an_offset_hides_nothing(tmp_path):
    exact = (RANDOM.normal(size=(200, 1, 6)) + 1000).astype(np.float32)
    noisy = exact + RANDOM.normal(0, 0.2, exact.shape).astype(np.float32)
    assert score(Agreement(tmp_path), exact) == {"agreement": 1, "variance_kept": 1}
    found = score(Agreement(tmp_path), noisy, order=RANDOM.permutation(200))
    assert found["agreement"] == (exact.argmax(2) == noisy.argmax(2)).mean() < 0.95
    oracle = r2_score(exact[:, 0], noisy[:, 0], multioutput="variance_weighted")
    assert found["variance_kept"] == pytest.approx(oracle, abs=1e-4)


def test_a_small_output_that_is_ruined_counts_beside_a_large_one(tmp_path):
    boxes, scores = RANDOM.normal(0, 100, (50, 1, 9, 4)), RANDOM.random((50, 1, 9))
    score(Agreement(tmp_path), boxes, scores)
    found = score(Agreement(tmp_path), boxes, scores * 0)
    assert list(found) == ["variance_kept"] and found["variance_kept"] < 0.01


def test_nan_never_agrees(tmp_path):
    exact = RANDOM.normal(size=(10, 1, 3))
    score(Agreement(tmp_path), exact)
    assert score(Agreement(tmp_path), exact * np.nan) == {"agreement": 0, "variance_kept": 0}


def test_what_would_prove_nothing_is_refused(tmp_path):
    with pytest.raises(InputError, match="same outputs for every sample"):
        score(Agreement(tmp_path), np.full((10, 1, 3), 0.1))
    with pytest.raises(MeasureError, match="first model gave no outputs"):
        score(Agreement(tmp_path), RANDOM.normal(size=(10, 1, 3)), first=False)
    score(Agreement(tmp_path), RANDOM.normal(size=(10, 1, 3)))
    with pytest.raises(InputError, match="needs one shape"):
        score(Agreement(tmp_path), RANDOM.normal(size=(10, 1, 4)))


def test_eval_gives_agreement_without_labels(fairlap, zoo):
    shape = fairlap("inspect", zoo / "cnn.pte", "--json").json["methods"][0]["inputs"][0]["shape"]
    np.save("x.npy", RANDOM.normal(size=(40, *shape[1:])).astype(np.float32))
    outcome = fairlap(
        "eval", zoo / "cnn.pte", zoo / "cnn_int8.pte", "--data", "x.npy", "--metric", "agreement", "--json"
    )
    base, new = (case["metrics"] for case in outcome.json["cases"])
    assert base["agreement"]["value"] == base["variance_kept"]["value"] == 1
    assert 0 < new["variance_kept"]["value"] < 1


def test_labels_that_mean_nothing_to_the_model_are_noticed(fairlap, zoo):
    shape = fairlap("inspect", zoo / "cnn.pte", "--json").json["methods"][0]["inputs"][0]["shape"]
    np.savez("x.npz", x=np.ones((40, *shape[1:]), np.float32), label=np.arange(40) % 2)
    assert "score-by-chance" in fairlap("eval", zoo / "cnn.pte", "--data", "x.npz", "--json").warnings
