"""What a page leads with: the answer in a sentence, the main numbers and the warnings."""

from collections import Counter
from collections.abc import Sequence

from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import change, count_of, number, quantity
from fairlap.render import words
from fairlap.render.html.markup import Part, advised, badge, dim, folded, join, tag, term, tiles
from fairlap.reports import CaseReport, Comparison, Report, Warning
from fairlap.verdicts.conditions import split_leading

_SPEEDS = ("latency", "decode_rate", "generation_rate", "prefill_rate", "time_to_first_token", "traced_latency")
_TILES = 6
_OPEN_WARNINGS = 3


def headline_metric(case: CaseReport) -> str | None:
    return next((name for name in (*_SPEEDS, *case.metrics) if name in case.metrics), None)


def answer(report: Report) -> str:
    pairs = words.pairs(report)
    failed = [case for case in report.cases if case.error]
    sentences = list(dict.fromkeys(f"{CATALOG[each.code].title}." for each in split_leading(report.warnings)[0]))
    if report.gate is not None:
        sentences.append(f"{words.GATE_WORDS[words.gate_result(report)]}.")
    if len(pairs) == 1:
        sentences.append(words.answer(words.leading(pairs[0][2])))
    elif pairs:
        verdicts = Counter(words.verdict_word(words.leading(comparisons)) for _, _, comparisons in pairs)
        counted = ", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.most_common())
        sentences.append(f"Of {count_of(len(pairs), 'comparison')}: {counted}.")
    elif len(report.sweeps) == 1 and len(report.sweeps[0].cases) + len(failed) == len(report.cases):
        sentences.append(words.about_sweep(report.sweeps[0]))
    elif measured := [case for case in report.cases if not case.error]:
        singly = len(measured) == 1 or are_few_profiles(measured)
        sentences += map(_about_one, measured) if singly else [_about_many(measured)]
    if wrong := [case for case in report.cases if words.is_wrong(case)]:
        alone = len(pairs) <= 1 and wrong == report.cases[len(pairs) :]
        sentences.append(words.WRONG if alone else f"The outputs of {_names(wrong)} differ.")
    if failed:
        sentences.append(f"{_names(failed)} could not be measured.")
    return " ".join(sentences) or "There is nothing in this report."


def are_few_profiles(cases: Sequence[CaseReport]) -> bool:
    """As of a language model's prefill and decoding. Each is then part of the answer."""
    return len(cases) <= 2 and all(case.profile for case in cases)


def case_tiles(case: CaseReport) -> Part:
    """Those that have a better and a worse come first."""
    names = [name for name in case.metrics if CATALOG[name].better][:_TILES] or list(case.metrics)[:_TILES]
    metrics = {name: case.metrics[name] for name in names}
    return tiles((term(name), quantity(m.value, m.unit), words.about_metric(m)) for name, m in metrics.items())


def pair_tiles(base: CaseReport, new: CaseReport, comparisons: list[Comparison]) -> Part:
    def tile(each: Comparison) -> tuple[Part, Part, Part]:
        values = " → ".join(
            quantity(side.metrics[each.metric].value, CATALOG[each.metric].unit) for side in (base, new)
        )
        verdict = tag("div", badge(each.verdict, words.verdict_word(each)))
        return term(each.metric), change(each.ratio), join([values, verdict])

    return tiles(map(tile, comparisons[:_TILES]))


def callout(tone: str, title: Part, *parts: Part) -> Part:
    return tag(f"div.callout.{tone}", tag("b", title), " ", join(parts, " "))


def warnings(found: Sequence[Warning], with_cases: bool = True) -> Part:
    shown = [
        callout("doubt", term(each.code), advised(each.code, each.message), dim(each.case if with_cases else None))
        for each in found
    ]
    if len(shown) <= _OPEN_WARNINGS:
        return join(shown)
    kinds = ", ".join(dict.fromkeys(CATALOG[each.code].title for each in found))
    return folded(join([tag("b", count_of(len(shown), "warning")), dim(kinds)]), *shown)


def _about_one(case: CaseReport) -> str:
    shown = {name: quantity(metric.value, metric.unit) for name, metric in case.metrics.items()}
    if "latency" in shown:
        peak = f", with a peak of {shown['peak_memory']}" if "peak_memory" in shown and not case.profile else ""
        mean = " on average" * (case.metrics["latency"].statistic == "mean")
        sentence = f"{case.label} takes {shown['latency']} an inference{mean}{peak}."
    elif "decode_rate" in shown:
        first = f", the first after {shown['time_to_first_token']}" if "time_to_first_token" in shown else ""
        sentence = f"{case.label} writes {number(case.metrics['decode_rate'].value)} tokens a second{first}."
    elif name := headline_metric(case):
        sentence = f"{case.label}: {CATALOG[name].title.lower()} is {shown[name]}."
    else:
        sentence = f"{case.label} has {count_of(len(case.operators), 'traced operator')}."
    if case.profile:
        most = case.profile.by_type[0]
        sentence += f" {most.share:.0%} of its traced time goes to {most.name}."
    return sentence


def _about_many(cases: list[CaseReport]) -> str:
    """Only a range: cases that weren't compared have no verdict."""
    counted = count_of(len(cases), "case")
    [(name, count)] = Counter(map(headline_metric, cases)).most_common(1)
    if not name or count < 2:
        return f"{counted}, with no main number in common."
    values = [case.metrics[name].value for case in cases if name in case.metrics]
    low, high = (quantity(value, CATALOG[name].unit) for value in (min(values), max(values)))
    among = counted if len(values) == len(cases) else f"{len(values):,} of {counted}"
    return f"{CATALOG[name].title} ranges from {low} to {high} over {among}."


def _names(cases: list[CaseReport]) -> str:
    return cases[0].label if len(cases) == 1 else count_of(len(cases), "case")
