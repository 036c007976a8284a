"""The timings of one generation in llama.cpp: from llama-cli, llama-server and the programs that embed its library."""

import heapq
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field

import msgspec

from fairlap.importing.tools import llama_batched, llama_bench
from fairlap.importing.tools.log import Log
from fairlap.importing.tools.run import ToolRun
from fairlap.protocol import Count
from fairlap.record.observations import Runtime

TITLE = "llama-cli's and llama-server's timings"
MARKS = ("eval time", "t/s | Generation:", '"predicted_per_second"')

_DECIMAL = r"(\d{1,15}[.,]\d{1,6})"  # It is printed in the user's locale, and never in groups.
_RATE = r"\([^,]{1,20}(?:,\d\d)? ms per token, +(\S{1,20}) tokens per"
_PHASE = rf" += +{_DECIMAL} ms / +(\d{{1,12}}) (?:tokens|runs) +{_RATE}"
_CONTEXT = {
    "build": r"build(?::| =) (\d{1,9}) \((\w{1,40})\)",
    "named build": r"build(?:_info)? *: b(\d{1,9})-(\w{1,40})",
    "draft": r"loading draft model",
    "model": r"loaded meta data with \d+ key-value pairs and \d+ tensors from (.{1,1000}) \(version ",
    "served model": r"loading model '(.{1,1000})'",
    "banner": r"model {2,8}: (\S.{0,1000}\.gguf)",
    "threads": r"(?:system_info:|threadpool init,) n_threads = (\d{1,4})\s",
    "offloaded": llama_bench.OFFLOADED.pattern,
}
_TIMES = {
    "sampling_time": rf"sampl(?:e|ing) time += +{_DECIMAL} ms",
    "load_time": rf"load time += +{_DECIMAL} ms",
    "prefill": rf"prompt eval time{_PHASE}",
    "decode": rf"eval time(?<!prompt eval time){_PHASE}",
    "rates": rf"\[ Prompt: {_DECIMAL} t/s \| Generation: {_DECIMAL} t/s",
    "drafted": r"draft acceptance (?:rate )?= ",
}
_PORT = re.compile(r"\[ *(\d{1,5})\] ")  # A server of several models puts each one's port before its lines.


class _ServerTimings(msgspec.Struct):
    """The `timings` in a response of llama-server."""

    prompt_n: int
    prompt_ms: float
    predicted_n: Count
    predicted_ms: float
    predicted_per_second: float | None
    cache_n: int = 0
    draft_n: Count = 0


@dataclass
class _Program:
    """What is known of one process: the model that it has loaded, and the lines of the report that it is printing."""

    loaded: ToolRun = field(default_factory=lambda: ToolRun(Runtime(name="llama.cpp")))
    drafting: bool = False  # The model that it is loading only drafts tokens for the main one.
    report: ToolRun | None = None
    seen: set[str] = field(default_factory=set)


def read(log: Log) -> Iterator[ToolRun]:
    """Yields a run for each generation."""
    programs: defaultdict[str, _Program] = defaultdict(_Program)
    runs: list[ToolRun] = []
    events: list[Iterator[tuple[int, str, re.Match[str] | _ServerTimings]]] = [
        ((match.start(), kind, match) for kind, match in log.scan(_CONTEXT | _TIMES)),
        ((place, "response", found) for place, found in log.objects("predicted_per_second", _ServerTimings)),
    ]
    streamed = None
    for place, kind, found in heapq.merge(*events, key=lambda event: event[0]):
        port = _PORT.match(log.text[max(place - 200, 0) : place].rpartition("\n")[2])
        program = programs[port[1] if port else ""]
        if isinstance(found, _ServerTimings):
            if streamed and streamed.prompt_ms == found.prompt_ms and streamed.predicted_n < found.predicted_n:
                runs.pop()  # A stream may give the timings so far with each token.
            runs.append(_from_response(program, streamed := found))
        elif kind in _CONTEXT:
            _add_context(program, kind, found)
        elif report := _add_time(program, kind, found):
            runs.append(report)
    # The benchmarks end with the same lines, for all their tests together. They alone sample no tokens.
    of_a_benchmark = llama_bench.has_table(log) or llama_batched.has_table(log)
    for run in runs:
        rates = {"prefill_rate", "decode_rate"} & run.summaries.keys()
        if rates and not (of_a_benchmark and run.summaries.keys() & {"load_time", "sampling_time"} == {"load_time"}):
            if "decode_rate" not in rates:
                run.note("incomplete-result", "The log gives no time for decoding, so its rate is unknown.")
            yield run


