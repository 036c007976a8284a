"""The statistics of ExecuTorch's text runner (its `PyTorchObserver` JSON), as the catalog's metrics."""

from collections.abc import Mapping, Sequence
from typing import Annotated

from msgspec import Meta, Struct, convert

from fairlap.protocol import Count, GenerationMetrics
from fairlap.runtimes.text_metrics import metrics_of_durations, of_one_generation

_FEWEST_TICKS = 100  # In a shorter span, one tick is over 1%: more than the margin of a verdict.


class TextStats(Struct, kw_only=True):
    """One generation. Stamps are readings of the wall clock, and 0 where the runner never took them."""

    prompt_tokens: Count
    generated_tokens: Count  # Without the token that prefill makes.
    model_load_start_ms: float = 0
    model_load_end_ms: float = 0
    inference_start_ms: float = 0
    prompt_eval_end_ms: float = 0
    first_token_ms: float = 0
    inference_end_ms: float = 0
    aggregate_sampling_time_ms: float = 0
    aggregate_model_execution_time_ms: float = 0
    SCALING_FACTOR_UNITS_PER_SECOND: Annotated[float, Meta(ge=1)] = 1000


def read_statistics(fields: Mapping[str, float], token_times: Sequence[int]) -> GenerationMetrics:
    """Returns the metrics of a generation that fairlap's own runner made."""
    stats = convert(fields, TextStats, strict=False)
    seconds = max(1, stats.inference_end_ms - stats.inference_start_ms) / stats.SCALING_FACTOR_UNITS_PER_SECOND
    return of_one_generation(text_metrics(stats, token_times), seconds)


def text_metrics(stats: TextStats, token_times: Sequence[int] = ()) -> dict[str, float]:
    """Returns the metrics that can be computed. A runner's later generations repeat the load time of its first.

    `token_times` are the ns from the start to each new token. They stand in for spans too short for the stamps.
    """
    tick = 1e9 / stats.SCALING_FACTOR_UNITS_PER_SECOND
    first, rest = (token_times[0], token_times[-1] - token_times[0]) if token_times else (None, None)

    def between(start: float, end: float, finer: int | None = None) -> float:
        if finer is not None and finer < _FEWEST_TICKS * tick:
            return finer
        return (end - start) * tick if start > 0 else 0

    return metrics_of_durations(
        stats.prompt_tokens,
        stats.generated_tokens,
        load_time=between(stats.model_load_start_ms, stats.model_load_end_ms),
        time_to_first_token=between(stats.inference_start_ms, stats.first_token_ms, first),
        prefill=between(stats.inference_start_ms, stats.prompt_eval_end_ms, first),
        decode=between(stats.prompt_eval_end_ms, stats.inference_end_ms, rest),
        sampling_time=stats.aggregate_sampling_time_ms * tick,
        model_execution_time=stats.aggregate_model_execution_time_ms * tick,
    )
