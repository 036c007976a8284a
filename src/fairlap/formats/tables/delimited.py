"""CSV and TSV, as people save them."""

import csv
import io
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import polars as pl

from fairlap.errors import InputError
from fairlap.formats.tables.layout import (
    NO_SEPARATOR,
    DelimitedLayout,
    find_layout,
    find_separators,
    from_line,
    is_number_list,
)
from fairlap.formats.tables.numbers import respelled
from fairlap.formats.tables.options import TableOptions
from fairlap.formats.tables.table import RawTable, check_size

_TOTAL = re.compile(r"(grand )?(total[se]?|sum|summe|gesamt):?", re.IGNORECASE)
_QUOTED = re.compile(r'"(?:[^"]++|"")*+"')
_ESCAPE = re.compile(rb'\\(["\\])')
_FOOTER_ROWS = 3  # An average or a source may follow the totals.


def looks_delimited(data: bytes) -> bool:
    """Returns whether a file is plainly a table. Prose has commas too, but with a space after them."""
    (separator, *_), share = find_separators(data)
    start, mark = data[: 1 << 16], separator.encode()
    prose = separator in ",;" and 2 * start.count(mark + b" ") >= start.count(mark)
    return (share >= 0.9 and start.count(b"\n") > 1 and not prose) or is_number_list(data)


def read_delimited(path: Path, data: bytes, options: TableOptions) -> RawTable:
    """Returns the table's cells as text."""
    header_line, footer_rows = options.get("header_line"), options.get("footer_rows")
    separator, quotes = options.get("separator"), options.get("quotes")
    layout = find_layout(data, header_line, separator and _character(separator), quotes)
    if layout is None:
        raise InputError(f"{path} has no cells{f' from line {header_line} on' if header_line else ''}.")
    body = from_line(data, layout.first.line)
    body = body.rstrip(b"\n") if body.endswith(b"\n\n") else body
    check_size(path, body.count(b"\n"), layout.width)
    body = body if quotes == "text" else _without_backslash_escapes(body, layout.separator)
    table = RawTable("tsv" if layout.separator == "\t" else "csv", [], separator=layout.separator)
    frame = None if quotes else _read_regular(body, layout)
    if frame is None:
        frame = _parse(_repaired(path, body, layout, table, quotes), layout)
    frame = frame[layout.has_header + layout.has_units :]
    frame = _without_footer(frame, table) if footer_rows is None else frame[: max(0, frame.height - footer_rows)]

    names = layout.first.cells if layout.has_header else []
    names = [*names, *[""] * (layout.width - len(names))]
    columns = [column.alias(name) for column, name in zip(frame.get_columns(), names, strict=True)]
    while len(columns) > 1 and not columns[-1].name and _is_blank(columns[-1]).all():
        columns.pop()  # A separator at the end of each line.
    if layout.separator == "|" and len(columns) > 1 and not columns[0].name and _is_blank(columns[0]).all():
        del columns[0]  # Markdown starts each line with one too.
    table.columns = columns
    if layout.titles:
        table.notes.append(("title-rows", f"The table starts on line {layout.first.line}, below a title."))
    if layout.has_units:
        symptom = f"Line {layout.first.line + 1} holds units or dashes, and no values, so it was left out."
        table.notes.append(("units-row", symptom))
    if layout.has_row_names:
        table.notes.append(("row-names", "The header is one name short, so the first column was left without one."))
    if not layout.has_header and header_line is None:
        table.notes.append(("no-header", f"Line {layout.first.line} holds values, so it was read as data."))
    if layout.rivals:
        others = " or ".join(map(repr, layout.rivals))
        table.notes.append(
            ("separator-guessed", f"It was cut at {layout.separator!r}, but {others} fits the rows too.")
        )
    table.names_may_be_data = layout.header_may_be_data
    return table


