"""All about one column or tensor: its histogram and its statistics."""

from collections.abc import Iterator, Sequence

from fairlap.catalog.index import CATALOG
from fairlap.datasets.document.histograms import IN_CHARACTERS, categories_chart, histogram_chart
from fairlap.datasets.document.words import commonest, estimate_text, left_out, shape_text, statistic_text, value_text
from fairlap.datasets.report import ColumnReport
from fairlap.datasets.stored import NUMERIC, STRINGS
from fairlap.view.document import Bars, Blocks, Card, Columns, Extra, Facts, Fold, Section, Term, Text, dim, note

Fact = tuple[Text, Text]
_CARDS = 60
_QUOTED = 8
_CENTRE_AND_SPREAD = ("min", "median", "max", "mean", "stddev")
_OF_NUMBERS = (
    "sum", "skewness", "kurtosis", "num_infinities", "num_nans", "num_subnormals", "sparsity",
    "sqnr_int8", "sqnr_int8_per_channel", "sqnr_int4", "sqnr_int4_per_channel",
)  # fmt: skip
_MINOR = (
    "sample_size", "variance", "median_absolute_deviation", "num_zeros", "num_negatives", "order", "gini_impurity",
    "unalikeability",
)  # fmt: skip
_PERCENTILES = {1: True, 25: False, 75: False, 99: True}  # With whether text has room for each.


def distributions_section(columns: Sequence[ColumnReport]) -> Blocks:
    """Returns a card for each of the first columns. Text has room for one only if it is the only column."""
    if len(columns) == 1:
        return Section("Distribution", Columns(_card(columns[0], alone=True), "many"))
    cards = Columns((_card(column, alone=False) for column in columns[:_CARDS]), "many")
    return Extra(Section("Distributions", [cards, left_out(columns, _CARDS)]))


def _card(column: ColumnReport, alone: bool) -> Card:
    found = column.statistics
    kind = column.type if found.shape is None else f"{found.dtype} {shape_text(found)}"
    main, more = list(_main_facts(column)), list(_more_facts(column))
    # Text can't draw the chart, so it gets the histogram as bars.
    bars = [(Term("histogram"), Bars(found.histogram.bin_counts))] if found.histogram else []
    blocks: Blocks = [
        Extra(_charts(column)),
        Facts([*main, *bars, *more]) if alone else [Facts(main), Fold(dim("More statistics"), Facts(more))],
        None if found.sample_size else note("It is empty."),
        note("It holds personal data, whose values are withheld.") if column.withheld else None,
        note("The record has only its counts, and the rounded figures marked ≈.") if column.rounded else None,
    ]
    return Card([column.name, " ", dim(f"({kind})")], blocks)


def _charts(column: ColumnReport) -> Iterator[Blocks]:
    found = column.statistics
    if column.type == "string" and found.categorical_count:
        yield categories_chart(column.name, found.categorical_count.values())
    else:
        yield histogram_chart(column, found, IN_CHARACTERS if column.type in STRINGS else None)
    if found.token_lengths:
        yield histogram_chart(column, found.token_lengths, Term("token_lengths"))


def _main_facts(column: ColumnReport) -> Iterator[Fact]:
    yield from _statistics(column, ("null_count", "unique_count"), in_text=True)
    for name in _CENTRE_AND_SPREAD:
        yield _term(column, name), estimate_text(column, getattr(column.statistics, name))


def _more_facts(column: ColumnReport) -> Iterator[Fact]:
    found = column.statistics
    for percent, in_text in _PERCENTILES.items():
        text = value_text((found.quantiles or {}).get(f"{percent / 100:g}"))
        yield _term(column, "quantiles", f"Percentile {percent}"), text if in_text else Extra(text)
    if tokens := found.token_lengths:
        figures = {"min": tokens.min, "median": tokens.median, "p99": (tokens.quantiles or {}).get("0.99")}
        figures |= {"max": tokens.max, "mean": tokens.mean, "deviation": tokens.stddev}
        known = (f"{name} {estimate_text(column, value)}" for name, value in figures.items() if value is not None)
        yield Term("token_lengths"), ", ".join(known)
    yield from _statistics(column, _OF_NUMBERS, in_text=column.type in NUMERIC)
    yield from _statistics(column, _MINOR, in_text=False)
    yield from _statistics(column, ("data_label", "total_words"), in_text=True)
    if channels := found.channel_ranges:
        widths = f"{value_text(channels.narrowest)} to {value_text(channels.widest)}"
        yield Term("channel_ranges"), f"{widths} wide, on axis {channels.axis}"
    yield Term("entity_counts"), ", ".join(f"{name} {count:,}" for name, count in (found.entity_counts or {}).items())
    if column.type not in (*NUMERIC, "text"):
        yield Term("categorical_count"), commonest(found.categorical_count or {}, _QUOTED)
    yield Term("words"), commonest(found.word_count or {}, _QUOTED)


def _statistics(column: ColumnReport, names: Sequence[str], in_text: bool) -> Iterator[Fact]:
    """Yields those of the statistics that the column has. Text leaves out the ones that are zero."""
    for name in names:
        if (value := getattr(column.statistics, name)) is not None:
            text = statistic_text(name, value)
            yield _term(column, name), text if in_text and value else Extra(text)


def _term(column: ColumnReport, name: str, title: str | None = None) -> Term:
    """Returns a statistic's name, which says so if it is of the lengths of strings."""
    of_lengths = column.type in STRINGS and name in (*_CENTRE_AND_SPREAD, "quantiles", "sum", "variance")
    return Term(name, (title or CATALOG[name].title) + (" length" if of_lengths else ""))
