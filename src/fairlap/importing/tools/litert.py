"""LiteRT's `benchmark_model`, from its TensorFlow Lite days on, and the wheel's `litert-benchmark`."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import fmean

from fairlap.importing.tools import litert_delegates, litert_summary
from fairlap.importing.tools.litert_options import known_option, set_option
from fairlap.importing.tools.litert_tables import XNNPACK, NodeTable, read_table, trace_of
from fairlap.importing.tools.log import NUMBER, Log
from fairlap.importing.tools.run import MIB, ToolRun
from fairlap.record.observations import Runtime

TITLE = "LiteRT's benchmark_model logs"
MARKS = (
    "nference timings in us",
    "Graph: [",
    "Running benchmark for",
    "Profiling Info for",
    "[avg ms]",
    "Inference (avg):",
    "benchmark_litert_model",
    *litert_summary.MARKS,
)
_OF_NO_SUMMARY = "".join(f"(?<!{end}: count=)" for end in litert_summary.NAME_ENDS)

_PATTERNS = {
    "start": r"STARTING!",
    "parameter": r": \[(.{0,1000})\] *(?:\n|$)",
    "wheel": r"benchmark_litert_model: "
    r"(Model|Num threads|Accelerators|Dispatch lib|Compiler plugin|Using signature): +(.+)",
    "library": r"_path: (?:(?<=dispatch_library_path: )|(?<=plugin_library_path: )|(?<=compiler_cache_path: ))(.*)",
    "model": r"Load(?:ed model|ing model from:) (.{1,1000}\.(?:tflite|lite))",
    **litert_delegates.PATTERNS,
    "size": rf"The input model file size \(MB\): (?P<file_size>{NUMBER})\s",
    "loaded": rf"Initialized session in (?P<load_time>{NUMBER}) ?ms",
    "phase": r"Running benchmark for ",
    "statistics": rf"count={_OF_NO_SUMMARY}\d+ (?:first|curr)=.{{0,300}}(?:\n|std=\d+|\(all same\))",
    "timings": r"Inference timings in us: (.*)",
    "old timings": r"Average inference timings in us: (.*Init: .*)",
    "results": r"BENCHMARK RESULTS[\s=]*+([^=]{0,4000})",
    "memory": rf"\(MB\): init=(?P<load_memory>{NUMBER}) overall=(?P<model_memory>{NUMBER})",
    "peak": rf"via periodic monitoring: (?P<peak_memory>{NUMBER})",
    "load tables": r"Profiling Info for Benchmark Initialization",
    "run tables": r"Profiling Info for Regular Benchmark Runs",
    "table": r"= Run Order =+((?:[^=S]++|=(?!====)|S(?!TARTING!))*+)",
    "table end": r"Timings \(microseconds\): (count=.{0,300}(?:\n|std=\d+))",
    "failed": r"Benchmarking failed",
}
# These lines give values, in groups that are named after their metrics. Each is multiplied by its line's factor.
_SCALES = {"size": 1e6, "loaded": 1e6, "memory": MIB, "peak": MIB}
_SETTING_UP = {"start", "parameter", "wheel", "library", "model", "size", *litert_delegates.PATTERNS}
_ONCE = {"start", "loaded", "timings", "old timings", "results", "memory", "load tables", "run tables"}
_DELEGATING = "ModifyGraphWithDelegate"  # It marks the table of loading, even one whose title was cut off.
_LOAD_STEPS = {_DELEGATING: "delegation_time", "AllocateTensors": "allocation_time"}
# Each version's words for a figure, in µs on a line of timings and in ms in a block of results.
_FIGURES = {
    "Init": "load",
    "Model initialization": "load",
    "First inference": "first",
    "Warmup (first)": "first",
    "Warmup": "warm-up",
    "Warmup (avg)": "warm-up",
    "Inference": "avg",
    "Inference (avg)": "avg",
    "no stats": "avg",
    **{f"Inference ({name})": name for name in ("min", "max", "std", "median")},
}
_FIGURE = re.compile(rf"({'|'.join(map(re.escape, _FIGURES))}): +((?>{NUMBER}))(?!,\d)(?: ms \((\d{{1,12}}) runs\))?")
_CUT_FIGURE = re.compile(r"(first|curr|min|max|avg)=[\d.e+]*\n")
_CUT_RESULT = re.compile(r"(Model initialization|\((?!std)\w+\)): +[\d.]+ ?(?=\n|$)")  # Only std has no unit.
_WARM_UP = {"avg": "warm-up", "first": "first", "count": "warm-up count"}
_FOOTPRINTS = {
    "Init footprint": "load_memory",
    "Overall footprint": "model_memory",
    "Peak memory": "peak_memory",
}

Figures = dict[str, float]


@dataclass
class _LoggedLaunch:
    run: ToolRun = field(default_factory=lambda: ToolRun(Runtime(name="litert", runner="benchmark_model")))
    seen: set[str] = field(default_factory=set)
    figures: Figures = field(default_factory=dict)
    phases: list[Figures] = field(default_factory=list)  # The warm-up, then the measured runs.
    tables: list[NodeTable] = field(default_factory=list)
    delegation: litert_delegates.Delegation = field(default_factory=litert_delegates.Delegation)
    fully_accelerated: bool = True


def read(log: Log) -> Iterator[ToolRun]:
    """Yields the runs of each launch of the tool. A summary's line names the run that it repeats, if there is one."""
    runs = list(_launches(log))
    unlisted = defaultdict(list)
    for run in reversed(runs):
        unlisted[_identity(run)].append(run)
    for listed, line in litert_summary.summary_rows(log):
        _add_phase(listed, "latency", _statistics(_whole_figures(line)))
        if line and not listed.measured:
            log.damaged += 1
            continue
        if twins := unlisted[_identity(listed)]:
            run = twins.pop()
            if not listed.failure:  # Failures come in no order, so nothing says which is which.
                run.name, run.threads = f"{run.name} {listed.name}".strip(), run.threads or listed.threads
                run.settings = listed.settings | run.settings
        else:
            runs.append(listed)
    yield from runs


