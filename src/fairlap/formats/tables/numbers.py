"""Numbers as people write them."""

import polars as pl

from fairlap.formats.tables.table import has_any

MARKS = {"point": ".", "comma": ","}
_EXPONENT, _LEADING = r"([eE][-+]?[0-9]+)?", "[1-9][0-9]{0,2}"
_DIGITS = {
    "point": _LEADING + r"(,[0-9]{2})*([, '’][0-9]{3})+(\.[0-9]*)?|[0-9]+(\.[0-9]*)?|\.[0-9]+",
    "comma": _LEADING + r"([. '’][0-9]{3})+(,[0-9]+)?|[0-9]+(,[0-9]+)?|,[0-9]+",
}
_SPELLINGS = {mark: f"^[-+]?({digits}){_EXPONENT}$" for mark, digits in _DIGITS.items()}
_INFINITY = r"(?i)^[-+]?inf(inity)?$"
_UNIT = r"[$€£¥%]"
_ROUGHLY = rf"^[-+(]?{_UNIT}? ?-?[0-9.,][0-9., '’]*{_EXPONENT}[-)]? ?{_UNIT}?\)?$|{_INFINITY}"
# The typographic minus, no-break and thin spaces, and full-width forms.
_PLAIN = {"−": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " "} | {chr(ord(c) + 0xFEE0): c for c in "0123456789+-.,"}
_MEASURE = rf" ?({_UNIT}|[mµunk]?s|[kKMG]i?B|[mck]?[mg]|°[CF])| \p{{L}}{{1,4}}"
WITH_UNIT = rf"^[-−+(]?{_UNIT}? ?[\d.,]*\d{_EXPONENT}\)?({_MEASURE})?$"


def respelled(cells: pl.Series) -> dict[str, pl.Series]:
    """Returns the cells as plain numbers, under each decimal mark that fits all of them."""
    if not cells[:50].str.replace_many(_PLAIN).str.contains(_ROUGHLY).all():
        return {}
    cells = cells.str.replace_many(_PLAIN)
    if cells.str.extract(_UNIT, 0).drop_nulls().n_unique() > 1:  # Dollars and euros don't add up.
        return {}
    percent = cells.str.contains("%", literal=True)
    if percent.any() and cells.filter(~percent).str.contains("[1-9]").any():  # Beside 50%, is 0.5 a half?
        return {}
    bare = cells.str.replace(rf" ?{_UNIT} ?", "").str.replace(r"^\((.*)\)$|^(.*)-$", "-${1}${2}")
    readings = {}
    for name, mark in MARKS.items():
        if bare.str.contains(f"{_SPELLINGS[name]}|{_INFINITY}").all():
            groups = r"[, '’]" if name == "point" else r"[. '’]"
            readings[name] = bare.str.replace_all(groups, "").str.replace(mark, ".", literal=True)
    return readings


def decimal_mark(columns: list[pl.Series]) -> str | None:
    """Returns the mark of those columns that can be read only one way, if they agree."""
    starts = [column[:1000].alias("") for column in columns if column.dtype == pl.String]
    if not starts:
        return None
    cells = pl.concat(starts).str.strip_chars()
    cells = cells.filter(cells.str.contains(r"^[-+]?[0-9.,]+$"))
    point, comma = (cells.str.contains(_SPELLINGS[name]) for name in MARKS)
    found = [name for name, only in (("point", point & ~comma), ("comma", comma & ~point)) if only.any()]
    return found[0] if len(found) == 1 else None


def significant_digits(plain: pl.Series) -> pl.Series:
    """Returns how many digits each finite number has. Zeros at either end don't count, and 0 has one digit."""
    if has_any(plain, "eEiI"):
        plain = plain.filter(~plain.str.contains("[nN]")).str.replace("[eE].*", "")
    digits = plain.str.strip_chars("+-0.")
    count = digits.str.len_bytes()
    if has_any(digits, "."):
        count -= digits.str.contains(".", literal=True).cast(count.dtype)
    return count.clip(1, 65535).cast(pl.UInt16)
