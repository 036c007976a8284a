"""A trace that was made elsewhere, as a record. Nothing runs."""

from pathlib import Path

from fairlap.errors import InputError
from fairlap.measure.watch import Watch
from fairlap.profiling.measuring import store_trace
from fairlap.record.files import describe_file, without_home
from fairlap.record.observations import Case, Runtime
from fairlap.record.store import Record
from fairlap.runtimes import choose_method, executorch, runtime_for
from fairlap.runtimes.executorch.trace import read_elsewhere
from fairlap.runtimes.target import Target


def record_etdump(target: Target, etdump: Path, record: Record) -> None:
    watch = Watch([target.model, etdump])
    if runtime_for(target.model) is not executorch:
        raise InputError(f"{target.model} isn't an ExecuTorch model, and --etdump needs the .pte that was traced.")
    method = choose_method(target.model, executorch.describe(target.model), target.spec.method)
    runs = read_elsewhere(target, method.name, etdump)
    case = Case(
        label=without_home(target.model.name),
        runtime=Runtime(name="ExecuTorch", runner="etdump"),
        method=method,
        files=[describe_file("model", target.model), describe_file("trace", etdump)],
    )
    watch.check()
    store_trace(case, record, [runs])
    record.header.cases.append(case)
