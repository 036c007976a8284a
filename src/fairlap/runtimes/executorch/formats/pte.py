"""ExecuTorch's program (.pte) and weights (.ptd) files, read without ExecuTorch."""

import math
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fairlap.errors import InputError
from fairlap.formats.dtypes import EXECUTORCH, dtype_of
from fairlap.formats.flatbuffer import Table, mapped
from fairlap.formats.sniff import read_start, wrong_format
from fairlap.runtimes.executorch.formats import xnnpack

_ADVICE = "Export or copy it again."


@dataclass(frozen=True)
class Span:
    """Bytes of the file."""

    offset: int
    size: int


@dataclass(frozen=True)
class Tensor:
    dtype: str
    shape: tuple[int, ...]
    dim_order: tuple[int, ...]
    dynamic: bool = False  # `shape` holds upper bounds.
    place: tuple[int, int] | None = None  # In the memory plan: the arena, from 0, and the offset.
    data: Span | None = None  # A constant's bytes. For a planned tensor, those it starts with.
    name: str = ""
    external: bool = False  # Its bytes are in a .ptd, under `name`.

    @property
    def size(self) -> int:
        return math.prod(self.shape) * dtype_of(self.dtype).itemsize


@dataclass(frozen=True)
class Items:
    """A list of other values, by index."""

    indices: tuple[int, ...]


Value = Tensor | Items | bool | int | float | str | None


@dataclass(frozen=True)
class Instruction:
    kind: Literal["kernel", "delegate", "move", "control"]
    target: int  # An index into the plan's operators or partitions.
    arguments: tuple[int, ...]  # Indices of values. A kernel's last one is its result.


@dataclass(frozen=True)
class Partition:
    backend: str
    blob: Span
    graph: xnnpack.Graph | None


@dataclass(frozen=True)
class Plan:
    """One method."""

    name: str
    values: list[Value]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    instructions: list[Instruction]
    operators: list[str]
    partitions: list[Partition]
    arenas: tuple[int, ...]

    def tensors(self, indices: tuple[int, ...]) -> list[int]:
        """The tensors among some values, those in lists included."""
        flat: list[int] = []
        for index in indices:
            value = self.values[index]
            flat += value.indices if isinstance(value, Items) else (index,)
        return [index for index in flat if isinstance(self.values[index], Tensor)]


@dataclass(frozen=True)
class Program:
    plans: list[Plan]
    named_data: dict[str, Span]


@dataclass(frozen=True)
class Weight:
    data: Span
    layout: Tensor | None  # A delegate's weights are bare bytes.


def is_program(start: bytes) -> bool:
    return start[4:6] == b"ET" and start[6:8].isdigit()


def read_program(path: Path) -> Program:
    start = read_start(path)
    if not is_program(start):
        raise wrong_format(path, "an ExecuTorch model", "Give a .pte file.")
    if start[4:8] != b"ET12":
        raise InputError(f"{path} has format {start[4:8].decode()}, and fairlap reads ET12. {_ADVICE}")
    with mapped(path, _ADVICE) as data:
        size, segments_start = struct.unpack_from("<QQ", data, 16) if start[8:12] == b"eh00" else (0, 0)
        _check_end(data, size)
        root = Table.root(data[: size or len(data)])
        reader = _PlanReader(data, root, _segments(data, root.tables(4), segments_start))
        named = {table.text(0): reader.segments[table.scalar(1, "I")] for table in root.tables(7)}
        plans = [reader.plan(table) for table in root.tables(1)]
        if not plans:
            raise ValueError("it has no methods")
        return Program(plans, named)


def read_weights(path: Path) -> dict[str, Weight]:
    if read_start(path)[4:8] != b"FT01":
        raise wrong_format(path, "an ExecuTorch weights file", "Give the .ptd written with the model.")
    with mapped(path, _ADVICE) as data:
        segments_start, segments_size = struct.unpack_from("<QQ", data, 32)
        _check_end(data, segments_start + segments_size)
        root = Table.root(data)
        segments = _segments(data, root.tables(1), segments_start)
        weights = {}
        for table in root.tables(2):
            fields = table.table(2)
            layout = Tensor(*_layout(fields, 1)) if fields else None
            span = segments[table.scalar(1, "I")]
            if layout and layout.size > span.size:
                raise ValueError(f"the bytes of {table.text(0)} are not all there")
            weights[table.text(0)] = Weight(span, layout)
        return weights


def _check_end(data: memoryview, end: int) -> None:
    if end > len(data):
        raise ValueError(f"it has {len(data):,} bytes and needs at least {end:,}")


def _segments(data: memoryview, tables: list[Table], start: int) -> list[Span]:
    spans = [Span(start + table.scalar(0, "Q"), table.scalar(1, "Q")) for table in tables]
    _check_end(data, max((span.offset + span.size for span in spans if span.size), default=0))
    return spans


