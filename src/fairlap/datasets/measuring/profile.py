"""Sends each kind of file to its profiler."""

from collections.abc import Iterator
from pathlib import Path

from fairlap.datasets.measuring.options import Options
from fairlap.datasets.measuring.tensors import profile_tensors
from fairlap.datasets.stored import DataProfile, DataSet
from fairlap.errors import InputError, require_extra
from fairlap.formats.dtypes import dtype_of
from fairlap.formats.sniff import read_start
from fairlap.formats.tensors import is_tensor_file, read_tensors
from fairlap.record import store
from fairlap.runtimes import NamedTensor, read_weights

_TABLE_MODULES = ("polars", "charset_normalizer", "clevercsv", "fastavro", "pyarrow", "tokenizers")


def profile_data(path: Path, against: Path | None, options: Options) -> DataProfile:
    read_start(path)  # Before the baseline takes its time.
    baseline = _profile(against, options, None) if against else None
    data = _profile(path, options, baseline)
    for option, given, kinds in (
        ("--tokenizer", options.tokenizer, ("table", "text")),
        ("--separator", options.separator, ("csv", "tsv")),
        ("--quotes", options.quotes, ("csv", "tsv")),
        ("--footer-rows", options.footer_rows is not None, ("csv", "tsv")),
        ("--rows-key", options.rows_key, ("json",)),
        ("--weights", options.weights, ("pte",)),
        ("--channel-axis", options.channel_axis is not None, ("tensors",)),
    ):
        if given and not any(side and {side.kind, side.file_type} & {*kinds} for side in (data, baseline)):
            raise InputError(f"{option} doesn't apply to {path}, which is {data.file_type}. Leave it out.")
    if baseline and not baseline.paired_with(data):
        raise InputError(f"{path} and {against} have no column or tensor of one name. Give files that do.")
    return DataProfile(data=data, baseline=baseline)


def _profile(path: Path, options: Options, baseline: DataSet | None) -> DataSet:
    start, axis = read_start(path), options.channel_axis
    if store.is_record(path):
        record = store.load(path)
        if record.header.data:
            return _saved(record.header.data.data)
        return profile_tensors(path, "outputs", _outputs(record), axis, baseline)
    if weights := read_weights(path, options.weights):
        return profile_tensors(path, *weights, axis, baseline)
    if is_tensor_file(path):
        file_type = {b"\x93N": "npy", b"PK": "npz"}.get(start[:2], "safetensors")
        tensors = (NamedTensor(name, values) for name, values in read_tensors(path))
        return profile_tensors(path, file_type, tensors, axis, baseline)
    require_extra("data", "Reading tables and text", *_TABLE_MODULES)
    from fairlap.datasets.measuring.tables import profile_table

    return profile_table(path, options, baseline)


def _saved(data: DataSet) -> DataSet:
    """Without what it says of a baseline, which was another than today's."""
    for column in data.columns:
        column.shift = None
        for numbers in filter(None, (column.numbers, column.tokens)):
            numbers.baseline_ranks = None
    return data


def _outputs(record: store.Record) -> Iterator[NamedTensor]:
    for case in record.header.cases:
        for index, output in enumerate(case.outputs):
            if output.values:
                rows = record.array(output.values)
                prefix = f"{case.label}/" if len(record.header.cases) > 1 else ""
                values = rows.astype(dtype_of(output.dtype))
                yield NamedTensor(f"{prefix}output{index}", values[0] if len(values) == 1 else values)
