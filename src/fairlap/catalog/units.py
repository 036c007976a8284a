"""Numbers with their units, as they are written and read everywhere.

A unit that isn't named here, such as J, takes the metric system's prefixes. So a new metric needs no code here.
"""

import math
import re
from collections.abc import Callable
from decimal import Decimal

_PREFIXES = {"G": 1e9, "M": 1e6, "k": 1e3, "": 1, "m": 1e-3, "µ": 1e-6, "n": 1e-9}
# Each unit's multiples, from the largest. Sizes are decimal: a MB is 1,000,000 bytes.
_MULTIPLES: dict[str, dict[str, float]] = {
    "ns": {"s": 1e9, "ms": 1e6, "µs": 1e3, "ns": 1},
    "bytes": {"GB": 1e9, "MB": 1e6, "kB": 1e3, "B": 1},
    "share": {"%": 0.01},
    "1/s": {"/s": 1},
    "dB": {"dB": 1},
    "ratio": {"×": 1},
    "count": {"": 1},
    "": {"": 1},
}
_ONLY_READ: dict[str, dict[str, float]] = {
    "ns": {"min": 6e10},
    "bytes": {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30},
    "Hz": {"/s": 1},
}
WHOLE_UNITS = ("ns", "bytes", "count")  # A fraction of one of these isn't worth showing.


def number(value: float, digits: int = 3) -> str:
    """Returns the value with that many significant digits, and with an exponent only if it is extreme."""
    if value == 0 or not 1e-3 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    rounded = float(f"{value:.{digits}g}")
    return f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(rounded))))}f}"


def quantity(value: float, unit: str, digits: int = 3) -> str:
    """Returns the value in the multiple of its unit that suits it, such as "1.25 ms"."""
    if unit == "share":
        return "<0.1%" if 0 < value < 0.0005 and digits <= 3 else percentage(value, max(1, digits - 2))
    if unit == "count":
        return f"{value:,.0f}" if value == int(value) else f"{value:,.1f}"
    name, scale = _multiple_for(float(f"{value:.{digits}g}"), unit)
    return _with_name(f"{value:.0f}" if scale == 1 and unit in WHOLE_UNITS else number(value / scale, digits), name)


def quantity_beside(value: float, limit: float, unit: str) -> str:
    """Returns the value in the multiple that suits a limit, with the digits that keep it on its side of the limit."""
    if abs(value) < abs(limit) / 1000:  # Too far below to be mistaken for it, and unreadable in its multiple.
        return quantity(value, unit)
    name, scale = _multiple_for(limit, unit)
    scaled, bound = (float(Decimal(str(each)) / Decimal(str(scale))) for each in (value, limit))
    return _with_name(beside(scaled, bound, digits=3 if value == limit else 4), name)


def beside(value: float, limit: float, digits: int = 3) -> str:
    """Returns the value with as many more digits as keep it on its own side of the limit."""
    side, roundings = (value < limit, value > limit), (f"{value:.{count}g}" for count in range(digits, 18))
    kept = next(text for text in roundings if (float(text) < limit, float(text) > limit) == side)
    return f"{Decimal(kept):,f}"


def percentage(share: float, digits: int = 1) -> str:
    """Returns a share as a percentage. Only the whole is 100%, so that one wrong value in 10,000 doesn't round away."""
    return f"{share if share >= 1 else min(share, 1 - 0.01 / 10**digits):.{digits}%}"


def apart_from(limit: float | None, value: float, write: Callable[[float, int], str], digits: int = 3) -> str:
    """Returns the value as `write` gives it, with as many more digits as tell it from the limit."""
    if limit is not None and not math.isclose(value, limit, rel_tol=1e-12):
        digits = next((n for n in range(digits, 14) if write(value, n) != write(limit, n)), digits)
    return write(value, digits)


def span(low: float, high: float, unit: str, limit: float | None = None) -> str:
    """Returns both ends of an interval, with the digits that tell them from each other and from the limit."""
    digits = next((n for n in range(3, 7) if quantity(low, unit, n) != quantity(high, unit, n)), 3)
    first, last = (apart_from(limit, end, lambda x, n: quantity(x, unit, n), digits) for end in (low, high))
    return f"{first.removesuffix(' ' + last.partition(' ')[2])} to {last}"


def change(ratio: float, digits: int = 3) -> str:
    """Returns a ratio as a signed percentage, or as a factor where it is far from 1."""
    if ratio >= 2 or 0 < ratio < 0.01:  # As a percentage, 2,500 times faster would be -100.0%.
        return f"{number(ratio, digits)}×"
    return f"{ratio - 1:+z.{digits - 2}%}"


def higher_or_lower(ratio: float) -> str:
    """Returns a ratio for a sentence, such as "12.0% higher", or "173 times as high" where `change` gives a factor."""
    if not change(ratio).endswith("×"):
        return f"{abs(ratio - 1):.1%} {'lower' if ratio < 1 else 'higher'}"
    return f"{number(ratio)} times as high" if ratio > 1 else f"{number(1 / ratio)} times lower"


def signed(difference: float, unit: str, digits: int = 3) -> str:
    """Returns a difference with its sign. That of two shares is in percentage points."""
    if unit == "share":
        return f"{100 * difference:+z.{digits - 2}f} points"
    return f"{'+' if difference > 0 else ''}{quantity(difference, unit, digits)}"


def count_of(count: int, noun: str) -> str:
    """Returns the count with its noun, in the plural unless the count is 1."""
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith(('ch', 'ss', 'x')) else 's'}"


def read_quantity(text: str, unit: str) -> float:
    """Returns the value of a text such as "30 ms" in the unit itself. Raises ValueError if it names no multiple."""
    found = re.fullmatch(r"\s*([0-9]{1,15}(?:\.[0-9]*)?|\.[0-9]+)\s*(\S*)\s*", text)
    name = re.sub("^[uμ]", "µ", found[2]) if found else None
    multiples = _multiples(unit) | _ONLY_READ.get(unit, {})
    # Case is free wherever it doesn't tell two multiples apart, as it does mJ and MJ.
    fitting = [name] if name in multiples else [each for each in multiples if name and each.lower() == name.lower()]
    if not found or len(fitting) != 1:
        raise ValueError(text)
    # In floats, 4.1 MB would be just under 4,100,000 bytes, and a file of that size would fail.
    return float(Decimal(found[1]) * Decimal(str(multiples[fitting[0] or ""])))


def _multiples(unit: str) -> dict[str, float]:
    return _MULTIPLES.get(unit) or {prefix + unit: scale for prefix, scale in _PREFIXES.items()}


def _multiple_for(value: float, unit: str) -> tuple[str, float]:
    multiples = list(_multiples(unit).items())
    return next((each for each in multiples if (abs(value) or 1) >= each[1]), multiples[-1])


def _with_name(digits: str, name: str) -> str:
    return f"{digits} {name}" if name[:1].isalpha() else digits + name
