"""The parts of a report that come from a trace or a memory plan."""

from msgspec import Struct

from fairlap.record.trace import Operator, PlannedTensor


class Portion(Struct, kw_only=True, omit_defaults=True):
    time: float
    share: float


class OperatorReport(Operator, kw_only=True, omit_defaults=True):
    index: int  # Its place in the order of running.
    time: float
    share: float
    q1: float | None = None  # Half of the runs lie between the two quartiles.
    q3: float | None = None
    operation_rate: float | None = None
    byte_rate: float | None = None


class Group(Portion, kw_only=True, omit_defaults=True):
    name: str
    operators: int


class Reason(Group, kw_only=True, omit_defaults=True):
    """The operators of one type that weren't delegated for one reason."""

    reason: str


class Module(Group, kw_only=True, omit_defaults=True):
    """`name` is its whole path. The time includes that of its children, which come slowest first."""

    children: "list[Module]" = []


class Finding(Portion, kw_only=True, omit_defaults=True):
    """Its time is what is at stake. Findings overlap, so their times don't add up."""

    code: str
    message: str


class TensorMemory(Struct, kw_only=True, omit_defaults=True):
    arenas: list[int]
    tensors: list[PlannedTensor]
    alive: list[int]  # Bytes, at each step.
    peak: int
    peak_step: int
    at_peak: list[int]  # Indices of tensors, largest first.


class MemorySplit(Struct, kw_only=True, omit_defaults=True):
    weights: int
    planned: int
    rest: float


class Profile(Struct, kw_only=True, omit_defaults=True):
    total: float  # The operators and the unattributed time together: what shares are of.
    by_type: list[Group]
    by_backend: list[Group]
    modules: Module | None = None  # The whole model, less the operators with no module.
    unnamed: Portion | None = None  # Those operators.
    top_level: Portion | None = None  # The operators of the model's own forward, which are in none of its modules.
    undelegated: Portion | None = None
    reasons: list[Reason] = []  # Slowest first.
    inside_delegates: Portion | None = None  # The part of the unattributed time that is within delegate calls.
    tensor_memory: TensorMemory | None = None
    memory_split: MemorySplit | None = None


class TimeChange(Struct, kw_only=True, omit_defaults=True):
    name: str
    base: float
    new: float
    change: float
    low: float | None = None
    high: float | None = None


class Changes(Struct, kw_only=True, omit_defaults=True):
    """What accounts for the difference between two traces. Each list adds up to `total`, largest first."""

    base: str
    new: str
    total: TimeChange
    by_module: list[TimeChange]  # Empty unless both sides have modules.
    by_type: list[TimeChange]
