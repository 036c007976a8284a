"""How each case changed over many records. It reads only their headers."""

import math
import re
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import PurePath
from typing import NamedTuple

from msgspec import Struct

from fairlap.catalog.entry import Entry
from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import count_of
from fairlap.record import identity
from fairlap.record.labels import unique
from fairlap.record.namesakes import facts_of, tell_apart
from fairlap.record.observations import Case, Commit, Device, Header
from fairlap.record.store import Record
from fairlap.reports import Verdict, Warning
from fairlap.trends.steps import find_steps, noise_between
from fairlap.verdicts.summary import header_metric


class Point(Struct, kw_only=True, omit_defaults=True, gc=False):
    created: datetime
    value: float
    low: float | None = None
    high: float | None = None
    commit: Commit | None = None
    record: str

    @property
    def interval(self) -> tuple[float, float] | None:
        return None if self.low is None or self.high is None else (self.low, self.high)


class Step(Struct, kw_only=True, omit_defaults=True):
    point: int  # The index of the first point at the new level.
    ratio: float | None = None
    difference: float | None = None  # A metric that is compared by difference has this in place of the ratio.
    verdict: Verdict | None = None
    changed: list[str]  # What the records show to differ across it: model, path, runtime, inputs, machine.


class Trend(Struct, kw_only=True, omit_defaults=True):
    metric: str
    unit: str
    points: list[Point]  # Oldest first.
    steps: list[Step]
    run_noise: float | None = None  # It is a share, or in the metric's unit if that is compared by difference.


class Line(Struct, kw_only=True, omit_defaults=True):
    """One model, by its path, with one set of settings on one kind of device."""

    label: str  # The name, and whatever tells it from the other lines of that name.
    name: str
    device: Device | None = None
    runtime: str
    runner: str | None = None
    method: str | None = None
    shapes: str | None = None  # These are the inputs' shapes.
    samples: str | None = None  # Those that it was scored on.
    threads: int | None = None
    settings: dict[str, bool | int | float | str] = {}
    trends: list[Trend]

    @property
    def workload(self) -> list[str | None]:
        """Returns words for what ran and how, without the settings."""
        threads = count_of(self.threads, "thread") if self.threads else None
        return [self.method, self.shapes, self.samples, threads, self.runtime]


class HistoryReport(Struct, kw_only=True, omit_defaults=True):
    lines: list[Line]
    warnings: list[Warning]


_MODEL_PATHS = ("model", "model_filename")
_Key = tuple[str, tuple[object, ...]]  # A line's name, and all else that its runs share.


class _RunSummary(NamedTuple):
    points: dict[str, Point]  # The keys are the metrics' names.
    facts: dict[str, object]


def report_history(records: Iterable[Record], metrics: Sequence[str], match: str = "") -> list[Line]:
    """Returns the lines whose names hold `match`. It keeps little of each record, so thousands need little memory."""
    runs: dict[_Key, dict[datetime, _RunSummary]] = {}
    latest: dict[_Key, tuple[Header, Case]] = {}
    for record in records:
        header = record.header
        cases = [case for case in header.cases if not case.failure]
        for case, name in zip(cases, _names(header, cases), strict=True):
            if match.lower() in name.lower():
                key = name, (*identity.hardware(header, case).values(), *_conditions(case), _reference(header, case))
                # Runs are known by their time, since a copy of a record is not another run.
                runs.setdefault(key, {})[header.created] = _RunSummary(
                    _points(record, case, metrics), _facts(header, case)
                )
                if key not in latest or latest[key][0].created <= header.created:
                    latest[key] = header, case
    lines = []
    for key in sorted(runs, key=lambda key: key[0]):
        in_order = [runs[key][created] for created in sorted(runs[key])]
        header, case = latest[key]
        if trends := [trend for metric in metrics if (trend := _trend(in_order, CATALOG[metric]))]:
            line = Line(
                label=key[0],
                name=key[0],
                device=case.device or header.device,
                runtime=case.runtime.name,
                runner=case.runtime.runner,
                method=case.method.name if case.method else None,
                shapes=identity.shapes(case),
                samples=_samples(header, case),
                threads=case.threads,
                settings=_settings(case),
                trends=trends,
            )
            lines.append(line)
    names = [f"{line.name} on an emulator" if line.device and line.device.emulator else line.name for line in lines]
    labels = tell_apart(names, [facts_of(_configuration(line)) for line in lines])
    for line, label in zip(lines, unique(labels), strict=True):
        line.label = label
    return lines


def lasting_device(device: Device | None) -> str:
    """Returns what stays the same about a device when a CI service gives each job another machine."""
    if not device or device.name == device.cpu:  # llama-bench knows a machine by its CPU alone.
        return ""
    model = None if device.name in ("local", device.model) else device.model
    emulator = "emulator" if device.emulator else None
    return " ".join(filter(None, (device.name, model, device.system, device.architecture, device.context, emulator)))


def _configuration(line: Line) -> dict[str, object]:
    known = {"threads": line.threads, "runtime": line.runtime, "method": line.method, "shapes": line.shapes}
    return {**known, "samples": line.samples, "device": line.device and line.device.name, **line.settings}


