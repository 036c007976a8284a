"""`compare --layers`: each quantized model's table of layers goes into its case."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from fairlap.layers.analysis import report_layers
from fairlap.layers.document import layers_section
from fairlap.layers.tables import layers_against
from fairlap.measure.session import Session
from fairlap.record.observations import Criteria
from fairlap.reports import CaseReport
from fairlap.scenario import Scenario
from fairlap.verdicts.pairs import Observed


@contextmanager
def _measure(session: Session) -> Iterator[None]:
    base, *others = (target.model for target in session.targets)
    tables = [None, *(layers_against(base, model) for model in others)]
    cases_a_side = len(session.subjects) // len(tables)
    for place, subject in enumerate(session.subjects):
        subject.case.layers = tables[place // cases_a_side]
    yield


def _report(observed: Observed, criteria: Criteria) -> CaseReport:
    return replace(observed.report, layers=report_layers(table) if (table := observed.case.layers) else None)


LAYERS = Scenario(
    wanted=lambda spec: spec.layers,
    measure=_measure,
    report=_report,
    sections=lambda topic: layers_section(topic.case.label, topic.case.layers) if topic.case.layers else None,
)
