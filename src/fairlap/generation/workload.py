"""The workload of `llm`: one generation after another."""

import hashlib
import os
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import pairwise

import numpy as np

from fairlap import protocol
from fairlap.errors import InputError
from fairlap.generation.prompts import exact_prompt
from fairlap.generation.stored import Generation
from fairlap.measure.inputs.stored import Input, Inputs
from fairlap.measure.launches import Pace
from fairlap.measure.series import Block
from fairlap.protocol import Conversation
from fairlap.record.observations import Case, Summary
from fairlap.record.store import Record
from fairlap.runtimes import TextModel

USUAL_NEW_TOKENS = 64
MAX_KEPT_GENERATIONS = 50_000
_WARM_UP_TOKENS = 8
_LEAST_COARSE_TOTAL = 10_000_000  # A sum of whole milliseconds says too little below this many ns.


@dataclass(frozen=True)
class Prompt:
    """The user's text, or the number of tokens to take of the built-in one."""

    source: str
    text: str | None = None
    tokens: int | None = None
    depth: int = 0  # So many tokens of the built-in one come before it, off the clock.


def fit_new_tokens(model: TextModel, prompt: int, new: int | None, depth: int = 0) -> int:
    """Returns the number of tokens to generate, by default the usual one or what is left. It refuses what won't fit."""
    advice = "export the model with a longer context" if model.fixed_context else "a model with a longer context"
    if depth and (depth > model.longest_prompt or depth + prompt + (new or 1) > model.context):
        most = max(0, min(model.longest_prompt, model.context - prompt - (new or 1)))
        raise InputError(
            f"A depth of {depth:,} tokens leaves no room for the prompt and the new tokens in {model.path}, whose "
            f"context is {model.context:,}. Give at most --depth {most}, or {advice}."
        )
    if prompt > model.longest_prompt:
        if prompt < model.context:
            advice = "export the model with a larger max_seq_length"
        raise InputError(
            f"The prompt has {prompt:,} tokens, and {model.path} takes at most {model.longest_prompt:,} "
            f"(its context is {model.context:,}). Give a shorter prompt, or {advice}."
        )
    room = model.context - depth - prompt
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
    sizes_context: bool = False  # Whether this case's runner is to be told how large a context to make.
    _text: str = ""
    _earlier: str = ""
    _prompt_tokens: int = 0
    _tokens: int = 0
    _stats: list[dict[str, float]] = field(default_factory=list)
    _metrics: list[protocol.GenerationMetrics] = field(default_factory=list)
    _pieces: list[bytes] = field(default_factory=list)

    def pilot(self, talk: Conversation, alone: bool) -> Pace:
        count = cache(partial(_count_tokens, talk))
        self._text = self.prompt.text or exact_prompt(count, self.prompt.tokens or 0)
        counted = count(self._text)
        if counted is None:
            raise InputError("The prompt is too long for the model, or has no tokens. Give a shorter --prompt.")
        if not counted:
            raise InputError("The tokenizer makes no tokens of the prompt. Give one with words in it.")
        self._prompt_tokens = counted
        self._tokens = min(fit_new_tokens(model, counted, self.new_tokens, self.prompt.depth) for model in self.models)
        self._earlier = exact_prompt(count, self.prompt.depth) if self.prompt.depth else ""
        generated = self._generate(talk, "generating the first text", self._tokens)
        if not (times := generated.times):
            seconds = _read_statistics(talk, generated).seconds
            return Pace(warm_up=seconds, block=seconds, block_samples=1)
        warm_up, block = ((generated.before + time) / 1e9 for time in (times[:_WARM_UP_TOKENS][-1], times[-1]))
        return Pace(warm_up=warm_up, block=block, block_samples=self._tokens)

    def warm_up(self, talk: Conversation) -> tuple[dict[str, float], list[int]]:
        """The first prompt of a length pays for sizing buffers, and for page faults."""
        times = self._generate(talk, "warming up", min(self._tokens, _WARM_UP_TOKENS)).times
        construction = talk.ask("warming up", protocol.Timed, "construction")
        return {"tokenizer_load_time": construction.time} if construction.time else {}, _gaps(times)

    def block(self, talk: Conversation) -> Block:
        generated = self._generate(talk, "generating text", self._tokens)
        metrics = _read_statistics(talk, generated)
        if len(self._stats) < MAX_KEPT_GENERATIONS:
            self._stats.append(generated.stats)
            self._metrics.append(metrics)
            self._pieces = generated.pieces
        gaps = {"token_latency": _gaps(generated.times)} if generated.times else {}
        # Prefill makes one new token, and each step of decoding another.
        cpu = {"cpu_time": [generated.cpu / (metrics.counts["decoded_tokens"] + 1)]} if generated.cpu else {}
        return {**{name: [value] for name, value in metrics.samples.items()}, **gaps, **cpu}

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
            timed=[Input(source=self.prompt.source, dtype="tokens", shape=(self._prompt_tokens,))],
            generated=self.prompt.text is None,
            sha256=hashlib.sha256(self._text.encode()).hexdigest(),
        )
        case.settings["new_tokens"] = self._tokens
        for name in self._metrics[0].counts:
            case.summaries[name] = _summary_of_counts([each.counts[name] for each in self._metrics])
        generations = len(self._metrics)
        for name in dict.fromkeys(name for each in self._metrics for name in each.coarse_times):
            if (total := sum(each.coarse_times.get(name, 0) for each in self._metrics)) >= _LEAST_COARSE_TOTAL:
                case.summaries[name] = Summary(value=total / generations, statistic="mean", count=generations)

    def prompt_field(self) -> str:
        """Returns the prompt as a command takes it. It is empty until the pilot has run."""
        return _as_utf8(self._text)

    def load_fields(self) -> protocol.Fields:
        """Returns what `load` needs besides the model. Until the pilot has run, the runner makes room as it goes."""
        room = self.prompt.depth + self._prompt_tokens + self._tokens
        return {"context": room} if self.sizes_context and self._tokens else {}

    def _generate(self, talk: Conversation, phase: str, tokens: int) -> protocol.Generated:
        fields: protocol.Fields = {"prompt": self.prompt_field(), "tokens": tokens, "temperature": self.temperature}
        return talk.ask(phase, protocol.Generated, "generate", {**fields, "earlier": _as_utf8(self._earlier) or None})


def _count_tokens(talk: Conversation, text: str) -> int | None:
    return talk.ask("tokenizing the prompt", protocol.Counted, "count", {"text": _as_utf8(text)}).tokens


def _read_statistics(talk: Conversation, generated: protocol.Generated) -> protocol.GenerationMetrics:
    assert talk.runner.read_statistics, "Every text runner can read its own statistics."
    return talk.runner.read_statistics(generated.stats, generated.times)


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
