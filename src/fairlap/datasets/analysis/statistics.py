"""A column's statistics under their public names, with the ratios that follow from its counts."""

from typing import Any

from msgspec.structs import asdict

from fairlap.datasets.definitions import PERSONAL
from fairlap.datasets.report import ColumnReport, Distribution, Statistics
from fairlap.datasets.stored import STRINGS, Column, Numbers, Outline, TextSummary, iso_time

Fields = dict[str, Any]
_AS_STORED = [name for name in Distribution.__struct_fields__ if name in Numbers.__struct_fields__]


def report_column(column: Column) -> ColumnReport:
    """Returns the column's statistics, as far as its profile still holds them."""
    fields = _numbers(column) | (_tensor(column) if column.tensor else _cells(column))
    if column.text:
        fields |= _text(column.text, column)
    finite = column.numbers or column.outline
    count = (finite.count if finite else 0) if column.tensor else column.present
    tokens = column.tokens or column.token_outline
    statistics = Statistics(
        sample_size=column.size,
        unique_count=column.unique_count,
        unique_ratio=column.unique_count / count if count else None,
        token_lengths=Distribution(**_distribution(tokens)) if tokens else None,
        **fields,
    )
    withheld = column.label in PERSONAL and not column.values
    rounded = bool(column.outline)
    return ColumnReport(name=column.name, type=column.type, statistics=statistics, withheld=withheld, rounded=rounded)


def _distribution(numbers: Numbers | Outline) -> Fields:
    if isinstance(numbers, Outline):
        return {"median": numbers.median, "mean": numbers.mean, "stddev": numbers.stddev}
    low, median, high = numbers.percentiles[::50]
    quantiles = {f"{percent / 100:g}": numbers.percentiles[percent] for percent in range(1, 100)}
    stored = {name: getattr(numbers, name) for name in _AS_STORED}
    return stored | {"min": low, "median": median, "max": high, "quantiles": quantiles}


def _numbers(column: Column) -> Fields:
    numbers = column.numbers
    fields: Fields = {"num_infinities": column.num_infinities} if column.type == "float" else {}
    if column.outline and column.type != "datetime":
        return fields | _distribution(column.outline)
    if not numbers:
        return fields
    if column.type == "datetime":
        low, median, high = map(iso_time, numbers.percentiles[::50])
        return {"min": low, "median": median, "max": high, "histogram": numbers.histogram}
    if column.type not in STRINGS:
        fields |= {"num_zeros": numbers.num_zeros, "num_negatives": numbers.num_negatives}
    return fields | _distribution(numbers) | {"precision": column.precision}


def _tensor(column: Column) -> Fields:
    assert column.tensor
    zeros = column.numbers.num_zeros if column.numbers else 0
    return asdict(column.tensor) | {"sparsity": zeros / column.size if column.size and not column.outline else None}


def _cells(column: Column) -> Fields:
    count = column.present
    fields: Fields = {
        "null_count": column.size - count,
        "null_ratio": (column.size - count) / column.size if column.size else None,
        "null_types": list(column.null_counts),
        "null_types_index": None if column.outline else column.null_rows,
    }
    if not count:
        return fields
    kinds = {kind: column.type_counts.get(kind, 0) / count for kind in ("int", "float", "datetime")}
    fields |= {
        "data_type_representation": kinds | {"string": 1.0},
        "data_label": column.label,
        "data_label_representation": {label: found / count for label, found in column.label_counts.items()},
        "order": column.order,
        "format": column.formats or None,
        "vocab": list(column.vocab) if column.vocab else None,
        "samples": column.values and column.values.samples,
        "categorical": column.gini_impurity is not None,
    }
    if column.gini_impurity is not None:
        fields["gini_impurity"] = column.gini_impurity
        fields["unalikeability"] = min(1.0, column.gini_impurity * count / (count - 1)) if count > 1 else None
        if column.values and (names := column.values.categories):
            fields["categories"] = names
            fields["categorical_count"] = dict(zip(names, column.category_counts.values(), strict=False))
    return fields


def _text(text: TextSummary, column: Column) -> Fields:
    units = text.total_words + sum(text.entity_counts.values())
    words = column.values.word_count if column.values else None
    return asdict(text) | {
        "vocab": sorted(text.vocab_count) or None,
        "vocab_count": text.vocab_count or None,
        "words": None if words is None else list(words),
        "word_count": words,
        "entity_percentages": {label: count / units for label, count in text.entity_counts.items()},
    }
