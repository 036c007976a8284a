"""The page of `inspect`."""

from collections.abc import Iterator

from fairlap.catalog.units import count_of, quantity
from fairlap.inspecting.report import Inspection
from fairlap.record.model import Method
from fairlap.render.html.answer import warnings
from fairlap.render.html.markup import (
    Cells,
    Page,
    Part,
    Section,
    card,
    colour,
    columns,
    facts,
    folded,
    join,
    meter,
    nested,
    table,
    tag,
    term,
    tiles,
)
from fairlap.render.html.memory import memory_section
from fairlap.render.model import about_precision, about_slot, is_constant, sizes


def inspection_page(report: Inspection) -> Page:
    methods = [method for method in report.methods if not is_constant(method)]
    constants = facts((each.name, ", ".join(map(str, each.outputs))) for each in report.methods if is_constant(each))
    size = quantity(report.file_size, "bytes")
    numbers: list[tuple[Part, Part, Part]] = [(term("file_size"), size, None)]
    answer = f"{report.label} is a {size} model for {report.runtime}"
    if len(methods) == 1:
        answer += f". {_delegation(methods[0])}"
        numbers += _sizes(methods[0])
        sections = _sections(report, methods[0])
    else:
        answer += f", with {count_of(len(methods), 'method')} to run."
        folds = [
            folded(
                join([tag("b", each.name), _delegation(each)], " "),
                tiles(_sizes(each)),
                nested(_sections(report, each)),
            )
            for each in methods
        ]
        sections = [Section("Methods", folds)] if folds else []
    sections += [Section("Constant methods", [card(None, constants)])] if constants else []
    return Page(report.label, answer, report.runtime, [tiles(numbers), warnings(report.warnings)], sections)


def _delegation(method: Method) -> str:
    outside = count_of(sum(method.operators.values()), "operator")
    if method.delegates is None:
        return f"It has {outside}."
    if not method.delegates:
        return f"No delegate runs any of its {outside}."
    parts = " and ".join(f"{each.backend} runs {count_of(each.partitions, 'partition')}" for each in method.delegates)
    return f"{parts}, which leaves {outside if method.operators else 'nothing'} undelegated."


def _sizes(method: Method) -> list[tuple[Part, Part, Part]]:
    return [(term(name), size, None) for name, size in sizes(method).items()]


def _sections(report: Inspection, method: Method) -> list[Section]:
    slots: list[tuple[Part, Part]] = [
        (f"{title} {index}", about_slot(slot))
        for title, listed in (("Input", method.inputs), ("Output", method.outputs))
        for index, slot in enumerate(listed)
    ]
    slots.append(("External weights", count_of(len(names), "tensor") if (names := method.external_weights) else None))
    counts = [card(each.backend, _counts(each.operators, colour(0))) for each in method.delegates or []]
    counts.append(
        card("Operators" if method.delegates is None else "Not delegated", _counts(method.operators, colour(1)))
    )
    sections = [Section("Inputs and outputs", [card(None, facts(slots))], f"{method.name}, {about_precision(method)}")]
    sections += [Section("Operators", [columns(*counts)])] if any(counts) else []
    return sections + ([memory_section(memory)] if (memory := report.tensor_memory.get(method.name)) else [])


def _counts(operators: dict[str, int], style: str) -> Part:
    most = max(operators.values(), default=1)
    rows: Iterator[Cells] = ([name, meter(count / most, f"{count:,}", style)] for name, count in operators.items())
    return table(["Operator", "Count"], rows, sortable=True)
