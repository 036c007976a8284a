"""The options that each measuring command takes, with the types that its Python function accepts."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from fairlap.spec.values import Paths, StrPath, Tolerance

Command = Literal["run", "compare", "profile", "llm", "eval", "tune"]


Data = StrPath | Iterable[Any] | Mapping[str, Any]


class MeasuringOptions(TypedDict, total=False):
    budgets: Mapping[str, str]
    weights: Paths
    threads: int | Sequence[int]
    runtimes: Paths
    accelerators: str | Sequence[str]
    libraries: Paths
    load_mode: Literal["read", "map"] | None
    time: float | None
    sustain: bool
    cold: bool
    energy: bool
    timeout: float | None
    seed: int | None
    device: str
    save: StrPath | None


class SampleOptions(TypedDict, total=False):
    method: str | None
    tolerance: Tolerance
    data: Data | None
    label: str | None
    preprocess: StrPath | Callable[..., Any] | None
    limit: int | None


class InferenceOptions(SampleOptions, total=False):
    inputs: Paths
    expect: Paths
    keep_state: bool
    rate: float | Sequence[float]


class GateOptions(TypedDict, total=False):
    gate: float | str | None
    margin: float | str


class RunOptions(InferenceOptions, MeasuringOptions, total=False):
    save_outputs: StrPath | None


class ScoreOptions(GateOptions, SampleOptions, MeasuringOptions, total=False):
    max_drop: float | str | None
    max_kl: float | None
    metric: StrPath | Callable[..., Any] | None
    save_predictions: StrPath | None


class EvalOptions(ScoreOptions, total=False):
    tokenizers: Paths


class CompareOptions(ScoreOptions, InferenceOptions, total=False):
    layers: bool
    operators: bool


class ProfileOptions(InferenceOptions, MeasuringOptions, total=False):
    etrecord: StrPath | None
    etdump: StrPath | None
    trace: StrPath | None
    csv: StrPath | None
    graph: StrPath | None
    prompt_tokens: int | None


class LlmOptions(GateOptions, MeasuringOptions, total=False):
    tokenizers: Paths
    prompt: str | None
    prompt_file: StrPath | None
    prompt_tokens: int | Sequence[int]
    depth: int | Sequence[int]
    new_tokens: int | None
    temperature: float
    data: StrPath | None
    limit: int | None
    metric: str | None
    max_drop: float | str | None
    max_kl: float | None


class TuneOptions(TypedDict, total=False):
    budgets: Mapping[str, str]
    data: Data | None
    max_drop: float | str | None
    max_kl: float | None
    label: str | None
    preprocess: StrPath | Callable[..., Any] | None
    limit: int | None
    metric: StrPath | Callable[..., Any] | None
    threads: int | Sequence[int]
    time: float | None
    timeout: float | None
    device: str
    save: StrPath | None


KEYWORDS: dict[Command, dict[str, object]] = {
    "run": RunOptions.__annotations__,
    "compare": CompareOptions.__annotations__,
    "profile": ProfileOptions.__annotations__,
    "eval": EvalOptions.__annotations__,
    "llm": LlmOptions.__annotations__,
    "tune": TuneOptions.__annotations__,
}

# It is told what is going on and, where that is known, the share that is done. It is never called during a block.
Progress = Callable[[str, float | None], None]


def silent(doing: str, done: float | None) -> None:
    """Reports no progress."""
