"""What a record keeps of a case's scores, beside their summaries. It holds no sample, label or prediction."""

from msgspec import Struct


class ClassScore(Struct, kw_only=True, omit_defaults=True):
    name: str
    samples: int  # Those that have this label.
    value: float  # The share of them that are answered right or, for masks, the class's IoU.


class Quality(Struct, kw_only=True, omit_defaults=True):
    """Its arrays are in the order of the source, so those of two cases with one `sha256` pair up."""

    score: str  # The name of the main one.
    source: str
    sha256: str  # Of the samples that were scored, with their labels.
    samples: int
    names: str = ""  # The name of an array of bytes: each sample's name in UTF-8, ended by a zero.
    chunk_tokens: int | None = None  # A language model's samples are chunks of this many tokens, and have no names.
    values: dict[str, str]  # By score, the name of the array that gives its intervals.
    errors: str | None = None  # The name of an array that says whether, or how far, each sample is wrong.
    function: str | None = None  # The name of the user's own.
    classes: list[ClassScore] = []
