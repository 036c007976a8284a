"""Sends each kind of file to its profiler."""

from collections.abc import Iterator
from pathlib import Path

from fairlap.datasets.measuring.tensors import profile_tensors
from fairlap.datasets.options import DataOptions
from fairlap.datasets.stored import DataProfile, DataSet
from fairlap.errors import InputError, require_extra
from fairlap.formats.dtypes import dtype_of
from fairlap.formats.sniff import read_start
from fairlap.formats.tables.options import WORKBOOK_TYPES
from fairlap.formats.tensors import is_tensor_file, read_tensors
from fairlap.record import store
from fairlap.runtimes import NamedTensor, UnreadWeights, main_file, read_weights
from fairlap.spec.values import as_list

_TABLE_MODULES = ("polars", "chardet", "clevercsv", "fastavro", "pyarrow", "tokenizers")


def profile_data(path: Path, against: Path | None, options: DataOptions) -> DataProfile:
    """Returns the profiles of a file and of its baseline. An option that applies to neither is refused."""
    path, against = main_file(path), against and main_file(against)  # A model may be a folder.
    read_start(path)  # A missing file is reported before the baseline takes its time.
    baseline = _profile(against, options, None) if against else None
    data = _profile(path, options, baseline)
    for option, given, kinds in (
        ("--tokenizer", options.get("tokenizer"), ("table", "text")),
        ("--separator", options.get("separator"), ("csv", "tsv")),
        ("--quotes", options.get("quotes"), ("csv", "tsv")),
        ("--footer-rows", options.get("footer_rows") is not None, ("csv", "tsv", *WORKBOOK_TYPES)),
        ("--sheet", options.get("sheet"), WORKBOOK_TYPES),
        ("--rows-key", options.get("rows_key"), ("json",)),
        ("--weights", options.get("weights"), ("pte",)),
        ("--channel-axis", options.get("channel_axis") is not None, ("tensors",)),
    ):
        if given and not any(side and {side.kind, side.file_type} & {*kinds} for side in (data, baseline)):
            raise InputError(f"{option} doesn't apply to {path}, which is {data.file_type}. Leave it out.")
    if baseline and not baseline.paired_with(data):
        raise InputError(f"{path} and {against} have no column or tensor of one name. Give files that do.")
    return DataProfile(data=data, baseline=baseline)


def _profile(path: Path, options: DataOptions, baseline: DataSet | None) -> DataSet:
    start, axis = read_start(path), options.get("channel_axis")
    if store.is_record(path):
        record = store.load(path)
        if record.header.data:
            return _without_baseline(record.header.data.data)
        return profile_tensors(path, "outputs", _outputs(record), axis, baseline)
    if weights := read_weights(path, list(map(Path, as_list(options.get("weights"))))):
        return profile_tensors(path, *weights, axis, baseline)
    if is_tensor_file(path):
        file_type = {b"\x93N": "npy", b"PK": "npz"}.get(start[:2], "safetensors")
        return profile_tensors(path, file_type, _tensors(path), axis, baseline)
    require_extra("data", "Reading tables and text", *_TABLE_MODULES)
    from fairlap.datasets.measuring.tables import profile_table

    return profile_table(path, options, baseline)


def _tensors(path: Path) -> Iterator[NamedTensor | UnreadWeights]:
    left_out: list[str] = []
    yield from (NamedTensor(name, values) for name, values in read_tensors(path, left_out))
    yield from (UnreadWeights(f"{name} holds text or dates, not numbers") for name in left_out)


def _without_baseline(data: DataSet) -> DataSet:
    """Returns a saved profile without its comparison to the baseline that it had then."""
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
