"""An output's error against its spread, for each sample and each part. A spread leaves out any constant offset."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fairlap.outputs.stored import Piece, Pieces

Array = NDArray[Any]
NAMED = 5  # How many of the worst pieces are kept.
_BATCH = 512  # A sample is set against the usual one among the last so many, so that memory stays flat.
_FEW_VALUES = 8  # Fewer don't give a sample a spread of its own: two logits may rightly be equal.
_FEW_PARTS = 128  # Along a longer axis, the parts are taken to be alike.
_FEW_VALUES_SLACK = 2.5  # Nothing averages out among them: a sound DistilBERT moves some logits by half the usual.
_CHANCE_DB = 30
_PEAK_DEVIATIONS = 3.5  # The largest of many ordinary values lies about so far out, and so gains nothing.
_DWARFED = 1000
_LIMIT_DB = 300


def allowing_for_chance(spread: Any, count: Any) -> Any:
    """Returns the spread, raised by what so few values may understate it. One value has none to judge by."""
    return np.where(count > 1, spread * 10 ** (_CHANCE_DB / 10 / np.maximum(count - 1, 1)), np.inf)


def decibels(signal: Any, noise: Any) -> Array:
    """Returns the ratios, which are infinite where there is no error or nothing to set it against."""
    with np.errstate(all="ignore"):
        ratio = np.divide(signal, noise)
        return np.where((ratio > 0) & (ratio < np.inf), np.clip(10 * np.log10(ratio), -_LIMIT_DB, _LIMIT_DB), np.inf)


def add_pieces(found: Pieces, ratios: Array, indices: Array) -> Pieces:
    """Returns `found` with more pieces."""
    inexact = np.flatnonzero(np.isfinite(ratios))
    levels = Counter(dict(found.levels)) + Counter(np.floor(ratios[inexact]).astype(int).tolist())
    lowest = inexact[np.argsort(ratios[inexact], kind="stable")[:NAMED]]
    worst = found.worst + [Piece(index=int(indices[place]), db=float(ratios[place])) for place in lowest]
    return Pieces(
        by=found.by,
        axis=found.axis,
        count=found.count + len(ratios),
        levels=sorted(levels.items()),
        worst=sorted(worst, key=lambda piece: piece.db)[:NAMED],
    )


def no_pieces(by: Literal["sample", "axis", "value"], axis: int | None = None) -> Pieces:
    """Returns a start for `add_pieces`."""
    return Pieces(by=by, axis=axis, count=0, levels=[], worst=[])


def beside(axis: int | None, rank: int) -> tuple[int, ...]:
    """Returns all the other axes."""
    return tuple(other for other in range(rank) if other != axis)


@dataclass
class Moments:
    """Of the right values at each index of an axis, or of all of them."""

    count: Array
    mean: Array
    squares: Array  # About the mean.
    noise: Array  # The sum of squared errors.
    scores: Array  # Whether all lie from 0 to 1.

    def __add__(self, other: "Moments") -> "Moments":
        count, step = self.count + other.count, other.mean - self.mean
        share = other.count / np.maximum(count, 1)
        squares = self.squares + other.squares + step**2 * self.count * share
        return Moments(count, self.mean + step * share, squares, self.noise + other.noise, self.scores & other.scores)

    def mean_of(self, sums: Array) -> Array:
        """Returns the sums per value."""
        return np.asarray(sums / np.maximum(self.count, 1))

    def spread(self, peak: float) -> Array:
        """Returns each part's variance, or a floor that its like set: some parts rightly hold next to nothing."""
        own = self.mean_of(self.squares)
        floor = np.full(own.shape, 1e-12 * np.median(own))
        if self.scores.any():  # A class that never shows has scores near 0, and their digits don't matter.
            floor[self.scores] += own[self.scores].max() / 2
        if (others := ~self.scores & (own > 0)).any():
            floor[~self.scores] += np.quantile(own[others], 0.25, method="lower")
        # Among parts that never vary, only their size is left to judge by.
        found = np.maximum(own, floor)
        if len(own) > _FEW_PARTS:  # A class that has yet to win shows little of its range.
            count, most = self.count, found * (2 + 40 / np.maximum(self.count, 1))
            found = np.where(self.scores, found, np.clip(peak, found, most))
        else:  # The fewer the parts, the less chance there is that one has a small spread by accident.
            count = np.maximum(self.count - 1, 0) ** 2 + 1
        return np.asarray(allowing_for_chance(np.where(found > 0, found, self.mean**2), count))


