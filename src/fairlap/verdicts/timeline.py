"""A case's samples in time order, launch by launch, few enough to draw."""

import numpy as np

from fairlap.formats.tensors import Array
from fairlap.record.observations import Series
from fairlap.record.store import Record
from fairlap.reports import LaunchSamples

_POINTS = 400


def report_timeline(record: Record, series: Series, points: int = _POINTS) -> list[LaunchSamples]:
    """Returns each launch's samples, thinned to about `points` for all the launches together."""
    launches = launch_samples(record, series)
    return [_thinned(index, own, max(1, points // len(launches))) for index, own in launches.items()]


def launch_samples(record: Record, series: Series) -> dict[int | None, Array]:
    """Returns each launch's samples by its round. Another tool's samples have no round, and count as one launch."""
    samples = record.array(series.samples)
    if not series.blocks:
        return {None: samples}
    rounds, _, counts = record.array(series.blocks).T
    indices, starts = np.unique(np.repeat(rounds, counts), return_index=True)
    return dict(zip(indices.tolist(), np.split(samples, starts[1:]), strict=True))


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
