"""Runs from any number of files, as the cases of one record."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import PurePath
from statistics import median

import numpy as np

from fairlap.importers.run import Run
from fairlap.record.files import without_home
from fairlap.record.labels import unique
from fairlap.record.observations import Case, Failure, File, Note, Series, Summary
from fairlap.record.store import Record

# A log may come from anyone's machine.
_HOME = re.compile(r"(?<![\w.])(?:/home|/Users|[A-Za-z]:[\\/]+Users)[\\/]+[^\\/\n]+(?=[\\/])")

Found = tuple[File, Run]
Facts = dict[str, str]  # Words for a label, by what they are about.


def add_cases(record: Record, found: list[Found]) -> None:
    devices = [run.device for _, run in found]
    shared = all(device == devices[0] for device in devices)
    record.header.device = devices[0] if shared else None
    for label, (file, run) in zip(_labels(found), found, strict=True):
        case = Case(label=label, runtime=run.runtime, files=[file], threads=run.threads)
        case.device = None if shared else run.device
        case.settings = {name: _private(v) if isinstance(v, str) else v for name, v in run.settings.items()}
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


def _private(text: str) -> str:
    return _HOME.sub("~", without_home(text))


def _labels(found: list[Found]) -> list[str]:
    """The name of the model or else of the file, and then whatever tells namesakes apart."""
    labels = [_private(run.name) or PurePath(file.path).name for file, run in found]

    def tell_apart(facts_of: Callable[[File, Run], Facts]) -> None:
        namesakes = defaultdict(list)
        for index, label in enumerate(labels):
            namesakes[label].append(index)
        for label, indices in namesakes.items():
            for index, words in zip(indices, _telling([facts_of(*found[index]) for index in indices]), strict=True):
                labels[index] = " ".join([label, *filter(None, words)])

    tell_apart(lambda _, run: _configuration(run))
    tell_apart(lambda file, _: {"name": f"({PurePath(file.path).name})"})
    tell_apart(lambda file, _: {"folder": f"({PurePath(file.path).parent})"})
    return unique(labels)


def _telling(namesakes: list[Facts]) -> list[tuple[str, ...]]:
    """Each one's facts, without those that tell no more of them apart. Facts that all have are tried first."""
    told: list[tuple[str, ...]] = [()] * len(namesakes)
    for name, _ in Counter(name for facts in namesakes for name in facts).most_common():
        longer = [(*words, facts.get(name, "")) for words, facts in zip(told, namesakes, strict=True)]
        if len(set(longer)) > len(set(told)):
            told = longer
    return told


def _configuration(run: Run) -> Facts:
    """Up to what a label has room for. The rest is in the case's settings."""
    facts = {"threads": run.threads, "device": run.device and run.device.name, **run.settings}
    return {name: f"{name}={value}" for name, value in facts.items() if value is not None and len(str(value)) <= 20}
