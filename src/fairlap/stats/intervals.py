"""Estimates with intervals. Each takes independent values: one a launch, a round or a run."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

from fairlap.stats.student import two_sided_quantile

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Interval:
    center: float
    half_width: float

    def as_ratio(self) -> tuple[float, float, float]:
        """For an interval of logarithms: the ratio, its low end and its high end."""
        low, high = self.center - self.half_width, min(self.center + self.half_width, 700)
        return math.exp(self.center), math.exp(low), math.exp(high)


def median_bounds(values: Sequence[float]) -> tuple[float, float] | None:
    """The two values that hold the true median between them, whatever the distribution. It takes 6."""
    ordered, rank = sorted(values), _bound_rank(len(values))
    return (ordered[rank - 1], ordered[-rank]) if rank else None


@cache
def _bound_rank(count: int) -> int:
    rank = outside = 0
    while 2 * (outside + math.comb(count, rank)) / 2**count <= 1 - CONFIDENCE:
        outside += math.comb(count, rank)
        rank += 1
    return rank


def samples_needed(quantile: float) -> int:
    """With fewer, there is over a 5% chance that no sample lies above the quantile."""
    return math.ceil(math.log(1 - CONFIDENCE) / math.log(quantile))


def t_quantile(degrees: float, confidence: float = CONFIDENCE) -> float:
    return two_sided_quantile(degrees, confidence)


def mean_interval(values: Sequence[float], confidence: float = CONFIDENCE) -> Interval:
    error = statistics.stdev(values) / math.sqrt(len(values))
    return Interval(statistics.fmean(values), t_quantile(len(values) - 1, confidence) * error)


def trimmed_interval(values: Sequence[float], confidence: float = CONFIDENCE) -> Interval:
    """Tukey and McLaughlin's t interval for the mean of the middle 60%. Under 10 values, for the mean of all.

    A burst of noise spoils a few values badly. They still count, as the nearest value that is kept.
    """
    ordered, cut = sorted(values), len(values) // 5 if len(values) >= 10 else 0
    kept = ordered[cut : len(ordered) - cut]
    winsorized = kept[:1] * cut + kept + kept[-1:] * cut
    error = statistics.stdev(winsorized) * math.sqrt((len(values) - 1) / (len(kept) * (len(kept) - 1)))
    return Interval(statistics.fmean(kept), t_quantile(len(kept) - 1, confidence) * error)


def trend(times: Sequence[float], values: Sequence[float], confidence: float = CONFIDENCE) -> Interval:
    """The change from the first time to the last along the least-squares line."""
    slope, intercept = statistics.linear_regression(times, values)
    residual = sum((value - intercept - slope * time) ** 2 for time, value in zip(times, values, strict=True))
    degrees, span = len(times) - 2, max(times) - min(times)
    error = math.sqrt(residual / degrees / (len(times) * statistics.pvariance(times)))
    return Interval(slope * span, t_quantile(degrees, confidence) * error * span)


def shared_confidence(comparisons: int) -> float:
    """Bonferroni's correction: the chance that any one of several intervals misses stays within 5%."""
    return 1 - (1 - CONFIDENCE) / max(1, comparisons)


def direction(low: float, high: float, margin: float) -> Literal["same", "lower", "higher", "unclear"]:
    if 1 - margin <= low and high <= 1 + margin:
        return "same"
    if high < 1:
        return "lower"
    return "higher" if low > 1 else "unclear"


def effort_to_decide(interval: Interval, margin: float) -> float:
    """How many times the data it would take to exclude 0 or fit in the margin, if the center stayed."""
    distance = abs(interval.center)
    needed = max(distance, math.log1p(margin) - distance, 1e-4)
    # At exactly the needed width it would be a coin toss.
    return 2 * (interval.half_width / needed) ** 2