def _add_context(program: _Program, kind: str, match: re.Match[str]) -> None:
    run = program.loaded
    if kind in ("build", "named build"):
        program.loaded, program.drafting = (
            ToolRun(Runtime(name="llama.cpp", version=f"b{match[1]}", build=match[2])),
            False,
        )
    elif kind == "threads":
        run.threads = int(match[1]) or None
    elif kind == "draft":
        program.drafting = True
    elif program.drafting:
        return
    elif kind == "offloaded":
        taken, layers = int(match[1]), int(match[2])
        run.settings["n_gpu_layers"], run.notes = taken, []
        if 0 < taken < layers:
            run.note("partly-delegated", f"The GPU ran only {taken} of {layers} layers.")
    else:
        run.settings, run.notes = {}, []
        run.name_after(match[1])
    program.report = None


def _add_time(program: _Program, kind: str, match: re.Match[str]) -> ToolRun | None:
    """Returns the run that the line opens, or None if it belongs to the last one."""
    last, program.drafting = program.report, False
    if kind == "drafted":
        if last:
            last.settings["speculative"] = True
        return None
    if kind == "rates" and last and "rates" not in program.seen and _has_rate(last, _decimal(match[2])):
        program.seen.add(kind)  # With --verbose, llama-cli reports a generation in both forms.
        return None
    goes_on = last and kind != "rates" and not program.seen & {kind, "decode", "rates"}
    run = last if last and goes_on else deepcopy(program.loaded)
    program.report, program.seen = run, (program.seen if goes_on else set()) | {kind}
    if kind == "rates":
        run.add_value("prefill_rate", _decimal(match[1]))
        run.add_value("decode_rate", _decimal(match[2]))
    elif kind == "prefill":
        _add_prefill(run, int(match[2]), _decimal(match[1]))
    elif kind == "decode":
        _add_decode(run, int(match[2]), _decimal(match[1]), _decimal(match[3]))
    else:
        run.add_value(kind, round(_decimal(match[1]) * 1e6))
    return None if goes_on else run


def _from_response(program: _Program, timings: _ServerTimings) -> ToolRun:
    run = deepcopy(program.loaded)
    _add_prefill(run, timings.prompt_n, timings.prompt_ms)
    _add_decode(run, timings.predicted_n, timings.predicted_ms, timings.predicted_per_second or 0)
    if timings.cache_n > 0:
        run.settings["cached_tokens"] = timings.cache_n
    if timings.draft_n:
        run.settings["speculative"] = True
    return run


def _add_prefill(run: ToolRun, tokens: int, milliseconds: float) -> None:
    if 0 < tokens < 1e12 and milliseconds > 0:
        run.settings["prompt_tokens"] = tokens
        run.add_value("prompt_tokens", tokens)
        run.add_value("prefill_rate", tokens * 1e3 / milliseconds)


def _add_decode(run: ToolRun, tokens: int, milliseconds: float, printed_rate: float) -> None:
    """The server counts the token that prefill made. Its newer versions leave that one out of the rate."""
    if tokens > 1 and milliseconds > 0:  # For a lone token, the time is only that of handing it over.
        decoded = min(tokens, tokens - 1, key=lambda count: abs(count * 1e3 / milliseconds - printed_rate))
        run.add_value("decoded_tokens", decoded)
        run.add_value("decode_rate", decoded * 1e3 / milliseconds)


def _has_rate(run: ToolRun, rate: float) -> bool:
    return "decode_rate" in run.summaries and abs(run.summaries["decode_rate"].value - rate) < 0.06


def _decimal(text: str) -> float:
    return float(text.replace(",", ".")) if re.fullmatch(_DECIMAL, text) else math.nan
