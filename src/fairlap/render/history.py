"""What `history` shows, and its JSON for github-action-benchmark."""

from typing import Any

import msgspec
from rich.console import Group, RenderableType
from rich.text import Text

from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import change, count_of, quantity, span
from fairlap.render.terminal import STYLES, render_warnings, spaced
from fairlap.render.text import cell, indented, sparkline, table
from fairlap.render.words import about_device
from fairlap.trends.analysis import HistoryReport, Line, Point, Step, Trend, lasting_device
from fairlap.trends.steps import RUNS_FOR_NOISE

_SPARK_POINTS = 24
_LISTED_POINTS = 5


def render_history(report: HistoryReport) -> RenderableType:
    warnings = [Group(*render_warnings(report.warnings))] if report.warnings else []
    return spaced([*map(_line, report.lines), *warnings])


def about_line(line: Line) -> str:
    facts = [line.method, line.shapes, line.threads and count_of(line.threads, "thread"), line.runtime]
    facts += [f"{name}={value}" for name, value in line.settings.items()][:4]
    return ", ".join(fact for fact in [*facts, line.device and about_device(line.device)] if fact)


def about_point(point: Point) -> str:
    commit = f" {point.commit.hash[:8]}{'+' * point.commit.dirty}" if point.commit else ""
    return f"{point.created:%Y-%m-%d %H:%M}{commit}"


def about_step(trend: Trend, step: Step) -> str:
    cause = f"; the {' and '.join(step.changed)} changed" if step.changed else ""
    alone = "; one run so far" if step.point == len(trend.points) - 1 else ""
    return (
        f"{CATALOG[trend.metric].title} {change(step.ratio)} at {about_point(trend.points[step.point])}{cause}{alone}"
    )


def without_steps(trend: Trend) -> str:
    known = len(trend.points) >= RUNS_FOR_NOISE
    return "No step beyond the noise between runs." if known else "Too few runs to know the noise between them."


def _line(line: Line) -> Group:
    cut = any(len(trend.points) > _SPARK_POINTS for trend in line.trends)
    trends = table("", "latest", f"last {_SPARK_POINTS} runs" if cut else "trend", "range", right=[1])
    for trend in line.trends:
        values = [point.value for point in trend.points[-_SPARK_POINTS:]]
        low, high = min(values), max(values)
        # At least 10% from bottom to top, so that a steady case looks steady.
        heights = [1 + 7 * (value - low) / (max(high - low, abs(low) / 10) or 1) for value in values]
        bars = sparkline([*map(round, heights), 8])[:-1]
        title, latest = CATALOG[trend.metric].title, quantity(values[-1], trend.unit)
        trends.add_row(title, latest, cell(bars, "cyan"), span(low, high, trend.unit) if low < high else "")
    first = line.trends[0]
    points = table("time in UTC", CATALOG[first.metric].title.lower(), "", right=[1])
    for point in first.points[-_LISTED_POINTS:]:
        bounds = span(point.low, point.high, first.unit) if point.low is not None and point.high is not None else ""
        points.add_row(cell(about_point(point), "dim"), quantity(point.value, first.unit), cell(bounds, "dim"))
    steps = [
        indented(cell(f"Step: {about_step(trend, step)}", STYLES.get(step.verdict or "", "")))
        for trend in line.trends
        for step in trend.steps[-_LISTED_POINTS:]
    ]
    return Group(
        Text.assemble(cell(line.label, "bold"), cell(f"  {count_of(len(first.points), 'run')}", "dim")),
        indented(cell(about_line(line), "dim")),
        indented(trends),
        "",
        indented(points),
        *(steps or [indented(without_steps(first))]),
    )


def render_action_benchmark(report: HistoryReport) -> bytes:
    """Returns each trend's latest point as `customSmallerIsBetter`, in which a rate is the time for one token."""
    latest: dict[str, tuple[Line, Trend]] = {}
    for line in report.lines:
        for trend in line.trends:
            name = f"{_lasting_name(line)} {trend.metric}"
            # Lines that differ only in their machine's CPU share a name, and the newest speaks for them.
            if name not in latest or latest[name][1].points[-1].created < trend.points[-1].created:
                latest[name] = line, trend
    entries = [entry for name, (line, trend) in latest.items() if (entry := _entry(name, line, trend))]
    return msgspec.json.format(msgspec.json.encode(entries)) + b"\n"


def _lasting_name(line: Line) -> str:
    """The action knows a benchmark by its name alone, so this holds every setting, and nothing of other lines."""
    facts = [line.method, line.shapes, line.threads and count_of(line.threads, "thread"), line.runtime, line.runner]
    facts += [f"{name}={value}" for name, value in sorted(line.settings.items())]
    return f"{line.name} ({', '.join(fact for fact in [*facts, lasting_device(line.device)] if fact)})"


def _entry(name: str, line: Line, trend: Trend) -> dict[str, Any] | None:
    point, rate = trend.points[-1], trend.unit == "1/s"
    if rate and point.value <= 0:
        return None
    value = 1e9 / point.value if rate else point.value
    extra = about_point(point) + (f" on {about_device(line.device)}" if line.device else "")
    entry = {"name": name, "unit": "ns/token" if rate else trend.unit, "value": value, "extra": extra}
    if point.low and point.high and point.value:
        entry["range"] = f"± {(point.high - point.low) / 2 / point.value * value:.0f}"
    return entry
