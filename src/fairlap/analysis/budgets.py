"""What a suite holds a case to by itself, with or without a baseline: budgets, and the right outputs."""

from collections.abc import Iterator

from fairlap.analysis.outputs import in_words
from fairlap.analysis.report import CaseReport, Check, Metric, Result
from fairlap.catalog import CATALOG
from fairlap.record.observations import Criteria


def judge_case(case: CaseReport, criteria: Criteria) -> Iterator[Check]:
    measured = case.status == "ok"
    for name, limit in criteria.budgets.items():
        result, reason = judge_budget(name, case.metrics.get(name) if measured else None, limit)
        yield Check(check=name, base="budget", new=case.label, result=result, reason=reason)
    gated = criteria.gate is not None and criteria.tolerance != "off"  # The gate checks the outputs already.
    if criteria.expected and measured and not gated:
        found = [
            (each.result, in_words(index, each))
            for index, output in enumerate(case.outputs)
            for each in (output, output.expected)
            if each and each.against == "expected" and each.result in ("fail", "undecided")
        ]
        result, reason = min(found, default=("pass", "Outputs are within the tolerance."))
        yield Check(check="outputs", base="expected", new=case.label, result=result, reason=reason)


def judge_budget(name: str, metric: Metric | None, limit: float) -> tuple[Result, str]:
    """As for a gate, only the whole interval decides."""
    entry = CATALOG[name]
    scale, unit = 1e6, "ms" if entry.unit == "ns" else "MB"
    budget = f"the budget is {limit / scale:,.6g} {unit}"
    if metric is None:
        return "undecided", f"{entry.title} was not measured, and {budget}."
    low, high = (metric.value, metric.value) if name == "file_size" else (metric.low, metric.high)
    if low is None or high is None:
        return "undecided", f"{entry.title} has no interval, and {budget}."
    if high <= limit:
        return "pass", f"{entry.title} is at most {high / scale:,.4g} {unit}, and {budget}."
    if low > limit:
        return "fail", f"{entry.title} is at least {low / scale:,.4g} {unit}, and {budget}."
    return "undecided", f"{entry.title} may be up to {high / scale:,.4g} {unit}, and {budget}. Give more --time."
