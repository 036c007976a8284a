"""Charts of a case's samples over time and as a distribution, with launches told apart."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from fairlap.catalog.entry import Entry
from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import count_of, quantity, span
from fairlap.reports import CaseReport, LaunchSamples
from fairlap.verdicts.summary import distributed_metric, outlier_fence
from fairlap.view.charts import Axis, Plot, axis, colour
from fairlap.view.document import Card, Chart, Columns, Key, Section, Term, joined


def samples_section(sides: Sequence[CaseReport]) -> Iterator[Section]:
    """Yields the section, if any side has samples to draw."""
    name = distributed_metric({name for case in sides for name in case.metrics})
    drawn = {colour(index): case for index, case in enumerate(sides) if name in case.metrics and _samples(case) > 1}
    if name and drawn:
        entry = CATALOG[name]
        keys = [Key(style, case.label) for style, case in drawn.items()] if len(sides) > 1 else []
        charts = Columns([_over_time(entry, drawn, keys), _distribution(entry, drawn, keys)], "uneven")
        yield Section(entry.title, charts, f"{' and '.join(f'{_samples(case):,}' for case in drawn.values())} samples")


def _samples(case: CaseReport) -> int:
    return sum(launch.count for launch in case.timeline)


def _over_time(entry: Entry, drawn: dict[str, CaseReport], keys: Sequence[Key]) -> Card:
    timelines = [case.timeline for case in drawn.values()]
    launches = [launch for timeline in timelines for launch in timeline]
    count, launched = max(map(len, timelines)), launches[0].round is not None
    low = min(x for launch in launches for x in launch.min or launch.points)
    peak = max(x for launch in launches for x in launch.max or launch.points)
    # One spike would flatten all the rest.
    points = sorted(x for launch in launches for x in launch.points)
    usual = max(points[math.ceil(0.98 * (len(points) - 1))], *(launch.median for launch in launches))
    top = min(peak, usual + (usual - low)) if usual > low else peak
    # So would the many spikes of a busy machine.
    top = min(top, max(outlier_fence(np.concatenate([each.points for each in timeline])) for timeline in timelines))
    ticks = {index + 0.5: str(index + 1) for index in range(0, count, math.ceil(count / 12))} if launched else {}
    across = Axis(0, count, ticks, "Launch, with its samples in order" if launched else "Samples, in order")
    plot = Plot(f"{entry.title} over time", across, axis([low, top], entry.unit))
    for index in range(count):
        lines = [
            (f"{case.label}: " if keys else "") + _about_launch(case.timeline[index], entry.unit)
            for case in drawn.values()
            if index < len(case.timeline)
        ]
        heading = f"Launch {index + 1}" if launched else "All samples"
        plot.box((index, index + 1), None, "band" if index % 2 else "clear", "\n".join([heading, *lines]))
    for style, case in drawn.items():
        _add_launches(plot, case.timeline, style, style if keys else "ink")
    remarks = []
    if any(launch.min for launch in launches):
        remarks.append("A dot is the median of a stretch of samples, and its line is their range.")
    if peak > plot.y.high:
        edge, slowest = quantity(plot.y.high, entry.unit), quantity(peak, entry.unit)
        remarks.append(f"Samples over {edge} stop at the top; the slowest took {slowest}.")
    median = Key(f"thick.{'plain' if keys else 'ink'}", "median of a launch" if launched else "median")
    return Card([Term(entry.name), " over time"], Chart(plot, [*keys, median], joined(remarks)))


def _add_launches(plot: Plot, timeline: list[LaunchSamples], style: str, median_style: str) -> None:
    def place(index: int, step: int) -> float:
        return index + 0.06 + 0.88 * (step + 0.5) / len(timeline[index].points)

    ranges = (
        ((place(index, step), least), (place(index, step), most))
        for index, launch in enumerate(timeline)
        for step, (least, most) in enumerate(zip(launch.min, launch.max, strict=True))
    )
    plot.segments(ranges, f"faint.{style}")
    plot.dots(((place(i, step), x) for i, launch in enumerate(timeline) for step, x in enumerate(launch.points)), style)
    medians = (((i + 0.04, launch.median), (i + 0.96, launch.median)) for i, launch in enumerate(timeline))
    plot.segments(medians, median_style)


def _about_launch(launch: LaunchSamples, unit: str) -> str:
    reach = span(min(launch.min or launch.points), max(launch.max or launch.points), unit)
    return f"median {quantity(launch.median, unit)} of {count_of(launch.count, 'sample')}, {reach}"


def _distribution(entry: Entry, drawn: dict[str, CaseReport], keys: Sequence[Key]) -> Card | None:
    """Each histogram is as tall as the other. Under them, a row for each case marks its launches' medians."""
    binned = {style: (case, case.histogram) for style, case in drawn.items() if case.histogram}
    if not binned:
        return None
    across = axis((edge for _, histogram in binned.values() for edge in histogram.edges), entry.unit)
    launched = any(len(case.timeline) > 1 for case in drawn.values())
    up = Axis(-0.1 * len(binned) - 0.03 if launched else 0, 1)
    plot = Plot(f"The distribution of {entry.title.lower()}", across, up)
    for row, (style, (case, histogram)) in enumerate(binned.items()):
        for (left, right), count in zip(pairwise(histogram.edges), histogram.counts, strict=True):
            last = right == histogram.edges[-1]
            reach = f"{quantity(left, entry.unit)} or more" if last else span(left, right, entry.unit)
            if count:
                tip = f"{reach}\n{count_of(count, 'sample')}"
                plot.box((left, right), (0, count / max(histogram.counts)), f"bin.{style}", tip)
        if launched:
            top = -0.03 - 0.1 * row
            plot.segments((((each.median, top), (each.median, top - 0.07)) for each in case.timeline), style)
    if len(drawn) == 1:
        [metric] = (case.metrics[entry.name] for case in drawn.values())
        plot.upright(metric.value, f"{metric.statistic or 'median'} {quantity(metric.value, entry.unit)}", "ink")
    caption = [
        "The marks below are the medians of launches. " if launched else None,
        "The last bar holds all slower samples too.",
    ]
    return Card("Distribution", Chart(plot, keys or [Key(next(iter(drawn)), "samples")], caption))
