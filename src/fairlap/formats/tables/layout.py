"""Where a delimited file's table starts, and how its cells are separated."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from fairlap.formats.tables import dates

_SEPARATORS = "\t;|,"  # Where two score alike, the first wins: commas also occur in numbers and prose.
NO_SEPARATOR = "\x1f"
_SAMPLE_BYTES = 1 << 20
_SAMPLE_ROWS = 200
_SCORED_BYTES = 1 << 15
_MAX_TITLE_ROWS = 50
_MAX_NAME = 250  # Also bounds the time that the patterns below take.
_NUMBER = re.compile(r"[-−+]?(\d[\d.,]*|\.\d+)([eE][-+]?\d+)?|nan|-?inf")
# A number, a date, an address or a code: nobody names a column like that.
_CODE = r".*\w@[\w.-]+\.[A-Za-z]{2}.*|\w+://\S+|([0-9a-fA-F][:.-]?){12,}|[0-9a-fA-F:]*::[0-9a-fA-F:]+"
_VALUE = re.compile(rf"{_NUMBER.pattern}|[+(]?\d[\d :/.()TZ+-]{{6,}}|{_CODE}")
# These can be names too (25%, true), so they are values only above their like.
_SHOWN = re.compile(rf"[-−(]?([$€£¥] ?-?[\d.,]+|[\d.,]+ ?[$€£¥%])\)?|(?i:true|false)|{dates.PATTERN}")
_NO_NAME = re.compile(r"(?i)na|#?n/a|<na>|null|none|nan|[-+]?inf(inity)?|\\n|[-–—?.]+")
_WORD = re.compile(r"[^\W\d][\w-]*")
_YEAR = re.compile(r"(19|20)\d\d")
_RULE = re.compile(r":?[-–—=]+:?")  # It stands for no unit, or underlines a name.
_BRACKETED = re.compile(r"\[[^\d\s].{0,20}\]|\([^\d\s].{0,20}\)")
_UNIT = re.compile(r"(1/)?[^\d#<>≤≥~≈.,+-]\S{0,15}( \S{1,8})?")
_SPACED_NAMES = re.compile(rb'"[^"\n]*+"(?: "[^"\n]*+")++\n')  # As R's write.table starts a file.
_KEY = re.compile(r"(?i:(.*[ _.])?(id|index|idx|key|name|no|#))|.*[a-z](I[dD]|Name)")

csv.field_size_limit(2**31 - 1)  # A cell may hold a whole document.


@dataclass(frozen=True)
class SampledRow:
    line: int  # The first of its lines, from 1.
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


@dataclass(frozen=True)
class DelimitedLayout:
    separator: str
    width: int
    first: SampledRow  # The header, or without one the first row of data.
    has_header: bool
    titles: int  # Rows with text above it.
    header_may_be_data: bool
    rivals: list[str]  # Other separators that give as regular a table.
    has_units: bool  # The line below the header is no data.
    has_row_names: bool  # The header starts at the second column, as R writes it.


def from_line(data: bytes, line: int) -> bytes:
    """Returns the data from this line on, counting from 1."""
    lines = io.BytesIO(data)
    return data[sum(map(len, islice(lines, min(line - 1, len(data))))) :]


def sample_rows(data: bytes, separator: str, quotes: str | None = None) -> list[SampledRow]:
    """Returns the first rows as this separator cuts them, with their cells trimmed."""
    end = data.find(b"\n", _SAMPLE_BYTES)
    text = (data[:end] if end > 0 else data).decode()
    quote = None if quotes == "text" else '"'
    reader = csv.reader(io.StringIO(text), delimiter=separator, quotechar=quote, skipinitialspace=True)
    rows, line = [], 1
    for cells in islice(reader, _SAMPLE_ROWS):
        rows.append(SampledRow(line, [cell.strip()[:_MAX_NAME] for cell in cells]))
        line = reader.line_num + 1
    return rows


def find_separators(data: bytes) -> tuple[list[str], float]:
    """Returns the likeliest separator and its rivals, and the share of rows that it cuts alike."""
    if hint := re.match(rb'"?sep=([,;:|^~ \t])"?\n', data):
        return [hint[1].decode()], 1.0
    shares, in_first_row = {}, set()
    for separator in _SEPARATORS:
        rows = _content(sample_rows(data, separator))
        widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
        share = max(widths.values()) / len(rows) if widths else 0.0
        if share and len(rows[0].cells) > 1:
            in_first_row.add(separator)
        if separator in in_first_row or (share > 0.5 and not _one_column(rows)):
            shares[separator] = share
    if not shares:
        return ([" "], 1.0) if _is_from_r(data) or _is_matrix(data) else ([NO_SEPARATOR], 0.0)
    most = max(shares.values())
    fitting = [separator for separator, share in shares.items() if share == most]
    if shares.get("\t") == most:  # Tabs hardly occur within cells.
        return ["\t"], most
    best = _likeliest(data, fitting) if len(fitting) > 1 else fitting[0]
    rivals = [other for other, share in shares.items() if other in in_first_row - {best} and share >= 0.8 * most]
    return [best, *rivals], most


def _likeliest(data: bytes, separators: list[str]) -> str:
    """Returns the separator that CleverCSV scores highest, by regular rows and cells of known types."""
    from clevercsv.consistency import ConsistencyDetector  # Slow to load.
    from clevercsv.dialect import SimpleDialect

    sample = data[: data.rfind(b"\n", 0, _SCORED_BYTES) + 1 or _SCORED_BYTES].decode(errors="ignore")
    dialects = {separator: SimpleDialect(separator, '"', "") for separator in separators}
    scores = ConsistencyDetector().compute_consistency_scores(sample, list(dialects.values()))
    return max(separators, key=lambda separator: scores[dialects[separator]].Q or 0)


def _is_from_r(data: bytes) -> bool:
    """Returns whether quoted names stand above rows of one width. A dialogue can start with quotes too."""
    if not _SPACED_NAMES.match(data):
        return False
    names, *rows = (len(row.cells) for row in sample_rows(data, " ") if row.cells)
    return set(rows) in (set(), {names}, {names + 1})


def _is_matrix(data: bytes) -> bool:
    """Returns whether it is decimals with spaces between, as numpy writes. Bare digits could be phone numbers."""
    rows = _content(sample_rows(data, " "))
    cells = [cell for row in rows[1:] or rows for cell in row.cells if cell]
    regular = all(row.filled == rows[0].filled > 1 for row in rows)
    return regular and all(map(_NUMBER.fullmatch, cells)) and any("." in cell for cell in cells)


def is_number_list(data: bytes) -> bool:
    """Returns whether there is a number on each line, perhaps below a name."""
    rows = _content(sample_rows(data, NO_SEPARATOR))[1:]
    return bool(rows) and all(_NUMBER.fullmatch(row.cells[0]) for row in rows)


def _content(rows: list[SampledRow]) -> list[SampledRow]:
    filled = [row for row in rows if row.filled]
    return [row for row in filled if not row.cells[0].startswith("#")] or filled


def _one_column(rows: list[SampledRow]) -> bool:
    """Returns whether a lone first cell is a name over values that hold commas, and no title over a table."""
    if len(rows) < 2 or rows[1].line > rows[0].line + 1 or " " in rows[0].cells[0]:
        return False
    widths = Counter(len(row.cells) for row in rows[1:])
    numbers = all(re.fullmatch(r"-?\d+(,\d+)?", ",".join(row.cells)) for row in rows[1:])
    return numbers or max(widths.values()) < 0.9 * (len(rows) - 1)


def find_layout(
    data: bytes, header_line: int | None, separator: str | None, quotes: str | None
) -> DelimitedLayout | None:
    """Returns the layout, or None if there is no table. A `header_line` of 0 means no header and no title."""
    skipped = header_line - 1 if header_line else 0
    data = from_line(data, skipped + 1)
    separator, *rivals = [separator] if separator else find_separators(data)[0]
    rows = [SampledRow(row.line + skipped, row.cells) for row in sample_rows(data, separator, quotes) if row.filled]
    if rows and rows[0].cells[0].startswith("sep="):
        del rows[0]
    if not rows:
        return None
    width = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    titles = 0
    while not header_line and titles < min(len(rows) - 1, _MAX_TITLE_ROWS):
        if not (_is_comment(rows[titles], width) or (header_line is None and _is_title(rows[titles:], width))):
            break
        titles += 1
    first, *body = rows[titles:]
    has_header = _is_header(first, body) if header_line is None else header_line > 0
    guessed = has_header and header_line is None
    units = guessed and len(body) > 2 and body[0].line == first.line + 1 and _is_units(body[0], body[1:])
    body = body[int(units) :]
    quoted = all(from_line(data[:_SAMPLE_BYTES], row.line - skipped)[:1] == b'"' for row in (first, *body[:1]))
    row_names = guessed and _has_row_names(first, body, width, quoted)
    if row_names:
        first = SampledRow(first.line, ["", *first.cells])
    doubtful = guessed and not _stands_out(first, body)
    width = max(width, len(first.cells))
    return DelimitedLayout(separator, width, first, has_header, titles, doubtful, rivals, units, row_names)


def _is_units(row: SampledRow, body: list[SampledRow]) -> bool:
    """Returns whether a row has only dashes, or has words above values and nothing of its own above text."""
    cells = [(cell, _below(body, index)) for index, cell in enumerate(row.cells) if cell and not _RULE.fullmatch(cell)]
    if not cells:
        return row.filled > 1
    units = [
        _UNIT.fullmatch(cell) and not _SHOWN.fullmatch(cell) and _names_values(cell, below) for cell, below in cells
    ]
    return any(units) and all(unit or _BRACKETED.fullmatch(cell) for unit, (cell, _) in zip(units, cells, strict=True))


def _has_row_names(header: SampledRow, body: list[SampledRow], width: int, quoted: bool) -> bool:
    """R and pandas take a header that is one short to leave out the first column. R quotes both kinds of name."""
    if len(header.cells) != width - 1 or not _below(body, width - 1) or _KEY.fullmatch(header.cells[0]):
        return False
    names = {row.cells[0] for row in body if len(row.cells) == width}
    return len(names) == len(body) and (quoted or all(re.fullmatch(r"\d+|[^\W\d][\w.:-]*", n) for n in names))


def _is_comment(row: SampledRow, width: int) -> bool:
    return row.cells[0].startswith("#") and (len(row.cells) != width or row.filled == 1)


def _is_title(rows: list[SampledRow], width: int) -> bool:
    """Returns whether the first row holds less than those below, and is no header that leaves columns unnamed."""
    row, following = rows[:2]
    if _NUMBER.fullmatch(row.cells[0]) or width == 1:
        return False
    if len(row.cells) >= width and not row.cells[0] and row.filled == len(row.cells) - 1:
        return False  # pandas leaves its index unnamed.
    most, short = max(other.filled for other in rows), len(row.cells) < width
    fuller = next((i for i, other in enumerate(rows) if other.filled > max(row.filled, most // 2)), None)
    if (
        fuller
        and (short or fuller == 1 or 2 * row.filled <= most)
        and _is_header(rows[fuller], rows[fuller + 1 :], True)
    ):
        return True
    if following.line > row.line + 1:
        return short or 2 * row.filled <= most
    return row.filled == 1 < most and (short or not any(map(_VALUE.fullmatch, following.cells)))


def _below(body: list[SampledRow], index: int) -> list[str]:
    return [row.cells[index] for row in body if index < len(row.cells) and row.cells[index]]


def _names_values(name: str, below: list[str]) -> bool:
    """Returns whether a cell is a word above values."""
    present = [cell for cell in below if not _NO_NAME.fullmatch(cell)] or below
    if not name or not below or _NO_NAME.fullmatch(name) or _is_value(name, below):
        return False
    return all(_VALUE.fullmatch(cell) or _SHOWN.fullmatch(cell) for cell in present)


def _is_value(name: str, below: list[str]) -> bool:
    return bool(_VALUE.fullmatch(name) or (below and all(map(_SHOWN.fullmatch, [name, *below]))))


def _stands_out(header: SampledRow, body: list[SampledRow]) -> bool:
    """Returns whether a header is plainly unlike the rows below it. Otherwise it may be the first of them."""
    columns = [(name, _below(body, index)) for index, name in enumerate(header.cells) if name]
    if values := [(name, below) for name, below in columns if _VALUE.fullmatch(name)]:
        return all(_YEAR.fullmatch(name) and below and not all(map(_YEAR.fullmatch, below)) for name, below in values)
    words = len(columns) > 1 and all(_WORD.fullmatch(name) and name not in below for name, below in columns)
    above_phrases = any(below and not any(map(_WORD.fullmatch, below)) for _, below in columns)
    return (words and above_phrases) or any(_names_values(name, below) for name, below in columns)


def _is_header(first: SampledRow, body: list[SampledRow], surely: bool = False) -> bool:
    """Returns whether a row names the columns. `surely` asks for words above values, and no value among them."""
    columns = [(name, _below(body, index)) for index, name in enumerate(first.cells)]
    values = [name for name, below in columns if _is_value(name, below)]
    words_over_values = any(_names_values(name, below) for name, below in columns)
    if surely:
        return words_over_values and not values
    numbered = len(values) > 1 and [cell for cell in first.cells if cell] == [*map(str, range(len(values)))]
    years = len(values) > 1 and all(map(_YEAR.fullmatch, values)) and values == sorted(set(values))
    return not values or words_over_values or numbered or years
