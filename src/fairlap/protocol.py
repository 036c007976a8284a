"""The line protocol that every runner speaks. docs/protocol.md defines it."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Protocol, TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Meta, Struct

from fairlap.errors import FairlapError, MeasureError
from fairlap.platforms import Bundle
from fairlap.record.observations import File, Runtime
from fairlap.record.trace import TracedRuns

VERSION = 1

# A tuple is one value, with commas; a list repeats its key; None is left out.
# A Path or a Bundle is a file of the host's, and is staged. A path on the device is a str.
Value = str | int | float | Path | Bundle | tuple[int, ...] | None
Fields = Mapping[str, Value | list[Value]]
Count = Annotated[int, Meta(ge=0, le=10**12)]  # A number of tokens or threads that another program reports.
Answer = TypeVar("Answer", bound=Struct)


class Greeting(Struct):
    protocol: int
    runner: str
    abilities: list[str]


class Ready(Struct):
    threads: int | None = None  # Absent where the runtime doesn't tell.


class Timed(Struct):
    time: int


class Loaded(Struct):
    time: int
    left_to_cpu: int = 0  # Operators that the accelerator, where one was asked for, didn't take.
    always_traced: bool = False  # The runtime's tracer can't be turned off.
    threads: int | None = None  # It is given by a runtime that chooses them only as it loads.


class Placement(Struct):
    left_to_cpu: int = 0


class Samples(Struct):
    samples: list[int]
    cpu: int | None = None  # What all the process's threads used during the command.
    waits: list[int] = []  # With a period: how long after it was due each inference began.


class Memory(Struct):
    current: int
    peak: int


class Steady(Struct):
    """How far these have grown since just before `load`."""

    private: int
    code: int  # The resident pages of programs and libraries, where `Memory` counts those.


class Written(Struct):
    shape: tuple[int, ...]
    dtype: str | None = None  # Absent where the model file declares it.
    dim_order: tuple[int, ...] | None = None


class Outputs(Struct):
    outputs: list[Written | None]


class Counted(Struct):
    tokens: int | None = None  # Absent where the runner counts by running the model, and the text doesn't fit it.


class Generated(Struct):
    stats: dict[str, float]  # The text runner's own, by its names.
    times: list[int]  # From the start to each new token. Empty where the runner can't tell tokens apart.
    pieces: list[bytes]
    cpu: int | None = None
    before: int = 0  # The time that it took to fill the context, before the clock started.


class Tokenized(Struct):
    tokens: list[int]
    vocabulary: int  # How many scores follow a token.
    start: int | None = None  # The token that begins each text, if the tokenizer adds one.


class Evicted(Struct):
    cached: int  # The bytes that stayed in the file cache.


class Started(Struct):
    """The parts of a cold start."""

    start: int
    result: int
    read: int | None = None  # The bytes that came from storage, where the kernel counts them.


class Done(Struct):
    done: bool


class Accepted(Struct):
    pass


class Refused(Struct):
    error: str = ""
    message: str = ""


@dataclass(frozen=True)
class GenerationMetrics:
    """What a text runner's own statistics say of one generation, by the catalog's names."""

    seconds: float  # How long it took, for planning the rounds.
    samples: dict[str, float]  # Each is one sample of its metric.
    counts: dict[str, float]
    coarse_times: dict[str, float]  # These are sums of whole clock ticks, so only a mean of many is right.


class RunnerEnded(MeasureError):
    """The runner crashed or was killed."""


@dataclass(frozen=True)
class Runner:
    """What a runtime hands to a device: the program to start, and what to tell it about one model."""

    runtime: Runtime
    program: list[str | Path | Bundle]
    explain: Callable[[Refused, str], FairlapError]  # Puts a refusal and the log's end into words.
    setup: Fields = field(default_factory=dict)
    load: Fields = field(default_factory=dict)
    inputs: Mapping[int, Fields] = field(default_factory=dict)
    environment: Mapping[str, str] = field(default_factory=dict)
    files: list[File] = field(default_factory=list)  # Those that the runner reads, besides the model.
    read_trace: Callable[[Path], TracedRuns] | None = None  # Reads the file that `trace` writes.
    # A text runner has this. It takes the `stats` and the `times` that `generate` answers.
    read_statistics: Callable[[Mapping[str, float], Sequence[int]], GenerationMetrics] | None = None
    fallback: "Runner | None" = None  # Takes over if the pilot launch is refused, or crashes.
    settings: Mapping[str, bool | str] = field(default_factory=dict)  # What it does that makes runs unlike.

    def host_files(self) -> list[Path | Bundle]:
        values = [*self.program, *self.setup.values(), *self.load.values()]
        flat = (each for value in values for each in (value if isinstance(value, list) else [value]))
        return [each for each in flat if isinstance(each, Path | Bundle)]


class Channel(Protocol):
    """A device's connection to one launch."""

    def send(self, line: bytes) -> None: ...

    def receive(self, timeout: float) -> bytes:
        """Returns the next line. It raises TimeoutError, or EOFError with how the runner ended."""

    def collecting(self, prefix: Path) -> AbstractContextManager[str]:
        """Returns a context that gives the runner a prefix to write to, and then brings the files to the host."""

    def pause(self) -> None: ...

    def resume(self) -> None: ...

    def log(self) -> str:
        """Returns the end of what the runner has printed."""

    def close(self) -> None:
        """Ends the runner, in whatever state it is."""


