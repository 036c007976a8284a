"""JSON, JSON Lines and Avro: formats with types, whose objects become columns with dotted names."""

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
from fairlap.formats.tables.table import MAX_DEPTH, RawTable, check_size

_BATCH_ROWS = 20_000
_MAX_SPARSE_CELLS = 20_000_000  # In one batch. Each key becomes a column, with a cell in every row.
_HEADINGS = {"columns", "fields", "header", "headers"}
_SPACE = re.compile(r"\s*")
# A number stays as it was written, marked by being bytes: a float would round large integers.
_DECODER = json.JSONDecoder(parse_float=str.encode, parse_int=str.encode, parse_constant=str.encode)


def read_json(path: Path, data: bytes, rows_key: str | None = None) -> RawTable:
    """Returns the table in JSON or JSON Lines. `rows_key` is the dotted path to a document's rows."""
    try:
        values = _json_values(data.decode())
        first = list(islice(values, 2))
        if len(first) > 1:
            return _table(path, "jsonl", chain(first, values))
        document, notes = first[0] if first else [], list[tuple[str, str]]()
        if rows_key == ".":
            return _table(path, "json", [document])
        table = _table(path, "json", _rows_of(path, _under(path, document, rows_key), notes))
        table.notes = notes
        if isinstance(document, dict) and not rows_key and len(table.columns[0]) == 1:
            table.names_may_be_data = True  # As in {"Ann": 34, "Bob": 51}.
        return table
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path} is not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}. "
            "Fix that, or read it with --format text."
        ) from error
    except RecursionError as error:
        raise too_deep(path) from error
    except UnicodeEncodeError as error:
        raise InputError(f"{path} has a \\u escape for half a character. Save it again.") from error


def _json_values(text: str) -> Iterator[object]:
    position = 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        value, position = _DECODER.raw_decode(text, space.end())
        yield value


def _under(path: Path, document: Any, rows_key: str | None) -> Any:
    while rows_key:
        keys = [key for key in document if f"{rows_key}.".startswith(f"{key}.")] if isinstance(document, dict) else []
        if not keys:
            raise InputError(f"{path} has no key {rows_key} there. Check --rows-key.")
        key = max(keys, key=len)
        document, rows_key = document[key], rows_key[len(key) + 1 :]
    return document


def _rows_of(path: Path, document: Any, notes: list[tuple[str, str]], prefix: str = "") -> Iterable[object]:
    """Returns a document's rows. It may hold lists of them, bare or under keys, or hold columns."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]

    def note_left_out(*keys: str, used: Iterable[str] = ()) -> None:
        if document.keys() - {*keys, *used}:
            under = ", ".join(prefix + key for key in keys[:5])
            notes[:] = [("rows-under-key", f"The rows are those under {under}. What is beside them was left out.")]

    parts = list(document.values())
    if len(parts) > 1 and all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts):
        if not all(key.isdigit() for key in parts[0]):
            return ({"key": key} | part for key, part in document.items())
        return ({name: part[key] for name, part in document.items()} for key in parts[0])
    lists = {key: part for key, part in document.items() if isinstance(part, list)}
    for key, rows in lists.items():
        for heading in _HEADINGS & lists.keys() - {key}:
            width = len(lists[heading])
            if (rows or key == "data") and all(isinstance(row, list) and len(row) == width for row in rows):
                note_left_out(key, used=(heading, "index"))
                names = _names(path, lists[heading])
                return (dict(zip(names, row, strict=True)) for row in rows)
    largest = max(document, key=lambda key: _cells_in(document[key]), default="")
    inner = document.get(largest)
    if isinstance(inner, dict) and _cells_in(inner) > 1:
        note_left_out(largest)
        return _rows_of(path, inner, notes, f"{prefix}{largest}.")
    if len(parts) == 1 and isinstance(inner, dict):
        if all(map(str.isdigit, inner)):
            return ({largest: value} for value in inner.values())
        return [{"key": largest} | inner]
    tables = {key: part for key, part in lists.items() if part and isinstance(part[0], dict)}
    grids = {key: part for key, part in lists.items() if part and isinstance(part[0], list)}
    bare, lengths = len(parts) == len(lists), set(map(len, lists.values()))
    if len(lengths) == 1 and len(lists) > max(len(tables), len(grids) == 1) and (bare or min(lengths) > 1):
        note_left_out(*lists)
        return (dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True))
    if not (splits := grids if largest in grids else tables or (lists if bare or max(lengths, default=0) > 1 else {})):
        return [document]
    if not bare and not tables:  # Beside a long list of values, a pair such as a scale is no split.
        splits = {key: rows for key, rows in splits.items() if 100 * len(rows) >= max(map(len, splits.values()))}
    note_left_out(*splits)
    return next(iter(splits.values())) if len(splits) == 1 else _stacked(path, splits)


def _cells_in(part: object) -> int:
    """Returns the number of cells in the largest list within it."""
    if isinstance(part, dict):
        return max(map(_cells_in, part.values()), default=0)
    return sum(len(row) if isinstance(row, list | dict) else 1 for row in part) if isinstance(part, list) else 0


def _names(path: Path, heading: list[Any]) -> list[str]:
    names = [_cell(name.get("name", name) if isinstance(name, dict) else name) or "" for name in heading]
    if len(set(names)) == len(names):
        return names
    check_size(path, 0, len(names))
    # Spaces keep namesakes apart, until the names are trimmed and numbered.
    return [name + " " * names[:index].count(name) for index, name in enumerate(names)]


def _stacked(path: Path, splits: dict[str, list[object]]) -> Iterator[object]:
    """Returns the rows of splits such as train and test, each with its split's name. A split may lack some fields."""
    fields = [{name for row in rows for name in _as_object(row)} for rows in splits.values() if rows]
    widest = max(fields, key=len)
    if any(len(names - widest) > len(names & widest) for names in fields):
        raise InputError(
            f"{path} holds unlike tables, under {', '.join(list(splits)[:8])}. Choose one with --rows-key."
        )
    column = "key"
    while any(column in names for names in fields):
        column += "_"
    return ({column: key} | _as_object(row) for key, rows in splits.items() for row in rows)


