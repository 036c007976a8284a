"""The documents of a suite and of its plan. There may be hundreds of cases, so text gives each only a line."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from fairlap.benchmark.answer import amount, leading, pairs, verdict_word
from fairlap.benchmark.document import report_document
from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import count_of
from fairlap.reports import CaseReport, Comparison
from fairlap.suites.analysis import Outcome, SuitePlan, SuiteReport
from fairlap.verdicts.summary import main_metric
from fairlap.view.document import (
    Badge,
    Card,
    Document,
    Extra,
    Figure,
    Notice,
    Section,
    Table,
    Term,
    Text,
    lines,
    named,
    tone_of,
)
from fairlap.view.words import metric_figure

_COUNTED_AS = {
    "pass": "passed",
    "measured": "only measured",
    "fail": "failed",
    "undecided": "undecided",
    "error": "not measured",
}
_WORST_FIRST = ("fail", "error", "undecided", "pass", "measured")


def suite_document(report: SuiteReport) -> Document:
    """Returns a suite's document. What didn't pass comes first, since a CI service may cut a long comment."""
    outcomes = sorted(report.outcomes, key=lambda outcome: _WORST_FIRST.index(outcome.result))
    counts = Counter[str](outcome.result for outcome in outcomes)
    tally = ", ".join(f"{counts[result]:,} {words}" for result, words in _COUNTED_AS.items() if result in counts)
    resumed = sum(outcome.resumed for outcome in outcomes)
    whole = report_document(report)
    # The report of a single case has its main numbers in its lead, and not in a section.
    details = [Section("Figures", whole.lead) if len(outcomes) == 1 else None, whole.sections]
    return replace(
        whole,
        subject="Suite",
        about=f"resumed, with {count_of(resumed, 'case')} measured before an interruption" if resumed else None,
        answer=f"{count_of(len(outcomes), 'case')}: {tally}.",
        tone=tone_of(outcomes[0].result),
        lead=[_reasons(outcome) for outcome in outcomes if outcome.reasons],
        sections=[Section("Outcomes", Card(None, _outcomes_table(report, outcomes))), Extra(details)],
    )


def plan_document(plan: SuitePlan) -> Document:
    """Returns the document of what a suite would measure."""
    rows = (
        [named(case.label), case.baseline, Figure("done" if case.resumed else _duration(case.time), case.time)]
        for case in plan.cases
    )
    answer = f"{count_of(len(plan.cases), 'case')}: about {_duration(plan.time)}, and more for slow models and copying."
    return Document(
        "Suite",
        answer,
        about="dry run",
        sections=Section("Plan", Card(None, Table(["Case", "Baseline", "Time"], rows))),
    )


def _reasons(outcome: Outcome) -> Notice:
    title = _COUNTED_AS[outcome.result].capitalize()
    return Notice(tone_of(outcome.result), title, lines("\n".join(outcome.reasons)), outcome.label)


def _outcomes_table(report: SuiteReport, outcomes: list[Outcome]) -> Table:
    cases = {case.label: case for case in report.cases}
    changes = {new.label: leading(comparisons) for _, new, comparisons in pairs(report)}
    columns = dict(_metric_columns(report))
    rows = (
        [
            Badge(outcome.result),
            named(outcome.label, _place(outcome, cases[outcome.label])),
            *(metric_figure(cases[outcome.label].metrics.get(name)) for name in columns),
            _change(changes.get(outcome.label)),
        ]
        for outcome in outcomes
    )
    return Table([None, "Case", *columns.values(), "Against baseline"], rows, sortable=True, search="cases")


def _metric_columns(report: SuiteReport) -> Iterator[tuple[str, Text]]:
    """Yields the cases' main metrics and the gated ones, with their headers. Text has no room for a second speed."""
    main = {main_metric(case) for case in report.cases}
    main |= {case.quality.score for case in report.cases if case.quality}
    for name, entry in CATALOG.items():
        if name in main or entry.gated:
            yield name, Term(name) if name in main or entry.rank is None else Extra(Term(name))


def _place(outcome: Outcome, case: CaseReport) -> str | None:
    """Returns the device that ran the case, where its label only says what kind was asked for."""
    place = f"{case.device}@{outcome.host}" if outcome.host else case.device
    return None if case.device == "unknown" or place in case.label else f"({place})"


def _change(comparison: Comparison | None) -> Text:
    return Badge(comparison.verdict, f"{amount(comparison)} {verdict_word(comparison)}") if comparison else None


def _duration(ns: int) -> str:
    minutes = ns / 6e10
    if minutes >= 120:
        return f"{minutes / 60:.1f} h"
    return f"{minutes:.0f} min" if minutes >= 2 else f"{ns / 1e9:.3g} s"
