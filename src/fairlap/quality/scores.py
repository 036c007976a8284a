"""The scores, each with the values that give its interval. The tests hold them to scikit-learn's.

A library gives a score, but not what it would be without each sample, which here takes one pass and not one a sample.
"""

import math
from typing import NamedTuple

import numpy as np

from fairlap.formats.tensors import Array


class Score(NamedTuple):
    value: float
    values: Array  # One for each sample, or each group of samples. `intervals` says what they are.


def mean_of(values: Array) -> Score:
    """Returns the score that is the mean of one value a sample."""
    return Score(float(values.mean(dtype=np.float64)), values)


def jackknifed(value: float, without_each: Array) -> Score:
    """Returns a score with its pseudo-values, given what it is without each sample or group in turn."""
    return Score(value, value + (len(without_each) - 1) * (value - without_each))


def f1(labels: Array, answers: Array, classes: int, positive: int = 1) -> Score | None:
    """Returns the F1 of `positive` if there are two classes, or else macro F1. An answer of `classes` is none."""
    right = labels == answers
    hits = np.bincount(labels[right], minlength=classes + 1)
    mentions = np.bincount(labels, minlength=classes + 1) + np.bincount(answers, minlength=classes + 1)
    counted = np.arange(classes + 1) == positive if classes == 2 else np.arange(classes + 1) < classes

    def by_class(fewer_hits: int, fewer_mentions: int) -> Array:
        """Returns a row of each class's F1, and a row of whether the class occurs."""
        occurs = counted & (mentions > fewer_mentions)
        return np.array([occurs * 2 * (hits - fewer_hits) / np.maximum(1, mentions - fewer_mentions), occurs])

    whole = by_class(0, 0)
    total, occurring = whole.sum(axis=1)
    if not occurring:
        return None
    if_right, if_wrong = by_class(1, 2) - whole, by_class(0, 1) - whole
    sums, counts = (
        start + np.where(right, if_right[row][labels], if_wrong[row][labels] + if_wrong[row][answers])
        for row, start in enumerate((total, occurring))
    )
    return jackknifed(float(total / occurring), sums / np.maximum(1, counts))


def roc_auc(labels: Array, evidence: Array) -> Score | None:
    """Returns the mean AUC of each class against the rest. A lone column of `evidence` is for the second class."""
    found = []
    total = np.zeros(len(labels))
    for index in [1] if evidence.shape[1] == 1 else range(evidence.shape[1]):
        inside = labels == index
        if inside.any() and not inside.all():
            # A sample without an answer ranks as badly as it can.
            column = evidence[:, index % evidence.shape[1]]
            column = np.where(np.isnan(column), np.where(inside, -np.inf, np.inf), column)
            # These are DeLong's placements: the share of the other side that each sample is ranked rightly against.
            placed = _share_below(column[inside], column[~inside]), 1 - _share_below(column[~inside], column[inside])
            found.append(float(placed[0].mean()))
            for side, placements in zip((inside, ~inside), placed, strict=True):
                total[side] += (placements - found[-1]) * (len(labels) - 1) / max(1, len(placements) - 1)
    return Score(float(np.mean(found)), np.mean(found) + total / len(found)) if found else None


def _share_below(values: Array, others: Array) -> Array:
    ordered = np.sort(others)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / (2 * len(ordered))


def root_mean(squares: Array) -> Score:
    """Returns the root of the mean of one value a sample."""
    total, count = squares.sum(dtype=np.float64), len(squares)
    return jackknifed(math.sqrt(total / count), np.sqrt(np.maximum(0, total - squares) / (count - 1)))


def correlation(labels: Array, outputs: Array) -> Score | None:
    """Returns Pearson's correlation, unless the labels or the outputs are all the same."""
    if not (np.ptp(labels) and np.ptp(outputs)):
        return None
    x, y = labels - labels.mean(), outputs - outputs.mean()
    weight = len(x) / (len(x) - 1)
    both, of_x, of_y = (a @ b - weight * a * b for a, b in ((x, y), (x, x), (y, y)))
    spread = np.sqrt(np.maximum(0, of_x * of_y))
    without_each = np.divide(both, spread, out=np.zeros(len(x)), where=spread > 0).clip(-1, 1)
    return jackknifed(float(np.clip(x @ y / math.sqrt((x @ x) * (y @ y)), -1, 1)), without_each)


def mean_iou(shared: Array, either: Array) -> Score:
    """Returns the mean IoU, from counts of pixels with a row for each group of samples and a column for each class."""

    def of(both: Array, any_: Array) -> Array:
        return np.asarray((both / np.maximum(1, any_)).sum(axis=-1) / np.maximum(1, (any_ > 0).sum(axis=-1)))

    all_shared, all_either = shared.sum(axis=0), either.sum(axis=0)
    return jackknifed(float(of(all_shared, all_either)), of(all_shared - shared, all_either - either))
