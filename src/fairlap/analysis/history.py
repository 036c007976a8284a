"""How each case changed over many records. It reads only their headers."""

import math
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import PurePosixPath
from typing import NamedTuple

from msgspec import Struct

from fairlap.analysis.report import Metric, Verdict, Warning
from fairlap.analysis.summary import header_metric
from fairlap.analysis.unpaired import allowance_for
from fairlap.catalog import CATALOG
from fairlap.record import identity
from fairlap.record.labels import unique
from fairlap.record.observations import Case, Commit, Device
from fairlap.record.store import Record
from fairlap.stats.steps import RUNS_FOR_NOISE, find_steps, noise_between


class Point(Struct, kw_only=True, omit_defaults=True, gc=False):
    created: datetime
    value: float
    low: float | None = None
    high: float | None = None
    commit: Commit | None = None
    record: str


class Step(Struct, kw_only=True, omit_defaults=True):
    point: int  # The index of the first point at the new level.
    ratio: float
    verdict: Verdict | None = None
    changed: list[str]  # What the records show to differ across it: model, runtime, inputs, machine.


class Trend(Struct, kw_only=True, omit_defaults=True):
    metric: str
    unit: str
    points: list[Point]  # Oldest first.
    steps: list[Step]
    run_noise: float | None = None


class Line(Struct, kw_only=True, omit_defaults=True):
    """One model, by its path, with one set of settings on one kind of device."""

    label: str
    device: Device | None = None
    runtime: str
    method: str | None = None
    shapes: str | None = None  # Of the inputs.
    threads: int | None = None
    settings: dict[str, bool | int | float | str] = {}
    trends: list[Trend]


class HistoryReport(Struct, kw_only=True, omit_defaults=True):
    lines: list[Line]
    warnings: list[Warning]


class _Run(NamedTuple):
    record: Record
    case: Case
    metrics: dict[str, Metric]


def report_history(records: Iterable[Record], metrics: Sequence[str], match: str = "") -> list[Line]:
    """Takes the records one at a time, and empties each one's launches, so that thousands need little memory."""
    groups: dict[tuple[str, object], dict[datetime, _Run]] = {}
    for record in records:
        cases = [case for case in record.header.cases if not case.failure]
        for case, name in zip(cases, _names(cases), strict=True):
            if match.lower() in name.lower():
                key = name, (*identity.hardware(record.header, case).values(), *_conditions(case))
                found = {each: metric for each in metrics if (metric := header_metric(case, each))}
                # By time, since a copy of a record is not another run.
                groups.setdefault(key, {})[record.header.created] = _Run(record, case, found)
            case.launches = []
    lines = []
    for (name, _), by_time in sorted(groups.items(), key=lambda group: group[0][0]):
        runs = [by_time[created] for created in sorted(by_time)]
        record, case, _ = runs[-1]
        if trends := [trend for metric in metrics if (trend := _trend(runs, metric))]:
            line = Line(
                label=name,
                device=case.device or record.header.device,
                runtime=case.runtime.name,
                method=case.method.name if case.method else None,
                shapes=identity.shapes(case),
                threads=case.threads,
                settings=case.settings,
                trends=trends,
            )
            lines.append(line)
    for line, label in zip(lines, unique([line.label for line in lines]), strict=True):
        line.label = label
    return lines


def _conditions(case: Case) -> tuple[object, ...]:
    return case.runtime.name, identity.shapes(case), *identity.settings(case).items()


def _names(cases: list[Case]) -> list[str]:
    """A relative path, as a repository's build gives each time. An absolute one may change with every job."""
    names = []
    for case in cases:
        path = next((PurePosixPath(file.path) for file in case.files if file.role == "model"), None)
        names.append(case.label if not path else path.name if path.parts[0] in ("/", "~") else str(path))
    if len(cases) == 1:
        return names
    # Two sides of one comparison are not two moments of one line.
    keys = [(name, _conditions(case)) for name, case in zip(names, cases, strict=True)]
    counts = Counter(keys)
    return [case.label if counts[key] > 1 else key[0] for key, case in zip(keys, cases, strict=True)]


def _trend(runs: list[_Run], name: str) -> Trend | None:
    found = [(run.record, run.case, run.metrics[name]) for run in runs if name in run.metrics]
    if not found:
        return None
    points = [
        Point(
            created=r.header.created, value=m.value, low=m.low, high=m.high, commit=r.header.commit, record=str(r.path)
        )
        for r, _, m in found
    ]
    trend = Trend(metric=name, unit=CATALOG[name].unit, points=points, steps=[])
    if min(point.value for point in points) <= 0:
        return trend
    logs = [math.log(point.value) for point in points]
    within = [(p.high - p.low) / p.value / 4 for p in points if p.high is not None and p.low is not None]
    if name != "file_size" and (noise := noise_between(logs)):
        trend.run_noise = noise.deviation
    if not within and len(logs) < RUNS_FOR_NOISE and name != "file_size":
        return trend  # Another tool's results, of whose noise nothing is known yet.
    for index, change in find_steps(logs, statistics.median(within or [0]), allowance_for(name)):
        better = CATALOG[name].better
        verdict: Verdict = "better" if (change < 0) == (better == "lower") else "worse"
        before, after = (_facts(record, case) for record, case, _ in found[index - 1 : index + 1])
        changed = [fact for fact in before if before[fact] != after[fact]]
        trend.steps.append(Step(point=index, ratio=math.exp(change), verdict=better and verdict, changed=changed))
    return trend


def _facts(record: Record, case: Case) -> dict[str, object]:
    return {
        "model": identity.contents(case),
        "runtime": (case.runtime.version, case.runtime.build),
        "inputs": case.inputs and case.inputs.sha256,
        "machine": record.header.device and record.header.device.identity,
    }
