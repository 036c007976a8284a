from dataclasses import replace
from pathlib import Path
from typing import Any

from fairlap.benchmark.reporting import build_report
from fairlap.devices import open_device
from fairlap.errors import InputError
from fairlap.inference.measuring import measured
from fairlap.profiling.external_trace import record_etdump
from fairlap.profiling.files import CSV, TRACE, render_chrome_trace, render_csv
from fairlap.profiling.steps import split_steps
from fairlap.record.saving import new_record, save_record
from fairlap.render.results import Result
from fairlap.runtimes import executorch, runtime_for
from fairlap.spec.options import refuse_unused
from fairlap.spec.settings import Settings, check_tolerance, criteria_of
from fairlap.spec.values import StrPath, Tolerance
from fairlap.view.result import delivering

# The settings that mean something when nothing runs.
_FOR_READING = ("method", "save")


def profile(
    model: StrPath,
    *,
    etrecord: StrPath | None = None,
    etdump: StrPath | None = None,
    trace: StrPath | None = None,
    csv: StrPath | None = None,
    prompt_tokens: int | None = None,
    tolerance: Tolerance = "auto",
    **options: Any,
) -> Result:
    """Where does the time go? With `etdump`, reads a trace made elsewhere. `trace` and `csv` are files to write."""
    settings = Settings(**options)
    if etrecord is not None and runtime_for(Path(model)) is not executorch:
        raise InputError(f"{model} isn't an ExecuTorch model, so it has no ETRecord. Leave out --etrecord.")
    wanted = (trace, TRACE, render_chrome_trace), (csv, CSV, render_csv)
    forms = [(Path(path), kind, render) for path, kind, render in wanted if path is not None]
    for path, kind, _ in forms:
        kind.check(path, [model, etrecord, etdump, settings.save, csv if kind is TRACE else None])
    job = settings.job([model])
    targets = [replace(target, etrecord=None if etrecord is None else Path(etrecord)) for target in job.targets]
    record = new_record("profile", settings.save)
    record.header.criteria = criteria_of(tolerance=tolerance)
    if etdump is None:
        check_tolerance(job, tolerance)
        with open_device(settings.device) as device:
            for step in split_steps(replace(job, targets=targets, traced=True), prompt_tokens):
                with measured(step, device, record, settings.progress):
                    pass
    else:
        given = [name for name in settings.given() if name not in _FOR_READING]
        given += ["prompt_tokens"] if prompt_tokens else []
        given += ["tolerance"] if tolerance != "auto" else []
        refuse_unused("With --etdump nothing runs", given)
        record_etdump(targets[0], Path(etdump), record)
    if any(case.launches or case.trace for case in record.header.cases):
        save_record(record, settings.save, Path(model).name)
    report = build_report(record)
    for path, kind, render in forms if any(case.operators for case in report.cases) else []:
        with delivering(path, report.warnings):
            kind.write(path, render(report))
    return Result.of(report)
