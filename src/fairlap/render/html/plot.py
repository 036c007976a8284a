"""Charts as inline SVG. Places are percentages, so a chart fills any width while its text keeps its size."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from markupsafe import Markup

from fairlap.catalog.units import quantity
from fairlap.render.html.markup import TEMPLATES, Part, tag

Point = tuple[float, float]


@dataclass
class Axis:
    low: float
    high: float
    ticks: dict[float, str] = field(default_factory=dict)
    title: Part = None

    def at(self, value: float) -> float:
        """From 0 to 100. What lies outside stops at the edge."""
        # Halves, since the range of a column of floats can be too wide for a float.
        width = self.high / 2 - self.low / 2
        return min(100, max(0, (value / 2 - self.low / 2) / width * 100)) if width else 50


def axis(values: Iterable[float], unit: str, title: Part = None, *, pad: float = 0.05, steps: int = 4) -> Axis:
    """Spans the values, with round ticks. It doesn't pass below a lowest value of zero."""
    listed = list(values)
    least, most = min(listed), max(listed)
    room = (most - least) * pad if most > least else abs(most) * 0.05 or 1
    low, high = max(least - room, 0) if least >= 0 else least - room, most + room
    ticks = round_numbers(low, high, steps, whole=unit in ("count", "ns", "bytes"))
    return Axis(low, high, labelled(ticks, lambda value, digits: quantity(value, unit, digits)), title)


def round_numbers(low: float, high: float, steps: int, whole: bool = False) -> list[float]:
    rough = max((high - low) / steps, whole)
    if not 1e-300 < rough < math.inf:
        return [low]
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough * 0.8)
    return [index * step for index in range(math.ceil(low / step), math.floor(high / step) + 1)]


def labelled(ticks: Sequence[float], write: Callable[[float, int], str]) -> dict[float, str]:
    """With as many digits as write each tick exactly, and no zeros at the end."""
    digits = next((n for n in range(3, 12) if all(math.isclose(float(f"{x:.{n}g}"), x) for x in ticks)), 12)
    return {x: re.sub(r"(\.\d*[1-9])0+(?!\d)|\.0+(?!\d)", r"\1", write(x, digits)) if x else "0" for x in ticks}


def percent(place: float) -> str:
    return f"{place:.2f}%"


def hint(text: str | None) -> Part:
    """What a mark says under the pointer."""
    return text and tag("title", text)


def stretched(*paths: Part) -> Markup:
    """Paths can't take percentages, so theirs are drawn in a square of 1,000 that stretches to fit."""
    return tag("svg.stretched", *paths, viewBox="0 0 1000 1000", preserveAspectRatio="none")


@dataclass
class Plot:
    """`style` is a mark's classes. Later marks lie over earlier ones."""

    label: str  # For those who can't see it.
    x: Axis
    y: Axis
    height: int = 200
    marks: list[Markup] = field(default_factory=list)

    def line(self, points: Iterable[Point], style: str) -> None:
        self._path(f"line.{style}", "M" + "L".join(map(self._place, points)))

    def dots(self, points: Iterable[Point], style: str) -> None:
        self._path(f"dots.{style}", "".join(f"M{self._place(point)}h0" for point in points))

    def segments(self, ends: Iterable[tuple[Point, Point]], style: str) -> None:
        self._path(f"line.{style}", "".join(f"M{self._place(start)}L{self._place(end)}" for start, end in ends))

    def dot(self, x: float, y: float, style: str, tip: str | None = None) -> None:
        self.marks.append(tag(f"circle.{style}", hint(tip), cx=percent(self.x.at(x)), cy=percent(self._down(y)), r=4))

    def box(self, across: Point, up: Point | None, style: str, tip: str | None = None) -> None:
        """Without `up`, it has the chart's whole height."""
        left, right = sorted(map(self.x.at, across))
        top, bottom = sorted(map(self._down, up)) if up else (0, 100)
        sizes = {"x": left, "y": top, "width": max(right - left, 0.05), "height": max(bottom - top, 0.5)}
        self.marks.append(tag(f"rect.{style}", hint(tip), **{name: percent(size) for name, size in sizes.items()}))

    def level(self, y: float, text: str, style: str) -> None:
        self.segments([((self.x.low, y), (self.x.high, y))], f"dashed.{style}")
        self.marks.append(tag("text.remark", text, x="100%", y=percent(self._down(y)), dy=-5, text_anchor="end"))

    def upright(self, x: float, text: str, style: str) -> None:
        self.segments([((x, self.y.low), (x, self.y.high))], f"dashed.{style}")
        place = self.x.at(x)
        anchor = "start" if place < 20 else "end" if place > 80 else "middle"
        self.marks.append(tag("text.remark", text, x=percent(place), dy=-5, text_anchor=anchor))

    def draw(self) -> Markup:
        return Markup(TEMPLATES.get_template("plot.html").render(plot=self, percent=percent))

    def _down(self, y: float) -> float:
        return 100 - self.y.at(y)

    def _place(self, point: Point) -> str:
        return f"{10 * self.x.at(point[0]):.0f} {10 * self._down(point[1]):.0f}"

    def _path(self, style: str, steps: str) -> None:
        if steps.strip("M"):
            self.marks.append(stretched(tag(f"path.{style}", d=steps)))


def whisker(scale: Axis, value: float, ends: Point | None, style: str, rules: dict[float, str]) -> Markup:
    """A value and its interval in a table's row, over upright rules with the given styles."""

    def at(place: float) -> str:
        return percent(scale.at(place))

    marks = [tag(f"line.{rule}", x1=at(place), x2=at(place), y1=0, y2="100%") for place, rule in rules.items()]
    if ends:
        marks.append(tag(f"line.reach.{style}", x1=at(ends[0]), x2=at(ends[1]), y1="50%", y2="50%"))
    marks.append(tag(f"circle.{style}", cx=at(value), cy="50%", r=4))
    return tag("svg.whisker", *marks, aria_hidden="true")


def ruler(scale: Axis) -> Markup:
    """The header of a column of whiskers."""
    labels = (tag("text", text, x=percent(scale.at(place)), y=12) for place, text in scale.ticks.items())
    return tag("svg.ruler", *labels, aria_hidden="true")


def spark(counts: Sequence[int]) -> Part:
    """A histogram small enough for a table's row. Only an empty bin is blank."""
    if not any(counts):
        return None
    steps = "".join(f"V{20 - math.ceil(20 * count / max(counts))}h1" for count in counts)
    shape = tag("path.c0", d=f"M0 20{steps}V20z")
    return tag("svg.spark", shape, viewBox=f"0 0 {len(counts)} 20", preserveAspectRatio="none", aria_hidden="true")
