"""The commands of a text runner, for any runtime that has a `TextEngine`."""

import base64
import gc
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from time import perf_counter_ns
from typing import Protocol

from .cold import COLD_START
from .protocol import Answer, Command, Refusal, chosen_threads
from .system import Baseline, CpuTimer, physical_cores


class Scorer(Protocol):
    """A loaded language model that gives its scores for a text."""

    vocabulary: int  # How many scores follow a token.

    def encode(self, text: str) -> list[int]:
        """Returns the tokens of plain text, with none added."""

    def start_token(self) -> int | None:
        """Returns the token that begins each text, if the tokenizer adds one."""

    def logits(self, tokens: Sequence[int], first: int) -> Iterable[bytes]:
        """Reads the tokens from an empty context, and yields the float32 scores after each from the `first` on."""


class TextEngine(Scorer, Protocol):
    """A runtime with at most one language model, which leaves the loop over tokens to its caller."""

    def start(self, threads: int, command: Command) -> None: ...

    def load(self, command: Command) -> None: ...

    def encode_prompt(self, text: str) -> list[int]:
        """Returns the tokens of a text in which the name of a control token stands for it."""

    def begin(self, room: int, temperature: float, earlier: Sequence[int]) -> None:
        """Starts a text of at most `room` tokens, and reads its earlier ones."""

    def prefill(self, tokens: Sequence[int]) -> int:
        """Reads the prompt, and returns the first new token."""

    def decode(self, token: int) -> int:
        """Reads the last new token, and returns the next. No token ends the text."""

    def counters(self) -> dict[str, int]:
        """Returns the runtime's own figures for the text since `begin`."""

    def pieces(self, tokens: Sequence[int]) -> list[bytes]: ...


def answer_tokenize(scorer: Scorer, command: Command) -> Answer:
    """Returns the answer to `tokenize`."""
    tokens = scorer.encode(Path(command.text("file")).read_bytes().decode())
    return {"tokens": tokens, "start": scorer.start_token(), "vocabulary": scorer.vocabulary}


def answer_logits(scorer: Scorer, command: Command) -> Answer:
    """Writes the file of `logits`, and returns the answer."""
    tokens, first = command.numbers("tokens"), command.number("first")
    if not 0 <= first < len(tokens) or not all(0 <= token < scorer.vocabulary for token in tokens):
        raise Refusal("InvalidArgument", f"tokens must be below {scorer.vocabulary}, and first must be one's place")
    with Path(command.text("file")).open("wb") as stream:
        stream.writelines(scorer.logits(tokens, first))
    return {}


def utf8(command: Command, key: str) -> str:
    """Returns a field's text, whatever the locale, or nothing if it is absent."""
    return os.fsencode(command.text(key)).decode() if command.all(key) else ""


class TextWorker:
    abilities = ["generate", "steady", "depth", "logits"]  # noqa: RUF012
    verbs: tuple[str, ...] = ("setup", "load", "construction", "count", "generate", "tokenize", "logits", "steady")

    def __init__(self, engine: TextEngine) -> None:
        self._engine = engine
        self._started = self._loaded = False
        self._room = 0

    def setup(self, command: Command) -> Answer:
        if self._loaded:
            raise Refusal("InvalidState", "setup comes before load")
        threads = chosen_threads(command, physical_cores())
        with COLD_START.starting():
            self._engine.start(threads, command)
        self._started, self._baseline = True, Baseline()
        return {"threads": threads}

    def load(self, command: Command) -> Answer:
        if self._loaded or not self._started:
            raise Refusal("InvalidState", "a launch loads one model, after setup")
        self._baseline, self._room = Baseline(), command.number("context")
        start = perf_counter_ns()
        self._engine.load(command)
        if self._room:  # Allocating the cache is part of loading, as it is for a model whose context is fixed.
            self._engine.begin(self._room, 0, [])
        time, self._loaded = perf_counter_ns() - start, True
        COLD_START.add_load(time)
        return {"time": time}

    def construction(self, command: Command) -> Answer:
        return {"time": 0}  # The tokenizer is loaded with the model.

    def count(self, command: Command) -> Answer:
        return {"tokens": len(self._ready().encode_prompt(utf8(command, "text")))}

    def generate(self, command: Command) -> Answer:
        engine, prompt, count = self._ready(), utf8(command, "prompt"), command.number("tokens", 1)
        began = perf_counter_ns()
        earlier, length = engine.encode_prompt(utf8(command, "earlier")), len(engine.encode_prompt(prompt))
        if not length or count < 1:
            raise Refusal("InvalidArgument", "generate needs a prompt, and at least one new token")
        engine.begin(max(self._room, len(earlier) + length + count), float(command.text("temperature")), earlier)
        gc.disable()
        try:
            cpu = CpuTimer()
            start = perf_counter_ns()
            tokens = engine.encode_prompt(prompt)
            tokenizing = perf_counter_ns() - start
            made, times = [engine.prefill(tokens)], [perf_counter_ns() - start]
            while len(made) < count:
                made.append(engine.decode(made[-1]))
                times.append(perf_counter_ns() - start)
            used = cpu.used()
        finally:
            gc.enable()
        COLD_START.add_inference(times[0])
        own = {"prompt_tokens": length, "generated_tokens": count - 1, "tokenizing_ns": tokenizing}
        pieces = [base64.b64encode(piece).decode() for piece in engine.pieces(made)]
        return {
            "stats": own | engine.counters(),
            "times": times,
            "pieces": pieces,
            "cpu": used,
            "before": start - began,
        }

    def tokenize(self, command: Command) -> Answer:
        return answer_tokenize(self._ready(), command)

    def logits(self, command: Command) -> Answer:
        return answer_logits(self._ready(), command)

    def steady(self, command: Command) -> Answer:
        self._ready()
        return self._baseline.growth()

    def _ready(self) -> TextEngine:
        if not self._loaded:
            raise Refusal("InvalidState", "no model is loaded")
        return self._engine
