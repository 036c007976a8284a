"""From a sensor's readings to joules. A reading is a row: the time in ns, and then each channel's value."""

from collections.abc import Sequence

import numpy as np

from fairlap.energy.stored import SensorChannel
from fairlap.errors import MeasureError
from fairlap.formats.tensors import Array


def joules_so_far(readings: Array, channels: Sequence[SensorChannel]) -> Array:
    """Returns the energy of all the channels from the first reading to each. Raises MeasureError for a reset."""
    seconds, joules = np.diff(readings[:, 0]) / 1e9, np.zeros(len(readings) - 1)
    for values, channel in zip(readings.T[1:], channels, strict=True):
        added = np.diff(values) if channel.unit == "J" else seconds * (values[1:] + values[:-1]) / 2
        if channel.unit == "J" and added.min(initial=0) < 0:
            added = added % channel.wraps_at if channel.wraps_at else added
            # No counter goes halfway round between two readings.
            if not channel.wraps_at or added.max() > channel.wraps_at / 2:
                raise MeasureError(f"the energy counter of {channel.name} ran backwards. Measure again.")
        joules += added
    return np.concatenate([[0], np.cumsum(joules)])


def above_idle(readings: Array, channels: Sequence[SensorChannel], start: int, settled: int) -> tuple[float, float]:
    """Returns the joules above idle power between two of the readings, and that power in watts.

    The device idles before and after them. Its idle power is taken to move in a straight line from the one span to the
    other, so that a steady drift cancels.
    """
    edges = [0, start, settled, -1]
    times = readings[edges, 0] / 1e9
    seconds, joules = np.diff(times), np.diff(joules_so_far(readings, channels)[edges])
    middles = times[:-1] + seconds / 2
    idle = float(np.interp(middles[1], middles[::2], joules[::2] / seconds[::2]))
    return float(joules[1] - idle * seconds[1]), idle


def changes(readings: Array) -> Array:
    """Returns the places of the readings that differ from the one before."""
    return np.flatnonzero(np.diff(readings[:, 1:], axis=0).any(axis=1)) + 1
