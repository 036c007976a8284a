"""One column's histogram and statistics, and its histogram over the baseline's."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import count_of, number, quantity
from fairlap.datasets.report import ColumnReport, Drift, Statistics
from fairlap.datasets.stored import Bins, iso_time
from fairlap.render.data import share_text, value_text
from fairlap.render.html.markup import Part, badge, card, dim, facts, folded, join, legend, note, swatch, term
from fairlap.render.html.plot import Axis, Plot, labelled, round_numbers

_FIRST = ("null_count", "unique_count", "min", "median", "max", "mean", "stddev")
_MORE = (
    "sample_size", "sum", "variance", "median_absolute_deviation", "skewness", "kurtosis", "num_zeros",
    "num_negatives", "num_infinities", "num_nans", "num_subnormals", "sparsity", "sqnr_int8", "sqnr_int8_per_channel",
    "sqnr_int4", "sqnr_int4_per_channel", "order", "gini_impurity", "unalikeability", "total_words", "data_label",
)  # fmt: skip
_CATEGORIES = 20
_QUANTILES = ("0.01", "0.25", "0.75", "0.99")


def column_card(column: ColumnReport) -> Part:
    found = column.statistics
    strings = column.type in ("string", "text")
    kind = column.type if found.shape is None else f"{found.dtype}{list(found.shape)}"
    tokens = found.token_lengths.histogram if found.token_lengths else None
    return card(
        join([column.name, dim(kind)], " "),
        _main_chart(column),
        _chart({"bin.c0": tokens}, column, term("token_lengths")) if tokens else None,
        facts(_statistics(found, _FIRST, " length" * strings)),
        folded(dim("More statistics"), facts([*_statistics(found, _MORE, ""), *_others(found)])),
        note("Personal data, whose values are withheld.") if column.withheld else None,
    )


def _main_chart(column: ColumnReport) -> Part:
    found = column.statistics
    if column.type == "string" and found.categorical_count:
        return _categories(column.name, sorted(found.categorical_count.values(), reverse=True))
    title = "Length in characters" if column.type in ("string", "text") else None
    return _chart({"bin.c0": found.histogram}, column, title) if found.histogram else None


def _categories(name: str, counts: list[int]) -> Part:
    across = Axis(
        0, min(len(counts), _CATEGORIES), title=term("categorical_count", "The commonest categories, unnamed")
    )
    plot = Plot(f"Categories of {name}", across, Axis(0, counts[0]), height=80)
    for place, count in enumerate(counts[:_CATEGORIES]):
        plot.box((place + 0.1, place + 0.9), (0, count), "bin.c2", count_of(count, "value"))
    return plot.draw()


def drift_card(drift: Drift, column: ColumnReport) -> Part:
    found = column.statistics
    now = found.token_lengths.histogram if drift.basis == "tokens" and found.token_lengths else found.histogram
    if not drift.base_histogram or not now:
        return None
    title = {"tokens": term("token_lengths"), "lengths": "Length in characters"}.get(drift.basis or "")
    chart = _chart({"bin.sheer.c0": drift.base_histogram, "bin.sheer.c1": now}, column, title)
    return card(
        join([column.name, badge(drift.verdict)], " "), legend(swatch("c0", "before"), swatch("c1", "now")), chart
    )


def _statistics(found: Statistics, names: tuple[str, ...], suffix: str) -> Iterator[tuple[Part, Part]]:
    for name in names:
        entry, value = CATALOG[name], getattr(found, name)
        if value is not None:
            text = (
                share_text(value)
                if entry.unit == "share"
                else quantity(value, "dB")
                if entry.unit == "dB"
                else value_text(value)
            )
            yield term(name, entry.title + suffix * (not entry.unit)), text


def _others(found: Statistics) -> Iterator[tuple[Part, Part]]:
    for share in _QUANTILES if found.quantiles else ():
        yield term("quantiles", f"Percentile {float(share) * 100:g}"), value_text((found.quantiles or {})[share])
    if channels := found.channel_ranges:
        yield term("channel_ranges"), f"{value_text(channels.narrowest)} to {value_text(channels.widest)}"
    yield term("entity_counts"), ", ".join(f"{name} {n:,}" for name, n in (found.entity_counts or {}).items() if n)


def _chart(histograms: Mapping[str, Bins], column: ColumnReport, title: Part) -> Part:
    """Heights are densities, so that histograms with other bins and other counts can lie over each other."""
    low = min(bins.bin_edges[0] for bins in histograms.values())
    high = max(bins.bin_edges[-1] for bins in histograms.values())
    write = (lambda edge: iso_time(edge)[:10]) if column.type == "datetime" else value_text
    if column.type == "datetime":
        ticks = {low: write(low), high: write(high)}
    else:
        whole = all(isinstance(edge, int) for bins in histograms.values() for edge in bins.bin_edges)
        ticks = labelled(
            round_numbers(low, high, 3, whole), lambda x, n: f"{x:.{n}g}" if abs(x) >= 1e7 else number(x, n)
        )
    across = Axis(low, high, ticks, title)
    bars = []
    for style, bins in histograms.items():
        for (left, right), count in zip(pairwise(bins.bin_edges), bins.bin_counts, strict=True):
            width = max(across.at(right) - across.at(left), 2)
            if count:
                tip = f"{write(left)} to {write(right)}\n{count_of(count, 'value')}"
                bars.append((across.at(left), width, count / sum(bins.bin_counts) / width, style, tip))
    placed = Axis(0, 100, {across.at(value): text for value, text in ticks.items()}, title)
    plot = Plot(f"Histogram of {column.name}", placed, Axis(0, max(bar[2] for bar in bars)), height=80)
    for start, width, density, style, tip in bars:
        plot.box((min(start, 100 - width), start + width), (0, density), style, tip)
    return plot.draw()
