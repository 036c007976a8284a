"""Finds kinds of value by rule and checksum. Names and street addresses follow no rule, and are not found."""

import re
from collections.abc import Callable

import numpy as np
import polars as pl

from fairlap.catalog.data import PERSONAL
from fairlap.formats.tables import dates

_HEX, _OCTET = "[0-9a-fA-F]", "(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_IPV4 = rf"{_OCTET}(?:\.{_OCTET}){{3}}"
_GROUP = f"{_HEX}{{1,4}}"
# Where two could match the same text, the first wins.
_PATTERNS = {
    "url": r"(?:(?:https?|ftp)://|www\.)[^\s<>\"]*[^\s<>\".,;:!?)]",
    "email": r"[\w.%+'-]+@[\w-]+(?:\.[\w-]+)*\.\p{L}{2,}",
    "uuid": f"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}",
    "hash": f"{_HEX}{{128}}|{_HEX}{{64}}|{_HEX}{{40}}|{_HEX}{{32}}",
    "date": dates.PATTERN,
    "ip_address": f"(?:::(?:ffff:)?)?{_IPV4}|{_GROUP}(?::{_GROUP}){{7}}"
    f"|{_GROUP}(?::{_GROUP}){{0,5}}::{_GROUP}(?::{_GROUP}){{0,5}}",
    "mac_address": rf"{_HEX}{{2}}(?:[:-]{_HEX}{{2}}){{5}}|{_HEX}{{4}}(?:\.{_HEX}{{4}}){{2}}",
    "card_number": "[2-6][0-9]{3}(?:[ -]?[0-9]){9,15}",
    "ssn": "[0-9]{3}-[0-9]{2}-[0-9]{4}|[0-9]{3} [0-9]{2} [0-9]{4}",
    "phone": r"\+[1-9](?:[ -]?\(?[0-9]\)?){7,14}"
    r"|(?:\+?1[ .-]|001-)?(?:\([0-9]{3}\) ?|[0-9]{3}[ .-])[0-9]{3}[ .-][0-9]{4}(?: ?(?:x|ext\.? ?)[0-9]+)?"
    r"|\(?0[1-9][0-9]{0,3}\)?[ /-][0-9]{3,4}[ -]?[0-9]{3,4}|0[1-9](?:[ .][0-9]{2}){4}",
}
# Bare digits could be anything, so these take the column's name as evidence.
_BY_NAME = {
    "phone": (r"^(mobile|cell)$|(phone|(\b|_)(tel|fax|msisdn)|(mobile|cell)(?=_?n))", r"[+(]?[0-9][0-9 ()/-]{6,19}"),
    "ssn": (r"(\b|_)ssn|social_security", "[0-9]{7,9}"),
}
# Within text, a match starts and ends at the edge of a word. "+" and "(" are edges themselves.
_EDGE = r"(?-u:\b)"
_IN_TEXT = {label: f"{_EDGE}(?:{pattern}){_EDGE}" for label, pattern in _PATTERNS.items()} | {
    "email": _PATTERNS["email"],
    "phone": rf"(?-u:\b{{start-half}})(?:{_PATTERNS['phone']}){_EDGE}",
}


def _passes_luhn(cells: pl.Series) -> pl.Series:
    rest = cells.str.replace_all("[ -]", "").cast(pl.UInt64).to_numpy()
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


def _valid(label: str, found: pl.Series) -> int:
    return int(_CHECKS[label](found).sum()) if label in _CHECKS and len(found) else len(found)


def count_labels(name: str, cells: pl.Series, numeric: bool) -> dict[str, int]:
    """How many cells are wholly of each kind. Few kinds pass for a plain number, so `numeric` is faster."""
    patterns = {label: _PATTERNS[label] for label in (("card_number", "phone") if numeric else _PATTERNS)}
    words = re.sub("(?<=[a-z])(?=[A-Z])|[ -]", "_", name).lower()
    for label, (names, digits) in _BY_NAME.items():
        if re.search(rf"({names})_?(no|num|number)?_?\d?$", words):
            patterns = {label: ""} | patterns | {label: rf"{_PATTERNS[label]}|{digits}(\.0)?"}  # Tried first.
    counts = {}
    cells = cells.filter(cells.str.contains(f"^(?:{'|'.join(patterns.values())})$"))
    for label, pattern in patterns.items():
        if len(cells):
            matches = cells.str.contains(f"^(?:{pattern})$")
            counts[label] = _valid(label, cells.filter(matches))
            cells = cells.filter(~matches)
    return {label: count for label, count in counts.items() if count}


def take_entities(lines: pl.Series) -> tuple[dict[str, int], pl.Series]:
    """How often each kind occurs within the lines, and the lines with those parts blanked."""
    counts = {}
    for label, pattern in _IN_TEXT.items():
        if len(found := lines.str.extract_all(pattern).explode().drop_nulls()):
            counts[label] = _valid(label, found)
            lines = lines.str.replace_all(pattern, " ")
    return {label: count for label, count in counts.items() if count}, lines


def redacted(cells: pl.Series) -> pl.Series:
    """With whatever looks like personal data replaced by its label, checksum or not."""
    if cells.str.contains("[0-9@:-]").any():
        for label in PERSONAL:
            cells = cells.str.replace_all(_IN_TEXT[label], f"[{label}]")
    return cells
