"""From the events of an ETDump to the leaves of one method, each with its time in every run."""

import re
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fairlap.errors import InputError
from fairlap.record.model import Method
from fairlap.record.observations import Runtime
from fairlap.record.trace import MemoryPlan, Operator, TracedRuns
from fairlap.runtimes.executorch.alignment import align
from fairlap.runtimes.executorch.formats import pte, xnnpack
from fairlap.runtimes.executorch.formats.dataflow import has_branches
from fairlap.runtimes.executorch.formats.etdump import ETDumpEvent, Runs, read_etdump
from fairlap.runtimes.executorch.memory import memory_plan
from fairlap.runtimes.executorch.operators import describe_instruction, describe_xnnpack
from fairlap.runtimes.executorch.origins import Origins, find_origins
from fairlap.runtimes.target import Target

_RUN = "Method::execute"
_CALLS = {"OPERATOR_CALL": "kernel", "DELEGATE_CALL": "delegate"}
_KERNEL = "native_call_"
_COUNTER = re.compile(r" #\d+$")
_MOST_KINDS = 64  # Of runs that are tried against the method, commonest first.


class _Foreign(Exception):
    """The runs are of another method or model."""


@dataclass
class _Call:
    """One instruction's events, by their columns. A loop gives it several passes."""

    own: list[int] = field(default_factory=list)
    kernel: list[int] = field(default_factory=list)
    logged: list[int] = field(default_factory=list)  # By a delegate, about its inside.


