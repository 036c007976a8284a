from dataclasses import replace
from pathlib import Path
from typing import Any

from fairlap.analysis.build import build_report
from fairlap.api.results import Result
from fairlap.api.saving import StrPath, new_record, save_record
from fairlap.api.settings import Settings, Tolerance, criteria_of
from fairlap.devices import open_device
from fairlap.errors import InputError
from fairlap.formats.companions import companion
from fairlap.measure.elsewhere import record_etdump
from fairlap.measure.models import measured
from fairlap.measure.text_steps import split_steps
from fairlap.record.files import check_writable, write_atomically
from fairlap.render.profile_files import render_chrome_trace, render_csv
from fairlap.runtimes import executorch, runtime_for

# The settings that mean something when nothing runs.
_FOR_READING = ("method", "save", "progress")
_SINGULAR = {"inputs": "input", "runtimes": "runtime", "accelerators": "accelerator", "libraries": "library"}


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
    forms = [(Path(path), form) for path, form in ((trace, render_chrome_trace), (csv, render_csv)) if path is not None]
    others = [model, companion(Path(model), "etrecord"), etrecord, etdump, settings.save]
    _check_outputs([path for path, _ in forms], [*others, *settings.weights, *settings.inputs, *settings.expect])
    job = settings.job([model])
    targets = [replace(target, etrecord=None if etrecord is None else Path(etrecord)) for target in job.targets]
    record = new_record("profile", settings.save)
    record.header.criteria = criteria_of(tolerance=tolerance)
    if etdump is None:
        with open_device(settings.device) as device:
            for step in split_steps(replace(job, targets=targets, traced=True), prompt_tokens):
                with measured(step, device, record, settings.progress):
                    pass
    else:
        given = [name for name, value in vars(settings).items() if _is_for_running(name, value)]
        given += ["prompt_tokens"] if prompt_tokens else []
        given += ["tolerance"] if tolerance != "auto" else []
        if given:
            flags = ", ".join(f"--{_SINGULAR.get(name, name).replace('_', '-')}" for name in given)
            raise InputError(f"With --etdump nothing runs, so there is no use for {flags}. Leave that out.")
        record_etdump(targets[0], Path(etdump), record)
    if any(case.launches or case.trace for case in record.header.cases):
        save_record(record, settings.save, Path(model).name)
    report = build_report(record)
    for path, form in forms if any(case.operators for case in report.cases) else []:
        with write_atomically(path) as stream:
            stream.write(form(report))
    return Result.of(report)


def _is_for_running(name: str, value: object) -> bool:
    return name not in _FOR_READING and bool(value) and value != getattr(Settings(), name)


def _check_outputs(paths: list[Path], others: list[StrPath | None]) -> None:
    for place, path in enumerate(paths):
        check_writable(path, [*others, *paths[:place]])
        if path.is_file() and _is_binary(path):  # As when --trace is taken for --etdump.
            raise InputError(f"{path} exists and isn't text. --trace and --csv write files: give another name.")


def _is_binary(path: Path) -> bool:
    with path.open("rb") as stream:
        return b"\0" in stream.read(512)
