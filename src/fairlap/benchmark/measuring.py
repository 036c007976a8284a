"""The one way from a Spec to a record."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from fairlap.benchmark.scenarios import SCENARIOS
from fairlap.catalog.index import CATALOG
from fairlap.devices import OpenDevice, open_device
from fairlap.measure.cases import targets_of
from fairlap.measure.inputs.feed import Lender
from fairlap.measure.rounds import MAX_ROUNDS, Schedule, run_rounds
from fairlap.measure.session import Session
from fairlap.quality.scenario import QUALITY
from fairlap.record.observations import Criteria
from fairlap.record.saving import new_record, save_record
from fairlap.record.store import Record
from fairlap.spec.keywords import Progress
from fairlap.spec.options import Spec

Files = dict[Path, Callable[[], None]]
_BRIEF_SECONDS = 0.5  # The rounds take longer where the fewest that give an interval do.
_ROUNDS_ALONE = 2


def criteria_of(spec: Spec) -> Criteria:
    """Returns what a record keeps of the limits that its cases are held to."""
    return Criteria(
        gate=spec.gate, max_drop=spec.max_drop, max_kl=spec.max_kl, margin=spec.margin, tolerance=spec.tolerance,
        budgets=dict(spec.budgets),
    )  # fmt: skip


def measure_and_save(spec: Spec, progress: Progress, lender: Lender | None = None) -> tuple[Record, Files]:
    """Returns a new record, which is saved if anything was measured, and the files that are still to be written."""
    record = new_record(spec.command, spec.save)
    record.header.criteria = criteria_of(spec)
    with open_device(spec.device) as device:
        files = measure(spec, device, record, progress, lender)
    if any(case.launches or case.trace or case.quality for case in record.header.cases):
        save_record(record, spec.save, spec.models[-1].name)
    return record, files


def measure(spec: Spec, device: OpenDevice, record: Record, progress: Progress, lender: Lender | None = None) -> Files:
    """Adds the Spec's cases to the record, and returns the files that are still to be written."""
    spec.check_data()
    if spec.command == "run" and spec.data is not None and spec.metric is None:  # Naming a score makes `run` take it.
        spec = replace(spec, metric=next((name for name, _ in spec.budgets if CATALOG[name].score), None))
    files: Files = {}
    for step, each in _steps(spec).items():
        with tempfile.TemporaryDirectory(prefix="fairlap-") as scratch:
            session = Session(
                spec=each,
                targets=targets_of(each, device.platform) if each.models or not each.reference else [],
                device=device,
                record=record,
                progress=progress,
                schedule=Schedule(each.time, each.seed or 0, each.most_rounds or MAX_ROUNDS),
                scratch=Path(scratch),
                step=step,
                lender=lender,
            )
            _run_session(session, _is_timed_briefly(spec))
        files |= session.files
    return files


def _steps(spec: Spec) -> dict[str, Spec]:
    steps = {"": spec}
    for scenario in SCENARIOS:
        if scenario.steps and scenario.wanted(spec):
            steps = {own or name: part for name, each in steps.items() for own, part in scenario.steps(each).items()}
    return steps


def _is_timed_briefly(spec: Spec) -> bool:
    asked = {"time", "gate", "cold", "energy", "sustain"} & set(spec.given())
    return spec.command == "eval" and not asked and all(CATALOG[name].score for name, _ in spec.budgets)


def _run_session(session: Session, briefly: bool) -> None:
    with session.held, ExitStack() as scenarios:
        for scenario in SCENARIOS:
            if scenario.wanted(session.spec):
                scenarios.enter_context(scenario.measure(session))
        if briefly:  # Launches cost `eval` most. Only cases that are compared need enough of them for an interval.
            session.schedule.seconds = _BRIEF_SECONDS
            if len(session.subjects) == 1:
                session.schedule.most_rounds = _ROUNDS_ALONE
                if QUALITY.wanted(session.spec):
                    session.subjects[0].keep_pilot_in = session.held
        if session.subjects:
            run_rounds(session.subjects, session.device, session.record, session.schedule, session.progress)
    for subject in session.subjects:  # The scenarios have read files of their own since the last launch.
        subject.files_unchanged()