def _layout(table: Table, sizes_field: int) -> tuple[str, tuple[int, ...], tuple[int, ...]]:
    shape, order = table.numbers(sizes_field, "i"), table.numbers(sizes_field + 1, "B")
    if len(shape) > 64 or min(shape, default=0) < 0 or sorted(order) != list(range(len(shape))):
        raise ValueError("a tensor has an impossible shape")
    return EXECUTORCH[table.scalar(0, "b")], shape, order


class _PlanReader:
    def __init__(self, data: memoryview, root: Table, segments: list[Span]) -> None:
        self.segments = segments
        self._data = data
        self._inline_blobs = [Span(*table.span(0, 1)) for table in root.tables(3)]
        constants = root.table(5)
        self._constants = self._starts(constants) if constants else []
        self._constants = self._constants or [table.span(0, 1)[0] for table in root.tables(2)]
        self._initial_values = [self._starts(table) for table in root.tables(6)]

    def plan(self, table: Table) -> Plan:
        operators = [".".join(filter(None, (op.text(0), op.text(1)))) for op in table.tables(6)]
        plan = Plan(
            name=table.text(0),
            values=[self._value(value) for value in table.tables(2)],
            inputs=table.numbers(3, "i"),
            outputs=table.numbers(4, "i"),
            instructions=[_instruction(step) for chain in table.tables(5) for step in chain.tables(2)],
            operators=operators,
            partitions=[self._partition(delegate) for delegate in table.tables(7)],
            arenas=table.numbers(8, "q")[1:],  # The first is reserved.
        )
        _check_references(plan)
        return plan

    def _starts(self, table: Table) -> list[int]:
        return [self.segments[table.scalar(0, "I")].offset + offset for offset in table.numbers(1, "Q")]

    def _partition(self, table: Table) -> Partition:
        backend, reference = table.text(0), table.required(1)
        blob = (self.segments if reference.scalar(0, "b") else self._inline_blobs)[reference.scalar(1, "I")]
        data = self._data[blob.offset : blob.offset + blob.size]
        return Partition(backend, blob, xnnpack.read_graph(data) if backend == xnnpack.BACKEND else None)

    def _value(self, table: Table) -> Value:
        match table.scalar(0, "B"):
            case 2:
                return int(table.required(1).scalar(0, "q"))
            case 3:
                return bool(table.required(1).scalar(0, "?"))
            case 4:
                return float(table.required(1).scalar(0, "d"))
            case 5:
                return self._tensor(table.required(1))
            case 6:
                return table.required(1).text(0)
            case 7:
                return Items(table.required(1).numbers(0, "q"))
            case 10 | 11:  # In a list of optional tensors, -1 is None.
                return Items(tuple(i for i in table.required(1).numbers(0, "i") if i != -1))
        return None

    def _tensor(self, table: Table) -> Tensor:
        dtype, shape, order = _layout(table, 2)
        allocation, extra, index = table.table(6), table.table(9), table.scalar(5, "I")
        external = bool(extra and extra.scalar(2, "b"))
        place = data = None
        if allocation:
            offset = allocation.scalar(1, "I") + (allocation.scalar(2, "I") << 32)
            place = (allocation.scalar(0, "I") - 1, offset)
        if index and not external:
            starts = self._initial_values[extra.scalar(0, "Q") if extra else 0] if place else self._constants
            data = Span(starts[index], math.prod(shape) * dtype_of(dtype).itemsize)
            _check_end(self._data, data.offset + data.size)
        name = extra.text(1) if extra else ""
        return Tensor(dtype, shape, order, table.scalar(8, "b") != 0, place, data, name, external)


def _instruction(table: Table) -> Instruction:
    kind, fields = table.scalar(0, "B"), table.required(1)
    if kind in (1, 2):
        return Instruction("kernel" if kind == 1 else "delegate", fields.scalar(0, "i"), fields.numbers(1, "i"))
    if kind == 3:
        return Instruction("move", 0, (fields.scalar(0, "i"), fields.scalar(1, "i")))
    return Instruction("control", 0, (fields.scalar(0, "i"),))


def _check_references(plan: Plan) -> None:
    """So that whoever reads a plan can index it without a second look."""
    lists = [plan.inputs, plan.outputs, *(step.arguments for step in plan.instructions)]
    lists += [value.indices for value in plan.values if isinstance(value, Items)]
    targets = {"kernel": len(plan.operators), "delegate": len(plan.partitions)}
    if any(not 0 <= i < len(plan.values) for indices in lists for i in indices) or any(
        not 0 <= step.target < targets.get(step.kind, 1) for step in plan.instructions
    ):
        raise ValueError(f"method {plan.name!r} refers to something that it doesn't have")
    if any(not 0 <= size < 1 << 40 for size in plan.arenas):
        raise ValueError(f"method {plan.name!r} plans an impossible amount of memory")
    for value in plan.values:
        if isinstance(value, Tensor) and value.place:
            arena, offset = value.place
            if not 0 <= arena < len(plan.arenas) or offset + value.size > plan.arenas[arena]:
                raise ValueError(f"a tensor of method {plan.name!r} lies outside the memory plan")


def op_of(operator: str) -> str:
    """Of aten::add.out, it is add."""
    return operator.rpartition("::")[2].partition(".")[0]
