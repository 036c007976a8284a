"""Decides a column's type from all of its cells. Where that is in doubt, it stays text, with a note."""

import string
from dataclasses import dataclass, field
from itertools import product

import polars as pl

from fairlap.datasets.definitions import PERSONAL
from fairlap.datasets.measuring.labels import count_labels
from fairlap.datasets.stored import ColumnType
from fairlap.formats.tables import dates, numbers
from fairlap.formats.tables.table import has_any

_NULLS = ["", "null", "none", "na", "n/a", "<na>", "nat", "#n/a", "\\n"]
_ERRORS = ["#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"]
_NANS = map("".join, product(("", "+", "-"), "nN", "aA", "nN"))  # Any that is left would be read as a number.
_PLACEHOLDERS = ["-", "--", "---", "–", "—", "?", ".", "Nan"]  # Missing among numbers or dates, but text among text.
_SPELLINGS = {*_NULLS, *_ERRORS, *_NANS, *_PLACEHOLDERS, "NaT"}
_SPELLINGS |= {change(word) for word in _SPELLINGS for change in (str.upper, str.title)}
_SPELLINGS -= {"\\n", "Nat", "NAT", "nat", "Na"}  # Names of people and of sodium.
_LABEL_SHARE = 0.3
_LONG_TEXT = 255


@dataclass(frozen=True)
class CellConventions:
    """How ambiguous cells are meant."""

    decimal: str | None  # The mark that the user or the format prescribes.
    dates: str | None
    decimal_seen: str | None  # The mark that other cells of the file have.
    semicolons: bool  # They hint at a decimal comma.
    written: bool  # False where the format stores numbers and dates in binary.


@dataclass
class TypedColumn:
    type: ColumnType
    values: pl.Series  # Those that are present: numbers, microseconds, 0 and 1, or strings.
    missing: pl.Series  # Whether each row lacks a value.
    nulls: pl.Series  # How each missing cell is spelled.
    written: pl.Series | None = None  # Numbers in plain decimal notation.
    type_counts: dict[str, int] = field(default_factory=dict)
    label_counts: dict[str, int] = field(default_factory=dict)
    withholding: list[str] = field(default_factory=list)  # Labels that apply at any share.
    formats: list[str] = field(default_factory=list)
    notes: list[tuple[str, str]] = field(default_factory=list)

    @property
    def label(self) -> str | None:
        """The commonest label. A personal one comes first, since it withholds the values."""
        common = [name for name, count in self.label_counts.items() if count >= _LABEL_SHARE * len(self.values)]
        return max(
            common + self.withholding, key=lambda name: (name in PERSONAL, self.label_counts[name]), default=None
        )


def clean(column: pl.Series) -> pl.Series:
    """Returns the cells as trimmed strings in Unicode's composed form."""
    cells = column.alias("").cast(pl.String).fill_null("null").rechunk()  # polars takes ^name$ for a pattern.
    if not cells.str.len_chars().equals(cells.str.len_bytes()):
        return cells.str.strip_chars().str.normalize("NFC")
    return cells.str.strip_chars() if has_any(cells, string.whitespace) else cells


def type_column(column: pl.Series, quoted: bool, conventions: CellConventions) -> TypedColumn:
    """Returns the column parsed. If its format stores it as strings, it is `quoted` and never becomes numbers."""
    cells = clean(column)
    missing = cells.is_in(list(_SPELLINGS))
    typed = _split(cells, missing)
    if not len(typed.values):
        return typed
    floats = typed.values.cast(pl.Float64, strict=False)
    typed.label_counts, typed.withholding = count_labels(column.name, typed.values, numeric=not floats.has_nulls())
    if typed.label not in PERSONAL and (
        _as_dates(typed, conventions) or _as_numbers(typed, floats, quoted, conventions) or _as_booleans(typed)
    ):
        return typed
    return _as_strings(typed, cells, floats)


def _split(cells: pl.Series, missing: pl.Series) -> TypedColumn:
    values = cells.filter(~missing) if missing.any() else cells
    return TypedColumn("null", values, missing, cells.filter(missing))


def _as_numbers(typed: TypedColumn, floats: pl.Series, quoted: bool, conventions: CellConventions) -> bool:
    written = _plain_numbers(typed, floats, conventions)
    if written is None:
        return False
    if written is not typed.values:
        floats = written.cast(pl.Float64)
    counts = _number_counts(floats)
    if counts["int"] == len(written) and conventions.written and has_any(written, "."):
        written = written.str.replace(r"^([-+]?[0-9]+)\.0*$", "${1}")  # pandas writes 12.0 beside a null.
    whole = counts["int"] == len(written) and not has_any(written, ".eE")
    if whole and (written.str.starts_with("0") & (written.str.len_bytes() > 1)).any():  # An identifier.
        return False
    # Codes such as 038.9 have no sign, so a column with a negative number is only padded.
    if not whole and (padded := written.str.contains("^0[0-9]")).any() and not (floats < 0).any():
        symptom = "holds numbers with a leading zero, as codes such as 038.9 have; the first is in row"
        typed.notes.append(("left-as-text", f"{symptom} {_row(typed, padded)}."))
        return False
    if quoted:
        typed.notes.append(("left-as-text", "holds numbers that the file stores as strings."))
        return False
    if whole:
        integers = written.cast(pl.Int64, strict=False)
        integers = written.cast(pl.UInt64, strict=False) if integers.has_nulls() else integers
        if integers.has_nulls():
            typed.notes.append(("left-as-text", "holds integers of over 64 bits, as identifiers are."))
            return False
    typed.type, typed.values, typed.written = ("int", integers, written) if whole else ("float", floats, written)
    typed.type_counts = counts
    return True