def _identity(run: ToolRun) -> tuple[float, int | None] | None:
    latency = run.summaries.get("latency")
    return (latency.value, latency.count) if latency else None


def _launches(log: Log) -> Iterator[ToolRun]:
    launch, end_of_options = _LoggedLaunch(), -1
    for kind, match in log.scan(_PATTERNS):
        parameter = ""
        if kind in ("parameter", "library"):
            parameter = _parameter(match, end_of_options)
            if not parameter:
                continue
            end_of_options = match.end()
        elif kind == "start":
            end_of_options = match.end() + 1
        if _starts_another(launch, kind, parameter):
            yield from _finish(launch)
            launch = _LoggedLaunch()
        launch.seen.add(kind)
        if parameter:
            set_option(launch.run, parameter, match[1].strip())
        else:
            _add(launch, kind, match)
    yield from _finish(launch)


def _parameter(match: re.Match[str], end_of_options: int) -> str:
    """Other programs write such lines too, so an unknown option counts only where it follows the tool's own."""
    colon = match.start() + match[0].index(":")
    start = max(colon - 120, 0)
    words = match.string[start:colon].rpartition("\n")[2]
    return known_option(words.rstrip()) or (words.strip() if colon - len(words) == end_of_options else "")


def _starts_another(launch: _LoggedLaunch, kind: str, parameter: str) -> bool:
    """The tool's apps print no first line, and people keep only the lines they grep for."""
    if kind in _SETTING_UP or kind == "loaded":
        # A delegate that is applied lazily may speak during the warm-up.
        late = launch.seen - _SETTING_UP - ({"loaded", "phase"} if kind in ("xnnpack", "replaced") else set())
        return bool(late or (kind == "start" and launch.seen) or (parameter == "Graph" and launch.run.name))
    if kind in ("phase", "statistics"):
        return len(launch.phases) == 2 or bool(launch.figures)
    return kind in _ONCE and kind in launch.seen


def _add(launch: _LoggedLaunch, kind: str, match: re.Match[str]) -> None:
    run = launch.run
    match kind:
        case "wheel":
            run.runtime.runner = "litert-benchmark"
            set_option(run, match[1], match[2].strip())
        case "model":
            run.name_after(match[1])
        case _ if kind in litert_delegates.PATTERNS:
            launch.delegation.add(kind, match)
        case _ if kind in _SCALES:
            for metric, value in match.groupdict().items():
                run.add_value(metric, round(float(value) * _SCALES[kind]))
        case "statistics":
            launch.phases.append(_statistics(_whole_figures(match[0])))
        case "timings" | "old timings":
            launch.figures |= _figures(match[1], 1e3)
        case "results":
            launch.figures = _figures(_CUT_RESULT.sub("", match[1]), 1e6) | launch.figures
            if found := re.search(r"(Signature name): +(.+)", match[1]):
                set_option(run, found[1], found[2].strip())
            launch.fully_accelerated = not re.search(r"Fully accelerated: +False", match[1])
            for words, metric in _FOOTPRINTS.items():
                if found := re.search(rf"{words}: +({NUMBER}) MB", match[1]):
                    run.add_value(metric, round(float(found[1]) * MIB))
        case "table" if "run tables" not in launch.seen and ("load tables" in launch.seen or _DELEGATING in match[1]):
            for row in read_table(match[1]).rows:
                if row.type in _LOAD_STEPS and _LOAD_STEPS[row.type] not in run.summaries:
                    run.add_mean(_LOAD_STEPS[row.type], row.call, int(row.calls))
        case "table":
            launch.tables.append(read_table(match[1]))
        case "table end" if launch.tables and launch.tables[-1].runs is None:
            figures = _statistics(match[1])
            launch.tables[-1].total, launch.tables[-1].runs = figures.get("avg"), int(figures.get("count", 0))
        case "failed":
            run.failure = 'the log says "Benchmarking failed"'


