"""Shares and quantiles of samples that come in launches.

Slow samples come in bursts, and some launches have more of them than others. So the samples count for only as many
independent ones as would scatter as the launches do (Korn and Graubard, 1998).
"""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairlap.stats.intervals import CONFIDENCE, t_quantile

Launches = Sequence[NDArray[Any]]


def share_above(launches: Launches, limit: float, confidence: float = CONFIDENCE) -> tuple[float, float, float]:
    """Returns the share of all samples that exceed the limit, and the ends of its interval."""
    share, count = _evidence(launches, limit, confidence)
    return share, *wilson(share, count, confidence)


def quantile_of(launches: Launches, quantile: float) -> tuple[float, float | None, float | None]:
    """Returns the quantile of all samples, and the ends of its interval if there are several launches.

    The ends are the quantiles at the ends of the interval for the share of samples above it (Woodruff, 1952).
    """
    samples = np.concatenate(launches)
    value = float(np.quantile(samples, quantile, method="inverted_cdf"))
    if len(launches) < 2:
        return value, None, None
    _, count = _evidence(launches, value, CONFIDENCE)
    # A share near 0 is skewed, so that each of the two usual intervals is too short on one side.
    least = 1 - quantile - _z(CONFIDENCE) * math.sqrt(quantile * (1 - quantile) / count)
    most = wilson(1 - quantile, count)[1]
    low, high = np.quantile(samples, [1 - most, min(1, 1 - least + 1 / len(samples))], method="inverted_cdf")
    return value, float(low), float(high)


def wilson(share: float, count: float, confidence: float = CONFIDENCE) -> tuple[float, float]:
    """Returns Wilson's interval for a share of `count` independent trials. It has a width also at 0 and at 1."""
    pull = _z(confidence) ** 2 / count
    center, reach = share + pull / 2, math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return min(share, max(0, (center - reach) / (1 + pull))), max(share, min(1, (center + reach) / (1 + pull)))


def _evidence(launches: Launches, limit: float, confidence: float) -> tuple[float, float]:
    """Returns the share of samples above the limit, and how many independent samples they are worth."""
    above, sizes = np.array([(np.count_nonzero(each > limit), len(each)) for each in launches]).T
    total, degrees = int(sizes.sum()), len(launches) - 1
    share = float(above.sum() / total)
    squares = float(np.sum((above - share * sizes) ** 2))
    if not degrees or not squares:
        return share, total
    variance = squares / total**2 * len(launches) / degrees
    return share, min(total, share * (1 - share) / variance * (_z(confidence) / t_quantile(degrees, confidence)) ** 2)


def _z(confidence: float) -> float:
    return NormalDist().inv_cdf((1 + confidence) / 2)