def encode(verb: str, fields: Fields, stage: Callable[[Path | Bundle], str] = os.fspath) -> bytes:
    """Returns a command as one line. `stage` puts a file of the host's on the device, and returns its path there."""
    words = [verb]
    for key, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, Path | Bundle):
                value = stage(value)
            elif isinstance(value, tuple):
                value = ",".join(map(str, value))
            elif isinstance(value, bool):
                value = int(value)
            if value is not None:
                words.append(f"{key}={quote(os.fsencode(str(value)), safe='/,')}")
    return " ".join(words).encode() + b"\n"


@dataclass
class Conversation:
    """The host's side of one launch. `phase` finishes the sentence "It failed while ..."."""

    runner: Runner
    channel: Channel
    stage: Callable[[Path | Bundle], str]
    timeout: float

    def greet(self) -> Greeting:
        line = self._receive("starting")
        while not line.startswith(b'{"protocol"'):  # A library can print before the runner takes stdout.
            line = self._receive("starting")
        greeting = self._decode(line, Greeting, "starting")
        if greeting.protocol != VERSION:
            raise MeasureError(f"the runner speaks protocol {greeting.protocol}, not {VERSION}. Rebuild it.")
        return greeting

    def ask(self, phase: str, answer: type[Answer], verb: str, fields: Fields | None = None) -> Answer:
        self.channel.send(encode(verb, fields or {}, self.stage))
        line = self._receive(phase)
        if line.startswith(b'{"error"'):
            error = self.runner.explain(self._decode(line, Refused, phase), self.channel.log())
            raise type(error)(f"while {phase}, {error}")
        return self._decode(line, answer, phase)

    def _receive(self, phase: str) -> bytes:
        try:
            return self.channel.receive(self.timeout)
        except TimeoutError:
            problem = f"gave no answer for {self.timeout:.0f} s while {phase}, and was stopped"
            raise self._failure(problem, "If the model is only slow, raise --timeout.") from None
        except EOFError as ending:
            advice = "Check that the files are whole, and exported for this version of the runtime."
            raise self._failure(f"{ending} while {phase}", advice, RunnerEnded) from None

    def _decode(self, line: bytes, answer: type[Answer], phase: str) -> Answer:
        try:
            return msgspec.json.decode(line, type=answer)
        except ValueError as error:
            raise self._failure(f"gave an answer that makes no sense while {phase}", f"({error})") from None

    def _failure(self, problem: str, advice: str, kind: type[MeasureError] = MeasureError) -> MeasureError:
        return kind(f"the runner {problem}. {advice}{log_ending(self.channel.log())}")


def log_ending(log: str, lines: int = 8) -> str:
    """Returns the last lines of a log, as the end of an error message."""
    ending = "".join(f"\n  {line[:300]}" for line in log.strip().splitlines()[-lines:])
    return f"\nThe end of its log:{ending}" if ending else " Its log is empty."
