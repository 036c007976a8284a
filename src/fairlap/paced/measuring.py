"""Puts a session's subjects on a schedule, and afterwards counts their late frames."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

from fairlap.measure.launches import Subject
from fairlap.measure.session import Session
from fairlap.paced.analysis import frames_of, hertz
from fairlap.paced.workload import Paced, period_of
from fairlap.record.observations import Summary
from fairlap.record.store import Record
from fairlap.spec.options import Spec, refuse_unused
from fairlap.stats.shares import share_above


def split_rates(spec: Spec) -> dict[str, Spec]:
    """Returns a Spec for each rate. They don't take turns, since a device's clock and heat follow its recent load."""
    if spec.command == "profile" or spec.operators:
        refuse_unused("Operators are traced back to back", ["rate"])
    if len(spec.rate) == 1:
        return {"": spec}
    if spec.save_outputs:
        refuse_unused("A list of rates makes several cases", ["save_outputs"])
    time = spec.time and spec.time / len(spec.rate)
    return {hertz(rate): replace(spec, rate=(rate,), time=time) for rate in spec.rate}


def measure_paced(session: Session) -> AbstractContextManager[None]:
    """Returns the context for one rate's rounds."""
    [rate] = session.spec.rate
    return pacing(session.subjects, session.record, rate, session.schedule.seconds)


@contextmanager
def pacing(subjects: list[Subject], record: Record, rate: float, seconds: float | None) -> Iterator[None]:
    """Returns a context in which the subjects' rounds are paced. `seconds` is for them all."""
    period, earlier = period_of(rate), record.header.plan
    workloads = [Paced(subject.workload, period, seconds and seconds / len(subjects)) for subject in subjects]
    for subject, workload in zip(subjects, workloads, strict=True):
        subject.case.settings["rate"] = int(rate) if rate == int(rate) else rate
        subject.workload = workload
    yield
    if earlier and (plan := record.header.plan) and plan is not earlier:
        plan.duration += earlier.duration  # Advice about --time is for all the rates together.
    for subject, workload in zip(subjects, workloads, strict=True):
        for launch, reached in zip(subject.case.launches, workload.reached, strict=False):  # The last may have failed.
            launch.values["achieved_rate"] = reached
        if launches := frames_of(record, subject.case):  # The header holds the share, since history reads no arrays.
            share, low, high = share_above(launches, period)
            frames = sum(map(len, launches))
            subject.case.summaries["late_share"] = Summary(value=share, low=low, high=high, count=frames)
