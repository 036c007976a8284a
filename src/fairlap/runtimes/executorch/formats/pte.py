"""ExecuTorch's program (.pte) and weights (.ptd) files, read without ExecuTorch."""

import math
import struct
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Literal

from fairlap.errors import InputError
from fairlap.formats.dtypes import EXECUTORCH, dtype_of
from fairlap.formats.flatbuffer import FlatTable, mapped
from fairlap.formats.sniff import read_start, wrong_format
from fairlap.record.files import kept_until_changed
from fairlap.runtimes.executorch.formats import pte_schema as schema
from fairlap.runtimes.executorch.formats import xnnpack

ADVICE = "Export or copy it again."


@dataclass(frozen=True)
class Span:
    """Bytes of the file."""

    offset: int
    size: int

    def of(self, data: memoryview) -> memoryview:
        """Returns these bytes of the file's data."""
        return data[self.offset : self.offset + self.size]


@dataclass(frozen=True)
class PteTensor:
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


Value = PteTensor | Items | bool | int | float | str | None


@dataclass(frozen=True)
class Instruction:
    kind: Literal["kernel", "delegate", "move", "control"]
    target: int  # An index into the plan's operators or partitions.
    arguments: tuple[int, ...]  # Indices of values. A kernel's last one is its result.


@dataclass(frozen=True)
class Partition:
    backend: str
    blob: Span
    graph: xnnpack.XnnGraph | None


@dataclass(frozen=True)
class ExecutionPlan:
    """One method."""

    name: str
    values: list[Value]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    instructions: list[Instruction]
    operators: list[str]
    partitions: list[Partition]
    arenas: tuple[int, ...]

    def op_of(self, step: Instruction) -> str:
        """Returns the bare name of the operator that a step calls, which is empty unless it calls a kernel."""
        return op_of(self.operators[step.target]) if step.kind == "kernel" else ""

    def graph_of(self, step: Instruction) -> xnnpack.XnnGraph | None:
        """Returns the graph that a step runs, if it calls a delegate whose format is known."""
        return self.partitions[step.target].graph if step.kind == "delegate" else None

    def is_transposed_convolution(self, step: Instruction) -> bool:
        """Returns whether a step is a convolution whose seventh argument, `transposed`, is true."""
        return self.op_of(step) == "convolution" and any(self.values[index] is True for index in step.arguments[6:7])

    def tensors(self, indices: tuple[int, ...]) -> list[int]:
        """Returns the indices of the tensors among some values, including those in lists."""
        flat: list[int] = []
        for index in indices:
            value = self.values[index]
            flat += value.indices if isinstance(value, Items) else (index,)
        return [index for index in flat if isinstance(self.values[index], PteTensor)]


@dataclass(frozen=True)
class Program:
    plans: list[ExecutionPlan]
    named_data: dict[str, Span]


@dataclass(frozen=True)
class Weight:
    data: Span
    layout: PteTensor | None  # A delegate's weights are bare bytes.


def is_program(start: bytes) -> bool:
    """Returns whether a file's first bytes are those of a .pte, of any version."""
    return start[4:6] == b"ET" and start[6:8].isdigit()


@kept_until_changed
def read_program(path: Path) -> Program:
    """Returns the program in a .pte, with all its indices checked and none of its weights read."""
    start = read_start(path)
    if not is_program(start):
        raise wrong_format(path, "an ExecuTorch model", "Give a .pte file.")
    if start[4:8] != b"ET12":
        raise InputError(f"{path} has format {start[4:8].decode()}, and fairlap reads ET12. {ADVICE}")
    with mapped(path, ADVICE) as data:
        size, segments_start = struct.unpack_from("<QQ", data, 16) if start[8:12] == b"eh00" else (0, 0)
        _check_end(data, size)
        root = FlatTable.root(data[: size or len(data)])
        reader = _PlanReader(data, root, _segments(data, root.tables(schema.Program.segments), segments_start))
        named = {
            table.text(schema.NamedData.key): reader.segments[table.scalar(schema.NamedData.segment_index, "I")]
            for table in root.tables(schema.Program.named_data)
        }
        plans = [reader.plan(table) for table in root.tables(schema.Program.execution_plan)]
        if not plans:
            raise ValueError("it has no methods")
        return Program(plans, named)


