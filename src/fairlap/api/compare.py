from dataclasses import replace
from pathlib import Path
from typing import Any

from fairlap.analysis.build import build_report, join_reports
from fairlap.analysis.report import Report
from fairlap.analysis.sides import Run
from fairlap.analysis.unpaired import compare_runs
from fairlap.api.arguments import Paths, as_paths
from fairlap.api.report import load_records
from fairlap.api.results import Result
from fairlap.api.run import measure_and_save
from fairlap.api.settings import Settings, Tolerance, criteria_of, silent
from fairlap.errors import InputError
from fairlap.formats.companions import find_companion
from fairlap.measure.pairing import shared_generators
from fairlap.record.files import check_writable
from fairlap.record.observations import Criteria
from fairlap.record.store import Record, is_record


def compare(
    *sides: Paths,
    gate: float | None = None,
    margin: float = 0.01,
    tolerance: Tolerance = "auto",
    layers: bool = False,
    operators: bool = False,
    **options: Any,
) -> Result:
    """Is each later side faster than the first, and still right? A side is a model, a record or a folder of records.

    `gate` and `margin` are shares: 0.05 is 5%. `options` are the fields of `Settings`.
    """
    criteria = criteria_of(gate, margin, tolerance)
    paths = as_paths(sides, "a model or a record")
    return Result.of(_compare(paths, Settings(**options), criteria, layers, operators))


def _compare(paths: list[Path], settings: Settings, criteria: Criteria, layers: bool, operators: bool) -> Report:
    saved = {i: list(load_records([path])) for i, path in enumerate(paths) if path.is_dir() or is_record(path)}
    if not saved:
        job = replace(settings.job(paths, compared=True), layers=layers, traced=operators)
        if len(job.targets) < 2 and (len(job.threads) < 2 or criteria.gate is not None):
            raise InputError("There is nothing to compare with. Give a second model or record, or two --runtime.")
        return build_report(measure_and_save("compare", job, settings, criteria))
    if layers:
        raise InputError("--layers compares two exported models, not records. Give the .pte files.")
    for index, records in saved.items():
        if not all(record.header.cases for record in records):
            raise InputError(f"{paths[index]} holds a data profile. Compare those with `fairlap data --against`.")
        if operators and not all(case.trace for record in records for case in record.header.cases):
            raise InputError(f"{paths[index]} holds no trace for --operators. Give a record of `fairlap profile`.")
    asked = replace(settings, time=None, timeout=None, seed=settings.seed or None, progress=silent)
    if len(saved) == len(paths) and asked != Settings():
        raise InputError("Records aren't measured again, so options such as --input and --expect don't apply to them.")
    if len(paths) == 1:
        return _judge_again(paths[0], saved[0], criteria)
    runs = {
        i: [Run(record, case) for record in records for case in record.header.cases] for i, records in saved.items()
    }
    if models := [i for i in range(len(paths)) if i not in saved]:
        if settings.save is not None:
            check_writable(Path(settings.save), [record.path for records in saved.values() for record in records])
        runs |= _measure_like(runs[min(saved)], {i: paths[i] for i in models}, settings, criteria, operators)
    return compare_runs([runs[i] for i in sorted(runs)], criteria)


def _judge_again(path: Path, records: list[Record], criteria: Criteria) -> Report:
    if len(records) != 1 or not any(case.baseline for case in records[0].header.cases):
        raise InputError(f"There is nothing to compare {path} with. Give a second record, or a model.")
    records[0].header.criteria = criteria
    return join_reports(records)


def _measure_like(
    saved: list[Run], models: dict[int, Path], settings: Settings, criteria: Criteria, traced: bool
) -> dict[int, list[Run]]:
    """Measures models as the saved side was measured, except where something else was asked for."""
    if len({(str(run.case.method and run.case.method.name), str(run.case.inputs)) for run in saved}) == 1:
        settings = _like(saved[0], list(models.values()), settings)
    threads = settings.threads or sorted({run.case.threads for run in saved if run.case.threads})
    job = replace(settings, threads=threads).job(list(models.values()))
    record = measure_and_save("run", replace(job, traced=traced), settings, Criteria(tolerance=criteria.tolerance))
    cases, each = record.header.cases, len(record.header.cases) // len(models)
    return {index: [Run(record, case) for case in cases[n * each : (n + 1) * each]] for n, index in enumerate(models)}


def _like(saved: Run, models: list[Path], settings: Settings) -> Settings:
    case, plan = saved.case, saved.record.header.plan
    kinds = {Path(file.path).suffix for file in case.files if file.role == "model"}
    if not case.method or not case.inputs or not plan or kinds != {model.suffix for model in models}:
        return settings
    sources = [each.source for each in case.inputs.timed]
    # A record holds no input values, so only generators can be used again. Defaults are each model's own, unless
    # its example inputs would take their place.
    examples = any(find_companion(model, "inputs") for model in models)
    generated = all(file.role != "input" for file in case.files)
    chosen = generated and (examples or sources != shared_generators(case.method, ()))
    return replace(
        settings,
        method=settings.method or case.method.name,
        inputs=settings.inputs or (sources if chosen else ()),
        seed=plan.seed if settings.seed is None else settings.seed,
        keep_state=settings.keep_state or "keep_state" in case.settings,
    )
