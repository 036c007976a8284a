"""What `inspect` shows."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import count_of, quantity
from fairlap.inspecting.report import Inspection
from fairlap.record.model import Method, Slot
from fairlap.render.profile import memory_sheet, render_sheet
from fairlap.render.terminal import render_warnings, spaced
from fairlap.render.text import cell, indented, table


def render_inspection(report: Inspection) -> RenderableType:
    about = f"  {report.runtime}, {quantity(report.file_size, 'bytes')}"
    sections = [Group(Text.assemble(cell(report.label, "bold"), cell(about, "dim")))]
    for method in (method for method in report.methods if not is_constant(method)):
        sections.append(Group(*_method(method)))
        if memory := report.tensor_memory.get(method.name):
            sections.append(Group(indented(render_sheet(memory_sheet(memory)))))
    if constant := list(filter(is_constant, report.methods)):
        rows = table("", "")
        for method in constant:
            rows.add_row(cell(method.name), cell(", ".join(map(str, method.outputs))))
        sections.append(Group(cell("Constant methods", "bold"), indented(rows)))
    if report.warnings:
        sections.append(Group(*render_warnings(report.warnings)))
    return spaced(sections)


def _method(method: Method) -> Iterator[RenderableType]:
    yield Text.assemble(cell(method.name, "bold"), cell(f"  {about_precision(method)}", "dim"))
    rows = table("", "")
    for title, slots in (("Input", method.inputs), ("Output", method.outputs)):
        for index, slot in enumerate(slots):
            rows.add_row(f"{title} {index}", cell(about_slot(slot)))
    for delegate in method.delegates or []:
        inside = f": {_counted(delegate.operators)}" if delegate.operators else ""
        rows.add_row("Delegate", cell(f"{delegate.backend}, {count_of(delegate.partitions, 'partition')}{inside}"))
    rows.add_row(
        "Operators" if method.delegates is None else "Not delegated",
        cell(_counted(method.operators) or "nothing"),
    )
    for name, size in sizes(method).items():
        rows.add_row(CATALOG[name].title, size)
    if names := method.external_weights:
        listed = ", ".join(name[:24] for name in names[:3]) + (", …" if len(names) > 3 else "")
        rows.add_row("External weights", cell(f"{count_of(len(names), 'tensor')}: {listed}"))
    yield indented(rows)


def is_constant(method: Method) -> bool:
    """Language models keep their settings as methods that only return a number."""
    return not (method.inputs or method.operators or method.delegates)


def about_precision(method: Method) -> str:
    return "quantized" if method.precision == "quantized" else f"{method.precision} precision"


def sizes(method: Method) -> dict[str, str]:
    found = {name: getattr(method, name) for name in ("constant_memory", "planned_memory", "state_memory")}
    return {name: quantity(size, "bytes") for name, size in found.items() if size is not None}


def about_slot(slot: Slot) -> str:
    facts = [
        f"{slot.name}: {slot}" if slot.name else str(slot),
        slot.dim_order and f"dim order {list(slot.dim_order)}",
        slot.index_limit and f"ids below {slot.index_limit:,}",
        slot.scale and f"scale {slot.scale:.4g}, zero point {slot.zero_point}",
    ]
    return ", ".join(fact for fact in facts if fact)


def _counted(operators: dict[str, int]) -> str:
    return ", ".join(f"{name}\u00a0×{count}" for name, count in operators.items())
