"""`inspect`: what is in a model's file."""

from collections.abc import Iterator
from pathlib import Path

from fairlap.catalog.units import count_of, quantity
from fairlap.inspecting.report import Inspection
from fairlap.profiling.memory import tensor_memory
from fairlap.profiling.memory_document import memory_section
from fairlap.record.files import without_home
from fairlap.record.model import Language, Method, Slot
from fairlap.runtimes import choose_method, memory_plans, runtime_for, side_files
from fairlap.spec.values import StrPath
from fairlap.verdicts.conditions import not_delegated
from fairlap.view import document as doc
from fairlap.view.charts import colour
from fairlap.view.document import Facts, Figure, Term, Text, Tile, Tiles, dim, strong
from fairlap.view.result import Rows, Shown, flat

_NAMED_WEIGHTS, _NAME_LENGTH = 3, 24


class InspectionResult(Shown, Inspection):
    def document(self) -> doc.Document:
        runnable = [method for method in self.methods if not _is_constant(method)]
        constants = Facts((each.name, ", ".join(map(str, each.outputs))) for each in filter(_is_constant, self.methods))
        size = quantity(self.file_size, "bytes")
        tiles, answer = [Tile(Term("file_size"), size)], f"{self.label} is a {size} model for {self.runtime}"
        methods: doc.Blocks
        if self.language:
            answer += f". {_about_language(self.language)}"
            methods = [_weights_section(self.language), (self._method_sections(m) for m in runnable if m.operators)]
        elif len(runnable) == 1:
            answer += f". {_delegation(runnable[0])}"
            tiles += _size_tiles(runnable[0])
            methods = self._method_sections(runnable[0])
        else:
            answer += f", with {count_of(len(runnable), 'method')} to run."
            methods = doc.Section("Methods", map(self._method_fold, runnable))
        sections = [methods, doc.Section("Constant methods", doc.Card(None, constants))]
        return doc.Document(
            self.label, answer, self.runtime, lead=Tiles(tiles), warnings=self.warnings, sections=sections
        )

    def tables(self) -> dict[str, Rows]:
        return {"methods": list(map(flat, self.methods))}

    def _method_fold(self, method: Method) -> doc.Fold:
        title: Text = [strong(method.name), "  ", dim(_delegation(method))]
        return doc.Fold(title, [Tiles(_size_tiles(method)), self._method_sections(method)])

    def _method_sections(self, method: Method) -> Iterator[doc.Section]:
        precision = "quantized" if method.precision == "quantized" else f"{method.precision} precision"
        yield doc.Section(
            "Inputs and outputs", doc.Card(None, Facts(_signature(method))), f"{method.name}, {precision}"
        )
        cards = [_operators_card(each.backend, each.operators, colour(0)) for each in method.delegates or []]
        rest = _operators_card(None if method.delegates is None else "Not delegated", method.operators, colour(1))
        yield doc.Section("Operators", doc.Columns([*cards, rest]))
        if memory := self.tensor_memory.get(method.name):
            yield memory_section(memory)


def inspect(model: StrPath, method: str | None = None) -> InspectionResult:
    """Returns the methods in a model's file, with their inputs, outputs, operators and memory. It runs nothing."""
    path = Path(model)
    described = runtime_for(path).describe(path)
    methods = [choose_method(path, described, method)] if method else described.methods
    plans = memory_plans(path)
    return InspectionResult(
        label=without_home(path.absolute().name),
        runtime=described.runtime,
        file_size=sum(file.stat().st_size for file in (side_files(path) if path.is_dir() else [path])),
        language=described.language,
        methods=methods,
        tensor_memory={each.name: tensor_memory(plans[each.name]) for each in methods if each.name in plans},
        warnings=[warning for each in methods for warning in not_delegated(each, each.name)],
    )


def _is_constant(method: Method) -> bool:
    """Returns whether the method only gives a value, which is how language models keep their settings."""
    return not (method.inputs or method.operators or method.delegates)


def _about_language(language: Language) -> str:
    facts = {
        "{:,} parameters": sum(each.parameters for each in language.weights),
        "{:,} layers" if language.layers > 1 else "{} layer": language.layers,
        "a vocabulary of {:,} tokens": language.vocabulary,
        "a context of {:,}": language.context,
    }
    listed = " and ".join(", ".join(words.format(count) for words, count in facts.items() if count).rsplit(", ", 1))
    return f"Its architecture is {language.architecture[:60] or 'not named'}{f', with {listed}' if listed else ''}."


def _weights_section(language: Language) -> doc.Section:
    total = sum(each.size for each in language.weights) or 1
    rows = (
        (
            each.name,
            *(Figure(f"{count:,}", count) for count in (each.tensors, each.parameters)),
            Figure(quantity(each.size, "bytes"), each.size, each.size / total) if each.size else None,
            Figure(f"{(bits := 8 * each.size / each.parameters):.2f}", bits) if each.size else None,
        )
        for each in language.weights
    )
    table = doc.Table(["Type", "Tensors", "Parameters", "Size", "Bits each"], rows, sortable=True)
    return doc.Section("Weights", doc.Card(None, table))


def _delegation(method: Method) -> str:
    outside = count_of(sum(method.operators.values()), "operator")
    if method.delegates is None:
        return f"It has {outside}."
    if not method.delegates:
        return f"No delegate runs any of its {outside}."
    parts = " and ".join(f"{each.backend} runs {count_of(each.partitions, 'partition')}" for each in method.delegates)
    return f"{parts}, which leaves {outside if method.operators else 'nothing'} undelegated."


def _size_tiles(method: Method) -> list[Tile]:
    sizes = {name: getattr(method, name) for name in ("constant_memory", "planned_memory", "state_memory")}
    return [Tile(Term(name), quantity(size, "bytes")) for name, size in sizes.items() if size is not None]


def _signature(method: Method) -> Iterator[tuple[str, str]]:
    for title, slots in (("Input", method.inputs), ("Output", method.outputs)):
        yield from ((f"{title} {index}", _about_slot(slot)) for index, slot in enumerate(slots))
    if names := method.external_weights:
        listed = ", ".join(name[:_NAME_LENGTH] for name in names[:_NAMED_WEIGHTS])
        yield "External weights", f"{count_of(len(names), 'tensor')}: {listed}{', …' if names[_NAMED_WEIGHTS:] else ''}"


def _about_slot(slot: Slot) -> str:
    facts = [
        f"{slot.name}: {slot}" if slot.name else str(slot),
        slot.dim_order and f"dim order {list(slot.dim_order)}",
        slot.index_limit and f"ids below {slot.index_limit:,}",
        slot.scale and f"scale {slot.scale:.4g}, zero point {slot.zero_point}",
    ]
    return ", ".join(fact for fact in facts if fact)


def _operators_card(title: str | None, counts: dict[str, int], style: str) -> doc.Card:
    most = max(counts.values(), default=1)
    rows = [(name, Figure(f"{count:,}", count, count / most, style)) for name, count in counts.items()]
    return doc.Card(title, doc.Table(["Operator", "Count"], rows, sortable=True))