def read_weights(path: Path) -> dict[str, Weight]:
    """Returns where each weight of a .ptd lies, by its name."""
    if read_start(path)[4:8] != b"FT01":
        raise wrong_format(path, "an ExecuTorch weights file", "Give the .ptd written with the model.")
    with mapped(path, ADVICE) as data:
        segments_start, segments_size = struct.unpack_from("<QQ", data, 32)
        _check_end(data, segments_start + segments_size)
        root = FlatTable.root(data)
        segments = _segments(data, root.tables(schema.FlatTensor.segments), segments_start)
        weights = {}
        for table in root.tables(schema.FlatTensor.named_data):
            key = table.text(schema.NamedData.key)
            fields = table.table(schema.NamedData.tensor_layout)
            layout = PteTensor(*_layout(fields, schema.TensorLayout)) if fields else None
            span = segments[table.scalar(schema.NamedData.segment_index, "I")]
            if layout and layout.size > span.size:
                raise ValueError(f"the bytes of {key} are not all there")
            weights[key] = Weight(span, layout)
        return weights


def _check_end(data: memoryview, end: int) -> None:
    if end > len(data):
        raise ValueError(f"it has {len(data):,} bytes and needs at least {end:,}")


def _segments(data: memoryview, tables: list[FlatTable], start: int) -> list[Span]:
    spans = [
        Span(start + table.scalar(schema.DataSegment.offset, "Q"), table.scalar(schema.DataSegment.size, "Q"))
        for table in tables
    ]
    _check_end(data, max((span.offset + span.size for span in spans if span.size), default=0))
    return spans


def _layout(table: FlatTable, fields: SimpleNamespace) -> tuple[str, tuple[int, ...], tuple[int, ...]]:
    shape, order = table.numbers(fields.sizes, "i"), table.numbers(fields.dim_order, "B")
    if len(shape) > 64 or min(shape, default=0) < 0 or sorted(order) != list(range(len(shape))):
        raise ValueError("a tensor has an impossible shape")
    return EXECUTORCH[table.scalar(fields.scalar_type, "b")], shape, order


