"""The functions behind `run`, `eval`, `llm` and `profile`."""

from pathlib import Path
from typing import Unpack

from fairlap.benchmark.graph import check_graph, write_graph
from fairlap.benchmark.measuring import criteria_of, measure_and_save
from fairlap.benchmark.reporting import build_report
from fairlap.benchmark.result import Result
from fairlap.errors import InputError
from fairlap.formats.companions import find_companion
from fairlap.measure.cases import count_sides
from fairlap.profiling.files import CSV, TRACE, render_chrome_trace, render_csv
from fairlap.spec.keywords import EvalOptions, LlmOptions, ProfileOptions, Progress, RunOptions, silent
from fairlap.spec.options import Spec, refuse_unused, with_keywords
from fairlap.spec.values import Paths, StrPath
from fairlap.view.result import delivering


@with_keywords("run")
def run(*models: Paths, progress: Progress = silent, **options: Unpack[RunOptions]) -> Result:
    """Returns how fast each model is, and how much memory it takes."""
    return benchmark(Spec.of("run", models, options), progress)


@with_keywords("eval")
def eval(*models: Paths, progress: Progress = silent, **options: Unpack[EvalOptions]) -> Result:
    """Returns how good each model is at its task on `data`, and what each loses against the first."""
    return benchmark(Spec.of("eval", models, options), progress)


@with_keywords("llm")
def llm(*models: Paths, progress: Progress = silent, **options: Unpack[LlmOptions]) -> Result:
    """Returns how fast each language model reads and writes text. The first is the baseline of the others."""
    return benchmark(Spec.of("llm", models, options), progress)


@with_keywords("profile")
def profile(model: StrPath, *, progress: Progress = silent, **options: Unpack[ProfileOptions]) -> Result:
    """Returns where a model's time and memory go. It writes `trace`, `csv` and `graph`, and reads `etdump`."""
    spec = Spec.of("profile", [model], options)
    wanted = [(spec.trace, TRACE, render_chrome_trace), (spec.csv, CSV, render_csv)]
    files = [(path, kind, render) for path, kind, render in wanted if path]
    for path, kind, _ in files:
        kind.check(path, [*spec.models, spec.etrecord, spec.etdump, spec.save, spec.csv if kind is TRACE else None])
    if spec.graph:
        check_graph(spec, spec.graph)
    if spec.etdump:
        reading = ("etdump", "etrecord", "method", "trace", "csv", "graph", "save")
        refuse_unused("With --etdump nothing runs", (name for name in spec.given() if name not in reading))
    result = benchmark(spec, progress)
    for path, kind, render in files if any(case.operators for case in result.cases) else []:
        with delivering(path, result.warnings):
            kind.write(path, render(result))
    if spec.graph and any(case.operators for case in result.cases):
        with delivering(spec.graph, result.warnings):
            write_graph(spec, spec.graph, result)
    return result


def benchmark(spec: Spec, progress: Progress) -> Result:
    """Returns the result of measuring what a user asked for, and saves its record."""
    _refuse_what_does_nothing(spec)
    record, files = measure_and_save(spec, progress)
    result = Result.of(build_report(record))
    for path, write in files.items():
        with delivering(path, result.warnings):
            write()
    return result


def _refuse_what_does_nothing(spec: Spec) -> None:
    if spec.compared and (len(spec.models) > 1 or count_sides(spec) > 1):  # A reference takes no --runtime.
        return
    if criteria_of(spec).gated or (spec.command == "compare" and len(spec.threads) < 2):
        raise InputError("There is nothing to compare with. Give a second model, or two --runtime.")
    comparing = [name for name in spec.given() if name in ("margin", "layers", "operators")]
    refuse_unused("One model is compared with no other", comparing)
    given = bool(spec.inputs) or spec.data is not None
    if spec.tolerance != "auto" and not spec.expect and (given or not any(map(_has_examples, spec.models))):
        refuse_unused("Without --expect the outputs are compared with nothing", ["tolerance"])


def _has_examples(model: Path) -> bool:
    return find_companion(model, "expected") is not None
