"""A profile's part of a document: its findings, where the time goes, and what changed between two traces."""

from collections.abc import Iterator, Sequence

from fairlap.catalog.units import count_of, number, quantity, signed
from fairlap.profiling.changes import NO_MODULE, WHOLE_MODEL
from fairlap.profiling.icicle import icicle
from fairlap.profiling.memory_document import memory_section
from fairlap.profiling.operators import NOT_DELEGATED, backend_of, type_of
from fairlap.profiling.report import Changes, Group, Module, OperatorReport, Portion, Profile, TimeChange
from fairlap.reports import CaseReport
from fairlap.scenario import Topic
from fairlap.view import document as doc
from fairlap.view.charts import axis, colour
from fairlap.view.document import Extra, Figure, Key, Styled, Term, Text, dim, joined, named, strong
from fairlap.view.words import advised

_OPERATOR_ROWS, _GROUP_ROWS = 10, 6
_LEAST_MODULE, _MODULE_LEVELS = 0.04, 3  # The short tree leaves out modules with a smaller share, or that lie deeper.
_LEAST_TYPE = 0.005  # With less, the slowest type would be blamed for 0% of the time.
_NOT_DELEGATED_COLOUR = 1  # It is the same on every page.


def remarks(case: CaseReport) -> Iterator[str]:
    """Yields the answer's sentence about the type of operator that takes the most time."""
    if case.profile and case.profile.by_type[0].share < _LEAST_TYPE:
        yield "Its operators are too fast for the tracer to time."
    elif case.profile:
        slowest = case.profile.by_type[0]
        operators = count_of(slowest.operators, "operator")
        yield f'{slowest.share:.0%} of its traced time goes to {operators} of the type "{slowest.name}".'


def sections(topic: Topic) -> doc.Blocks:
    """Returns a case's profile or, for a pair, what changed and each side's profile."""
    if topic.by:
        return [_whole_table(case, case.profile, topic.by) for case in topic.sides if case.profile]
    if len(topic.sides) == 1:
        return _case_sections(topic.case)
    labels = [case.label for case in topic.sides]
    changes = [_changes_section(each) for each in topic.report.changes if [each.base, each.new] == labels]
    profiles = doc.Section("Profiles", [doc.Fold(strong(case.label), _case_sections(case)) for case in topic.sides])
    return [changes, Extra(profiles) if changes else profiles]


def _case_sections(case: CaseReport) -> Iterator[doc.Section]:
    if profile := case.profile:
        yield _findings_section(case)
        yield _time_section(case, profile)
        if profile.tensor_memory:
            yield memory_section(profile.tensor_memory, profile.memory_split)


def _whole_table(case: CaseReport, profile: Profile, by: str) -> doc.Section:
    colours = _backend_colours(profile)
    tables = {
        "operator": _operators(case, profile, whole=True),
        "module": _modules(profile, whole=True),
        "type": _groups("Type", profile.by_type, {}),
        "backend": _groups("Backend", profile.by_backend, colours),
    }
    return doc.Section(f"By {by}", doc.Card(None, tables[by]), [case.label, ", ", _about_trace(case)])


def _findings_section(case: CaseReport) -> doc.Section:
    rows: list[Sequence[Text]] = [
        [
            Figure([strong(f"{finding.share:.1%}"), Styled("line", dim(_time(finding.time)))]),
            [strong(Term(finding.code)), f" ({finding.code})", Styled("line", advised(finding.code, finding.message))],
        ]
        for finding in case.findings
    ]
    table = doc.Table([Term("operators", "At stake"), "Finding"], rows)
    return doc.Section("Findings", doc.Card(None, table), "they overlap, so their times don't add up")


