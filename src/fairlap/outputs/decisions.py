"""The answers that users read from an output, and which of them changed although they weren't close.

Nothing says what an output means, so every reading that fits is tried. One that is meaningless, such as an embedding's
top class, does no harm: small errors change only close answers.
"""

from collections import Counter

import numpy as np

from fairlap.outputs.pieces import NAMED, Array, Moments, add_pieces, allowing_for_chance, beside, decibels, no_pieces
from fairlap.outputs.stored import Decisions, Pieces

_CLOSE, _USUAL = 0.15, 0.8  # Of the lead that a top class has over the mean of the others.
CLASS_CHANGES = 0.25  # Of the times that one class was the top one.
_CLOSE_SCORE = 0.1  # From one half.
_CLOSE_SIGN = 0.5  # In standard deviations from zero.
_STEP = 1 / 256  # An 8-bit probability tells nothing finer.
_MOST_LABELS = 4096
_RARE_LABEL = 0.002
FEW_PLACES = 16
_MANY_LEVELS = 32
BOX_COLUMNS = range(4, 8)  # Four coordinates, and perhaps scores and a class.
SMALLEST_BOX = 0.02  # Of the largest coordinate.
_FITTING_BOXES = 0.9


def class_axis(shape: tuple[int, ...]) -> int | None:
    """Returns the last axis that has a choice, or the channels of a picture that has them first."""
    if len(shape) >= 4 and 1 < shape[1] < shape[-1]:
        return 1
    return next((axis for axis in reversed(range(len(shape))) if shape[axis] > 1), None)


def as_logits(right: Array, actual: Array) -> tuple[Array, Array]:
    """Returns probabilities as logarithms from 0 to 1, since a softmax makes a close call look clear. Others stay."""
    axis = class_axis(right.shape)
    if axis is None or not right.size or right.min() < 0 or right.max() > 1 or np.abs(right.sum(axis) - 1).max() > 0.05:
        return right, actual
    span = np.log1p(1 / _STEP)
    return np.log1p(right / _STEP) / span, np.log1p(np.maximum(actual, 0) / _STEP) / span


def _count(found: Decisions, sample: int, count: int, changed: int, reversals: int = 0) -> None:
    if reversals and not found.reversed:
        found.samples = []
    found.count, found.changed, found.reversed = (
        found.count + count,
        found.changed + changed,
        found.reversed + reversals,
    )
    if (reversals if found.reversed else changed) and len(found.samples) < NAMED:
        found.samples.append(sample)


