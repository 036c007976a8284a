"""Finds kinds of value by rule and checksum. Names and street addresses follow no rule, and are not found."""

import re
from collections.abc import Callable

import numpy as np
import polars as pl

from fairlap.datasets.definitions import PERSONAL
from fairlap.formats.tables import dates

_HEX, _OCTET = "[0-9a-fA-F]", "(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_IPV4 = rf"{_OCTET}(?:\.{_OCTET}){{3}}"
_GROUP = f"{_HEX}{{1,4}}"
# Where two could match the same text, the first wins.
_PATTERNS = {
    "url": r"(?:(?:https?|ftp)://|www\.)[^\s<>\"]*[^\s<>\".,;:!?)]",
    "email": r"[\w.%+'-]+(?:@|%40)[\w-]+(?:\.[\w-]+)*\.\p{L}{2,}",
    "uuid": f"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}",
    "hash": f"{_HEX}{{128}}|{_HEX}{{64}}|{_HEX}{{40}}|{_HEX}{{32}}",
    "date": dates.PATTERN,
    "ip_address": f"(?:::(?:ffff:)?)?{_IPV4}|{_GROUP}(?::{_GROUP}){{7}}"
    f"|{_GROUP}(?::{_GROUP}){{0,5}}::{_GROUP}(?::{_GROUP}){{0,5}}",
    "mac_address": rf"{_HEX}{{2}}(?:[:-]{_HEX}{{2}}){{5}}|{_HEX}{{4}}(?:\.{_HEX}{{4}}){{2}}",
    "card_number": "(?:2[2-7]|[3-6][0-9])[0-9]{2}(?:[ -]?[0-9]){9,15}",  # None starts with a year, as times do.
    "ssn": "[0-9]{3}[ -][0-9]{2}[ -][0-9]{4}",
    "phone": r"\+[1-9](?:[ -]?\(?[0-9]\)?){7,14}"
    r"|(?:\+?1[ .-]|001-)?(?:\([0-9]{3}\)[ ]?|[0-9]{3}[ .-])[0-9]{3}[ .-][0-9]{4}(?: ?(?:x|ext\.? ?)[0-9]+)?"
    r"|\(?0[1-9][0-9]{0,3}\)?[ /-][0-9]{3,4}[ -]?[0-9]{3,4}|0[1-9](?:[ .][0-9]{2}){4}",
}
# A word processor puts no-break spaces and its own dashes between digits.
for _label in ("card_number", "ssn", "phone"):
    _PATTERNS[_label] = _PATTERNS[_label].replace("[ ", "[ \u00a0\u202f\u2011\u2013")
# Bare digits could be anything, so these take the column's name as evidence.
_BY_NAME = {
    "phone": (
        r"^(mobile|cell)$|phone|telefon[eo]?|(\b|_)(tel|fax|msisdn)|(mobile|cell|contact)(?=_?n)",
        r"[+(]?[0-9][0-9 ()/-]{6,19}",
    ),
    "ssn": (r"(\b|_)ssn|social_security", "[0-9]{7,9}"),
}
_NAME_END = r"s?(_?(no|nr|num|numbers?|home|work|office|mobile|cell|primary|value|\d))*$"
# Within text, a match starts and ends at the edge of a word. "+" and "(" are edges themselves.
_EDGE = r"(?-u:\b)"
_JOINTS = r"_|\\[nrt]|%[0-9A-F]{2}"  # These part words in file names, JSON and addresses, but make no edge.
_IN_TEXT = {label: f"{_EDGE}(?:{pattern}){_EDGE}" for label, pattern in _PATTERNS.items()} | {
    "email": _PATTERNS["email"],
    "phone": rf"(?-u:\b{{start-half}})(?:{_PATTERNS['phone']}){_EDGE}",
}
_ANY_PERSONAL = "|".join(_PATTERNS[label] for label in PERSONAL)  # One search spares most cells a dozen others.


