"""Draws charts as inline SVG. Places are percentages, so a chart fills any width while its text keeps its size."""

import math
from collections.abc import Iterator, Sequence

from markupsafe import Markup

from fairlap.catalog.units import quantity
from fairlap.view.charts import XY, Axis, Box, Dot, HeatMap, Icicle, Passage, Plot, Remark, Strokes
from fairlap.view.document import Whisker
from fairlap.view.escaping import plain
from fairlap.view.html.markup import TEMPLATES, around, join, tag

_NUMBERED = 14  # Up to this many columns, a heat map's cells are large enough for their numbers.
_LETTERS, _LETTER_WIDTH = 22, 6.4
_ICICLE_ROW = 26
# The script fits text to an icicle's boxes. Without it, these are the least shares that show a box, a label and a time.
_UNSEEN, _NARROW, _WIDE = 0.0005, 0.05, 0.8
_NARROWEST_PLOT = 240  # In pixels. Remarks must keep clear of each other even at this width.


def draw(figure: Plot | HeatMap | Icicle | Passage) -> Markup:
    """Returns the figure's markup."""
    match figure:
        case Plot():
            marks = join(_mark(figure, mark) for mark in _without_crowded_remarks(figure))
            return Markup(TEMPLATES.get_template("plot.html").render(plot=figure, marks=marks, percent=_percent))
        case HeatMap():
            return tag("div.scroll", _heat_map(figure))
        case Icicle():
            return _icicle(figure)
        case Passage(pieces, style):
            return tag(f"p.text.{style}", *(tag("span", text, title=tip) for text, tip in pieces))


def whisker(cell: Whisker) -> Markup:
    """Returns a value and its interval, for a table's row."""

    def at(place: float) -> str:
        return _percent(cell.scale.at(place))

    marks = [tag(f"line.{rule}", x1=at(place), x2=at(place), y1=0, y2="100%") for place, rule in cell.rules.items()]
    if cell.ends:
        marks.append(tag(f"line.reach.{cell.tone}", x1=at(cell.ends[0]), x2=at(cell.ends[1]), y1="50%", y2="50%"))
    marks.append(tag(f"circle.{cell.tone}", cx=at(cell.value), cy="50%", r=4))
    return tag("svg.whisker", *marks, aria_hidden="true")


def ruler(scale: Axis) -> Markup:
    """Returns the header of a column of whiskers."""
    places = ((scale.at(value), text) for value, text in scale.ticks.items())
    # A label that is cut short at the table's edge would read as another number.
    labels = (tag("text.end" if place > 90 else "text", text, x=_percent(place), y=12) for place, text in places)
    return tag("svg.ruler", *labels, aria_hidden="true")


def spark(heights: Sequence[float]) -> Markup:
    """Returns bars that are small enough for a table's row. Only a height of zero is blank."""
    if not any(heights):
        return Markup()
    steps = "".join(f"V{20 - math.ceil(20 * height / max(heights))}h1" for height in heights)
    shape = tag("path.c0", d=f"M0 20{steps}V20z")
    return tag("svg.spark", shape, viewBox=f"0 0 {len(heights)} 20", preserveAspectRatio="none", aria_hidden="true")


def _percent(place: float) -> str:
    return f"{place:.2f}%"


def _hint(text: str | None) -> Markup:
    return around("title", text or "")


def _without_crowded_remarks(plot: Plot) -> list[Strokes | Dot | Box | Remark]:
    """Of remarks that would overlap, the last is kept."""
    kept, taken = [], list[tuple[float, float]]()
    for mark in reversed(plot.marks):
        if isinstance(mark, Remark) and mark.x is not None and mark.y is None:
            place, width = plot.x.at(mark.x), 100 * _LETTER_WIDTH * (len(mark.text) + 1) / _NARROWEST_PLOT
            left = place - width * {"start": 0, "middle": 0.5, "end": 1}[_text_anchor(place)]
            if any(left < end and start < left + width for start, end in taken):
                continue
            taken.append((left, left + width))
        kept.append(mark)
    return kept[::-1]


def _text_anchor(place: float) -> str:
    return "start" if place < 20 else "end" if place > 80 else "middle"


