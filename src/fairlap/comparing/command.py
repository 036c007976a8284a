import statistics
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from fairlap.benchmark.reporting import build_report, join_reports
from fairlap.benchmark.run import measure_and_save
from fairlap.comparing.sides import Run
from fairlap.comparing.unpaired import compare_runs
from fairlap.errors import InputError
from fairlap.formats.companions import find_companion
from fairlap.inference.measuring import Lender
from fairlap.measure.inputs.pairing import shared_generators
from fairlap.record.files import check_writable
from fairlap.record.loading import load_records
from fairlap.record.observations import Criteria
from fairlap.record.store import Record, is_record
from fairlap.render.results import Result
from fairlap.reports import Report
from fairlap.spec.options import refuse_unused
from fairlap.spec.settings import MARGIN, Settings, Share, check_tolerance, criteria_of
from fairlap.spec.values import Paths, Tolerance, as_paths

# Other settings of a case have the name of their option, and need no entry here.
_OPTION_OF = {"accelerator": "accelerators", "sustained": "sustain"}


def compare(
    *sides: Paths,
    gate: Share | None = None,
    margin: Share = MARGIN,
    tolerance: Tolerance = "auto",
    layers: bool = False,
    operators: bool = False,
    **options: Any,
) -> Result:
    """Is each later side faster than the first, and still right? A side is a model, a record or a folder of records.

    `gate` and `margin` are percentages such as "5%", or shares such as 0.05.
    `options` are the fields of `Settings`.
    """
    criteria = criteria_of(gate, margin, tolerance)
    paths = as_paths(sides, "The path of a model or a record")
    return Result.of(_compare(paths, Settings(**options), criteria, layers, operators))


def _compare(paths: list[Path], settings: Settings, criteria: Criteria, layers: bool, operators: bool) -> Report:
    saved = {i: list(load_records([path])) for i, path in enumerate(paths) if path.is_dir() or is_record(path)}
    if not saved:
        job = replace(settings.job(paths, compared=True), layers=layers, traced=operators)
        if len(job.targets) < 2 and (len(job.threads) < 2 or criteria.gate is not None):
            raise InputError("There is nothing to compare with. Give a second model or record, or two --runtime.")
        if len(job.targets) < 2:
            unused = {"layers": layers, "operators": operators, "margin": criteria.margin != MARGIN}
            refuse_unused("One model is compared with no other", filter(unused.get, unused))
        check_tolerance(job, criteria.tolerance)
        return build_report(measure_and_save("compare", job, settings, criteria))
    if layers:
        raise InputError("--layers compares two exported models, not records. Give the .pte files.")
    for index, records in saved.items():
        if not all(record.header.cases for record in records):
            raise InputError(f"{paths[index]} holds a data profile. Compare those with `fairlap data --against`.")
        if operators and not all(case.trace for record in records for case in record.header.cases):
            raise InputError(f"{paths[index]} holds no trace for --operators. Give a record of `fairlap profile`.")
    if len(saved) == len(paths):
        refuse_unused("Records aren't measured again", settings.given())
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
    paths, lender = list(models.values()), None
    settings = _with_settings_of(saved, paths, settings)
    if len({(str(run.case.method and run.case.method.name), str(run.case.inputs)) for run in saved}) == 1:
        settings, lender = _with_inputs_of(saved[0], paths, settings)
    threads = settings.threads or sorted({run.case.threads for run in saved if run.case.threads})
    job = replace(replace(settings, threads=threads).job(paths), traced=traced, lender=lender)
    record = measure_and_save("run", job, settings, Criteria(tolerance=criteria.tolerance))
    cases, each = record.header.cases, len(record.header.cases) // len(models)
    return {index: [Run(record, case) for case in cases[n * each : (n + 1) * each]] for n, index in enumerate(models)}


def _with_settings_of(saved: list[Run], models: list[Path], settings: Settings) -> Settings:
    """Takes on each setting that the saved runs share. One that has no option leaves a gate undecided."""
    plans = [run.record.header.plan for run in saved if run.record.header.plan]
    if len(plans) < len(saved):  # Another tool's settings only look like fairlap's.
        return settings
    shared = set.intersection(*(set(run.case.settings.items()) for run in saved))
    found: dict[str, Any] = {_OPTION_OF.get(name, name): value for name, value in shared}
    if found.get("sustain"):
        found["time"] = statistics.median(plan.duration for plan in plans) / 1e9
    # Heat is the device's. The rest is a runtime's, and may mean nothing to another.
    alike = all(_same_kind(run, models) for run in saved)
    names = {each.name for each in fields(settings)} if alike else {"sustain", "time"}
    return replace(settings, **{name: found[name] for name in found.keys() & names - set(settings.given())})


def _with_inputs_of(saved: Run, models: list[Path], settings: Settings) -> tuple[Settings, Lender | None]:
    """Returns the settings and, for models of another kind, the method whose inputs they are to take."""
    case, plan = saved.case, saved.record.header.plan
    if not case.method or not case.inputs or not plan:
        return settings, None
    settings = replace(settings, seed=plan.seed if settings.seed is None else settings.seed)
    sources = [each.source for each in case.inputs.timed]
    # A record holds no input values, so only generators can be used again.
    generated = all(file.role != "input" for file in case.files)
    if not _same_kind(saved, models):
        return settings, (Lender(case.method, sources) if generated and not settings.inputs else None)
    # Defaults are each model's own, unless its example inputs would take their place.
    examples = any(find_companion(model, "inputs") for model in models)
    chosen = generated and (examples or sources != shared_generators(case.method, ()))
    inputs = settings.inputs or (sources if chosen else ())
    return replace(settings, method=settings.method or case.method.name, inputs=inputs), None


def _same_kind(saved: Run, models: list[Path]) -> bool:
    kinds = {Path(file.path).suffix for file in saved.case.files if file.role == "model"}
    return kinds == {model.suffix for model in models}
