"""What the search has measured."""

from msgspec import Struct

from fairlap.reports import CaseReport
from fairlap.tuning.report import Variant


class Trial(Struct, omit_defaults=True):
    """All that the search has found out about one variant."""

    variant: Variant
    error: str | None = None
    threads: int | None = None
    metrics: dict[str, float] = {}
    loss: float | None = None  # Absent until it has been scored.


class Shares(Struct):
    """Of the plain export's time."""

    modules: dict[str, float] = {}  # Each one's own operators.
    convolutions: float = 0

    def of_layer(self, name: str) -> float:
        """Returns the share of a layer, which is named as `export --keep-float` names it."""
        return self.modules.get(name.removesuffix(":own"), 0)


def values_of(case: CaseReport) -> dict[str, float]:
    """Returns the case's metrics without their intervals."""
    return {name: metric.value for name, metric in case.metrics.items()}
