"""Parquet, through Arrow's reader: that of polars clamps late dates, and trusts a wrong count of rows."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from fairlap.errors import InputError
from fairlap.formats.tables.nested import as_cell, damaged, too_deep
from fairlap.formats.tables.table import MAX_DEPTH, RawTable, check_size


def read_parquet(path: Path) -> RawTable:
    """Returns a column for each leaf of the file's objects, with lists as JSON text."""
    import pyarrow  # Slow to load.
    from pyarrow.parquet import ParquetFile

    try:
        with path.open("rb") as stream:  # A name could be taken for an address.
            # Spark's timestamps would wrap around in nanoseconds, which end in 2262.
            file = ParquetFile(stream, coerce_int96_timestamp_unit="us")
            rows = sum(file.metadata.row_group(index).num_rows for index in range(file.num_row_groups))
            check_size(path, rows, len(file.schema_arrow))
            stored = file.read()
        columns = [
            leaf.alias(name)
            for field, column in zip(stored.column_names, stored.columns, strict=True)
            for name, leaf in _leaves(path, field, column, 0)
        ]
    except (
        pyarrow.ArrowException,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        OSError,
        ValueError,
    ) as error:
        raise damaged(path, "Parquet", error) from error
    check_size(path, rows, len(columns))
    if not columns:
        raise InputError(f"{path} has no columns. Save it again.")
    return RawTable("parquet", columns, quoted={c.name for c in columns if not c.dtype.is_numeric()})


def _leaves(path: Path, name: str, stored: Any, depth: int) -> Iterator[tuple[str, pl.Series]]:
    import pyarrow

    if depth > MAX_DEPTH:
        raise too_deep(path)
    kind = getattr(stored.type, "storage_type", stored.type)
    if pyarrow.types.is_timestamp(kind):  # It is stored in UTC, and polars knows no zone such as +05:30.
        kind = pyarrow.timestamp(kind.unit)
    stored = stored.cast(pyarrow.float64() if pyarrow.types.is_decimal256(kind) else kind)
    if pyarrow.types.is_struct(kind):
        for field, part in zip(kind, stored.flatten(), strict=True):
            yield from _leaves(path, f"{name}.{field.name}", part, depth + 1)
    elif (column := pl.Series(stored)).dtype.is_nested():
        yield name, pl.Series([as_cell(value) for value in column.to_list()], dtype=pl.String)
    elif column.dtype == pl.Binary:
        yield name, column.bin.encode("hex")
    elif isinstance(column.dtype, pl.Duration):  # Nanoseconds would overflow at 292 years.
        yield name, column.to_physical() / {"ms": 1e3, "us": 1e6, "ns": 1e9}[column.dtype.time_unit]
    else:
        yield name, column.cast(pl.Float64) if column.dtype.is_float() else column
