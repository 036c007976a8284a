"""The nodes of an ONNX model.

The runtime rewrites the graph before it runs it, so a traced operator is known only by the name that it kept.
"""

import re
from collections.abc import Hashable, Iterator, Sequence

from fairlap.record.trace import Operator
from fairlap.runtimes.nodes import Node, Wiring, places_of_unique
from fairlap.runtimes.onnx import graph as onnx
from fairlap.runtimes.target import Target

_FUSED = re.compile(r"^fused |/\w+Fusion/?(_token_\d+)?$|_quant$")
_BLOCKED = re.compile(r"(.+)_nchwc(?:_token_\d+)?")  # It is named after its output.
_MERGED = 3  # A convolution takes in at most a batch norm, a sum and an activation.


def read_nodes(target: Target, method: str, operators: Sequence[Operator]) -> list[Node]:
    """Returns the file's outermost graph. A loop, a branch or a function is one node."""
    graph, wiring = onnx.read_graph(target.model), Wiring()
    for value in graph.inputs:
        wiring.add(Node("input", value.name, port=True), writes=[value.name])
    for index, node in enumerate(graph.main):
        # A node without a name gets the one that the runtime's profile gives it.
        wiring.add(Node(node.op, node.name or f"{node.op}_{index}"), _reads(node), filter(None, node.outputs))
    for value in graph.outputs:
        wiring.add(Node("output", value.name, port=True), reads=[value.name])
    named = places_of_unique([None if node.port else node.name for node in wiring.nodes])
    for index in places_of_unique([operator.name for operator in operators]).values():
        if (place := _place_of(operators[index], named, wiring)) is not None:
            wiring.nodes[place].operators.append(index)
    return wiring.nodes


def _reads(node: onnx.OnnxNode) -> Iterator[str]:
    """A nested graph reads the tensors around it by name."""
    yield from node.inputs
    for body in node.bodies:
        for inner in body.nodes:
            yield from _reads(inner)


def _place_of(operator: Operator, named: dict[Hashable, int], wiring: Wiring) -> int | None:
    name = operator.name or ""
    if name in named or not (blocked := _BLOCKED.fullmatch(name)):
        return named.get(name, named.get(_FUSED.sub("", name)))
    place = wiring.makers.get(blocked[1])
    for _ in range(1 + _MERGED):
        if place is None or wiring.nodes[place].op == operator.op:
            return place
        sources = wiring.nodes[place].sources
        place = sources[0] if len(sources) == 1 else None
    return None
