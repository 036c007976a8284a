"""LiteRT-LM: the `BenchmarkInfo` that its C++ programs print, and the results of `litert-lm benchmark`."""

import re
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import zip_longest

from fairlap.importing.tools.log import NUMBER, Log
from fairlap.importing.tools.run import MIB, NS_PER, ToolRun
from fairlap.record.observations import Runtime

TITLE = "LiteRT-LM's BenchmarkInfo and `litert-lm benchmark`"
MARKS = ("BenchmarkInfo:", "Prefill Turn", "Decode Turn", "Prefill speed:")

_MODEL = r"([^\s'\"=()]{1,1000}\.(?:litertlm|task))\b"
_CONTEXT = {
    "model": rf"model_path(?:=|: )['\"]?{_MODEL}",
    "named model": r"Benchmarking model: .{1,300} \((.{1,1000})\)",
    "backend": r"Choose backend: (\w{1,40})",
    "named backend": r"Backend {2,40}: (\w{1,40})",
    "threads": r"number_of_threads: (\d{1,4})\s",
    "max_num_tokens": r"(?:max_tokens|Max number of tokens +): (\d{1,9})\s",
    "prompt_tokens": r"Number of tokens in prefill *: (\d{1,9})\s",
    "decoded_tokens": r"Number of tokens in decode *: (\d{1,9})\s",
    "speculative": r"Speculative decoding +: (true|false)",
}
# Each value is multiplied by its line's factor.
_VALUES = {
    "load_time": (rf"Init Total: ({NUMBER}) ms", 1e6),
    "sum of phases": (rf"Total init time: ({NUMBER}) ms", 1e6),
    "init": (rf"Init time: +({NUMBER}) s\b", 1e9),
    "time_to_first_token": (rf"Time to first token: +({NUMBER}) s\b", 1e9),
    "prefill_rate": (rf"Prefill speed: +({NUMBER}) tokens/s", 1),
    "decode_rate": (rf"Decode speed: +({NUMBER}) tokens/s", 1),
    "peak_memory": (rf"Peak system ram usage: ({NUMBER}) ?MB", MIB),
}
_TURN = r" Turn (\d{1,6}): Processed (\d{1,12}) tokens in ((?:\d{1,12}(?:\.\d{1,12})?(?:h|ms|m|s|us|ns)){1,3}) duration"
_PATTERNS = {
    **_CONTEXT,
    **{name: pattern for name, (pattern, _) in _VALUES.items()},
    "start": r"BenchmarkInfo:",
    "prefill": f"Prefill{_TURN}",
    "decode": f"Decode{_TURN}",
}
_UNITS = NS_PER | {"h": 3600e9, "m": 60e9}

Turn = tuple[int, float]  # Its tokens, and its ns.


@dataclass
class _Benchmark:
    loaded: ToolRun
    started: bool = False
    values: dict[str, float] = field(default_factory=dict)
    turns: dict[str, dict[int, Turn]] = field(default_factory=lambda: {"prefill": {}, "decode": {}})

    @property
    def has_results(self) -> bool:
        return self.started or bool(self.values) or any(self.turns.values())


def read(log: Log) -> Iterator[ToolRun]:
    """Yields a run for each turn of each benchmark."""
    benchmark = _Benchmark(_unnamed())
    for kind, match in log.scan(_PATTERNS):
        if benchmark.has_results and _starts_another(benchmark, kind, match):
            yield from _runs(benchmark)
            # One launch may print several benchmarks, and names its model only once.
            benchmark = _Benchmark(_unnamed() if kind in _CONTEXT else benchmark.loaded)
        if kind in _CONTEXT:
            _add_context(benchmark.loaded, kind, match[1])
        elif kind in _VALUES:
            benchmark.values[kind] = float(match[1]) * _VALUES[kind][1]
        elif kind == "start":
            benchmark.started = True
        else:
            parts = re.findall(r"([\d.]+)([a-z]+)", match[3])  # As Abseil prints a duration: 1m2.5s.
            benchmark.turns[kind][int(match[1])] = int(match[2]), sum(float(n) * _UNITS[unit] for n, unit in parts)
    yield from _runs(benchmark)


def _unnamed() -> ToolRun:
    return ToolRun(Runtime(name="litert-lm"))


def _starts_another(benchmark: _Benchmark, kind: str, match: re.Match[str]) -> bool:
    if kind in benchmark.turns:
        return int(match[1]) in benchmark.turns[kind]
    return kind not in _VALUES or kind in benchmark.values


def _add_context(run: ToolRun, kind: str, value: str) -> None:
    if kind.endswith("model"):
        run.name_after(value)
    elif kind.endswith("backend"):
        run.settings["backend"] = value.lower()
    elif kind == "threads":
        run.threads = int(value) or None
    elif kind == "speculative":
        run.settings[kind] = value == "true"
    elif kind == "max_num_tokens":
        run.settings[kind] = int(value)
    else:
        run.add_value(kind, int(value))


def _runs(benchmark: _Benchmark) -> Iterator[ToolRun]:
    values = dict(benchmark.values)
    # Where the tool gives its own total, the phases overlap and their sum is too much.
    loads = [values.pop(name, 0) for name in ("load_time", "init", "sum of phases")]
    values["load_time"] = next(filter(None, loads), 0)
    turns = list(zip_longest(*(phase.values() for phase in benchmark.turns.values()))) or [(None, None)]
    for number, (prefill, decode) in enumerate(turns, 1):
        run = deepcopy(benchmark.loaded)
        for metric, value in values.items() if number == 1 else ():
            run.add_value(metric, value if metric.endswith("rate") else round(value))
        for turn, counted, rate in (
            (prefill, "prompt_tokens", "prefill_rate"),
            (decode, "decoded_tokens", "decode_rate"),
        ):
            if turn and all(turn):
                run.add_value(counted, turn[0])
                run.add_value(rate, turn[0] * 1e9 / turn[1])
        if len(turns) > 1:
            run.settings["turn"] = number
        if "prompt_tokens" in run.summaries:
            run.settings["prompt_tokens"] = int(run.summaries["prompt_tokens"].value)
        if run.summaries.keys() - {"prompt_tokens", "decoded_tokens"}:
            if missing := [phase for phase in ("prefill", "decode") if f"{phase}_rate" not in run.summaries]:
                run.note("incomplete-result", f"The log gives no time for {' or '.join(missing)} in this run.")
            yield run
