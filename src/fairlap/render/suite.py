"""A suite in the terminal: a line for each case, since there may be hundreds."""

from collections import Counter
from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from fairlap.analysis.report import Warning
from fairlap.analysis.suite import SuitePlan, SuiteReport
from fairlap.render import words
from fairlap.render.terminal import STYLES, render_warnings, spaced
from fairlap.render.text import cell, change, count_of, indented, plain, quantity, table

_STYLES = STYLES | {"error": "red"}
_ALIKE = 2
_COUNTED = {"pass": "passed", "fail": "failed", "undecided": "undecided", "error": "not measured"}


def render_suite(report: SuiteReport) -> RenderableType:
    cases = {case.label: case for case in report.cases}
    ratios = {new.label: words.leading(comparisons) for _, new, comparisons in words.pairs(report)}
    rows = table("", "", "latency", "peak memory", *["against baseline"] * bool(ratios), right=[2, 3])
    for outcome in report.outcomes:
        case, ratio = cases[outcome.label], ratios.get(outcome.label)
        chosen = "" if case.error or case.device in case.label else f" ({case.device})"  # Of the kind asked for.
        shown = (case.metrics.get(name) for name in ("latency", "peak_memory"))
        row = [cell(outcome.result, _STYLES[outcome.result]), cell(outcome.label + chosen)]
        row += [cell(quantity(metric.value, metric.unit) if metric else "") for metric in shown]
        if ratio:
            row.append(cell(f"{change(ratio.ratio)} {words.verdict_word(ratio)}", STYLES.get(ratio.verdict or "", "")))
        rows.add_row(*row)
    sections = [Group(rows)]
    if report.warnings:
        sections.append(Group(*_warnings(report.warnings)))
    sections += [
        Group(
            Text.assemble(cell(outcome.result, _STYLES[outcome.result]), " ", cell(outcome.label, "bold")),
            indented(Text(plain("\n".join(outcome.reasons), lines=True))),
        )
        for outcome in report.outcomes
        if outcome.reasons
    ]
    counts = Counter[str](outcome.result for outcome in report.outcomes)
    summary = ", ".join(f"{counts[result]:,} {word}" for result, word in _COUNTED.items() if result in counts)
    resumed = sum(outcome.resumed for outcome in report.outcomes)
    notes = [f"Resumed: {resumed:,} measured before an interruption"] if resumed else []
    notes += [f"Device: {words.about_device(device)}" for device in report.devices if device.system]
    notes += [f"Records: {folder}" for folder in report.records]
    lines = (Text(plain(note), style="dim", overflow="ignore", no_wrap=True) for note in notes)
    return spaced([*sections, Group(cell(f"{count_of(counts.total(), 'case')}: {summary}.", "bold"), *lines)])


def _warnings(warnings: list[Warning]) -> Iterator[RenderableType]:
    """A busy machine would say so once for each case."""
    by_code: dict[str, list[Warning]] = {}
    for warning in warnings:
        by_code.setdefault(warning.code, []).append(warning)
    for alike in by_code.values():
        yield from render_warnings(alike[:_ALIKE])
        if len(alike) > _ALIKE:
            yield indented(cell(f"And {len(alike) - _ALIKE:,} more like it, which --html and --json list.", "dim"))


def render_plan(plan: SuitePlan) -> RenderableType:
    rows = table("case", "baseline" if any(case.baseline for case in plan.cases) else "", "time", right=[2])
    for case in plan.cases:
        rows.add_row(cell(case.label), cell(case.baseline or ""), cell("done" if case.resumed else _time(case.time)))
    total = f"{count_of(len(plan.cases), 'case')}: about {_time(plan.time)}, and more for slow models and copying."
    return Group(rows, "", cell(total, "bold"))


def _time(ns: int) -> str:
    minutes = ns / 6e10
    return f"{minutes / 60:.1f} h" if minutes >= 120 else f"{minutes:.0f} min" if minutes >= 2 else f"{ns / 1e9:.3g} s"
