"""ONNX Runtime's profile: a JSON array of events, each written when it ends, with times in µs."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from fairlap.formats.module_names import tagged_module
from fairlap.record.trace import Operator

_KERNEL = "_kernel_time"  # Older versions also write each node's _fence_before and _fence_after.
_CPU = "CPUExecutionProvider"
_DTYPES = {"float": "float32", "double": "float64"}


class Arguments(msgspec.Struct, gc=False):
    op_name: str | None = None
    provider: str | None = None
    node_index: str | int | None = None
    input_type_shape: list[dict[str, tuple[int, ...]]] = []
    output_type_shape: list[dict[str, tuple[int, ...]]] = []


class OnnxEvent(msgspec.Struct, gc=False):
    cat: str
    name: str
    ts: float
    dur: Annotated[float, msgspec.Meta(ge=0, le=1e12)]
    tid: int = 0
    args: Arguments = msgspec.field(default_factory=Arguments)


@dataclass
class OnnxProfile:
    """Times are ns. It holds whole runs only, the session's slow first run among them."""

    operators: list[Operator]
    times: NDArray[np.int64]  # A row for each run, a column for each operator.
    totals: NDArray[np.int64]
    load_time: int | None  # Reading the model and preparing the session.
    unfinished: list[Operator]  # Those of a run that never ended, each with its time as `mean`.


def read_profile(text: bytes | str) -> OnnxProfile:
    """Returns the profile in a JSON text, and raises msgspec.DecodeError for any other text."""
    return profile_of(msgspec.json.decode(text, type=list[OnnxEvent]))


def profile_of(events: list[OnnxEvent]) -> OnnxProfile:
    """Returns the operators and their times in the whole runs among the events."""
    runs, totals, left = _split_runs(events)
    operators, times = _tabulate(runs)
    unfinished, [spent] = _tabulate([left])
    for operator, time in zip(unfinished, spent, strict=True):
        operator.mean = float(time)
    loading = [
        event.dur
        for event in events
        if event.cat == "Session" and event.name.startswith(("model_loading", "session_initialization"))
    ]
    load_time = round(sum(loading) * 1000) if loading else None
    return OnnxProfile(operators, times, np.array(totals, np.int64), load_time, unfinished)


def _split_runs(events: list[OnnxEvent]) -> tuple[list[list[OnnxEvent]], list[int], list[OnnxEvent]]:
    """The leaves of each run, each run's whole time, and the leaves that no run ended."""
    callers = {event.tid for event in events if event.name == "model_run"}
    # Callers may share a session. Any other thread is the parallel executor's, and works for the open run.
    pending: defaultdict[int | None, list[OnnxEvent]] = defaultdict(list)
    graph_started: dict[int, float] = {}
    runs, totals = [], []
    for event in events:
        if event.cat == "Node" and event.name.endswith(_KERNEL):
            # Loop, If and their like run a graph of their own, whose nodes are already counted.
            if graph_started.pop(event.tid, -1) < event.ts:
                pending[event.tid if event.tid in callers else None].append(event)
        elif event.name.endswith("Executor::Execute"):
            graph_started[event.tid] = event.ts
        elif event.name == "model_run":
            graph_started.pop(event.tid, None)
            nodes = pending.pop(event.tid, []) + pending.pop(None, [])
            runs.append([node for node in nodes if node.ts >= event.ts])
            totals.append(round(event.dur * 1000))
    return runs, totals, [node for nodes in pending.values() for node in nodes]


def _tabulate(runs: list[list[OnnxEvent]]) -> tuple[list[Operator], NDArray[np.int64]]:
    calls: defaultdict[object, list[tuple[int, OnnxEvent]]] = defaultdict(list)
    for row, nodes in enumerate(runs):
        for node in nodes:
            calls[node.name, node.args.op_name, node.args.node_index].append((row, node))
    times = np.zeros((len(runs), len(calls)), np.int64)
    operators = []
    for column, found in enumerate(calls.values()):
        rows, nodes = [row for row, _ in found], [node for _, node in found]
        times[:, column] = np.bincount(rows, [node.dur * 1000 for node in nodes], len(runs)).round()
        operators.append(_describe(nodes))
    if {operator.backend for operator in operators} - {_CPU, None}:
        for operator in operators:
            operator.delegated = operator.backend != _CPU if operator.backend else None
    return operators, times


def _describe(calls: list[OnnxEvent]) -> Operator:
    args = calls[0].args
    dtype = next((dtype for tensor in args.input_type_shape for dtype in tensor), None)
    return Operator(
        op=args.op_name,
        name=calls[0].name.removesuffix(_KERNEL),
        module=tagged_module(calls[0].name),
        backend=args.provider,
        input_shapes=_steady_shapes(call.args.input_type_shape for call in calls),
        output_shapes=_steady_shapes(call.args.output_type_shape for call in calls),
        dtype=dtype and _DTYPES.get(dtype, dtype),
    )


def _steady_shapes(calls: Iterable[list[dict[str, tuple[int, ...]]]]) -> list[tuple[int, ...]]:
    """Nothing where they change from call to call, as they do while text is generated."""
    first, *others = calls
    if any(other != first for other in others):
        return []
    return [shape for tensor in first for shape in tensor.values()]
