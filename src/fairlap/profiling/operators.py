"""A case's operators, each with its time, and the ways to group them."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from msgspec.structs import asdict, replace
from numpy.typing import NDArray

from fairlap.catalog.units import count_of
from fairlap.profiling.findings import findings
from fairlap.profiling.memory import memory_split, tensor_memory
from fairlap.profiling.report import Group, Module, OperatorReport, Portion, Profile, Reason
from fairlap.record.observations import Case
from fairlap.record.store import Record
from fairlap.record.trace import Operator, Trace
from fairlap.reports import CaseReport, Metric, Warning, metric, warning

NOT_DELEGATED = "not delegated"
_MAX_DEPTH = 32  # A module that lies deeper in the tree counts as its ancestor.
_MUCH_LONGER = 1.25
_FEWEST_RUNS = 3  # With this many, the median passes over a cold first run.


@dataclass(frozen=True)
class Times:
    """Each has a row for each run. Another tool's table of means counts as one run."""

    operators: NDArray[np.float64]
    rest: NDArray[np.float64] | None  # None where the whole time of a run isn't known.


def times_of(record: Record, trace: Trace) -> Times:
    """Returns the time of each operator in each run, and the time that none of them explains."""
    if trace.times and trace.totals:
        times, totals = record.array(trace.times).astype(float), record.array(trace.totals)
    else:
        times = np.array([[operator.mean or 0 for operator in trace.operators]], float)
        totals = np.array([trace.mean_total or 0])
    # Operators that run side by side can add up to more than the run.
    return Times(times, np.maximum(totals - times.sum(axis=1), 0) if totals.any() else None)


def type_of(operator: Operator) -> str:
    """Returns the name under which the operator is grouped by type."""
    if operator.conversion:
        return f"{operator.conversion} conversion"
    return operator.op or operator.kernel or operator.name or "unknown"


def backend_of(operator: Operator) -> str:
    """Returns the name under which the operator is grouped by backend."""
    return operator.backend or (NOT_DELEGATED if operator.delegated is False else "unknown")


def with_profile(record: Record, case: Case, report: CaseReport) -> CaseReport:
    """Returns the report with the operators, groups and findings of the case's trace, if it has one."""
    if not (trace := case.trace) or not trace.operators:  # A runtime can fold a whole model into a constant.
        return report
    times = times_of(record, trace)
    q1, medians, q3 = np.quantile(times.operators, [0.25, 0.5, 0.75], axis=0).tolist()
    rest = None if times.rest is None else float(np.median(times.rest))
    if not (total := sum(medians) + (rest or 0)):
        return report

    def portion(time: float) -> Portion:
        return Portion(time=time, share=time / total)

    operators = [_operator(operator, index, medians[index], total) for index, operator in enumerate(trace.operators)]
    if len(times.operators) >= 4:
        for operator in operators:
            operator.q1, operator.q3 = q1[operator.index], q3[operator.index]
    profile = Profile(
        total=total,
        by_type=_groups(operators, type_of),
        by_backend=_groups(operators, backend_of),
        reasons=_reasons(operators),
        tensor_memory=tensor_memory(trace.memory) if trace.memory else None,
        memory_split=memory_split(case, report.metrics.get("peak_memory")),
    )
    if named := [operator for operator in operators if operator.module is not None]:
        profile.modules = _tree([], named)
        profile.unnamed = portion(sum(operator.time for operator in operators if operator.module is None))
        profile.top_level = portion(sum(operator.time for operator in named if not operator.module))
    if any(operator.delegated is not None for operator in operators):
        profile.undelegated = portion(sum(operator.time for operator in operators if operator.delegated is False))
    if trace.calls and profile.undelegated:
        calls = record.array(trace.calls)
        outside, inside = (_call_overhead(calls, times, operators, delegated) for delegated in (False, True))
        profile.undelegated = portion(min(profile.undelegated.time + outside, total))
        profile.inside_delegates = portion(min(inside, rest or 0))
    if trace.calls or trace.launches:  # Another tool's traced latency is already its `latency`.
        report.metrics |= _tracing_metrics(record, trace, report)
    return replace(
        report,
        operators=sorted(operators, key=lambda operator: -operator.time),
        unattributed=None if rest is None else portion(rest),
        traced_runs=len(times.operators) if trace.times else trace.runs,
        findings=findings(operators, profile, trace.subnormal_weights),
        profile=profile,
    )


