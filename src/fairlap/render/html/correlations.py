"""The correlation matrix, as a heat map."""

from collections.abc import Iterator

from fairlap.datasets.report import DataReport
from fairlap.datasets.stored import Matrix
from fairlap.render.html.markup import (
    Cells,
    Figure,
    Part,
    Section,
    card,
    columns,
    join,
    legend,
    note,
    swatch,
    table,
    tag,
    term,
)
from fairlap.render.html.plot import hint

_COLUMNS = 30
_NUMBERED = 14  # Up to this many columns, the cells are large enough for their numbers.
_LETTERS, _LETTER_WIDTH = 22, 6.4


def correlations_section(report: DataReport) -> Section | None:
    matrix = report.global_.correlation_matrix or []
    others = [[abs(x) for j, x in enumerate(row) if j != i and x is not None] for i, row in enumerate(matrix)]
    paired = [index for index, found in enumerate(others) if found]
    if not paired:
        return None
    shown = sorted(sorted(paired, key=lambda index: -max(others[index]))[:_COLUMNS])
    cut = f"These are the {_COLUMNS} of {len(paired):,} columns with the strongest correlations." * (
        len(paired) > _COLUMNS
    )
    keys = legend(swatch("c0", "rise together"), swatch("c1", "one falls as the other rises"))
    names = {index: report.columns[index].name for index in shown}
    chart = card(term("correlation_matrix"), keys, tag("div.scroll", _heat_map(matrix, names)), note(cut))
    rows: Iterator[Cells] = (
        [join(pair.columns, " and "), Figure(f"{pair.correlation:+.2f}")] for pair in report.strong_correlations
    )
    strongest = card("The strongest", table(["Columns", term("correlation_matrix")], rows))
    return Section("Correlations", [columns(chart, strongest, style="uneven")])


def _heat_map(matrix: Matrix, names: dict[int, str]) -> Part:
    side = 36 if len(names) <= _NUMBERED else 16
    labels = [name if len(name) <= _LETTERS else f"{name[: _LETTERS - 1]}…" for name in names.values()]
    margin = round(_LETTER_WIDTH * max(map(len, labels))) + 10
    marks = []
    for row, (index, label) in enumerate(zip(names, labels, strict=True)):
        middle = margin + side * row + side // 2
        marks.append(tag("text.end", label, x=margin - 6, y=middle))
        marks.append(tag("text", label, transform=f"translate({middle} {margin - 6}) rotate(-90)"))
        for place, other in enumerate(names):
            if (value := matrix[index][other]) is None:
                continue
            x, y = margin + side * place, margin + side * row
            tip = hint(f"{value:+.2f}\n{names[index]} and {names[other]}")
            style, strength = "c0" if value > 0 else "c1", f"{0.04 + 0.66 * abs(value):.2f}"
            marks.append(tag(f"rect.{style}", tip, x=x, y=y, width=side - 1, height=side - 1, fill_opacity=strength))
            if len(names) <= _NUMBERED:
                marks.append(tag("text.value", f"{value:.2f}", x=x + side // 2, y=middle))
    size = margin + side * len(names)
    return tag("svg.matrix", *marks, width=size, height=size, role="img", aria_label="The correlation matrix")
