"""ONNX Runtime's profiles: one for each session."""

import re
from collections.abc import Iterator

from fairlap.importing.tools.log import JSON_OBJECT, Log
from fairlap.importing.tools.run import ToolRun
from fairlap.record.observations import Runtime
from fairlap.record.trace import Operator, Trace
from fairlap.runtimes.onnx import OnnxEvent, profile_of

TITLE = "ONNX Runtime's profiles"
MARKS = ('_kernel_time"', '"model_run"', '"session_initialization"')

# A session's pool lists each thread but the caller. With one thread there is no pool, and the value is "".
_POOL = re.compile(r'"thread_scheduling_stats"\s*:\s*(""|\{)')


def read(log: Log) -> Iterator[ToolRun]:
    """Yields the runs in each session's profile."""
    session: list[OnnxEvent] = []
    first: dict[str, OnnxEvent] = {}
    start = 0
    for place, event in log.objects("cat", OnnxEvent):
        if session and event.name.startswith("model_loading"):
            yield _run(session, _threads(log, start, place))
            session, start = [], place
        # Each run repeats the names and shapes of the last. Sharing them saves most of the memory.
        if (earlier := first.setdefault(event.name, event)).args == event.args:
            event.name, event.args = earlier.name, earlier.args
        session.append(event)
    if session:
        yield _run(session, _threads(log, start, len(log.text)))


def _threads(log: Log, start: int, end: int) -> int | None:
    if not (found := _POOL.search(log.text, start, end)):
        return None
    if found[1] == '""':
        return 1
    pool = JSON_OBJECT.match(log.text, found.start(1))
    return 1 + pool[0].count('"num_run"') if pool else None


def _add_settings(run: ToolRun, operators: list[Operator]) -> None:
    """A profile holds no options, but its nodes show where they ran and on what size of input."""
    if operators and operators[0].input_shapes:
        run.settings["first_node_inputs"] = " ".join(str(list(shape)) for shape in operators[0].input_shapes)
    if delegated := [operator for operator in operators if operator.delegated]:
        run.settings["provider"] = providers = "+".join(sorted({str(operator.backend) for operator in delegated}))
        if left := sum(operator.delegated is False for operator in operators):
            run.note("partly-delegated", f"{left} of {len(operators)} nodes ran on the CPU, and not on {providers}.")


def _run(events: list[OnnxEvent], threads: int | None) -> ToolRun:
    profile = profile_of(events)
    run = ToolRun(Runtime(name="onnxruntime", runner="profiler"), threads=threads)
    _add_settings(run, profile.operators or profile.unfinished)
    run.add_value("load_time", profile.load_time or 0)
    times, totals = profile.times, profile.totals
    from_start = profile.load_time is not None
    if from_start and len(totals):
        run.add_value("first_inference", float(totals[0]))
        if len(totals) > 1:
            times, totals = times[1:], totals[1:]
    if len(totals):
        if from_start and len(profile.totals) == 1:
            run.note("incomplete-result", "The profile's only run is the session's slow first, so it gives no latency.")
        else:
            run.add_samples("latency", totals.tolist())
            run.note("timed-while-traced", "The latency was measured with profiling on.")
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
