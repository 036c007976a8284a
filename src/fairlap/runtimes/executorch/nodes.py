"""The nodes of an ExecuTorch method: its kernel calls, and the nodes inside its XNNPACK partitions."""

from collections import defaultdict
from collections.abc import Sequence

from fairlap.record.trace import Operator
from fairlap.runtimes.executorch.alignment import ExpectedKernel, align
from fairlap.runtimes.executorch.formats import dataflow, pte, xnnpack
from fairlap.runtimes.executorch.operators import describe_instruction, node_conversion
from fairlap.runtimes.executorch.origins import Origins, agreed, find_origins
from fairlap.runtimes.nodes import Node, Wiring
from fairlap.runtimes.target import Target


def read_nodes(target: Target, method: str, operators: Sequence[Operator]) -> list[Node]:
    """Returns the method's graph. A partition whose inside wasn't traced, or isn't XNNPACK's, is one node."""
    plan = next(plan for plan in pte.read_program(target.model).plans if plan.name == method)
    origins, traced = find_origins(target.model, plan, target.spec.etrecord), _by_step(plan, operators)
    wiring = Wiring()
    for number, index in enumerate(plan.inputs):
        wiring.add(Node("input", f"input {number}", port=True), writes=_written(plan, [index]))
    for index, step in enumerate(plan.instructions):
        reads, writes = dataflow.reads_and_writes(plan, step)
        ran, graph = traced.get(index, []), plan.graph_of(step)
        _follow_views(plan, reads, wiring)
        if step.kind == "move":
            for source, copy in zip(reads, writes, strict=False):
                wiring.alias(copy, source)
        elif graph and not any(operators[place].op == "delegate" for place in ran):
            nodes = _add_partition(plan, index, graph, origins, wiring)
            _match_kernels(graph, nodes, {place: operators[place].kernel or "" for place in ran})
        elif step.kind != "control":
            if step.kind == "delegate" and not graph:  # A closed format doesn't tell its inputs from its outputs.
                reads, writes = writes, [each for each in writes if each not in wiring.makers]
            described = describe_instruction(plan, index, origins)
            node = Node(described.backend or described.op or "unknown", module=described.module, operators=ran)
            wiring.add(node, reads, _written(plan, writes))
    _follow_views(plan, plan.outputs, wiring)
    for number, index in enumerate(plan.outputs):
        wiring.add(Node("output", f"output {number}", port=True), reads=[index])
    return wiring.nodes


def _by_step(plan: pte.ExecutionPlan, operators: Sequence[Operator]) -> dict[int, list[int]]:
    """Calls are numbered among those that ran, so where a branch was passed over, their steps aren't known."""
    steps = [index for index, step in enumerate(plan.instructions) if step.kind in ("kernel", "delegate")]
    calls = defaultdict(list)
    for place, operator in enumerate(operators):
        calls[operator.call].append(place)
    return {step: calls[call] for call, step in enumerate(steps)} if calls.keys() == set(range(len(steps))) else {}


def _place(plan: pte.ExecutionPlan, index: int) -> tuple[str, tuple[int, int]] | None:
    value = plan.values[index]
    return ("place", value.place) if isinstance(value, pte.PteTensor) and value.place else None


def _written(plan: pte.ExecutionPlan, indices: Sequence[int]) -> list[object]:
    return [*indices, *filter(None, (_place(plan, index) for index in indices))]


def _follow_views(plan: pte.ExecutionPlan, indices: Sequence[int], wiring: Wiring) -> None:
    """A static view has no instruction. It reads what was last written to its place."""
    for index in indices:
        if index not in wiring.makers:
            wiring.alias(index, _place(plan, index))


def _add_partition(
    plan: pte.ExecutionPlan, index: int, graph: xnnpack.XnnGraph, origins: Origins, wiring: Wiring
) -> list[Node]:
    arguments = plan.instructions[index].arguments
    inputs = sorted(graph.inputs, key=lambda value: graph.values[value].argument if value in graph.values else 0)
    for value, argument in zip(inputs, arguments, strict=False):
        wiring.alias((index, value), argument)
    nodes = []
    for each in graph.nodes:
        module = None if node_conversion(each) else origins.of(each.debug_handle).module
        node = Node(ExpectedKernel(each, None, optional=False).op, module=module)
        nodes.append(wiring.add(node, [(index, value) for value in each.inputs], [(index, each.output)]))
    for value, argument in zip(graph.outputs, arguments[len(inputs) :], strict=False):
        for key in _written(plan, [argument]):
            wiring.alias(key, (index, value))
    return nodes


def _match_kernels(graph: xnnpack.XnnGraph, nodes: list[Node], kernels: dict[int, str]) -> None:
    """Gives a node each kernel that can have been no other."""
    places = {id(each): place for place, each in enumerate(graph.nodes)}
    for operator, slots in zip(kernels, align(graph, list(kernels.values())) or [], strict=False):
        if (place := agreed(places[id(slot.node)] if slot else None for slot in slots)) is not None:
            nodes[place].operators.append(operator)
