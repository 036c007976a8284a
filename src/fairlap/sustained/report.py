"""The part of a case's report that is about a sustained run."""

from msgspec import Struct


class Stage(Struct, kw_only=True, omit_defaults=True):
    """One round of a sustained run, and the device at its end."""

    started: int
    metric: str
    value: float
    ratio: float  # To the first round's.
    temperature: float | None = None
    thermal_status: int | None = None
    frequency: float | None = None
