"""The page of `history`: each case's trends, with their steps and the commit of each point."""

from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import change, count_of, quantity, span
from fairlap.render.history import about_line, about_point, about_step, without_steps
from fairlap.render.html.answer import callout, warnings
from fairlap.render.html.markup import (
    Cells,
    Figure,
    Page,
    Part,
    Section,
    badge,
    card,
    columns,
    dim,
    folded,
    join,
    note,
    table,
    tag,
    term,
    tone,
)
from fairlap.render.html.plot import Axis, Plot, axis
from fairlap.trends.analysis import HistoryReport, Line, Point, Trend

_OPEN_LINES = 4
_MARKED = 120  # Up to this many runs, each has its interval and a tip.
_STEPS = 5


def history_page(report: HistoryReport) -> Page:
    if len(report.lines) <= _OPEN_LINES:
        sections = [Section(line.label, _line(line), about_line(line)) for line in report.lines]
    else:
        folds = [
            folded(join([tag("b", line.label), _last_step(line), dim(about_line(line))]), *_line(line))
            for line in report.lines
        ]
        sections = [Section("Cases", [card(None, _overview(report))]), Section("Trends", folds)]
    runs = len({point.record for line in report.lines for trend in line.trends for point in trend.points})
    about = f"{count_of(len(report.lines), 'case')} in {count_of(runs, 'record')}"
    return Page("History", _answer(report), about, [warnings(report.warnings)], sections)


def _answer(report: HistoryReport) -> str:
    steps = [(line, trend, step) for line in report.lines for trend in line.trends for step in trend.steps]
    if not steps:
        return without_steps(max((line.trends[0] for line in report.lines), key=lambda trend: len(trend.points)))
    line, trend, step = max(steps, key=lambda found: found[1].points[found[2].point].created)
    latest = f"The latest of {len(steps):,} steps is in" if len(steps) > 1 else "One step, in"
    return f"{latest} {line.label}: {about_step(trend, step)}."


def _last_step(line: Line) -> Part:
    steps = [(trend, step) for trend in line.trends for step in trend.steps]
    if not steps:
        return None
    trend, step = max(steps, key=lambda found: found[0].points[found[1].point].created)
    return badge(step.verdict, f"{CATALOG[trend.metric].title.lower()} {change(step.ratio)}")


def _overview(report: HistoryReport) -> Part:
    def row(line: Line) -> Cells:
        latest = {trend.metric: trend.points[-1] for trend in line.trends}
        runs = len(line.trends[0].points)
        figures = (_figure(latest.get(name), name) for name in names)
        name = tag("span.name", line.label, " ", dim(about_line(line)))
        return [name, _last_step(line), Figure(f"{runs:,}", runs), *figures]

    names = list(dict.fromkeys(trend.metric for line in report.lines for trend in line.trends))
    headers = ["Case", term("step", "Latest step"), "Runs", *map(term, names)]
    return table(headers, map(row, report.lines), sortable=True, search="cases", first=30)


def _line(line: Line) -> list[Part]:
    steps = [
        callout(
            tone(step.verdict), term("step", f"Step, {step.verdict}" if step.verdict else None), about_step(trend, step)
        )
        for trend in line.trends
        for step in trend.steps[-_STEPS:]
    ]
    charts = [card(join([term(t.metric), dim(_latest(t))], " "), _chart(t), _noise(t)) for t in line.trends]
    return [*steps, columns(*charts), card("Runs", _runs(line))]


def _latest(trend: Trend) -> str:
    return f"latest {quantity(trend.points[-1].value, trend.unit)}"


def _noise(trend: Trend) -> Part:
    return note(term("run_noise"), f": {trend.run_noise:.1%}") if trend.run_noise else None


def _chart(trend: Trend) -> Part:
    """Runs are evenly spaced. The axis spans at least 10%, so that a steady case looks steady."""
    points, count = trend.points, len(trend.points)
    marked = dict(enumerate(points)) if count <= _MARKED else {s.point: points[s.point] for s in trend.steps}
    values = [point.value for point in points] + [x for p in marked.values() for x in (p.low, p.high) if x is not None]
    middle = (min(values) + max(values)) / 2
    form = "%b %d" if (points[-1].created - points[0].created).days else "%H:%M"
    ticks = {float(place): f"{points[place].created:{form}}" for place in (0, count // 2, count - 1)}
    across = Axis(-0.5, count - 0.5, ticks, f"{count_of(count, 'run')}, in order")
    up = axis([*values, middle * 0.95, middle * 1.05], trend.unit)
    plot = Plot(f"{CATALOG[trend.metric].title} over time", across, up, height=170)
    plot.segments((((x, p.low), (x, p.high)) for x, p in marked.items() if p.low and p.high), "faint.c0")
    plot.line(((place, point.value) for place, point in enumerate(points)), "c0")
    for step in trend.steps[-_STEPS:]:
        plot.upright(step.point - 0.5, change(step.ratio), tone(step.verdict))
    for place, point in marked.items():
        bounds = f" ({span(point.low, point.high, trend.unit)})" if point.low and point.high else ""
        plot.dot(place, point.value, "c0", f"{quantity(point.value, trend.unit)}{bounds}\n{about_point(point)}")
    return plot.draw()


def _runs(line: Line) -> Part:
    """Newest first."""
    runs: dict[str, dict[str, Point]] = {}
    for trend in line.trends:
        for point in trend.points:
            runs.setdefault(point.record, {})[trend.metric] = point

    def row(points: dict[str, Point]) -> Cells:
        point = next(iter(points.values()))
        commit = tag("code", point.commit.hash[:12], " with changes" * point.commit.dirty) if point.commit else None
        figures = (_figure(points.get(trend.metric), trend.metric) for trend in line.trends)
        return [f"{point.created:%Y-%m-%d %H:%M}", commit, *figures]

    newest = sorted(runs.values(), key=lambda points: next(iter(points.values())).created, reverse=True)
    headers = ["Time (UTC)", "Commit", *(term(trend.metric) for trend in line.trends)]
    return table(headers, map(row, newest), sortable=True, search="runs", first=5)


def _figure(point: Point | None, name: str) -> Figure:
    return Figure(quantity(point.value, CATALOG[name].unit), point.value) if point else Figure(None)
