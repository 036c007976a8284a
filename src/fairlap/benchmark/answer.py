"""The answer to a command's question, in a sentence or two."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile

from fairlap.benchmark.scenarios import SCENARIOS
from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import apart_from, change, count_of, number, quantity, signed
from fairlap.reports import WORST_FIRST, CaseReport, CheckResult, Comparison, Ranking, Report
from fairlap.verdicts.summary import first_ranked, main_metric
from fairlap.view.document import Tone, tone_of
from fairlap.view.words import metric_text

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


def of_score(new: CaseReport, comparisons: Sequence[Comparison]) -> list[Comparison]:
    """Returns the comparison of the case's main score, if it has one."""
    return [each for each in comparisons if new.quality and (each.new, each.metric) == (new.label, new.quality.score)]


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
    """Returns the comparison's change as text, or that of one end of its interval.

    Neither is rounded onto a bound that the gate or the verdict turns on.
    """
    unit = CATALOG[comparison.metric].unit
    write = change if comparison.difference is None else lambda x, digits: signed(x, unit, digits)
    bounds = [comparison.limit]
    if value is not None and comparison.verdict in ("better", "worse", "unclear"):
        none, margin = float(comparison.difference is None), comparison.margin or 0
        bounds += [none - margin, none + margin] if comparison.verdict == "unclear" else [none]
    return max((apart_from(bound, comparison.change if value is None else value, write) for bound in bounds), key=len)


def interval(comparison: Comparison) -> str:
    """Returns the interval of the change, or nothing where it has none or is exact."""
    if comparison.low is None or comparison.high is None or CATALOG[comparison.metric].exact:
        return ""
    return f"{amount(comparison, comparison.low).removesuffix(' points')} to {amount(comparison, comparison.high)}"


def time_option(comparison: Comparison) -> str:
    """Returns the option that would decide an unclear comparison."""
    return f"--time {max(1, float(f'{(comparison.time_to_decide or 0) / 1e9:.2g}')):.0f}"


def about_pair(new: CaseReport, comparisons: Sequence[Comparison]) -> str:
    """Returns a pair's answer. A faster model that is wrong must not read as good news."""
    sentences = list(map(_about_score, of_score(new, comparisons)))
    if not (sentences and CATALOG[leading(comparisons).metric].score):  # A reference has nothing but scores.
        sentences.append(_about_change(leading(comparisons)))
    return " ".join(sentences) + (" Its outputs differ." if new.wrong else "")


def report_answer(report: Report) -> str:
    """Returns the answer that a report leads with."""
    found, failed = pairs(report), [case for case in report.cases if case.error]
    sentences = [f"{GATE_WORDS[gate_result(report)]}."] if report.gate is not None else []
    conclusions = [sentence for scenario in SCENARIOS for sentence in scenario.conclusions(report)]
    if _is_emulated(report):
        sentences.append("Times here are an emulator's, and no device's.")
    if ranking := leading_ranking(report):
        sentences.append(_about_ranking(report, ranking))
    elif len(found) == 1:
        sentences.append(about_pair(*found[0][1:]))
        if _are_copies(*found[0][:2]):
            sentences.append("The two models are identical files.")
    elif found:
        verdicts = Counter(verdict_word(leading(comparisons)) for _, _, comparisons in found)
        counted = ", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.most_common())
        sentences.append(f"Of {count_of(len(found), 'comparison')}: {counted}.")
        sentences += _largest_changes([leading(comparisons) for _, _, comparisons in found])
    elif is_one_sweep(report):
        sentences.append(str(report.sweeps[0]))
    elif measured := [case for case in report.cases if not case.error]:
        if len(measured) == 1 or are_few_profiles(measured):
            sentences += map(_about_one, measured)
        elif not conclusions:
            sentences.append(_about_many(measured))
    sentences += conclusions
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
    lost = any(CATALOG[each.metric].score and each.verdict in ("worse", "unclear") for each in report.comparisons)
    if _is_emulated(report):
        return "doubt"
    return tone_of(leading(report.comparisons).verdict) if len(pairs(report)) == 1 and not lost else "plain"


