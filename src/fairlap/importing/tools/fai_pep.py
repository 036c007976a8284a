"""FAI-PEP's metric lines: `PyTorchObserver` or `Caffe2Observer`, then one JSON object."""

import re
from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean

import msgspec

from fairlap.importing.tools.log import JSON_OBJECT, Log
from fairlap.importing.tools.run import NS_PER, ToolRun
from fairlap.record.observations import Runtime
from fairlap.record.trace import Operator, Trace

TITLE = "FAI-PEP's Caffe2Observer and PyTorchObserver lines"
MARKS = ("Caffe2Observer ", "PyTorchObserver ")

_PATTERNS = {
    "line": r"Observer (?:(?<=PyTorchObserver )|(?<=Caffe2Observer ))\s*(\{.*)",
    "launch": r"Starting benchmark\.|Operator Micro-benchmarks",
}
_WHOLE_MODEL = "NET"
_OPERATOR = re.compile(r"ID_(\d{1,9})_([^_]+)_?(.*)")  # Caffe2: its place, its type and its output's name.


class _Reading(msgspec.Struct):
    unit: str = ""
    value: float | None = None  # A line with only an `info_string` has none.


class _ObserverLine(_Reading, kw_only=True):
    type: str
    metric: str
    num_runs: int | None = None
    summary: dict[str, float | None] = {}


_LINE = msgspec.json.Decoder(_ObserverLine, strict=False)  # Numbers are mostly written as strings.
_OLD_LINE = msgspec.json.Decoder(dict[str, dict[str, _Reading | float]], strict=False)


def read(log: Log) -> Iterator[ToolRun]:
    """Yields the runs that the log's metric lines describe."""
    launch, runtime = _ObservedLaunch(), "pytorch"
    for kind, match in log.scan(_PATTERNS):
        if kind == "launch":
            yield from launch.runs(runtime)
            launch = _ObservedLaunch()
        elif '"prompt_tokens"' not in match[1]:  # The text runner's lines have the same prefix.
            runtime = "caffe2" if log.text.endswith("Caffe2", 0, match.start()) else "pytorch"
            try:
                for line in _decode(match[1]):
                    launch.add(line)
            except msgspec.DecodeError:
                log.damaged += 1
    yield from launch.runs(runtime)


def _decode(text: str) -> list[_ObserverLine]:
    if not text.endswith("}") and (whole := JSON_OBJECT.match(text)):
        text = whole[0]
    if '"metric"' in text:
        return [_LINE.decode(text)]
    return [
        _ObserverLine(type=subject, metric=metric, unit=reading.unit, value=reading.value)
        if isinstance(reading, _Reading)
        else _ObserverLine(type=subject, metric=metric, unit="ms", value=reading)
        for subject, readings in _OLD_LINE.decode(text).items()
        for metric, reading in readings.items()
    ]


class _ObservedLaunch:
    def __init__(self) -> None:
        self.times: defaultdict[str, list[float]] = defaultdict(list)
        self.summarised: list[tuple[_ObserverLine, float]] = []
        self.averaged: set[str] = set()
        self.left_out: set[str] = set()

    def add(self, line: _ObserverLine) -> None:
        scale = NS_PER.get(line.unit.removesuffix("_per_iter"))
        if line.value in (None, -1) and not line.summary:
            return
        if line.metric != "latency" or not scale:
            self.left_out.add(f"{line.metric} ({line.unit})")
        elif line.value is None:
            self.summarised.append((line, scale))
        else:
            self.times[line.type].append(line.value * scale)
            if line.unit.endswith("_per_iter"):
                self.averaged.add(line.type)

    def runs(self, runtime: str) -> list[ToolRun]:
        def start(subject: str) -> ToolRun:
            return ToolRun(Runtime(name=runtime, runner="FAI-PEP"), "" if subject == _WHOLE_MODEL else subject)

        runs: dict[object, ToolRun] = {}
        operators = []
        for subject, times in self.times.items():
            run = start(subject)
            run.add_samples("latency", times)
            if not run.measured:
                continue
            mean = fmean(run.samples["latency"])
            if found := _OPERATOR.fullmatch(subject):
                operators.append((int(found[1]), Operator(op=found[2], name=found[3] or None, mean=mean)))
                continue
            if subject in self.averaged:
                run = start(subject)
                run.add_mean("latency", mean)
            runs[subject] = run
        if operators:
            # Operators are timed in runs of their own, whose whole time is not reported.
            trace = Trace(operators=[operator for _, operator in sorted(operators, key=lambda pair: pair[0])])
            runs.setdefault(_WHOLE_MODEL, start(_WHOLE_MODEL)).trace = trace
        for index, (line, scale) in enumerate(self.summarised):
            runs[index] = start(line.type)
            _add_summary(runs[index], line, scale)
        if self.left_out:
            runs.setdefault(next(iter(runs), _WHOLE_MODEL), start(_WHOLE_MODEL)).note_left_out(self.left_out)
        return list(runs.values())


def _add_summary(run: ToolRun, line: _ObserverLine, scale: float) -> None:
    given = {name: value * scale for name, value in line.summary.items() if value is not None}
    run.add_mean("latency", given.get("mean", 0), line.num_runs, given.get("p0"), given.get("p100"), given.get("stdev"))
    run.add_value("median_latency", given.get("p50", 0))
