"""What `tune` was asked for, checked."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairlap.catalog.entry import Entry
from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import quantity_beside
from fairlap.exporting.job import Format
from fairlap.spec.options import Spec
from fairlap.verdicts.pairs import whole_of

# The metric behind each word that --minimize takes.
GOALS = {"latency": "latency", "memory": "model_memory", "size": "file_size"}
_ROUNDING = 1e-9  # One answer in 100 is a loss of exactly one point, which floats would put just over it.


@dataclass(frozen=True)
class Request:
    source: str
    folder: Path
    name: str  # Of the winner's files.
    spec: Spec  # The samples, the score and the device. Each measurement adds its own models.
    allowed: float  # The largest loss.
    by_kl: bool  # Whether that is a KL divergence, and not a share of the score.
    goal: Entry
    budgets: Mapping[str, float]
    formats: tuple[Format, ...]
    seconds: float
    exporting: Mapping[str, Any]  # The keywords that every export gets.

    def loss(self, score: Entry, plain: float, new: float) -> float:
        """Returns how much worse the new score is, on the scale of `allowed`. A gain is negative."""
        if self.by_kl:
            return new
        return (new - plain if score.better == "lower" else plain - new) / (whole_of(score, plain) or 1e-30)

    def allows(self, loss: float) -> bool:
        """Returns whether a measured loss is allowed."""
        return loss <= self.allowed + _ROUNDING

    def missed_budgets(self, metrics: Mapping[str, float]) -> Iterator[str]:
        """Yields a sentence for each of the metrics that is on the wrong side of its budget."""
        for name, limit in self.budgets.items():
            entry, value = CATALOG[name], metrics.get(name, limit)
            if value < limit if entry.better == "higher" else value > limit:
                found, wanted = (quantity_beside(each, limit, entry.unit) for each in (value, limit))
                yield f"{entry.title} is {found}, and the budget is {wanted}."
