"""ExecuTorch's `executor_runner`, and the variants of it for Qualcomm's, MediaTek's and Samsung's chips."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from fairlap.importing.tools.log import NUMBER, Log
from fairlap.importing.tools.run import ToolRun
from fairlap.record.observations import Runtime

TITLE = "ExecuTorch's executor_runner logs"
MARKS = ("Model executed successfully", "Iteration 1 of ", " ms, avg ", "Using method ")

_PATTERNS = {
    "threads": r"Resetting threadpool with num threads = (\d{1,4})\s",
    "text runner": r"Creating LLaMa runner|PyTorchObserver",  # It logs its threads in the same words.
    "model": r"Model file (.{1,1000}) is loaded",
    "method": r"Using method (\S{1,200})",
    "load": rf"Model loaded in ({NUMBER}) ms\.",
    "warm-up": r"Perform (\d{1,9}) inferences? for warming up",
    "performance mode": r"Setting runtime performance mode: (\d{1,9})",
    "iteration": rf"Iteration (\d{{1,9}}) of (\d{{1,9}}): ({NUMBER}) ms",
    "total": rf"Model executed successfully (\d{{1,9}}) time\(s\) in ({NUMBER}) ms",
    "input": r"Start inference \((\d{1,9})\)",
    "loop": rf" inferences? took ({NUMBER}) ms, avg {NUMBER} ms",
    "untimed": r"Model executed successfully\.",
    "traced": r"ETDump written to file|Write etdump to ",
}
_BEFORE_TIMES = {"threads", "performance mode", "model", "method", "load"}


@dataclass
class _RunnerLaunch:
    run: ToolRun = field(default_factory=lambda: ToolRun(Runtime(name="executorch", runner="executor_runner")))
    seen: set[str] = field(default_factory=set)
    iterations: dict[int, float] = field(default_factory=dict)  # In ns, by their numbers.
    planned: int = 0
    loops: list[tuple[int, float]] = field(default_factory=list)  # Each has a count of inferences, and their ns.
    warmed_up: bool = False


def read(log: Log) -> Iterator[ToolRun]:
    """Yields a run for each launch of the runner."""
    launch = _RunnerLaunch()
    for kind, match in log.scan(_PATTERNS):
        if _starts_another(launch, kind, match.groups()):
            yield from _finish(launch)
            launch = _RunnerLaunch()
        run = launch.run
        match kind:
            case "threads":
                run.threads = int(match[1]) or None
            case "model":
                run.name_after(match[1])
            case "method" if match[1] != "forward":
                run.settings["method"] = match[1]
            case "performance mode":
                run.settings["performance_mode"] = int(match[1])
            case "load":
                run.add_value("load_time", round(float(match[1]) * 1e6))
            case "warm-up":
                launch.warmed_up |= int(match[1]) > 0 or "untimed" in launch.seen
            case "iteration":
                launch.iterations[int(match[1])], launch.planned = round(float(match[3]) * 1e6), int(match[2])
            case "total":
                launch.loops.append((int(match[1]), float(match[2]) * 1e6))
            case "loop":
                *_, word, count = ["", "", *match.string[max(match.start() - 20, 0) : match.start()].split()]
                # Qualcomm's closing total counts inputs, so its "avg" is of all the iterations on one of them.
                if word == "Total":
                    kind = "all inputs"
                elif count.isdecimal():
                    launch.loops.append((int(count), float(match[1]) * 1e6))
        launch.seen.add(kind)
    yield from _finish(launch)


def _starts_another(launch: _RunnerLaunch, kind: str, groups: tuple[str, ...]) -> bool:
    """People often keep only the lines with times, so a launch may lack its first lines."""
    if kind == "text runner":
        return True
    if kind in _BEFORE_TIMES:
        late = {"model"} if kind in ("threads", "performance mode") else set()
        return bool(launch.iterations or launch.loops or launch.seen & {kind, *late})
    if kind == "iteration":
        return "total" in launch.seen or int(groups[0]) in launch.iterations
    if kind == "loop":  # Qualcomm's runner has a loop for each input.
        return bool(launch.loops) and ("input" not in launch.seen or "all inputs" in launch.seen)
    if kind == "input":
        return bool(launch.loops) and int(groups[0]) == 0
    return kind == "total" and "total" in launch.seen


def _finish(launch: _RunnerLaunch) -> Iterator[ToolRun]:
    run, iterations = launch.run, launch.iterations
    count, total = sum(count for count, _ in launch.loops), sum(ns for _, ns in launch.loops)
    run.add_value("first_inference", iterations.get(1, 0))
    if iterations and len(iterations) >= count:
        run.add_samples("latency", iterations.values())
        if len(iterations) < launch.planned:
            run.note("incomplete-result", f"The log holds {len(iterations)} of {launch.planned} iterations.")
    elif count > 1 and count == len(launch.loops):
        run.add_samples("latency", [round(ns) for _, ns in launch.loops])
    elif count:
        run.add_mean("latency", round(total / count), count)
    if "latency" in run.summaries or run.samples:
        only_first = list(iterations) == [1] and count <= 1
        if only_first or ("latency" in run.summaries and not launch.warmed_up and _shows_no_warm_up(launch)):
            run.note("not-warmed-up", "The runner did not warm up, so the latency includes the slow first inference.")
        if "traced" in launch.seen:
            run.note("timed-while-traced", "The latency was measured while an ETDump was recorded.")
        yield run
    elif {"model", "method"} <= launch.seen:
        run.failure = "this runner logs no times" if "untimed" in launch.seen else "started, no result"
        yield run


def _shows_no_warm_up(launch: _RunnerLaunch) -> bool:
    """The portable runner never warms up, and Qualcomm's says whether it did."""
    return bool(launch.seen & {"total", "warm-up"})
