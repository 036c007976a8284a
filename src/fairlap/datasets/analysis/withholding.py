"""What a record keeps of a profile by default: nothing from which a small table could be rebuilt."""

from msgspec.structs import replace

from fairlap.datasets import stored
from fairlap.datasets.analysis.drift import drift_between
from fairlap.datasets.definitions import GROUP, SMALL
from fairlap.datasets.stats.outline import outline, rough
from fairlap.datasets.stored import SHORT_DIGEST, Column, DataProfile, DataSet, Matrix, TensorSummary, digest

_DAY = 86_400_000_000
_WIDE_SPAN = 5_000


def without_values(profile: DataProfile) -> DataProfile:
    """Returns the profile to save. It holds each column's drift, which what is left might not show."""
    data, baseline = profile.data, profile.baseline
    categorical = {c.name for c in data.columns if c.gini_impurity is not None}
    if not baseline:
        return DataProfile(data=_stripped(data, categorical))
    shifts = {
        drift.name: stored.Shift(**{name: getattr(drift, name) for name in stored.Shift.__struct_fields__})
        for drift in drift_between(baseline, data)
    }
    pairs = baseline.paired_with(data)
    categorical |= {name for name, column in pairs.items() if column.gini_impurity is not None}
    data = replace(data, columns=[replace(column, shift=shifts.get(column.name)) for column in data.columns])
    return DataProfile(data=_stripped(data, categorical), baseline=_stripped(baseline, set()))


def _stripped(data: DataSet, categorical: set[str]) -> DataSet:
    columns = [_column(column, column.name in categorical) for column in data.columns]
    rows = data.rows and replace(
        data.rows,
        correlation_matrix=_matrix(data.rows.correlation_matrix, columns),
        chi2_matrix=_matrix(data.rows.chi2_matrix, columns),
    )
    stripped = replace(data, columns=columns, rows=rows)
    return _without_names(stripped) if data.names_may_be_data and not data.names_withheld else stripped


def _column(column: Column, categorical: bool) -> Column:
    small = bool(column.outline) or _is_small(column)
    counts: dict[str, int] = {}
    for key, count in column.category_counts.items() if categorical and column.type == "string" else ():
        if count >= GROUP:
            kept = key[:SHORT_DIGEST] if small else key
            counts[kept] = counts.get(kept, 0) + count
    column = replace(column, values=None, category_counts=counts, tensor=column.tensor and _tensor(column, small))
    if not small:
        # The ranks of a baseline's deciles would place them among this side's exact percentiles.
        numbers, tokens = (side and replace(side, baseline_ranks=None) for side in (column.numbers, column.tokens))
        return replace(column, numbers=numbers, tokens=tokens)
    return replace(
        column,
        outline=outline(column.numbers) if column.numbers else column.outline or stored.Outline(count=0),
        token_outline=outline(column.tokens) if column.tokens else column.token_outline,
        text=column.text and replace(column.text, vocab_count={}),
        numbers=None,
        tokens=None,
        order=None,
        precision=None,
        null_rows={},
        vocab=None,
    )


def _is_small(column: Column) -> bool:
    """Returns whether percentiles would give the values away, since they are few or a few scattered ones repeat."""
    if not column.numbers:
        return column.size < SMALL and bool(column.null_rows)
    low, high = column.numbers.percentiles[::100]
    span = (high - low) / (_DAY if column.type == "datetime" else 1)
    scattered = not column.tensor and column.unique_count < SMALL and span > max(_WIDE_SPAN, 10 * column.unique_count)
    return column.numbers.count < SMALL or (scattered and column.type in ("int", "float", "datetime"))


def _tensor(column: Column, small: bool) -> TensorSummary:
    assert column.tensor
    tensor, channels = column.tensor, column.tensor.channel_ranges
    if small:
        ratios = {name: getattr(tensor, name) for name in TensorSummary.__struct_fields__ if name.startswith("sqnr")}
        return replace(tensor, channel_ranges=None, **{name: x and round(x, 1) for name, x in ratios.items()})
    if channels and column.size < SMALL * tensor.shape[channels.axis]:  # Each channel is like a small column.
        return replace(tensor, channel_ranges=replace(channels, min=[], max=[]))
    return tensor


def _matrix(matrix: Matrix | None, columns: list[Column]) -> Matrix | None:
    """Returns the matrix with small columns rounded, since an exact correlation is an equation in their values."""
    counts = [column.outline.count if column.outline else None for column in columns]

    def kept(value: float | None, *pair: int | None) -> float | None:
        fewest = min((count for count in pair if count is not None), default=None)
        return value if value is None or fewest is None else rough(value) if fewest >= 2 * GROUP else None

    return matrix and [
        [kept(value, counts[i], counts[j]) for j, value in enumerate(row)] for i, row in enumerate(matrix)
    ]


def _without_names(data: DataSet) -> DataSet:
    names = {c.name: f"column_{place}#{digest(c.name)[:SHORT_DIGEST]}" for place, c in enumerate(data.columns, 1)}

    def renamed(symptom: str) -> str:
        name = max((name for name in names if symptom.startswith(f"Column {name} ")), key=len, default=None)
        return symptom if name is None else symptom.replace(f"Column {name} ", f"Column {names[name]} ", 1)

    return replace(
        data,
        columns=[replace(column, name=names[column.name]) for column in data.columns],
        notes=[(code, renamed(symptom)) for code, symptom in data.notes],
        names_withheld=True,
    )
