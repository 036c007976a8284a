"""A suite in the terminal and in Markdown: a line for each case, since there may be hundreds."""

from collections import Counter
from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from fairlap.render import words
from fairlap.render.markdown import MARKS, code, escape, grid, quoted
from fairlap.render.terminal import STYLES, render_warnings, spaced
from fairlap.render.text import cell, change, count_of, indented, plain, quantity, table
from fairlap.reports import Comparison, Warning
from fairlap.suites.analysis import Outcome, SuitePlan, SuiteReport
from fairlap.verdicts.conditions import split_leading

_STYLES = STYLES | {"error": "red", "measured": ""}
_MARKS = MARKS | {"error": "⚠️", "measured": "⏱️"}
_ALIKE = 2
_COUNTED = {
    "pass": "passed",
    "measured": "only measured",
    "fail": "failed",
    "undecided": "undecided",
    "error": "not measured",
}


def render_suite(report: SuiteReport) -> RenderableType:
    rows = table("", "", *_headers(report), right=[2, 3])
    for outcome, (label, *figures), ratio in _rows(report):
        changed = [cell(_change(ratio), STYLES.get(ratio.verdict or "", ""))] if ratio else []
        rows.add_row(cell(outcome.result, _STYLES[outcome.result]), cell(label), *map(cell, figures), *changed)
    leading, warnings = split_leading(report.warnings)
    sections = [*_warning_groups(leading), Group(rows), *_warning_groups(warnings)]
    sections += [
        Group(
            Text.assemble(cell(outcome.result, _STYLES[outcome.result]), " ", cell(outcome.label, "bold")),
            indented(Text(plain("\n".join(outcome.reasons), lines=True))),
        )
        for outcome in report.outcomes
        if outcome.reasons
    ]
    resumed = sum(outcome.resumed for outcome in report.outcomes)
    notes = [f"Resumed: {resumed:,} measured before an interruption"] if resumed else []
    notes += [f"Device: {words.about_device(device)}" for device in report.devices]
    notes += [f"Records: {folder}" for folder in report.records]
    lines = (Text(plain(note), style="dim", overflow="ignore", no_wrap=True) for note in notes)
    return spaced([*sections, Group(cell(_summary(report), "bold"), *lines)])


def suite_markdown(report: SuiteReport) -> str:
    """What didn't pass comes first: a service may cut a long comment."""
    results = {outcome.result for outcome in report.outcomes}
    worst = next(result for result in ("fail", "error", "undecided", "pass", "measured") if result in results)
    reasons = (
        f"- {_MARKS[outcome.result]} {code(outcome.label)}: "
        + escape(" ".join(reason.partition("\n")[0] for reason in outcome.reasons))
        for outcome in report.outcomes
        if outcome.reasons
    )
    headers = ["", "", *map(str.capitalize, _headers(report))]
    rows = (
        [_MARKS[outcome.result], *cells, _change(ratio) if ratio else ""][: len(headers)]
        for outcome, cells, ratio in _rows(report)
    )
    leading, warnings = split_leading(report.warnings)
    blocks = [*_warning_blocks(leading), f"## {_MARKS[worst]} {_summary(report)}", "\n".join(reasons)]
    blocks += [grid(headers, [2, 3], rows), *_warning_blocks(warnings)]
    blocks += [f"Measured on {escape(words.about_device(device))}." for device in report.devices]
    return "\n\n".join(filter(None, blocks))


def _headers(report: SuiteReport) -> list[str]:
    return ["latency", "peak memory", *["against baseline"] * bool(report.comparisons)]


def _rows(report: SuiteReport) -> Iterator[tuple[Outcome, list[str], Comparison | None]]:
    cases = {case.label: case for case in report.cases}
    ratios = {new.label: words.leading(comparisons) for _, new, comparisons in words.pairs(report)}
    for outcome in report.outcomes:
        case = cases[outcome.label]
        place = f"{case.device}@{outcome.host}" if outcome.host else case.device
        chosen = "" if case.device == "unknown" or place in case.label else f" ({place})"  # Of the kind asked for.
        shown = (case.metrics.get(name) for name in ("latency", "peak_memory"))
        figures = [quantity(metric.value, metric.unit) if metric else "" for metric in shown]
        yield outcome, [outcome.label + chosen, *figures], ratios.get(outcome.label)


def _change(ratio: Comparison) -> str:
    return f"{change(ratio.ratio)} {words.verdict_word(ratio)}"


def _summary(report: SuiteReport) -> str:
    counts = Counter[str](outcome.result for outcome in report.outcomes)
    each = ", ".join(f"{counts[result]:,} {word}" for result, word in _COUNTED.items() if result in counts)
    return f"{count_of(counts.total(), 'case')}: {each}."


def _warning_groups(warnings: list[Warning]) -> Iterator[Group]:
    for alike, rest in _by_kind(warnings):
        yield Group(*render_warnings(alike), *([indented(cell(rest, "dim"))] if rest else []))


def _warning_blocks(warnings: list[Warning]) -> list[str]:
    return [block for alike, rest in _by_kind(warnings) for block in (*map(quoted, alike), rest)]


def _by_kind(warnings: list[Warning]) -> Iterator[tuple[list[Warning], str]]:
    """The first few of each kind, and a word on the rest."""
    by_code: dict[str, list[Warning]] = {}
    for warning in warnings:
        by_code.setdefault(warning.code, []).append(warning)
    for alike in by_code.values():
        rest = len(alike) - _ALIKE
        yield alike[:_ALIKE], f"And {rest:,} more like it, which --html and --json list." if rest > 0 else ""


def render_plan(plan: SuitePlan) -> RenderableType:
    rows = table("case", "baseline" if any(case.baseline for case in plan.cases) else "", "time", right=[2])
    for case in plan.cases:
        rows.add_row(cell(case.label), cell(case.baseline or ""), cell("done" if case.resumed else _time(case.time)))
    total = f"{count_of(len(plan.cases), 'case')}: about {_time(plan.time)}, and more for slow models and copying."
    return Group(rows, "", cell(total, "bold"))


def _time(ns: int) -> str:
    minutes = ns / 6e10
    return f"{minutes / 60:.1f} h" if minutes >= 120 else f"{minutes:.0f} min" if minutes >= 2 else f"{ns / 1e9:.3g} s"
