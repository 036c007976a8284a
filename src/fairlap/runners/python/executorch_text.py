"""ExecuTorch's text runner."""

import base64
import codecs
import gc
import json
import os
from collections.abc import Callable
from pathlib import Path
from time import perf_counter_ns
from typing import Any

from .cold import COLD_START
from .executorch_bindings import load_libraries, own_threads, start_runtime, text_runner_module
from .executorch_tokenizer import load_tokenizer
from .protocol import Answer, Command, Refusal, chosen_threads
from .system import Baseline, CpuTimer


class TextWorker:
    abilities = ["generate", "steady"]  # noqa: RUF012
    verbs: tuple[str, ...] = ("setup", "load", "construction", "count", "generate", "steady")

    def __init__(self) -> None:
        self._module: Any = None
        self._runner: Any = None
        self._tokenizer: Any = None
        self._construction = 0

    def setup(self, command: Command) -> Answer:
        if self._runner:
            raise Refusal("InvalidState", "setup comes before load")
        threads = chosen_threads(command, own_threads())
        with COLD_START.starting():
            start_runtime(threads)
            load_libraries(command.all("library"))
            self._module = self._module or text_runner_module()
        self._baseline = Baseline()  # So that `memory` gives neither the set-up's peak nor what it has freed.
        return {"threads": threads}

    def load(self, command: Command) -> Answer:
        if self._runner or not self._module:
            raise Refusal("InvalidState", "a launch loads one model, after setup")
        if command.number("verify"):
            # The runner keeps its own to itself. A second one costs memory, so timed launches go without.
            self._tokenizer = load_tokenizer(Path(command.text("tokenizer")))
            if self._tokenizer.vocab_size() not in range(*command.numbers("vocabulary")):
                raise Refusal("TokenizerMismatch", str(self._tokenizer.vocab_size()))
        self._baseline = Baseline()
        start = perf_counter_ns()
        try:
            runner = self._module.TextLLMRunner(
                command.text("model"), command.text("tokenizer"), *command.all("weights")
            )
        except RuntimeError as error:
            raise Refusal("RunnerFailed", str(error)) from None
        self._runner, self._construction = runner, perf_counter_ns() - start
        # It loads the model in its first generation, and echoes the prompt once it has.
        prompt = _utf8(command, "prompt") if command.all("prompt") else "a"
        times = self._generate(prompt, echo=True, max_new_tokens=1, temperature=0)["times"]
        COLD_START.add_load(self._construction)
        COLD_START.add_inference(times[-1])
        return {"time": times[0]}

    def construction(self, command: Command) -> Answer:
        return {"time": self._construction}

    def count(self, command: Command) -> Answer:
        if not self._tokenizer:
            raise Refusal("InvalidState", "count needs load with verify=1")
        try:
            return {"tokens": len(self._tokenizer.encode(_utf8(command, "text")))}
        except RuntimeError as error:
            raise Refusal("BadPrompt", str(error)) from None

    def generate(self, command: Command) -> Answer:
        if not self._runner:
            raise Refusal("InvalidState", "no model is loaded")
        tokens, temperature = command.number("tokens", 1), float(command.text("temperature"))
        return self._generate(_utf8(command, "prompt"), echo=False, max_new_tokens=tokens, temperature=temperature)

    def steady(self, command: Command) -> Answer:
        if not self._runner:
            raise Refusal("InvalidState", "no model is loaded")
        return self._baseline.growth()

    def _generate(self, prompt: str, **settings: Any) -> Answer:
        times: list[int] = []
        pieces: list[str] = []
        stats: dict[str, float] = {}

        def on_token(piece: str) -> None:
            times.append(perf_counter_ns())
            pieces.append(piece)

        config = self._module.GenerationConfig(**settings)
        self._runner.reset()
        start, cpu = _undisturbed(
            lambda: self._runner.generate(prompt, config, on_token, lambda found: stats.update(_fields(found)))
        )
        return {
            "stats": stats,
            "times": [time - start for time in times],
            "pieces": [base64.b64encode(piece.encode(errors="surrogateescape")).decode() for piece in pieces],
            "cpu": cpu,
        }


def _utf8(command: Command, key: str) -> str:
    return os.fsencode(command.text(key)).decode()


def _undisturbed(generate: Callable[[], None]) -> tuple[int, int]:
    """Runs a generation, and returns when it began and the CPU time that it took."""
    # The bindings decode each token strictly, so one that holds part of a character would end the generation.
    strict = codecs.lookup_error("strict")
    codecs.register_error("strict", codecs.lookup_error("surrogateescape"))
    gc.disable()
    try:
        cpu = CpuTimer()
        start = perf_counter_ns()
        generate()
        return start, cpu.used()
    except RuntimeError as error:
        raise Refusal("RunnerFailed", str(error)) from None
    finally:
        gc.enable()
        codecs.register_error("strict", strict)


def _fields(stats: Any) -> dict[str, float]:
    """Its JSON has fields that its attributes lack, and the other way round. Its rates follow from the rest."""
    printed = json.loads(stats.to_json_string())
    held = {name.removeprefix("num_"): getattr(stats, name) for name in dir(stats) if not name.startswith("_")}
    fields = printed | {name: value for name, value in held.items() if not callable(value)}
    return {name: value for name, value in fields.items() if not name.endswith("_per_sec")}


make_worker = TextWorker
