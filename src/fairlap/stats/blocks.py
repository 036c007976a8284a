"""From blocks of samples to the change between two sides, and how long a round is worth making."""

import math
import statistics
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence

import numpy as np

from fairlap.stats.intervals import Interval, t_quantile

SAMPLE_REACH = 0.05  # Timer interrupts add about this much to some samples, and a median jumps between the two kinds.
_PAIR_REACH = 0.015  # A pair this near the others is never an outlier.
_CAP, _DEVIATIONS_A_MAD, _STEPS = 1.5, 1.4826, 5
_WIDENING = 1.3  # In simulation, smaller steps cost verdicts and prevent no more false alarms.
# Waking up and handing over to the host take a runner a few tenths of a millisecond on any machine.
_USUAL_WAIT, _HARMLESS_SHARE = 500_000, 0.02


def is_disturbed(waited: float, elapsed: float) -> bool:
    """Returns whether a block's runner was kept from a CPU for long enough to matter. Both times are in ns."""
    return waited > _USUAL_WAIT + _HARMLESS_SHARE * elapsed


def capped_mean(values: Iterable[float], reach: float = 0, share: float = 0) -> float:
    """Returns the mean, with each value held to within `reach` plus a `share` of the median."""
    ordered = sorted(values)
    middle = (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2
    reach += share * abs(middle)
    if not reach:
        return middle
    first, last = bisect_left(ordered, middle - reach), bisect_right(ordered, middle + reach)
    total = first * (middle - reach) + sum(ordered[first:last]) + (len(ordered) - last) * (middle + reach)
    return total / len(ordered)


def split_variance(rounds: Sequence[Sequence[float]]) -> tuple[float, float] | None:
    """Returns the variance that launches give a round's change, and that of one pair of blocks, if both show."""
    rounds = [pairs for pairs in rounds if pairs]
    repeated = [statistics.variance(pairs) for pairs in rounds if len(pairs) > 1]
    if len(repeated) < 3:
        return None
    within = statistics.median(repeated)
    between = statistics.variance(capped_mean(pairs, _PAIR_REACH) for pairs in rounds)
    return max(0, between - within * statistics.fmean(1 / len(pairs) for pairs in rounds)), within


def expected_width(launches: float, within: float, pairs: Sequence[float]) -> float:
    """Returns the half-width to expect from rounds with these numbers of pairs, given `split_variance`."""
    error = math.sqrt(sum(launches * count**2 + within * count for count in pairs)) / sum(pairs)
    return t_quantile(len(pairs) - 1) * error


def clustered_interval(rounds: Sequence[Sequence[float]], confidence: float) -> Interval:
    """Returns Huber's robust mean of all the values, with a t interval that takes only the rounds as independent.

    A step in the machine's speed spoils one pair of blocks, which would spoil a short round. Here it counts as no more
    than 1.5 standard deviations, and a round counts by how many pairs it has.
    """
    values, counts = np.concatenate(rounds), np.array([len(pairs) for pairs in rounds])
    starts, weights = np.cumsum(counts) - counts, counts / len(values)
    center = float(np.median(values))
    reach = max(_CAP * _DEVIATIONS_A_MAD * float(np.median(abs(values - center))), _PAIR_REACH)
    # Unequal rounds are worth fewer equal ones.
    quantile = t_quantile(max(1, 1 / float(weights @ weights) - 1), confidence)

    def pull(on: float) -> tuple[float, float]:
        """Returns how far all the values draw an estimate, and how far chance alone could."""
        pulls = np.add.reduceat(np.clip(values - on, -reach, reach), starts)
        # A round draws the total towards itself by its weight, which hides that much of its error.
        variance = np.sum((pulls - weights * pulls.sum()) ** 2 / (1 - weights))
        return float(pulls.sum()), quantile * math.sqrt(variance)

    for _ in range(_STEPS):
        center += pull(center)[0] / len(values)
    half_width = pull(center)[1] / np.count_nonzero(abs(values - center) <= reach)
    # Where launches come in two kinds, those near the center agree by luck. So the interval grows while the rounds
    # are far from ruling out one of its ends. They rule out every end that is beyond the reach of all the values.
    while half_width and any(
        abs(drawn) * _WIDENING < chance for drawn, chance in (pull(center - half_width), pull(center + half_width))
    ):
        half_width *= _WIDENING
    return Interval(center, float(half_width))