def _time_section(case: CaseReport, profile: Profile) -> doc.Section:
    colours = _backend_colours(profile)
    legend = [Key(colours[group.name], f"{group.name} {group.share:.1%}") for group in profile.by_backend]
    if case.unattributed:
        legend.append(Key("grey", [Term("unattributed"), f" {case.unattributed.share:.1%}"]))
    chart = doc.Card("A typical run", doc.Chart(icicle(case, profile, colours), legend))
    operators = doc.Card(Term("operators"), _operators(case, profile))
    modules = doc.Fold([strong("By module"), "  ", dim(f"those with {_LEAST_MODULE:.0%} or more")], _modules(profile))
    types = doc.Card("By type", _groups("Type", profile.by_type, {}, _GROUP_ROWS))
    backends = doc.Card("By backend", _groups("Backend", profile.by_backend, colours, _GROUP_ROWS))
    groups = doc.Columns([types, backends if len(profile.by_backend) > 1 else Extra(backends)])
    tables: doc.Blocks = [_reasons_card(profile), modules if profile.modules else None, groups]
    return doc.Section("Time", [doc.Linked([chart, operators]), tables], _about_trace(case))


def _reasons_card(profile: Profile) -> doc.Card:
    """The export gives the reasons, so a model that was exported elsewhere has no such card."""
    rows: list[Sequence[Text]] = [
        [each.name, *_share_and_time(each), Figure(f"{each.operators:,}", each.operators), each.reason]
        for each in profile.reasons
    ]
    headers = ["Type", *_terms("Share", "Time", "Count"), "Reason"]
    return doc.Card("Why not delegated", doc.Table(headers, rows, _GROUP_ROWS, sortable=True))


def _about_trace(case: CaseReport) -> Text:
    runs = Term("traced_runs", count_of(case.traced_runs, "traced run")) if case.traced_runs else None
    return joined([count_of(len(case.operators), "operator"), runs], ", ")


def _backend_colours(profile: Profile) -> dict[str, str]:
    backends = sorted(group.name for group in profile.by_backend if group.name != NOT_DELEGATED)
    colours = {name: colour(place + (place >= _NOT_DELEGATED_COLOUR)) for place, name in enumerate(backends)}
    return colours | {NOT_DELEGATED: colour(_NOT_DELEGATED_COLOUR)}


def _operators(case: CaseReport, profile: Profile, whole: bool = False) -> Iterator[doc.Blocks]:
    colours, slowest = _backend_colours(profile), case.operators[0]

    def row(operator: OperatorReport) -> Sequence[Text]:
        backend, rate = backend_of(operator), operator.operation_rate
        name, source = _name_and_source(operator, whole)
        return [
            name,
            Figure(f"{operator.share:.1%}", share=operator.share / (slowest.share or 1), colour=colours[backend]),
            _time_figure(operator.time),
            _spread(operator),
            Figure(number(rate / 1e9) if rate else None, rate),
            backend if len(profile.by_backend) > 1 else None,
            source,
            Figure(str(operator.index + 1), operator.index),
        ]

    headers = ["Operator", *_terms("Share", "Time", "Spread"), Term("operation_rate")]
    headers += map(Extra, ("Backend", "Source and shapes", "Order"))
    first, keys = None if whole else _OPERATOR_ROWS, [operator.index for operator in case.operators]
    yield doc.Table(headers, map(row, case.operators), first, sortable=True, search="operators", keys=keys)
    if rest := case.unattributed:
        inside = profile.inside_delegates and profile.inside_delegates.time
        where = f", {_time(inside)} of it in delegate calls" if inside else ""
        yield doc.Paragraph(
            [f"{rest.share:.1%} is ", Term("unattributed", "unattributed"), f": {_time(rest.time)}{where}."]
        )
    if slowest.q1 is not None:
        yield Extra(doc.note("Spread is half the distance between the quartiles, over the time."))


def _name_and_source(operator: OperatorReport, whole: bool) -> tuple[Text, Text]:
    """Returns two cells, of which text shows only the first. It takes the details that text needs from the second."""
    place, kind, shapes = operator.module or operator.name, type_of(operator), shapes_text(operator)
    kernel = operator.kernel if operator.kernel not in (place, kind) else None
    name, detail = (place, kind) if place and place != kind else (kind, None)
    if whole:
        why = operator.reason and f"{NOT_DELEGATED}: {operator.reason}"
        lines = [Styled("line", dim("  ", line)) for line in (kernel, shapes, operator.source, why) if line]
        return [named(name, detail), lines], None
    if not place:  # Then only its shapes tell it from the others of its type.
        detail, shapes = shapes, ""
    file = operator.source and operator.source.rpartition("/")[2]
    source = file and Styled("code", file, tip=operator.source if file != operator.source else None)
    with_kernel = Extra([" · " if detail else None, kernel]) if kernel else None
    return named(name, [detail, with_kernel]), named(source, shapes)


