"""The one definition of a generation's rates, and the statistics of the workers that hold the loop themselves."""

from collections.abc import Mapping, Sequence

from fairlap.protocol import GenerationMetrics


def metrics_of_durations(
    prompt_tokens: int, decoded_tokens: int, prefill: float = 0, decode: float = 0, **times: float
) -> dict[str, float]:
    """Returns the rates of prefill and decoding, with the other `times`, which go by their metrics' names.

    Durations are in ns. One of 0 or less was not taken, or was under the clock's tick.
    """
    timed = times | {
        "prefill_rate": prompt_tokens * 1e9 / prefill if prefill > 0 else 0,
        "decode_rate": decoded_tokens * 1e9 / decode if decode > 0 else 0,
    }
    counts = {"prompt_tokens": prompt_tokens, "decoded_tokens": decoded_tokens}
    return {name: value for name, value in timed.items() if value > 0} | counts


def of_one_generation(metrics: Mapping[str, float], seconds: float) -> GenerationMetrics:
    """Returns the metrics, sorted by how a record keeps them."""

    def named(*names: str) -> dict[str, float]:
        return {name: metrics[name] for name in names if name in metrics}

    return GenerationMetrics(
        seconds=seconds,
        samples=named("time_to_first_token", "prefill_rate", "decode_rate"),
        counts=named("prompt_tokens", "decoded_tokens"),
        coarse_times=named("sampling_time", "model_execution_time"),
    )


def read_worker_statistics(fields: Mapping[str, float], times: Sequence[int]) -> GenerationMetrics:
    """Returns the metrics from the runtime's own counters or, where it has none, from the worker's clock.

    The counters hold the model alone. Tokenizing and sampling are added, since other runtimes can't leave them out.
    """
    prefill: float = times[0]
    decode: float = times[-1] - times[0]
    totals = {}
    if fields.get("prompt_eval_ns"):
        prefill = fields["tokenizing_ns"] + fields["prompt_eval_ns"] + fields["first_sampling_ns"]
        decode = fields["eval_ns"] + fields["sampling_ns"] - fields["first_sampling_ns"]
        totals["sampling_time"] = fields["sampling_ns"]
        totals["model_execution_time"] = fields["prompt_eval_ns"] + fields["eval_ns"]
    read, decoded = int(fields["prompt_tokens"]), int(fields["generated_tokens"])
    metrics = metrics_of_durations(read, decoded, prefill, decode, time_to_first_token=prefill, **totals)
    return of_one_generation(metrics, times[-1] / 1e9)
