"""The commands of `run`, `compare` and `profile`, for any runtime that has an `Engine`."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter_ns
from typing import Protocol

from .cold import COLD_START
from .protocol import Answer, Command, Refusal, chosen_threads
from .samples import Output, SampleCall, run_each
from .system import Baseline
from .timing import Call, time_calls, time_run


@dataclass(frozen=True)
class InputFile:
    dtype: str
    shape: list[int]
    file: Path
    size: int

    def read_into(self, memory: memoryview) -> None:
        with self.file.open("rb") as stream:
            stream.readinto(memory[: self.size])


class Engine(Protocol):
    """A runtime with at most one model."""

    put_off: int  # The ns of work that loading left until the inputs' shapes were known. The next inference bears them.

    def own_threads(self) -> int: ...

    def start(self, threads: int, accelerator: str) -> None:
        """Does what a process does once, whatever the model, so that none of it counts as the model's."""

    def load(self, command: Command) -> None: ...

    def placement(self) -> tuple[int, int]:
        """Returns how many operators the accelerator took, and how many there are."""

    def set_input(self, index: int, given: InputFile) -> None: ...

    def inference(self) -> Call:
        """Returns a call that runs the set inputs once. After it, the outputs are there for the CPU to read."""

    def sample_call(self) -> SampleCall:
        """Returns a call that runs new values in the inputs' shapes, from a fresh state, and gives the outputs."""

    def empty_call(self) -> Call:
        """Returns a call like that of `inference`, with no work to do."""

    def outputs(self) -> Iterator[Output | None]:
        """Yields each output, or None for one that isn't numbers."""

    def trace(self, command: Command, file: Path) -> list[int]:
        """Returns the times of inferences, taken as `run` takes them, and writes their events."""


@contextmanager
def counted_as_put_off(engine: Engine) -> Iterator[None]:
    start = perf_counter_ns()
    yield
    engine.put_off += perf_counter_ns() - start


class InferenceWorker:
    verbs: tuple[str, ...] = ("setup", "load", "input", "run", "each", "trace", "outputs", "overhead", "steady")

    def __init__(self, engine: Engine) -> None:
        self.abilities = ["run", "overhead", "trace", "steady", "pace", "each"]
        self._engine = engine
        self._accelerator = "cpu"
        self._done: set[str] = set()
        self._sizes: dict[int, int] = {}  # Of the inputs, by index.

    def setup(self, command: Command) -> Answer:
        if "load" in self._done:
            raise Refusal("InvalidState", "setup comes before load")
        threads = chosen_threads(command, self._engine.own_threads())
        self._accelerator = (command.all("accelerator") or ["cpu"])[-1]
        with COLD_START.starting():
            self._engine.start(threads, self._accelerator)
        self._done.add("setup")
        self._baseline = Baseline()  # So that `memory` gives neither the set-up's peak nor what it has freed.
        return {"threads": threads}

    def load(self, command: Command) -> Answer:
        if "load" in self._done:
            raise Refusal("InvalidState", "a launch loads one model")
        self._after("setup")
        self._baseline = Baseline()
        start = perf_counter_ns()
        self._engine.load(command)
        answer = {"time": perf_counter_ns() - start}
        COLD_START.add_load(answer["time"])
        if self._accelerator != "cpu":
            taken, operators = self._engine.placement()
            if not taken:  # The runtimes fall back on the CPU, and say so only in their logs.
                raise Refusal("AcceleratorUnused", self._accelerator)
            answer["left_to_cpu"] = operators - taken
        self._done |= {"load", "load with trace=1"} if command.number("trace") else {"load"}
        return answer

    def input(self, command: Command) -> Answer:
        self._after("load")
        dtype, shape, file = command.text("dtype"), command.numbers("shape"), Path(command.text("file"))
        bits = re.search(r"\d+", dtype)
        size = math.prod(shape) * (int(bits[0]) // 8 if bits else 1)
        if file.stat().st_size != size:
            raise Refusal("InvalidArgument", f"{file} doesn't hold exactly {size} bytes")
        self._engine.set_input(command.number("index"), InputFile(dtype, shape, file, size))
        self._sizes[command.number("index")] = size
        self._done.discard("run")
        return {}

    def run(self, command: Command) -> Answer:
        self._after("load")
        answer = time_run(command, self._engine.inference())
        answer["samples"][0] += self._engine.put_off
        self._engine.put_off = 0
        COLD_START.add_inference(answer["samples"][0])
        self._done.add("run")
        return answer

    def each(self, command: Command) -> Answer:
        self._after("load")
        self._done.discard("run")
        return run_each(command, [size for _, size in sorted(self._sizes.items())], self._engine.sample_call())

    def trace(self, command: Command) -> Answer:
        self._after("load with trace=1")
        return {"samples": self._engine.trace(command, Path(command.text("file")))}

    def outputs(self, command: Command) -> Answer:
        self._after("run")
        written: list[Answer | None] = []
        for index, output in enumerate(self._engine.outputs()):
            if output:
                Path(f"{command.text('prefix')}{index}").write_bytes(output[1])
            written.append(output[0] if output else None)
        return {"outputs": written}

    def overhead(self, command: Command) -> Answer:
        self._after("setup")
        samples = time_calls(Command(b"run count=1001"), self._engine.empty_call())
        return {"time": sorted(samples)[len(samples) // 2]}

    def steady(self, command: Command) -> Answer:
        self._after("load")
        return self._baseline.growth()

    def _after(self, step: str) -> None:
        if step not in self._done:
            raise Refusal("InvalidState", f"{step} must come first")
