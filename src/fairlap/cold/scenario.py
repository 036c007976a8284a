"""The same rounds, in which every launch first puts its model's files out of the file cache."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from fairlap.cold.workload import Cold
from fairlap.generation.workload import Generating
from fairlap.measure.session import Session
from fairlap.protocol import Runner
from fairlap.scenario import Scenario


@contextmanager
def _measure(session: Session) -> Iterator[None]:
    for subject in session.subjects:
        cold = Cold(subject.workload, subject.workload if isinstance(subject.workload, Generating) else None)
        subject.runner = _timing_its_start(subject.runner)
        subject.workload, subject.before_load = cold, cold.before_load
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


COLD = Scenario(wanted=lambda spec: spec.cold, measure=_measure)
