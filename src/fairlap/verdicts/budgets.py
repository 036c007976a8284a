"""What a suite holds a case to by itself, with or without a baseline: budgets, and the right outputs."""

from collections.abc import Iterator

from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import beside
from fairlap.outputs.judging import in_words, outputs_compared
from fairlap.record.observations import Criteria
from fairlap.reports import WORST_FIRST, CaseReport, Check, Metric, Result, with_expected


def judge_case(case: CaseReport, criteria: Criteria) -> Iterator[Check]:
    measured = case.status == "ok"
    for name, limit in criteria.budgets.items():
        result, reason = judge_budget(name, case.metrics.get(name) if measured else None, limit)
        yield Check(check=name, base="budget", new=case.label, result=result, reason=reason)
    compared = outputs_compared(case)
    # Against a baseline, a gate checks the outputs already.
    if criteria.expected and measured and criteria.tolerance != "off" and not (compared and criteria.gate is not None):
        found = [
            (each.result, in_words(index, each) if each.result != "pass" else "Outputs are within the tolerance.")
            for index, each in with_expected(case.outputs)
            if each.result
        ]
        unchecked: tuple[Result, str] = "undecided", "Its outputs could not be compared with the right ones."
        result, reason = min(found, key=lambda each: WORST_FIRST.index(each[0]), default=unchecked)
        base = case.outputs[0].against if compared else None
        yield Check(check="outputs", base=base or "expected", new=case.label, result=result, reason=reason)


def judge_budget(name: str, metric: Metric | None, limit: float) -> tuple[Result, str]:
    """As for a gate, only the whole interval decides."""
    entry = CATALOG[name]
    unit = "ms" if entry.unit == "ns" else "MB"
    budget = f"the budget is {beside(limit / 1e6, limit / 1e6)} {unit}"

    def beside_budget(value: float) -> str:
        return f"{beside(value / 1e6, limit / 1e6, 4)} {unit}, and {budget}."

    if metric is None:
        return "undecided", f"{entry.title} was not measured, and {budget}."
    low, high = (metric.value, metric.value) if name == "file_size" else (metric.low, metric.high)
    if low is None or high is None:
        return "undecided", f"{entry.title} has no interval, and {budget}."
    if high <= limit:
        return "pass", f"{entry.title} is at most {beside_budget(high)}"
    if low > limit:
        return "fail", f"{entry.title} is at least {beside_budget(low)}"
    return "undecided", f"{entry.title} may be up to {beside_budget(high)} Give more --time."
