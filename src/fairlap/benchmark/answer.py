"""The answer to a command's question, in a sentence or two."""

from collections import Counter
from collections.abc import Sequence

from fairlap.benchmark.scenarios import SCENARIOS
from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import change, count_of, number, quantity, signed
from fairlap.reports import WORST_FIRST, CaseReport, CheckResult, Comparison, Report
from fairlap.verdicts.summary import first_ranked, main_metric
from fairlap.view.document import Tone, tone_of

GATE_WORDS = {"pass": "Gate passed", "fail": "Gate failed", "undecided": "Gate undecided"}


def pairs(report: Report) -> list[tuple[CaseReport, CaseReport, list[Comparison]]]:
    """Returns each baseline with a case that is compared with it, and their comparisons."""
    cases = {case.label: case for case in report.cases}
    grouped: dict[tuple[str, str], list[Comparison]] = {}
    for comparison in report.comparisons:
        grouped.setdefault((comparison.base, comparison.new), []).append(comparison)
    return [(cases[base], cases[new], comparisons) for (base, new), comparisons in grouped.items()]


def leading(comparisons: Sequence[Comparison]) -> Comparison:
    """Returns the comparison that a pair is judged by."""
    by_metric = {comparison.metric: comparison for comparison in comparisons}
    return by_metric.get(first_ranked(by_metric) or "", comparisons[0])


def headline_metric(case: CaseReport) -> str | None:
    """Returns the case's main metric or, where it has none, its first."""
    return main_metric(case) or next(iter(case.metrics), None)


def gate_result(report: Report) -> CheckResult:
    """Returns the worst result among the gate's checks."""
    return min((check.result for check in report.gate or []), key=WORST_FIRST.index, default="pass")


def verdict_word(comparison: Comparison) -> str:
    """Returns the verdict in the metric's own words, such as "faster"."""
    if comparison.resolution:
        return f"within {quantity(comparison.resolution, CATALOG[comparison.metric].unit, 1)}"
    words = CATALOG[comparison.metric].words
    own = {"better": words.better, "worse": words.worse} if words else {}
    return own.get(comparison.verdict or "", comparison.verdict or "no verdict")


def amount(comparison: Comparison, value: float | None = None) -> str:
    """Returns the comparison's change as text, or that of one end of its interval."""
    value = comparison.change if value is None else value
    return change(value) if comparison.difference is None else signed(value, CATALOG[comparison.metric].unit)


def interval(comparison: Comparison) -> str:
    """Returns the interval of the change, or nothing where it has none or is exact."""
    if comparison.low is None or comparison.high is None or CATALOG[comparison.metric].exact:
        return ""
    return f"{amount(comparison, comparison.low)} to {amount(comparison, comparison.high)}"


def time_option(comparison: Comparison) -> str:
    """Returns the option that would decide an unclear comparison."""
    return f"--time {max(1, float(f'{(comparison.time_to_decide or 0) / 1e9:.2g}')):.0f}"


def about_pair(new: CaseReport, comparisons: Sequence[Comparison]) -> str:
    """Returns a pair's answer. A faster model that is wrong must not read as good news."""
    return _about_change(leading(comparisons)) + (" Its outputs differ." if new.wrong else "")


def report_answer(report: Report) -> str:
    """Returns the answer that a report leads with."""
    found, failed = pairs(report), [case for case in report.cases if case.error]
    sentences = [f"{GATE_WORDS[gate_result(report)]}."] if report.gate is not None else []
    if len(found) == 1:
        sentences.append(about_pair(*found[0][1:]))
    elif found:
        verdicts = Counter(verdict_word(leading(comparisons)) for _, _, comparisons in found)
        counted = ", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.most_common())
        sentences.append(f"Of {count_of(len(found), 'comparison')}: {counted}.")
    elif is_one_sweep(report):
        sentences.append(str(report.sweeps[0]))
    elif measured := [case for case in report.cases if not case.error]:
        singly = len(measured) == 1 or are_few_profiles(measured)
        sentences += map(_about_one, measured) if singly else [_about_many(measured)]
    if wrong := [case for case in report.cases if case.wrong and not (len(found) == 1 and case is found[0][1])]:
        sentences.append("Its outputs differ." if len(report.cases) == 1 else f"The outputs of {_names(wrong)} differ.")
    if failed:
        sentences.append(f"{_names(failed)} could not be measured.")
    return " ".join(sentences) or "There is nothing in this report."


def report_tone(report: Report) -> Tone:
    """Returns whether the answer is good news. Only a gate or a lone pair has an opinion."""
    if any(case.error or case.wrong for case in report.cases):
        return "bad"
    if report.gate is not None:
        return tone_of(gate_result(report))
    return tone_of(leading(report.comparisons).verdict) if len(pairs(report)) == 1 else "plain"


def is_one_sweep(report: Report) -> bool:
    """Returns whether every case that was measured is part of one sweep over threads."""
    return [len(sweep.cases) for sweep in report.sweeps] == [sum(not case.error for case in report.cases)]


def are_few_profiles(cases: Sequence[CaseReport]) -> bool:
    """Returns whether each case is part of the answer, as a language model's prefill and decoding are."""
    return len(cases) <= 2 and all(case.profile for case in cases)


def _about_change(comparison: Comparison) -> str:
    entry = CATALOG[comparison.metric]
    moved = f"{entry.title.lower()} {amount(comparison)}"
    noun = entry.words.noun if entry.words else entry.title.lower()
    if entry.exact:
        return f"Only the {noun} can be compared: {moved}."
    match comparison.verdict:
        case "better" | "worse":
            return f"{verdict_word(comparison).capitalize()}: {moved} ({interval(comparison)})."
        case "same":
            return f"The same {noun}: {moved} ({interval(comparison)})."
        case "unclear":
            more = f" About {time_option(comparison)} would decide it." if comparison.time_to_decide else ""
            return f"Unclear: {entry.title.lower()} changed by anything from {interval(comparison)}.{more}"
    return f"No verdict: {moved}, with no interval."


def _about_one(case: CaseReport) -> str:
    shown = {name: quantity(metric.value, metric.unit) for name, metric in case.metrics.items()}
    remarks = [remark for scenario in SCENARIOS for remark in scenario.remarks(case)]
    if not (name := headline_metric(case)):
        return " ".join([f"{case.label} has {count_of(len(case.operators), 'traced operator')}.", *remarks])
    entry = CATALOG[name]
    headline = entry.headline.format(shown[name], number=number(case.metrics[name].value))
    sentence = f" {headline}" if headline else f": {entry.title.lower()} is {shown[name]}"
    if case.metrics[name].statistic == "mean":
        sentence += " on average"
    asides = [f", {CATALOG[each].aside.format(value)}" for each, value in shown.items() if CATALOG[each].aside]
    return " ".join(
        [f"{case.label}{sentence}{asides[0] if asides and entry.headline and not remarks else ''}.", *remarks]
    )


def _about_many(cases: list[CaseReport]) -> str:
    """This gives only a range, since cases that weren't compared have no verdict."""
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
