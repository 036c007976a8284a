"""A case's samples in time order, launch by launch, few enough to draw."""

import numpy as np

from fairlap.formats.tensors import Array
from fairlap.record.observations import Series
from fairlap.record.store import Record
from fairlap.reports import LaunchSamples

_POINTS = 400


def report_timeline(record: Record, series: Series) -> list[LaunchSamples]:
    samples = record.array(series.samples)
    if not series.blocks:
        return [_thinned(None, samples, _POINTS)]
    rounds, _, counts = record.array(series.blocks).T
    indices, starts = np.unique(np.repeat(rounds, counts), return_index=True)
    points = max(1, _POINTS // len(indices))
    launches = zip(indices.tolist(), np.split(samples, starts[1:]), strict=True)
    return [_thinned(index, own, points) for index, own in launches]


def _thinned(index: int | None, samples: Array, points: int) -> LaunchSamples:
    # The first stretches take one sample more each, so that there are two tables to sort, however many points.
    length, longer = divmod(len(samples), min(points, len(samples)))
    edge = longer * (length + 1)
    tables = np.sort(samples[:edge].reshape(-1, length + 1)), np.sort(samples[edge:].reshape(-1, length))
    medians = [median for table in tables for median in _middles(table)]
    launch = LaunchSamples(round=index, count=len(samples), median=_middles(np.sort(samples)[None])[0], points=medians)
    if len(samples) > points:
        launch.min, launch.max = ([float(x) for table in tables for x in table[:, end]] for end in (0, -1))
    return launch


def _middles(table: Array) -> list[float]:
    """The median of each sorted row."""
    width = table.shape[1]
    middles: list[float] = ((table[:, (width - 1) // 2] + table[:, width // 2]) / 2).tolist()
    return middles
