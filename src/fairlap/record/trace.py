"""Where the time of a case's traced runs went, in the same words for every runtime."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Conversion = Literal["layout", "quantization"]


class Operator(Struct, kw_only=True, omit_defaults=True):
    """A leaf: one that holds other timed operators is left out, so that no time counts twice."""

    op: str | None = None  # What the model asks for, such as convolution or CONV_2D.
    kernel: str | None = None  # What ran, in the runtime's own words.
    name: str | None = None  # The node's name, in formats whose nodes have one.
    module: str | None = None  # The path of the innermost module that it came from. The model's own is "".
    source: str | None = None  # file:line
    part_of: str | None = None  # The call in the source that it is one piece of, where export broke that up.
    backend: str | None = None  # The delegate or execution provider that ran it.
    delegated: bool | None = None  # Absent where that isn't known, or nothing was to be delegated.
    reason: str | None = None  # Why it isn't delegated, where the export said.
    call: int | None = None  # Its column in the trace's `calls`. The operators of a partition share one.
    conversion: Conversion | None = None  # It only changes how values are stored, and the model didn't ask for it.
    input_shapes: list[tuple[int, ...]] = []
    output_shapes: list[tuple[int, ...]] = []
    bounded: bool = False  # The shapes are upper bounds.
    dtype: str | None = None  # Of the first input, by numpy's name.
    operations: int | None = None  # Of a convolution or a matrix product: a multiply-add counts as two.
    bytes: int | None = None  # Of its inputs, weights and outputs.
    mean: float | None = None  # Its time in one run, all its calls together, where the trace has no `times`.


class PlannedTensor(Struct, kw_only=True, omit_defaults=True):
    arena: int
    offset: int
    size: int
    dtype: str
    shape: tuple[int, ...]
    first: int  # The first and the last step during which it holds a value.
    last: int
    made_by: str  # An operator, a backend, "input" or "state".
    module: str | None = None


class MemoryPlan(Struct, kw_only=True, omit_defaults=True):
    """Where a method keeps the tensors that pass between its steps, as fixed at export."""

    arenas: list[int]
    steps: int
    tensors: list[PlannedTensor]


class Trace(Struct, kw_only=True, omit_defaults=True):
    """Holds the times of every run or, from another tool's table, only means."""

    operators: list[Operator]  # In the order in which they first ran.
    times: str | None = None  # The name of an array with a row for each run and a column for each operator.
    totals: str | None = None  # The name of an array with the whole time of each of those runs.
    calls: str | None = None  # Like `times`, for the calls of delegates and kernels that hold the operators.
    launches: list[int] = []  # How many of the runs each launch made, where fairlap made them.
    mean_total: float | None = None  # In place of `totals`. Absent too where the log holds no whole run.
    runs: int | None = None  # How many runs the means are of, where the tool says.
    subnormal_weights: dict[str, float] = {}  # By tensor, as shares of all the model's weights.
    memory: MemoryPlan | None = None


@dataclass
class TracedRuns:
    """What a runtime's reader finds in one trace file: a Trace's fields, with the arrays themselves, in ns."""

    operators: list[Operator]
    times: NDArray[np.int64]
    totals: NDArray[np.int64]
    calls: NDArray[np.int64] | None = None
    memory: MemoryPlan | None = None
    notes: dict[str, str] = field(default_factory=dict)  # Warnings: a code from the catalog, and the symptom.
