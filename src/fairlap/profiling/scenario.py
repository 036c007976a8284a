"""The trace: after the timed rounds, more launches in which the runtime times each operator."""

from collections.abc import Iterator
from contextlib import contextmanager

from fairlap.measure.session import Session
from fairlap.profiling import document
from fairlap.profiling.changes import operator_changes
from fairlap.profiling.external_trace import record_external_trace
from fairlap.profiling.measuring import trace_subjects
from fairlap.profiling.operators import tracing_warnings, with_profile
from fairlap.profiling.steps import split_steps
from fairlap.profiling.subnormals import subnormal_weights
from fairlap.protocol import Refused
from fairlap.record.files import without_home
from fairlap.scenario import Scenario
from fairlap.verdicts.pairs import Judgement, Pair

_TRACED_SHARE = 1 / 3  # Of the time that a user allows.


@contextmanager
def _measure(session: Session) -> Iterator[None]:
    if session.spec.etdump:
        record_external_trace(session.targets[0], session.spec.etdump, session.record)
    for subject in session.subjects:
        if not subject.runner.read_trace:  # This is said now, and not after all the timed rounds.
            raise subject.runner.explain(Refused("NoTracer"), "")
    seconds = session.schedule.seconds
    session.schedule.seconds = seconds and seconds * (1 - _TRACED_SHARE)
    yield
    trace_subjects(
        session.subjects, session.device, session.record, seconds and seconds * _TRACED_SHARE, session.progress
    )
    targets = {without_home(str(target.model)): target for target in session.targets}
    for case in (subject.case for subject in session.subjects):
        if case.trace and (target := targets.get(case.files[0].path)):
            case.trace.subnormal_weights = subnormal_weights(target.model, target.weights)


def _judge(pair: Pair, judgement: Judgement) -> None:
    base, new = ((side.report.label, side.record, side.case.trace) for side in (pair.base, pair.new))
    judgement.changes += operator_changes(base, new)


TRACE = Scenario(
    wanted=lambda spec: spec.command == "profile" or spec.operators,
    steps=split_steps,
    measure=_measure,
    report=lambda observed, criteria: with_profile(observed.record, observed.case, observed.report),
    warnings=lambda observed: tracing_warnings(observed.report),
    judge=_judge,
    remarks=document.remarks,
    sections=document.sections,
)
