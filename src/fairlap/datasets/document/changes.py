"""What changed since the baseline: each column's drift, and the columns that came or went."""

from collections.abc import Iterator, Sequence

from fairlap.catalog.units import count_of
from fairlap.datasets.analysis.reporting import first_few
from fairlap.datasets.document.histograms import IN_CHARACTERS, histogram_chart
from fairlap.datasets.document.words import long_table, statistic_text, value_text
from fairlap.datasets.report import Against, ColumnReport, Drift
from fairlap.view import document as doc
from fairlap.view.document import Badge, Extra, Figure, Term, Text, dim, named

_CARDS = 12
_NAMES_IN_TEXT = 10
# The statistics that tell most about a drift, by what it was judged on, with the word for each.
_TELLING: dict[str | None, dict[str, str]] = {
    "values": {"median": "median", "stddev": "deviation"},
    "lengths": {"median": "median length"},
    "tokens": {"token_lengths.median": "median tokens"},
}
_MISSING_VALUES = {"null_ratio": "nulls", "num_nans": "NaNs", "num_infinities": "infinities"}
_APPROXIMATE = "≈ is estimated from a saved profile's quantiles."
_UNCLEAR = "Unclear: there are too few values to tell it from chance, or a record keeps too little of them."


def drift_answer(against: Against, noun: str) -> str:
    """Returns the sentences that say how many columns or tensors drifted, and which drifted most."""
    moved = [drift.name for drift in against.drift if drift.verdict not in ("unclear", "small")]
    most = "" if not moved else f": {moved[0]}" if len(moved) == 1 else f", {moved[0]} the most"
    unclear = sum(drift.verdict == "unclear" for drift in against.drift)
    counts = {"unclear": unclear, "added": len(against.added), "removed": len(against.removed)}
    others = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
    answer = f"{len(moved):,} of {count_of(len(against.drift), noun)} drifted{most}."
    return f"{answer} {others}." if others else answer


def drift_section(against: Against, columns: Sequence[ColumnReport]) -> doc.Section:
    """Returns a table of each column's drift, with histograms of those that moved most."""
    unpaired = {"Added": against.added, "Removed": against.removed}
    whole_lists = [(title, ", ".join(names)) for title, names in unpaired.items() if len(names) > _NAMES_IN_TEXT]
    blocks = [
        long_table(["Name", Term("psi", "PSI"), "Drift", "What moved"], against.drift, _row, "names"),
        doc.note(_APPROXIMATE) if any(drift.approximate for drift in against.drift) else None,
        doc.note(_UNCLEAR) if any(drift.verdict == "unclear" for drift in against.drift) else None,
        doc.Facts((title, first_few(names, _NAMES_IN_TEXT)) for title, names in unpaired.items()),
        Extra(doc.Fold(dim("All their names"), doc.Facts(whole_lists))),
    ]
    cards = Extra(doc.Columns(_cards(against, columns), "many"))
    return doc.Section("Drift", [doc.Card(None, blocks), cards], f"since {against.path}, largest first")


def _row(drift: Drift) -> list[Text]:
    index = None if drift.psi is None else f"{'≈' if drift.approximate else ''}{drift.psi:.2f}"
    return [named(drift.name), Figure(index, drift.psi), Badge(drift.verdict), ", ".join(_what_moved(drift))]


def _what_moved(drift: Drift) -> Iterator[str]:
    kind = drift.changes.get("type")
    titles = {"mean": "share true"} if kind and kind.new == "bool" else _TELLING.get(drift.basis, {})
    for name, title in (titles | {"type": "type"} | _MISSING_VALUES).items():
        if change := drift.changes.get(name):
            # A column of integers has no count of infinities, because it has none of them.
            old, new = (
                statistic_text(name, side or 0) if name in _MISSING_VALUES else value_text(side) or "none"
                for side in (change.base, change.new)
            )
            # Two numbers have no difference in the report if a record rounded either of them.
            rounded = change.difference is None and {type(change.base), type(change.new)} <= {int, float}
            if old != new:
                yield f"{title} {'about ' if rounded else ''}{old} → {new}"
    if drift.new_categories or drift.lost_categories:
        yield f"categories: {drift.new_categories:,} new, {drift.lost_categories:,} lost"


def _cards(against: Against, columns: Sequence[ColumnReport]) -> Iterator[doc.Card]:
    by_name = {column.name: column for column in columns}
    for drift in [drift for drift in against.drift if drift.verdict != "small" and drift.base_histogram][:_CARDS]:
        column = by_name[drift.name]
        tokens = column.statistics.token_lengths if drift.basis == "tokens" else None
        caption = Term("token_lengths") if tokens else IN_CHARACTERS if drift.basis == "lengths" else None
        maximum = drift.changes.get("token_lengths.max" if tokens else "max")
        chart = histogram_chart(
            column, tokens or column.statistics, caption, drift.base_histogram, maximum and maximum.base
        )
        yield doc.Card([column.name, " ", Badge(drift.verdict)], chart)