def _character(separator: str) -> str:
    character = {"tab": "\t", "\\t": "\t", "space": " ", "none": NO_SEPARATOR}.get(separator, separator)
    if len(character) != 1 or not character.isascii() or character in '"\r\n\0':
        raise InputError(f"--separator can't be {separator!r}. Give one ASCII character, or tab, space or none.")
    return character


def _without_backslash_escapes(body: bytes, separator: str) -> bytes:
    """Spark and MySQL put a backslash before a quote in a cell. Such cells are rewritten if CSV's own rule fails."""

    def is_readable(escape: str | None) -> bool:
        lines = io.TextIOWrapper(io.BytesIO(body), "utf-8", newline="")
        with suppress(csv.Error):
            return bool(sum(1 for _ in csv.reader(lines, delimiter=separator, escapechar=escape, strict=True)))
        return False

    if b'\\"' not in body or separator == "\\" or is_readable(None) or not is_readable("\\"):
        return body
    cells = re.compile(rb'"(?<![^%b\n]")(?:[^"\\]++|\\.|"")*+"' % re.escape(separator.encode()), re.DOTALL)
    return cells.sub(lambda cell: _ESCAPE.sub(lambda found: b'""' if found[1] == b'"' else b"\\", cell[0]), body)


def _parse(body: bytes, layout: DelimitedLayout) -> pl.DataFrame:
    schema = {str(index): pl.String for index in range(layout.width)}
    return pl.read_csv(body, has_header=False, separator=layout.separator, schema=schema, empty_string_is_null=False)


def _read_regular(body: bytes, layout: DelimitedLayout) -> pl.DataFrame | None:
    """Returns the rows, read quickly, or None unless they all have the same width and plain quoting."""
    separator, has_quotes = layout.separator.encode(), b'"' in body
    if layout.separator == " " or (has_quotes and separator + b' "' in body):
        return None
    try:
        frame = _parse(body, layout)
    except pl.exceptions.PolarsError:
        return None
    # polars pads a short row without a word, so count the separators between cells.
    between = body.count(separator)
    if has_quotes:
        # polars drops the quotes from a text such as `"yes" or "no"`.
        within_text = re.compile(rb'"(?<=[^%b\n"]")[^%b\n"]' % ((re.escape(separator),) * 2))
        if (frame.height < _line_count(body) or within_text.search(body)) and _lines_are_rows(body, layout):
            return None
        inside = frame.select(pl.all().str.count_matches(layout.separator, literal=True).sum())
        between -= sum(inside.row(0))
    return frame if between == frame.height * (layout.width - 1) else None


def _line_count(body: bytes) -> int:
    return body.count(b"\n") + (not body.endswith(b"\n"))


def _lines_are_rows(body: bytes, layout: DelimitedLayout) -> bool:
    """Returns whether each line has a row's separators. Then a quote that seems to span lines may be only text."""
    separator = layout.separator.encode()
    lines = (line for line in io.BytesIO(body) if not line.isspace())
    return layout.width > 1 and all(line.count(separator) == layout.width - 1 for line in lines)


def _quotes_are_text(body: bytes, layout: DelimitedLayout, table: RawTable) -> bool:
    """Returns whether quotes are only text, and don't enclose cells.

    Where both readings give a table, CSV's rules win, except with tabs, whose writers seldom quote.
    """
    if layout.separator == " " or not _lines_are_rows(body, layout):
        return False
    if b'"' not in body:
        return True
    lines = io.TextIOWrapper(io.BytesIO(body), "utf-8", newline="")
    reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True, strict=True)
    try:
        spanning = [row for row, _ in enumerate(reader) if reader.line_num > row + 1]
    except csv.Error:
        return True
    if not spanning:
        return False
    as_text = layout.separator == "\t"
    outcome = "Each line was read as a row." if as_text else "The lines up to the closing quote were read as one row."
    table.notes.append(("ambiguous-quote", f"Line {layout.first.line + spanning[0]} ends within quotes. {outcome}"))
    return as_text


