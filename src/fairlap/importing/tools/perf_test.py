"""ONNX Runtime's `onnxruntime_perf_test`."""

from collections import defaultdict
from collections.abc import Iterator

from fairlap.catalog.index import CATALOG
from fairlap.importing.tools.log import NUMBER, Log
from fairlap.importing.tools.run import ToolRun
from fairlap.record.observations import Runtime
from fairlap.stats.intervals import samples_needed

TITLE = "onnxruntime_perf_test logs"
MARKS = ("Average inference time cost", "Average time cost", "Session creation time cost")

# In the order of their lines, so that one which comes again or too early is the next launch's. Older versions leave
# out "inference" and the spaces.
_LINES = {
    "threads": r"Setting intra_op_num_threads to (\d{1,4})\s",
    "load_time": rf"Session creation time cost: ?({NUMBER}) s",
    "first_inference": rf"First inference time cost: ?({NUMBER}) ms",
    "busy": rf"Total (?:inference )?time cost: ?({NUMBER})(?: s|\n)",
    "count": r"Total (?:inference requests|iterations): ?(\d{1,12})\s",
    "latency": rf"Average (?:inference )?time cost(?: total)?: ?({NUMBER}) ms",
    "elapsed": rf"Total (?:inference )?run time: ?({NUMBER}) s",
    "peak_memory": r"Peak working set size: ?(\d{1,18}) bytes",
}
_STATISTICS = {
    name: rf"{word} Latency(?::| is) ({NUMBER}) ?s"
    for name, word in {
        "least": "Min",
        "most": "Max",
        "median_latency": "P50",
        **{f"latency_p{percent}": f"P{percent}" for percent in (90, 95, 99)},
    }.items()
}
_OPTIONS = {
    "inter_op_num_threads": r"Setting inter_op_num_threads to (\d{1,4})\s",
    "spinning": r"Disabling intra-op thread spinning (between runs|entirely)",
}
_ITERATION = {"iteration": rf"iteration:\d{{1,12}}, ?time_cost:({NUMBER})\s"}  # With -v.
_ORDER = {name: place for place, name in enumerate(_LINES)}

Figures = defaultdict[str, list[str]]


def read(log: Log) -> Iterator[ToolRun]:
    """Yields a run for each launch of the tool."""
    figures: Figures = defaultdict(list)
    last = -1
    for kind, match in log.scan(_LINES | _STATISTICS | _OPTIONS | _ITERATION):
        if kind not in _STATISTICS:
            # Options and iterations come after the threads, and before the results.
            place = _ORDER.get(kind, 0)
            if place < last or (kind in _LINES and kind in figures):
                yield _run(figures)
                figures = defaultdict(list)
            last = place
        figures[kind].append(match[1])
    yield _run(figures)


def _run(figures: Figures) -> ToolRun:
    def number(name: str, scale: float = 1) -> int:
        # A statistic that comes several times is for each shape of input, and none is of the whole.
        return round(float(figures[name][0]) * scale) if len(figures[name]) == 1 else 0

    run = ToolRun(Runtime(name="onnxruntime", runner="onnxruntime_perf_test"), threads=number("threads") or None)
    if number("inter_op_num_threads"):
        run.settings["inter_op_num_threads"] = number("inter_op_num_threads")
    if figures["spinning"]:
        run.settings["spinning"] = f"off {figures['spinning'][-1]}"
    if 0 < 1.2 * number("elapsed", 1e9) < number("busy", 1e9):  # Only with -c can requests overlap.
        run.settings["concurrent_runs"] = True
    count = number("count")
    run.add_mean("latency", number("latency", 1e6), count, number("least", 1e9) or None, number("most", 1e9) or None)
    if len(figures["iteration"]) == count:
        run.add_samples("latency", [round(float(seconds) * 1e9) for seconds in figures["iteration"]])
    for metric, scale in {"load_time": 1e9, "first_inference": 1e6, "peak_memory": 1}.items():
        run.add_value(metric, number(metric, scale))
    for metric in (name for name in _STATISTICS if name not in ("least", "most")):
        tail = CATALOG[metric].tail
        if not tail or count >= samples_needed(tail.quantile):
            run.add_value(metric, number(metric, 1e9))
    if run.measured and "latency" not in run.summaries:
        run.note("incomplete-result", "The log holds no inference timings for this run.")
    return run
