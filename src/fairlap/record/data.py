"""A data profile. The data itself is not kept, so this holds summaries; the catalog defines each."""

from typing import Literal

from msgspec import Struct

Number = int | float  # Integers stay exact past 2**53.
ColumnType = Literal["int", "float", "bool", "datetime", "string", "text", "null"]
Matrix = list[list[float | None]]
Rank = tuple[int, int]  # How many values are below a point, and how many are at most that.


class Bins(Struct, kw_only=True):
    bin_edges: list[Number]
    bin_counts: list[int]


class Numbers(Struct, kw_only=True, omit_defaults=True):
    """The finite values of a column or a tensor."""

    count: int
    percentiles: list[Number]  # From the 0th, the minimum, to the 100th.
    ranks: list[Rank]  # Of each percentile.
    mean: float
    mode: list[Number]
    median_absolute_deviation: Number
    histogram: Bins
    num_zeros: int
    num_negatives: int
    sum: Number | None = None  # These are absent where undefined, or outside the range of a float.
    variance: float | None = None
    stddev: float | None = None
    skewness: float | None = None
    kurtosis: float | None = None
    baseline_ranks: list[Rank] | None = None  # Of the baseline's deciles among these values.


class Precision(Struct, kw_only=True):
    min: int
    max: int
    mean: float
    var: float | None
    std: float | None


class Channels(Struct, kw_only=True, omit_defaults=True):
    axis: int
    narrowest: float  # Of maximum less minimum.
    widest: float
    min: list[float] = []  # By channel, unless there are too many.
    max: list[float] = []


class Tensor(Struct, kw_only=True, omit_defaults=True):
    shape: tuple[int, ...]
    dtype: str
    num_nans: int
    num_subnormals: int
    channel_ranges: Channels | None = None
    sqnr_int8: float | None = None
    sqnr_int4: float | None = None
    sqnr_int8_per_channel: float | None = None
    sqnr_int4_per_channel: float | None = None


class Text(Struct, kw_only=True):
    memory_size: int
    vocab_count: dict[str, int]
    total_words: int
    entity_counts: dict[str, int]


class Values(Struct, kw_only=True, omit_defaults=True):
    """What quotes the data. Saved only when asked for."""

    samples: list[str]
    categories: list[str] = []  # In the order of the column's `category_counts`.
    word_count: dict[str, int] = {}


class Column(Struct, kw_only=True, omit_defaults=True):
    """A column of a table, the lines of a text, or a tensor."""

    name: str
    type: ColumnType
    size: int
    unique_count: int
    num_infinities: int = 0
    order: str | None = None
    numbers: Numbers | None = None  # Of strings, their lengths. Of dates, microseconds since 1970 in UTC.
    tokens: Numbers | None = None
    precision: Precision | None = None
    null_counts: dict[str, int] = {}  # By spelling.
    null_rows: dict[str, list[int]] = {}
    type_counts: dict[str, int] = {}
    label_counts: dict[str, int] = {}
    label: str | None = None
    gini_impurity: float | None = None  # Categorical columns have it.
    category_counts: dict[str, int] = {}  # By a digest of the value, commonest first.
    vocab: str | None = None
    formats: list[str] = []
    text: Text | None = None
    tensor: Tensor | None = None
    values: Values | None = None


class Rows(Struct, kw_only=True, omit_defaults=True):
    count: int
    with_null: int
    all_null: int
    duplicates: int
    correlation_matrix: Matrix | None = None
    chi2_matrix: Matrix | None = None


class DataSet(Struct, kw_only=True, omit_defaults=True):
    path: str
    kind: Literal["table", "text", "tensors"]
    file_type: str
    columns: list[Column]
    encoding: str | None = None
    rows: Rows | None = None
    tokenizer: str | None = None  # Its SHA-256: lengths in tokens compare only under one tokenizer.
    times: dict[str, int] = {}
    notes: list[tuple[str, str]] = []  # A warning's code, and its symptom.

    def counterparts(self, names: list[str]) -> dict[str, Column]:
        """Its columns by the names of another data set's. A lone column pairs with a lone column."""
        if len(names) == len(self.columns) == 1:
            return {names[0]: self.columns[0]}
        wanted = set(names)
        return {column.name: column for column in self.columns if column.name in wanted}


class DataProfile(Struct, kw_only=True, omit_defaults=True):
    data: DataSet
    baseline: DataSet | None = None


def iso_time(micros: Number) -> str:
    """A date column's number as a date, with the time unless that is midnight."""
    from numpy import datetime64

    return str(datetime64(int(micros), "us")).removesuffix(".000000").removesuffix("T00:00:00")
