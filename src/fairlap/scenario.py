"""A scenario is one way to measure a model. It owns its workload, its observations and its part of a report.

`benchmark.scenarios.SCENARIOS` lists them. A case can have several, as a sustained profile does. The hooks that read
records are called for every case, and do nothing where it holds none of their scenario's observations.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from fairlap.measure.session import Session
from fairlap.record.observations import Criteria
from fairlap.reports import CaseReport, Check, Comparison, Report, Warning
from fairlap.spec.options import Spec
from fairlap.stats.intervals import Interval
from fairlap.verdicts.pairs import Judgement, Observed, Pair
from fairlap.view.document import Blocks, Text


@dataclass(frozen=True)
class Topic:
    """What one part of a document is about: a case by itself, or a baseline and the case that is compared with it."""

    report: Report
    sides: Sequence[CaseReport]
    comparisons: Sequence[Comparison] = ()
    by: str | None = None  # The one table of a profile that `--by` asks for.

    @property
    def case(self) -> CaseReport:
        return self.sides[-1]


def _nothing(*arguments: object) -> tuple[()]:
    return ()


@dataclass(frozen=True, kw_only=True)
class Scenario:
    # These make a record.
    wanted: Callable[[Spec], bool]
    # The timed rounds run inside this context. It can add subjects to the session before them, and observe them after.
    measure: Callable[[Session], AbstractContextManager[None]]
    # It can split a Spec into steps that are measured one after another, each with the words that end its labels.
    steps: Callable[[Spec], dict[str, Spec]] | None = None

    # These make a report of it.
    report: Callable[[Observed, Criteria], CaseReport] | None = None  # It returns the case's report with its part.
    warnings: Callable[[Observed], Iterable[Warning]] = _nothing
    # By metric, for those whose change the rounds' own values can't show.
    estimates: Mapping[str, Callable[[Pair], Interval | None]] = field(default_factory=dict)
    judge: Callable[[Pair, Judgement], object] = _nothing  # It adds what it finds between two cases.
    checks: Callable[[CaseReport, Criteria], Iterable[Check]] = _nothing  # What a suite holds a case to by itself.

    # These make the report's document.
    remarks: Callable[[CaseReport], Iterable[str]] = _nothing  # Sentences for the answer.
    conclusions: Callable[[Report], Iterable[str]] = _nothing  # The same, about several cases together.
    facts: Callable[[CaseReport], Iterable[tuple[Text, Text]]] = _nothing  # They stand under the main numbers.
    sections: Callable[[Topic], Blocks] = _nothing
    overview: Callable[[Report], Blocks] = _nothing  # What it shows across all the cases.