class Answers:
    """Takes samples of real numbers one at a time."""

    def __init__(self) -> None:
        self._top = Decisions(kind="top", count=0, changed=0)
        self._sign = Decisions(kind="sign", count=0, changed=0)
        self._scores: dict[int | None, Array] = {}  # By axis, for each index: how many are over half, and changed.
        self._wins: Counter[int] = Counter()  # By class: how often it was the top one, and gave way.
        self._losses: Counter[int] = Counter()
        self._boxes: dict[tuple[int, bool], Array] = {}  # By axis and notation: how many there are, fit, and moved.
        self._leads = 0.0
        self._early: list[tuple[int, Array, Array, Array]] = []  # Changes that wait for the usual lead to be known.
        self._samples = 0

    def add(self, right: Array, actual: Array, logits: tuple[Array, Array], counted: Array | None) -> float:
        """Returns the lead that the top classes keep on both sides. All are zero where a value isn't `counted`."""
        lead = 0.0
        if right.size:
            lead = self._add_top(*logits, counted)
            self._add_sign(right, actual)
            self._add_scores(right, actual)
            if logits[0] is right:  # Probabilities are no boxes.
                self._add_boxes(right, actual)
        self._samples += 1
        return lead

    def decisions(self, parts: dict[int, Moments], scores: bool) -> list[Decisions]:
        """Returns each kind in which some answer changed. `scores` says that the whole output lies from 0 to 1."""
        self._settle()
        found = [self._top, self._sign]
        if self._losses:
            worst = max(self._losses, key=lambda index: self._losses[index] - CLASS_CHANGES * self._wins[index])
            count, changed = self._wins[worst], self._losses[worst]
            found.append(Decisions(kind="class", count=count, changed=changed, axis=self._top.axis, index=worst))
        for boxes, fitting, moved in self._boxes.values():
            if fitting >= _FITTING_BOXES * boxes:
                found.append(Decisions(kind="box", count=int(fitting), changed=int(moved)))
        for axis, counts in self._scores.items():
            if axis is None and scores:
                found.append(Decisions(kind="score", count=int(counts[0, 0]), changed=int(counts[1, 0])))
            elif axis is not None and axis in parts and parts[axis].scores.any():
                count, changed = counts * parts[axis].scores
                worst = int(np.argmax(changed / (count + FEW_PLACES)))
                found += [
                    Decisions(kind="score", count=int(count.sum()), changed=int(changed.sum()), axis=axis),
                    Decisions(
                        kind="score", count=int(count[worst]), changed=int(changed[worst]), axis=axis, index=worst
                    ),
                ]
        return [each for each in found if each.changed]

    def _add_top(self, right: Array, actual: Array, counted: Array | None) -> float:
        if (axis := class_axis(right.shape)) is None:
            return 0.0
        total, other_total = right.sum(axis, keepdims=True), actual.sum(axis, keepdims=True)
        choices = right.shape[axis] if counted is None else counted.sum(axis, keepdims=True)
        if counted is not None:
            right, actual = np.where(counted, right, -np.inf), np.where(counted, actual, -np.inf)
        top, real = right.argmax(axis, keepdims=True), np.broadcast_to(choices > 1, total.shape)
        best = np.take_along_axis(right, top, axis)
        kept = np.minimum(best - total / choices, np.take_along_axis(actual, top, axis) - other_total / choices)[real]
        lead = ((best * choices - total) / np.maximum(choices - 1, 1))[real]
        gap = (best - np.take_along_axis(right, actual.argmax(axis, keepdims=True), axis))[real]
        self._top.axis, self._top.count = axis, self._top.count + lead.size
        self._leads += float(lead.sum())
        self._wins.update(_tally(*np.unique(top[real], return_counts=True)))
        if (clear := gap > _CLOSE * lead).any():
            self._early.append((self._samples, gap[clear], lead[clear], top[real][clear]))
        if self._top.count >= 256:
            self._settle()
        return float(np.maximum(kept, 0).mean()) if kept.size else 0.0

    def _settle(self) -> None:
        for sample, gap, lead, top in self._early:
            share = gap / np.maximum(lead, self._leads / self._top.count)
            _count(self._top, sample, 0, int((share > _CLOSE).sum()), int((share > _USUAL).sum()))
            self._losses.update(top[share > _CLOSE].tolist())
        self._early = []

    def _add_sign(self, right: Array, actual: Array) -> None:
        positive = right > 0
        crossed, count = right[positive != (actual > 0)], int(np.count_nonzero(positive))
        changed = int((np.abs(crossed) > _CLOSE_SIGN * right.std()).sum()) if crossed.size else 0
        if right.size >= FEW_PLACES:  # The rarer sign is the mask, or the labels found.
            _count(self._sign, self._samples, max(min(count, right.size - count), changed), changed)

    def _add_scores(self, right: Array, actual: Array) -> None:
        before, after = right > 0.5, actual > 0.5
        changed = before != after
        changed[changed] = np.abs(right[changed] - 0.5) > _CLOSE_SCORE
        either = before | after
        for axis in (None, *(axis for axis, size in enumerate(right.shape) if size > 1)):
            counts = np.array([np.ravel(each.sum(beside(axis, right.ndim))) for each in (either, changed)])
            if self._scores.setdefault(axis, np.zeros_like(counts)).shape == counts.shape:
                self._scores[axis] += counts

    def _add_boxes(self, right: Array, actual: Array) -> None:
        """Reads the first four along an axis as two corners, and as a centre and a size."""
        for axis in range(right.ndim)[-2:]:
            ours, theirs = (np.moveaxis(side, axis, 0).reshape(side.shape[axis], -1) for side in (right, actual))
            if len(ours) in BOX_COLUMNS or (len(ours) > 4 and ours[:4].max() > 1 >= np.abs(ours[4:]).max()):
                ours, errors = ours[:4], np.abs(ours[:4] - theirs[:4]).reshape(2, 2, -1).max(axis=0)
                least = SMALLEST_BOX * ours.max()
                for corners, sizes in ((True, ours[2:] - ours[:2]), (False, ours[2:])):
                    fits = ((sizes > 0) & (corners | (sizes <= 2 * ours[:2]))).all(axis=0)
                    # Numbers of unlike scales would make specks, and rising quantiles a box on the diagonal.
                    likely = fits & (sizes > least / 2).all(axis=0) & (np.diff(ours, axis=0) <= 0).any(axis=0)
                    moved = likely & (errors > np.maximum(sizes, least) / 2).any(axis=0)
                    counts = np.array([ours.any(axis=0).sum(), fits.sum(), moved.sum()])
                    self._boxes[axis, corners] = self._boxes.get((axis, corners), 0) + counts