def leading_ranking(report: Report) -> Ranking | None:
    """Returns the ranking, unless a lone pair, a sweep or a profile has an answer of its own."""
    own = len(pairs(report)) == 1 or is_one_sweep(report) or are_few_profiles(report.cases)
    return None if own else report.ranking


def is_one_sweep(report: Report) -> bool:
    """Returns whether every case that was measured is part of one sweep over threads."""
    return [len(sweep.cases) for sweep in report.sweeps] == [sum(not case.error for case in report.cases)]


def are_few_profiles(cases: Sequence[CaseReport]) -> bool:
    """Returns whether each case is part of the answer, as a language model's prefill and decoding are."""
    return len(cases) <= 2 and all(case.profile for case in cases)


def _are_copies(base: CaseReport, new: CaseReport) -> bool:
    """A job that builds both sides from the same code by mistake would otherwise pass its gate unnoticed."""
    old_files, new_files = ([f.sha256 for f in c.files if f.role not in ("input", "expected")] for c in (base, new))
    alike = all(getattr(base, name) == getattr(new, name) for name in ("runtime", "device", "threads", "settings"))
    return alike and old_files == new_files and any(file.role == "model" for file in new.files)


def _is_emulated(report: Report) -> bool:
    return any(device.emulator for device in report.devices)


def _about_ranking(report: Report, ranking: Ranking) -> str:
    if not ranking.best:
        return "No case passes."
    best = next(case for case in report.cases if case.label == ranking.best)
    faster = list(takewhile(lambda place: place.label != best.label, ranking.places))
    which = " that passes" if report.gate is not None or faster else ""
    figures = (f"{_noun(name)} {metric_text(best.metrics[name])}" for name in (ranking.metric, ranking.score) if name)
    sentences = [f"The fastest{which} is {best.label}: {', '.join(figures)}."]
    scored = of_score(best, report.comparisons)
    sentences += (_about_score(each) for each in scored if each.limit is None)  # No gate vouches for it.
    if ranking.as_good:
        sentences.append(f"Its speed can't be told from that of {_listed(ranking.as_good)}.")
    if doubtful := [place.label for place in faster if place.result == "undecided"]:
        sentences.append(f"The gate is undecided on {_listed(doubtful)}, which ran faster.")
    return " ".join(sentences)


def _largest_changes(comparisons: Sequence[Comparison]) -> Iterator[str]:
    """Cases that didn't run in the same rounds have no ranking, but each has a verdict against its baseline."""
    if len({each.metric for each in comparisons}) > 1:
        return
    for verdict, noun in (("better", "gain"), ("worse", "loss")):
        if found := [each for each in comparisons if each.verdict == verdict and each.ratio]:
            most = max(found, key=lambda each: abs(math.log(each.change)))
            which = f"The largest {noun}" if len(found) > 1 else f"The {noun}"
            yield f"{which} is in {most.new}: {_noun(most.metric)} {amount(most)}."


def _listed(labels: list[str]) -> str:
    return " and ".join(labels) if len(labels) <= 2 else count_of(len(labels), "other case")


def _noun(name: str) -> str:
    """An abbreviation, such as F1, keeps its capitals."""
    title = CATALOG[name].title
    return title[0].lower() + title[1:] if title[1:2].islower() else title


def _about_score(comparison: Comparison) -> str:
    verdict = {"better": "is better", "worse": "is worse", "same": "is the same"}.get(comparison.verdict or "")
    moved = f"{amount(comparison)} ({interval(comparison) or 'no interval'})"
    return f"{CATALOG[comparison.metric].title} {verdict or 'may have changed'}: {moved}."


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
    shown = {name: metric_text(metric) for name, metric in case.metrics.items()}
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
