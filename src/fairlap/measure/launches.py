"""One launch of a case: what it is given, what it does, and where its failure goes."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Protocol

from fairlap import protocol
from fairlap.devices import OpenDevice
from fairlap.errors import FairlapError, InputError, MeasureError
from fairlap.measure.layout import nameless, with_random_layout
from fairlap.measure.series import Block, SeriesWriter
from fairlap.measure.watch import Watch
from fairlap.protocol import Conversation, Runner
from fairlap.record.files import without_home
from fairlap.record.observations import Case, Failure, Note


@dataclass(frozen=True)
class Pace:
    """What a pilot launch found. Times are seconds."""

    warm_up: float
    block: float
    block_samples: int


class Workload(Protocol):
    """What a launch does between loading and quitting."""

    def pilot(self, talk: Conversation, alone: bool) -> Pace:
        """Finds how long to warm up and how long a block should be."""

    def warm_up(self, talk: Conversation) -> tuple[dict[str, float], list[int]]:
        """Returns the metrics that a launch has one value of, and the samples that don't count."""

    def block(self, talk: Conversation) -> Block: ...

    def finish(self, talk: Conversation) -> None:
        """Called in the last launch, after all timing."""


@dataclass
class Subject:
    """A case that is ready to launch."""

    case: Case
    runner: Runner
    workload: Workload
    timeout: float
    watch: Watch = field(default_factory=Watch)
    # It is given the runner's abilities just before each `load`, and returns more fields for that command.
    before_load: Callable[[Conversation, list[str]], protocol.Fields] | None = None
    after_warm_up: Callable[[Conversation], dict[str, float]] | None = None  # It returns more values of the launch.
    # If this is given, the pilot's launch can stay open in it, paused, to save untimed work after the rounds a load.
    keep_pilot_in: ExitStack | None = None
    paused_pilot: "Opened | None" = None
    pace: Pace = Pace(0, 0, 1)
    launch_cost: float = 0
    peak_memory: int = 0
    samples: SeriesWriter = field(default_factory=SeriesWriter)

    def files_unchanged(self) -> bool:
        """Returns whether none has changed. Otherwise that becomes the case's failure, whatever else it has caused."""
        try:
            self.watch.check()
        except MeasureError as error:
            self.case.failure = Failure(fault="measure", message=without_home(str(error)))
            return False
        return True


@dataclass
class Opened:
    """A launch with its model loaded."""

    talk: Conversation
    abilities: list[str]
    values: dict[str, float]
    base_peak: int  # The most memory that the runner's own start took.


@contextmanager
def launch(subject: Subject, device: OpenDevice, **load: protocol.Value) -> Iterator[Opened]:
    case, runner = subject.case, subject.runner
    with (
        # A launch that verifies is not recorded, and its errors should name the user's own files.
        nullcontext(runner.load) if load.get("verify") else nameless(runner.load, device.platform) as fields,
        closing(device.start(with_random_layout(runner, device.platform), case.threads)) as channel,
    ):
        talk = Conversation(runner, channel, device.platform.stage, subject.timeout)
        abilities = talk.greet().abilities
        cpus = None if case.threads else device.describe().usable_cpus
        setup = {"threads": case.threads, "cpus": cpus and max(1, int(cpus)), **runner.setup}
        case.threads = talk.ask("setting up", protocol.Ready, "setup", setup).threads
        base = talk.ask("setting up", protocol.Memory, "memory")
        more = subject.before_load(talk, abilities) if subject.before_load else {}
        loaded = talk.ask("loading the model", protocol.Loaded, "load", {**fields, **load, **more})
        subject.watch.check()  # A folder can be swapped for one launch alone.
        case.threads = loaded.threads or case.threads
        note_placement(case, loaded.left_to_cpu)
        if loaded.always_traced and all(note.code != "always-traced" for note in case.notes):
            symptom = "This build of the runtime traces every inference, so latency and memory include its tracer."
            case.notes.append(Note(code="always-traced", message=symptom))
        yield Opened(talk, abilities, {"load_time": loaded.time, "base_memory": base.current}, base.peak)


@contextmanager
def untimed_launch(subject: Subject, device: OpenDevice) -> Iterator[Opened]:
    """Yields the pilot's launch if that was kept, and otherwise a new one."""
    paused, subject.paused_pilot = subject.paused_pilot, None
    if paused:
        paused.talk.channel.resume()
    with nullcontext(paused) if paused else launch(subject, device) as opened:
        yield opened


def note_placement(case: Case, left_to_cpu: int) -> None:
    """Notes, once, that the accelerator didn't take so many of the case's operators."""
    if left_to_cpu and all(note.code != "partly-accelerated" for note in case.notes):
        symptom = f"The accelerator left {left_to_cpu} of the operators to the CPU."
        case.notes.append(Note(code="partly-accelerated", message=symptom))


@contextmanager
def failures_kept(*cases: Case) -> Iterator[None]:
    """A failure goes in the record of these cases, and the others go on."""
    try:
        yield
    except FairlapError as error:
        fault = Failure(fault="input" if isinstance(error, InputError) else "measure", message=without_home(str(error)))
        for case in cases:
            case.failure = case.failure or fault
