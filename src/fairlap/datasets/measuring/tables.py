"""The profile of a table, or of free text."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl

from fairlap.datasets.measuring.column_types import CellConventions, TypedColumn, clean, type_column
from fairlap.datasets.measuring.columns import profile_column
from fairlap.datasets.measuring.labels import redacted
from fairlap.datasets.measuring.rows import profile_rows
from fairlap.datasets.measuring.text import load_tokenizer
from fairlap.datasets.options import DataOptions
from fairlap.datasets.stored import Column, DataSet
from fairlap.formats.tables.files import read_table
from fairlap.formats.tables.numbers import decimal_mark
from fairlap.formats.tables.options import WORKBOOK_TYPES
from fairlap.record.files import describe_file, without_home

_WORKERS = 4  # Each holds a few copies of one column.


def profile_table(path: Path, options: DataOptions, baseline: DataSet | None) -> DataSet:
    """Returns the profile of a table or a text. A `baseline` lets each column's drift be counted exactly."""
    tokenizer_path = Path(given) if (given := options.get("tokenizer")) else None
    tokenizer = tokenizer_path and load_tokenizer(tokenizer_path)
    show_personal = options.get("show_personal", False)
    started = time.perf_counter_ns()
    table = read_table(path, options)
    read = time.perf_counter_ns()
    free_text, delimited = table.file_type == "text", table.file_type in ("csv", "tsv")
    conventions = CellConventions(
        decimal=options.get("decimal") if delimited else "point",
        decimal_seen=decimal_mark(table.columns) if delimited else None,
        dates=options.get("dates"),
        semicolons=table.separator == ";",
        written=table.file_type not in ("parquet", "avro", *WORKBOOK_TYPES),
    )
    names = _distinct_names([column.name for column in table.columns], show_personal)
    unread = dict(enumerate(table.columns))
    table.columns.clear()

    def profile(index: int) -> tuple[TypedColumn, Column]:
        raw = unread.pop(index)  # This frees each column's text once it is parsed.
        typed = _lines(raw) if free_text else type_column(raw, raw.name in table.quoted, conventions)
        if not conventions.written:
            typed.written, typed.formats = None, []
        before = counterparts.get(names[index])
        column = profile_column(names[index], typed, before, tokenizer, show_personal)
        typed.written = None
        return typed, column

    counterparts = baseline.counterparts(names) if baseline else {}
    with ThreadPoolExecutor(min(_WORKERS, pl.thread_pool_size())) as pool:
        cells, columns = map(list, zip(*pool.map(profile, range(len(names))), strict=True))
    described = time.perf_counter_ns()
    notes = table.notes + [
        (code, f"Column {name} {symptom}")
        for name, typed in zip(names, cells, strict=True)
        for code, symptom in typed.notes
    ]
    rows = profile_rows(cells, columns, notes)
    return DataSet(
        path=without_home(str(path)),
        kind="text" if free_text else "table",
        file_type=table.file_type,
        encoding=table.encoding,
        columns=columns,
        names_may_be_data=table.names_may_be_data,
        rows=rows,
        tokenizer=describe_file("tokenizer", tokenizer_path).sha256 if tokenizer_path else None,
        times={
            "read": read - started,
            "columns": described - read,
            "rows": time.perf_counter_ns() - described,
        },
        notes=notes,
    )


def _lines(raw: pl.Series) -> TypedColumn:
    lines = clean(raw)
    empty = lines == ""
    return TypedColumn("text", lines.filter(~empty), empty, lines.filter(empty))


def _distinct_names(names: list[str], show_personal: bool) -> list[str]:
    cleaned = clean(pl.Series(names, dtype=pl.String))
    seen: Counter[str] = Counter()
    distinct = []
    for index, given in enumerate(cleaned if show_personal else redacted(cleaned), 1):
        name = stem = given or f"column_{index}"
        while name in seen:
            seen[stem] += 1
            name = f"{stem}_{seen[stem]}"
        seen[name] = 1
        distinct.append(name)
    return distinct