def _rows(
    path: Path, body: bytes, layout: DelimitedLayout, table: RawTable, quotes: str | None
) -> Iterator[tuple[int, list[str]]]:
    """Yields the number of each row's first line, and its cells."""
    lines, line = io.TextIOWrapper(io.BytesIO(body), "utf-8", newline=""), layout.first.line
    if quotes == "text" if quotes else _quotes_are_text(body, layout, table):
        for number, text in enumerate(lines, line):
            yield number, [cell.strip() if quotes else _unquoted(cell.strip()) for cell in text.split(layout.separator)]
        return
    reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield line, cells
            line = layout.first.line + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: a cell opens with a quote and doesn't end with one, so where its row ends "
            "is unknown. Close it, and double any quote inside it, or give --quotes text. "
            "For lines of prose, use --format text."
        ) from error


def _unquoted(cell: str) -> str:
    """A text such as `"yes" or "no"` also starts and ends with a quote, and keeps them."""
    return cell[1:-1].replace('""', '"') if cell[:1] == '"' and _QUOTED.fullmatch(cell) else cell


def _repaired(path: Path, body: bytes, layout: DelimitedLayout, table: RawTable, quotes: str | None) -> bytes:
    """Returns the same rows, all of one width and plainly quoted."""
    repaired = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="")
    writer = csv.writer(repaired, delimiter=layout.separator, lineterminator="\n")
    width, ragged, first = layout.width, 0, ""
    for line, cells in _rows(path, body, layout, table, quotes):
        if layout.separator == NO_SEPARATOR:
            cells = [NO_SEPARATOR.join(cells)]
        elif len(cells) != width:
            if len(cells) < 2 and not "".join(cells).strip():
                continue
            is_header = layout.has_header and line == layout.first.line
            if (len(cells) < width and not is_header) or "".join(cells[width:]).strip():
                ragged += 1
                first = first or f"line {line}, which has {len(cells)}"
            cells = (cells + [""] * width)[:width]
        writer.writerow(cells)
    if ragged:
        rows = "1 row doesn't" if ragged == 1 else f"{ragged:,} rows don't"
        table.notes.append(("ragged-rows", f"{rows} have {width} cells. The first is on {first}."))
    repaired.seek(0)
    return repaired.buffer.read()


def _is_blank(column: pl.Series) -> pl.Series:
    return column.str.strip_chars() == ""


def _without_footer(frame: pl.DataFrame, table: RawTable) -> pl.DataFrame:
    """Returns the rows without what a spreadsheet puts below its data: rows of bare separators, and totals."""
    if frame.width == 1 or not frame.height:
        return frame
    if not "".join(frame.row(-1)).strip():
        filled = frame.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series()
        count = int(filled.sum())
        if filled[:count].all():  # With empty rows among the data, those at the end are data too.
            symptom = f"{frame.height - count:,} row(s) of bare separators at the end were left out."
            table.notes.append(("footer-rows", symptom))
            frame = frame[:count]
    for row in range(max(1, frame.height - _FOOTER_ROWS), frame.height):
        if any(_TOTAL.fullmatch(cell.strip()) for cell in frame.row(row)) and any(map(_ends_in_sum, frame[: row + 1])):
            below = frame.height - row - 1
            symptom = f"A row of totals and {below} below it were" if below else "The last row holds totals, and was"
            table.notes.append(("footer-rows", f"{symptom} left out."))
            return frame[:row]
    return frame


def _ends_in_sum(column: pl.Series) -> bool:
    filled = column.str.contains("[0-9]")
    readings = respelled(column.filter(filled).str.strip_chars()) if filled[-1] else {}
    columns = (plain.cast(pl.Float64) for plain in readings.values())
    return any(numbers[-1] and math.isclose(numbers[-1], numbers[:-1].sum(), rel_tol=1e-3) for numbers in columns)
