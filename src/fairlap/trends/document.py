"""The document of `history`: each line's trends, with their steps and the commit of each run."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import change, count_of, quantity, signed, span
from fairlap.trends.analysis import HistoryReport, Line, Point, Step, Trend
from fairlap.trends.steps import RUNS_FOR_NOISE
from fairlap.view import document as doc
from fairlap.view.charts import Axis, Plot, axis
from fairlap.view.document import Badge, Bars, Extra, Figure, Link, Term, Text, code, dim, joined, named, strong
from fairlap.view.result import Rows, Shown, flat
from fairlap.view.words import about_device

_OPEN_LINES = 4  # With more, the page folds each line under an overview.
_LISTED = 5  # This many of the latest runs and steps are shown.
_SPARKLINE_RUNS = 24
_MARKED_RUNS = 120  # Up to this many runs, each has its interval and a tip in the chart.
_NAMED_SETTINGS = 4


class HistoryResult(Shown, HistoryReport):
    def document(self) -> doc.Document:
        records = {point.record for line in self.lines for trend in line.trends for point in trend.points}
        about = f"{count_of(len(self.lines), 'case')} in {count_of(len(records), 'record')}"
        return doc.Document(
            "History", _answer(self.lines), about, warnings=self.warnings, sections=_sections(self.lines)
        )

    def tables(self) -> dict[str, Rows]:
        points = [
            {**flat(line), "metric": trend.metric, **flat(point), "commit": point.commit and point.commit.hash}
            for line in self.lines
            for trend in line.trends
            for point in trend.points
        ]
        return {"points": points}


class _PlacedStep(NamedTuple):
    line: Line
    trend: Trend
    step: Step


def about_point(point: Point) -> str:
    """Returns a run's time and its commit, which ends in + if the checkout had changes."""
    commit = f" {point.commit.hash[:8]}{'+' if point.commit.dirty else ''}" if point.commit else ""
    return f"{point.created:%Y-%m-%d %H:%M}{commit}"


def _answer(lines: Sequence[Line]) -> str:
    if not (steps := _newest_steps(lines)):
        return _without_steps(max((line.trends[0] for line in lines), key=lambda trend: len(trend.points)))
    line, trend, step = steps[0]
    latest = f"The latest of {len(steps):,} steps is in" if len(steps) > 1 else "One step, in"
    return f"{latest} {line.label}: {_about_step(trend, step)}."


def _sections(lines: Sequence[Line]) -> doc.Blocks:
    if len(lines) <= _OPEN_LINES:
        return [doc.Section(line.label, _line_blocks(line), _about_line(line)) for line in lines]
    anchors = [f"line-{place}" for place in range(len(lines))]
    folds = [
        doc.Fold(
            joined([strong(line.label), _latest_step(line).text, dim(_about_line(line))], "  "),
            _line_blocks(line),
            anchor=anchor,
        )
        for line, anchor in zip(lines, anchors, strict=True)
    ]
    return [Extra(doc.Section("Cases", doc.Card(None, _overview(lines, anchors)))), doc.Section("Trends", folds)]


def _overview(lines: Sequence[Line], anchors: Sequence[str]) -> doc.Table:
    metrics = list(dict.fromkeys(trend.metric for line in lines for trend in line.trends))

    def row(line: Line, anchor: str) -> Sequence[Text]:
        latest = {trend.metric: _figure(trend, trend.points[-1]) for trend in line.trends}
        runs = len(line.trends[0].points)
        name = named(Link(anchor, line.label), _about_line(line))
        return [name, _latest_step(line), Figure(f"{runs:,}", runs), *map(latest.get, metrics)]

    headers: list[Text] = ["Case", Term("step", "Latest step"), "Runs", *map(Term, metrics)]
    return doc.Table(headers, map(row, lines, anchors), sortable=True, search="cases")


def _line_blocks(line: Line) -> Iterator[doc.Blocks]:
    for trend in line.trends:
        for step in trend.steps[-_LISTED:]:
            words = CATALOG[trend.metric].words
            verdict = getattr(words, step.verdict or "", step.verdict)
            title = Term("step", f"Step, {verdict}" if verdict else None)
            yield doc.Notice(doc.tone_of(step.verdict), title, _about_step(trend, step))
    steady = None if any(trend.steps for trend in line.trends) else doc.note(_without_steps(line.trends[0]))
    yield Extra(doc.Columns(doc.Card(Term(trend.metric), doc.Chart(_plot(trend))) for trend in line.trends))
    yield doc.Card(None, [_trends_table(line), steady, _runs_table(line)])


def _trends_table(line: Line) -> doc.Table:
    def row(trend: Trend) -> Sequence[Text]:
        values = [point.value for point in trend.points[-_SPARKLINE_RUNS:]]
        low, high = min(values), max(values)
        # The bars span at least 10%, so that a steady case looks steady.
        room = max(high - low, abs(low) / 10) or 1
        bars = Bars([round(8 - 7 * (high - value) / room) for value in values])
        noise_unit = trend.unit if CATALOG[trend.metric].compared_by == "difference" else "share"
        noise = trend.run_noise and quantity(trend.run_noise, noise_unit)
        extent = span(low, high, trend.unit) if low < high else None
        return [Term(trend.metric), _figure(trend, trend.points[-1]), bars, extent, Figure(noise or None)]

    cut = any(len(trend.points) > _SPARKLINE_RUNS for trend in line.trends)
    headers: list[Text] = [None, "Latest", f"Last {_SPARKLINE_RUNS} runs" if cut else "Trend", "Range"]
    return doc.Table([*headers, Extra(Term("run_noise", "Noise"))], map(row, line.trends))


