"""What can be observed of exported files: their outputs in the real runtime, and their per-module table."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fairlap.devices.local import Local
from fairlap.inference.outputs import Results, check_expected, observe_outputs
from fairlap.inference.workload import Inference
from fairlap.measure.inputs.feed import Source, choose_source, write_feed
from fairlap.measure.launches import Subject, launch
from fairlap.record.observations import Case
from fairlap.record.store import Record
from fairlap.runtimes import choose_method, runner_for, runtime_for
from fairlap.runtimes.target import Target

CHECK_TIMEOUT = 900  # Seconds. Without a delegate, one inference can take minutes.


def run_once(model: Path, examples: Path, record: Record) -> Case:
    """One inference in the real runtime, held against the outputs saved beside `examples`."""
    with inferred(model, examples) as (case, results, source):
        observe_outputs(case, results, record)
        check_expected(case, results, source)
    return case


@contextmanager
def inferred(model: Path, examples: Path) -> Iterator[tuple[Case, Results, Source]]:
    """Yields what the real runtime made of the inputs saved beside `examples`."""
    target, runtime, device = Target(model=model), runtime_for(model), Local()
    method = choose_method(model, runtime.describe(model), None)
    source = choose_source(examples, method, (), (), seed=0)
    with tempfile.TemporaryDirectory(prefix="fairlap-") as scratch:
        runner = runner_for(target, method)
        workload = Inference(write_feed(source, method, Path(scratch)), Path(scratch, "output"))
        case = Case(label=model.name, runtime=runner.runtime, method=method, inputs=workload.feed.inputs)
        with launch(Subject(case, runner, workload, CHECK_TIMEOUT), device, verify=True) as opened:
            workload.start(opened.talk)
            workload.finish(opened.talk)
        yield case, Results(method, workload), source
