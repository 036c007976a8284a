"""LiteRT's `benchmark_model`, from its TensorFlow Lite days on, and the wheel's `litert-benchmark`."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from fairlap.importers.litert_tables import Table, read_table, trace_of
from fairlap.importers.log import NUMBER, Log
from fairlap.importers.run import MIB, Run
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
)

_PATTERNS = {
    name: re.compile(pattern)
    for name, pattern in {
        "start": r"STARTING!",
        "parameter": r": \[([^\[\]\n]{0,1000})\] *(?:\n|$)",
        "wheel": r"benchmark_litert_model: (Model|Num threads|Accelerators): +(.+)",
        "model": r"Load(?:ed model|ing model from:) (.{1,1000}\.(?:tflite|lite))",
        "xnnpack": r"Created TensorFlow Lite XNNPACK delegate",
        "delegate": r"Explicitly applied (\S+) delegate",
        "unused": r"Though (\S+) delegate is explicitly applied",
        "size": rf"The input model file size \(MB\): ({NUMBER})\s",
        "loaded": rf"Initialized session in ({NUMBER}) ?ms",
        "phase": r"Running benchmark for ",
        "statistics": r"count=(?<!\): count=)\d+ (?:first|curr)=.{0,300}(?:\n|std=\d+)",
        "timings": r"Inference timings in us: (.*)",
        "old timings": r"Average inference timings in us: (.*Init: .*)",
        "results": r"BENCHMARK RESULTS[\s=]*+([^=]{0,4000})",
        "memory": rf"\(MB\): init=({NUMBER}) overall=({NUMBER})",
        "peak": rf"via periodic monitoring: ({NUMBER})",
        "load tables": r"Profiling Info for Benchmark Initialization",
        "run tables": r"Profiling Info for Regular Benchmark Runs",
        "table": r"= Run Order =+((?:[^=S]++|=(?!====)|S(?!TARTING!))*+)",
        "table end": r"Timings \(microseconds\): (count=.{0,300}(?:\n|std=\d+))",
        "failed": r"Benchmarking failed",
    }.items()
}
_SETTING_UP = {"start", "parameter", "wheel", "model", "xnnpack", "delegate", "unused", "size"}
_ONCE = {"start", "loaded", "timings", "old timings", "results", "memory", "load tables", "run tables"}
_PARAMETERS = {
    "Graph": "model",
    "Model": "model",
    "Num threads": "threads",
    "#threads used for CPU inference": "threads",
    "Signature to run": "signature",
    "Input shapes": "input_shapes",
    "Accelerators": "accelerators",
    "Allow fp16": "allow_fp16",
    "Use xnnpack": "use_xnnpack",
    "Use gpu": "use_gpu",
    "Allow lower precision in gpu": "gpu_precision_loss_allowed",
    "GPU backend": "gpu_backend",
    "Use NNAPI": "use_nnapi",
    "Use nnapi": "use_nnapi",
    "NNAPI accelerator name": "nnapi_accelerator_name",
    "Use Hexagon": "use_hexagon",
    "Use CoreML": "use_coreml",
    "External delegate path": "external_delegate_path",
    "Enable op profiling": "enable_op_profiling",
}
_LOAD_STEPS = {"ModifyGraphWithDelegate": "delegation_time", "AllocateTensors": "allocation_time"}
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
_WARM_UP = {"avg": "warm-up", "first": "first", "count": "warm-up count"}
_FOOTPRINTS = {
    "Init footprint": "load_memory",
    "Overall footprint": "model_memory",
    "Peak memory": "peak_memory",
}

Figures = dict[str, float]


@dataclass
class _Launch:
    run: Run = field(default_factory=lambda: Run(Runtime(name="litert", runner="benchmark_model")))
    seen: set[str] = field(default_factory=set)
    figures: Figures = field(default_factory=dict)
    phases: list[Figures] = field(default_factory=list)  # The warm-up, then the measured runs.
    tables: list[Table] = field(default_factory=list)


def read(log: Log) -> Iterator[Run]:
    launch = _Launch()
    for kind, match in log.scan(_PATTERNS):
        words = log.text[max(match.start() - 40, 0) : match.start()].rstrip() if kind == "parameter" else ""
        parameter = next((name for name in _PARAMETERS if words.endswith(name)), "") if words else ""
        if kind == "parameter" and not parameter:
            continue
        if _starts_another(launch, kind, parameter):
            yield from _finish(launch)
            launch = _Launch()
        launch.seen.add(kind)
        if parameter:
            _set(launch.run, _PARAMETERS[parameter], match[1])
        else:
            _add(launch, kind, match)
    yield from _finish(launch)


def _starts_another(launch: _Launch, kind: str, parameter: str) -> bool:
    """The tool's apps print no first line, and people keep only the lines they grep for."""
    if kind in _SETTING_UP or kind == "loaded":
        # A delegate that is applied lazily may speak during the warm-up.
        late = launch.seen - _SETTING_UP - ({"loaded", "phase"} if kind == "xnnpack" else set())
        return bool(late or (kind == "start" and launch.seen) or (parameter == "Graph" and launch.run.name))
    if kind in ("phase", "statistics"):
        return len(launch.phases) == 2 or bool(launch.figures)
    return kind in _ONCE and kind in launch.seen


