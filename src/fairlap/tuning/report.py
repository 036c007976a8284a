"""What `tune` reports. Its cases are the finalists, as measured on samples that the search never saw."""

from typing import Literal

from msgspec import Struct

from fairlap.catalog.units import count_of
from fairlap.exporting.job import Format, Quantization
from fairlap.reports import Report

Outcome = Literal["winner", "beaten", "lossy", "over-budget", "unconfirmed", "failed", "not-lowered"]


class Variant(Struct, frozen=True, omit_defaults=True):
    """The options of `export` that tell one candidate from another."""

    to: Format
    quantize: Quantization | None = None
    keep_float: tuple[str, ...] = ()
    rewrites: tuple[str, ...] = ()
    int8_share: str | None = None  # Of a language model in 8da4w, where it is not the default.

    @property
    def label(self) -> str:
        kept = f", {count_of(len(self.keep_float), 'layer')} in float" if self.keep_float else ""
        kept += f", {self.int8_share} in int8" if self.int8_share else ""
        return " ".join([self.to, self.quantize or "float", *self.rewrites]) + kept


class Candidate(Struct, kw_only=True, omit_defaults=True):
    """Its figures are the search's, which chose by them and took them briefly. They have no intervals."""

    label: str
    variant: Variant
    outcome: Outcome
    reason: str
    threads: int | None = None
    metrics: dict[str, float] = {}
    loss: float | None = None  # On the scale of --max-drop, or a KL divergence.
    front: bool = False


class KeptLayer(Struct, kw_only=True):
    """Both figures are estimates: one from the profile, and one from the simulation."""

    name: str
    time: float  # What it adds to an inference by staying in float.
    noise_avoided: float  # As a share of the noise in the outputs with every layer rounded.


class Winner(Struct, kw_only=True):
    label: str
    path: str
    threads: int | None
    qualified: bool  # It is false only where nothing meets the budgets, and the float model was kept.
    proven: bool  # Its intervals lie within --max-drop and every budget, and not only its measured values.
    variant: Variant
    kept_in_float: list[KeptLayer]
    files: list[str]
    command: str  # It rebuilds those files.


class SampleCounts(Struct):
    calibration: int  # They are among the search's.
    search: int
    confirmation: int


class TuneReport(Report, kw_only=True, omit_defaults=True):
    winner: Winner
    minimized: str
    score: str
    max_drop: float | None = None
    max_kl: float | None = None
    samples: SampleCounts
    candidates: list[Candidate]  # From the best by the minimized metric.
    duration: int

    @property
    def exit_code(self) -> int:
        """1 where nothing meets the budgets, and otherwise 0. Finalists that lost are no failure."""
        return 0 if self.winner.qualified else 1
