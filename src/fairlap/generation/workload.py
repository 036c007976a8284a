"""The workload of `llm`: one generation after another."""

import hashlib
import os
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import msgspec
import numpy as np

from fairlap import protocol
from fairlap.catalog.index import GENERATION_SPEEDS
from fairlap.errors import InputError
from fairlap.generation.stored import Generation
from fairlap.measure.launches import Pace
from fairlap.measure.series import Block
from fairlap.protocol import Conversation
from fairlap.record.observations import Case, Input, Inputs, Summary
from fairlap.record.store import Record
from fairlap.runtimes.executorch.formats.text_stats import TextStats, text_metrics
from fairlap.runtimes.executorch.text import TextModel

USUAL_NEW_TOKENS = 64
MAX_KEPT_GENERATIONS = 50_000
_WARM_UP_TOKENS = 8
# The runner adds these up from whole milliseconds, mostly zeros. Only a mean of many is right.
_AVERAGED = ("sampling_time", "model_execution_time")
_LEAST_TOTAL = 10_000_000


@dataclass(frozen=True)
class Prompt:
    """A text, or the number of tokens in a text that the worker makes."""

    source: str
    text: str | None = None
    tokens: int | None = None


def fit_new_tokens(model: TextModel, prompt: int, new: int | None) -> int:
    """Refuses what the model has no room for. Without a number, takes the usual one or what is left."""
    advice = "export the model with a longer context"
    if prompt > model.longest_prompt:
        if prompt < model.context:
            advice = "export the model with a larger max_seq_length"
        raise InputError(
            f"The prompt has {prompt:,} tokens, and {model.path} takes at most {model.longest_prompt:,} "
            f"(its context is {model.context:,}). Give a shorter prompt, or {advice}."
        )
    room = model.context - prompt
    if new is not None and new > room:
        raise InputError(
            f"{prompt:,} prompt tokens and {new:,} new ones don't fit the context of {model.path}, which is "
            f"{model.context:,} tokens. Give --new-tokens {room} or a shorter prompt, or {advice}."
        )
    return new or min(USUAL_NEW_TOKENS, room)


@dataclass
class Generating:
    prompt: Prompt
    new_tokens: int | None
    temperature: float
    models: Sequence[TextModel]  # All those of the run, which are asked for the same number of tokens.
    _written: protocol.Prompt = field(default_factory=lambda: protocol.Prompt("", 0))
    _tokens: int = 0
    _stats: list[dict[str, float]] = field(default_factory=list)
    _pieces: list[bytes] = field(default_factory=list)

    def pilot(self, talk: Conversation, alone: bool) -> Pace:
        wanted: protocol.Fields = {
            "text": self.prompt.text and _as_utf8(self.prompt.text),
            "tokens": self.prompt.tokens,
        }
        self._written = talk.ask("tokenizing the prompt", protocol.Prompt, "prompt", wanted)
        if not self._written.tokens:
            raise InputError("The tokenizer makes no tokens of the prompt. Give one with words in it.")
        self._tokens = min(fit_new_tokens(model, self._written.tokens, self.new_tokens) for model in self.models)
        generated = self._generate(talk, "generating the first text", self._tokens)
        if not (times := generated.times):
            stats = msgspec.convert(generated.stats, TextStats, strict=False)
            seconds = max(1, stats.inference_end_ms - stats.inference_start_ms) / stats.SCALING_FACTOR_UNITS_PER_SECOND
            return Pace(warm_up=seconds, block=seconds, block_samples=1)
        return Pace(warm_up=times[:_WARM_UP_TOKENS][-1] / 1e9, block=times[-1] / 1e9, block_samples=self._tokens)

    def warm_up(self, talk: Conversation) -> tuple[dict[str, float], list[int]]:
        """The first prompt of a length pays for sizing buffers, and for page faults."""
        times = self._generate(talk, "warming up", min(self._tokens, _WARM_UP_TOKENS)).times
        construction = talk.ask("warming up", protocol.Timed, "construction")
        return {"tokenizer_load_time": construction.time} if construction.time else {}, _gaps(times)

    def block(self, talk: Conversation) -> Block:
        generated = self._generate(talk, "generating text", self._tokens)
        if len(self._stats) < MAX_KEPT_GENERATIONS:
            self._stats.append(generated.stats)
            self._pieces = generated.pieces
        metrics = text_metrics(msgspec.convert(generated.stats, TextStats, strict=False), generated.times)
        gaps = {"token_latency": _gaps(generated.times)} if generated.times else {}
        return {**{name: [metrics[name]] for name in GENERATION_SPEEDS if name in metrics}, **gaps}

    def finish(self, talk: Conversation) -> None:
        pass

    def observe(self, case: Case, record: Record) -> None:
        """Adds what isn't a sample to a case that was measured."""
        fields = list(self._stats[0])
        table = np.array([[stats[name] for name in fields] for stats in self._stats], dtype=np.float64)
        case.generation = Generation(
            fields=fields, statistics=record.add_array("runner-statistics", table), pieces=self._pieces
        )
        case.inputs = Inputs(
            timed=[Input(source=self.prompt.source, dtype="tokens", shape=(self._written.tokens,))],
            generated=self.prompt.text is None,
            sha256=hashlib.sha256(self._written.text.encode()).hexdigest(),
        )
        case.settings["new_tokens"] = self._tokens
        metrics = [text_metrics(msgspec.convert(stats, TextStats, strict=False)) for stats in self._stats]
        for name in ("prompt_tokens", "decoded_tokens"):
            case.summaries[name] = _summary_of_counts([each[name] for each in metrics])
        for name in _AVERAGED:
            if (total := sum(each.get(name, 0) for each in metrics)) >= _LEAST_TOTAL:
                case.summaries[name] = Summary(value=total / len(metrics), statistic="mean", count=len(metrics))

    def _generate(self, talk: Conversation, phase: str, tokens: int) -> protocol.Generated:
        prompt = _as_utf8(self._written.text)
        fields: protocol.Fields = {"prompt": prompt, "tokens": tokens, "temperature": self.temperature}
        return talk.ask(phase, protocol.Generated, "generate", fields)


def _as_utf8(text: str) -> str:
    """Commands are encoded as file names are, by the locale."""
    return os.fsdecode(text.encode())


def _gaps(times: list[int]) -> list[int]:
    return [later - earlier for earlier, later in pairwise(times)]


def _summary_of_counts(counts: list[float]) -> Summary:
    if min(counts) == max(counts):
        return Summary(value=counts[0])
    middle = statistics.median(counts)
    return Summary(value=middle, statistic="median", count=len(counts), min=min(counts), max=max(counts))
