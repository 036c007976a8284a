"""Where the time goes, and where it changed."""

from collections.abc import Iterator, Sequence

from fairlap.catalog.units import count_of, number, quantity
from fairlap.profiling.operators import NOT_DELEGATED, backend_of, type_of
from fairlap.profiling.report import Change, Changes, Group, OperatorReport, Profile
from fairlap.render.html.icicle import icicle
from fairlap.render.html.markup import (
    Cells,
    Figure,
    Part,
    Row,
    Section,
    advised,
    card,
    colour,
    columns,
    dim,
    join,
    legend,
    meter,
    note,
    swatch,
    table,
    tag,
    term,
)
from fairlap.render.html.plot import axis, ruler, whisker
from fairlap.render.profile import about_shapes, about_spread, change_interval, signed_time
from fairlap.reports import CaseReport

_OUTSIDE = 1  # The colour of what no delegate took, on every page.


def findings_section(case: CaseReport) -> Section | None:
    rows: Iterator[Cells] = (
        [
            Figure(join([tag("b", f"{each.share:.1%}"), dim(_time(each.time))])),
            join([tag("b", term(each.code)), tag("div", advised(each.code, each.message))]),
        ]
        for each in case.findings
    )
    listing = table([term("operators", "At stake"), "Finding"], rows, first=3)
    return Section("Findings", [card(None, listing)], "they overlap, so their times don't add up") if listing else None


def time_section(case: CaseReport, profile: Profile) -> Section:
    delegates = sorted(group.name for group in profile.by_backend if group.name != NOT_DELEGATED)
    colours = {name: colour(i + (i >= _OUTSIDE)) for i, name in enumerate(delegates)} | {
        NOT_DELEGATED: colour(_OUTSIDE)
    }
    keys = [swatch(colours[group.name], f"{group.name} {group.share:.1%}") for group in profile.by_backend]
    if case.unattributed:
        keys.append(swatch("grey", join([term("unattributed"), f" {case.unattributed.share:.1%}"])))
    tools = tag(
        "p.tools.scripted",
        tag("button", "Reset zoom", disabled=""),
        tag("output", "Click a box to zoom, or use the arrow keys and Enter. The table below follows."),
    )
    chart = card("By module" if profile.modules else "By type", legend(*keys), tools, icicle(case, profile, colours))
    groups = columns(
        card("By type", _groups("Type", profile.by_type, {})),
        card("By backend", _groups("Backend", profile.by_backend, colours)),
    )
    about = [count_of(len(case.operators), "operator")]
    about += [term("traced_runs", count_of(case.traced_runs, "traced run"))] if case.traced_runs else []
    spread = "Spread is half the distance between the quartiles, over the time." * (case.operators[0].q1 is not None)
    operators = card(term("operators"), _operators(case.operators, colours), note(spread))
    return Section("Time", [tag("div.linked", chart, operators), groups], join(about, ", "))


def changes_section(changes: Changes) -> Section:
    cards = [
        card(f"By {name}", _changes(name, found))
        for name, found in (("module", changes.by_module), ("type", changes.by_type))
    ]
    return Section("What changed", cards, f"{signed_time(changes.total.change)} in traced runs")


def _operators(operators: Sequence[OperatorReport], colours: dict[str, str]) -> Part:
    several_backends = len(set(map(backend_of, operators))) > 1

    def row(operator: OperatorReport) -> Row:
        kind, backend, rate = type_of(operator), backend_of(operator), operator.operation_rate
        place, *others = dict.fromkeys(filter(None, (operator.module or operator.name, kind, operator.kernel)))
        spread = about_spread(operator)
        cells: Cells = [
            tag("span.name.long", place, " ", dim(join(others, " · "))),
            meter(operator.share / (operators[0].share or 1), f"{operator.share:.1%}", colours[backend]),
            Figure(_time(operator.time), operator.time),
            Figure(spread, ((operator.q3 or 0) - (operator.q1 or 0)) / operator.time if spread else None),
            Figure(number(rate / 1e9) if rate else None, rate),
            backend if several_backends else None,
            _source(operator),
            Figure(str(operator.index + 1), operator.index),
        ]
        return Row(cells, operator.index)

    figures = [*(term("operators", title) for title in ("Share", "Time", "Spread")), term("operation_rate")]
    headers = ["Operator", *figures, "Backend", "Source and shapes", "Order"]
    return table(headers, map(row, operators), sortable=True, search="operators", first=10)


def _source(operator: OperatorReport) -> Part:
    """The file's folders are in the tip."""
    file = operator.source and operator.source.rpartition("/")[2]
    line = file and tag("code", file, title=operator.source if file != operator.source else None)
    return tag("span.name.long", line, " ", dim(shapes)) if (shapes := about_shapes(operator)) or line else None


def _groups(title: str, groups: Sequence[Group], colours: dict[str, str]) -> Part:
    rows: list[Cells] = [
        [
            group.name,
            meter(group.share, f"{group.share:.1%}", colours.get(group.name, "grey")),
            Figure(_time(group.time), group.time),
            Figure(f"{group.operators:,}", group.operators),
        ]
        for group in groups
    ]
    return table(
        [title, *(term("operators", name) for name in ("Share", "Time", "Count"))], rows, sortable=True, first=8
    )


def _changes(name: str, changes: Sequence[Change]) -> Part:
    if not changes:
        return None
    scale = axis([0, *(x for c in changes for x in (c.change, c.low, c.high) if x is not None)], "ns", steps=3)

    def row(each: Change) -> Cells:
        ends = None if each.low is None or each.high is None else (each.low, each.high)
        style = "plain" if not ends or ends[0] <= 0 <= ends[1] else "bad" if each.change > 0 else "good"
        return [
            tag("span.name", each.name),
            Figure(signed_time(each.change), each.change),
            whisker(scale, each.change, ends, style, {0: "frame"}),
            Figure(change_interval(each), each.high),
            *(Figure(_time(time), time) for time in (each.base, each.new)),
        ]

    headers = [name.capitalize(), term("changes", "Change"), ruler(scale), term("interval"), "Base", "New"]
    return table(headers, map(row, changes), sortable=True, search=f"{name}s", first=8)


def _time(time: float) -> str:
    return quantity(time, "ns")
