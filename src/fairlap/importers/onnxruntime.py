"""ONNX Runtime's profiles: one for each session."""

from collections.abc import Iterator

from fairlap.formats.onnx_profile import Event, profile_of
from fairlap.importers.log import Log
from fairlap.importers.run import Run
from fairlap.record.observations import Runtime
from fairlap.record.trace import Trace

TITLE = "ONNX Runtime's profiles"
MARKS = ('_kernel_time"', '"model_run"', '"session_initialization"')


def read(log: Log) -> Iterator[Run]:
    session: list[Event] = []
    first: dict[str, Event] = {}
    for _, event in log.objects("cat", Event):
        if session and event.name.startswith("model_loading"):
            yield _run(session)
            session = []
        # Each run repeats the names and shapes of the last. Sharing them saves most of the memory.
        if (earlier := first.setdefault(event.name, event)).args == event.args:
            event.name, event.args = earlier.name, earlier.args
        session.append(event)
    if session:
        yield _run(session)


def _run(events: list[Event]) -> Run:
    profile = profile_of(events)
    run = Run(Runtime(name="onnxruntime", runner="profiler"))
    run.add_value("load_time", profile.load_time or 0)
    times, totals = profile.times, profile.totals
    from_start = profile.load_time is not None
    if from_start and len(totals):
        run.add_value("first_inference", float(totals[0]))
        if len(totals) > 1:
            times, totals = times[1:], totals[1:]
    if len(totals):
        run.add_samples("latency", totals.tolist())
        only_first = " Its only run is the session's first, which is slow." if from_start else ""
        message = "The latency was measured with profiling on."
        run.note("timed-while-traced", message + (only_first if len(profile.totals) == 1 else ""))
        if profile.operators:
            run.trace, run.traced = Trace(operators=profile.operators), (times, totals)
        if profile.unfinished:
            run.note("incomplete-result", "The profile ends in the middle of a run, which is left out.")
    elif profile.unfinished:
        run.trace = Trace(operators=profile.unfinished, runs=1)
        run.note("incomplete-result", "The profile holds no whole run, only the start of one.")
    else:
        run.note("incomplete-result", "The profile holds no run.")
    return run
