"""A traced run as an icicle: modules over their parts, as wide as their time, in their backends' colours."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from markupsafe import Markup

from fairlap.catalog.units import count_of, quantity
from fairlap.profiling.operators import backend_of, type_of
from fairlap.profiling.report import Module, OperatorReport, Portion, Profile
from fairlap.render.html.markup import tag
from fairlap.render.html.plot import hint
from fairlap.reports import CaseReport
from fairlap.view.escaping import plain

_ROW = 26
# Without the script, which fits text to its box: the least shares that show a box, its label and its time.
_UNSEEN, _NARROW, _WIDE = 0.0005, 0.05, 0.8


@dataclass
class _Box:
    label: str
    name: str
    about: str = ""
    time: float = 0
    colours: dict[str, float] = field(default_factory=dict)  # The time in each.
    children: list["_Box"] = field(default_factory=list)
    operator: int | None = None


def icicle(case: CaseReport, profile: Profile, colours: dict[str, str]) -> Markup:
    """Operators with no module are grouped by their type. `colours` has one for each backend."""
    by_module: defaultdict[str, list[_Box]] = defaultdict(list)
    by_type: defaultdict[str, list[_Box]] = defaultdict(list)
    known = set(_names(profile.modules)) if profile.modules else set()
    for operator in case.operators:
        leaf = _leaf(operator, colours[backend_of(operator)])
        if (module := operator.module) is None:
            by_type[type_of(operator)].append(leaf)
            continue
        while module not in known:  # The tree of modules stops at some depth.
            module = module.rpartition(".")[0]
        by_module[module].append(leaf)
    parts = [_parent(name, name, leaves) for name, leaves in by_type.items()]
    if profile.modules:
        parts = [*_inside(profile.modules, by_module), _parent("no module", "No module", parts)]
    root = _parent("whole run", "The whole run", parts)
    if case.unattributed:
        _append(root, _unattributed(case.unattributed))
    placed = list(_place(root, 0, 0))
    height = _ROW * (1 + max(depth for box, _, depth in placed if box.time))
    boxes = (_draw(box, start / root.time, box.time / root.time, depth) for box, start, depth in placed)
    return tag("svg.icicle", *boxes, height=height, role="group", aria_label="Time by module")


def _names(module: Module) -> Iterator[str]:
    yield module.name
    for child in module.children:
        yield from _names(child)


def _leaf(operator: OperatorReport, colour: str) -> _Box:
    kind, place = type_of(operator), operator.module or operator.name
    about = "\n".join(filter(None, (backend_of(operator), operator.source)))
    name = f"{place} ({kind})" if place and place != kind else kind
    return _Box(kind, name, about, operator.time, {colour: operator.time}, operator=operator.index)


def _unattributed(portion: Portion) -> _Box:
    return _Box("unattributed", "Unattributed", "in no operator", portion.time, {"grey": portion.time})


def _inside(module: Module, leaves: dict[str, list[_Box]]) -> list[_Box]:
    boxes = list(leaves[module.name])
    for child in module.children:
        while len(child.children) == 1 and not leaves[child.name]:  # A row that would say nothing new.
            child = child.children[0]
        label = child.name.removeprefix(module.name).lstrip(".")
        if label[:1].isdigit() and module.name:
            label = f"{module.name.rpartition('.')[2]}.{label}"
        inside = _inside(child, leaves)
        if len(inside) == 1:  # A module of one operator is one box.
            boxes.append(replace(inside[0], label=f"{label} ({inside[0].label})"))
        else:
            boxes.append(_parent(label, child.name, inside, count_of(child.operators, "operator")))
    return boxes


def _parent(label: str, name: str, children: list[_Box], about: str = "") -> _Box:
    parent = _Box(label, name, about)
    for child in sorted(children, key=lambda child: -child.time):
        _append(parent, child)
    return parent


def _append(parent: _Box, child: _Box) -> None:
    parent.children.append(child)
    parent.time += child.time
    for colour, time in child.colours.items():
        parent.colours[colour] = parent.colours.get(colour, 0) + time


def _place(box: _Box, start: float, depth: int) -> Iterator[tuple[_Box, float, int]]:
    """Each parent comes before its children, which is how the script finds the tree again."""
    if box.time or box.children or box.operator is not None:  # What reads 0 is never seen, but has rows in the table.
        yield box, start, depth
    for child in box.children:
        yield from _place(child, start, depth + 1)
        start += child.time


def _draw(box: _Box, start: float, share: float, depth: int) -> Markup:
    fills, left = [], 0.0
    for colour, time in box.colours.items() if box.time else ():
        fills.append(tag(f"rect.{colour}", x=f"{left:.3g}%" if left else None, width=f"{100 - left:.3g}%"))
        left += 100 * time / box.time
    amount = f"{quantity(box.time, 'ns')}, {share:.1%}"
    styles = "unseen." * (share < _UNSEEN) + "narrow." * (share < _NARROW) + "leaf" * (not box.children)
    return tag(
        f"svg.{styles}",
        hint(f"{plain(box.name)}\n{amount}\n{box.about}".rstrip()),
        *fills,
        tag("rect.edge"),
        tag("text", f"{box.label} · {amount}" if share >= _WIDE else box.label),
        x=f"{100 * start:.8g}%",
        y=_ROW * depth,
        width=f"{100 * share:.5g}%",
        height=_ROW,
        data_key=box.operator,
    )
