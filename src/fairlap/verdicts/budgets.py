"""Limits that a case is held to by itself, with or without a baseline."""

from collections.abc import Iterator

from fairlap.catalog.entry import Entry
from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import quantity_beside
from fairlap.record.observations import Criteria
from fairlap.reports import CaseReport, Check, CheckResult, Metric
from fairlap.stats.intervals import samples_needed


def check_budgets(case: CaseReport, criteria: Criteria) -> Iterator[Check]:
    """Yields a check for each budget, and notes the budget on its metric."""
    for name, limit in criteria.budgets.items():
        metric = case.metrics.get(name) if case.status == "ok" else None
        if metric:
            metric.budget = limit
        result, reason = judge_budget(CATALOG[name], metric, limit)
        yield Check(check=name, base="budget", new=case.label, result=result, reason=reason)


def judge_budget(entry: Entry, metric: Metric | None, limit: float) -> tuple[CheckResult, str]:
    """Returns the result and its reason. As for a gate, only the whole interval decides."""
    budget = f"and the budget is {quantity_beside(limit, limit, entry.unit)}."

    def sentence(verb: str, value: float) -> str:
        return f"{entry.title} {verb} {quantity_beside(value, limit, entry.unit)}, {budget}"

    if metric is None:
        needs = f" It takes {samples_needed(entry.tail.quantile)} samples." if entry.tail else ""
        return "undecided", f"{entry.title} was not measured, {budget}{needs}"
    low, high = (metric.value, metric.value) if entry.exact else (metric.low, metric.high)
    if low is None or high is None:
        return "undecided", f"{entry.title} has no interval, {budget}"
    floor = entry.better == "higher"
    if low >= limit if floor else high <= limit:
        return "pass", sentence("is at least", low) if floor else sentence("is at most", high)
    if high < limit if floor else low > limit:
        return "fail", sentence("is at most", high) if floor else sentence("is at least", low)
    doubt = sentence("may be as low as", low) if floor else sentence("may be up to", high)
    return "undecided", f"{doubt} Give more {'samples' if entry.score else '--time'}."
