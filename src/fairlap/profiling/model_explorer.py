"""A profile as a graph for Google's Model Explorer, with overlays of time, backend and error."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from fairlap.catalog.units import quantity
from fairlap.formats.module_names import common_start, tagged_module
from fairlap.profiling.document import shapes_text
from fairlap.profiling.files import in_order
from fairlap.profiling.operators import NOT_DELEGATED, backend_of, type_of
from fairlap.profiling.report import OperatorReport
from fairlap.record.destinations import FileKind, start_of
from fairlap.reports import CaseReport
from fairlap.runtimes.nodes import Node

_MARK = {"generator": "fairlap"}  # The viewer passes over keys that it doesn't know.
_UNMATCHED = "Not matched to a node"
_MAX_DEPTH = 32
_HOT = "#e8590c"
_NOT_DELEGATED_COLOUR, _BACKEND_COLOURS = "#f5c869", ("#9ccbe8", "#8fd9c3", "#e3b5cf")

GRAPH = FileKind("--graph", "a graph that fairlap wrote", lambda path: b'"generator":"fairlap"' in start_of(path, 4096))


class ModuleNoise(NamedTuple):
    """What quantization did to a module's output, as in a row of `compare --layers`."""

    own_sqnr_db: float | None
    sqnr_db: float | None


class _Drawn(NamedTuple):
    """A node, with all that is shown of it."""

    node: Node
    group: list[str]
    operators: list[OperatorReport]
    noise: ModuleNoise | None

    @property
    def time(self) -> float:
        return sum(operator.time for operator in self.operators)


def overlay_paths(graph: Path) -> dict[str, Path]:
    """Returns the file of each overlay, which lies beside the graph."""
    return {name: graph.with_name(f"{graph.stem}.{name}.json") for name in ("time", "backend", "error")}


def render_graph(
    path: Path, cases: Sequence[tuple[CaseReport, list[Node]]], noise: Mapping[str, ModuleNoise]
) -> dict[Path, bytes | None]:
    """Returns the files of the cases' graphs. An overlay that has nothing to show is None."""
    drawn = {case.label: _drawn(case, nodes, noise) for case, nodes in cases}
    graphs = [_graph(case, drawn[case.label]) for case, _ in cases]
    files: dict[Path, bytes | None] = {path: msgspec.json.encode({**_MARK, "label": "profile", "graphs": graphs})}
    for overlay, file in zip((_time, _backend, _error), overlay_paths(path).values(), strict=True):
        found = {label: _MARK | overlay(each) for label, each in drawn.items()}
        files[file] = msgspec.json.encode(found) if any(each["results"] for each in found.values()) else None
    return files


def _drawn(case: CaseReport, nodes: list[Node], noise: Mapping[str, ModuleNoise]) -> list[_Drawn]:
    """An operator that ran no known node gets a node of its own, so that no time is lost."""
    operators = in_order(case)
    nodes = [node if node.module is not None else replace(node, module=tagged_module(node.name)) for node in nodes]
    drawn = [
        _Drawn(node, group, [operators[at] for at in node.operators], noise.get(node.module) if node.module else None)
        for node, group in zip(nodes, _groups(nodes), strict=True)
    ]
    matched = {place for node in nodes for place in node.operators}
    loose = (operator for operator in operators if operator.index not in matched)
    return drawn + [_Drawn(Node(type_of(each), each.name, each.module), [_UNMATCHED], [each], None) for each in loose]


def _groups(nodes: list[Node]) -> list[list[str]]:
    """A node that names no group goes into the smallest one that holds the named nodes before and after it.

    In a neighbour's own group, its time would count as that neighbour's. At the top, its edges would cross the graph.
    """
    own = list(map(_own_group, nodes))
    before, after = list(own), list(own)
    for place, node in enumerate(nodes):
        if own[place] is None:
            before[place] = _shared(*(before[source] for source in node.sources))
    for place in reversed(range(len(nodes))):
        for source in nodes[place].sources:
            if own[source] is None:
                after[source] = _shared(after[source], after[place])
    return [(_shared(*ends) or [])[:_MAX_DEPTH] for ends in zip(before, after, strict=True)]


