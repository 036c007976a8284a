"""The same rounds, in which every launch first puts its model's files out of the file cache."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from fairlap.catalog.units import quantity
from fairlap.cold.launches import evict_files, read_clock
from fairlap.measure.session import Session
from fairlap.protocol import Runner
from fairlap.reports import CaseReport
from fairlap.scenario import Scenario


@contextmanager
def _measure(session: Session) -> Iterator[None]:
    for subject in session.subjects:
        subject.runner = _timing_its_start(subject.runner)
        subject.before_load, subject.after_warm_up = partial(evict_files, subject.workload), read_clock
    session.schedule.by_launch = True
    # A file stays cached while a live runner maps it. On a remote device, files with the same bytes are one file.
    users = Counter(
        content
        for subject in session.subjects
        for content in {file.sha256 for file in subject.case.files if file.role in ("model", "weights")}
    )
    if any(count > 1 for count in users.values()):
        session.schedule.overlap = False
    yield


def _timing_its_start(runner: Runner) -> Runner:
    fallback = _timing_its_start(runner.fallback) if runner.fallback else None
    return replace(runner, environment={**runner.environment, "FAIRLAP_COLD": "1"}, fallback=fallback)


def _remarks(case: CaseReport) -> Iterator[str]:
    """A Python worker's own start can be nearly all of the headline's figure."""
    if found := case.metrics.get("cold_result"):
        yield f"The model's own part of the cold start is {quantity(found.value, found.unit)}."


COLD = Scenario(wanted=lambda spec: spec.cold, measure=_measure, remarks=_remarks)
