"""Lays out a data report: the answer here, and each section in a module of its own.

`listings` has a row for each column or tensor, `cards` all about one of them, `correlations` the matrix, and `changes`
the drift since a baseline. They share `histograms` and `words`. Pages get passed around, so whatever quotes a category
or a word is `Private`. Charts are made by generators, which don't run for text.
"""

from collections.abc import Iterator

from fairlap.catalog.units import count_of, quantity
from fairlap.datasets.document.cards import distributions_section
from fairlap.datasets.document.changes import drift_answer, drift_section
from fairlap.datasets.document.correlations import correlations_section
from fairlap.datasets.document.listings import columns_section, tensors_section
from fairlap.datasets.document.words import share_text, statistic_text
from fairlap.datasets.report import DataReport
from fairlap.view.document import Blocks, Document, Extra, Paragraph, Term, Tile, Tiles, joined

_TOTALS = ("row_count", "column_count", "duplicate_row_count", "row_has_null_ratio", "empty_line_count", "memory_size")


def data_document(report: DataReport) -> Document:
    """Returns the report laid out. With a baseline, text shows only the drift."""
    totals, against = report.global_, report.against
    tiles = (
        Tile(Term(name), statistic_text(name, value))
        for name in _TOTALS
        if (value := getattr(totals, name)) is not None
    )
    noun = "tensor" if report.kind == "tensors" else "column"
    return Document(
        report.path,
        drift_answer(against, noun) if against else _summary(report),
        about=joined([totals.file_type, totals.encoding], ", "),
        lead=[
            Paragraph(_summary(report)) if against else None,
            None if report.kind == "tensors" else Extra(Tiles(tiles)),
        ],
        warnings=report.warnings,
        sections=[drift_section(against, report.columns), Extra(_sections(report))] if against else _sections(report),
        origin=[("Record", path) for path in report.records],
    )


def _sections(report: DataReport) -> Iterator[Blocks]:
    if len(report.columns) > 1:
        yield (tensors_section if report.kind == "tensors" else columns_section)(report.columns)
        yield correlations_section(report)
    yield distributions_section(report.columns)


def _summary(report: DataReport) -> str:
    totals, first = report.global_, report.columns[0]
    if report.kind == "tensors":
        size = f"{count_of(totals.column_count, 'tensor')} with {count_of(totals.samples_used, 'value')}."
        ranked = first.statistics.quantization_rank and totals.column_count > 1
        return f"{size} {first.name} would lose the most to quantizing." if ranked else size
    if report.kind == "text":
        size = f"{count_of(totals.samples_used, 'line')} of text in {quantity(totals.memory_size or 0, 'bytes')}"
        return f"{size}, {totals.empty_line_count:,} of them empty."
    size = f"{count_of(totals.samples_used, 'row')} of {count_of(totals.column_count, 'column')}"
    nulls = f"{share_text(totals.row_has_null_ratio)} of the rows have" if totals.row_has_null_ratio else "No row has"
    return f"{size}, with {count_of(totals.duplicate_row_count or 0, 'duplicate')}. {nulls} a null."
