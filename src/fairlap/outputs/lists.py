"""Lists that a model has ranked or filtered. A close call there moves, adds or drops a whole entry."""

import numpy as np

from fairlap.outputs.decisions import BOX_COLUMNS, SMALLEST_BOX
from fairlap.outputs.pieces import NAMED, Array

_MOST_ENTRIES = 1000
_LOST_SHARE, _CHANCE_LOSSES = 0.25, 2


def is_ranking(values: Array) -> bool:
    """Returns whether these are scores that fall along a list, or indices of which none comes twice."""
    values = np.squeeze(values)
    if values.ndim not in (1, 2) or values.size < 3 or values.dtype.kind in "bc":
        return False
    if values.dtype.kind in "iu":
        return len(np.unique(values)) == values.size
    falling = (values[:-1] >= values[1:]).all(axis=0) & (values[0] > values[-1])
    return bool(falling.any() or (values[..., :-1] > values[..., 1:]).all())


class Entries:
    """Takes samples one at a time, and looks for each entry anywhere in the other side's list."""

    def __init__(self) -> None:
        self._values = self._lost = 0
        self._width = 1  # The values in one entry.
        self._samples: list[int] = []

    def add(self, sample: int, right: Array, actual: Array, whole: bool) -> None:
        """Counts one more sample. Lists of the same length are matched if they hold `whole` numbers or boxes."""
        self._values += max(right.size, actual.size)
        if right.shape != actual.shape:
            lengths = [max(pair) for pair in zip(right.shape, actual.shape, strict=True) if pair[0] != pair[1]]
            self._width = max(right.size, actual.size) // lengths[0]
            self._note(sample, abs(right.size - actual.size))
            return
        width = 1 if whole or not right.ndim else right.shape[-1]
        if (whole or width in BOX_COLUMNS) and width < right.size <= _MOST_ENTRIES * width:
            ours, theirs = (side.reshape(-1, width)[:, :4] for side in (right, actual))
            near = np.abs(ours[:, None] - theirs).max(axis=2) <= (0 if whole else SMALLEST_BOX * np.abs(ours).max())
            if not near.diagonal().all():
                self._width = width
                self._note(sample, width * int((~near.any(axis=1)).sum()))

    def close_calls(self) -> list[int]:
        """Returns the first samples in which entries moved, came or went, unless too many were lost for that."""
        return self._samples if self._lost <= _LOST_SHARE * self._values + _CHANCE_LOSSES * self._width else []

    def _note(self, sample: int, lost: int) -> None:
        self._lost += lost
        self._samples = [*self._samples, sample][:NAMED]