class Labels:
    """Takes samples of whole numbers one at a time. A sample's commonest value is its background."""

    def __init__(self) -> None:
        self._foreground = Decisions(kind="foreground", count=0, changed=0)
        self._objects = Decisions(kind="object", count=0, changed=0)
        self._samples = no_pieces("sample")
        self._places: Counter[int] = Counter()  # Where either side has the value.
        self._changed: Counter[int] = Counter()
        self._size = 0
        self._variety = 0.0  # How many more distinct values the samples have than labels would.

    def add(self, right: Array, actual: Array) -> None:
        """Counts one more sample."""
        wrong = right != actual
        values, counts = np.unique(right, return_counts=True)
        changed, sample = int(wrong.sum()), self._samples.count
        self._variety += len(values) - 1 - min((right.size - counts.max(initial=0)) / 2, _MANY_LEVELS)
        foreground = int((wrong | (right != values[counts.argmax()])).sum()) if right.size >= FEW_PLACES else 0
        _count(self._foreground, sample, foreground, changed if foreground else 0)
        if foreground >= FEW_PLACES:
            _count(self._objects, sample, 1, int(changed > foreground / 2))
        # A small object may come or go in a few samples, so each is given at least the usual foreground.
        places = max(foreground, self._foreground.count / (sample + 1), _RARE_LABEL * right.size)
        ratio = decibels(places if places >= FEW_PLACES else 0, changed)
        self._samples = add_pieces(self._samples, ratio.reshape(1), np.array([sample]))
        self._size += right.size
        if max(len(values), len(self._places)) <= _MOST_LABELS:
            lost, gained = (_tally(*np.unique(side[wrong], return_counts=True)) for side in (right, actual))
            self._places.update(_tally(values, counts) + gained)
            self._changed.update(lost + gained)

    @property
    def are_levels(self) -> bool:
        """Returns whether the values are too varied and too far apart for labels, as pixels and logits are."""
        return self._variety > 0 and max(self._places, default=np.inf) - min(self._places, default=0) >= _MANY_LEVELS

    def pieces(self) -> list[Pieces]:
        """Returns the ratio of places to changes, for the samples and for the values."""
        values = list(self._places) if len(self._places) <= _MOST_LABELS else []
        places, changed = (np.array([each[value] for value in values]) for each in (self._places, self._changed))
        ratios = decibels(allowing_for_chance(np.maximum(places, _RARE_LABEL * self._size), places), changed)
        return [self._samples, add_pieces(no_pieces("value"), ratios, np.array(values, object))]

    def decisions(self) -> list[Decisions]:
        """Returns the foreground's changes, by places and by samples, if it has any."""
        return [each for each in (self._foreground, self._objects) if each.changed]


def _tally(values: Array, counts: Array) -> Counter[int]:
    return Counter(dict(zip(map(int, values), counts.tolist(), strict=True)))
