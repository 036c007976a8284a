from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Entry:
    """The one definition of a number or a warning."""

    name: str
    kind: Literal["metric", "statistic", "term", "warning"]
    title: str
    definition: str
    caveat: str = ""  # What it leaves out, or when it misleads.
    unit: str = ""  # "ns", "bytes", "1/s", "share", "dB", "count", "ratio", or none.
    better: Literal["lower", "higher"] | None = None  # Metrics with a direction are compared.
    formula: str = ""
    advice: str = ""  # For a warning: what to try.
    gated: bool = False  # Whether `--gate` checks it.
    leads: bool = False  # A warning that puts every figure in doubt, so each form of a report gives it first.
