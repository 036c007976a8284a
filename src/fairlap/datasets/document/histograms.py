"""The charts of one column: its histogram, alone or over the baseline's, and the sizes of its categories."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from fairlap.catalog.units import count_of, number
from fairlap.datasets.document.words import value_text
from fairlap.datasets.report import ColumnReport, Distribution
from fairlap.datasets.stored import Bins, Number, iso_time
from fairlap.view.charts import Axis, Plot, labelled, round_numbers
from fairlap.view.document import Chart, Key, Term, Text

IN_CHARACTERS = "Length in characters"
_CATEGORIES = 20
_HEIGHT = 80
_NARROWEST_BAR = 2  # In percent of the chart's width.


class _Bin(NamedTuple):
    first: Number
    last: Number  # In a bin of whole numbers, it is the greatest that belongs to the bin.
    size: int
    share: float
    style: str


def histogram_chart(
    column: ColumnReport,
    distribution: Distribution,
    caption: Text,
    baseline: Bins | None = None,
    baseline_max: object = None,
) -> Chart | None:
    """Returns the distribution's histogram if it has one, drawn over the baseline's if that is given."""
    if not distribution.histogram:
        return None
    if not baseline:
        return Chart(_plot(column, list(_bins(distribution.histogram, distribution.max, "bin.c0"))), caption=caption)
    before = _bins(baseline, baseline_max, "bin.sheer.c0")
    now = _bins(distribution.histogram, distribution.max, "bin.sheer.c1")
    return Chart(_plot(column, [*before, *now]), [Key("c0", "before"), Key("c1", "now")], caption)


def categories_chart(name: str, counts: Iterable[int]) -> Chart:
    """Returns a bar for each of the commonest categories, without their names."""
    shown = sorted(counts, reverse=True)[:_CATEGORIES]
    plot = Plot(f"Categories of {name}", Axis(0, len(shown)), Axis(0, shown[0]), _HEIGHT)
    for place, count in enumerate(shown):
        plot.box((place + 0.1, place + 0.9), (0, count), "bin.c2", count_of(count, "value"))
    return Chart(plot, caption=Term("categorical_count", "The commonest categories, unnamed"))


def _bins(histogram: Bins, maximum: object, style: str) -> Iterator[_Bin]:
    """Yields the bins that hold values. One of whole numbers ends before the next edge, or at the maximum."""
    total = sum(histogram.bin_counts)
    for (first, last), size in zip(pairwise(histogram.bin_edges), histogram.bin_counts, strict=True):
        if isinstance(last, int):
            last = min(last - 1, maximum) if isinstance(maximum, int) else last - 1
        if size:
            yield _Bin(first, last, size, size / total, style)


def _plot(column: ColumnReport, bins: list[_Bin]) -> Plot:
    """Returns the bins as bars. Their heights are densities, so that unlike histograms can lie over each other."""
    low, high = min(each.first for each in bins), max(each.last for each in bins)
    whole = all(isinstance(each.last, int) for each in bins)
    margin = 0.5 if whole else 0  # A whole number stands in the middle of its bar.
    across = Axis(low - margin, high + margin)
    write = (lambda micros: iso_time(micros)[:10]) if column.type == "datetime" else value_text
    if column.type == "datetime":
        ticks = {low: write(low), high: write(high)}
    else:
        ticks = labelled(round_numbers(across.low, across.high, 3, whole), _tick_text)
    # The plot is in percent of its width, since a bar may be too narrow for a float to tell its sides apart.
    placed = Axis(0, 100, {across.at(value): text for value, text in ticks.items()})
    plot = Plot(f"Histogram of {column.name}", placed, Axis(0, 0), _HEIGHT)
    for each in bins:
        left = across.at(each.first - margin)
        width = max(across.at(each.last + margin) - left, _NARROWEST_BAR)
        values = " to ".join(dict.fromkeys([write(each.first), write(each.last)]))
        tip, density = f"{values}\n{count_of(each.size, 'value')}", each.share / width
        plot.box((min(left, 100 - width), left + width), (0, density), each.style, tip)
        plot.y.high = max(plot.y.high, density)
    return plot


def _tick_text(value: float, digits: int) -> str:
    return f"{value:.{digits}g}" if abs(value) >= 1e7 else number(value, digits)
