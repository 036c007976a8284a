"""The user's own score. It is a function of all the labels and all the outputs, so these are kept in memory."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fairlap.errors import InputError
from fairlap.formats.tensors import Array
from fairlap.quality.intervals import score_bounds
from fairlap.quality.scores import Score, jackknifed, mean_of
from fairlap.quality.tasks import Answered, SampleColumns, Scored

_GROUPS = 100  # The function is called once more without each.
_NAMES_FOR_LABELS = ("label", "labels", "target", "targets", "truth", "references", "y", "y_true")


@dataclass
class OwnFunction:
    """One serves all the cases of a command, so that they agree on which way is better."""

    function: Callable[..., Any]
    lower_is_better: bool | None
    in_doubt: bool = False  # Neither the function nor the first case's outputs said which way is better.

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", type(self.function).__name__)

    def reduce(self, batch: Answered) -> SampleColumns:
        # The batch of one that a model takes is no part of a sample's output.
        outputs = (each[:, 0] if each.shape[1:2] == (1,) else each for each in batch.outputs)
        return {"label": np.array(batch.labels), **{str(place): np.array(each) for place, each in enumerate(outputs)}}

    def score(self, columns: SampleColumns) -> Scored:
        labels, *outputs = columns.values()
        # Against labels of [n], outputs of [n, 1] would broadcast to [n, n] without any error.
        outputs = [each[:, 0] if labels.ndim == 1 and each.shape[1:] == (1,) else each for each in outputs]
        count, whole = len(labels), self._call(labels, outputs, slice(None))
        if whole.ndim:
            found = mean_of(whole)
        else:
            groups = np.random.default_rng(0).permutation(count) % _GROUPS
            rest = [self._call(labels, outputs, groups != group) for group in range(min(count, _GROUPS))]
            found = jackknifed(float(whole), np.array(rest))
        if self.lower_is_better is None:
            self._find_direction(found, labels, outputs)
        name, sign = ("custom_loss", 1) if self.lower_is_better else ("custom_score", -1)
        if whole.ndim:
            return Scored({name: found}, sign * whole, predictions={self.name: whole})
        return Scored({name: found})

    def _find_direction(self, found: Score, labels: Array, outputs: list[Array]) -> None:
        """Any model of use does better on its own labels than on shuffled ones."""
        shuffled = self._call(np.random.default_rng(0).permutation(labels), outputs, slice(None)).mean()
        low, high = score_bounds(found.value, found.values, len(labels))
        self.lower_is_better, self.in_doubt = bool(shuffled > found.value), bool(low <= shuffled <= high)

    def _call(self, labels: Array, outputs: list[Array], chosen: slice | Array) -> Array:
        """Returns one number, or one for each sample. The function gets copies, which it may change."""
        given = [np.array(each[chosen]) for each in outputs]
        arguments = [np.array(labels[chosen]), given[0] if len(given) == 1 else given]
        count = len(arguments[0])
        try:
            found = np.asarray(self.function(*(arguments[::-1] if self._takes_labels_second() else arguments)))
            found = found if found.dtype == bool and found.ndim else found.astype(np.float64)
        except Exception as error:
            raise InputError(
                f"the metric {self.name} failed with {type(error).__name__}: {error}. It is called as "
                f"{self.name}(labels, outputs), with arrays that have an entry for each sample, and returns a number."
            ) from error
        if found.shape not in ((), (count,)) or not np.isfinite(found).all():
            what = "NaN, infinity or None" if found.shape in ((), (count,)) else f"an array of {list(found.shape)}"
            raise InputError(
                f"the metric {self.name} returned {what} for {count:,} samples. Return one number, or one a sample."
            )
        return found

    def _takes_labels_second(self) -> bool:
        return any(name in _NAMES_FOR_LABELS for name in list(inspect.signature(self.function).parameters)[1:2])