def _own_group(node: Node) -> list[str] | None:
    if node.port or node.module is not None:
        return node.module.split(".") if node.module else []
    return list(filter(None, (node.name or "").split("/")))[:-1] or None


def _shared(*groups: list[str] | None) -> list[str] | None:
    known = [group for group in groups if group is not None]
    return common_start(known) if known else None


def _graph(case: CaseReport, drawn: list[_Drawn]) -> dict[str, Any]:
    nodes = [
        {
            "id": str(place),
            "label": each.node.op,
            "namespace": "/".join(name.replace("/", "∕") for name in each.group),
            "attrs": [{"key": key, "value": value} for key, value in _attributes(each) if value],
            "incomingEdges": [
                {"sourceNodeId": str(source), "sourceNodeOutputId": "0", "targetNodeInputId": str(number)}
                for number, source in enumerate(each.node.sources)
            ],
        }
        for place, each in enumerate(drawn)
    ]
    times: defaultdict[str, float] = defaultdict(float)
    for each, node in zip(drawn, nodes, strict=True):
        names = str(node["namespace"]).split("/") if each.group else []
        for depth in range(len(names) + 1):
            times["/".join(names[:depth])] += each.time
    total = case.profile.total if case.profile else 1
    groups = {name: {"time": quantity(time, "ns"), "share": f"{time / total:.1%}"} for name, time in times.items()}
    return {"id": case.label, "nodes": nodes, "groupNodeAttributes": groups}


def _attributes(drawn: _Drawn) -> Iterator[tuple[str, str | None]]:
    def listed(values: Iterator[str | None]) -> str:
        return "; ".join(dict.fromkeys(filter(None, values)))

    node, _, ran, noise = drawn
    yield "name", node.name
    yield "module", node.module
    if ran:
        yield "time", quantity(drawn.time, "ns")
        yield "share", f"{sum(each.share for each in ran):.1%}"
    elif not node.port:
        yield "time", "none of its own: merged into another node, dropped, or not matched"
    yield "backend", listed(map(backend_of, ran))
    yield "not delegated because", listed(each.reason for each in ran)
    yield "ran as", listed(each.kernel or each.op for each in ran)
    yield "shapes", listed(map(shapes_text, ran))
    yield "source", listed(each.source for each in ran)
    if noise:
        ratios = {"module's own SQNR": noise.own_sqnr_db, "SQNR after the module": noise.sqnr_db}
        yield from ((name, f"{ratio:.1f} dB") for name, ratio in ratios.items() if ratio is not None)


def _time(drawn: list[_Drawn]) -> dict[str, Any]:
    results = {str(place): {"value": round(each.time / 1e3, 3)} for place, each in enumerate(drawn) if each.operators}
    return {"name": "Time (µs)", "results": results, "gradient": _gradient("#ffffff", _HOT)}


def _backend(drawn: list[_Drawn]) -> dict[str, Any]:
    names = {str(place): backend_of(each.operators[0]) for place, each in enumerate(drawn) if each.operators}
    others = sorted(set(names.values()) - {NOT_DELEGATED})
    colours = {name: _BACKEND_COLOURS[place % len(_BACKEND_COLOURS)] for place, name in enumerate(others)}
    results = {key: {"value": name, "bgColor": colours.get(name, _NOT_DELEGATED_COLOUR)} for key, name in names.items()}
    return {"name": "Backend", "results": results, "hideInAggregatedStatsTable": True, "hideInChildrenStatsTable": True}


def _error(drawn: list[_Drawn]) -> dict[str, Any]:
    ratios = {str(place): each.noise.own_sqnr_db for place, each in enumerate(drawn) if each.noise}
    return {
        "name": "Module's own SQNR (dB)",
        "results": {key: {"value": round(ratio, 1)} for key, ratio in ratios.items() if ratio is not None},
        "gradient": _gradient(_HOT, "#ffffff"),
        "hideAggregatedStats": ["sum", "avg"],  # Decibels don't add up.
        "hideInChildrenStatsTable": True,
    }


def _gradient(least: str, most: str) -> list[Mapping[str, object]]:
    return [{"stop": 0, "bgColor": least}, {"stop": 1, "bgColor": most}]
