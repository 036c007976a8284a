"""The page of a data profile. Pages get passed around, so it quotes no cell: no sample, category or word."""

from collections.abc import Sequence

from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import count_of, quantity
from fairlap.datasets.report import Against, ColumnReport, DataReport, Drift
from fairlap.render.data import about_drift, shape_text, share_text, value_text
from fairlap.render.html.answer import warnings
from fairlap.render.html.correlations import correlations_section
from fairlap.render.html.distributions import column_card, drift_card
from fairlap.render.html.markup import (
    Cells,
    Figure,
    Page,
    Part,
    Section,
    badge,
    card,
    columns,
    dim,
    facts,
    join,
    note,
    table,
    tag,
    term,
    tiles,
)
from fairlap.render.html.plot import spark

_ROWS, _CARDS, _DRIFT_CARDS = 2000, 60, 12
_TOTALS = ("row_count", "column_count", "duplicate_row_count", "row_has_null_ratio", "empty_line_count", "memory_size")
_SQNR = {
    "sqnr_int8": "int8",
    "sqnr_int8_per_channel": "by channel",
    "sqnr_int4": "int4",
    "sqnr_int4_per_channel": "by channel",
}


def data_page(report: DataReport) -> Page:
    found = report.global_
    noun = "tensor" if report.kind == "tensors" else "column"
    totals: list[tuple[Part, Part, Part]] = [
        (term(name), quantity(value, CATALOG[name].unit), None)
        for name in _TOTALS
        if (value := getattr(found, name)) is not None and report.kind != "tensors"
    ]
    listing = (_tensors if report.kind == "tensors" else _columns)(report.columns[:_ROWS])
    cards = [columns(*map(column_card, report.columns[:_CARDS]), style="many"), _rest(report.columns, _CARDS)]
    sections = [
        _drift_section(report, report.against) if report.against else None,
        Section(f"{noun.capitalize()}s", [card(None, listing, _rest(report.columns, _ROWS))])
        if len(report.columns) > 1
        else None,
        correlations_section(report),
        Section("Distributions", cards) if report.columns else None,
    ]
    about = ", ".join(filter(None, [found.file_type, found.encoding]))
    return Page(report.path, _answer(report, noun), about, [tiles(totals), warnings(report.warnings)], sections)


def _answer(report: DataReport, noun: str) -> str:
    found = report.global_
    if against := report.against:
        moved = [drift for drift in against.drift if drift.verdict in ("retyped", "large", "moderate")]
        unclear = sum(drift.verdict == "unclear" for drift in against.drift)
        most = f", {moved[0].name} the most" if len(moved) > 1 else f": {moved[0].name}" if moved else ""
        counts = {"unclear": unclear, "added": len(against.added), "removed": len(against.removed)}
        others = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
        return f"{len(moved):,} of {count_of(len(against.drift), noun)} drifted{most}." + f" {others}." * bool(others)
    if report.kind == "tensors":
        worst = next((each for each in report.columns if each.statistics.quantization_rank), None)
        sentence = f"{count_of(found.column_count, 'tensor')} with {count_of(found.samples_used, 'value')}."
        return sentence + (
            f" {worst.name} would lose the most to quantizing." if worst and found.column_count > 1 else ""
        )
    if report.kind == "text":
        return f"{count_of(found.samples_used, 'line')} of text, in {quantity(found.memory_size or 0, 'bytes')}."
    nulls = f"{share_text(found.row_has_null_ratio)} of the rows have" if found.row_has_null_ratio else "No row has"
    return f"{count_of(found.samples_used, 'row')} of {count_of(found.column_count, 'column')}. {nulls} a null."


def _rest(items: Sequence[object], shown: int) -> Part:
    return (
        note(f"These are the first {shown:,} of {len(items):,}. --json has them all.") if len(items) > shown else None
    )


def _figure(value: float | str | None) -> Figure:
    return Figure(value_text(value), None if isinstance(value, str) else value)


def _bars(column: ColumnReport) -> Part:
    return spark(column.statistics.histogram.bin_counts) if column.statistics.histogram else None


def _columns(listed: Sequence[ColumnReport]) -> Part:
    def row(column: ColumnReport) -> Cells:
        found = column.statistics
        lengths = column.type in ("string", "text")  # Theirs would pass for values here.
        return [
            tag("span.name", column.name),
            join([column.type, dim(found.data_label if column.type == "string" else None)], " "),
            None if lengths else _bars(column),
            Figure(share_text(found.null_ratio or 0), found.null_ratio or 0),
            _figure(found.unique_count),
            *(_figure(None if lengths else getattr(found, name)) for name in ("min", "median", "max", "stddev")),
        ]

    headers = ["Column", term("type", "Type"), term("histogram"), term("null_ratio", "Nulls")]
    headers += [term("unique_count", "Distinct"), *map(term, ("min", "median", "max")), term("stddev", "Deviation")]
    return table(headers, map(row, listed), sortable=True, search="columns", first=20)


def _tensors(listed: Sequence[ColumnReport]) -> Part:
    def row(column: ColumnReport) -> Cells:
        found = column.statistics
        ratios = (getattr(found, name) for name in _SQNR)
        return [
            tag("span.name", column.name, " ", dim(f"{found.dtype} {shape_text(found)}")),
            _bars(column),
            *(Figure(None if ratio is None else quantity(ratio, "dB"), ratio) for ratio in ratios),
            _figure(found.min),
            _figure(found.max),
            Figure((found.sparsity and share_text(found.sparsity)) or None, found.sparsity),
        ]

    headers = [
        "Tensor",
        term("histogram"),
        *(term(*each) for each in _SQNR.items()),
        *map(term, ("min", "max", "sparsity")),
    ]
    return table(headers, map(row, listed), sortable=True, search="tensors", first=20)


def _drift_section(report: DataReport, against: Against) -> Section:
    def row(drift: Drift) -> Cells:
        index = None if drift.psi is None else f"{'≈' * drift.approximate}{drift.psi:.2f}"
        return [tag("span.name", drift.name), badge(drift.verdict), Figure(index, drift.psi), about_drift(drift)]

    by_name = {column.name: column for column in report.columns}
    headers = ["Name", "Drift", term("psi", "PSI"), "What moved"]
    listing = table(headers, map(row, against.drift[:_ROWS]), sortable=True, search="names")
    names = facts([("Added", ", ".join(against.added)), ("Removed", ", ".join(against.removed))])
    estimated = "≈ is estimated from a saved profile's quantiles." * any(drift.approximate for drift in against.drift)
    moved = [drift for drift in against.drift if drift.verdict != "small"][:_DRIFT_CARDS]
    cards = columns(*(drift_card(drift, by_name[drift.name]) for drift in moved), style="many")
    parts = [card(None, listing, _rest(against.drift, _ROWS), note(estimated), names), cards]
    return Section("Drift", parts, f"since {against.path}, largest first")
