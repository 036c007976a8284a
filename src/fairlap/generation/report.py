"""The part of a case's report that is about generated text."""

from msgspec import Struct


class Token(Struct, kw_only=True, omit_defaults=True):
    """One new token on the timeline. Its times are medians over all generations."""

    text: str  # Empty where a later token completes its character.
    context: int  # The tokens before it, the prompt's included.
    latency: float  # Since the token before it or, for the first, since the prompt was handed over.
    time: float  # Since the prompt was handed over.


class Stretch(Struct, kw_only=True, omit_defaults=True):
    """Some consecutive decoded tokens."""

    first_context: int
    last_context: int
    token_latency: float


class Slowdown(Struct, kw_only=True, omit_defaults=True):
    """The last quarter of the decoded tokens over the first."""

    early: Stretch
    late: Stretch
    ratio: float
    low: float
    high: float


class Divergence(Struct, kw_only=True, omit_defaults=True):
    """A text against the baseline's."""

    against: str
    token: int | None = None  # The first that differs, from 1. Absent where none does.
    shared: str = ""  # The text before that token.
    base: str = ""  # The texts from that token on.
    new: str = ""


class GenerationReport(Struct, kw_only=True, omit_defaults=True):
    generations: int
    text: str
    tokens: list[Token]
    context_slowdown: Slowdown | None = None
    parting: Divergence | None = None
