"""The tables that give each column or tensor a row."""

from collections.abc import Sequence

from fairlap.datasets.document.words import commonest, estimate_text, long_table, shape_text, share_text, value_text
from fairlap.datasets.report import ColumnReport
from fairlap.datasets.stored import NUMERIC, STRINGS, Number
from fairlap.view.document import Bars, Card, Extra, Figure, Section, Term, Text, dim, named

_SQNR = {"sqnr_int8": "int8", "sqnr_int8_per_channel": "/ch", "sqnr_int4": "int4", "sqnr_int4_per_channel": "/ch"}
_BARS_IN_TEXT = 10


def columns_section(columns: Sequence[ColumnReport]) -> Section:
    """Returns a table of the numeric columns, and one of the others."""
    numeric = [column for column in columns if column.type in NUMERIC]
    others = [column for column in columns if column.type not in NUMERIC]
    kind, nulls, distinct = Term("type", "Type"), Term("null_ratio", "Nulls"), Term("unique_count", "Distinct")
    spread = [Term("min", "Min"), Term("median"), Term("max", "Max"), Term("stddev", "Deviation"), Term("histogram")]
    tables = [
        long_table(["Column", Extra(kind), nulls, Extra(distinct), *spread], numeric, _numeric_row, "columns"),
        long_table(
            ["Column", kind, nulls, distinct, "Values", Extra(Term("histogram"))], others, _other_row, "columns"
        ),
    ]
    return Section("Columns", [Card(None, table) for table in tables])


def tensors_section(tensors: Sequence[ColumnReport]) -> list[Section]:
    """Returns a table of the tensors that quantizing would change, worst first, and one of the others."""
    lossy = [tensor for tensor in tensors if tensor.statistics.quantization_rank]
    others = [tensor for tensor in tensors if not tensor.statistics.quantization_rank]
    ratios = [Term(name, title) for name, title in _SQNR.items()]
    values: list[Text] = ["Type", Term("min", "Min"), Term("max", "Max")]

    def card(listed: Sequence[ColumnReport], about_values: Sequence[Text]) -> Card:
        headers = ["Tensor", "Shape", *ratios, *about_values, Extra(Term("sparsity")), Term("histogram")]
        return Card(None, long_table(headers, listed, _tensor_row, "tensors"))

    about = "dB kept, with one scale or one for each channel (/ch)"
    return [
        Section("Worst to quantize", card(lossy, list(map(Extra, values))), about),
        Section("Other tensors", card(others, values), "integers, and those that int8 would not change"),
    ]


def _numeric_row(column: ColumnReport) -> list[Text]:
    found = column.statistics
    spread = (_figure(column, value) for value in (found.min, found.median, found.max, found.stddev))
    return [*_name_and_counts(column), *spread, _bars(column)]


def _other_row(column: ColumnReport) -> list[Text]:
    # A histogram of strings is of their lengths, which would pass for their values here.
    bars = None if column.type in STRINGS or column.rounded else _bars(column)
    return [*_name_and_counts(column), _values(column), bars]


def _tensor_row(tensor: ColumnReport) -> list[Text]:
    found = tensor.statistics
    ratios = (getattr(found, name) for name in _SQNR)
    return [
        named(tensor.name),
        Figure(shape_text(found), found.sample_size),
        *(Figure(None if ratio is None else f"{ratio:.1f}", ratio) for ratio in ratios),
        found.dtype,
        _figure(tensor, found.min),
        _figure(tensor, found.max),
        Figure(share_text(found.sparsity) if found.sparsity else None, found.sparsity),
        _bars(tensor),
    ]


def _name_and_counts(column: ColumnReport) -> list[Text]:
    found, nulls = column.statistics, column.statistics.null_ratio or 0
    return [
        named(column.name),
        found.data_label if found.data_label and column.type == "string" else column.type,
        Figure(share_text(nulls) if nulls else Extra("0%"), nulls),
        Figure(f"{found.unique_count:,}", found.unique_count),
    ]


def _figure(column: ColumnReport, value: Number | str | None) -> Figure:
    return Figure(estimate_text(column, value), None if isinstance(value, str) else value)


def _bars(column: ColumnReport) -> Text:
    """Returns the column's histogram or, since a record that rounds a column keeps none, a word about that."""
    found = column.statistics
    if column.rounded:
        return dim("not in the record" if found.mean is None else "rounded")
    return Bars(found.histogram.bin_counts, _BARS_IN_TEXT) if found.histogram else None


def _values(column: ColumnReport) -> Text:
    """Returns what best describes a column that isn't numeric: its range, its categories or its lengths."""
    found = column.statistics
    if column.withheld:
        return dim("withheld")
    if found.min is None:
        return dim("not in the record") if column.rounded and found.unique_count else None
    if column.type == "datetime":
        return f"{found.min} to {found.max}"
    lengths, unit = (found.token_lengths, "tokens") if found.token_lengths else (found, "characters")
    summary = f"{value_text(lengths.min)} to {value_text(lengths.max)} {unit}, median {value_text(lengths.median)}"
    if column.type == "bool":
        return f"{share_text(found.mean or 0)} true"
    if found.categorical_count and found.unique_ratio != 1 and column.type != "text":
        return [commonest(found.categorical_count, 3), Extra(summary)]
    return summary
