"""From a data profile's record to its report."""

from collections.abc import Iterator
from itertools import combinations

from fairlap.datasets.analysis.drift import changes, drift_between
from fairlap.datasets.analysis.statistics import report_column
from fairlap.datasets.definitions import PERSONAL
from fairlap.datasets.report import Against, ColumnReport, CorrelatedPair, DataReport, Totals
from fairlap.datasets.stored import STRINGS, DataSet
from fairlap.record.files import without_home
from fairlap.record.store import Record
from fairlap.reports import Warning, warning

_STRONG, _STRONG_PAIRS = 0.7, 5


def report_data(record: Record) -> DataReport:
    """Returns the report on the data profile that a record holds."""
    assert record.header.data, "not a data profile"
    data, baseline = record.header.data.data, record.header.data.baseline
    warnings = [warning(code, symptom) for code, symptom in [*data.notes, *_withheld(data)]] + list(_warnings(data))
    if baseline:
        warnings += [
            warning(code, f"In {baseline.path}: {symptom}") for code, symptom in [*baseline.notes, *_withheld(baseline)]
        ]
    return DataReport(
        path=data.path,
        kind=data.kind,
        global_=_totals(data),
        columns=_ranked([report_column(column) for column in data.columns]),
        strong_correlations=_strong_correlations(data),
        against=_against(baseline, data) if baseline else None,
        warnings=warnings,
        records=[without_home(str(record.path))] if record.path else [],
    )


def _totals(data: DataSet) -> Totals:
    rows = data.rows
    found = Totals(
        file_type=data.file_type,
        encoding=data.encoding,
        column_count=len(data.columns),
        samples_used=rows.count if rows else sum(column.size for column in data.columns),
        profile_schema={column.name: [index] for index, column in enumerate(data.columns)},
        times=data.times,
    )
    if rows:
        found.row_count, found.duplicate_row_count = rows.count, rows.duplicates
        found.correlation_matrix, found.chi2_matrix = rows.correlation_matrix, rows.chi2_matrix
    if rows and rows.count:
        found.row_has_null_ratio = rows.with_null / rows.count
        found.row_is_null_ratio = rows.all_null / rows.count
        found.unique_row_ratio = (rows.count - rows.duplicates) / rows.count
    if data.kind == "text":
        lines = data.columns[0]
        found.empty_line_count = lines.size - lines.present
        found.memory_size = lines.text.memory_size if lines.text else None
    return found


def _ranked(columns: list[ColumnReport]) -> list[ColumnReport]:
    """Returns the columns with those that quantizing would harm most first, and gives those their ranks."""
    lossy = [column for column in columns if column.statistics.sqnr_int8 is not None]
    lossy.sort(key=lambda column: column.statistics.sqnr_int8 or 0)
    for rank, column in enumerate(lossy, 1):
        column.statistics.quantization_rank = rank
    return lossy + [column for column in columns if not column.statistics.quantization_rank]


def _strong_correlations(data: DataSet) -> list[CorrelatedPair]:
    matrix = (data.rows and data.rows.correlation_matrix) or []
    pairs = [
        CorrelatedPair(columns=(data.columns[i].name, data.columns[j].name), correlation=r)
        for i, j in combinations(range(len(matrix)), 2)
        if (r := matrix[i][j]) is not None and abs(r) >= _STRONG
    ]
    return sorted(pairs, key=lambda pair: -abs(pair.correlation))[:_STRONG_PAIRS]


def _against(base: DataSet, new: DataSet) -> Against:
    before = base.paired_with(new)
    paired = {column.name for column in before.values()}
    return Against(
        path=base.path,
        changes=changes(_totals(base), _totals(new)),
        added=[column.name for column in new.columns if column.name not in before],
        removed=[column.name for column in base.columns if column.name not in paired],
        drift=drift_between(base, new),
    )


def _warnings(data: DataSet) -> Iterator[Warning]:
    personal = [
        column.name
        for column in data.columns
        if {*column.label_counts, *(column.text.entity_counts if column.text else ())} & {*PERSONAL}
        and (column.label in PERSONAL or column.type in STRINGS)
    ]
    if personal:
        yield warning("personal-data", f"There is personal data in {first_few(personal)}.")
    if non_finite := [c.name for c in data.columns if c.num_infinities or (c.tensor and c.tensor.num_nans)]:
        yield warning("non-finite-data", f"There are infinite or NaN values in {first_few(non_finite)}.")


def _withheld(data: DataSet) -> Iterator[tuple[str, str]]:
    if names := [column.name for column in data.columns if column.outline]:
        yield "figures-withheld", f"The record has only counts and rounded figures of {first_few(names)}."
    if data.names_withheld:
        yield "figures-withheld", "The record lacks the columns' names, since they may be data."


def first_few(names: list[str], most: int = 5) -> str:
    """Returns the first names, with a count of the rest."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
