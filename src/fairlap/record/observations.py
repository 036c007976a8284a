"""The record: what was observed, raw and in time order. Times are ns and sizes are bytes.

What wasn't measured is absent. Bulky values are arrays beside the header, which holds their names.
"""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from fairlap.datasets.stored import DataProfile
from fairlap.energy.stored import Energy
from fairlap.generation.stored import Generation
from fairlap.layers.stored import Layers
from fairlap.measure.inputs.stored import Inputs
from fairlap.outputs.stored import Output
from fairlap.quality.stored import Quality
from fairlap.record.model import Method
from fairlap.record.trace import Trace

FORMAT = 1


class File(Struct, kw_only=True, omit_defaults=True):
    role: str  # model, weights, library, tokenizer, input, expected, ...
    path: str
    size: int
    sha256: str


class Runtime(Struct, kw_only=True, omit_defaults=True):
    name: str
    version: str | None = None
    build: str | None = None  # Tells apart two builds of one version.
    runner: str | None = None  # native, python, or the tool whose log was imported.
    compiler: str | None = None
    features: list[str] = []  # The backends and CPU features that it was compiled for, where it tells.
    unused_features: list[str] = []  # Those that the device's CPU has, and that it was compiled without.


class Launch(Struct, kw_only=True, omit_defaults=True, gc=False):
    round: int
    started: int  # Since the first round began.
    values: dict[str, float]  # By metric. For a metric with samples, their median: listing reads no arrays.


class Series(Struct, kw_only=True, omit_defaults=True):
    """The samples of one metric."""

    samples: str  # The name of a flat array, in time order.
    blocks: str | None = None  # The name of an array with a row for each block: round, turn, sample count.
    taken: int | None = None  # How many samples there were, where only some blocks are kept.
    # The name of an array with a row for each block: how long the system kept the runner from a CPU, and of how long.
    waits: str | None = None


class Summary(Struct, kw_only=True, omit_defaults=True):
    """A metric that has no samples."""

    value: float
    low: float | None = None  # The ends of its 95% interval, where it has one.
    high: float | None = None
    statistic: Literal["value", "mean", "median"] = "value"
    count: int | None = None
    min: float | None = None
    max: float | None = None
    stddev: float | None = None


class Failure(Struct, kw_only=True, omit_defaults=True):
    fault: Literal["input", "measure"]
    message: str


class Note(Struct, kw_only=True, omit_defaults=True):
    """A warning that only the observer could give, such as a log that ends early."""

    code: str
    message: str


class Case(Struct, kw_only=True, omit_defaults=True):
    label: str
    runtime: Runtime
    device: "Device | None" = None  # Where the cases of one import ran on several, and the header names none.
    method: Method | None = None
    files: list[File] = []
    inputs: Inputs | None = None
    threads: int | None = None
    settings: dict[str, bool | int | float | str] = {}  # Whatever else makes two cases unlike.
    baseline: str | None = None  # The label of the case that this one is compared with.
    reference: str | None = None  # The label of the case that its KL divergence is from.
    sweep: str | None = None  # Shared by the cases that differ only in threads.
    launches: list[Launch] = []
    series: dict[str, Series] = {}
    warm_up: Series | None = None
    summaries: dict[str, Summary] = {}
    outputs: list[Output] = []
    trace: Trace | None = None
    generation: Generation | None = None
    layers: Layers | None = None
    quality: Quality | None = None
    energy: Energy | None = None
    notes: list[Note] = []
    failure: Failure | None = None


class Device(Struct, kw_only=True, omit_defaults=True):
    """What stays the same on a device from run to run."""

    name: str  # As given to --device.
    identity: str | None = None  # A hash that tells two machines of one kind apart.
    model: str | None = None
    system: str | None = None
    release: str | None = None
    architecture: str | None = None
    cpu: str | None = None
    cpus: int | None = None  # Those that this process may use.
    cpu_limit: float | None = None  # A container's quota, in CPUs.
    core_types: int | None = None
    governor: str | None = None
    memory: int | None = None
    virtual: bool | None = None
    emulator: bool | None = None  # It only stands in for a device, or a runner was emulated on it.
    context: str | None = None  # shell or app: phones schedule them differently.

    @property
    def usable_cpus(self) -> float | None:
        return self.cpus and min(self.cpus, self.cpu_limit or self.cpus)


class State(Struct, kw_only=True, omit_defaults=True, gc=False):
    """A device over one round. What is read at one moment is from the round's end, and `before` is from its start."""

    other_load: float | None = None  # CPUs kept busy by other programs, or taken by a hypervisor.
    throttled: bool | None = None  # By heat or by a container's quota.
    frequency: float | None = None  # Hz
    temperature: float | None = None  # °C
    thermal_status: int | None = None  # 0 is cool. Above it the system holds back: up to 6 on Android, 3 on iOS.
    battery: float | None = None  # The share that is left.
    on_battery: bool | None = None
    clock_limit: float | None = None  # The share of its top speed at which a phone had capped a cluster of cores.
    power_saving: bool | None = None
    screen_off: bool | None = None
    before: "State | None" = None
    cooled: int | None = None  # How long the round waited for the device to cool.


class Plan(Struct, kw_only=True, omit_defaults=True):
    rounds: int
    seed: int
    interleaved: bool  # False where whole launches took turns.
    duration: int
    sustained: bool = False  # No round after the first waited for the device to cool.


class Criteria(Struct, kw_only=True, omit_defaults=True):
    """What a comparison, or a case of a suite, was asked to hold to."""

    gate: float | None = None  # The largest worsening allowed, as a share.
    max_drop: float | None = None  # The largest loss of score allowed, as a share.
    max_kl: float | None = None  # The largest mean KL divergence allowed.
    margin: float = 0.01  # Differences within it are `same`.
    tolerance: float | Literal["auto", "off"] = "auto"  # The least signal-to-noise ratio, in dB.
    budgets: dict[str, float] = {}  # The most that the last case may take, by metric.
    expected: bool = False  # It fails if it misses its expected outputs, also without a gate.

    @property
    def gated(self) -> bool:
        """Whether a comparison has to pass or fail."""
        return any(limit is not None for limit in (self.gate, self.max_drop, self.max_kl))


class Commit(Struct, kw_only=True, omit_defaults=True):
    hash: str
    dirty: bool = False


class Header(Struct, kw_only=True, omit_defaults=True):
    format: int
    fairlap: str
    command: str  # run, compare, profile, llm, import or data.
    created: Annotated[datetime, Meta(tz=True)]
    commit: Commit | None = None
    device: Device | None = None
    host: str | None = None  # In a lab, the name of the worker that had the device.
    plan: Plan | None = None
    states: list[State] = []
    criteria: Criteria | None = None
    cases: list[Case] = []
    data: DataProfile | None = None
