"""The part of a case's report that is about a paced run."""

from msgspec import Struct


class Pacing(Struct, kw_only=True, omit_defaults=True):
    rate: float
    deadline: int  # How long after a frame the next one is due.
    frames: int
    late: int
    holds: bool
    reached: float | None = None  # The rate that it reached, where that falls short.
    # The response times of each launch, in order. Where there are too many, each is the longest of a stretch.
    response_times: list[list[float]]
    sweep: str | None = None  # Shared by the cases of one command that differ only in their rates.
    highest_rate: float | None = None  # The highest among them that holds.