def _plain_numbers(typed: TypedColumn, floats: pl.Series, conventions: CellConventions) -> pl.Series | None:
    cells, plain = typed.values, not floats.has_nulls()
    mark = conventions.decimal or conventions.decimal_seen
    if plain and (mark == "point" or not (mark or conventions.semicolons)):
        return cells
    readings = numbers.respelled(cells)
    if len(readings) < 2 or readings["point"].equals(readings["comma"]):
        return next(iter(readings.values()), cells if plain else None)
    if mark and (conventions.decimal or not plain):
        return readings[mark]
    mark = mark or ("point" if plain else None)
    row = _row(typed, readings["point"] != readings["comma"])
    outcome = f"It was read as having a decimal {mark}." if mark else "It was left as text."
    symptom = f"has numbers whose mark may set off thousands or decimals, as in {'1.234' if plain else '1,234'}"
    typed.notes.append(("ambiguous-number", f"{symptom}; the first is in row {row}. {outcome}"))
    return readings[mark] if mark else None


def _number_counts(floats: pl.Series) -> dict[str, int]:
    return {"int": int(((floats == floats.floor()) & floats.is_finite()).sum()), "float": floats.count()}


def _as_dates(typed: TypedColumn, conventions: CellConventions) -> bool:
    cells = typed.values
    if typed.label_counts.get("date", 0) < len(cells):
        return False
    readings = [dates.read_dates(cells, conventions.dates or "dmy")]
    if not conventions.dates and any(spelling.startswith(("%d/%m", "%d-%m")) for spelling in readings[0].formats):
        readings.append(dates.read_dates(cells, "mdy"))
    best = min(readings, key=lambda reading: reading.micros.null_count())
    if best.micros.has_nulls():
        typed.label_counts["date"] = best.micros.count()
        row = _row(typed, best.micros.is_null())
        typed.notes.append(
            ("left-as-text", f"looks like dates, but row {row} is no real date when read like the rest.")
        )
        return False
    other = readings[-1].micros
    if not other.has_nulls() and not other.equals(best.micros):
        symptom = "has dates whose day or month may come first, as in 03/04/2026; the first is in row"
        typed.notes.append(("ambiguous-date", f"{symptom} {_row(typed, other != best.micros)}."))
        return False
    finer = cells.str.extract(r"[.][0-9]{6}([0-9]*[1-9])")
    if finer.count() and pl.DataFrame({"micros": best.micros, "finer": finer}).n_unique() > best.micros.n_unique():
        typed.notes.append(("left-as-text", "holds times that differ by less than the microsecond that dates keep."))
        return False
    typed.type, typed.values, typed.formats = "datetime", best.micros, best.formats
    typed.type_counts = {"datetime": len(cells)}
    return True


def _as_booleans(typed: TypedColumn) -> bool:
    if not typed.values.is_in(["true", "True", "TRUE", "false", "False", "FALSE"]).all():
        return False
    typed.type, typed.values = "bool", (typed.values.str.len_bytes() == 4).cast(pl.UInt8)
    return True


def _as_strings(typed: TypedColumn, cells: pl.Series, floats: pl.Series) -> TypedColumn:
    count = len(typed.values)
    if not typed.notes and typed.label not in PERSONAL:
        fits = {"numbers": typed.values.str.contains(numbers.WITH_UNIT)}
        if typed.label == "date":
            fits = {"dates": typed.values.str.contains(f"^{dates.PATTERN}$")}
        for kind, fit in fits.items():
            if count / 2 <= fit.sum() < count:
                symptom = f"is mostly {kind}, but {count - int(fit.sum()):,} cell(s) are not"
                typed.notes.append(("left-as-text", f"{symptom}; the first is in row {_row(typed, ~fit)}."))
            elif fit.all() and floats.has_nulls():
                typed.notes.append(("left-as-text", "holds numbers with units, or in mixed spellings."))
    real = _PLACEHOLDERS
    if "NA" in typed.nulls and typed.values.str.contains("^[A-Z]{2}$").all():
        real = [*real, "NA"]  # Among country codes, it is Namibia.
    if typed.nulls.is_in(real).any():
        again = _split(cells, typed.missing & ~cells.is_in(real))
        typed.values, typed.missing, typed.nulls = again.values, again.missing, again.nulls
    typed.type = "text" if (typed.values.str.len_chars() > _LONG_TEXT).any() else "string"
    typed.type_counts = _number_counts(floats) | {"datetime": typed.label_counts.get("date", 0)}
    return typed


def _row(typed: TypedColumn, among_values: pl.Series) -> int:
    """Returns the row of the first marked value, from 1 and not counting the header."""
    return int((~typed.missing).arg_true()[among_values.arg_max() or 0]) + 1
