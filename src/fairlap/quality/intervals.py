"""Intervals for a score, and for the difference between two scores on the same samples.

Each score comes with one value a sample, whose mean varies from one set of samples to the next as the score does. For
a share of right answers these are true and false. For any other score they are the jackknife's pseudo-values.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fairlap.formats.tensors import Array
from fairlap.stats.intervals import CONFIDENCE, t_quantile
from fairlap.stats.shares import wilson

Bounds = tuple[float, float]
_HALVINGS = 60
_MOST_SAMPLES = 1e9
# Flips come in whole numbers. Without this correction, in flips, coverage falls under 94% when few are expected.
_CONTINUITY = 0.25


@dataclass(frozen=True)
class Flips:
    """How two models' right answers differ over the same samples."""

    lost: float
    gained: float
    samples: float

    def bounds(self, confidence: float = CONFIDENCE, times: float = 1) -> Bounds:
        """Returns Tango's score interval for new minus base, as it would be with `times` as many such samples."""
        lost, gained, count = self.lost * times, self.gained * times, self.samples * times
        z = t_quantile(math.inf, confidence)

        def plausible(difference: float) -> bool:
            # This is the likeliest chance of a lost answer, given the difference.
            linear = (2 * count - gained + lost) * difference - gained - lost
            root = math.sqrt(max(0, linear**2 + 8 * count * lost * difference * (1 - difference)))
            chance = (root - linear) / (4 * count)
            variance = max(0, count * (2 * chance + difference * (1 - difference)))
            return abs(gained - lost - count * difference) - _CONTINUITY <= z * math.sqrt(variance)

        observed = (gained - lost) / count
        return _last_where(plausible, observed, -1), _last_where(plausible, observed, 1)


@dataclass(frozen=True)
class Spread:
    """An estimate, with how its values scatter."""

    estimate: float
    squares: float  # The sum of the values' squared distances from their mean.
    unseen: float  # How far off a rare sample might lie, although none did.
    count: int

    def bounds(self, confidence: float = CONFIDENCE, times: float = 1) -> Bounds:
        """Returns a t interval, as it would be with `times` as many such values.

        It counts two unseen values on each side, as Agresti and Coull's interval for a share does. Otherwise two
        models that differ only on rare samples would get an interval of no width whenever none of those was drawn.
        """
        count = self.count * times
        error = math.sqrt((self.squares * times + 4 * self.unseen**2) / (count * (count - 1)))
        half_width = t_quantile(count - 1, confidence) * error
        return self.estimate - half_width, self.estimate + half_width


def score_bounds(score: float, values: Array, samples: int) -> Bounds:
    """Returns the interval of one model's score."""
    if values.dtype == bool:
        return wilson(score, len(values))
    distances = values - values.mean(dtype=np.float64)
    farthest = max(float(np.abs(distances).max()), (abs(score) or 1) * len(values) / samples)
    return Spread(score, float(distances @ distances), farthest, len(values)).bounds()


def paired(difference: float, base: Array, new: Array, samples: int) -> Flips | Spread:
    """Returns what gives the interval of a difference, from each side's values for the same samples."""
    if base.dtype == new.dtype == bool:
        return Flips(int((base & ~new).sum()), int((new & ~base).sum()), len(base))
    base = base.astype(np.float64)
    changes = new - base
    changes -= changes.mean()
    # A sample that one model gets wrong alone can move as far as the baseline's own samples lie apart or, if those
    # are all alike, by its whole score. Within a group, it moves the group's value by less.
    weight = len(base) / samples
    apart = max(float(np.ptp(base)) * math.sqrt(weight), (abs(float(base.mean())) or 1) * weight)
    return Spread(difference, float(changes @ changes), max(apart, float(np.abs(changes).max())), len(base))


def samples_to_decide(found: Flips | Spread, samples: int, limit: float, confidence: float) -> int | None:
    """Returns about how many samples would put the interval on one side of the limit, if the difference stayed.

    It returns None where the difference lies so near the limit that no number would do.
    """

    def undecided(logarithm: float) -> bool:
        low, high = found.bounds(confidence, math.exp(logarithm))
        return low <= limit <= high

    most = math.log(_MOST_SAMPLES / samples)
    if undecided(most):
        return None
    # At exactly the needed number it would be a coin toss.
    return int(float(f"{2 * samples * math.exp(_last_where(undecided, 0, most)):.2g}"))


def _last_where(holds: Callable[[float], bool], inside: float, outside: float) -> float:
    """Returns the point between the two at which the condition stops holding."""
    for _ in range(_HALVINGS):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if holds(middle) else (inside, middle)
    return inside
