"""What a case put out, and how far that is from the right values."""

from msgspec import Struct


class Difference(Struct, kw_only=True, omit_defaults=True):
    """How far one output is from the right values, over all samples."""

    identical: bool = False
    mismatch: str | None = None  # Why the values can't be set side by side, such as another shape.
    max_abs_error: float | None = None
    sqnr_db: float | None = None
    cosine: float | None = None
    equal_share: float | None = None
    top1_agreement: float | None = None
    top5_agreement: float | None = None


class Output(Struct, kw_only=True, omit_defaults=True):
    dtype: str
    shape: tuple[int, ...]
    sha256: str
    non_finite: int = 0
    values: str | None = None  # The name of an array with a row for each sample, unless it is too large.
    from_expected: Difference | None = None
    from_baseline: Difference | None = None
