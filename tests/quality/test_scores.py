"""The scores against scikit-learn's, and their pseudo-values against leaving each sample out in earnest."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn import metrics

from fairlap.quality import scores
from fairlap.quality.tasks import Answered, Classification, Regression, Segmentation

SEEDS = st.integers(0, 2**32 - 1)


def scored(task, labels, outputs):
    """In two batches, as a stream gives them."""
    halves = np.array_split(np.arange(len(labels)), 2)
    parts = [task.reduce(Answered(rows, labels[rows], [outputs[rows][:, None]])) for rows in halves]
    return task.score({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})


def values(task, labels, outputs):
    return {name: score.value for name, score in scored(task, labels, outputs).scores.items() if score}


@pytest.mark.parametrize("classes", [2, 3, 9])
@pytest.mark.parametrize("as_probabilities", [False, True])
def test_a_classifier_scores_as_in_scikit_learn(classes, as_probabilities):
    random = np.random.default_rng(classes)
    labels = random.integers(classes, size=300)
    logits = random.normal(size=(300, classes)) + np.eye(classes)[labels] + 5 * random.normal(size=(300, 1))
    chances, answers = softmax(logits, axis=1), logits.argmax(axis=1)
    right = {
        "accuracy": metrics.accuracy_score(labels, answers),
        "f1": metrics.f1_score(labels, answers, average="binary" if classes == 2 else "macro"),
        "roc_auc": metrics.roc_auc_score(labels, chances[:, 1] if classes == 2 else chances, multi_class="ovr"),
    }
    right |= {"top5_accuracy": metrics.top_k_accuracy_score(labels, logits, k=5)} if classes > 5 else {}
    outputs = chances if as_probabilities else logits
    assert values(Classification(0, (), ranks_all=True), labels, outputs) == pytest.approx(right)


@pytest.mark.parametrize("outputs", [[-2, 0.3, 0.3, 4], [0.1, 0.6, 0.6, 0.9], [0, 1, 1, 1]])
def test_a_lone_output_is_a_logit_a_probability_or_the_class(outputs):
    found = values(Classification(0, ()), np.array([0, 0, 1, 1]), np.array(outputs)[:, None])
    assert (found["accuracy"], found["f1"]) == (0.75, 0.8)
    assert found.get("roc_auc") == (None if outputs[0] == 0 else 0.875)


def test_ties_go_to_the_first_class_and_nan_is_wrong():
    outputs = np.zeros((4, 8))
    outputs[3, 0] = np.nan
    found = scored(Classification(0, ()), np.array([0, 4, 5, 0]), outputs)
    assert found.scores["accuracy"].values.tolist() == [True, False, False, False]
    assert found.scores["top5_accuracy"].values.tolist() == [True, True, False, False]
    assert found.unanswered.tolist() == [False, False, False, True]


def test_a_regression_scores_as_in_scikit_learn():
    labels, noise = np.random.default_rng(0).normal(1e6, 1, (2, 200))
    outputs = labels + (noise - 1e6)
    assert values(Regression(0), labels, outputs[:, None]) == pytest.approx(
        {
            "mean_absolute_error": metrics.mean_absolute_error(labels, outputs),
            "root_mean_squared_error": metrics.root_mean_squared_error(labels, outputs),
            "pearson_correlation": np.corrcoef(labels, outputs)[0, 1],
        }
    )


@pytest.mark.parametrize("layout", [lambda x: x, lambda x: np.moveaxis(x, 1, -1), lambda x: x.argmax(axis=1)])
def test_masks_score_as_in_scikit_learn(layout):
    random = np.random.default_rng(0)
    masks, outputs = random.choice([0, 1, 2, 255], (1500, 5, 6)), random.normal(size=(1500, 4, 5, 6))
    kept = masks != 255
    right = metrics.jaccard_score(masks[kept], outputs.argmax(axis=1)[kept], average="macro")
    assert values(Segmentation(0, ()), masks, layout(outputs)) == pytest.approx({"mean_iou": right})


@given(SEEDS, st.integers(2, 12))
def test_pseudo_values_are_those_of_leaving_each_sample_out(seed, classes):
    random = np.random.default_rng(seed)
    labels, answers = np.append([[1, 1], [1, 0]], random.integers(classes, size=(2, 12)), axis=1)
    x, y = random.normal(size=(2, 14))
    counts = random.integers(3, size=(14, classes))
    for score, columns in [
        (lambda *given: scores.f1(*given, classes), (labels, answers)),
        (scores.correlation, (x, y)),
        (scores.root_mean, (x**2,)),
        (scores.mean_iou, (counts // 2, counts)),
        (scores.roc_auc, (np.arange(14) % 3 // 2, x.round()[:, None])),
    ]:
        whole = score(*columns)
        without = np.array([score(*(np.delete(each, row, 0) for each in columns)).value for row in range(14)])
        assert whole.values == pytest.approx(14 * whole.value - 13 * without, abs=1e-9)
