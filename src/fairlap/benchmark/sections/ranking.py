"""The ranked table of cases, and the plot of their scores against their speed."""

from collections.abc import Iterator

from fairlap.benchmark import answer
from fairlap.catalog.index import CATALOG
from fairlap.reports import Metric, Place, Ranking, Report
from fairlap.view.charts import Plot, Remark, axis
from fairlap.view.document import (
    Badge,
    Card,
    Chart,
    Extra,
    Figure,
    Key,
    Styled,
    Table,
    Term,
    Text,
    dim,
    named,
    strong,
    tone_of,
)
from fairlap.view.words import about_metric, metric_figure, metric_text


def ranked_table(report: Report, ranking: Ranking) -> Card:
    """Returns a row for each case, from the fastest. Only the page has room for the changes."""
    cases = {case.label: case for case in report.cases}
    changes = {(each.new, each.metric): each for each in report.comparisons}
    baselines = {each.base for each in report.comparisons} - {each.new for each in report.comparisons}
    held = {name for place in ranking.places for name in cases[place.label].metrics}
    costs = [name for name in CATALOG if CATALOG[name].in_ranking and name in held - {ranking.metric, ranking.score}]

    def change(label: str, name: str | None) -> Text:
        found = changes.get((label, name or ""))
        if not found:
            return None
        return Figure([answer.amount(found), Styled("line", dim(answer.interval(found)))], found.change)

    def row(number: int, place: Place) -> list[Text]:
        case = cases[place.label]
        return [
            Figure(str(number), number),
            named(strong(case.label) if case.label == ranking.best else case.label),
            metric_figure(case.metrics[ranking.metric]),
            change(case.label, ranking.metric),
            *(metric_figure(case.metrics.get(name)) for name in costs),
            metric_figure(case.metrics.get(ranking.score or "")),
            change(case.label, ranking.score),
            dim("baseline") if case.label in baselines and not case.wrong else _badge(place, report),
        ]

    headers: list[Text] = [Extra("Rank"), "Case", Term(ranking.metric), Extra("Change"), *map(Term, costs)]
    headers += [Term(ranking.score) if ranking.score else None, Extra("Change"), None]
    return Card(None, Table(headers, (row(*each) for each in enumerate(ranking.places, 1)), sortable=True))


def front_chart(report: Report, ranking: Ranking) -> Iterator[Card]:
    """Yields the plot where the cases have a score. Each point has its number in the table, and both intervals."""
    if not ranking.score:
        return
    cases = {case.label: case for case in report.cases}
    speed, score = CATALOG[ranking.metric], CATALOG[ranking.score]
    speeds, scores = ([cases[place.label].metrics[entry.name] for place in ranking.places] for entry in (speed, score))
    points = list(zip(ranking.places, speeds, scores, strict=True))
    drops = (each for each in report.comparisons if each.metric == score.name)
    limits = {cases[each.base].metrics[score.name].value + each.limit for each in drops if each.limit is not None}
    across = axis(_extent(speeds), speed.unit, speed.title, pad=0.1)
    up = axis([*_extent(scores), *limits], score.unit, score.title, pad=0.1)
    plot = Plot(f"{score.title} against {speed.title.lower()}", across, up, height=260)
    plot.line(((x.value, y.value) for place, x, y in points if place.front), "c0")
    for limit in limits:
        plot.level(limit, "allowed", "bad")
    legend: list[Text] = []
    for number, (place, x, y) in enumerate(points, 1):
        style = tone_of(place.result) if place.result else "c0"
        if x.low is not None and x.high is not None:
            plot.line([(x.low, y.value), (x.high, y.value)], "grey")
        if y.low is not None and y.high is not None:
            plot.line([(x.value, y.low), (x.value, y.high)], "grey")
        tip = "\n".join([place.label, *(f"{metric_text(each)} ({about_metric(each)})" for each in (x, y))])
        plot.dot(x.value, y.value, style if place.front else f"hollow.{style}", tip)
        plot.marks.append(Remark(str(number), x.value, y.value))
        legend.append(Key(style, f"{number}. {place.label}"))
    caption: Text = [
        "The line joins the ",
        Term("front", "front"),
        ". Hollow points are not on it.",
    ]
    yield Card([Term(ranking.score), " against ", Term(ranking.metric)], Chart(plot, legend, caption))


def _badge(place: Place, report: Report) -> Text:
    return place.result and Badge(place.result, "outputs differ" if report.gate is None else None)


def _extent(metrics: list[Metric]) -> list[float]:
    return [value for each in metrics for value in (each.low, each.value, each.high) if value is not None]
