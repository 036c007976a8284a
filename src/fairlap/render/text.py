"""Numbers and users' text, as they are written everywhere."""

import math
import re
from collections.abc import Sequence
from typing import Any

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from fairlap.catalog.rounding import share_in_words

_SCALES = {
    "ns": ((1e9, "s"), (1e6, "ms"), (1e3, "µs"), (1, "ns")),
    "bytes": ((1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1, "B")),
}
# Control characters, marks that reorder text, and bytes that weren't text.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str, lines: bool = False) -> str:
    """Text that can't move the cursor or pass for another line of output."""
    text = _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)
    return text if lines else text.replace("\n", "\\n")


def cell(text: object, style: str = "") -> Text:
    """Never read as rich's markup."""
    return Text(plain(str(text)), style=style)


def console(**options: Any) -> Console:
    return Console(markup=False, emoji=False, highlight=False, force_jupyter=False, **options)


def drawn(content: RenderableType, portable: bool = False) -> str:
    """As stdout would show it: in its width, and with colour only on a terminal. If `portable`, the same anywhere."""
    terminal = console(color_system=None, width=100) if portable else console()
    with terminal.capture() as captured:
        terminal.print(content, crop=False)
    return "\n".join(line.rstrip(" ") for line in captured.get().splitlines())


def number(value: float, digits: int = 3) -> str:
    if value == 0 or not 1e-3 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    rounded = float(f"{value:.{digits}g}")
    return f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(rounded))))}f}"


def quantity(value: float, unit: str, digits: int = 3) -> str:
    """Sizes are decimal: a MB is 1,000,000 bytes."""
    if unit in _SCALES:
        rounded = abs(float(f"{value:.{digits}g}"))
        scale, name = next((step for step in _SCALES[unit] if rounded >= step[0]), _SCALES[unit][-1])
        return f"{value:.0f} {name}" if scale == 1 else f"{number(value / scale, digits)} {name}"
    if unit == "share":  # Only none is 0%, and only all is 100%.
        return "<0.1%" if 0 < value < 0.0005 else share_in_words(value)
    if unit == "count":
        return f"{value:,.0f}" if value == int(value) else f"{value:,.1f}"
    return number(value, digits) + {"1/s": "/s", "dB": " dB", "ratio": "×"}.get(unit, f" {unit}".rstrip())


def span(low: float, high: float, unit: str) -> str:
    """Both ends of an interval, with the digits that tell them apart."""
    digits = next((n for n in range(3, 7) if quantity(low, unit, n) != quantity(high, unit, n)), 3)
    first, last = quantity(low, unit, digits), quantity(high, unit, digits)
    name = last.partition(" ")[2]
    return f"{first.removesuffix(' ' + name)} to {last}"


def change(ratio: float) -> str:
    if ratio >= 2 or 0 < ratio < 0.01:  # As a percentage, 2,500 times faster would be -100.0%.
        return f"{number(ratio)}×"
    return f"{ratio - 1:+.1%}".replace("-0.0%", "+0.0%")


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('ch') else 's'}"


def sparkline(counts: Sequence[float]) -> str:
    """Only an empty bin is blank."""
    most = max(counts, default=0) or 1
    return "".join(" ▁▂▃▄▅▆▇█"[math.ceil(8 * count / most)] for count in counts)


def table(*headers: str, right: Sequence[int] = ()) -> Table:
    """The one look of tables. It has no header row if all the headers are empty."""
    drawn = Table(box=None, pad_edge=False, show_header=any(headers), header_style="dim")
    for index, header in enumerate(headers):
        drawn.add_column(cell(header), justify="right" if index in right else "left", overflow="fold")
    return drawn


def indented(content: RenderableType) -> Padding:
    return Padding(content, (0, 0, 0, 2), expand=False)
