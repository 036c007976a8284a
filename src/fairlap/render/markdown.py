"""A report for a pull request."""

import re
from collections.abc import Iterable, Iterator

from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import change, quantity
from fairlap.render import words
from fairlap.render.generation import SWEEP_HEADERS, about_generation, prompt_sweep
from fairlap.render.layers import about_layers
from fairlap.render.profile import flat, profile_sheets
from fairlap.reports import CaseReport, Comparison, Report, Warning, with_expected
from fairlap.verdicts.conditions import split_leading
from fairlap.view.escaping import plain

MARKS = {"pass": "✅", "fail": "❌", "undecided": "❔"}


def render_markdown(report: Report, by: str | None = None) -> str:
    pairs = words.pairs(report)
    paired = {case.label for base, new, _ in pairs for case in (base, new)}
    leading, warnings = split_leading(report.warnings)
    blocks = list(map(quoted, leading))
    if report.gate is not None:
        result = words.gate_result(report)
        blocks.append(f"## {MARKS[result]} {words.GATE_WORDS[result]}")
        blocks.append("\n".join(f"- {MARKS[c.result]} {code(c.new)}: {escape(c.reason)}" for c in report.gate))
    blocks += [block for pair in pairs for block in _pair(*pair)]
    blocks += [block for case in report.cases if case.label not in paired for block in _case(case)]
    blocks += [block for case in report.cases if case.sustained for block in _sustained(case)]
    if lengths := prompt_sweep(report):
        blocks.append(grid(SWEEP_HEADERS, [1, 2, 3], lengths))
    for sheet in profile_sheets(report, by):
        blocks.append(f"**{sheet.title}** {escape(sheet.about)}".strip())
        blocks += [grid(sheet.headers, sheet.right, (map(flat, row) for row in sheet.rows))] if sheet.rows else []
        blocks += map(escape, sheet.notes)
    blocks += [escape(words.about_sweep(sweep)) for sweep in report.sweeps]
    blocks += map(quoted, warnings)
    blocks += [f"Measured on {escape(words.about_device(device))}." for device in report.devices]
    return "\n\n".join(filter(None, blocks))


def quoted(warning: Warning) -> str:
    subject = f" {code(warning.case)}" if warning.case else ""
    return f"> **{CATALOG[warning.code].title}**{subject}: {escape(warning.message)}"


def escape(text: str) -> str:
    # An escaped @ or # still makes a mention on GitHub, and a word joiner after it doesn't.
    text = re.sub(r"([\\`*_\[\]<>|~$&!#])", r"\\\1", plain(text))
    return re.sub(r"(@|#|:(?=//)|www(?=\.))", "\\1\u2060", text)


def code(text: str) -> str:
    text = plain(text)
    fence = _fence(text, 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def fenced(text: str) -> str:
    fence = _fence(text, 3)
    return f"{fence}text\n{text}\n{fence}"


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def grid(headers: Iterable[str], right: Iterable[int], rows: Iterable[Iterable[str]]) -> str:
    headers, right = list(headers), set(right)
    lines = [map(escape, headers), ("--:" if i in right else "---" for i in range(len(headers)))]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [*lines, *(map(escape, row) for row in rows)])


def _case(case: CaseReport) -> Iterator[str]:
    yield f"### {code(case.label)}"
    yield escape(words.about_case(case))
    if case.error:
        yield f"**Failed:** {escape(case.error.splitlines()[0])}"
    if case.metrics:
        rows = ((CATALOG[n].title, quantity(m.value, m.unit), words.about_metric(m)) for n, m in case.metrics.items())
        yield grid(("", "Value", "95% interval" if case.launches else ""), [1], rows)
    yield _outputs(case)


def _sustained(case: CaseReport) -> Iterator[str]:
    columns = words.stage_columns(case)
    yield f"{code(case.label)} round by round, with no rest:"
    yield grid(map(str.capitalize, columns), range(len(columns)), zip(*columns.values(), strict=True))


def _pair(base: CaseReport, new: CaseReport, comparisons: list[Comparison]) -> Iterator[str]:
    yield f"### {code(new.label)} against {code(base.label)}"
    yield f"**{escape(words.pair_answer(new, comparisons))}**"
    rows = (
        (
            CATALOG[each.metric].title,
            *(quantity(side.metrics[each.metric].value, CATALOG[each.metric].unit) for side in (base, new)),
            change(each.ratio),
            words.ratio_interval(each),
            words.verdict_word(each),
        )
        for each in comparisons
    )
    yield grid(("", "Base", "New", "Change", "95% interval", "Verdict"), [1, 2, 3], rows)
    yield escape(words.time_needed(comparisons))
    yield _outputs(new)
    if new.layers:
        yield escape(" ".join(about_layers(new.layers)))
    yield escape(
        f"Base: {words.about_case(base)}. New: {words.about_case(new)}. Inputs: {words.about_inputs(new) or 'unknown'}."
    )


def _outputs(case: CaseReport) -> str:
    checked = [(i, each) for i, each in with_expected(case.outputs) if each.against]
    lines = [f"- Output {i} {words.output_verdict(o)}: {words.about_output(o)}" for i, o in checked]
    lines += [f"- {name.strip()}: {sentence}" for name, sentence in about_generation(case)]
    return "\n".join(map(escape, lines))