class TraceReader:
    """Reads the ETDumps of one method. Unless they are `external`, they are known to be of this model."""

    def __init__(self, model: Path, plan: pte.ExecutionPlan, etrecord: Path | None, external: bool = False) -> None:
        self._model, self._plan, self._external = model, plan, external
        # One that was asked for is checked now, before anything is measured.
        self._given = find_origins(model, plan, etrecord) if etrecord else None
        self._described: dict[tuple[int, tuple[str, ...]], list[Operator] | None] = {}

    def __call__(self, path: Path) -> TracedRuns:
        found: TracedRuns | None = None
        differences: list[str] = []
        whole = unfinished = 0
        empty = path.is_file() and not path.stat().st_size  # As a runtime without the tracer leaves it.
        for runs in () if empty else read_etdump(path):
            if not any(event.name in _CALLS for event in runs.events):
                continue
            if sum(event.name == _RUN for event in runs.events) != 1:
                unfinished += len(runs.durations)
                continue
            whole += len(runs.durations)
            if not found and len(differences) < _MOST_KINDS:
                try:
                    found = self._tabulate(runs)
                except _Foreign as difference:
                    differences.append(str(difference))
        if not found or not len(found.totals):
            raise InputError(f"{path if self._external else 'the trace'} {self._lack(found, differences, unfinished)}")
        reasons = {
            "ended before the method did": unfinished,
            "ran another method or branch, or had impossible times": whole - len(found.totals),
        }
        if left_out := " and ".join(f"{count:,} {reason}" for reason, count in reasons.items() if count):
            found.notes["runs-left-out"] = f"Of {whole + unfinished:,} traced runs, {left_out}. They are left out."
        return found

    @cached_property
    def _origins(self) -> Origins:
        return self._given or find_origins(self._model, self._plan, None)

    @cached_property
    def _memory(self) -> MemoryPlan:
        return memory_plan(self._plan, self._origins)

    def _lack(self, found: TracedRuns | None, differences: list[str], unfinished: int) -> str:
        if found:
            return "is corrupt: its times don't add up in any run. Write the trace again."
        if differences:
            return (
                f"belongs to another model than method {self._plan.name!r} of {self._model}: {differences[0]}. "
                "Give the model that was traced, and its method with --method."
            )
        if not any(step.kind in _CALLS.values() for step in self._plan.instructions):
            return f"can list nothing: method {self._plan.name!r} runs no operators. Choose another with --method."
        if unfinished:
            return "holds no whole run. Write the trace after execute() has returned without an error."
        return (
            "is empty of operators: no method ran, or the runtime was built without its tracer. Build it with "
            "-DEXECUTORCH_BUILD_DEVTOOLS=ON -DEXECUTORCH_ENABLE_EVENT_TRACER=ON, and leave the profiling level alone."
        )

    def _tabulate(self, runs: Runs) -> TracedRuns:
        def summed(columns: list[int]) -> NDArray[np.int64]:
            return np.asarray(runs.durations[:, columns].sum(axis=1))

        calls, notes = self._calls(runs.events), dict(self._origins.notes)
        operators: list[Operator] = []
        times, call_times = [], []
        totals = summed([column for column, event in enumerate(runs.events) if event.name == _RUN])
        sound = np.ones(len(totals), bool)
        for number, (index, call) in enumerate(calls.items()):
            whole = summed(call.own)
            leaves = self._inside(index, call, runs, notes)
            if leaves and np.median(sum(summed(columns) for _, columns in leaves) - whole) > 0:
                notes["delegate-times"] = f"What {leaves[0][0].backend} logs adds up to more than its calls took."
                leaves = []
            leaves = leaves or [(describe_instruction(self._plan, index, self._origins), call.kernel or call.own)]
            parts = np.stack([summed(columns) for _, columns in leaves], axis=1)
            sound &= (parts >= 0).all(axis=1) & (parts.sum(axis=1, dtype=float) <= whole)
            for operator, _ in leaves:
                operator.call = number
                operators.append(operator)
            times.append(parts)
            call_times.append(whole)
        notes = _lacking_modules(operators) | notes
        wholes = np.stack(call_times, axis=1)
        sound &= (wholes.sum(axis=1, dtype=float) <= totals) & (totals > 0)
        return TracedRuns(operators, np.hstack(times)[sound], totals[sound], wholes[sound], self._memory, notes)

    def _calls(self, events: list[ETDumpEvent]) -> dict[int, _Call]:
        """By instruction."""
        steps, calls = self._plan.instructions, defaultdict[int, _Call](_Call)
        for column, event in enumerate(events):
            index = event.instruction
            if event.from_delegate:
                calls[index].logged.append(column)
            elif kind := "kernel" if event.name.startswith(_KERNEL) else _CALLS.get(event.name):
                if not 0 <= index < len(steps) or steps[index].kind != kind:
                    raise _Foreign(f"it calls a {kind} at step {index}, and the model doesn't")
                if event.name in _CALLS:
                    calls[index].own.append(column)
                    continue
                ran, wanted = event.name.removeprefix(_KERNEL), self._plan.operators[steps[index].target]
                if wanted.startswith("aten::") and pte.op_of(ran) != pte.op_of(wanted):
                    raise _Foreign(f"step {index} is {ran[:80]} in it, and {wanted} in the model")
                calls[index].kernel.append(column)
        called = {index: calls[index] for index in sorted(calls) if calls[index].own}
        if not has_branches(self._plan):
            for index, step in enumerate(steps):
                if step.kind in _CALLS.values() and index not in called:
                    raise _Foreign(f"it lacks the model's step {index}")
        return called

    def _inside(self, index: int, call: _Call, runs: Runs, notes: dict[str, str]) -> list[tuple[Operator, list[int]]]:
        """The leaves within a delegate call, with their columns."""
        step = self._plan.instructions[index]
        if step.kind != "delegate":
            return []
        partition, count = self._plan.partitions[step.target], len(call.logged) // len(call.own)
        columns = [call.logged[place::count] for place in range(count)]
        events = [runs.events[passes[0]] for passes in columns]
        if not events or [runs.events[i].name for i in call.logged] != [e.name for e in events] * len(call.own):
            notes["closed-delegate"] = f"{partition.backend} logged no steady list of the operators in a partition."
            return []
        if not partition.graph:
            leaves = _innermost(events, runs.durations[0, call.logged[:count]].tolist())
            return [(self._logged(index, events[place].name, partition), columns[place]) for place in leaves]
        kernels = tuple(_COUNTER.sub("", event.name) for event in events)
        if (index, kernels) not in self._described:
            self._described[index, kernels] = self._describe(index, partition.graph, kernels)
        operators = self._described[index, kernels]
        if operators is None:
            if self._external:
                raise _Foreign(f"the XNNPACK graph at step {index} can't have run as the operators that it lists")
            notes["unmatched-operators"] = "XNNPACK ran a partition in a way that can't be matched to its graph."
            operators = [Operator(kernel=kernel, backend=xnnpack.BACKEND, delegated=True) for kernel in kernels]
        return list(zip(operators, columns, strict=True))

    def _describe(self, index: int, graph: xnnpack.XnnGraph, kernels: tuple[str, ...]) -> list[Operator] | None:
        if not (candidates := align(graph, kernels)):
            return None
        bounded = describe_instruction(self._plan, index, self._origins).bounded
        return [
            describe_xnnpack(kernel, slots, graph, bounded, self._origins)
            for kernel, slots in zip(kernels, candidates, strict=True)
        ]

    def _logged(self, index: int, name: str, partition: pte.Partition) -> Operator:
        origin = self._origins.of_event(index, name)
        return Operator(kernel=name, backend=partition.backend, delegated=True, **asdict(origin))


def read_external_trace(target: Target, method: Method, etdump: Path) -> tuple[Runtime, TracedRuns]:
    """Returns the runtime and the runs of an ETDump that some other program wrote."""
    plan = next(plan for plan in pte.read_program(target.model).plans if plan.name == method.name)
    read = TraceReader(target.model, plan, target.spec.etrecord, external=True)
    return Runtime(name="ExecuTorch", runner="etdump"), read(etdump)


def _lacking_modules(operators: list[Operator]) -> dict[str, str]:
    """An ETRecord can fit its model and still say nothing of what was delegated."""
    layers = [operator for operator in operators if operator.delegated and operator.op in ("convolution", "linear")]
    lacking = sum(operator.module is None and not operator.source for operator in layers)
    symptom = f"The ETRecord lacks {lacking:,} of XNNPACK's {len(layers):,} convolutions and linear layers."
    return {"no-modules": symptom} if 2 * lacking > len(layers) else {}


def _innermost(events: list[ETDumpEvent], durations: list[int]) -> list[int]:
    """The positions of the events that hold no other. Those with no start of their own hold none."""
    timed = sorted(
        (event.start, -(event.start + duration), -position)
        for position, (event, duration) in enumerate(zip(events, durations, strict=True))
        if event.start and duration
    )
    holders = {-outer[2] for outer, inner in pairwise(timed) if inner[1] >= outer[1]}
    return [position for position in range(len(events)) if position not in holders]
