"""Writes ETDumps with the flatbuffers library, and makes plans for them without a model file."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import flatbuffers
import msgspec
from conftest import exported, strict_json

from fairlap.benchmark.reporting import build_report
from fairlap.profiling.measuring import store_trace
from fairlap.record.observations import FORMAT, Case, Header, Runtime
from fairlap.record.store import Record
from fairlap.runtimes.executorch.formats import pte
from fairlap.runtimes.executorch.trace import TraceReader

MS = 1_000_000


def models():
    return exported(Path(__file__).with_name("profiled.py"), Path(__file__).with_name("planting.py"))


@dataclass
class Event:
    name: str | int
    instruction: int
    duration: int
    from_delegate: bool = False
    start: int = 0


def etdump(blocks, size_prefixed=True):
    """None stands for an event that isn't timed, as one that logs a tensor."""
    builder = flatbuffers.Builder()

    def vector(items):
        builder.StartVector(4, len(items), 4)
        for item in reversed(items):
            builder.PrependUOffsetTRelative(item)
        return builder.EndVector()

    def holding(fields, field, item):
        builder.StartObject(fields)
        builder.PrependUOffsetTRelativeSlot(field, item, 0)
        return builder.EndObject()

    def timed(event):
        name = builder.CreateString(event.name) if isinstance(event.name, str) else None
        builder.StartObject(8)
        if name:
            builder.PrependUOffsetTRelativeSlot(4 if event.from_delegate else 0, name, 0)
        else:
            builder.PrependInt32Slot(3, event.name, -1)
        builder.PrependInt32Slot(2, event.instruction, -1)
        builder.PrependUint64Slot(6, event.start, 0)
        builder.PrependUint64Slot(7, event.start + event.duration, 0)
        return holding(3, 0, builder.EndObject())

    def untimed():
        builder.StartObject(6)
        return holding(3, 2, builder.EndObject())

    runs = [holding(4, 3, vector([timed(event) if event else untimed() for event in block])) for block in blocks]
    finish = builder.FinishSizePrefixed if size_prefixed else builder.Finish
    finish(holding(2, 1, vector(runs)), b"ED00")
    return bytes(builder.Output())


def kernel(name, instruction, duration, call=None):
    return [Event(f"native_call_{name}", instruction, duration), Event("OPERATOR_CALL", instruction, call or duration)]


def delegate(instruction, duration, *inside):
    """Each of `inside` is a name, a duration and perhaps a start."""
    logged = [Event(name, instruction, time, True, *start) for name, time, *start in inside]
    return [*logged, Event("DELEGATE_CALL", instruction, duration)]


def run(duration, *calls):
    return [*(event for call in calls for event in call), Event("Method::execute", -1, duration)]


def plan(*steps):
    """Each step is an operator, such as aten::mm.out, or a backend."""
    operators = [step for step in steps if "::" in step]
    backends = [step for step in steps if "::" not in step]
    instructions = [
        pte.Instruction("kernel", operators.index(step), ())
        if "::" in step
        else pte.Instruction("delegate", backends.index(step), ())
        for step in steps
    ]
    partitions = [pte.Partition(backend, pte.Span(0, 0), None) for backend in backends]
    return pte.ExecutionPlan("forward", [], (), (), instructions, operators, partitions, ())


def read(folder, method, blocks):
    path = folder / "made.etdump"
    path.write_bytes(etdump(blocks))
    return TraceReader(folder / "made.pte", method, None, external=True)(path)


def record_of(*cases):
    """Each is a Case, with the TracedRuns of its launches."""
    record = Record(Header(format=FORMAT, fairlap="0", command="profile", created=datetime.now(UTC)))
    for case, launches in cases:
        store_trace(case, record, launches)
        record.header.cases.append(case)
    return record


def case(label="made", **fields):
    return Case(label=label, runtime=Runtime(name="ExecuTorch"), **fields)


def as_json(record):
    return strict_json(msgspec.json.encode(build_report(record)))
