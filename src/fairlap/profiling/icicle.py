"""A traced run as an icicle: modules over their parts, as wide as their time, in their backends' colours."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from fairlap.catalog.units import count_of
from fairlap.profiling.operators import backend_of, type_of
from fairlap.profiling.report import Module, OperatorReport, Profile
from fairlap.reports import CaseReport
from fairlap.view.charts import Icicle


def icicle(case: CaseReport, profile: Profile, colours: dict[str, str]) -> Icicle:
    """Returns the whole run, in which operators with no module are grouped by type. Each backend has a colour."""
    by_module: defaultdict[str, list[Icicle]] = defaultdict(list)
    by_type: defaultdict[str, list[Icicle]] = defaultdict(list)
    known = set(_module_names(profile.modules)) if profile.modules else set()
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
        parts = [*_parts_of(profile.modules, by_module), _parent("no module", "No module", parts)]
    root = _parent("whole run", "The whole run", parts)
    if rest := case.unattributed:
        root.add(Icicle("unattributed", "Unattributed", "in no operator", rest.time, {"grey": rest.time}))
    return root


def _module_names(module: Module) -> Iterator[str]:
    yield module.name
    for child in module.children:
        yield from _module_names(child)


def _leaf(operator: OperatorReport, colour: str) -> Icicle:
    kind, place = type_of(operator), operator.module or operator.name
    about = "\n".join(filter(None, (backend_of(operator), operator.source)))
    name = f"{place} ({kind})" if place and place != kind else kind
    return Icicle(kind, name, about, operator.time, {colour: operator.time}, key=operator.index)


def _parts_of(module: Module, leaves: dict[str, list[Icicle]]) -> list[Icicle]:
    boxes = list(leaves[module.name])
    for child in module.children:
        while len(child.children) == 1 and not leaves[child.name]:  # Its row would say nothing new.
            child = child.children[0]
        label = child.name.removeprefix(module.name).lstrip(".")
        if label[:1].isdigit() and module.name:
            label = f"{module.name.rpartition('.')[2]}.{label}"
        parts = _parts_of(child, leaves)
        if len(parts) == 1:  # A module of one operator is one box.
            boxes.append(replace(parts[0], label=f"{label} ({parts[0].label})"))
        else:
            boxes.append(_parent(label, child.name, parts, count_of(child.operators, "operator")))
    return boxes


def _parent(label: str, name: str, children: list[Icicle], about: str = "") -> Icicle:
    parent = Icicle(label, name, about)
    for child in sorted(children, key=lambda child: -child.time):
        parent.add(child)
    return parent
