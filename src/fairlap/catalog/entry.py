"""The definition of a number, a term or a warning."""

from dataclasses import dataclass
from typing import Literal, NamedTuple


class Words(NamedTuple):
    """How a change in a metric is put: "the same speed", "faster" and "slower"."""

    noun: str
    better: str
    worse: str


SPEED = Words("speed", "faster", "slower")
SIZE = Words("size", "smaller", "larger")
TIME_DRIFT, MEMORY_DRIFT = 0.10, 0.02


class Resolution(NamedTuple):
    """The difference, in the metric's unit, that the measuring itself can cause."""

    one_runner: float
    unlike_runners: float
    unlike_methods: float  # One side's runner couldn't take all the readings that the other's did.


class Tail(NamedTuple):
    """A quantile of another metric's samples."""

    metric: str
    quantile: float


@dataclass(frozen=True)
class Entry:
    """All that fairlap knows about one name. Code asks these fields, and never tests the name itself."""

    name: str
    kind: Literal["metric", "statistic", "term", "warning"]
    title: str
    definition: str
    caveat: str = ""  # What it leaves out, or when it misleads.
    unit: str = ""  # Such as "ns", "bytes", "1/s", "share", "dB", "count" or "ratio". Others take metric prefixes.
    formula: str = ""
    shown_as: tuple[str, ...] = ()  # Other words that reports use for it.

    # These are for a warning.
    advice: str = ""
    leads: bool = False  # It puts every figure in doubt, so each form of a report gives it first.
    of_inputs: bool = False  # Cases that share their inputs share it too, so it is given once for them all.
    exit_code: int = 0

    # These say how a metric is shown and judged.
    better: Literal["lower", "higher"] | None = None  # Only a metric with a direction is compared.
    words: Words | None = None  # Without them, it is "better" or "worse".
    compared_by: Literal["ratio", "difference"] = "ratio"
    exact: bool = False  # It has no noise, and so needs no interval.
    drift: float = TIME_DRIFT  # Its standard deviation between separate runs, as a share, until records show it.
    score: bool = False  # It says how good a model is at its task. Samples give its interval, and rounds don't.
    least_margin: float = 0  # Changes within this share are `same`, whatever margin a user gives.
    gated: bool = False  # Whether `--gate` checks it.
    rank: int | None = None  # A case is headlined, swept and watched for drift by its metric of the lowest rank.
    in_ranking: bool = False  # The ranked table of several cases has a column for it.
    headline: str = ""  # What follows a case's name in its answer, with {} for the value or {number} for it bare.
    aside: str = ""  # What follows another metric's headline, with {} for the value.

    # These say what a metric's values are.
    rate_of: str = ""  # What a rate counts, such as "token".
    any_sign: bool = False  # It can be 0 or less. For other metrics, that is how a tool says it measured nothing.
    of_workload: bool = False  # It says how much work there was, so runs that differ in it are not alike.

    # These are for a metric that is derived, and not observed.
    tail: Tail | None = None
    size_of: tuple[str, ...] = ()  # It is the size of the case's files that have these roles.

    # These say how a metric depends on the runner, which an app doesn't have.
    of_runner: bool = False  # It describes the runner, and not the model.
    includes_runner: bool = False  # So it isn't compared between unlike runners.
    resolution: Resolution | None = None  # It leaves the runner out to within this, and can be gated in such cases.
    overhead: str | None = None  # The metric that says how much of each value is the runner's.
    falls_with_length: bool = False  # A shorter text gives it a better value.
