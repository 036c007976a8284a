"""A sustained run: the same rounds, but few and long, with no rest for the device between them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from msgspec import structs

from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import change, quantity
from fairlap.measure.session import Session
from fairlap.record.observations import Criteria
from fairlap.reports import CaseReport
from fairlap.scenario import Scenario, Topic
from fairlap.sustained.analysis import report_stages
from fairlap.sustained.report import Stage
from fairlap.verdicts.pairs import Observed
from fairlap.view.document import Card, Figure, Section, Table, Term

SUSTAINED_SECONDS = 300
_ROUNDS = 10  # They are few, since a device cools while a runner starts.


@contextmanager
def _measure(session: Session) -> Iterator[None]:
    session.schedule.most_rounds, session.schedule.cooling = _ROUNDS, False
    yield


def _report(observed: Observed, criteria: Criteria) -> CaseReport:
    return structs.replace(observed.report, sustained=report_stages(observed.record.header, observed.case))


def _sections(topic: Topic) -> Section:
    cards = [
        Card(case.label if len(topic.sides) > 1 else None, _table(case.sustained))
        for case in topic.sides
        if case.sustained
    ]
    return Section("Round by round", cards, "with no rest")


def _table(stages: list[Stage]) -> Table:
    def row(stage: Stage) -> list[Figure]:
        cells = [
            f"{stage.started / 1e9:.0f} s",
            quantity(stage.value, CATALOG[stage.metric].unit),
            None if stage is stages[0] else change(stage.ratio),
            f"{stage.temperature:.0f} °C" if stage.temperature else None,
            None if stage.thermal_status is None else str(stage.thermal_status),
            f"{stage.frequency / 1e9:.2f} GHz" if stage.frequency else None,
        ]
        return list(map(Figure, cells))

    return Table(["From", Term(stages[0].metric), "Change", "Temperature", "Thermal status", "Clock"], map(row, stages))


SUSTAINED = Scenario(
    wanted=lambda spec: spec.sustain,
    steps=lambda spec: {"": replace(spec, time=spec.time or SUSTAINED_SECONDS)},
    measure=_measure,
    report=_report,
    sections=_sections,
)
