"""Where a delimited file's table starts, and how its cells are separated."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from fairlap.formats.tables import dates

_SEPARATORS = "\t;|,"  # Where two fit alike, the first wins: commas also occur in numbers and prose.
NO_SEPARATOR = "\x1f"
_SAMPLE_BYTES = 1 << 20
_SAMPLE_ROWS = 200
_MAX_TITLE_ROWS = 50
_MAX_NAME = 250  # Also bounds the time that the patterns below take.
_NUMBER = re.compile(r"[-−+]?(\d[\d.,]*|\.\d+)([eE][-+]?\d+)?|nan|-?inf")
# A number, a date, an address or a code: nobody names a column like that.
_CODE = r"\S+@\S+\.\w+|\w+://\S+|([0-9a-fA-F][:.-]?){12,}|[0-9a-fA-F:]*::[0-9a-fA-F:]+"
_VALUE = re.compile(rf"{_NUMBER.pattern}|[+(]?\d[\d :/.()TZ+-]{{6,}}|{_CODE}")
# These can be names too (25%, true), so they are values only above their like.
_SHOWN = re.compile(rf"[-−(]?([$€£¥] ?-?[\d.,]+|[\d.,]+ ?[$€£¥%])\)?|(?i:true|false)|{dates.PATTERN}")
_NO_NAME = re.compile(r"(?i)na|#?n/a|<na>|null|none|nan|[-+]?inf(inity)?|\\n|[-–—?.]+")
_YEAR = re.compile(r"(19|20)\d\d")

csv.field_size_limit(2**31 - 1)  # A cell may hold a whole document.


@dataclass(frozen=True)
class Row:
    line: int  # The first of its lines, from 1.
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


@dataclass(frozen=True)
class Layout:
    separator: str
    width: int
    first: Row  # The header, or without one the first row of data.
    has_header: bool
    titles: int  # Rows with text above it.

    @property
    def header_may_be_data(self) -> bool:
        values = [cell for cell in self.first.cells if _VALUE.fullmatch(cell)]
        return self.has_header and not all(map(_YEAR.fullmatch, values))


def from_line(data: bytes, line: int) -> bytes:
    lines = io.BytesIO(data)
    return data[sum(map(len, islice(lines, min(line - 1, len(data))))) :]


def sample_rows(data: bytes, separator: str) -> list[Row]:
    end = data.find(b"\n", _SAMPLE_BYTES)
    text = (data[:end] if end > 0 else data).decode()
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows, line = [], 1
    for cells in islice(reader, _SAMPLE_ROWS):
        rows.append(Row(line, [cell.strip()[:_MAX_NAME] for cell in cells]))
        line = reader.line_num + 1
    return rows


def find_separator(data: bytes) -> tuple[str, float]:
    """The separator, and the share of rows that it cuts into the usual number of cells."""
    if hint := re.match(rb'"?sep=([,;:|^~ \t])"?\n', data):
        return hint[1].decode(), 1.0
    best, best_share = NO_SEPARATOR, 0.0
    for separator in _SEPARATORS:
        rows = _content(sample_rows(data, separator))
        widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
        share = max(widths.values()) / len(rows) if widths else 0.0
        if share > best_share and (len(rows[0].cells) > 1 or (share > 0.5 and not _one_column(rows))):
            best, best_share = separator, share
    return (" ", 1.0) if best == NO_SEPARATOR and _is_matrix(data) else (best, best_share)


def _is_matrix(data: bytes) -> bool:
    """Numbers with spaces between, as numpy.savetxt writes. Bare digits could be phone or card numbers."""
    rows = _content(sample_rows(data, " "))
    cells = [cell for row in rows[1:] or rows for cell in row.cells if cell]
    regular = all(row.filled == rows[0].filled > 1 for row in rows)
    return regular and all(map(_NUMBER.fullmatch, cells)) and any("." in cell for cell in cells)


def is_number_list(data: bytes) -> bool:
    """A number on each line, perhaps below a name."""
    rows = _content(sample_rows(data, NO_SEPARATOR))[1:]
    return bool(rows) and all(_NUMBER.fullmatch(row.cells[0]) for row in rows)


def _content(rows: list[Row]) -> list[Row]:
    filled = [row for row in rows if row.filled]
    return [row for row in filled if not row.cells[0].startswith("#")] or filled


def _one_column(rows: list[Row]) -> bool:
    """Whether a lone first cell is a name over values that hold commas, and no title over a table."""
    if len(rows) < 2 or rows[1].line > rows[0].line + 1 or " " in rows[0].cells[0]:
        return False
    widths = Counter(len(row.cells) for row in rows[1:])
    numbers = all(re.fullmatch(r"-?\d+(,\d+)?", ",".join(row.cells)) for row in rows[1:])
    return numbers or max(widths.values()) < 0.9 * (len(rows) - 1)


def find_layout(data: bytes, header_line: int | None) -> Layout | None:
    """None where there is no table. A `header_line` of 0 says that there is no header."""
    skipped = header_line - 1 if header_line else 0
    data = from_line(data, skipped + 1)
    separator, _share = find_separator(data)
    rows = [Row(row.line + skipped, row.cells) for row in sample_rows(data, separator) if row.filled]
    if rows and rows[0].cells[0].startswith("sep="):
        del rows[0]
    if not rows:
        return None
    width = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    titles = 0
    while not header_line and titles < min(len(rows) - 1, _MAX_TITLE_ROWS) and _is_title(rows[titles:], width):
        titles += 1
    first, *body = rows[titles:]
    has_header = _is_header(first, body) if header_line is None else header_line > 0
    return Layout(separator, max(width, len(first.cells)), first, has_header, titles)


def _is_title(rows: list[Row], width: int) -> bool:
    """Whether the first row is a comment, or holds less than the rows below and stands apart from the data."""
    row, following = rows[:2]
    if row.cells[0].startswith("#") and (len(row.cells) != width or row.filled == 1):
        return True
    if _NUMBER.fullmatch(row.cells[0]) or width == 1:
        return False
    apart = following.line > row.line + 1
    if len(row.cells) < width:
        return apart or 2 * row.filled <= width or _is_header(following, rows[2:], surely=True)
    if not row.cells[0] and row.filled == len(row.cells) - 1:  # pandas leaves its index unnamed.
        return False
    sparse = 2 * row.filled <= max(other.filled for other in rows)
    above_names = row.filled < following.filled and _is_header(following, rows[2:], surely=True)
    return above_names or (sparse and (apart or not any(map(_VALUE.fullmatch, following.cells))))


def _is_header(first: Row, body: list[Row], surely: bool = False) -> bool:
    """`surely` asks for evidence: words above a column of values, and no value among the names."""
    values, words_over_values = [], False
    for i, name in enumerate(first.cells):
        below = [row.cells[i] for row in body if i < len(row.cells) and row.cells[i]]
        if _VALUE.fullmatch(name) or (below and all(map(_SHOWN.fullmatch, [name, *below]))):
            values.append(name)
        elif name and below and not words_over_values and not _NO_NAME.fullmatch(name):
            words_over_values = all(_VALUE.fullmatch(cell) or _SHOWN.fullmatch(cell) for cell in below)
    if surely:
        return words_over_values and not values
    numbered = len(values) > 1 and [cell for cell in first.cells if cell] == [*map(str, range(len(values)))]
    years = len(values) > 1 and all(map(_YEAR.fullmatch, values)) and values == sorted(set(values))
    return not values or words_over_values or numbered or years
