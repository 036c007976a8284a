"""What a report says of a case's scores, beside the scores themselves, which are among its metrics."""

from msgspec import Struct

from fairlap.quality.stored import ClassScore


class ClassLoss(Struct, kw_only=True, omit_defaults=True):
    name: str
    samples: int
    base: float
    new: float


class ChangedSample(Struct, kw_only=True, omit_defaults=True):
    name: str
    difference: float  # In its error, new minus base. It is 1 for an answer that was lost, and -1 for one gained.


class ScoreChange(Struct, kw_only=True, omit_defaults=True):
    """What lies behind the difference from a baseline's score."""

    base: str
    lost: int | None = None  # Right answers that became wrong. Only a classifier has this and the next.
    gained: int | None = None
    classes: list[ClassLoss] = []  # Those that lost most, worst first.
    changed: list[ChangedSample] = []  # Those that changed most, worst first.
    samples_to_decide: int | None = None  # Where `--max-drop` is undecided.


class QualityReport(Struct, kw_only=True, omit_defaults=True):
    score: str  # The name of the main one.
    source: str
    samples: int
    chunk_tokens: int | None = None  # A language model's samples are chunks of this many tokens.
    reference: str | None = None  # The label of the case that its KL divergence is from.
    function: str | None = None
    weakest: list[ClassScore] = []
    change: ScoreChange | None = None
