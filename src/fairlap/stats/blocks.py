"""From blocks of samples to one change a round, and how long a round is worth making."""

import math
import statistics
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence

from fairlap.stats.intervals import t_quantile, trimmed_each_end

SAMPLE_REACH = 0.05  # Timer interrupts add about this much to some samples, and a median jumps between the two kinds.
PAIR_REACH = 0.015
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
    between = statistics.variance(capped_mean(pairs, PAIR_REACH) for pairs in rounds)
    return max(0, between - within * statistics.fmean(1 / len(pairs) for pairs in rounds)), within


def expected_width(launches: float, within: float, pairs: Sequence[float]) -> float:
    """Returns the half-width to expect from rounds with these numbers of pairs, given `split_variance`."""
    error = math.sqrt(sum(launches + within / count for count in pairs)) / len(pairs)
    return t_quantile(len(pairs) - 2 * trimmed_each_end(len(pairs)) - 1) * error
