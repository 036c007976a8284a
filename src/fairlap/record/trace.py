"""Where the time of a case's traced runs went, in the same words for every runtime."""

from msgspec import Struct


class Operator(Struct, kw_only=True, omit_defaults=True):
    """A leaf: one that holds other timed operators is left out, so that no time counts twice."""

    op: str | None = None  # What the model asks for, such as convolution or CONV_2D.
    kernel: str | None = None  # What ran, in the runtime's own words.
    name: str | None = None  # The node's name, in formats whose nodes have one.
    module: str | None = None  # The path of the innermost module that it came from.
    source: str | None = None  # file:line
    backend: str | None = None  # The delegate or execution provider that ran it.
    delegated: bool | None = None  # Absent where that isn't known, or nothing was to be delegated.
    input_shapes: list[tuple[int, ...]] = []
    output_shapes: list[tuple[int, ...]] = []
    dtype: str | None = None  # Of the first input, by numpy's name.
    mean: float | None = None  # Its time in one run, all its calls together, where the trace has no `times`.


class Trace(Struct, kw_only=True, omit_defaults=True):
    """Holds the times of every run or, from another tool's table, only means."""

    operators: list[Operator]  # In the order in which they first ran.
    times: str | None = None  # The name of an array with a row for each run and a column for each operator.
    totals: str | None = None  # The name of an array with the whole time of each of those runs.
    mean_total: float | None = None  # In place of `totals`. Absent too where the log holds no whole run.
    runs: int | None = None  # How many runs the means are of, where the tool says.
