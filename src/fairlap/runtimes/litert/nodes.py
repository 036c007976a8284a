"""The nodes of a LiteRT method."""

from collections.abc import Sequence

from fairlap.record.trace import Operator
from fairlap.runtimes.litert import tflite
from fairlap.runtimes.nodes import Node, Wiring, places_of_unique
from fairlap.runtimes.target import Target


def read_nodes(target: Target, method: str, operators: Sequence[Operator]) -> list[Node]:
    """Returns the method's own graph. A loop or a branch is one node."""
    model, wiring = tflite.read_model(target.model), Wiring()
    signature = next(each for each in model.signatures if each.name == method)
    graph = model.graphs[signature.graph]
    for port in signature.inputs:
        wiring.add(Node("input", port.name, port=True), writes=[port.tensor])
    for node in graph.nodes:
        wiring.add(Node(node.op, graph.name_of(node)), node.inputs, [index for index in node.outputs if index >= 0])
    for port in signature.outputs:
        wiring.add(Node("output", port.name, port=True), reads=[port.tensor])
    traced = places_of_unique([(operator.op, operator.name) for operator in operators])
    for key, place in places_of_unique([(node.op, node.name) for node in wiring.nodes]).items():
        wiring.nodes[place].operators = [traced[key]] if key in traced else []
    return wiring.nodes