def _set(run: Run, name: str, value: str) -> None:
    if name == "threads":
        run.threads = int(value) or None if re.fullmatch(r"\d{1,4}", value) else run.threads
    elif name == "model":
        run.name_after(value)
    elif value and (value != "0" or name == "use_xnnpack"):  # Verbose logs list every default.
        run.settings[name] = {"0": False, "1": True}.get(value, value)


def _add(launch: _Launch, kind: str, match: re.Match[str]) -> None:
    run = launch.run
    match kind:
        case "wheel":
            run.runtime.runner = "litert-benchmark"
            _set(run, _PARAMETERS[match[1]], match[2].strip())
        case "model":
            _set(run, "model", match[1])
        case "xnnpack":
            run.settings.setdefault("delegate", "XNNPACK")
        case "delegate":
            run.settings["delegate"] = match[1]
        case "unused":
            run.note("reported-failure", f"The {match[1]} delegate was asked for and ran none of the model.")
        case "size":
            run.add_value("file_size", round(float(match[1]) * 1e6))
        case "loaded":
            run.add_value("load_time", round(float(match[1]) * 1e6))
        case "statistics":
            launch.phases.append(_statistics(match[0]))
        case "timings" | "old timings":
            launch.figures |= _figures(match[1], 1e3)
        case "results":
            launch.figures = _figures(match[1], 1e6) | launch.figures
            for words, metric in _FOOTPRINTS.items():
                if found := re.search(rf"{words}: +({NUMBER}) MB", match[1]):
                    run.add_value(metric, round(float(found[1]) * MIB))
        case "memory":
            run.add_value("load_memory", round(float(match[1]) * MIB))
            run.add_value("model_memory", round(float(match[2]) * MIB))
        case "peak":
            run.add_value("peak_memory", round(float(match[1]) * MIB))
        case "table" if "load tables" in launch.seen and "run tables" not in launch.seen:
            for row in read_table(match[1]).rows:
                if row.type in _LOAD_STEPS and _LOAD_STEPS[row.type] not in run.summaries:
                    run.add_mean(_LOAD_STEPS[row.type], row.call, row.calls)
        case "table":
            launch.tables.append(read_table(match[1]))
        case "table end" if launch.tables and launch.tables[-1].runs is None:
            figures = _statistics(match[1])
            launch.tables[-1].total, launch.tables[-1].runs = figures.get("avg"), int(figures.get("count", 0))
        case "failed":
            run.failure = 'the log says "Benchmarking failed"'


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


def _finish(launch: _Launch) -> Iterator[Run]:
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
    for metric, phase in (("latency", timed), ("warm_up_latency", warm_up)):
        count = int(phase["count"]) if "count" in phase else None
        run.add_mean(metric, phase.get("avg", 0), count, phase.get("min"), phase.get("max"), phase.get("std"))
    run.add_value("median_latency", timed.get("median", 0))
    run.add_value("first_inference", warm_up.get("first", 0))
    if "load_time" not in run.summaries:
        run.add_value("load_time", figures.get("load", 0))
    _add_trace(launch)
    if run.summaries.keys() <= {"file_size"} and not run.trace:
        if not run.name:
            return
        run.failure = run.failure or "started, no result"
    elif "latency" not in run.summaries:
        run.note("incomplete-result", "The log holds no inference timings for this run.")
    elif run.trace or run.settings.get("enable_op_profiling"):
        run.note("timed-while-traced", "The latency was measured with operator profiling on.")
    yield run


def _agree(phase: Figures, summary: Figures) -> bool:
    """As far as the summary's digits go: six in all, or two after the point in ms."""
    return math.isclose(phase.get("avg", math.nan), summary.get("avg", math.nan), rel_tol=1e-5, abs_tol=5000)


def _add_trace(launch: _Launch) -> None:
    run, tables = launch.run, [table for table in launch.tables if table.rows]
    if not tables:
        return
    run.trace = trace_of(tables, xnnpack="xnnpack" in launch.seen or run.settings.get("delegate") == "XNNPACK")
    latency = run.summaries.get("latency")
    # The table's own total is only the sum of its rows. The latency is of the same runs, and of all of each.
    if latency and run.trace.runs in (None, latency.count):
        run.trace.mean_total, run.trace.runs = latency.value, latency.count
    else:
        run.trace.mean_total = tables[0].total
    if tables[-1].runs is None:
        run.note("incomplete-result", "The log ends before its operator tables do, so some may be missing.")
