"""The profile of tensors: a tensor file's, a model's weights, or the outputs in a record."""

import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fairlap.datasets.stats.describe import Array, describe, ranks, sort_finite
from fairlap.datasets.stats.quantization import by_channel, channel_ranges, quantization_sqnr
from fairlap.datasets.stored import Channels, Column, DataSet, TensorSummary
from fairlap.errors import InputError
from fairlap.formats.dtypes import is_float
from fairlap.record.files import without_home
from fairlap.runtimes import NamedTensor, UnreadWeights

MAX_LISTED_CHANNELS = 4096


def profile_tensors(
    path: Path, file_type: str, items: Iterable[NamedTensor | UnreadWeights], axis: int | None, baseline: DataSet | None
) -> DataSet:
    """Returns the profile of the tensors, with a note for those that could not be read."""
    started = time.perf_counter_ns()
    before = {column.name: column for column in baseline.columns} if baseline else {}
    only = next(iter(before.values())) if len(before) == 1 else None
    columns, unread, names = [], Counter[str](), Counter[str]()
    for item in items:
        if isinstance(item, UnreadWeights):
            unread[item.reason] += 1
        else:
            names[item.name] += 1
            if names[item.name] > 1:  # Drift pairs tensors by name, and a model's may share one.
                item = replace(item, name=f"{item.name}#{names[item.name]}")
            columns.append(_profile(item, axis, only or before.get(item.name)))
    symptoms = [f"{count:,} tensor(s) or partition(s) were left out: {why}." for why, count in unread.items()]
    if not columns:
        raise InputError(f"{path} has no tensors to describe. {' '.join(symptoms) or 'Check the file.'}")
    if axis is not None and not any(-len(c.tensor.shape) <= axis < len(c.tensor.shape) for c in columns if c.tensor):
        raise InputError(f"No tensor of {path} has an axis {axis}. Check --channel-axis.")
    return DataSet(
        path=without_home(str(path)),
        kind="tensors",
        file_type=file_type,
        columns=columns,
        times={"columns": time.perf_counter_ns() - started},
        notes=[("weights-unread", symptom) for symptom in symptoms],
    )


def _profile(item: NamedTensor, axis: int | None, baseline: Column | None) -> Column:
    dtype, values = item.values.dtype, _widened(item.values)
    ordered, nans, infinities = sort_finite(values)
    numbers, distinct = describe(ordered, baseline.numbers if baseline else None)
    tensor = TensorSummary(shape=values.shape, dtype=dtype.name, num_nans=nans, num_subnormals=0)
    if numbers:
        quantizable = "float" in dtype.name
        if quantizable:
            tiny = _smallest_normal(dtype)
            (_, below), (above, _) = ranks(ordered, [-tiny, tiny])
            tensor.num_subnormals = max(0, above - below - numbers.num_zeros)
            peak = np.abs(ordered[[0, -1]]).max(keepdims=True).astype(np.float64)
            sqnr = quantization_sqnr(ordered[None], peak, all_finite=True)
            tensor.sqnr_int8, tensor.sqnr_int4 = sqnr["int8"], sqnr["int4"]
        del ordered
        axis = _channel_axis(values.shape, item.channel_axis if axis is None else axis)
        if axis is not None:
            _add_channels(tensor, by_channel(values, axis), axis, quantizable, numbers.count == values.size)
    return Column(
        name=item.name.encode(errors="replace").decode(),
        type="bool" if dtype.kind == "b" else "float" if is_float(dtype.name) else "int",
        size=values.size,
        unique_count=distinct,
        num_infinities=infinities,
        numbers=numbers,
        tensor=tensor,
    )


def _widened(values: Array) -> Array:
    """Returns the values in a type that numpy sorts fast. Complex numbers become their magnitudes."""
    values = np.abs(values) if values.dtype.kind == "c" else values
    if "float" in values.dtype.name:
        return values.astype(np.float32 if values.itemsize <= 4 else np.float64, copy=False)
    return values if values.dtype.kind in "iu" else values.astype(np.int8)


def _smallest_normal(dtype: np.dtype[Any]) -> float:
    if issubclass(dtype.type, np.floating):
        return float(np.finfo(dtype).tiny)
    import ml_dtypes  # Slow to load.

    return float(ml_dtypes.finfo(dtype).tiny)  # type: ignore[no-untyped-call]


def _channel_axis(shape: tuple[int, ...], wanted: int | None) -> int | None:
    """Returns the axis that is wanted, or else the first longer than 1 if each channel then has several values."""
    if wanted is not None and len(shape) > 1 and -len(shape) <= wanted < len(shape):
        return wanted % len(shape)
    long = [axis for axis, size in enumerate(shape) if size > 1]
    return long[0] if len(long) > 1 else None


def _add_channels(tensor: TensorSummary, rows: Array, axis: int, quantizable: bool, all_finite: bool) -> None:
    lows, highs = channel_ranges(rows)
    with np.errstate(over="ignore"):
        widths = np.minimum(highs - lows, np.finfo(np.float64).max)
    tensor.channel_ranges = Channels(axis=axis, narrowest=float(widths.min()), widest=float(widths.max()))
    if len(rows) <= MAX_LISTED_CHANNELS:
        tensor.channel_ranges.min, tensor.channel_ranges.max = lows.tolist(), highs.tolist()
    if quantizable:
        sqnr = quantization_sqnr(rows, np.maximum(-lows, highs), all_finite)
        tensor.sqnr_int8_per_channel, tensor.sqnr_int4_per_channel = sqnr["int8"], sqnr["int4"]
