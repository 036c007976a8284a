"""Scores in a document: what they were taken on, and the classes and samples behind them."""

from collections.abc import Iterator

from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import count_of, percentage, quantity, signed
from fairlap.quality.report import ChangedSample, QualityReport, ScoreChange
from fairlap.reports import CaseReport
from fairlap.scenario import Topic
from fairlap.view.document import Badge, Blocks, Card, Figure, Section, Table, Term, Text, named
from fairlap.view.words import about_metric

_ROWS = 5


def remarks(case: CaseReport) -> Iterator[str]:
    """Yields a sentence with the case's main score."""
    if quality := case.quality:
        metric = case.metrics[quality.score]
        value = f"{quantity(metric.value, metric.unit)} ({about_metric(metric) or 'no interval'})"
        yield f"{CATALOG[quality.score].title} is {value} on {_samples(quality)}."


def facts(case: CaseReport) -> Iterator[tuple[Text, Text]]:
    """Yields what the case was scored on, and how many of its answers flipped."""
    if quality := case.quality:
        function = f", by {quality.function}()" if quality.function else ""
        yield "Scored on", f"{_samples(quality)} of {quality.source}{function}"
        if (change := quality.change) and change.lost is not None:
            yield Term("flips"), f"{change.lost:,} from right to wrong, and {change.gained:,} from wrong to right"


def sections(topic: Topic) -> Blocks:
    """Returns what changed against the baseline or, for a case by itself, its weakest classes."""
    if not (quality := topic.case.quality):
        return None
    if quality.change and topic.comparisons:
        return _classes_lost(quality.change), _changed_samples(quality.change)
    return Section("Weakest classes", _weakest(quality))


def _samples(quality: QualityReport) -> str:
    return count_of(quality.samples, f"{quality.chunk_tokens}-token chunk" if quality.chunk_tokens else "sample")


def _weakest(quality: QualityReport) -> Card:
    rows: Iterator[list[Text]] = (
        [named(each.name), _count(each.samples), Figure(percentage(each.value), each.value, each.value)]
        for each in quality.weakest
    )
    return Card(None, Table(["Class", "Samples", "Score"], rows, first=_ROWS))


def _classes_lost(change: ScoreChange) -> Section:
    rows: Iterator[list[Text]] = (
        [
            named(each.name),
            _count(each.samples),
            *(Figure(percentage(value), value) for value in (each.base, each.new)),
            Figure(signed(each.new - each.base, "share"), each.new - each.base),
        ]
        for each in change.classes
    )
    table = Table(["Class", "Samples", "Base", "New", "Change"], rows, first=_ROWS)
    return Section("Classes that lost most", Card(None, table))


def _changed_samples(change: ScoreChange) -> Section:
    def how(sample: ChangedSample) -> Text:
        if change.lost is None:
            return Figure(signed(sample.difference, ""), sample.difference)
        return Badge("worse", "now wrong") if sample.difference > 0 else Badge("better", "now right")

    rows = ([named(each.name), how(each)] for each in change.changed)
    headers = ["Sample", "Change in error" if change.lost is None else "Answer"]
    whole = change.lost is not None and len(change.changed) == change.lost + (change.gained or 0)
    title = "Samples that changed" if whole else f"{len(change.changed):,} of the samples that changed"
    return Section(title, Card(None, Table(headers, rows, first=_ROWS)))


def _count(samples: int) -> Figure:
    return Figure(f"{samples:,}", samples)
