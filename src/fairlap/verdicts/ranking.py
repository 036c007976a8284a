"""Cases that ran in the same rounds, from the fastest to the slowest, and the fastest of those that pass."""

from collections.abc import Callable

from fairlap.catalog.index import CATALOG
from fairlap.reports import WORST_FIRST, CaseReport, Check, CheckResult, Place, Ranking, Report
from fairlap.verdicts.summary import main_metric


def rank_cases(
    report: Report, of_baselines: list[Check], is_slower: Callable[[str, str, str], bool], scored_alike: bool
) -> Ranking | None:
    """Returns the ranking, or None where the cases aren't alternatives to each other.

    `of_baselines` are the checks of the baselines' budgets, which the report's gate leaves out.
    `is_slower(metric, first, second)` says whether the rounds show that the second case is slower than the first.
    Scores count only if the cases were `scored_alike`, which language models with unlike tokens are not.
    """
    cases = [case for case in report.cases if case.launches and not case.error]  # A reference is not timed.
    name = main_metric(cases[0]) if len(cases) > 1 else None
    if not name or any(main_metric(case) != name for case in cases) or _differ_in_work(cases):
        return None
    cases.sort(key=lambda case: _cost(case, name))
    scores = {case.quality.score if case.quality else None for case in cases}
    score = scores.pop() if len(scores) == 1 and scored_alike else None
    places = [Place(label=case.label, result=_result(case, report, of_baselines)) for case in cases]
    for place, case in zip(places, cases, strict=True):
        place.front = score is not None and not any(_beats(other, case, (name, score)) for other in cases)
    best, *others = [place.label for place in places if place.result in (None, "pass")] or [""]
    as_good = [label for label in others if not is_slower(name, best, label)]
    return Ranking(metric=name, score=score, places=places, best=best or None, as_good=as_good)


def _differ_in_work(cases: list[CaseReport]) -> bool:
    """One model that is there twice in the same way, as for two lengths of prompt, is nothing to choose between."""
    ways = {(str(case.files), case.threads, str(case.runtime)) for case in cases}
    return len(ways) < len(cases)


def _cost(case: CaseReport, name: str) -> float:
    return case.metrics[name].value * (1 if CATALOG[name].better == "lower" else -1)


def _beats(one: CaseReport, other: CaseReport, names: tuple[str, str]) -> bool:
    gains = [_cost(other, name) - _cost(one, name) for name in names]
    return min(gains) >= 0 and max(gains) > 0


def _result(case: CaseReport, report: Report, of_baselines: list[Check]) -> CheckResult | None:
    """A baseline with no budget passes. Wrong outputs fail with or without a gate."""
    if case.wrong:
        return "fail"
    if report.gate is None:
        return None
    results = (check.result for check in (*report.gate, *of_baselines) if check.new == case.label)
    return min(results, key=WORST_FIRST.index, default="pass")
