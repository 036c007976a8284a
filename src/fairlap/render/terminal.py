"""A report in the terminal."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import change, count_of, quantity
from fairlap.render import words
from fairlap.render.generation import SWEEP_HEADERS, about_generation, prompt_sweep
from fairlap.render.layers import render_layers
from fairlap.render.profile import profile_sheets, render_sheet
from fairlap.render.text import cell, indented, sparkline, table
from fairlap.reports import CaseReport, Comparison, Report, Warning
from fairlap.verdicts.conditions import split_leading
from fairlap.view.escaping import plain

STYLES = {
    "better": "green",
    "pass": "green",
    "worse": "red",
    "fail": "red",
    "unclear": "yellow",
    "undecided": "yellow",
}
_TAILS = {f"{name}_{tail}": tail for name in ("latency", "token_latency") for tail in ("p95", "p99")}
_OF_THE_RUNNER = ("call_overhead", "base_memory")


def render_report(report: Report, by: str | None = None) -> RenderableType:
    pairs = words.pairs(report)
    paired = {case.label for base, new, _ in pairs for case in (base, new)}
    leading, warnings = split_leading(report.warnings)
    sections = [Group(*render_warnings(leading))] if leading else []
    sections += [Group(*_case(case)) for case in report.cases if case.label not in paired]
    sections += [Group(*_pair(*pair)) for pair in pairs]
    sections += [Group(*_sustained(case)) for case in report.cases if case.sustained]
    sections += [Group(*render_layers(case.label, case.layers)) for case in report.cases if case.layers]
    if lengths := prompt_sweep(report):
        rows = table(*SWEEP_HEADERS, right=[1, 2, 3])
        for row in lengths:
            rows.add_row(*map(cell, row))
        sections.append(Group(rows))
    sections += map(render_sheet, profile_sheets(report, by))
    if report.sweeps:
        sections.append(Group(*(cell(words.about_sweep(sweep), "bold") for sweep in report.sweeps)))
    if warnings:
        sections.append(Group(*render_warnings(warnings)))
    if report.gate is not None:
        sections.append(Group(*_gate(report)))
    notes = [f"Device: {words.about_device(device)}" for device in report.devices]
    notes += [f"Record: {path}" for path in report.records[:4]]
    if notes:
        sections.append(Group(*(Text(plain(note), style="dim", overflow="ignore", no_wrap=True) for note in notes)))
    return spaced(sections)


def spaced(sections: list[Group]) -> Group:
    return Group(*[part for section in sections for part in ("", section)][1:])


def render_warnings(warnings: list[Warning]) -> Iterator[RenderableType]:
    for warning in warnings:
        yield Text.assemble(
            cell(f"Warning ({warning.code})", "yellow"), cell(f" {warning.case}" if warning.case else "")
        )
        yield indented(cell(warning.message))


def _case(case: CaseReport) -> Iterator[RenderableType]:
    yield Text.assemble(cell(case.label, "bold"), cell(f"  {words.about_case(case)}", "dim"))
    if case.error:
        yield indented(Text(plain(f"Failed: {case.error}", lines=True), style="red"))
    rows = table("", "median", "95% interval", right=[1]) if case.launches else table("", "", "", right=[1])
    for name, metric in case.metrics.items():
        if name in _TAILS or (name in _OF_THE_RUNNER and "latency" in case.metrics):
            continue
        style = "bold" if CATALOG[name].gated and metric.unit != "bytes" else ""
        value = quantity(metric.value, metric.unit)
        rows.add_row(cell(CATALOG[name].title, style), cell(value, style), cell(words.about_metric(metric)))
    if rows.row_count:
        yield indented(rows)
    details = table("", "")
    latency = case.metrics.get("latency") or case.metrics.get("token_latency")
    if case.launches and latency and latency.count:
        tails = [f"{short} {quantity(case.metrics[n].value, 'ns')}" for n, short in _TAILS.items() if n in case.metrics]
        counts = f"{latency.count:,} in {count_of(case.launches, 'launch')}"
        details.add_row("Samples", cell(", ".join([counts, *tails])))
    if case.histogram:
        low, high = (quantity(case.histogram.edges[end], "ns") for end in (0, -1))
        details.add_row("Spread", Text.assemble(f"{low} ", cell(sparkline(case.histogram.counts), "cyan"), f" {high}+"))
    for name, text in _inputs_and_outputs(case):
        details.add_row(name, text)
    if details.row_count:
        yield ""
        yield indented(details)


def _sustained(case: CaseReport) -> Iterator[RenderableType]:
    known = words.stage_columns(case)
    rows = table(*known, right=list(range(len(known))))
    for row in zip(*known.values(), strict=True):
        rows.add_row(*map(cell, row))
    yield Text.assemble(cell(case.label, "bold"), cell("  round by round, with no rest", "dim"))
    yield indented(rows)


def _inputs_and_outputs(case: CaseReport) -> Iterator[tuple[str, Text]]:
    if inputs := words.about_inputs(case):
        yield "Inputs", cell(inputs)
    for name, sentence in about_generation(case):
        yield name, cell(sentence)
    for index, output in enumerate(case.outputs):
        if index >= 8 and not output.against:
            yield "", cell(f"and {len(case.outputs) - index} more")
            return
        text = cell(f"{output.dtype}{list(output.shape)}")
        for each in (output, output.expected):
            if each and each.against:
                text.append(" " if each is output else "\n")
                text.append(cell(words.output_verdict(each), STYLES.get(each.result or "", "")))
                text.append(cell(f": {words.about_output(each)}"))
        yield f"Output {index}", text


def _pair(base: CaseReport, new: CaseReport, comparisons: list[Comparison]) -> Iterator[RenderableType]:
    sides = table("", "", "")
    for role, case in (("base", base), ("new", new)):
        sides.add_row(cell(role, "dim"), cell(case.label, "bold"), cell(words.about_case(case), "dim"))
    yield sides
    verdict = "fail" if words.is_wrong(new) else words.leading(comparisons).verdict
    yield ""
    yield indented(cell(words.pair_answer(new, comparisons), f"bold {STYLES.get(verdict or '', '')}"))
    yield ""
    rows = table("", "base", "new", "change", "95% interval", "", right=[1, 2, 3])
    for comparison in comparisons:
        rows.add_row(
            cell(CATALOG[comparison.metric].title),
            *_values(comparison.metric, base, new),
            cell(change(comparison.ratio)),
            cell(words.ratio_interval(comparison)),
            cell(words.verdict_word(comparison), STYLES.get(comparison.verdict or "", "")),
        )
    if all(comparison.metric != "peak_memory" for comparison in comparisons):  # The runners differ.
        for name in _OF_THE_RUNNER:
            if name in base.metrics and name in new.metrics:
                rows.add_row(cell(CATALOG[name].title), *_values(name, base, new), style="dim")
    yield indented(rows)
    if needs := words.time_needed(comparisons):
        yield indented(cell(needs, "dim"))
    details = table("", "")
    for name, text in _inputs_and_outputs(new):
        details.add_row(name, text)
    if details.row_count:
        yield ""
        yield indented(details)


def _values(name: str, *cases: CaseReport) -> list[Text]:
    return [cell(quantity(case.metrics[name].value, case.metrics[name].unit)) for case in cases]


def _gate(report: Report) -> Iterator[RenderableType]:
    result = words.gate_result(report)
    yield cell(words.GATE_WORDS[result], f"bold {STYLES[result]}")
    several = len({check.new for check in report.gate or []}) > 1
    rows = table("", "")
    for check in report.gate or []:
        rows.add_row(cell(check.result, STYLES[check.result]), cell(f"{check.new}: " * several + check.reason))
    yield indented(rows)
