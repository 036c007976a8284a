"""ExecuTorch's text runners. They report a generation twice: as JSON on stdout, and in words on stderr."""

import heapq
import math
import re
from collections import defaultdict, deque
from collections.abc import Iterator

from fairlap.importing.tools.log import NUMBER, Log
from fairlap.importing.tools.run import MIB, ToolRun, base_name
from fairlap.record.observations import Runtime
from fairlap.runtimes.executorch import TextStats, metrics_of_durations, text_metrics

TITLE = "ExecuTorch's text-runner logs"
MARKS = ('"prompt_eval_end_ms"', "Generated Tokens:", "Creating LLaMa runner", "RSS after loading model")

_RUNTIME = Runtime(name="executorch", runner="text runner")
_CONTEXT = {
    "launch": r"Creating LLaMa runner",
    "model": r"model_path[= ]['\"]?([^\s,'\"]{1,500}\.pte)",
    "threads": r"Resetting threadpool (?:with num threads =|to) (\d{1,4})",
    "memory": rf"RSS after [a-z ]+: ({NUMBER}) MiB",
    "metadata": r"Metadata: (?:get_)?"
    r"(max_context_len|max_seq_len|use_kv_cache|use_sdpa_with_kv_cache|enable_dynamic_shape) = (\d{1,12})",
    "limit": r"Max new tokens resolved: (\d{1,12})(?:, given (?:start_pos|pos_) (\d{1,12}))?",
    "warm-up": r"Doing a warmup run",
}
_TOKENS = re.compile(r"Prompt Tokens: (\d{1,12})\s+Generated Tokens: (\d{1,12})\s")
_DURATIONS = {
    name: re.compile(rf"{words}:\s+({NUMBER}) \(seconds\)")
    for name, words in {
        "load_time": "Model Load Time",
        "prefill": "Prompt evaluation",
        "decode": r"Generated \d+ tokens",
        "time_to_first_token": "Time to first generated token",
        "sampling_time": r"Sampling time over \d+ tokens",
    }.items()
}
_YEAR = 365 * 86400  # A span from a stamp that was never taken reads as the time since 1970.

Metrics = dict[str, float]


def read(log: Log) -> Iterator[ToolRun]:
    """Yields the runs in the log. A generation that it reports in both forms counts once."""
    reports = ((place, "json", text_metrics(stats)) for place, stats in log.objects("prompt_eval_end_ms", TextStats))
    context = ((match.start(), name, match) for name, match in log.scan(_CONTEXT))
    unpaired: defaultdict[tuple[str, float, float], deque[ToolRun]] = defaultdict(deque)
    runs: list[ToolRun] = []
    coming, launched = ToolRun(_RUNTIME), False
    events: list[Iterator[tuple[int, str, Metrics | re.Match[str]]]] = [reports, _in_words(log), context]
    for _, kind, found in heapq.merge(*events, key=lambda event: event[0]):
        if isinstance(found, re.Match):
            if launched and _is_of_the_next_launch(coming, kind, found):
                runs.append(_stopped(coming))
                coming, launched = ToolRun(_RUNTIME), False
            launched |= kind == "launch"
            _add_context(coming, kind, found)
            continue
        tokens = found["prompt_tokens"], found["decoded_tokens"]
        run = _take_twin(unpaired["words" if kind == "json" else "json", *tokens], found)
        if run is None:
            run, coming, launched = coming, ToolRun(_RUNTIME), False
            if runs and not run.name and _same_load(runs[-1], found):
                run.name, run.threads = runs[-1].name, runs[-1].threads
                run.settings = runs[-1].settings | run.settings
            run.settings["prompt_tokens"] = int(tokens[0])
            runs.append(run)
            unpaired[kind, *tokens].append(run)
        for metric, value in found.items():
            run.add_value(metric, value)
    if launched:
        runs.append(_stopped(coming))
    for run in runs:
        if not run.failure and "prefill_rate" not in run.summaries:
            run.note("incomplete-result", "The runner gave no time for the prompt, so its rate is unknown.")
        yield run


def _in_words(log: Log) -> Iterator[tuple[int, str, Metrics]]:
    heads = list(_TOKENS.finditer(log.text))
    for head, end in zip(heads, [*(head.start() for head in heads[1:]), len(log.text)], strict=False):
        spans = {
            name: round(float(match[1]) * 1e9)
            for name, pattern in _DURATIONS.items()
            if (match := pattern.search(log.text, head.end(), end)) and float(match[1]) < _YEAR
        }
        yield head.start(), "words", metrics_of_durations(int(head[1]), int(head[2]), **spans)


def _is_of_the_next_launch(run: ToolRun, kind: str, match: re.Match[str]) -> bool:
    if kind == "model":
        return run.name not in ("", base_name(match[1]))
    return kind == "launch" or (kind == "threads" and run.threads is not None)


def _add_context(run: ToolRun, kind: str, match: re.Match[str]) -> None:
    if kind == "model":
        run.name_after(match[1])
    elif kind == "threads":
        run.threads = int(match[1]) or None
    elif kind == "memory":
        run.add_value("peak_memory", round(float(match[1]) * MIB))  # It is ru_maxrss, so the last is the peak.
    elif kind == "metadata":
        run.settings[match[1]] = int(match[2])
    elif kind == "limit":  # A warm-up gives its own first.
        run.settings |= {"max_new_tokens": int(match[1]), "start_pos": int(match[2] or 0)}
    elif kind == "warm-up":
        run.settings["warmup"] = True


def _take_twin(waiting: deque[ToolRun], metrics: Metrics) -> ToolRun | None:
    """Returns the same generation in its other form. A pipe holds stdout back, so either form may come first."""
    for end, take in ((-1, waiting.pop), (0, waiting.popleft)):
        if waiting and all(
            math.isclose(summary.value, metrics.get(name, summary.value), rel_tol=1e-6)
            for name, summary in waiting[end].summaries.items()
        ):
            return take()
    return None


def _same_load(earlier: ToolRun, metrics: Metrics) -> bool:
    """A runner names its model once, and repeats its load time with each generation."""
    load = earlier.summaries.get("load_time")
    return load is not None and load.value == metrics.get("load_time")


def _stopped(run: ToolRun) -> ToolRun:
    run.failure = "started, no result"
    return run
