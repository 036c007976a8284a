"""What symmetric round-to-nearest quantization would keep of a tensor."""

import math
from collections.abc import Iterator

import numpy as np

from fairlap.datasets.stats.describe import PIECE, Array

LEVELS = {"int8": 127, "int4": 7}
_LOSSLESS = 1e-24  # Noise this far below the signal is the rounding of our own arithmetic.


def by_channel(values: Array, axis: int) -> Array:
    """Returns the values with a row for each channel."""
    return np.moveaxis(values, axis, 0).reshape(values.shape[axis], -1)


def channel_ranges(rows: Array) -> tuple[Array, Array]:
    """Returns the least and the greatest finite value of each row, which are 0 where it has none."""
    lows, highs = np.full(len(rows), np.inf), np.full(len(rows), -np.inf)
    for which, block in _blocks(rows):
        low, high = block.min(1), block.max(1)
        if not (np.isfinite(low).all() and np.isfinite(high).all()):
            finite = np.isfinite(block)
            low, high = np.where(finite, block, np.inf).min(1), np.where(finite, block, -np.inf).max(1)
        lows[which], highs[which] = np.minimum(lows[which], low), np.maximum(highs[which], high)
    return np.where(lows <= highs, lows, 0), np.where(lows <= highs, highs, 0)


def quantization_sqnr(rows: Array, peaks: Array, all_finite: bool) -> dict[str, float | None]:
    """Returns the dB that each integer type keeps when each row is scaled by its peak, or None if nothing is lost."""
    if not peaks.any():
        return dict.fromkeys(LEVELS)
    weights = (peaks / peaks.max()) ** 2
    divisors = np.where(peaks > 0, peaks, 1.0)[:, None]
    signal, noise = 0.0, dict.fromkeys(LEVELS, 0.0)
    for which, block in _blocks(rows):
        unit = block / divisors[which]
        if not all_finite:
            unit[~np.isfinite(unit)] = 0
        signal += _energy(unit, weights[which])
        for name, levels in LEVELS.items():
            error = unit * levels
            error -= np.rint(error)
            noise[name] += _energy(error, weights[which]) / levels**2
    return {name: 10 * math.log10(signal / lost) if lost > signal * _LOSSLESS else None for name, lost in noise.items()}


def _energy(block: Array, weights: Array) -> float:
    return float((np.einsum("ij,ij->i", block, block) * weights).sum())


def _blocks(rows: Array) -> Iterator[tuple[slice, Array]]:
    height = max(1, PIECE // rows.shape[1])
    for top in range(0, len(rows), height):
        for left in range(0, rows.shape[1], PIECE):
            yield slice(top, top + height), rows[top : top + height, left : left + PIECE]
