"""How far an output is from the values it should have."""

import math
from collections.abc import Iterable
from itertools import chain, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairlap.outputs.decisions import FEW_PLACES, Answers, Labels, as_logits
from fairlap.outputs.lists import Entries
from fairlap.outputs.pieces import Spreads
from fairlap.outputs.stored import Constant, Difference
from fairlap.record.model import layouts

Array = NDArray[Any]
OTHER_SHAPE = "its shape is"
_MASK = -1e4  # Models mask scores with this, with -1e9, or with the least float.


class Constancy:
    """Takes the samples of an output one at a time, to tell whether it ever varies."""

    def __init__(self) -> None:
        self._first: Array | None = None
        self._uniform = self._fixed = True

    def add(self, values: Array) -> None:
        """Counts one more sample."""
        if values.size:
            self._first = values if self._first is None else self._first
            self._uniform = self._uniform and bool((values == self._first.flat[0]).all())
            self._fixed = self._fixed and np.array_equal(values, self._first)

    def found(self, unlike_samples: bool) -> Constant | None:
        """Returns how the output is constant, if it is. A lone number other than zero is an answer, not a fill."""
        if self._first is None:
            return "empty"
        if self._uniform and (self._first.size > 1 or not self._first.any()):
            return "uniform"
        return "fixed" if self._fixed and unlike_samples else None


