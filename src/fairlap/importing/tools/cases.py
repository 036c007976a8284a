"""Runs from any number of files, as the cases of one record."""

import re
from pathlib import PurePath
from statistics import median

import numpy as np

from fairlap.importing.tools.run import ToolRun
from fairlap.record.files import without_home
from fairlap.record.labels import unique
from fairlap.record.namesakes import facts_of, tell_apart
from fairlap.record.observations import Case, Failure, File, Note, Series, Summary
from fairlap.record.store import Record

# A log may come from anyone's machine.
_HOME = re.compile(r"(?<![\w.])(?:/home|/Users|[A-Za-z]:[\\/]+Users)[\\/]+[^\\/\n]+(?=[\\/])")

Found = tuple[File, ToolRun]


def add_cases(record: Record, found: list[Found]) -> None:
    """Adds a case to the record for each run, with a label of its own."""
    devices = [run.device for _, run in found]
    shared = all(device == devices[0] for device in devices)
    record.header.device = devices[0] if shared else None
    for label, (file, run) in zip(_labels(found), found, strict=True):
        case = Case(label=label, runtime=run.runtime, files=[file], threads=run.threads)
        case.device = None if shared else run.device
        case.settings = _settings(run)
        record.header.cases.append(case)
        if run.failure:
            case.failure = Failure(fault="measure", message=f"{file.path}: {run.failure}.")
            continue
        case.summaries, case.trace = run.summaries, run.trace
        case.notes = [Note(code=note.code, message=_private(note.message)) for note in run.notes]
        for metric, samples in run.samples.items():
            case.series[metric] = Series(samples=record.add_array(metric, np.array(samples, np.float64)))
            # Listing records reads no arrays.
            summary = Summary(value=median(samples), statistic="median" if len(samples) > 1 else "value")
            case.summaries.setdefault(metric, summary)
        if case.trace and run.traced:
            case.trace.times = record.add_array("operators", run.traced[0])
            case.trace.totals = record.add_array("totals", run.traced[1])


def _settings(run: ToolRun) -> dict[str, bool | int | float | str]:
    return {name: _private(value) if isinstance(value, str) else value for name, value in run.settings.items()}


def _private(text: str) -> str:
    return _HOME.sub("~", without_home(text))


def _labels(found: list[Found]) -> list[str]:
    """Returns the name of each run's model, or else of its file, followed by whatever tells namesakes apart."""
    labels = [_private(run.name) or PurePath(file.path).name for file, run in found]
    configurations = [
        {"threads": run.threads, "device": run.device and run.device.name, **_settings(run)} for _, run in found
    ]
    paths = [PurePath(file.path) for file, _ in found]
    labels = tell_apart(labels, [facts_of(configuration) for configuration in configurations])
    labels = tell_apart(labels, [{"name": f"({path.name})"} for path in paths])
    labels = tell_apart(labels, [{"folder": f"({path.parent})"} for path in paths])
    return unique(labels)