def read_avro(path: Path) -> RawTable:
    """Returns the table of an Avro file's records."""
    import fastavro

    def rows() -> Iterator[object]:
        try:
            with path.open("rb") as stream:
                yield from map(_like_json, fastavro.reader(stream))
        except Exception as error:  # Damage surfaces as any error, from any codec.
            raise damaged(path, "Avro", error) from error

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


def _table(path: Path, file_type: str, rows: Iterable[object]) -> RawTable:
    columns: dict[str, pl.Series] = {}
    unquoted: set[str] = set()
    rows, count, sequences = iter(rows), 0, False
    while batch := list(islice(rows, _BATCH_ROWS)):
        sequences = sequences if count else _are_sequences(batch)
        objects = [{"value": row} for row in batch] if sequences else list(map(_as_object, batch))
        for name, values in _flattened(path, "", objects, count, 0):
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
    return RawTable(file_type, kept, quoted=columns.keys() - unquoted)


def _are_sequences(rows: list[object]) -> bool:
    """Lists of very unlike lengths, such as a text's tokens or a line's points, are values and have no columns."""
    lengths = sorted(len(row) for row in rows if isinstance(row, list))
    if len(lengths) < len(rows):
        return False
    usual = lengths[len(lengths) // 2]
    return lengths[-1] > 2 * usual and lengths.count(usual) <= len(lengths) / 2  # One stray row leaves a table a table.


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
        raise too_deep(path)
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


def as_cell(value: object) -> str | None:
    """Returns a Python value as the text of a cell, which is JSON for a list."""
    return _cell(_like_json(value))


def _cell(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode()
    return json.dumps(value, ensure_ascii=False, default=_number)


def _number(written: bytes) -> int | float:
    return int(written) if len(written) < 100 and written.lstrip(b"-").isdigit() else float(written)


def too_deep(path: Path) -> InputError:
    """Returns the error for a file that nests past the limit."""
    return InputError(f"{path} nests deeper than the limit of {MAX_DEPTH} levels. Flatten it.")


def damaged(path: Path, format_name: str, error: BaseException) -> InputError:
    """Returns the error for a file that its library can't read."""
    cause = str(error).split("\n")[0] or type(error).__name__
    return InputError(f"{path} can't be read as {format_name}: {cause}. If it is damaged, copy it again.")
