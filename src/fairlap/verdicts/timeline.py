"""A case's samples in time order, launch by launch, few enough to draw."""

from itertools import groupby

import numpy as np
from msgspec import Struct

from fairlap.catalog.index import MAIN_METRICS
from fairlap.formats.tensors import Array
from fairlap.record.observations import Case, Header, Series, State
from fairlap.record.store import Record

_POINTS = 400


class LaunchSamples(Struct, kw_only=True, omit_defaults=True):
    """Where there are too many samples, a point stands for a stretch of them, and keeps its extremes."""

    round: int | None = None  # Absent for another tool's samples.
    count: int
    median: float
    points: list[float]  # The median of each stretch.
    min: list[float] = []  # Empty where each point is one sample.
    max: list[float] = []


class Stage(Struct, kw_only=True, omit_defaults=True):
    """One round of a sustained run, and the device at its end."""

    started: int
    metric: str
    value: float
    ratio: float  # To the first round's.
    temperature: float | None = None
    thermal_status: int | None = None
    frequency: float | None = None


def report_stages(header: Header, case: Case) -> list[Stage]:
    if not (header.plan and header.plan.sustained and case.launches):
        return []
    first = case.launches[0].values
    name = next((name for name in MAIN_METRICS if first.get(name)), "")
    states = dict(enumerate(_states_of(header, case)))
    return [
        Stage(
            started=launch.started,
            metric=name,
            value=launch.values[name],
            ratio=launch.values[name] / first[name],
            temperature=(state := states.get(launch.round, State())).temperature,
            thermal_status=state.thermal_status,
            frequency=state.frequency,
        )
        for launch in case.launches
        if name in launch.values
    ]


def _states_of(header: Header, case: Case) -> list[State]:
    """Returns the device's state in each of the case's rounds, or nothing where the record doesn't settle that.

    A profile measures a language model's prefill and then its decoding, each on its own inputs. Each pass counts its
    rounds from 0, and adds a state for each to the header's one list.
    """
    if header.command != "profile":
        return header.states
    passes = [list(cases) for _, cases in groupby(header.cases, lambda each: each.inputs)]
    own = next(index for index, cases in enumerate(passes) if cases[0].inputs == case.inputs)
    rounds = [max((launch.round + 1 for each in cases for launch in each.launches), default=0) for cases in passes]
    # Where every case failed, the pass may have left the state of one more round than it has launches for.
    whole = [not all(each.failure for each in cases) for cases in passes]
    if all(whole[:own]):
        return header.states[sum(rounds[:own]) :][: rounds[own]]
    if all(whole[own:]):
        return header.states[-sum(rounds[own:]) :][: rounds[own]]
    return []


def report_timeline(record: Record, series: Series) -> list[LaunchSamples]:
    samples = record.array(series.samples)
    if not series.blocks:
        return [_thinned(None, samples, _POINTS)]
    rounds, _, counts = record.array(series.blocks).T
    indices, starts = np.unique(np.repeat(rounds, counts), return_index=True)
    points = max(1, _POINTS // len(indices))
    launches = zip(indices.tolist(), np.split(samples, starts[1:]), strict=True)
    return [_thinned(index, own, points) for index, own in launches]


def _thinned(index: int | None, samples: Array, points: int) -> LaunchSamples:
    # The first stretches take one sample more each, so that there are two tables to sort, however many points.
    length, longer = divmod(len(samples), min(points, len(samples)))
    edge = longer * (length + 1)
    tables = np.sort(samples[:edge].reshape(-1, length + 1)), np.sort(samples[edge:].reshape(-1, length))
    medians = [median for table in tables for median in _middles(table)]
    launch = LaunchSamples(round=index, count=len(samples), median=_middles(np.sort(samples)[None])[0], points=medians)
    if len(samples) > points:
        launch.min, launch.max = ([float(x) for table in tables for x in table[:, end]] for end in (0, -1))
    return launch


def _middles(table: Array) -> list[float]:
    """The median of each sorted row."""
    width = table.shape[1]
    middles: list[float] = ((table[:, (width - 1) // 2] + table[:, width // 2]) / 2).tolist()
    return middles