def _runs_table(line: Line) -> doc.Table:
    """Returns the runs, newest first. Text has room only for the first metric."""
    first, *others = line.trends
    runs = {point.record: point for trend in line.trends for point in trend.points}
    by_record = {trend.metric: {point.record: point for point in trend.points} for trend in line.trends}

    def row(run: Point) -> Sequence[Text]:
        points = [by_record[trend.metric].get(run.record) for trend in line.trends]
        leading, *rest = map(_figure, line.trends, points)
        time = Figure(f"{run.created:%Y-%m-%d %H:%M}", run.created.timestamp())
        commit: Text = (
            [code(run.commit.hash[:8]), " with changes" if run.commit.dirty else None] if run.commit else None
        )
        ends = points[0].interval if points[0] else None
        interval = Figure(dim(span(*ends, first.unit)), ends[1] - ends[0]) if ends else None
        return [time, commit, leading, interval, *rest]

    headers: list[Text] = ["Time (UTC)", "Commit", Term(first.metric), Term("interval")]
    headers += (Extra(Term(trend.metric)) for trend in others)
    newest_first = sorted(runs.values(), key=lambda run: run.created, reverse=True)
    return doc.Table(headers, map(row, newest_first), _LISTED, sortable=True, search="runs")


def _plot(trend: Trend) -> Plot:
    """Returns the runs evenly spaced, on an axis that spans at least 10% so that a steady case looks steady."""
    points, count = trend.points, len(trend.points)
    marked = range(count) if count <= _MARKED_RUNS else [step.point for step in trend.steps]
    intervals = {place: ends for place in marked if (ends := points[place].interval)}
    values = [point.value for point in points] + [end for ends in intervals.values() for end in ends]
    middle = (min(values) + max(values)) / 2
    form = "%b %d" if (points[-1].created - points[0].created).days else "%H:%M"
    ticks = {float(place): f"{points[place].created:{form}}" for place in (0, count // 2, count - 1)}
    across = Axis(-0.5, count - 0.5, ticks, f"{count_of(count, 'run')}, in order")
    up = axis([*values, middle * 0.95, middle * 1.05], trend.unit)
    plot = Plot(f"{CATALOG[trend.metric].title} over time", across, up, height=170)
    plot.segments(([(place, low), (place, high)] for place, (low, high) in intervals.items()), "faint.c0")
    plot.line(((place, point.value) for place, point in enumerate(points)), "c0")
    for step in trend.steps[-_LISTED:]:
        plot.upright(step.point - 0.5, _step_size(trend, step), doc.tone_of(step.verdict))
    for place in marked:
        point = points[place]
        bounds = f" ({span(*point.interval, trend.unit)})" if point.interval else ""
        plot.dot(place, point.value, "c0", f"{quantity(point.value, trend.unit)}{bounds}\n{about_point(point)}")
    return plot


def _newest_steps(lines: Sequence[Line]) -> list[_PlacedStep]:
    """Returns the steps, newest first. Those at one run keep the order of their metrics."""
    steps = [_PlacedStep(line, trend, step) for line in lines for trend in line.trends for step in trend.steps]
    return sorted(steps, key=lambda each: each.trend.points[each.step.point].created, reverse=True)


def _latest_step(line: Line) -> Figure:
    if not (steps := _newest_steps([line])):
        return Figure(None)
    _, trend, step = steps[0]
    badge = Badge(step.verdict, f"{CATALOG[trend.metric].title.lower()} {_step_size(trend, step)}")
    return Figure(badge, step.difference if step.ratio is None else step.ratio - 1)


def _about_line(line: Line) -> str:
    settings = [f"{name}={value}" for name, value in line.settings.items()][:_NAMED_SETTINGS]
    return ", ".join(filter(None, [*line.workload, *settings, about_device(line.device) if line.device else None]))


def _about_step(trend: Trend, step: Step) -> str:
    cause = f"; the {' and '.join(step.changed)} changed" if step.changed else ""
    alone = "; one run so far" if step.point == len(trend.points) - 1 else ""
    place = about_point(trend.points[step.point])
    return f"{CATALOG[trend.metric].title} {_step_size(trend, step)} at {place}{cause}{alone}"


def _step_size(trend: Trend, step: Step) -> str:
    return signed(step.difference or 0, trend.unit) if step.ratio is None else change(step.ratio)


def _without_steps(trend: Trend) -> str:
    if CATALOG[trend.metric].exact:
        return "No step."
    known = len(trend.points) >= RUNS_FOR_NOISE
    return "No step beyond the noise between runs." if known else "Too few runs to know the noise between them."


def _figure(trend: Trend, point: Point | None) -> Figure:
    return Figure(quantity(point.value, trend.unit), point.value) if point else Figure(None)
