"""From blocks of samples to the change between two sides, and how long a round is worth making."""

import math
import statistics
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence

from fairlap.stats.intervals import Interval, t_quantile

SAMPLE_REACH = 0.05  # Timer interrupts add about this much to some samples, and a median jumps between the two kinds.
_PAIR_REACH = 0.015  # A pair this near the others is never an outlier.
_CAP, _DEVIATIONS_A_MAD, _STEPS = 1.5, 1.4826, 5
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
    values = [value for pairs in rounds for value in pairs]
    center = statistics.median(values)
    reach = _CAP * _DEVIATIONS_A_MAD * statistics.median(abs(value - center) for value in values)
    reach = max(reach, _PAIR_REACH)

    def pull(pairs: Sequence[float]) -> float:
        return sum(max(-reach, min(value - center, reach)) for value in pairs)

    for _ in range(_STEPS):
        center += pull(values) / len(values)
    inside = [sum(abs(value - center) <= reach for value in pairs) for pairs in rounds]
    total = sum(inside)
    # A round draws the center towards itself by its weight, which hides that much of its error.
    variance = sum(pull(pairs) ** 2 / (1 - len(pairs) / len(values)) for pairs in rounds)
    # Unequal rounds are worth fewer equal ones.
    effective = len(values) ** 2 / sum(len(pairs) ** 2 for pairs in rounds)
    return Interval(center, t_quantile(max(1, effective - 1), confidence) * math.sqrt(variance) / total)