class Spreads:
    """Takes samples one at a time."""

    def __init__(self) -> None:
        self.parts: dict[int, Moments] = {}
        self._whole: Moments | None = None
        self._scale = 0.0
        self._recent: list[tuple[Moments, dict[int, Moments]]] = []
        self._peaks: list[float] = []  # Of the recent samples.
        self._waiting = 0  # The last of the recent samples, which have no ratio yet.
        self._samples = no_pieces("sample")

    def add(self, right: Array, actual: Array, counted: Array | None, lead: float) -> None:
        """Both are zero where a value isn't `counted`. `lead` is how far the top class stands out on both sides."""
        scores = (right >= 0) & (right <= 1)
        # Scaled, so that squares neither overflow nor vanish.
        self._scale = self._scale or float(np.abs(right).max(initial=0))
        scale = self._scale or 1.0
        values, errors = right / scale, np.square((actual - right) / scale)

        def moments(axis: int | None) -> Moments:
            others = beside(axis, right.ndim)
            sums = values.sum(others, keepdims=True)
            count = np.full(sums.shape, right.size // sums.size) if counted is None else counted.sum(others)
            mean = sums / np.maximum(count, 1).reshape(sums.shape)
            apart = values - mean if counted is None else (values - mean) * counted
            squares = np.square(apart, out=apart).sum(others)
            return Moments(*map(np.ravel, (count, mean, squares, errors.sum(others), scores.all(others))))

        whole = moments(None)
        axes = [axis for axis, size in enumerate(right.shape) if size > 1 and right.size]
        if self._whole is None or not self._whole.count.any():
            self.parts = own = {axis: moments(axis) for axis in axes}
        elif right.size:  # An axis whose size changes has no parts that last from one sample to the next.
            own = {a: moments(a) for a in axes if a in self.parts and len(self.parts[a].count) == right.shape[a]}
            self.parts = {axis: self.parts[axis] + found for axis, found in own.items()}
        else:
            own = {}
        self._whole = self._whole + whole if self._whole else whole
        few = {axis: found for axis, found in own.items() if len(found.count) <= _FEW_PARTS}
        self._recent = [*self._recent[1 - _BATCH :], (whole, few)]
        # A classifier's signal is its one peak, which hardly shows in the variance of a thousand logits.
        self._peaks = [*self._peaks[1 - _BATCH :], (lead / scale / _PEAK_DEVIATIONS) ** 2]
        self._waiting += 1
        if self._waiting == _BATCH:
            self._rate_samples()

    @property
    def scores(self) -> bool:
        """Returns whether every right value lies from 0 to 1."""
        return bool(self._whole and self._whole.scores.all())

    @property
    def _peak(self) -> float:
        return float(np.mean(self._peaks))

    def centered_db(self) -> float | None:
        """Returns the ratio over all samples, about their one mean, or that of scores beside boxes if it is lower."""
        if not (whole := self._whole):
            return None
        signal = np.maximum(whole.squares, self._peak * whole.count)
        ratio = decibels(allowing_for_chance(signal, whole.count), whole.noise).item()
        for parts in self.parts.values():
            own, scores = parts.mean_of(parts.squares), parts.scores
            if (
                scores.any()
                and not scores.all()
                and own[~scores].mean() > _DWARFED * own[scores].max() > 1e-9 * own.max()
            ):
                signal = allowing_for_chance(parts.squares[scores].sum(), parts.count.min())
                ratio = min(ratio, decibels(signal, parts.noise[scores].sum()).item())
        return ratio if math.isfinite(ratio) else None

    def pieces(self) -> list[Pieces]:
        """Returns the samples' ratios, then those along each axis."""
        self._rate_samples()
        found = [self._samples]
        for axis, parts in self.parts.items():
            ratios = decibels(parts.spread(self._peak), parts.mean_of(parts.noise))
            found.append(add_pieces(no_pieces("axis", axis), ratios, np.arange(len(ratios))))
        return found

    def _rate_samples(self) -> None:
        if not self._waiting or not self._whole:
            return
        rows = [
            (each.count, each.mean, each.mean_of(each.squares), each.mean_of(each.noise)) for each, _ in self._recent
        ]
        count, mean, own, noise = np.array(rows)[:, :, 0].T
        few, scores = count < _FEW_VALUES, self.scores
        spreads = own + few * (mean - np.median(mean)) ** 2
        if scores:  # They have a scale of their own, so a sample in which nothing was found isn't a quiet one.
            usual = 3 * spreads.max() if few.all() else spreads.mean()
        else:
            usual = np.quantile(spreads, 0.75) or spreads.mean()
        borrowed = allowing_for_chance(np.maximum(spreads, usual), count.sum())
        signal = np.where(few | scores | (own == 0), borrowed, allowing_for_chance(own, count))
        ratios = decibels(np.maximum(signal, self._peaks), noise)[-self._waiting :]
        # One sample's error may sit in parts that are small beside the others, or that have offsets of their own.
        for axis, parts in () if scores else self.parts.items():
            spread = parts.spread(self._peak)
            for place, (_, axes) in enumerate(self._recent[-self._waiting :]):
                if found := axes.get(axis):
                    signal = np.maximum(spread, found.mean_of(found.squares) + (found.mean - parts.mean) ** 2)
                    shares = np.divide(found.mean_of(found.noise), signal, out=np.zeros(len(signal)), where=signal > 0)
                    ratios[place] = min(ratios[place], decibels(1.0, shares.mean()))
        ratios += np.where(few & (count > 1), decibels(_FEW_VALUES_SLACK, 1.0), 0)[-self._waiting :]
        self._samples = add_pieces(self._samples, ratios, self._samples.count + np.arange(self._waiting))
        self._waiting = 0
