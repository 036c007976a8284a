"""A profile as titled tables of plain text, which the terminal and Markdown both draw."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from rich.console import Group, RenderableType
from rich.text import Text

from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import count_of, number, quantity
from fairlap.profiling import report as parts
from fairlap.profiling.changes import NO_MODULE, WHOLE_MODEL
from fairlap.record.trace import PlannedTensor
from fairlap.render.text import cell, indented, table
from fairlap.reports import CaseReport, Report

Cell = str | list[str]  # A list is several lines.

_ROWS = 10
_LEAST_MODULE = 0.04  # The share below which a module is left out of the short tree.


@dataclass
class Sheet:
    title: str
    about: str = ""
    headers: Sequence[str] = ()
    right: Sequence[int] = ()
    rows: list[Sequence[Cell]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def profile_sheets(report: Report, by: str | None) -> Iterator[Sheet]:
    """Compared cases show what changed between them, unless `by` asks for their own tables."""
    compared = {label for changes in report.changes for label in (changes.base, changes.new)}
    for case in report.cases:
        for sheet in _case_sheets(case, by) if by or case.label not in compared else []:
            if len(report.cases) > 1:
                sheet.about = ": ".join(filter(None, (case.label, sheet.about)))
            yield sheet
    for changes in report.changes:
        yield from _change_sheets(changes)


def _case_sheets(case: CaseReport, by: str | None) -> list[Sheet]:
    """The start of every table, or the whole of the one that `by` names."""
    if not (profile := case.profile):
        return []
    rows = None if by else _ROWS
    tables = {
        "operator": _operators(case, profile, rows),
        "module": _modules(profile, 0 if by else _LEAST_MODULE) if profile.modules or by else None,
        "type": _groups("By type", profile.by_type, rows and 6),
        "backend": _groups("By backend", profile.by_backend, rows) if len(profile.by_backend) > 1 or by else None,
    }
    if by:
        return [sheet for name, sheet in tables.items() if name == by and sheet]
    memory = profile.tensor_memory and memory_sheet(profile.tensor_memory, profile.memory_split)
    return [sheet for sheet in (*tables.values(), memory, _findings(case)) if sheet and (sheet.rows or sheet.notes)]


def memory_sheet(memory: parts.TensorMemory, split: parts.MemorySplit | None = None) -> Sheet:
    about = f"{about_arenas(memory)}; at most {_size(memory.peak)} alive, at step {memory.peak_step}"
    sheet = Sheet("Tensor memory", about, ("size", "alive at the peak", "steps", "from"), [0])
    for tensor in (memory.tensors[index] for index in memory.at_peak[:5]):
        kind = f"{tensor.dtype}[{','.join(map(str, tensor.shape))}]"
        sheet.rows.append((_size(tensor.size), kind, f"{tensor.first}–{tensor.last}", about_maker(tensor)))
    if len(memory.at_peak) > 5:
        sheet.rows.append(("", f"and {len(memory.at_peak) - 5:,} more", "", ""))
    if split:
        weights, planned, rest = map(_size, (split.weights, split.planned, split.rest))
        sheet.notes.append(
            f"Peak memory is {weights} of weights, {planned} planned and {rest} for the runner and the rest."
        )
    return sheet


def about_arenas(memory: parts.TensorMemory) -> str:
    return f"{_size(sum(memory.arenas))} planned in {count_of(len(memory.arenas), 'arena')}"


def about_maker(tensor: PlannedTensor) -> str:
    return f"{tensor.module} ({tensor.made_by})" if tensor.module else tensor.made_by


def _change_sheets(changes: parts.Changes) -> list[Sheet]:
    about = f"{changes.new}: {signed_time(changes.total.change)} in traced runs"
    sheets = []
    for name, found in (("module", changes.by_module), ("type", changes.by_type)):
        headers = ("base", "new", "change", "95%" if changes.total.low is not None else "", name)
        sheet = Sheet(f"Change by {name}", about, headers, [0, 1, 2, 3])
        sheet.rows = [
            (_time(c.base), _time(c.new), signed_time(c.change), change_interval(c), c.name) for c in found[:6]
        ]
        sheet.notes += [f"--json has {count_of(len(found) - 6, 'smaller change')}."] if len(found) > 6 else []
        sheets += [sheet] if found else []
    return sheets


def flat(text: Cell) -> str:
    return text if isinstance(text, str) else " ".join(line.strip() for line in text)


def render_sheet(sheet: Sheet) -> Group:
    lines: list[RenderableType] = [Text.assemble(cell(sheet.title, "bold"), cell(f"  {sheet.about}", "dim"))]
    if sheet.rows:
        rows = table(*sheet.headers, right=sheet.right)
        for index, column in enumerate(rows.columns):
            column.no_wrap = index in sheet.right
        for row in sheet.rows:
            rows.add_row(*(cell(text) if isinstance(text, str) else _lines(text) for text in row))
        lines.append(indented(rows))
    return Group(*lines, *(indented(cell(note)) for note in sheet.notes))


def _lines(texts: list[str]) -> Text:
    return Text("\n").join(cell(text, "dim" * (text[:1] == " ")) for text in texts)


def _operators(case: CaseReport, profile: parts.Profile, most: int | None) -> Sheet:
    shown = case.operators[:most]
    about = f"the slowest {most} of {len(case.operators):,}" if len(shown) < len(case.operators) else "all"
    about += f", over {count_of(case.traced_runs, 'traced run')}" if case.traced_runs else ""
    rows: list[Sequence[Cell]] = [
        (
            f"{operator.share:.1%}",
            _time(operator.time),
            about_spread(operator),
            number(operator.operation_rate / 1e9) if operator.operation_rate else "",
            list(_describe(operator, whole=most is None)),
        )
        for operator in shown
    ]
    if rest := case.unattributed:
        inside = profile.inside_delegates and profile.inside_delegates.time
        where = f", {_time(inside)} of it in delegate calls" if inside else ""
        rows.append((f"{rest.share:.1%}", _time(rest.time), "", "", f"unattributed{where}"))
    headers = ("share", "time", "spread", "GFLOP/s", "operator")
    kept = [index for index in range(len(headers)) if any(row[index] for row in rows)]
    cut: list[Sequence[Cell]] = [[row[index] for index in kept] for row in rows]
    return Sheet("Operators", about, [headers[index] for index in kept], range(len(kept) - 1), cut)


def _describe(operator: parts.OperatorReport, whole: bool) -> Iterator[str]:
    op = f"{operator.conversion} conversion" if operator.conversion else operator.op or operator.kernel
    place = operator.module or operator.name
    yield " ".join(filter(None, (place, f"({op})" if place and op else op)))
    kernel = operator.kernel if operator.kernel != op else None
    details = (kernel, about_shapes(operator), operator.source) if whole else () if place else (about_shapes(operator),)
    yield from (f"  {detail}" for detail in details if detail)


def about_shapes(operator: parts.OperatorReport) -> str:
    sides = (
        ", ".join("×".join(map(str, shape)) or "scalar" for shape in shapes)
        for shapes in (operator.input_shapes, operator.output_shapes)
    )
    return " ".join(filter(None, (operator.dtype, "up to" * operator.bounded, " → ".join(filter(None, sides)))))


def about_spread(operator: parts.OperatorReport) -> str:
    if operator.q1 is None or operator.q3 is None or not operator.time:
        return ""
    return f"±{(operator.q3 - operator.q1) / 2 / operator.time:.0%}"


def _modules(profile: parts.Profile, least: float) -> Sheet:
    sheet = Sheet("By module", f"those with {least:.0%} or more" if least else "", ("share", "time", "module"), [0, 1])

    def add(module: parts.Module, depth: int) -> None:
        while len(module.children) == 1 and module.children[0].operators == module.operators:
            module = module.children[0]
        if module.name:
            sheet.rows.append((f"{module.share:.1%}", _time(module.time), "\u00a0\u00a0" * depth + module.name))
        for child in module.children:
            if child.share >= least and (not least or depth < 2):
                add(child, depth + bool(module.name))

    if profile.modules:
        add(profile.modules, 0)
    else:
        sheet.notes.append("No operator's module is known.")
    for name, rest in ((WHOLE_MODEL, profile.top_level), (NO_MODULE, profile.unnamed)):
        if rest and rest.time and rest.share >= least:
            sheet.rows.append((f"{rest.share:.1%}", _time(rest.time), name))
    return sheet


def _groups(title: str, groups: list[parts.Group], most: int | None) -> Sheet:
    sheet = Sheet(title, "", ("share", "time", "count", ""), [0, 1, 2])
    sheet.about = f"the slowest {most} of {len(groups):,}" if most and len(groups) > most else ""
    sheet.rows = [(f"{g.share:.1%}", _time(g.time), f"{g.operators:,}", g.name) for g in groups[:most]]
    return sheet


def _findings(case: CaseReport) -> Sheet | None:
    rows: list[Sequence[Cell]] = [
        (f"{each.share:.1%}", _time(each.time), [f"{CATALOG[each.code].title} ({each.code}):", each.message])
        for each in case.findings
    ]
    return Sheet("Findings", "by the time at stake", ("", "", ""), [0, 1], rows) if rows else None


def change_interval(change: parts.Change) -> str:
    return "" if change.high is None else f"±{_time(change.high - change.change)}"


def signed_time(time: float) -> str:
    return "+" * (time > 0) + _time(time)


def _time(time: float) -> str:
    return quantity(time, "ns")


def _size(size: float) -> str:
    return quantity(size, "bytes")