def tracing_warnings(report: CaseReport) -> list[Warning]:
    """Returns a warning if the trace was disturbed, costly or too short to be trusted."""
    traced, overhead = report.metrics.get("traced_latency"), report.metrics.get("tracing_overhead")
    if not traced or not report.profile:
        return []
    if traced.value >= _MUCH_LONGER * report.profile.total:  # Then the overhead isn't the tracer's either.
        symptom = f"The operators' medians add up to only {report.profile.total / traced.value:.0%} of a traced run."
        return [warning("unsteady-trace", symptom, report.label)]
    if overhead and overhead.value >= _MUCH_LONGER:
        return [warning("heavy-tracing", f"Traced runs took {overhead.value:.1f} times the latency.", report.label)]
    if not overhead and (runs := report.traced_runs) and runs < _FEWEST_RUNS:
        return [warning("few-traced-runs", f"The trace holds only {count_of(runs, 'run')}.", report.label)]
    return []


def _tracing_metrics(record: Record, trace: Trace, report: CaseReport) -> dict[str, Metric]:
    assert trace.totals
    traced = float(np.median(record.array(trace.totals)))
    found = {"traced_latency": metric("traced_latency", traced)}
    if (latency := report.metrics.get("latency")) and latency.value:
        found["tracing_overhead"] = metric("tracing_overhead", traced / latency.value)
    return found


def _operator(operator: Operator, index: int, time: float, total: float) -> OperatorReport:
    report = OperatorReport(**asdict(replace(operator, mean=None)), index=index, time=time, share=time / total)
    if time >= 10_000:  # Below this, a clock that counts whole µs would be over 10% off.
        report.operation_rate = operator.operations and operator.operations / time * 1e9
        report.byte_rate = operator.bytes and operator.bytes / time * 1e9
    return report


def _call_overhead(calls: NDArray[np.int64], times: Times, operators: list[OperatorReport], delegated: bool) -> float:
    """Returns what the calls of delegates, or of kernels, took beyond the operators in them."""
    held = [operator for operator in operators if operator.delegated is delegated]
    whole = calls[:, sorted({operator.call for operator in held if operator.call is not None})].sum(axis=1)
    return float(np.median(whole - times.operators[:, [operator.index for operator in held]].sum(axis=1)))


def _groups(operators: Iterable[OperatorReport], key: Callable[[Operator], str]) -> list[Group]:
    members = defaultdict(list)
    for operator in operators:
        members[key(operator)].append(operator)
    return sorted((_group(name, found) for name, found in members.items()), key=lambda group: -group.time)


def _reasons(operators: list[OperatorReport]) -> list[Reason]:
    members = defaultdict(list)
    for operator in operators:
        if operator.reason:
            members[type_of(operator), operator.reason].append(operator)
    found = (Reason(**asdict(_group(name, alike)), reason=reason) for (name, reason), alike in members.items())
    return sorted(found, key=lambda each: -each.time)


def _group(name: str, members: list[OperatorReport]) -> Group:
    time, share = sum(operator.time for operator in members), sum(operator.share for operator in members)
    return Group(name=name, operators=len(members), time=time, share=min(share, 1))


def _tree(path: list[str], operators: list[OperatorReport]) -> Module:
    below = defaultdict(list)
    for operator in operators:
        names = operator.module.split(".", _MAX_DEPTH)[:_MAX_DEPTH] if operator.module else []
        if len(names) > len(path):
            below[names[len(path)]].append(operator)
    children = [_tree([*path, name], members) for name, members in below.items()]
    return Module(**asdict(_group(".".join(path), operators)), children=sorted(children, key=lambda m: -m.time))
