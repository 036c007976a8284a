"""What concerns whole rows, and pairs of columns."""

from itertools import combinations_with_replacement

import numpy as np
import polars as pl

from fairlap.datasets.measuring.column_types import TypedColumn
from fairlap.datasets.stats.association import chi_square, contingency, correlations
from fairlap.datasets.stats.describe import Array, centred, exponent_of
from fairlap.datasets.stored import Column, Matrix, Numbers, RowSummary

MATRIX_COLUMNS = 200
CHI2_COLUMNS = 40
CHI2_CATEGORIES = 250


def profile_rows(cells: list[TypedColumn], columns: list[Column], notes: list[tuple[str, str]]) -> RowSummary:
    """Returns the counts of rows and the pairwise matrices. It adds to `notes` if a matrix leaves columns out."""
    nulls = np.zeros(columns[0].size, np.uint16)
    for typed in cells:
        if len(typed.nulls):
            nulls += typed.missing.to_numpy()
    rows = RowSummary(
        count=len(nulls),
        with_null=int(np.count_nonzero(nulls)),
        all_null=int(np.count_nonzero(nulls == len(cells))),
        duplicates=0 if any(c.unique_count == len(nulls) for c in columns) else _duplicates(cells),
    )
    if len(columns) > MATRIX_COLUMNS:
        notes.append(("matrix-limit", f"The matrices cover the first {MATRIX_COLUMNS} of {len(columns):,} columns."))
    if len(columns) > 1:
        rows.correlation_matrix = _correlation_matrix(cells, columns[:MATRIX_COLUMNS])
        rows.chi2_matrix = _chi2_matrix(cells, columns[:MATRIX_COLUMNS], notes)
    return rows


def _by_row(typed: TypedColumn, values: Array, absent: float) -> Array:
    if not len(typed.nulls):
        return values
    rows = np.full(len(typed.missing), absent, values.dtype)
    rows[~typed.missing.to_numpy()] = values
    return rows


def _duplicates(cells: list[TypedColumn]) -> int:
    # Hashes only find the rows worth comparing: the count comes from the values.
    hashes = np.zeros(len(cells[0].missing), np.uint64)
    for typed in cells:
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes += _by_row(typed, typed.values.hash().to_numpy(), 0)
    ordered = np.sort(hashes)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(repeated):
        return 0
    suspects = pl.Series(hashes).is_in(pl.Series(repeated).implode())
    frame = {}
    for index, typed in enumerate(cells):
        places = ((~typed.missing).cum_sum().cast(pl.Int64) - 1).set(typed.missing, None)
        frame[str(index)] = typed.values.gather(places.filter(suspects))
    return int(suspects.sum()) - pl.DataFrame(frame).n_unique()


def _correlation_matrix(cells: list[TypedColumn], columns: list[Column]) -> Matrix | None:
    numeric = {
        index: _standardised(cells[index], column.numbers)
        for index, column in enumerate(columns)
        if column.type in ("int", "float", "bool") and column.numbers
    }
    if not numeric:
        return None
    matrix = np.full((len(columns), len(columns)), np.nan)
    matrix[np.ix_(list(numeric), list(numeric))] = correlations(list(numeric.values()))
    return _listed(matrix)


def _standardised(typed: TypedColumn, numbers: Numbers) -> Array:
    low, median, high = numbers.percentiles[::50]
    values = centred(typed.values.to_numpy(), median, exponent_of(low, high))
    values[np.isinf(values)] = np.nan
    return _by_row(typed, values, np.nan)


def _chi2_matrix(cells: list[TypedColumn], columns: list[Column], notes: list[tuple[str, str]]) -> Matrix | None:
    chosen = [
        index
        for index, column in enumerate(columns)
        if column.gini_impurity is not None and column.unique_count <= CHI2_CATEGORIES
    ]
    if len(chosen) > CHI2_COLUMNS:
        symptom = f"chi2_matrix covers the first {CHI2_COLUMNS} of {len(chosen)} categorical columns."
        notes.append(("matrix-limit", symptom))
    if not chosen:
        return None
    codes = {index: _codes(cells[index]) for index in chosen[:CHI2_COLUMNS]}
    matrix = np.full((len(columns), len(columns)), np.nan)
    for i, j in combinations_with_replacement(codes, 2):
        if test := chi_square(contingency(codes[i], codes[j])):
            matrix[i, j] = matrix[j, i] = test[2]
    return _listed(matrix)


def _codes(typed: TypedColumn) -> Array:
    kinds = typed.values.unique().sort()
    codes = kinds.search_sorted(typed.values, "right").cast(pl.UInt8)
    return _by_row(typed, codes.to_numpy(), 0)


def _listed(matrix: Array) -> Matrix:
    return [[None if value != value else value for value in row] for row in matrix.tolist()]
