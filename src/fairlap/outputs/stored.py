"""What a case put out, and how far that is from the right values."""

from typing import Literal

from msgspec import Struct

# No values at all, one value throughout, the same values for unlike samples, or the answer to one id throughout.
Constant = Literal["empty", "uniform", "fixed", "one-id"]


class Piece(Struct, kw_only=True, omit_defaults=True):
    """One sample, one index of an axis, or one whole number's places."""

    index: int
    db: float
    name: str | None = None  # A sample's file.


class Pieces(Struct, kw_only=True, omit_defaults=True):
    """One way to cut an output up, with how far each piece's error lies below its spread."""

    by: Literal["sample", "axis", "value"]
    axis: int | None = None
    count: int
    levels: list[tuple[int, int]]  # A ratio in dB, rounded down, and how many pieces have it. Exact ones have none.
    worst: list[Piece]


class Decisions(Struct, kw_only=True, omit_defaults=True):
    """Answers that a user reads from an output, and how many changed although they weren't close."""

    kind: Literal["top", "class", "score", "sign", "box", "foreground", "object"]
    count: int
    changed: int
    reversed: int = 0  # Of those, the ones that were about as clear as answers usually are.
    axis: int | None = None
    index: int | None = None  # Where they are those of one index of the axis.
    samples: list[int] = []  # The first few in which one changed, or was reversed if any was.


class Difference(Struct, kw_only=True, omit_defaults=True):
    """How far one output is from the right values. The first figures are pooled over all samples."""

    identical: bool = False
    mismatch: str | None = None  # Why the values can't be set side by side, such as another shape.
    max_abs_error: float | None = None
    sqnr_db: float | None = None
    cosine: float | None = None
    equal_share: float | None = None
    top1_agreement: float | None = None
    top5_agreement: float | None = None
    centered_db: float | None = None
    pieces: list[Pieces] = []
    decisions: list[Decisions] = []
    close_calls: list[int] = []  # The first samples in which a few entries moved, came or went, if this is a list.
    constant: Constant | None = None


class Output(Struct, kw_only=True, omit_defaults=True):
    dtype: str
    shape: tuple[int, ...]
    sha256: str
    non_finite: int = 0
    constant: Constant | None = None
    ranked: bool = False  # It looks like a ranking in every sample.
    resizes: bool = False  # Its size may depend on what the model finds.
    values: str | None = None  # The name of an array with a row for each sample, unless it is too large.
    tokens: str | None = None  # The same for the places that aren't padding, where some are.
    from_expected: Difference | None = None
    from_baseline: Difference | None = None
    from_repeat: Difference | None = None  # Between two inferences on the first sample.