def difference(
    pairs: Iterable[tuple[Array, Array]], transposed: bool = False, tokens: Iterable[Array | None] = ()
) -> Difference:
    """Takes the right and the actual values of one output for each sample, and holds one pair at a time.

    `transposed` says that the two models took their images in unlike layouts. `tokens` holds each sample's
    attention mask: nobody reads an output at its padding, where a sound quantized model can be far off.
    """
    sums = np.zeros(4, np.longdouble)  # Of right², actual², error² and right × actual.
    largest, elements, equal = 0.0, 0, 0
    # Whole numbers may be labels or levels. Where the type allows both, both are measured and the values decide.
    as_labels = as_levels = True
    other_shape, entries = None, Entries()
    rows = top1 = top5 = classes = 0
    spreads, answers, labels, constancy = Spreads(), Answers(), Labels(), Constancy()
    for sample, ((right, actual), used) in enumerate(zip(pairs, chain(tokens, repeat(None)), strict=False)):
        if (right.dtype.kind == "c") != (actual.dtype.kind == "c"):
            return Difference(mismatch=f"it is {actual.dtype.name}, not {right.dtype.name}")
        actual = _laid_out_like(right, actual) if transposed else actual
        if right.shape != actual.shape:
            other_shape = other_shape or f"{OTHER_SHAPE} {list(actual.shape)}, not {list(right.shape)}"
            if right.ndim != actual.ndim or np.not_equal(right.shape, actual.shape).sum() > 1:
                return Difference(mismatch=other_shape)
            entries.add(sample, right, actual, whole=False)
            continue
        exact = right.dtype.kind in "biu" and actual.dtype.kind in "biu"
        a, b = _as_reals(right), _as_reals(actual)
        if used is not None and not exact and a.ndim > used.ndim and a.shape[: used.ndim] == used.shape:
            # NaN still counts there, since it would spread through a masked sum.
            padding = (used == 0).reshape(used.shape + (1,) * (a.ndim - used.ndim)) & np.isfinite(a) & np.isfinite(b)
            a[padding] = b[padding] = _MASK
        # Past 2^53, unequal integers can be equal as floats.
        same = right == actual if exact else (a == b) | (np.isnan(a) & np.isnan(b))
        elements, equal = elements + same.size, equal + int(same.sum())
        finite = np.isfinite(a) & np.isfinite(b)
        if not finite.all():
            if apart := int((~finite & ~same).sum()):
                return Difference(mismatch=f"{apart:,} of its values are NaN or infinite on one side only")
            a, b = np.where(finite, a, 0), np.where(finite, b, 0)
        # A mask that both sides share is no signal: its size would hide any error in the other values.
        masked = (a == b) & (a <= _MASK)
        x, y = (np.where(masked, 0, a), np.where(masked, 0, b)) if masked.any() else (a, b)
        constancy.add(actual)
        whole = exact or (np.array_equal(a, np.rint(a)) and np.array_equal(b, np.rint(b)))
        as_labels = as_labels and whole and (exact or not 0 < a.size < FEW_PLACES)
        as_levels = as_levels and (not exact or right.itemsize <= 2) and right.dtype.kind != "b"
        with np.errstate(over="ignore"):
            entries.add(sample, a, b, whole)
        if as_labels:
            labels.add(*((right, actual) if exact else (a, b)))
        if as_levels or not as_labels:
            counted = np.atleast_1d(finite & ~masked)
            with np.errstate(all="ignore"):
                sides = np.atleast_1d(x), np.atleast_1d(y)
                logits = as_logits(*sides) if counted.all() else sides
                some = None if counted.all() else counted
                spreads.add(*logits, some, answers.add(*sides, logits, some))
        # Scaled, so that squares neither overflow nor vanish.
        scale = max(np.abs(x).max(initial=0), np.abs(y).max(initial=0)) or 1.0
        x, y = (x / scale).ravel(), (y / scale).ravel()
        error = x - y
        sums += np.longdouble(scale) ** 2 * np.array([x @ x, y @ y, error @ error, x @ y], np.longdouble)
        with np.errstate(over="ignore"):
            largest = max(largest, float(np.abs(a - b).max(initial=0)))
        if not exact and a.ndim == 2 and a.shape[1] > 1 and finite.all():
            rank = _rank_of_best(a, b)
            rows, classes = rows + len(a), a.shape[1]
            top1, top5 = top1 + int((rank == 0).sum()), top5 + int((rank < 5).sum())
    if other_shape:
        return Difference(mismatch=other_shape, close_calls=entries.close_calls())
    # Rounding leaves some levels as they were, so values that are all off by one are labels.
    whole_numbers = as_labels and not (as_levels and labels.are_levels and (equal or largest > 1))
    signal, energy, noise, product = sums
    found = Difference(
        identical=equal == elements,
        max_abs_error=largest if math.isfinite(largest) else None,
        sqnr_db=float(10 * np.log10(signal / noise)) if signal and noise else None,
        cosine=float(np.clip(product / np.sqrt(signal * energy), -1, 1)) if signal and energy else None,
        equal_share=equal / elements if whole_numbers and elements else None,
        top1_agreement=top1 / rows if rows else None,
        top5_agreement=top5 / rows if rows and classes > 5 else None,
        close_calls=[] if as_labels and not whole_numbers else entries.close_calls(),
        constant=constancy.found(unlike_samples=False),
    )
    if not found.identical and whole_numbers:
        found.pieces, found.decisions = labels.pieces(), labels.decisions()
    elif not found.identical:
        with np.errstate(all="ignore"):
            found.centered_db, found.pieces = spreads.centered_db(), spreads.pieces()
            found.decisions = answers.decisions(spreads.parts, spreads.scores)
    return found


def _laid_out_like(right: Array, actual: Array) -> Array:
    """A model that takes its images in the other layout gives them back in it too."""
    turned = map(actual.transpose, layouts(actual.ndim))
    # With as many channels as rows and columns, several fit, and only the values can tell.
    fitting = [candidate for candidate in turned if candidate.shape == right.shape] or [actual]
    if len(fitting) > 1:
        fitting.sort(key=lambda each: float(np.abs(each.astype(np.float64) - right).sum()))
    return fitting[0]


def _as_reals(array: Array) -> Array:
    if array.dtype.kind == "c":
        return np.stack([array.real, array.imag], axis=-1).astype(np.float64).ravel()
    return array.astype(np.float64)


def _rank_of_best(right: Array, actual: Array) -> Array:
    """For each row, the place of the right class among the actual scores. Ties go to the first, as in argmax."""
    best = right.argmax(axis=1)[:, None]
    score = np.take_along_axis(actual, best, axis=1)
    ahead = (actual > score) | ((actual == score) & (np.arange(actual.shape[1]) < best))
    return np.asarray(ahead.sum(axis=1))