def _mark(plot: Plot, mark: Strokes | Dot | Box | Remark) -> Markup:
    def down(y: float) -> float:
        return 100 - plot.y.at(y)

    def steps(line: Sequence[XY]) -> str:
        places = "L".join(f"{10 * plot.x.at(x):.0f} {10 * down(y):.0f}" for x, y in line)
        return f"M{places}h0" if len(line) == 1 else f"M{places}"

    match mark:
        case Strokes(lines, style):
            # A path can't take percentages, so it is drawn in a square of 1,000 that stretches to fit.
            path = tag(f"path.{style}", d="".join(map(steps, filter(None, lines)))) if any(lines) else ""
            return around("svg.stretched", path, viewBox="0 0 1000 1000", preserveAspectRatio="none")
        case Dot((x, y), style, tip):
            return tag(f"circle.{style}", _hint(tip), cx=_percent(plot.x.at(x)), cy=_percent(down(y)), r=4)
        case Box(across, up, style, tip):
            left, right = sorted(map(plot.x.at, across))
            top, bottom = sorted(map(down, up)) if up else (0, 100)
            sizes = {"x": left, "y": top, "width": max(right - left, 0.05), "height": max(bottom - top, 0.5)}
            return tag(f"rect.{style}", _hint(tip), **{name: _percent(size) for name, size in sizes.items()})
        case Remark(text, across, level):
            place = 100 if across is None else plot.x.at(across)
            height = None if level is None else _percent(down(level))
            return tag("text.remark", text, x=_percent(place), y=height, dy=-7, text_anchor=_text_anchor(place))


def _heat_map(figure: HeatMap) -> Markup:
    numbered = len(figure.names) <= _NUMBERED
    side = 36 if numbered else 16
    labels = [name if len(name) <= _LETTERS else f"{name[: _LETTERS - 1]}…" for name in figure.names]
    margin = round(_LETTER_WIDTH * max(map(len, labels))) + 10
    marks = []
    for row, (label, values) in enumerate(zip(labels, figure.values, strict=True)):
        middle = margin + side * row + side // 2
        marks.append(tag("text.end", label, x=margin - 6, y=middle))
        marks.append(tag("text", label, transform=f"translate({middle} {margin - 6}) rotate(-90)"))
        for column, value in enumerate(values):
            if value is None:
                continue
            x, y = margin + side * column, margin + side * row
            tip = _hint(f"{value:+.2f}\n{figure.names[row]} and {figure.names[column]}")
            style, strength = "c0" if value > 0 else "c1", f"{0.04 + 0.66 * abs(value):.2f}"
            marks.append(tag(f"rect.{style}", tip, x=x, y=y, width=side - 1, height=side - 1, fill_opacity=strength))
            if numbered:
                marks.append(tag("text.value", f"{value:.2f}", x=x + side // 2, y=middle))
    size = margin + side * len(labels)
    return tag("svg.matrix", *marks, width=size, height=size, role="img", aria_label=figure.label)


def _icicle(root: Icicle) -> Markup:
    placed = list(_placed(root, 0, 0))
    height = _ICICLE_ROW * (1 + max(depth for box, _, depth in placed if box.time))
    boxes = (_icicle_box(box, start / root.time, box.time / root.time, depth) for box, start, depth in placed)
    help_text = "Click a box to zoom, or use the arrow keys and Enter. The table below follows."
    tools = tag("p.tools.scripted", tag("button", "Reset zoom", disabled=""), tag("output", help_text))
    return join([tools, tag("svg.icicle", *boxes, height=height, role="group", aria_label="Time by module")])


def _placed(box: Icicle, start: float, depth: int) -> Iterator[tuple[Icicle, float, int]]:
    """Each parent comes before its children, which is how the script finds the tree again."""
    if box.time or box.children or box.key is not None:  # What reads 0 is never seen, but has rows in the table.
        yield box, start, depth
    for child in box.children:
        yield from _placed(child, start, depth + 1)
        start += child.time


def _icicle_box(box: Icicle, start: float, share: float, depth: int) -> Markup:
    fills, left = [], 0.0
    for style, time in box.colours.items() if box.time else ():
        fills.append(tag(f"rect.{style}", x=f"{left:.3g}%" if left else None, width=f"{100 - left:.3g}%"))
        left += 100 * time / box.time
    amount = f"{quantity(box.time, 'ns')}, {share:.1%}"
    classes = {"unseen": share < _UNSEEN, "narrow": share < _NARROW, "leaf": not box.children}
    return tag(
        ".".join(["svg", *(name for name, holds in classes.items() if holds)]),
        _hint(f"{plain(box.name)}\n{amount}\n{box.about}".rstrip()),
        *fills,
        tag("rect.edge"),
        tag("text", f"{box.label} · {amount}" if share >= _WIDE else box.label),
        x=f"{100 * start:.8g}%",
        y=_ICICLE_ROW * depth,
        width=f"{100 * share:.5g}%",
        height=_ICICLE_ROW,
        data_key=box.key,
    )