def _points(record: Record, case: Case, metrics: Sequence[str]) -> dict[str, Point]:
    header, path = record.header, str(record.path)
    return {
        name: Point(created=header.created, value=m.value, low=m.low, high=m.high, commit=header.commit, record=path)
        for name in metrics
        if (m := header_metric(case, name))
    }


def _conditions(case: Case) -> tuple[object, ...]:
    scored = case.quality and (case.quality.sha256, case.quality.function)
    settings = sorted((identity.settings(case) | _settings(case)).items())
    return case.runtime.name, identity.shapes(case), scored, *settings


def _reference(header: Header, case: Case) -> str | None:
    """Returns the name of the model that a KL divergence is from. One from another model is another quantity."""
    return next((_own_name(header, each) for each in header.cases if each.label == case.reference), None)


def _samples(header: Header, case: Case) -> str | None:
    against = f" against {name}" if (name := _reference(header, case)) else ""
    return f"{case.quality.samples:,} of {case.quality.source}{against}" if case.quality else None


def _settings(case: Case) -> dict[str, bool | int | float | str]:
    """Returns the case's settings. An import keeps its model's path among them, which is shortened as a name is."""
    return case.settings | {name: _name(str(case.settings[name])) for name in _MODEL_PATHS if name in case.settings}


def _name(path: str, model: str | None = None) -> str:
    """Returns a relative path whole. An absolute one may change with every job, so it starts at the model's name."""
    return path[(model or path).rfind("/") + 1 :] if path.startswith(("/", "~/")) else path


def _path_of(case: Case, role: str) -> str | None:
    return next((file.path for file in case.files if file.role == role), None)


def _own_name(header: Header, case: Case) -> str:
    """Returns the model's name. An import's label also holds what told it from the others that came with it."""
    if model := _path_of(case, "model"):
        # A model with a configuration is a folder, and the file in it is nearly always model.onnx.
        return _name(model, (_path_of(case, "config") or "").rpartition("/")[0])
    device = case.device or header.device
    added = [*facts_of({"threads": case.threads, "device": device and device.name, **case.settings}).values()]
    for path in (PurePath(file.path) for file in case.files):
        added += [f"({path.name})", f"({path.parent})"]
    name = re.sub(r"( #\d+)+$", "", case.label)
    while last := next((words for words in added if name.endswith(f" {words}")), None):
        name = name.removesuffix(f" {last}")
    return name


def _names(header: Header, cases: list[Case]) -> list[str]:
    names = [_own_name(header, case) for case in cases]
    if len(cases) == 1:
        return names
    # Two sides of one comparison are not two moments of one line.
    keys = [(name, lasting_device(case.device), _conditions(case)) for name, case in zip(names, cases, strict=True)]
    counts = Counter(keys)
    return [case.label if counts[key] > 1 else key[0] for key, case in zip(keys, cases, strict=True)]


def _trend(runs: list[_RunSummary], metric: Entry) -> Trend | None:
    if not (runs := [run for run in runs if metric.name in run.points]):
        return None
    points = [run.points[metric.name] for run in runs]
    trend = Trend(metric=metric.name, unit=metric.unit, points=points, steps=[])
    values = [point.value for point in points]
    # Steps are sought in levels on which 0.01 is 1%: logarithms for a ratio, and shares of a whole for a difference.
    by_ratio = metric.compared_by == "ratio"
    if by_ratio and min(values) <= 0:
        return trend
    whole = 1 if by_ratio or metric.unit == "share" else max(map(abs, values)) or 1
    levels = [math.log(value) if by_ratio else value / whole for value in values]
    # A 95% interval is about four standard deviations wide.
    within = [(p.interval[1] - p.interval[0]) / 4 / (p.value if by_ratio else whole) for p in points if p.interval]
    exact = metric.exact or metric.score  # On the same samples, a score changes only if the answers do.
    if not exact:
        if noise := noise_between(levels):
            trend.run_noise = noise.deviation * whole
        elif not within:
            return trend  # These are another tool's results, of whose noise nothing is known yet.
    allowance = 0 if exact else metric.drift * (1 if by_ratio else max(map(abs, levels)))
    for index, change in find_steps(levels, 0 if exact else statistics.median(within or [0]), allowance):
        before, after = runs[index - 1].facts, runs[index].facts
        verdict: Verdict = "better" if (change < 0) == (metric.better == "lower") else "worse"
        step = Step(
            point=index,
            ratio=math.exp(change) if by_ratio else None,
            difference=None if by_ratio else change * whole,
            verdict=metric.better and verdict,
            changed=[fact for fact in before if before[fact] != after[fact]],
        )
        trend.steps.append(step)
    return trend


def _facts(header: Header, case: Case) -> dict[str, object]:
    return {
        "model": identity.contents(case),
        "path": _path_of(case, "model"),  # Two models of one name may be what shares the line.
        "runtime": (case.runtime.version, case.runtime.build),
        "inputs": case.inputs and case.inputs.sha256,
        "machine": header.device and header.device.identity,
    }
