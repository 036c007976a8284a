"""The page of a run, a comparison, a profile or an import: which sections it has, and in what order."""

from dataclasses import dataclass

from fairlap.catalog.units import change, count_of, quantity
from fairlap.render import words
from fairlap.render.generation import about_generation
from fairlap.render.html import cases, comparisons
from fairlap.render.html.answer import (
    answer,
    are_few_profiles,
    callout,
    case_tiles,
    headline_metric,
    pair_tiles,
    warnings,
)
from fairlap.render.html.latency import latency_section
from fairlap.render.html.layers import layers_section
from fairlap.render.html.markup import Page, Part, Section, badge, dim, folded, join, nested, note, tag
from fairlap.render.html.memory import memory_section
from fairlap.render.html.profile import changes_section, findings_section, time_section
from fairlap.render.html.sweeps import sweeps_section
from fairlap.render.html.tokens import tokens_section
from fairlap.reports import CaseReport, Comparison, Report
from fairlap.suites.analysis import SuiteReport
from fairlap.verdicts.conditions import split_leading


@dataclass
class _Subject:
    """A case by itself, or a baseline and the case that is compared with it."""

    sides: list[CaseReport]
    ratios: list[Comparison]

    @property
    def name(self) -> str:
        return " against ".join(case.label for case in reversed(self.sides))


def report_page(report: Report) -> Page:
    subjects = [_Subject([base, new], ratios) for base, new, ratios in words.pairs(report)]
    paired = {case.label for subject in subjects for case in subject.sides}
    subjects += [_Subject([case], []) for case in report.cases if case.label not in paired]
    reasons, gate, origin = comparisons.gate_callouts(report), comparisons.gate_section(report), cases.origin(report)
    leading, others = split_leading(report.warnings)
    if len(subjects) == 1:
        [only] = subjects
        lead = [warnings(leading, bool(only.ratios)), reasons, _lead(only), warnings(others, bool(only.ratios))]
        sections = [*_sections(report, only, gate), Section("Details", [*cases.details(only.sides), origin])]
        return Page(only.name, answer(report), words.about_case(only.sides[-1]), lead, sections)
    folds = [
        folded(
            _summary(each),
            _lead(each),
            nested([*_sections(report, each), Section("Details", cases.details(each.sides))]),
            opened=are_few_profiles(report.cases),
        )
        for each in subjects
    ]
    sections = [
        comparisons.overview_section(report),
        gate,
        sweeps_section(report),
        cases.overview_section(report.cases),
        Section("One by one", [*folds, origin]),
    ]
    lead = [warnings(leading), reasons, warnings(others)]
    counted = report.outcomes if isinstance(report, SuiteReport) else report.cases  # A suite counts no baselines.
    return Page(count_of(len(counted), "case"), answer(report), None, lead, sections)


def _lead(subject: _Subject) -> Part:
    if subject.ratios:
        return pair_tiles(subject.sides[0], subject.sides[1], subject.ratios)
    [case] = subject.sides
    failure = case.error and callout("bad", "Failed", tag("pre", case.error))
    return join([failure, case_tiles(case), note(dict(about_generation(case)).get("Memory"))])


def _summary(subject: _Subject) -> Part:
    case = subject.sides[-1]
    gist: Part = None
    if subject.ratios:
        lead = words.leading(subject.ratios)
        gist = badge(lead.verdict, f"{words.verdict_word(lead)}, {change(lead.ratio)}")
    elif name := headline_metric(case):
        gist = dim(quantity(case.metrics[name].value, case.metrics[name].unit))
    return join([tag("b", subject.name), gist, cases.trouble(case)])


def _sections(report: Report, subject: _Subject, gate: Section | None = None) -> list[Section | None]:
    sides, labels = subject.sides, [case.label for case in subject.sides]
    measured = [tokens_section(sides), latency_section(sides), cases.outputs_section(sides[-1])]
    if not subject.ratios:
        return [gate, *_profile(sides[0]), *measured, layers_section(sides[0])]
    profiles = [folded(tag("b", case.label), nested(_profile(case))) for case in sides if case.profile]
    return [
        comparisons.pair_section(report, sides[0], sides[1], subject.ratios),
        gate,
        *measured,
        layers_section(sides[1]),
        *(changes_section(each) for each in report.changes if [each.base, each.new] == labels),
        Section("Profiles", profiles) if profiles else None,
    ]


def _profile(case: CaseReport) -> list[Section | None]:
    if not (profile := case.profile):
        return []
    memory = memory_section(profile.tensor_memory, profile.memory_split) if profile.tensor_memory else None
    return [findings_section(case), time_section(case, profile), memory]
