"""What a header says of its arrays. One that doesn't fit would give wrong numbers, so it counts as damage."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from fairlap.record.observations import Case, Header, Series

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Read = Callable[[str], NDArray[Any]]

_LARGEST_LOSS = 700  # In nats. The exponential of a larger one is no float.


def check_timings(header: Header, read: Read) -> None:
    """Reads all that a report needs, which leaves out the outputs. Raises ValueError."""
    for case in header.cases:
        for series in case.series.values():
            _check_series(series, read)
        _check_trace(case, read)
        _check_quality(case, read)
        if case.generation:
            _require(read(case.generation.statistics).ndim == 2, case.generation.statistics)


def check_output(header: Header, name: str, values: NDArray[Any]) -> None:
    for case in header.cases:
        for output in case.outputs:
            if output.values == name:
                shape = (case.inputs.samples if case.inputs else 1, *output.shape)
                _require(values.dtype.kind in "biufc" and values.shape == shape, name)


def _check_series(series: Series, read: Read) -> None:
    count = len(_times(series.samples, read, None))
    if series.blocks:
        blocks = _times(series.blocks, read, None, 3)
        rounds, _, counts = blocks.T
        _require(blocks.dtype.kind == "i" and (rounds[:-1] <= rounds[1:]).all(), series.blocks)
        _require(0 < counts.min() <= counts.max() <= count == counts.sum(), series.blocks)
        if series.waits:
            _require(_times(series.waits, read, len(blocks), 2).min() >= 0, series.waits)


def _check_quality(case: Case, read: Read) -> None:
    if not (quality := case.quality):
        return
    _require(quality.score in quality.values and quality.values.keys() <= case.summaries.keys(), quality.names)
    if quality.chunk_tokens:
        for name in quality.values.values():
            _require(0 <= _times(name, read, quality.samples).min() <= read(name).max() <= _LARGEST_LOSS, name)
        return
    _require(read(quality.names).ndim == 1 and (read(quality.names) == 0).sum() == quality.samples, quality.names)
    for name in filter(None, (*quality.values.values(), quality.errors)):
        values = read(name)
        _require(values.dtype.kind in "bf" and values.ndim == 1 and (abs(values) < math.inf).all(), name)
        # Some scores have a value for each group of samples.
        _require((quality.samples if name == quality.errors else 2) <= len(values) <= quality.samples, name)


def _check_trace(case: Case, read: Read) -> None:
    if not (trace := case.trace) or not (trace.times and trace.totals):
        return
    runs = len(_times(trace.totals, read, sum(trace.launches) or None))
    _times(trace.times, read, runs, len(trace.operators))
    if trace.calls:
        columns = _times(trace.calls, read, runs, None).shape[1]
        _require(all(each.call is None or 0 <= each.call < columns for each in trace.operators), trace.calls)


def _times(name: str, read: Read, *shape: int | None) -> NDArray[Any]:
    """An array of finite numbers, with at least one row. A size of None stands for any."""
    values = read(name)
    _require(values.dtype.kind in "iuf" and values.ndim == len(shape) and len(values) > 0, name)
    _require(all(size in (None, found) for size, found in zip(shape, values.shape, strict=True)), name)
    _require((abs(values) < math.inf).all(), name)
    return values


def _require(fits: object, name: str) -> None:
    if not fits:
        raise ValueError(f"its array {name} doesn't fit its header")
