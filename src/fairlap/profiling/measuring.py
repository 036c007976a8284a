"""The traced pass: more launches after the timed ones, so that tracing never touches the latency."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fairlap import protocol
from fairlap.devices import OpenDevice
from fairlap.errors import MeasureError
from fairlap.measure.launches import Opened, Subject, failures_kept, launch
from fairlap.measure.rounds import MIN_ROUNDS
from fairlap.record.observations import Case, Note
from fairlap.record.store import Record
from fairlap.record.trace import Trace, TracedRuns
from fairlap.spec.keywords import Progress

SECONDS_A_CASE = 2.5
MAX_ROUNDS = 20
MAX_RUNS_A_LAUNCH = 50  # The runner holds every event in memory.


def trace_subjects(
    subjects: list[Subject], device: OpenDevice, record: Record, seconds: float | None, progress: Progress
) -> None:
    """Gives each sound case its trace. The caller holds the device's lock."""
    subjects = [subject for subject in subjects if not subject.case.failure]
    if not subjects:
        return
    rounds, runs = _plan(subjects, seconds or SECONDS_A_CASE * len(subjects))
    found: dict[str, list[TracedRuns]] = {subject.case.label: [] for subject in subjects}
    for index in range(rounds):
        progress(f"Tracing, round {index + 1} of {rounds}", index / rounds)
        for subject in subjects[:: -1 if index % 2 else 1]:
            if not subject.case.failure:
                with failures_kept(subject.case), launch(subject, device, trace=True) as opened:
                    subject.workload.warm_up(opened.talk)
                    found[subject.case.label].append(take_trace(opened, {"count": runs}))
                    opened.talk.ask("quitting", protocol.Done, "quit")
    for subject in subjects:
        if not subject.case.failure:
            store_trace(subject.case, record, found[subject.case.label])


def take_trace(opened: Opened, fields: protocol.Fields) -> TracedRuns:
    """Sends `trace` to a launch that was loaded with trace=True, and reads the file that it writes."""
    read = opened.talk.runner.read_trace
    if not read or "trace" not in opened.abilities:
        raise MeasureError(
            "this runtime was built without its tracer, so it can't time operators. Use the runtime from its wheel, "
            "or an ExecuTorch built with -DEXECUTORCH_BUILD_DEVTOOLS=ON -DEXECUTORCH_ENABLE_EVENT_TRACER=ON."
        )
    with tempfile.TemporaryDirectory(prefix="fairlap-") as scratch:
        path = Path(scratch, "trace")
        with opened.talk.channel.collecting(path) as file:
            count = len(opened.talk.ask("tracing", protocol.Samples, "trace", {**fields, "file": file}).samples)
        runs = read(path)
    # Some runtimes trace from the moment they load, warm-up included.
    runs.times, runs.totals = runs.times[-count:], runs.totals[-count:]
    runs.calls = None if runs.calls is None else runs.calls[-count:]
    return runs


def store_trace(case: Case, record: Record, launches: Sequence[TracedRuns]) -> None:
    """A launch that ran other operators than the first can't share its table, and is left out."""
    first = launches[0]
    alike = [runs for runs in launches if runs.operators == first.operators]
    calls = [runs.calls for runs in alike if runs.calls is not None]
    case.trace = Trace(
        operators=first.operators,
        times=record.add_array("operators", np.concatenate([runs.times for runs in alike])),
        totals=record.add_array("totals", np.concatenate([runs.totals for runs in alike])),
        calls=record.add_array("calls", np.concatenate(calls)) if calls else None,
        launches=[len(runs.totals) for runs in alike] if case.launches else [],
        memory=first.memory,
    )
    case.notes += [Note(code=code, message=message) for code, message in first.notes.items()]


def _plan(subjects: list[Subject], seconds: float) -> tuple[int, int]:
    """The rounds, and the runs in each launch. Only a comparison needs enough rounds for its intervals."""
    launching = sum(subject.launch_cost for subject in subjects)
    running = sum(subject.pace.block / subject.pace.block_samples for subject in subjects)
    fewest = MIN_ROUNDS if any(subject.case.baseline for subject in subjects) else 2
    rounds = int(seconds / max(2 * launching, launching + 5 * running, 0.2)) // 2 * 2
    rounds = min(max(rounds, fewest), MAX_ROUNDS)
    # A launch's first traced runs are slow, while the tracer's buffers grow. A few more cost a fast model nothing.
    runs = int(max(seconds / rounds - launching, 0.02) / max(running, 1e-9))
    return rounds, min(max(runs, 3), MAX_RUNS_A_LAUNCH)
