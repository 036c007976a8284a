"""A data profile in the terminal: a line for each column, or all about a lone one."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import count_of, number, quantity
from fairlap.datasets.report import Against, ColumnReport, DataReport, Distribution, Drift, Statistics
from fairlap.datasets.stored import Bins
from fairlap.render.terminal import render_warnings, spaced
from fairlap.render.text import cell, indented, sparkline, table
from fairlap.view.escaping import plain

Item = TypeVar("Item")
_MAX_ROWS = 25
_MAX_WARNINGS = 10
_NUMERIC = ("int", "float")
_STYLES = {"retyped": "red", "large": "red", "moderate": "yellow", "unclear": "dim", "small": "green"}
_DETAILS = (
    "null_count", "unique_count", "sum", "skewness", "kurtosis", "num_nans", "num_infinities", "num_subnormals",
    "sparsity", "sqnr_int8", "sqnr_int8_per_channel", "sqnr_int4", "sqnr_int4_per_channel", "total_words",
)  # fmt: skip


def render_data(report: DataReport) -> RenderableType:
    sections = [Group(*_heading(report))]
    if report.against:
        sections.append(Group(*_against(report.against)))
    elif len(report.columns) == 1:
        sections.append(Group(indented(_details(report.columns[0]))))
    elif report.kind == "tensors":
        sections += _tensors(report.columns)
    else:
        sections += _columns(report)
    if report.warnings:
        shown = report.warnings[:_MAX_WARNINGS]
        sections.append(Group(*render_warnings(shown), *_rest(report.warnings, _MAX_WARNINGS)))
    if report.records:
        sections.append(Group(Text(plain(f"Record: {report.records[0]}"), "dim", overflow="ignore", no_wrap=True)))
    return spaced(sections)


def _heading(report: DataReport) -> Iterator[RenderableType]:
    found = report.global_
    yield Text.assemble(
        cell(report.path, "bold"), cell("  " + ", ".join(filter(None, [found.file_type, found.encoding])), "dim")
    )
    if report.kind == "tensors":
        facts = [count_of(found.column_count, "tensor"), count_of(found.samples_used, "value")]
    elif report.kind == "text":
        facts = [count_of(found.samples_used, "line"), f"{found.empty_line_count:,} empty"]
        facts.append(quantity(found.memory_size or 0, "bytes"))
    else:
        facts = [count_of(found.samples_used, "row"), count_of(found.column_count, "column")]
        facts += [count_of(found.duplicate_row_count or 0, "duplicate row")]
        facts += [f"{share_text(found.row_has_null_ratio or 0)} of rows with a null"]
    yield indented(cell(", ".join(facts)))


def _listing(
    headers: Sequence[str], right: Sequence[int], items: list[Item], row: Callable[[Item], list[Text]]
) -> Group:
    rows = table(*headers, right=right)
    for index in right:  # Only names and remarks may fold.
        rows.columns[index].no_wrap = True
    for item in items[:_MAX_ROWS]:
        rows.add_row(*row(item))
    return Group(indented(rows), *_rest(items, _MAX_ROWS))


def _rest(items: Sequence[object], shown: int) -> list[RenderableType]:
    return [indented(cell(f"and {len(items) - shown:,} more: see --json", "dim"))] if len(items) > shown else []


def _columns(report: DataReport) -> list[Group]:
    def numbers(column: ColumnReport) -> list[Text]:
        found = column.statistics
        texts = map(value_text, (found.min, found.median, found.max, found.stddev))
        values = (f"≈{text}" if text and column.rounded else text for text in texts)
        return [cell(column.name), _nulls(found), *map(cell, values), _bars(found.histogram)]

    def others(column: ColumnReport) -> list[Text]:
        found = column.statistics
        kind = found.data_label if found.data_label and column.type == "string" else column.type
        return [cell(column.name), cell(kind), _nulls(found), cell(f"{found.unique_count:,}"), cell(_gist(column))]

    sections = []
    if numeric := [column for column in report.columns if column.type in _NUMERIC]:
        sections.append(_listing(("", "nulls", "min", "median", "max", "stddev", ""), range(1, 7), numeric, numbers))
    if rest := [column for column in report.columns if column.type not in _NUMERIC]:
        sections.append(_listing(("", "type", "nulls", "distinct", ""), (2, 3), rest, others))
    if pairs := [f"{' and '.join(pair.columns)} {pair.correlation:+.2f}" for pair in report.strong_correlations]:
        sections.append(Group(indented(cell(f"Correlated: {'; '.join(pairs)}"))))
    return sections


def _gist(column: ColumnReport) -> str:
    found = column.statistics
    if column.withheld:
        return "withheld"
    if found.min is None:
        return "not in the record" if column.rounded and found.unique_count else ""
    if column.type == "datetime":
        return f"{found.min} to {found.max}"
    if found.categorical_count and found.unique_ratio != 1 and column.type != "text":
        return _commonest(found.categorical_count, 3)
    if column.type == "bool":
        return f"{share_text(found.mean or 0)} true"
    lengths, unit = (found.token_lengths, "tokens") if found.token_lengths else (found, "characters")
    return f"{value_text(lengths.min)} to {value_text(lengths.max)} {unit}, median {value_text(lengths.median)}"


def _tensors(columns: list[ColumnReport]) -> list[Group]:
    def ranked(column: ColumnReport) -> list[Text]:
        found = column.statistics
        ratios = (found.sqnr_int8, found.sqnr_int8_per_channel, found.sqnr_int4, found.sqnr_int4_per_channel)
        shown = ["" if ratio is None else f"{ratio:.0f}" for ratio in ratios]
        return [cell(column.name), cell(shape_text(found)), *map(cell, shown), _bars(found.histogram)]

    def other(column: ColumnReport) -> list[Text]:
        found = column.statistics
        facts = (column.name, shape_text(found), found.dtype, value_text(found.min), value_text(found.max))
        return [*map(cell, facts), _bars(found.histogram)]

    sections = []
    if lossy := [column for column in columns if column.statistics.quantization_rank]:
        title = "Worst to quantize first: dB kept, with one scale or one for each channel (/ch)"
        headers = ("", "shape", "int8", "/ch", "int4", "/ch", "")
        sections.append(Group(cell(title), _listing(headers, range(1, 7), lossy, ranked)))
    if rest := [column for column in columns if not column.statistics.quantization_rank]:
        listing = _listing(("", "shape", "type", "min", "max", ""), range(1, 6), rest, other)
        sections.append(Group(cell("Integers, and others that would lose nothing"), listing))
    return sections


def _details(column: ColumnReport) -> Table:
    found, rows = column.statistics, table("", "")
    kind = f"{found.dtype}{list(found.shape)}" if found.shape is not None else column.type
    rows.add_row(cell(column.name, "bold"), cell(", ".join(filter(None, [kind, found.data_label]))))
    if column.type in _NUMERIC:
        _add_spread(rows, "Values", found)
    else:
        if column.type != "text":
            rows.add_row("Values", cell(_gist(column)))
        if column.type in ("string", "text"):
            _add_spread(rows, "Characters", found)
        if found.token_lengths:
            _add_spread(rows, "Tokens", found.token_lengths)
    for name in _DETAILS:
        if (value := getattr(found, name)) and (column.type in _NUMERIC or CATALOG[name].unit == "count"):
            written = {"share": share_text, "dB": "{:.1f} dB".format}.get(CATALOG[name].unit, value_text)
            rows.add_row(cell(CATALOG[name].title), cell(written(value)))
    if channels := found.channel_ranges:
        ranges = f"{value_text(channels.narrowest)} to {value_text(channels.widest)} wide, on axis {channels.axis}"
        rows.add_row(cell(CATALOG["channel_ranges"].title), cell(ranges))
    for name, counts in (("words", found.word_count), ("entity_counts", found.entity_counts)):
        if counts:
            rows.add_row(cell(CATALOG[name].title), cell(_commonest(counts, 8)))
    return rows


def _add_spread(rows: Table, title: str, found: Distribution) -> None:
    if not found.quantiles and found.mean is not None:
        rows.add_row(title, f"mean about {value_text(found.mean)}, stddev about {value_text(found.stddev)}")
    if found.histogram and found.quantiles:
        bars = cell(sparkline(found.histogram.bin_counts), "cyan")
        rows.add_row(title, Text.assemble(f"{value_text(found.min)} ", bars, f" {value_text(found.max)}"))
        points = {"p1": found.quantiles["0.01"], "median": found.median, "p99": found.quantiles["0.99"]}
        for facts in (points, {"mean": found.mean, "stddev": found.stddev}):
            rows.add_row("", ", ".join(f"{name} {value_text(x)}" for name, x in facts.items() if x is not None))


def _against(against: Against) -> Iterator[RenderableType]:
    def row(drift: Drift) -> list[Text]:
        index = "" if drift.psi is None else f"{'≈' * drift.approximate}{drift.psi:.2f}"
        return [cell(drift.name), cell(index), cell(drift.verdict, _STYLES[drift.verdict]), cell(about_drift(drift))]

    yield Text.assemble("Since ", cell(against.path, "bold"), ", largest drift first")
    yield _listing(("", "psi", "drift", ""), (1, 2), against.drift, row)
    for title, names in (("Added", against.added), ("Removed", against.removed)):
        if names:
            more = f" and {len(names) - 10:,} more" * (len(names) > 10)
            yield indented(cell(f"{title}: {', '.join(names[:10])}{more}"))
    if any(drift.approximate for drift in against.drift):
        yield indented(cell("≈ is estimated from a saved profile's quantiles.", "dim"))
    if any(drift.verdict == "unclear" for drift in against.drift):
        yield indented(
            cell(
                "Unclear: there are too few values to tell it from chance, or a record keeps too little of them.", "dim"
            )
        )


def about_drift(drift: Drift) -> str:
    """The few changes that tell most."""
    titles = {
        "values": {"median": "median", "stddev": "stddev"},
        "lengths": {"median": "median length"},
        "tokens": {"token_lengths.median": "median tokens"},
    }.get(drift.basis or "", {})
    if drift.changes["type"].new == "bool":
        titles = {"mean": "share true"}
    titles |= {"type": "type", "null_ratio": "nulls", "num_nans": "NaNs", "num_infinities": "infinities"}
    facts = []
    for name, title in titles.items():
        if change := drift.changes.get(name):
            sides = (change.base, change.new)
            old, now = (share_text(float(x or 0)) if name == "null_ratio" else value_text(x) or "none" for x in sides)
            facts += [f"{title} {old} → {now}"] if old != now and (change.base or change.new) else []
    if drift.new_categories or drift.lost_categories:
        facts.append(f"categories: {drift.new_categories:,} new, {drift.lost_categories:,} lost")
    return ", ".join(facts)


def value_text(value: float | str | None) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if abs(value) >= 1e8:
        return f"{value:.3g}"
    return f"{value:,.0f}" if value == int(value) else number(value)


def share_text(share: float) -> str:
    return quantity(share, "share") if share else "0%"


def _nulls(found: Statistics) -> Text:
    return cell(share_text(found.null_ratio) if found.null_ratio else "")


def shape_text(found: Statistics) -> str:
    return "×".join(map(str, found.shape or ())) or "scalar"


def _bars(histogram: Bins | None) -> Text:
    """Ten wide: neighbouring bins share a bar where there are more."""
    counts = histogram.bin_counts if histogram else []
    step = 2 if len(counts) > 10 else 1
    bars = sparkline([sum(counts[start : start + step]) for start in range(0, len(counts), step)])
    return Text(bars.ljust(10), "cyan", justify="left")


def _commonest(counts: dict[str, int], most: int) -> str:
    shown = [f"{name[:24]}{'…' * (len(name) > 24)} ({count:,})" for name, count in list(counts.items())[:most]]
    return ", ".join(shown + ["…"] * (len(counts) > most))
