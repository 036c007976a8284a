"""Charts as plain data, in the units of what they show. A mark's `style` is its kind and colour, such as "thick.c0"."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from fairlap.catalog.units import WHOLE_UNITS, quantity

XY = tuple[float, float]
_COLOURS = 6


def colour(index: int) -> str:
    """Returns the style of the series at this place in a legend."""
    return f"c{index % _COLOURS}"


@dataclass
class Axis:
    low: float
    high: float
    ticks: dict[float, str] = field(default_factory=dict)
    title: str | None = None

    def at(self, value: float) -> float:
        """Returns the value's place from 0 to 100. What lies outside stops at the edge."""
        # These are halves, since the range of a column of floats can be too wide for a float.
        width = self.high / 2 - self.low / 2
        return min(100, max(0, (value / 2 - self.low / 2) / width * 100)) if width else 50


def axis(values: Iterable[float], unit: str, title: str | None = None, *, pad: float = 0.05, steps: int = 4) -> Axis:
    """Returns an axis that spans the values, with round ticks. It goes below zero only if a value does."""
    listed = list(values)
    least, most = min(listed), max(listed)
    room = (most - least) * pad if most > least else abs(most) * 0.05 or 1
    low, high = max(least - room, 0) if least >= 0 else least - room, most + room
    ticks = round_numbers(low, high, steps, whole=unit in WHOLE_UNITS)
    return Axis(low, high, labelled(ticks, lambda value, digits: quantity(value, unit, digits)), title)


def round_numbers(low: float, high: float, steps: int, whole: bool = False) -> list[float]:
    """Returns about `steps` evenly spaced round numbers between the bounds."""
    rough = max((high - low) / steps, whole)
    if not 1e-300 < rough < math.inf:
        return [low]
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough * 0.8)
    return [index * step for index in range(math.ceil(low / step), math.floor(high / step) + 1)]


def labelled(ticks: Sequence[float], write: Callable[[float, int], str]) -> dict[float, str]:
    """Returns each tick's label, with as many digits as write them all exactly and no zeros at the end."""
    digits = next((n for n in range(3, 12) if all(math.isclose(float(f"{x:.{n}g}"), x) for x in ticks)), 12)
    return {x: re.sub(r"(\.\d*[1-9])0+(?!\d)|\.0+(?!\d)", r"\1", write(x, digits)) if x else "0" for x in ticks}


class Strokes(NamedTuple):
    """Lines, each through its own points. A line of one point is a small dot."""

    lines: list[Sequence[XY]]
    style: str


class Dot(NamedTuple):
    place: XY
    style: str
    tip: str | None


class Box(NamedTuple):
    across: XY
    up: XY | None  # None is the chart's whole height.
    style: str
    tip: str | None


class Remark(NamedTuple):
    """Text over the top of the chart at `x`, at its right edge at `y`, or over the point that has both."""

    text: str
    x: float | None = None
    y: float | None = None


@dataclass
class Plot:
    """Marks on two axes. Later marks lie over earlier ones."""

    label: str  # For those who can't see it.
    x: Axis
    y: Axis
    height: int = 200
    marks: list[Strokes | Dot | Box | Remark] = field(default_factory=list)

    def line(self, points: Iterable[XY], style: str) -> None:
        self.segments([list(points)], style)

    def dots(self, points: Iterable[XY], style: str) -> None:
        self.marks.append(Strokes([[point] for point in points], f"dots.{style}"))

    def segments(self, lines: Iterable[Sequence[XY]], style: str) -> None:
        self.marks.append(Strokes(list(lines), f"line.{style}"))

    def dot(self, x: float, y: float, style: str, tip: str | None = None) -> None:
        self.marks.append(Dot((x, y), style, tip))

    def box(self, across: XY, up: XY | None, style: str, tip: str | None = None) -> None:
        self.marks.append(Box(across, up, style, tip))

    def level(self, y: float, text: str, style: str) -> None:
        self.line([(self.x.low, y), (self.x.high, y)], f"dashed.{style}")
        self.marks.append(Remark(text, y=y))

    def upright(self, x: float, text: str, style: str) -> None:
        self.line([(x, self.y.low), (x, self.y.high)], f"dashed.{style}")
        self.marks.append(Remark(text, x=x))


@dataclass
class HeatMap:
    """A square of values from -1 to 1, whose rows and columns have the same names."""

    label: str
    names: Sequence[str]
    values: Sequence[Sequence[float | None]]


@dataclass
class Icicle:
    """A box as wide as its time, over the boxes of its parts."""

    label: str  # In the box.
    name: str  # In its tip, followed by `about`.
    about: str = ""
    time: float = 0
    colours: dict[str, float] = field(default_factory=dict)  # The time in each.
    children: list["Icicle"] = field(default_factory=list)
    key: int | None = None  # Of its row in the linked table.

    def add(self, child: "Icicle") -> None:
        self.children.append(child)
        self.time += child.time
        for style, time in child.colours.items():
            self.colours[style] = self.colours.get(style, 0) + time


@dataclass
class Passage:
    """A text whose pieces are told apart, each with its tip."""

    pieces: Sequence[tuple[str, str]]
    style: str
