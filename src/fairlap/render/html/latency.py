"""Latency over time and as a distribution, with launches told apart."""

import math
from collections.abc import Sequence
from itertools import pairwise

from fairlap.catalog.units import count_of, quantity, span
from fairlap.render.html.markup import Part, Section, card, colour, columns, join, legend, note, swatch, term
from fairlap.render.html.plot import Axis, Plot, axis
from fairlap.reports import CaseReport, LaunchSamples


def latency_section(sides: Sequence[CaseReport]) -> Section | None:
    name = "latency" if any("latency" in case.metrics for case in sides) else "token_latency"
    drawn = {colour(index): case for index, case in enumerate(sides) if name in case.metrics and _samples(case) > 1}
    if not drawn:
        return None
    keys = [swatch(style, case.label) for style, case in drawn.items()] if len(sides) > 1 else []
    counts = " and ".join(f"{_samples(case):,}" for case in drawn.values())
    charts = columns(_over_time(name, drawn, keys), _distribution(name, drawn, keys), style="uneven")
    return Section("Latency" if name == "latency" else "Token latency", [charts], f"{counts} samples")


def _samples(case: CaseReport) -> int:
    return sum(launch.count for launch in case.timeline)


def _over_time(name: str, drawn: dict[str, CaseReport], keys: Sequence[Part]) -> Part:
    timelines = [case.timeline for case in drawn.values()]
    launches = [launch for timeline in timelines for launch in timeline]
    count, launched = max(map(len, timelines)), launches[0].round is not None
    low = min(x for launch in launches for x in launch.min or launch.points)
    peak = max(x for launch in launches for x in launch.max or launch.points)
    # One spike would flatten all the rest.
    points = sorted(x for launch in launches for x in launch.points)
    usual = max(points[math.ceil(0.98 * (len(points) - 1))], *(launch.median for launch in launches))
    top = min(peak, usual + (usual - low)) if usual > low else peak
    ticks = {index + 0.5: str(index + 1) for index in range(0, count, math.ceil(count / 12))} if launched else {}
    across = Axis(0, count, ticks, "Launch, with its samples in order" if launched else "Samples, in order")
    plot = Plot("Latency over time", across, axis([low, top], "ns"))
    for index in range(count):
        own = [(case, case.timeline[index]) for case in drawn.values() if index < len(case.timeline)]
        lines = [f"{case.label}: " * bool(keys) + _about_launch(launch) for case, launch in own]
        heading = f"Launch {index + 1}" if launched else "All samples"
        plot.box((index, index + 1), None, "band" if index % 2 else "clear", "\n".join([heading, *lines]))
    for style, case in drawn.items():
        _add_launches(plot, case.timeline, style, style if keys else "ink")
    remarks = [
        "A dot is the median of a stretch of samples, and its line is their range."
        * any(launch.min for launch in launches),
        f"Samples over {quantity(plot.y.high, 'ns')} stop at the top; the slowest took {quantity(peak, 'ns')}."
        * (peak > plot.y.high),
    ]
    median = swatch(f"thick.{'plain' if keys else 'ink'}", "median of a launch" if launched else "median")
    return card(join([term(name), " over time"]), legend(*keys, median), plot.draw(), note(join(remarks, " ")))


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


def _about_launch(launch: LaunchSamples) -> str:
    reach = span(min(launch.min or launch.points), max(launch.max or launch.points), "ns")
    return f"median {quantity(launch.median, 'ns')} of {count_of(launch.count, 'sample')}, {reach}"


def _distribution(name: str, drawn: dict[str, CaseReport], keys: Sequence[Part]) -> Part:
    """Each histogram is as tall as the other. Under them, a row for each case marks its launches' medians."""
    binned = {style: (case, case.histogram) for style, case in drawn.items() if case.histogram}
    if not binned:
        return None
    across = axis((edge for _, histogram in binned.values() for edge in histogram.edges), "ns")
    launched = any(len(case.timeline) > 1 for case in drawn.values())
    plot = Plot("The distribution of latency", across, Axis(-0.1 * len(binned) * launched - 0.03 * launched, 1))
    for row, (style, (case, histogram)) in enumerate(binned.items()):
        for edges, count in zip(pairwise(histogram.edges), histogram.counts, strict=True):
            reach = f"{quantity(edges[0], 'ns')} or more" if edges[1] == histogram.edges[-1] else span(*edges, "ns")
            if count:
                tip = f"{reach}\n{count_of(count, 'sample')}"
                plot.box(edges, (0, count / max(histogram.counts)), f"bin.{style}", tip)
        if launched:
            top = -0.03 - 0.1 * row
            plot.segments((((each.median, top), (each.median, top - 0.07)) for each in case.timeline), style)
    if len(drawn) == 1:
        [(case, _)] = binned.values()
        value = case.metrics[name].value
        plot.upright(value, f"{case.metrics[name].statistic or 'median'} {quantity(value, 'ns')}", "ink")
    rug = "The marks below are the medians of launches. " * launched
    own = swatch(next(iter(drawn)), "samples")
    return card(
        "Distribution", legend(*keys or [own]), plot.draw(), note(rug, "The last bar holds the slowest 1% too.")
    )
