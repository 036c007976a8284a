"""The profile of one column of a table."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from fairlap.datasets.definitions import PERSONAL
from fairlap.datasets.measuring import text
from fairlap.datasets.measuring.column_types import TypedColumn
from fairlap.datasets.measuring.labels import redacted
from fairlap.datasets.stats.describe import Array, describe, sort_finite
from fairlap.datasets.stored import NUMERIC, Column, Numbers, Precision, QuotedValues, digest, iso_time
from fairlap.formats.tables.numbers import significant_digits

MAX_CATEGORIES = 10_000
_NULL_ROWS = 100
_SAMPLES = 5
_QUOTED_LENGTH = 200
_DATE_NAME = re.compile(r"(?i:(\b|_)(date(time)?|day|datum|dob|fecha)(\b|_|\d)|[_ ](at|on)$)|[a-z](Date|At\b|On\b)")


def profile_column(
    name: str, typed: TypedColumn, baseline: Column | None, tokenizer: Any, show_personal: bool
) -> Column:
    """Returns the column's summary, and adds its doubts to the notes of `typed`."""
    values = typed.values
    column = Column(
        name=name,
        type=typed.type,
        size=len(typed.missing),
        unique_count=0,
        type_counts=typed.type_counts,
        label_counts=typed.label_counts,
        label=typed.label,
        formats=typed.formats,
    )
    _add_nulls(column, typed)
    if not len(values):
        return column
    strings = values.dtype == pl.String
    ordered, _, column.num_infinities = sort_finite((values.str.len_chars() if strings else values).to_numpy())
    column.numbers, distinct = describe(ordered, baseline.numbers if baseline else None)
    column.unique_count = values.n_unique() if strings or column.num_infinities else distinct
    column.order = _order(values)
    if typed.written is not None:
        column.precision = _precision(typed.written)
    if strings and tokenizer and not typed.label:
        column.tokens = _described(text.token_lengths(values, tokenizer), baseline.tokens if baseline else None)

    categorical = column.unique_count <= 10 or column.unique_count <= 0.2 * len(values)
    tally = None
    if categorical or (strings and column.unique_count <= MAX_CATEGORIES):
        tally = values.alias("value").value_counts()
    if categorical and tally is not None:
        shares = tally["count"].to_numpy() / len(values)
        column.gini_impurity = float(np.sort(shares * (1 - shares)).sum())  # Sorted, to be repeatable.
    typed.notes += _doubts(column, tally if categorical else None)
    if show_personal or typed.label not in PERSONAL:
        _add_values(column, values, tally, show_personal)
    return column


def _doubts(column: Column, categories: pl.DataFrame | None) -> Iterator[tuple[str, str]]:
    if column.type == "string" and categories is not None:
        bare = categories["value"].str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")
        if alike := len(bare) - bare.n_unique():
            yield "similar-categories", f"has {alike:,} value(s) that differ from another only in case or form."
    if column.numbers and column.type in NUMERIC:
        low, high = column.numbers.percentiles[::100]
        named = _DATE_NAME.search(column.name) and low >= 20_000 and high <= 60_000  # 1954 to 2064
        # Whatever its name, few other quantities stay between the days of 2010 and 2035.
        if named or (column.unique_count >= 5 and low >= 40_179 and high < 49_310):
            yield "serial-dates", "holds numbers that may be a spreadsheet's count of days."


def _described(values: Array, baseline: Numbers | None = None) -> Numbers | None:
    return describe(sort_finite(values)[0], baseline)[0]


def _add_nulls(column: Column, typed: TypedColumn) -> None:
    if len(typed.nulls):
        rows = typed.missing.arg_true()
        for spelling in sorted(typed.nulls.unique()):
            these = rows.filter(typed.nulls == spelling)
            column.null_counts[spelling] = len(these)
            column.null_rows[spelling] = these[:_NULL_ROWS].to_list()


def _order(values: pl.Series) -> str:
    rising, falling = values.is_sorted(), values.is_sorted(descending=True)
    return "constant value" if rising and falling else "ascending" if rising else "descending" if falling else "random"


def _precision(written: pl.Series) -> Precision | None:
    digits = _described(significant_digits(written).to_numpy())
    if not digits:
        return None
    return Precision(
        min=int(digits.percentiles[0]),
        max=int(digits.percentiles[-1]),
        mean=digits.mean,
        var=digits.variance,
        std=digits.stddev,
    )


def _add_values(column: Column, values: pl.Series, tally: pl.DataFrame | None, show_personal: bool) -> None:
    """Adds everything that tells what the values are. Personal data gets none of it."""

    def quoted(some: pl.Series) -> list[str]:
        if column.type == "datetime":
            return [iso_time(micros) for micros in some]
        if column.type == "bool":
            return [str(bool(value)).lower() for value in some]
        if some.dtype != pl.String:
            return [str(value + 0) for value in some]
        texts = some if show_personal else redacted(some)
        return [cell if len(cell) <= _QUOTED_LENGTH else cell[:_QUOTED_LENGTH] + "…" for cell in texts]

    rows = np.linspace(0, len(values) - 1, min(_SAMPLES, len(values))).astype(np.int64)
    column.values = QuotedValues(samples=quoted(values.gather(rows)))
    if tally is not None and tally.height <= MAX_CATEGORIES:
        tally = tally.sort("count", "value", descending=[True, False])
        counts: dict[str, int] = {}
        for name, count in zip(quoted(tally["value"]), tally["count"], strict=True):
            counts[name] = counts.get(name, 0) + count  # Redaction can make two values one.
        column.values.categories = sorted(counts, key=lambda name: -counts[name])
        column.category_counts = {digest(name): counts[name] for name in column.values.categories}
    if column.type == "text":
        column.text, column.values.word_count = text.describe_text(values)
    elif column.type == "string":
        column.vocab = "".join(sorted(text.count_characters(values if tally is None else tally["value"])))
