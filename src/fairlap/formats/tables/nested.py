"""JSON, JSON Lines, Avro and Parquet: formats with types, whose objects become columns with dotted names."""

import json
import re
from collections.abc import Iterable, Iterator
from datetime import date, time
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import Any

import polars as pl

from fairlap.errors import InputError
from fairlap.formats.tables.table import MAX_DEPTH, Table, check_size

_BATCH_ROWS = 20_000
_MAX_SPARSE_CELLS = 20_000_000  # In one batch. Each key becomes a column, with a cell in every row.
_SPACE = re.compile(r"\s*")
# A number stays as it was written, marked by being bytes: a float would round large integers.
_DECODER = json.JSONDecoder(parse_float=str.encode, parse_int=str.encode, parse_constant=str.encode)


def read_json(path: Path, data: bytes) -> Table:
    try:
        values = _json_values(data.decode())
        first = list(islice(values, 2))
        if len(first) > 1:
            return _table(path, "jsonl", chain(first, values))
        return _table(path, "json", _rows_of(path, first[0]) if first else [])
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path} is not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}. "
            "Fix that, or read it with --format text."
        ) from error
    except RecursionError as error:
        raise _too_deep(path) from error
    except UnicodeEncodeError as error:
        raise InputError(f"{path} has a \\u escape for half a character. Save it again.") from error


def _json_values(text: str) -> Iterator[object]:
    position = 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        value, position = _DECODER.raw_decode(text, space.end())
        yield value


def _rows_of(path: Path, document: Any) -> Iterable[object]:
    """Lists of rows, bare or under keys; or columns, as lists or as pandas writes them."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    parts = list(document.values())
    if {"columns", "data"} <= document.keys() <= {"columns", "data", "index"} and all(
        isinstance(part, list) for part in parts
    ):
        names = [_cell(name) or "" for name in document["columns"]]
        if len(set(names)) < len(names):  # Spaces keep namesakes apart, until the names are trimmed and numbered.
            check_size(path, 0, len(names))
            names = [name + " " * names[:index].count(name) for index, name in enumerate(names)]
        if all(isinstance(row, list) and len(row) == len(names) for row in document["data"]):
            return (dict(zip(names, row, strict=True)) for row in document["data"])
    lists = {key: part for key, part in document.items() if isinstance(part, list)}
    tables = {key: part for key, part in lists.items() if part and isinstance(part[0], dict)}
    if parts and all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts):
        if not all(key.isdigit() for key in parts[0]):
            return ({"key": key} | part for key, part in document.items())
        return ({name: part[key] for name, part in document.items()} for key in parts[0])
    if len(parts) == len(lists) > len(tables) and len(set(map(len, parts))) == 1:
        return (dict(zip(document, row, strict=True)) for row in zip(*parts, strict=True))
    if len(tables) == 1:
        return next(iter(tables.values()))
    if tables or len(parts) == len(lists) > 0:
        return _stacked(path, tables or lists)
    return [document]


def _stacked(path: Path, splits: dict[str, list[object]]) -> Iterator[object]:
    """The rows of splits such as train and test, each with its split's name. A split may lack some fields."""
    fields = [{name for row in rows for name in _as_object(row)} for rows in splits.values() if rows]
    widest = max(fields, key=len)
    if any(len(names - widest) > len(names & widest) for names in fields):
        raise InputError(
            f"{path} holds unlike tables, under {', '.join(list(splits)[:8])}. Save the one to profile by itself."
        )
    column = "key"
    while any(column in names for names in fields):
        column += "_"
    return ({column: key} | _as_object(row) for key, rows in splits.items() for row in rows)


def read_avro(path: Path) -> Table:
    import fastavro

    def rows() -> Iterator[object]:
        try:
            with path.open("rb") as stream:
                yield from map(_like_json, fastavro.reader(stream))
        except Exception as error:  # Damage surfaces as any error, from any codec.
            raise _damaged(path, "Avro", error) from error

    return _table(path, "avro", rows())