def _passes_luhn(cells: pl.Series) -> pl.Series:
    rest = cells.str.replace_all(r"\.0$|[^0-9]", "").cast(pl.UInt64).to_numpy()
    total = np.zeros(len(rest), np.uint64)
    doubled = np.array([0, 2, 4, 6, 8, 1, 3, 5, 7, 9], np.uint64)
    for place in range(19):
        rest, digit = np.divmod(rest, 10)
        total += doubled[digit] if place % 2 else digit
    return pl.Series(total % 10 == 0)


_CHECKS: dict[str, Callable[[pl.Series], pl.Series]] = {
    "card_number": _passes_luhn,
    "ssn": lambda cells: ~cells.str.contains("^(000|666|9)|[ -]00[ -]|0000$"),  # Never issued.
    "hash": lambda cells: cells.str.contains("[a-fA-F]"),
}


def _count_valid(label: str, found: pl.Series) -> int:
    return int(_CHECKS[label](found).sum()) if label in _CHECKS and len(found) else len(found)


def _labels_by_name(name: str) -> list[str]:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", name).lower().strip("_")[-100:]
    leaf = name.rpartition(".")[2].lower()
    return [
        label
        for label, (names, _) in _BY_NAME.items()
        if re.search(f"({names}){_NAME_END}", words) or re.fullmatch(names, leaf)
    ]


def count_labels(name: str, cells: pl.Series, numeric: bool) -> tuple[dict[str, int], list[str]]:
    """Returns how many cells are wholly of each kind, and the kinds that withhold the column however rare they are.

    Nothing else would hide those: bare digits escape redaction, and among numbers they would show as the maximum or
    the mode. Few kinds pass for a plain number, so a `numeric` column is faster.
    """
    patterns = {label: _PATTERNS[label] for label in (("card_number", "phone") if numeric else _PATTERNS)}
    patterns["card_number"] += r"(\.0)?"  # Beside a null, pandas makes it a float.
    named = _labels_by_name(name)
    for label in named:
        digits = _BY_NAME[label][1]
        pattern = rf"{_PATTERNS[label]}|(.*[^0-9.])?{digits}(\.0|[^0-9.].*)?"
        patterns = {label: ""} | patterns | {label: pattern}  # Tried first.
    counts, withholding = {}, []
    rest = cells.filter(cells.str.contains(f"^(?:{'|'.join(patterns.values())})$"))
    for label, pattern in patterns.items():
        if len(rest):
            matches = rest.str.contains(f"^(?:{pattern})$")
            found, rest = rest.filter(matches), rest.filter(~matches)
            if count := _count_valid(label, found):
                counts[label] = count
                if 2 * count > _lookalikes(label, cells, found, label in named) if numeric else label in named:
                    withholding.append(label)
    return counts, withholding


def _lookalikes(label: str, numbers: pl.Series, found: pl.Series, named: bool) -> int:
    """Returns how many numbers might have been of this kind. If only a few of them are, that is chance."""
    if label == "card_number":
        return len(found)
    return int(numbers.str.contains(r"^\+?[1-9][0-9]{2}" if named else r"^\+").sum())


def take_entities(lines: pl.Series) -> tuple[dict[str, int], pl.Series]:
    """Returns how often each kind occurs within the lines, and the lines with those parts blanked."""
    counts = {}
    for label, pattern in _IN_TEXT.items():
        if len(found := lines.str.extract_all(pattern).explode().drop_nulls()):
            counts[label] = _count_valid(label, found)
            lines = lines.str.replace_all(pattern, " ")
    return {label: count for label, count in counts.items() if count}, lines


def redacted(cells: pl.Series) -> pl.Series:
    """Returns the cells with whatever looks like personal data replaced by its label, even if its checksum fails."""
    if cells.str.contains("[0-9@:-]").any() and cells.str.contains(_ANY_PERSONAL).any():
        for label in PERSONAL:
            apart = cells if label == "email" else cells.str.replace_all(_JOINTS, "\uffff${0}\uffff")
            cells = apart.str.replace_all(_IN_TEXT[label], f"[{label}]").str.replace_all("\uffff", "")
    return cells
