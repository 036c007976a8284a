"""ExecuTorch's text runner."""

import base64
import codecs
import gc
import json
from collections.abc import Callable
from pathlib import Path
from time import perf_counter_ns
from typing import Any

from .cold import COLD_START
from .executorch_bindings import load_libraries, own_threads, start_runtime, text_runner_module
from .executorch_tokenizer import load_tokenizer
from .protocol import Answer, Command, Refusal, chosen_threads
from .system import Baseline, CpuTimer
from .text import Scorer, answer_logits, answer_tokenize, utf8

_ONE_TOKEN = "a"


class ExecuTorchTextWorker:
    abilities = ["generate", "steady", "depth", "logits"]  # noqa: RUF012
    verbs: tuple[str, ...] = ("setup", "load", "construction", "count", "generate", "tokenize", "logits", "steady")

    def __init__(self) -> None:
        self._module: Any = None
        self._runner: Any = None
        self._tokenizer: Any = None
        self._scorer: Scorer | None = None
        self._construction = 0
        self._cached = False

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
        if self._runner or self._scorer or not self._module:
            raise Refusal("InvalidState", "a launch loads one model, after setup")
        if command.number("logits"):
            from .executorch_logits import ExecuTorchScorer  # It imports torch, which timed launches go without.

            self._scorer = ExecuTorchScorer(command)
            return {"time": 0}
        self._cached = bool(command.number("cached"))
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
        prompt = utf8(command, "prompt") or _ONE_TOKEN
        times = self._generate(prompt, 1, echo=True, temperature=0)["times"]
        COLD_START.add_load(self._construction)
        COLD_START.add_inference(times[-1])
        return {"time": times[0]}

    def construction(self, command: Command) -> Answer:
        return {"time": self._construction}

    def count(self, command: Command) -> Answer:
        if not self._tokenizer:
            raise Refusal("InvalidState", "count needs load with verify=1")
        try:
            return {"tokens": len(self._tokenizer.encode(utf8(command, "text")))}
        except RuntimeError as error:
            raise Refusal("BadPrompt", str(error)) from None

    def generate(self, command: Command) -> Answer:
        if not self._runner:
            raise Refusal("InvalidState", "no model is loaded")
        tokens, temperature = command.number("tokens", 1), float(command.text("temperature"))
        earlier = utf8(command, "earlier")
        return self._generate(utf8(command, "prompt"), tokens, earlier, echo=False, temperature=temperature)

    def tokenize(self, command: Command) -> Answer:
        return answer_tokenize(self._scoring(), command)

    def logits(self, command: Command) -> Answer:
        return answer_logits(self._scoring(), command)

    def steady(self, command: Command) -> Answer:
        if not self._runner:
            raise Refusal("InvalidState", "no model is loaded")
        return self._baseline.growth()

    def _scoring(self) -> Scorer:
        if not self._scorer:
            raise Refusal("InvalidState", "this needs load with logits=1")
        return self._scorer

    def _generate(self, prompt: str, tokens: int, earlier: str = "", **settings: Any) -> Answer:
        times: list[int] = []
        pieces: list[str] = []
        stats: list[dict[str, float]] = []

        def on_token(piece: str) -> None:
            times.append(perf_counter_ns())
            pieces.append(piece)

        def write(text: str, most: int) -> None:
            config = self._module.GenerationConfig(max_new_tokens=most, **settings)
            self._runner.generate(text, config, on_token, lambda found: stats.append(_fields(found)))

        def write_all() -> None:
            write(prompt, tokens)
            # The bindings can't ignore an end of the text. A prompt of one token takes its place, in one more step.
            while self._cached and len(times) < tokens:
                write(_ONE_TOKEN, tokens - len(times))

        began = perf_counter_ns()
        self._runner.reset()
        if earlier:  # Unlike `prefill`, this says how much it has added to the runner's totals.
            _undisturbed(lambda: write(earlier, 1))
        filling = stats.pop() if earlier else {}
        del times[:], pieces[:]
        start, cpu = _undisturbed(write_all)
        return {
            "stats": _joined(stats, filling),
            "before": start - began,
            "times": [time - start for time in times],
            "pieces": [base64.b64encode(piece.encode(errors="surrogateescape")).decode() for piece in pieces],
            "cpu": cpu,
        }


def _joined(parts: list[dict[str, float]], filling: dict[str, float]) -> dict[str, float]:
    """Returns the statistics of a text that was written in parts, without those of `filling` the context before it.

    The runner's totals run on until it is reset.
    """
    steps = sum(part["prompt_tokens"] + part["generated_tokens"] for part in parts) - parts[0]["prompt_tokens"]
    totals = {name: value - filling.get(name, 0) for name, value in parts[-1].items() if name.startswith("aggregate_")}
    return parts[0] | totals | {"inference_end_ms": parts[-1]["inference_end_ms"], "generated_tokens": steps}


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


make_worker = ExecuTorchTextWorker
