"""The report on a data profile. `fairlap data --json` is this, field for field; the catalog defines each."""

from typing import Literal

from msgspec import Struct, field

from fairlap.datasets.stored import Bins, Channels, ColumnType, Matrix, Number, Precision, Shift, SignificanceTest
from fairlap.reports import Warning


class Distribution(Struct, kw_only=True, omit_defaults=True):
    min: Number | str | None = None  # A string for dates.
    max: Number | str | None = None
    median: Number | str | None = None
    sum: Number | None = None
    mean: float | None = None
    variance: float | None = None
    stddev: float | None = None
    skewness: float | None = None
    kurtosis: float | None = None
    mode: list[Number] | None = None
    median_absolute_deviation: Number | None = None
    quantiles: dict[str, Number] | None = None
    histogram: Bins | None = None


class Statistics(Distribution, kw_only=True, omit_defaults=True):
    """Of strings, the distribution is that of their lengths."""

    num_zeros: int | None = None
    num_negatives: int | None = None
    num_infinities: int | None = None
    precision: Precision | None = None

    sample_size: int
    unique_count: int
    unique_ratio: float | None = None
    null_count: int | None = None
    null_ratio: float | None = None
    null_types: list[str] | None = None
    null_types_index: dict[str, list[int]] | None = None
    data_type_representation: dict[str, float] | None = None
    data_label: str | None = None
    data_label_representation: dict[str, float] | None = None
    order: str | None = None
    samples: list[str] | None = None
    format: list[str] | None = None

    categorical: bool | None = None
    categories: list[str] | None = None
    categorical_count: dict[str, int] | None = None
    gini_impurity: float | None = None
    unalikeability: float | None = None

    vocab: list[str] | None = None
    vocab_count: dict[str, int] | None = None
    memory_size: int | None = None
    total_words: int | None = None
    words: list[str] | None = None
    word_count: dict[str, int] | None = None
    entity_counts: dict[str, int] | None = None
    entity_percentages: dict[str, float] | None = None
    token_lengths: Distribution | None = None

    shape: tuple[int, ...] | None = None
    dtype: str | None = None
    num_nans: int | None = None
    num_subnormals: int | None = None
    sparsity: float | None = None
    channel_ranges: Channels | None = None
    sqnr_int8: float | None = None
    sqnr_int4: float | None = None
    sqnr_int8_per_channel: float | None = None
    sqnr_int4_per_channel: float | None = None
    quantization_rank: int | None = None


class ColumnReport(Struct, kw_only=True, omit_defaults=True):
    name: str
    type: ColumnType
    statistics: Statistics
    withheld: bool = False  # Personal data, whose values are left out.
    rounded: bool = False  # From a record that withholds most of its figures, and rounds the rest.


class Totals(Struct, kw_only=True, omit_defaults=True):
    file_type: str
    encoding: str | None = None
    column_count: int
    row_count: int | None = None
    samples_used: int
    row_has_null_ratio: float | None = None
    row_is_null_ratio: float | None = None
    unique_row_ratio: float | None = None
    duplicate_row_count: int | None = None
    empty_line_count: int | None = None
    memory_size: int | None = None
    correlation_matrix: Matrix | None = None  # Rows and columns are in the order of `columns`.
    chi2_matrix: Matrix | None = None
    profile_schema: dict[str, list[int]]
    times: dict[str, int]


class CorrelatedPair(Struct, kw_only=True):
    columns: tuple[str, str]
    correlation: float


class StatisticChange(Struct, kw_only=True, omit_defaults=True):
    base: Number | bool | str | None
    new: Number | bool | str | None
    difference: Number | None = None


class Drift(Shift, kw_only=True, omit_defaults=True):
    name: str
    t_test: SignificanceTest | None = None
    changes: dict[str, StatisticChange]
    base_histogram: Bins | None = None


class Against(Struct, kw_only=True):
    path: str
    changes: dict[str, StatisticChange]
    added: list[str]
    removed: list[str]
    drift: list[Drift]  # Largest first.


class DataReport(Struct, kw_only=True, omit_defaults=True):
    path: str
    kind: Literal["table", "text", "tensors"]
    global_: Totals = field(name="global")
    columns: list[ColumnReport]  # Tensors come in the order of `quantization_rank`.
    strong_correlations: list[CorrelatedPair] = []
    against: Against | None = None
    warnings: list[Warning]
    records: list[str] = []
