"""How a data report writes its values, and how it shortens its long lists."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import number, quantity
from fairlap.datasets.report import ColumnReport, Statistics
from fairlap.datasets.stored import Number
from fairlap.view.document import Blocks, Private, Table, Text, note

Item = TypeVar("Item")
_TEXT_ROWS, _PAGE_ROWS = 25, 2000
_QUOTED_LENGTH = 24


def value_text(value: Number | str | None) -> str:
    """Returns a value of the data, which is empty for None. A whole number keeps all its digits unless it is huge."""
    if value is None or isinstance(value, str):
        return value or ""
    if abs(value) >= 1e8:
        return f"{value:.3g}"
    return f"{value:,.0f}" if value == int(value) else number(value)


def estimate_text(column: ColumnReport, value: Number | str | None) -> str:
    """Returns a median, mean or deviation of the column, marked with ≈ if its record rounded it."""
    return f"≈{value_text(value)}" if column.rounded and value is not None else value_text(value)


def share_text(share: float) -> str:
    """Returns a share as a percentage."""
    return quantity(share, "share") if share else "0%"


def statistic_text(name: str, value: Number | str) -> str:
    """Returns a statistic's value in the unit that the catalog gives it."""
    unit = CATALOG[name].unit
    if not unit or isinstance(value, str):
        return value_text(value)
    return share_text(value) if unit == "share" else quantity(value, unit)


def shape_text(statistics: Statistics) -> str:
    """Returns a tensor's shape, such as "3×4"."""
    return "×".join(map(str, statistics.shape or ())) or "scalar"


def commonest(counts: dict[str, int], most: int) -> Private:
    """Returns the first few categories or words, each with its count."""
    shown = [
        f"{name[:_QUOTED_LENGTH]}{'…' if len(name) > _QUOTED_LENGTH else ''} ({count:,})"
        for name, count in list(counts.items())[:most]
    ]
    return Private(", ".join([*shown, "…"] if len(counts) > most else shown))


def long_table(
    headers: Sequence[Text], items: Sequence[Item], row: Callable[[Item], Sequence[Text]], plural: str
) -> Blocks:
    """Returns a table with a row for each item, up to as many as a page can hold."""
    table = Table(headers, map(row, items[:_PAGE_ROWS]), _TEXT_ROWS, sortable=True, search=plural)
    return [table, left_out(items, _PAGE_ROWS)]


def left_out(items: Sequence[object], shown: int) -> Blocks:
    """Returns a note that counts the items past those shown, if there are any."""
    return note(f"Another {len(items) - shown:,} are left to --json.") if len(items) > shown else None