def shapes_text(operator: OperatorReport) -> str:
    """Returns the operator's type and its shapes, from inputs to outputs."""
    sides = (
        ", ".join("×".join(map(str, shape)) or "scalar" for shape in shapes)
        for shapes in (operator.input_shapes, operator.output_shapes)
    )
    parts = (operator.dtype, "up to" if operator.bounded else None, " → ".join(filter(None, sides)))
    return " ".join(filter(None, parts))


def _spread(operator: OperatorReport) -> Figure:
    if operator.q1 is None or operator.q3 is None or not operator.time:
        return Figure(None)
    spread = (operator.q3 - operator.q1) / 2 / operator.time
    return Figure(f"±{spread:.0%}", spread)


def _modules(profile: Profile, whole: bool = False) -> doc.Blocks:
    least = 0 if whole else _LEAST_MODULE

    def tree(module: Module, depth: int) -> Iterator[tuple[str, Portion]]:
        while len(module.children) == 1 and module.children[0].operators == module.operators:
            module = module.children[0]
        if module.name:
            yield "\u00a0\u00a0" * depth + module.name, module
        for child in module.children:
            if whole or (child.share >= least and depth + 1 < _MODULE_LEVELS):
                yield from tree(child, depth + bool(module.name))

    if not profile.modules:
        return doc.Paragraph("No operator's module is known.")
    outside = {WHOLE_MODEL: profile.top_level, NO_MODULE: profile.unnamed}
    listed = [*tree(profile.modules, 0)]
    listed += [(name, rest) for name, rest in outside.items() if rest and rest.time and rest.share >= least]
    rows = [(named(name), *_share_and_time(portion)) for name, portion in listed]
    return doc.Table(["Module", *_terms("Share", "Time")], rows)


def _groups(title: str, groups: Sequence[Group], colours: dict[str, str], first: int | None = None) -> doc.Table:
    rows: list[Sequence[Text]] = [
        [
            group.name,
            *_share_and_time(group, colours.get(group.name, "grey")),
            Figure(f"{group.operators:,}", group.operators),
        ]
        for group in groups
    ]
    return doc.Table([title, *_terms("Share", "Time", "Count")], rows, first, sortable=True)


def _changes_section(changes: Changes) -> doc.Section:
    cards = [_changes_card("module", changes.by_module), _changes_card("type", changes.by_type)]
    return doc.Section("What changed", cards, f"{signed(changes.total.change, 'ns')} in traced runs")


def _changes_card(grouping: str, changes: Sequence[TimeChange]) -> doc.Card:
    reached = [time for each in changes for time in (each.change, each.low, each.high) if time is not None]
    scale = axis([0, *reached], "ns", steps=3)

    def row(each: TimeChange) -> Sequence[Text]:
        ends = None if each.low is None or each.high is None else (each.low, each.high)
        tone: doc.Tone = "plain" if not ends or ends[0] <= 0 <= ends[1] else "bad" if each.change > 0 else "good"
        reach = ends and ends[1] - each.change
        return [
            named(each.name),
            Figure(signed(each.change, "ns"), each.change),
            doc.Whisker(scale, each.change, ends, tone, {0: "frame"}),
            Figure(None if reach is None else f"±{_time(reach)}", reach),
            _time_figure(each.base),
            _time_figure(each.new),
        ]

    headers: list[Text] = [grouping.capitalize(), Term("changes", "Change"), scale, Term("interval"), "Base", "New"]
    table = doc.Table(headers, map(row, changes), _GROUP_ROWS, sortable=True, search=f"{grouping}s")
    return doc.Card(f"Change by {grouping}", table)


def _terms(*titles: str) -> list[Text]:
    """Returns the headers of columns that the catalog defines under "operators"."""
    return [Term("operators", title) for title in titles]


def _share_and_time(portion: Portion, style: str = "grey") -> tuple[Figure, Figure]:
    return Figure(f"{portion.share:.1%}", share=portion.share, colour=style), _time_figure(portion.time)


def _time_figure(time: float) -> Figure:
    return Figure(_time(time), time)


def _time(time: float) -> str:
    return quantity(time, "ns")
