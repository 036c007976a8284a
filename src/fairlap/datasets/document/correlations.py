"""Which columns go together: the strongest pairs, and the matrix as a heat map."""

from collections.abc import Iterator

from fairlap.datasets.report import DataReport
from fairlap.view.charts import HeatMap
from fairlap.view.document import Card, Chart, Columns, Extra, Figure, Key, Section, Table, Term

_COLUMNS = 30


def correlations_section(report: DataReport) -> Section:
    """Returns the section, which is empty if no two columns have a correlation."""
    rows = [(" and ".join(pair.columns), Figure(f"{pair.correlation:+.2f}")) for pair in report.strong_correlations]
    strongest = Card(None, Table(["The strongest", Term("correlation_matrix")], rows))
    return Section("Correlations", Columns([Extra(_heat_map(report)), strongest], "uneven"))


def _heat_map(report: DataReport) -> Iterator[Card]:
    matrix = report.global_.correlation_matrix or []
    strengths = {
        index: max(others)
        for index, row in enumerate(matrix)
        if (others := [abs(value) for other, value in enumerate(row) if other != index and value is not None])
    }
    if shown := sorted(sorted(strengths, key=lambda index: -strengths[index])[:_COLUMNS]):
        names = [report.columns[index].name for index in shown]
        heat_map = HeatMap("The correlation matrix", names, [[matrix[i][j] for j in shown] for i in shown])
        legend = [Key("c0", "rise together"), Key("c1", "one falls as the other rises")]
        cut = f"These are the {_COLUMNS} of {len(strengths):,} columns with the strongest correlations."
        yield Card(Term("correlation_matrix"), Chart(heat_map, legend, cut if len(strengths) > _COLUMNS else None))