class _PlanReader:
    def __init__(self, data: memoryview, root: FlatTable, segments: list[Span]) -> None:
        self.segments = segments
        self._data = data
        self._inline_blobs = [
            Span(*table.span(schema.BackendDelegateInlineData.data, 1))
            for table in root.tables(schema.Program.backend_delegate_data)
        ]
        constants = root.table(schema.Program.constant_segment)
        self._constants = self._starts(constants) if constants else []
        self._constants = self._constants or [
            table.span(schema.Buffer.storage, 1)[0] for table in root.tables(schema.Program.constant_buffer)
        ]
        self._initial_values = [self._starts(table) for table in root.tables(schema.Program.mutable_data_segments)]

    def plan(self, table: FlatTable) -> ExecutionPlan:
        operators = [
            ".".join(filter(None, (op.text(schema.Operator.name), op.text(schema.Operator.overload))))
            for op in table.tables(schema.ExecutionPlan.operators)
        ]
        plan = ExecutionPlan(
            name=table.text(schema.ExecutionPlan.name),
            values=[self._value(value) for value in table.tables(schema.ExecutionPlan.values)],
            inputs=table.numbers(schema.ExecutionPlan.inputs, "i"),
            outputs=table.numbers(schema.ExecutionPlan.outputs, "i"),
            instructions=[
                _instruction(step)
                for chain in table.tables(schema.ExecutionPlan.chains)
                for step in chain.tables(schema.Chain.instructions)
            ],
            operators=operators,
            partitions=[self._partition(delegate) for delegate in table.tables(schema.ExecutionPlan.delegates)],
            arenas=table.numbers(schema.ExecutionPlan.non_const_buffer_sizes, "q")[1:],  # The first is reserved.
        )
        _check_references(plan)
        return plan

    def _starts(self, table: FlatTable) -> list[int]:
        return [
            self.segments[table.scalar(schema.SubsegmentOffsets.segment_index, "I")].offset + offset
            for offset in table.numbers(schema.SubsegmentOffsets.offsets, "Q")
        ]

    def _partition(self, table: FlatTable) -> Partition:
        backend, reference = table.text(schema.BackendDelegate.id), table.required(schema.BackendDelegate.processed)
        in_segment = reference.scalar(schema.BackendDelegateDataReference.location, "b")
        index = reference.scalar(schema.BackendDelegateDataReference.index, "I")
        blob = self.segments[index] if in_segment else self._inline_blobs[index]
        return Partition(backend, blob, xnnpack.read_graph(blob.of(self._data)) if backend == xnnpack.BACKEND else None)

    def _value(self, table: FlatTable) -> Value:
        value = partial(table.required, schema.EValue.val)
        match table.scalar(schema.EValue.val_type, "B"):
            case schema.KernelTypes.Int:
                return int(value().scalar(schema.Int.int_val, "q"))
            case schema.KernelTypes.Bool:
                return bool(value().scalar(schema.Bool.bool_val, "?"))
            case schema.KernelTypes.Double:
                return float(value().scalar(schema.Double.double_val, "d"))
            case schema.KernelTypes.Tensor:
                return self._tensor(value())
            case schema.KernelTypes.String:
                return value().text(schema.String.string_val)
            case schema.KernelTypes.IntList:
                return Items(value().numbers(schema.IntList.items, "q"))
            case schema.KernelTypes.TensorList | schema.KernelTypes.OptionalTensorList:
                # In a list of optional tensors, -1 is None.
                return Items(tuple(i for i in value().numbers(schema.TensorList.items, "i") if i != -1))
        return None

    def _tensor(self, table: FlatTable) -> PteTensor:
        dtype, shape, order = _layout(table, schema.Tensor)
        extra = table.table(schema.Tensor.extra_tensor_info)
        external = bool(extra and extra.scalar(schema.ExtraTensorInfo.location, "b"))
        place = data = None
        if allocation := table.table(schema.Tensor.allocation_info):
            low = allocation.scalar(schema.AllocationDetails.memory_offset_low, "I")
            high = allocation.scalar(schema.AllocationDetails.memory_offset_high, "I")
            place = (allocation.scalar(schema.AllocationDetails.memory_id, "I") - 1, (high << 32) + low)
        if (index := table.scalar(schema.Tensor.data_buffer_idx, "I")) and not external:
            segment = extra.scalar(schema.ExtraTensorInfo.mutable_data_segments_idx, "Q") if extra else 0
            starts = self._initial_values[segment] if place else self._constants
            data = Span(starts[index], math.prod(shape) * dtype_of(dtype).itemsize)
            _check_end(self._data, data.offset + data.size)
        name = extra.text(schema.ExtraTensorInfo.fully_qualified_name) if extra else ""
        dynamic = table.scalar(schema.Tensor.shape_dynamism, "b") != 0
        return PteTensor(dtype, shape, order, dynamic, place, data, name, external)


def _instruction(table: FlatTable) -> Instruction:
    call = table.required(schema.Instruction.instr_args)
    match table.scalar(schema.Instruction.instr_args_type, "B"):
        case schema.InstructionArguments.KernelCall:
            operator = call.scalar(schema.KernelCall.op_index, "i")
            return Instruction("kernel", operator, call.numbers(schema.KernelCall.args, "i"))
        case schema.InstructionArguments.DelegateCall:
            delegate = call.scalar(schema.DelegateCall.delegate_index, "i")
            return Instruction("delegate", delegate, call.numbers(schema.DelegateCall.args, "i"))
        case schema.InstructionArguments.MoveCall:
            ends = call.scalar(schema.MoveCall.move_from, "i"), call.scalar(schema.MoveCall.move_to, "i")
            return Instruction("move", 0, ends)
    # A FreeCall has the index of its value in the same place.
    return Instruction("control", 0, (call.scalar(schema.JumpFalseCall.cond_value_index, "i"),))


def _check_references(plan: ExecutionPlan) -> None:
    """Refuses indices that are out of range, so that whoever reads a plan can use them unchecked."""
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
        if isinstance(value, PteTensor) and value.place:
            arena, offset = value.place
            if not 0 <= arena < len(plan.arenas) or offset + value.size > plan.arenas[arena]:
                raise ValueError(f"a tensor of method {plan.name!r} lies outside the memory plan")


def op_of(operator: str) -> str:
    """Returns an operator's bare name, such as add for aten::add.out."""
    return operator.rpartition("::")[2].partition(".")[0]