def _whole_figures(line: str) -> str:
    """Returns the line without its last figure if the tool never ends on that one, since it may have lost digits."""
    return line if line.startswith("count=1 ") else _CUT_FIGURE.sub("", line)


def _statistics(line: str) -> Figures:
    given = {name: float(value) for name, value in re.findall(rf"\b(\w{{1,8}})=({NUMBER})", line)}
    if "first" not in given and "curr" in given:  # One run, or runs that all took the same time.
        given |= dict.fromkeys(("first", "min", "max", "avg"), given["curr"])
    return {name: value if name == "count" else round(value * 1e3) for name, value in given.items()}


def _figures(text: str, scale: float) -> Figures:
    figures: Figures = {}
    for words, value, runs in _FIGURE.findall(text):
        figures[_FIGURES[words]] = round(float(value) * scale)
        if runs:
            figures["count" if _FIGURES[words] == "avg" else "warm-up count"] = int(runs)
    return figures


def _finish(launch: _LoggedLaunch) -> Iterator[ToolRun]:
    run, figures, phases = launch.run, launch.figures, launch.phases
    warm_up = {name: figures[words] for name, words in _WARM_UP.items() if words in figures}
    timed: Figures = {
        name: figures[name] for name in ("avg", "count", "min", "max", "std", "median") if name in figures
    }
    # A phase's own line has more figures and more digits than the summary, which only says which phase it is.
    if timed:
        if len(phases) == 2 or (phases and _agree(phases[0], timed)):
            timed |= phases.pop()
        if phases and _agree(phases[0], warm_up):
            warm_up |= phases[0]
    elif "phase" in launch.seen and (len(phases) == 2 or "loaded" in launch.seen):
        warm_up, timed, *_ = [*phases, {}, {}]
    _add_phase(run, "latency", timed)
    _add_phase(run, "warm_up_latency", warm_up)
    run.add_value("median_latency", timed.get("median", 0))
    run.add_value("first_inference", warm_up.get("first", 0))
    if "load_time" not in run.summaries:
        run.add_value("load_time", figures.get("load", 0))
    launch.delegation.describe(run, launch.fully_accelerated)
    _add_trace(launch)
    if run.summaries.keys() <= {"file_size"} and not run.trace:
        if not run.name:
            return
        run.failure = run.failure or "started, no result"
    elif "latency" not in run.summaries:
        run.note("incomplete-result", "The log holds no inference timings for this run.")
    elif run.settings.get("enable_op_profiling"):
        run.note("timed-while-traced", "The latency was measured with operator profiling on.")
    yield run


def _add_phase(run: ToolRun, metric: str, phase: Figures) -> None:
    count = int(phase["count"]) if "count" in phase else None
    run.add_mean(metric, phase.get("avg", 0), count, phase.get("min"), phase.get("max"), phase.get("std"))


def _agree(phase: Figures, summary: Figures) -> bool:
    """Returns whether they agree as far as the summary's digits go: six in all, or two after the point in ms."""
    return math.isclose(phase.get("avg", math.nan), summary.get("avg", math.nan), rel_tol=1e-5, abs_tol=5000)


def _add_trace(launch: _LoggedLaunch) -> None:
    run, tables = launch.run, [table for table in launch.tables if table.rows]
    if not tables:
        return
    run.settings["enable_op_profiling"] = True
    if tables[-1].runs is None:
        run.note("incomplete-result", "The log ends before its operator tables do, so some may be missing.")
    latency, warm_up = run.summaries.get("latency"), run.summaries.get("warm_up_latency")
    runs, mean = (latency.count, latency.value) if latency else (None, None)
    if tables[0].sums_runs:  # It counts the warm-up too.
        if latency and latency.count and warm_up and warm_up.count:
            runs = latency.count + warm_up.count
            mean = fmean([latency.value, warm_up.value], [latency.count, warm_up.count])
        tables = [tables[0].for_one_run(runs)]
    run.trace = trace_of(tables, xnnpack=XNNPACK in (*launch.delegation.seen, *launch.delegation.asked))
    # The table's own total is only the sum of its rows. The latency is of the same runs, and of all of each.
    if mean and run.trace.runs in (None, runs):
        run.trace.mean_total, run.trace.runs = mean, runs
    else:
        run.trace.mean_total = tables[0].total
