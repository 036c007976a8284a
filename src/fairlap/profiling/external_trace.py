"""A trace that was made elsewhere, as a record. Nothing runs."""

from pathlib import Path

from fairlap.measure.watch import Watch
from fairlap.profiling.measuring import store_trace
from fairlap.record.files import describe_file, without_home
from fairlap.record.observations import Case
from fairlap.record.store import Record
from fairlap.runtimes import read_external_trace
from fairlap.runtimes.target import Target


def record_external_trace(target: Target, path: Path, record: Record) -> None:
    """Adds a case to the record that holds the trace in that file."""
    watch = Watch([target.model, path])
    runtime, method, runs = read_external_trace(target, path)
    files = [describe_file("model", target.model), describe_file("trace", path)]
    case = Case(label=without_home(target.model.name), runtime=runtime, method=method, files=files)
    watch.check()
    store_trace(case, record, [runs])
    record.header.cases.append(case)
