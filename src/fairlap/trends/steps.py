"""Lasting changes of level in a series of runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from fairlap.stats.intervals import shared_confidence, t_quantile

RUNS_FOR_NOISE = 4
_SMALLEST_STEP = 0.01


@dataclass(frozen=True)
class Noise:
    deviation: float
    degrees: float


def noise_between(series: Sequence[float]) -> Noise | None:
    """Returns the noise in the changes between neighbours, less the largest fifth, which is where the steps are."""
    if len(series) < RUNS_FOR_NOISE:
        return None
    changes = np.sort(np.abs(np.diff(series)))
    kept = changes[: len(changes) - math.ceil(len(changes) / 5)]
    # Of normal noise, the smaller four fifths have a root mean square of 0.66 deviations.
    return Noise(float(np.sqrt(np.mean(kept**2) / 2)) / 0.66, max(1, len(kept) / 2))


def find_steps(series: Sequence[float], least: float, allowance: float) -> list[tuple[int, float]]:
    """Returns where each new level starts, and its change. `least` is the noise within a run.

    `allowance` is the noise that is assumed while there are too few runs to be sure of less.
    """
    if len(series) < 2:
        return []
    confidence = shared_confidence(len(series) - 1)
    noise = noise_between(series)
    deviation = max(least, noise.deviation if noise else allowance)
    limit = t_quantile(math.inf, confidence) * max(deviation, allowance)
    if noise:
        limit = min(limit, t_quantile(noise.degrees, confidence) * deviation)
    values = np.array(series)
    # One odd run between two ordinary ones is no step.
    values[1:-1] = np.median([values[:-2], values[1:-1], values[2:]], axis=0)
    edges = [0, *_splits(values, limit, max(_SMALLEST_STEP, 2 * deviation)), len(series)]
    levels = [float(np.median(values[start:end])) for start, end in pairwise(edges)]
    return [(start, after - before) for start, (before, after) in zip(edges[1:], pairwise(levels), strict=False)]


def _splits(values: NDArray[np.float64], limit: float, smallest: float) -> list[int]:
    """Returns where levels start, after joining the most alike neighbours until all differ by more than the noise."""
    starts = np.arange(len(values))
    while len(starts) > 1:
        counts = np.diff(starts, append=len(values))
        changes = np.abs(np.diff(np.add.reduceat(values, starts) / counts))
        evidence = np.minimum(
            changes / np.sqrt(1 / counts[1:] + 1 / counts[:-1]) / max(limit, 1e-12), changes / smallest
        )
        if evidence.min() > 1:
            break
        # All the local minima are joined at once, so that a long series takes few passes.
        padded = np.concatenate([[np.inf], evidence, [np.inf]])
        weakest = (evidence <= 1) & (evidence <= padded[:-2]) & (evidence <= padded[2:])
        starts = starts[np.concatenate([[True], ~weakest])]
    return starts[1:].tolist()  # type: ignore[no-any-return]