def _like_json(value: Any) -> object:
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, int | float | Decimal):
        return str(value).encode()
    if isinstance(value, dict):
        return {key: _like_json(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_like_json(part) for part in value]
    if isinstance(value, date | time):
        return value.isoformat()
    return value.hex() if isinstance(value, bytes) else str(value)


def _table(path: Path, file_type: str, rows: Iterable[object]) -> Table:
    columns: dict[str, pl.Series] = {}
    unquoted: set[str] = set()
    rows, count = iter(rows), 0
    while batch := list(islice(rows, _BATCH_ROWS)):
        for name, values in _flattened(path, "", [_as_object(row) for row in batch], count, 0):
            if name not in columns:
                check_size(path, count + len(batch), len(columns) + 1)
                columns[name] = pl.Series(dtype=pl.String)
            elif len(columns[name]) > count:
                raise InputError(f"{path} has a key with a dot that reads like a nested key too. Rename one.")
            kinds = set(map(type, values))
            if bytes in kinds:
                unquoted.add(name)
            if kinds <= {bytes, type(None)}:
                cells = pl.Series(values, dtype=pl.Binary).cast(pl.String)
            else:
                cells = pl.Series(values if kinds == {str} else list(map(_cell, values)), dtype=pl.String)
            columns[name] = _padded(columns[name], count).append(cells)
        count += len(batch)
        check_size(path, count, len(columns))
    if not columns:
        raise InputError(f"{path} holds no values. Save it again.")
    # A null in place of a whole object is no column of its own.
    parents = {name.rsplit(".", depth)[0] for name in columns for depth in range(1, name.count(".") + 1)}
    kept = [_padded(c, count).alias(name) for name, c in columns.items() if name not in parents or c.count()]
    return Table(file_type, kept, quoted=columns.keys() - unquoted)


def _padded(column: pl.Series, size: int) -> pl.Series:
    return column.extend_constant(None, size - len(column)) if len(column) < size else column


def _as_object(row: object) -> dict[str, Any]:
    if isinstance(row, list):
        return {f"column_{index}": value for index, value in enumerate(row, 1)}
    return row if isinstance(row, dict) else {"value": row}


def _flattened(
    path: Path, prefix: str, objects: list[dict[str, Any]], rows_before: int, depth: int
) -> Iterator[tuple[str, list[Any]]]:
    if depth > MAX_DEPTH:
        raise _too_deep(path)
    keys = dict.fromkeys(chain.from_iterable(objects))
    check_size(path, rows_before + len(objects), len(keys))
    if len(keys) * len(objects) > max(_MAX_SPARSE_CELLS, 200 * sum(map(len, objects))):
        raise InputError(
            f"{path} is past the limit for sparse objects: its rows have {len(keys):,} different keys, and each has "
            "few of them. If the keys are data, move them into a field."
        )
    for key in keys:
        values = [item.get(key) for item in objects]
        if dict in set(map(type, values)):
            inner = [value if isinstance(value, dict) else {} for value in values]
            yield from _flattened(path, f"{prefix}{key}.", inner, rows_before, depth + 1)
            values = [None if isinstance(value, dict) else value for value in values]
        yield prefix + key, values


def _cell(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode()
    return json.dumps(value, ensure_ascii=False, default=_number)


def _number(written: bytes) -> int | float:
    return int(written) if len(written) < 100 and written.lstrip(b"-").isdigit() else float(written)


def read_parquet(path: Path) -> Table:
    try:
        with path.open("rb") as stream:  # polars would take a name for a pattern or an address.
            scan = pl.scan_parquet(stream)
            check_size(path, scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
            frame = scan.collect()
        columns = [leaf.alias(name) for column in frame for name, leaf in _leaves(path, column.name, column, 0)]
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise _damaged(path, "Parquet", error) from error
    check_size(path, frame.height, len(columns))
    if not columns:
        raise InputError(f"{path} has no columns. Save it again.")
    return Table("parquet", columns, quoted={c.name for c in columns if not c.dtype.is_numeric()})


def _leaves(path: Path, name: str, column: pl.Series, depth: int) -> Iterator[tuple[str, pl.Series]]:
    column = column.alias("")  # polars takes ^name$ for a pattern.
    if depth > MAX_DEPTH:
        raise _too_deep(path)
    if column.dtype == pl.Struct:
        for part in column.struct.unnest():
            yield from _leaves(path, f"{name}.{part.name}", part, depth + 1)
    elif column.dtype.is_nested():
        yield name, pl.Series([_cell(_like_json(value)) for value in column.to_list()], dtype=pl.String)
    elif column.dtype == pl.Binary:
        yield name, column.bin.encode("hex")
    elif column.dtype == pl.Duration:
        yield name, column.dt.total_nanoseconds() / 1e9
    else:
        yield name, column.cast(pl.Float64) if column.dtype.is_float() else column


def _too_deep(path: Path) -> InputError:
    return InputError(f"{path} nests deeper than the limit of {MAX_DEPTH} levels. Flatten it.")


def _damaged(path: Path, format_name: str, error: BaseException) -> InputError:
    cause = str(error).split("\n")[0] or type(error).__name__
    return InputError(f"{path} can't be read as {format_name}: {cause}. If it is damaged, copy it again.")
