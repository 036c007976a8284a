"""Dates and times as people write them."""

import re
from dataclasses import dataclass

import polars as pl

_D, _YEAR, _MONTH = "[0-9]{1,2}", "[0-9]{4}", "[A-Za-z]{3,9}"
# A pattern, and its format: one, or one for day first and one for month first.
_DATES: list[tuple[str, tuple[str, ...]]] = [
    *((f"{_YEAR}[{s}]{_D}[{s}]{_D}", (f"%Y{s}%m{s}%d",)) for s in "-/."),
    (rf"{_D}\.{_D}\.{_YEAR}", ("%d.%m.%Y",)),
    (r"[0-9]{2}\.[0-9]{2}\.[0-9]{2}", ("%d.%m.%y",)),
    *((f"{_D}{s}{_D}{s}{_YEAR}", (f"%d{s}%m{s}%Y", f"%m{s}%d{s}%Y")) for s in "/-"),
    (f"{_D}/{_D}/[0-9]{{2}}", ("%d/%m/%y", "%m/%d/%y")),
    *((f"{_D}{s}{_MONTH}{s}{_YEAR}", (f"%d{s}%B{s}%Y",)) for s in " -/"),
    (f"{_D}-{_MONTH}-[0-9]{{2}}", ("%d-%B-%y",)),
    *((f"{_MONTH} {_D}{s} {_YEAR}", (f"%B %d{s} %Y",)) for s in (",", "")),
    (f"[A-Za-z]{{3}}, {_D} {_MONTH} {_YEAR}", ("%a, %d %B %Y",)),
]
_CLOCKS = [(f"{_D}:{_D}", "%H:%M"), (f"{_D}:{_D}:{_D}(?:[.][0-9]+)?", "%H:%M:%S%.f")]
_ZONES = [("", ""), *((zone, zone) for zone in ("Z", " UTC", " GMT"))]
_ZONES += [(f"{s}[-+][0-9]{{2}}(?::?[0-9]{{2}})?", f"{s}%#z") for s in ("", " ")]
_TIMES = [("", "")] + [
    (
        gap + clock + end,
        gap + (clock_format.replace("%H", "%I") if "%p" in end_format else clock_format) + end_format,
    )
    for gap in ("T", " ", ", ")
    for clock, clock_format in _CLOCKS
    for end, end_format in [*_ZONES, (" [AaPp][Mm]", " %p")]
]
_ANY_TIME = f"(?:T| |, ){_D}:{_D}[0-9:.]*(?: ?[-+][0-9:]+|Z| UTC| GMT| [AaPp][Mm])?"
PATTERN = f"(?:{'|'.join(pattern for pattern, _ in _DATES)})(?:{_ANY_TIME})?"
ORDERS = ("dmy", "mdy")
_MAX_FORMATS = 8


@dataclass(frozen=True)
class ParsedDates:
    micros: pl.Series  # Since 1970 in UTC; null where a cell is no date. A time with no zone is taken as UTC.
    formats: list[str]


def read_dates(cells: pl.Series, order: str) -> ParsedDates:
    """Returns the cells as times. `order` is "dmy" or "mdy", and decides how 03/04/2026 is read."""
    micros, formats = pl.repeat(None, len(cells), dtype=pl.Int64, eager=True), []
    left = cells
    for _ in range(_MAX_FORMATS):
        if not left.count() or not (found := _format_of(left.drop_nulls()[0], order)):
            break
        pattern, spelling = found
        # polars is lenient about digits, and would take 24 for a year.
        fits = left.str.contains(f"^{pattern}$").fill_null(False)
        these = left if fits.all() else left.set(~fits, None)
        parsed = these.str.to_datetime(spelling, time_unit="us", strict=False, cache=False).dt.epoch("us")
        micros, left = micros.fill_null(parsed), left.set(fits, None)
        formats.append(spelling)
    return ParsedDates(micros, formats)


def _format_of(cell: str, order: str) -> tuple[str, str] | None:
    for date, spellings in _DATES:
        for time, time_format in _TIMES if re.match(date, cell) else []:
            if re.fullmatch(date + time, cell):
                return date + time, spellings[ORDERS.index(order) % len(spellings)] + time_format
    return None
