"""A data profile. The data itself is not kept, so this holds summaries; the catalog defines each."""

import hashlib
from collections import Counter
from typing import Literal

from msgspec import Struct

Number = int | float  # Integers stay exact past 2**53.
ColumnType = Literal["int", "float", "bool", "datetime", "string", "text", "null"]
NUMERIC, STRINGS = ("int", "float"), ("string", "text")
Matrix = list[list[float | None]]
Rank = tuple[int, int]  # How many values are below a point, and how many are at most that.
SHORT_DIGEST = 4  # Hexadecimal digits: so few that countless texts share each.


class Bins(Struct, kw_only=True):
    bin_edges: list[Number]
    bin_counts: list[int]


class Numbers(Struct, kw_only=True, omit_defaults=True):
    """The finite values of a column or a tensor."""

    count: int
    percentiles: list[Number]  # From the 0th, the minimum, to the 100th.
    ranks: list[Rank]  # There is one for each percentile.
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


class Outline(Struct, kw_only=True, omit_defaults=True):
    """What a record keeps in place of `Numbers` that would give the values away."""

    count: int
    points: list[Number] = []  # Round numbers that cut the values into groups.
    ranks: list[tuple[float, float]] = []  # Of each point, to the nearest percentile.
    median: Number | None = None  # These are rounded.
    mean: Number | None = None
    stddev: Number | None = None


class SignificanceTest(Struct, kw_only=True):
    statistic: float
    degrees_of_freedom: float
    p_value: float


class Shift(Struct, kw_only=True, omit_defaults=True):
    """How far a column moved from the baseline's."""

    verdict: Literal["retyped", "large", "moderate", "unclear", "small"]
    basis: Literal["values", "categories", "lengths", "tokens"] | None = None
    psi: float | None = None
    approximate: bool
    chi2_test: SignificanceTest | None = None
    new_categories: int | None = None
    lost_categories: int | None = None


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


class TensorSummary(Struct, kw_only=True, omit_defaults=True):
    shape: tuple[int, ...]
    dtype: str
    num_nans: int
    num_subnormals: int
    channel_ranges: Channels | None = None
    sqnr_int8: float | None = None
    sqnr_int4: float | None = None
    sqnr_int8_per_channel: float | None = None
    sqnr_int4_per_channel: float | None = None


class TextSummary(Struct, kw_only=True):
    memory_size: int
    vocab_count: dict[str, int]
    total_words: int
    entity_counts: dict[str, int]


class QuotedValues(Struct, kw_only=True, omit_defaults=True):
    """The parts of a profile that quote the data. They are saved only with --keep-values."""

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
    category_counts: dict[str, int] = {}  # By a digest of the value, commonest first. A record may lack rare ones.
    vocab: str | None = None
    formats: list[str] = []
    text: TextSummary | None = None
    tensor: TensorSummary | None = None
    values: QuotedValues | None = None
    outline: Outline | None = None  # Where it is present, the figures that would reveal values were not saved.
    token_outline: Outline | None = None
    shift: Shift | None = None  # It is saved because the figures that it was found from may be withheld.

    @property
    def present(self) -> int:
        """The number of cells that are not null."""
        return self.size - sum(self.null_counts.values())


class RowSummary(Struct, kw_only=True, omit_defaults=True):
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
    rows: RowSummary | None = None
    names_may_be_data: bool = False
    names_withheld: bool = False  # Each name is then a place and a short digest.
    tokenizer: str | None = None  # Its SHA-256: lengths in tokens compare only under one tokenizer.
    times: dict[str, int] = {}
    notes: list[tuple[str, str]] = []  # A warning's code, and its symptom.

    def counterparts(self, names: list[str], withheld: bool = False) -> dict[str, Column]:
        """Returns its columns by another data set's names, which may be `withheld`. Lone columns always pair."""
        if len(names) == len(self.columns) == 1:
            return {names[0]: self.columns[0]}
        digests = withheld or self.names_withheld
        mine = _by_key([column.name for column in self.columns], self.names_withheld, digests)
        theirs = _by_key(names, withheld, digests)
        return {names[index]: self.columns[mine[key]] for key, index in theirs.items() if key in mine}

    def paired_with(self, other: "DataSet") -> dict[str, Column]:
        """Returns its columns by the names of their counterparts in `other`."""
        return self.counterparts([column.name for column in other.columns], other.names_withheld)


def _by_key(names: list[str], withheld: bool, digests: bool) -> dict[str, int]:
    """Returns each name's place. Names whose digests collide pair with nothing, rather than wrongly."""
    keys = [name[-SHORT_DIGEST:] if withheld else digest(name)[:SHORT_DIGEST] if digests else name for name in names]
    counts = Counter(keys)
    return {key: index for index, key in enumerate(keys) if counts[key] == 1 or not digests}


class DataProfile(Struct, kw_only=True, omit_defaults=True):
    data: DataSet
    baseline: DataSet | None = None


def digest(text: str) -> str:
    """Returns what stands for a category or a withheld name in a record."""
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()


def iso_time(micros: Number) -> str:
    """Returns a date column's number as a date, with the time unless that is midnight."""
    from numpy import datetime64

    return str(datetime64(int(micros), "us")).removesuffix(".000000").removesuffix("T00:00:00")
