"""The function behind `compare`."""

from dataclasses import replace
from pathlib import Path
from typing import Unpack

from fairlap.benchmark.command import benchmark
from fairlap.benchmark.measuring import criteria_of
from fairlap.benchmark.reporting import join_reports
from fairlap.benchmark.result import Result
from fairlap.comparing.measuring import measure_like
from fairlap.comparing.sides import SavedRun
from fairlap.comparing.unpaired import compare_runs
from fairlap.errors import InputError
from fairlap.record.files import check_writable
from fairlap.record.loading import load_records
from fairlap.record.observations import Criteria
from fairlap.record.store import Record, is_record
from fairlap.reports import Report
from fairlap.runtimes import is_model_folder
from fairlap.spec.keywords import CompareOptions, Progress, silent
from fairlap.spec.options import Spec, refuse_unused, with_keywords
from fairlap.spec.values import Paths

_FOR_JUDGING = (
    "gate",
    "max_drop",
    "max_kl",
    "margin",
    "tolerance",
    "operators",
)  # The other options are for measuring.


@with_keywords("compare")
def compare(*sides: Paths, progress: Progress = silent, **options: Unpack[CompareOptions]) -> Result:
    """Returns whether each later side is faster than the first, and still right.

    A side is a model, a record or a folder of records. `gate` and `margin` are such as "5%", or shares such as 0.05.
    """
    spec = Spec.of("compare", sides, options)
    saved = {i: list(load_records([path])) for i, path in enumerate(spec.models) if _holds_records(path)}
    if saved:
        return Result.of(
            _compare_saved(spec, saved, progress, [name for name, value in options.items() if value is not None])
        )
    return benchmark(spec, progress)


def _holds_records(path: Path) -> bool:
    return not is_model_folder(path) if path.is_dir() else is_record(path)


def _compare_saved(spec: Spec, saved: dict[int, list[Record]], progress: Progress, passed: list[str]) -> Report:
    """`saved` has the records of each side that isn't a model, by its place. `passed` names the options given."""
    models = {place: path for place, path in enumerate(spec.models) if place not in saved}
    for place, records in saved.items():
        _check_records(spec, spec.models[place], records)
    refuse_unused("A record holds no predictions", ["save_predictions"] if spec.save_predictions else [])
    refuse_unused("A budget is checked when its model is measured by itself", ["budgets"] if spec.budgets else [])
    if not models:
        refuse_unused("Records aren't measured again", (name for name in spec.given() if name not in _FOR_JUDGING))
    if len(spec.models) == 1:
        return _judge_again(spec, saved[0], passed)
    runs = {
        place: [SavedRun(record, case) for record in records for case in record.header.cases]
        for place, records in saved.items()
    }
    if models:
        if spec.data is None and any(run.case.generation for run in runs[min(saved)]):
            raise InputError(
                f"{spec.models[min(saved)]} holds generated text. Measure the model with `fairlap llm --save`, and "
                "compare the two records."
            )
        if spec.save:
            check_writable(spec.save, [record.path for records in saved.values() for record in records])
        measured = measure_like(runs[min(saved)], replace(spec, models=tuple(models.values())), progress)
        runs |= dict(zip(models, measured, strict=True))
    return compare_runs([runs[place] for place in sorted(runs)], criteria_of(spec))


def _check_records(spec: Spec, path: Path, records: list[Record]) -> None:
    if spec.layers:
        raise InputError("--layers compares two exported models, not records. Give the .pte files.")
    if not all(record.header.cases for record in records):
        raise InputError(f"{path} holds a data profile. Compare those with `fairlap data --against`.")
    if spec.max_drop is not None and not any(case.quality for record in records for case in record.header.cases):
        raise InputError(f"{path} holds no score for --max-drop. Give a record of `fairlap eval`.")
    if spec.operators and not all(case.trace for record in records for case in record.header.cases):
        raise InputError(f"{path} holds no trace for --operators. Give a record of `fairlap profile`.")


def _judge_again(spec: Spec, records: list[Record], passed: list[str]) -> Report:
    """A saved comparison keeps its own margin and tolerance. Given one limit, it keeps its other limits too."""
    if len(records) != 1 or not any(case.baseline for case in records[0].header.cases):
        raise InputError(f"There is nothing to compare {spec.models[0]} with. Give a second record, or a model.")
    own = records[0].header.criteria or Criteria()
    limits = ("gate", "max_drop", "max_kl") if criteria_of(spec).gated else ()
    kept = {name: getattr(own, name) for name in ("margin", "tolerance", *limits) if name not in passed}
    records[0].header.criteria = criteria_of(
        replace(spec, **kept, budgets=tuple(own.budgets.items() if limits else ()))
    )
    return join_reports(records)
