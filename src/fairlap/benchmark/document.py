"""The document of a run, a comparison, a profile or an import: which sections it has, and in what order."""

from collections.abc import Iterator

from fairlap.benchmark import answer
from fairlap.benchmark.scenarios import SCENARIOS
from fairlap.benchmark.sections import cases, comparisons, ranking
from fairlap.benchmark.sections.samples import samples_section
from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import count_of
from fairlap.reports import Comparison, Report
from fairlap.scenario import Topic
from fairlap.verdicts.sweep_chart import threads_section
from fairlap.view.document import (
    Badge,
    Blocks,
    Card,
    Document,
    Extra,
    Facts,
    Fold,
    Notice,
    Section,
    Term,
    Text,
    dim,
    joined,
    lines,
    strong,
)
from fairlap.view.words import about_device, metric_text

_RECORDS_NAMED, _CASES_NAMED = 8, 3


def report_document(report: Report, by: str | None = None) -> Document:
    """Returns the report laid out. `by` chooses one table of a profile, and shows the whole of it."""
    topics = [Topic(report, [base, new], found, by) for base, new, found in answer.pairs(report)]
    paired = {case.label for topic in topics for case in topic.sides}
    topics += [Topic(report, [case], (), by) for case in report.cases if case.label not in paired]
    document = Document(
        subject=_subject(report),
        answer=answer.report_answer(report),
        tone=answer.report_tone(report),
        lead=[_ranked(report), Extra(comparisons.gate_reasons(report))],
        warnings=report.warnings,
        sections=_all_sections(report, topics),
        origin=[("Device", about_device(device)) for device in report.devices]
        + [("Record", path) for path in report.records[:_RECORDS_NAMED]],
    )
    if len(topics) == 1:
        [only] = topics
        document.subject, document.about = _name(only), cases.about_sides(only.sides)
        front = Extra(ranking.front_chart(report, report.ranking)) if report.ranking else None
        document.lead = [document.lead, _lead(only), front]
        document.sections = _sections(only, comparisons.gate_section(report))
    return document


def _subject(report: Report) -> str:
    """Returns a title for several cases. A sweep is of one model, and goes by its name."""
    sweeps = {label: sweep.label for sweep in report.sweeps for label in sweep.cases}
    names = {c.label: (c.pacing and c.pacing.sweep) or sweeps.get(c.label, c.label) for c in report.cases}
    bases = dict.fromkeys(names[each.base] for each in report.comparisons)
    others = [name for name in dict.fromkeys(names.values()) if name not in bases]
    if len(bases) > 1 or not others:
        return count_of(len(report.cases), "case")
    listed = ", ".join(others) if len(others) <= _CASES_NAMED else count_of(len(others), "case")
    return " against ".join([listed, *bases])


def _ranked(report: Report) -> Iterator[Blocks]:
    if found := answer.leading_ranking(report):
        yield ranking.ranked_table(report, found)
        yield Extra(ranking.front_chart(report, found))


def _all_sections(report: Report, topics: list[Topic]) -> Iterator[Blocks]:
    """The page opens with overviews. Text has no folds, so there each topic is shown in full instead."""
    yield Extra(comparisons.overview_section(report))
    yield comparisons.gate_section(report)
    yield threads_section(report, concluded=answer.is_one_sweep(report))
    yield (scenario.overview(report) for scenario in SCENARIOS)
    if not answer.leading_ranking(report) and not all(case.pacing for case in report.cases):  # Those have "Rates".
        yield Extra(cases.overview_section(report.cases))
    opened = answer.are_few_profiles(report.cases)
    yield Section("One by one", (Fold(_summary(topic), _folded(topic), opened) for topic in topics))


def _name(topic: Topic) -> str:
    return " against ".join(case.label for case in reversed(topic.sides))


def _summary(topic: Topic) -> Text:
    case = topic.case
    gist: Text = None
    if topic.comparisons:
        scores = answer.of_score(case, topic.comparisons)
        badges: list[Text] = [[Term(each.metric), " ", _verdict(each)] for each in scores]
        lead = answer.leading(topic.comparisons)
        gist = joined([None if CATALOG[lead.metric].score else _verdict(lead), *badges], "  ")
    elif not case.error and (name := answer.headline_metric(case)):
        gist = dim(metric_text(case.metrics[name]))
    return joined([strong(_name(topic)), gist, cases.trouble(case), dim(cases.about_sides(topic.sides))], "  ")


def _verdict(comparison: Comparison) -> Badge:
    return Badge(comparison.verdict, f"{answer.verdict_word(comparison)}, {answer.amount(comparison)}")


def _folded(topic: Topic) -> Iterator[Blocks]:
    yield _lead(topic)
    yield _sections(topic)


def _lead(topic: Topic) -> Iterator[Blocks]:
    case = topic.case
    if case.error:
        yield Notice("bad", "Failed", lines(case.error))
    if topic.comparisons:
        yield Extra(comparisons.pair_tiles(topic))
        yield comparisons.pair_table(topic)
    else:
        yield cases.metric_tiles(case)
    # A language model has one topic for its scores and a later one for its speed, which has the facts.
    twice = topic.comparisons and case.quality and case.quality.reference
    bases = [each.base for each in topic.report.comparisons if each.new == case.label] if twice else []
    if bases and bases[-1] != topic.sides[0].label:
        return
    own = (fact for scenario in SCENARIOS for fact in scenario.facts(case))
    yield Card(None, Facts([*cases.facts(case, with_samples=not topic.comparisons), *own]))


def _sections(topic: Topic, gate: Section | None = None) -> Iterator[Blocks]:
    yield gate
    yield (scenario.sections(topic) for scenario in reversed(SCENARIOS))
    yield Extra(samples_section(topic.sides))
    yield Extra(Section("Details", cases.details(topic.sides)))
