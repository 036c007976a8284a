"""The nodes of an ONNX model.

The runtime rewrites the graph before it runs it, so a traced operator is known only by the name that it kept.
"""

import heapq
import re
from collections.abc import Hashable, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

from fairlap.record.trace import Operator
from fairlap.runtimes.nodes import Node, Wiring, places_of_unique
from fairlap.runtimes.onnx import graph as onnx
from fairlap.runtimes.target import Target

_FUSED = re.compile(r"^fused |/\w+Fusion/?(_token_\d+)?$|_quant$")
# An operator that was copied, or remade for another layout, has its node's name with one of these endings.
_REMADE = re.compile(r"(/duplicated)?(_token_\d+)?$")
_BLOCKED = re.compile(r"(.+)_nchwc(?:_token_\d+)?")  # It is named after its output.
_AS_CONVOLUTION = {"bn": "BatchNormalization", "mul": "Mul"}  # By what the runtime adds to that output's name.
_MERGED = 4  # A convolution takes in at most a batch norm, a product, a sum and an activation.


def read_nodes(target: Target, method: str, operators: Sequence[Operator]) -> list[Node]:
    """Returns the file's outermost graph. A loop, a branch or a function is one node."""
    graph, wiring = onnx.read_graph(target.model), Wiring()
    for value in graph.inputs:
        wiring.add(Node("input", value.name, port=True), writes=[value.name])
    for index in _in_order(graph.main):
        node = graph.main[index]
        # A node without a name gets the one that the runtime's profile gives it.
        wiring.add(Node(node.op, node.name or f"{node.op}_{index}"), _reads(node), filter(None, node.outputs))
    for value in graph.outputs:
        wiring.add(Node("output", value.name, port=True), reads=[value.name])
    named = places_of_unique([None if node.port else node.name for node in wiring.nodes])
    varying: set[int] = set()  # The runtime computes the other nodes once, and takes their results as weights.
    for place, each in enumerate(wiring.nodes):
        if each.port or not varying.isdisjoint(each.sources):
            varying.add(place)
    for index in places_of_unique([operator.name for operator in operators]).values():
        if (found := _place_of(operators[index], named, wiring, varying)) is not None:
            wiring.nodes[found].operators.append(index)
    return wiring.nodes


def _in_order(nodes: list[onnx.OnnxNode]) -> Iterator[int]:
    """Each node comes after those that it reads. Some tools leave a file unsorted, and the runtime accepts that."""
    makers = {tensor: index for index, node in enumerate(nodes) for tensor in node.outputs if tensor}
    sources = [{makers[tensor] for tensor in _reads(node) if tensor in makers} for node in nodes]
    sorter = TopologicalSorter(dict(enumerate(sources)))
    try:
        sorter.prepare()
    except CycleError:  # It only seems one: a nested graph has a weight with the name of a later tensor.
        yield from range(len(nodes))
        return
    ready = sorted(sorter.get_ready())
    while ready:  # The earliest goes first, so that a sorted file keeps its order.
        yield (index := heapq.heappop(ready))
        sorter.done(index)
        for each in sorter.get_ready():
            heapq.heappush(ready, each)


def _reads(node: onnx.OnnxNode) -> Iterator[str]:
    """A nested graph reads the tensors around it by name, unless it has its own of that name."""
    yield from node.inputs
    for body in node.bodies:
        own = {*body.inputs, *(tensor for inner in body.nodes for tensor in inner.outputs)}
        yield from (tensor for inner in body.nodes for tensor in _reads(inner) if tensor not in own)


def _place_of(operator: Operator, named: dict[Hashable, int], wiring: Wiring, varying: set[int]) -> int | None:
    name = operator.name or ""
    if name not in named and (blocked := _BLOCKED.fullmatch(name)):
        return _place_of_blocked(blocked[1], operator.op, wiring, varying)
    if (place := named.get(name, named.get(_FUSED.sub("", name)))) is not None:
        return place
    # The operators that the runtime inserts are named after their type, and a node of the file may be too.
    place = named.get(first := _REMADE.sub("", name, count=1))
    alike = place is not None and first != operator.op and wiring.nodes[place].op in (operator.op or "")
    return place if alike else None


def _place_of_blocked(output: str, op: str | None, wiring: Wiring, varying: set[int]) -> int | None:
    start, _, ending = output.rpartition("_")
    if output not in wiring.makers and ending in _AS_CONVOLUTION:
        output, op = start, _AS_CONVOLUTION[ending]
    place = wiring.makers.get(output)
    for _ in range(1 + _MERGED):
        if place is None or wiring.nodes[place].op == op:
            return place
        sources = [source for source in wiring.nodes[place].sources if source in varying]
        place = sources[0] if len(sources) == 1 else None
    return None
