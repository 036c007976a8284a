"""The lifetimes in a method's memory plan. The file has only each tensor's place, so they come from its use."""

from pathlib import Path

from fairlap.record.trace import MemoryPlan, PlannedTensor
from fairlap.runtimes.executorch.formats import dataflow, pte
from fairlap.runtimes.executorch.operators import node_conversion
from fairlap.runtimes.executorch.origins import Origins, find_origins


def memory_plans(model: Path) -> dict[str, MemoryPlan]:
    """Returns each method's memory plan by its name, with modules from the ETRecord beside the model."""
    plans = [plan for plan in pte.read_program(model).plans if plan.instructions]
    return {plan.name: memory_plan(plan, find_origins(model, plan, None)) for plan in plans}


def memory_plan(plan: pte.ExecutionPlan, origins: Origins) -> MemoryPlan:
    """Returns the memory plan of one method."""
    lives, end = _Lives(plan), max(len(plan.instructions) - 1, 0)
    for index in dataflow.state_tensors(plan):
        lives.write(index, 0, "state")
        lives.read(index, end)
    for index in plan.tensors(plan.inputs):
        lives.write(index, 0, "input")
    for number, step in enumerate(plan.instructions):
        reads, writes = dataflow.reads_and_writes(plan, step)
        maker = _maker(plan, step)
        if step.kind == "delegate" and not plan.graph_of(step):
            # A closed format doesn't say which arguments are inputs, but those hold a value already.
            reads = [index for index in writes[:-1] if lives.holder(index)]
            writes = [index for index in writes if index not in reads]
        for index in reads:
            lives.read(index, number)
        for position, index in enumerate(writes):
            if reads and maker in ("move", "et_view"):
                lives.alias(index, reads[0])
            else:
                lives.write(index, number, maker, _module(plan, number, position, origins))
    for index in plan.tensors(plan.outputs):
        lives.read(index, end)
    return MemoryPlan(arenas=list(plan.arenas), steps=end + 1, tensors=lives.tensors)


class _Lives:
    def __init__(self, plan: pte.ExecutionPlan) -> None:
        self.tensors: list[PlannedTensor] = []
        self._planned = {i: v for i, v in enumerate(plan.values) if isinstance(v, pte.PteTensor) and v.place and v.size}
        self._by_index: dict[int, PlannedTensor] = {}
        self._by_place: dict[tuple[int, int] | None, PlannedTensor] = {}

    def holder(self, index: int) -> PlannedTensor | None:
        """A view has no instruction, and is known by its place and size."""
        if index in self._by_index or index not in self._planned:
            return self._by_index.get(index)
        found = self._by_place.get(self._planned[index].place)
        return found if found and found.size == self._planned[index].size else None

    def read(self, index: int, step: int) -> None:
        if tensor := self.holder(index):
            tensor.last = max(tensor.last, step)

    def alias(self, index: int, base: int) -> None:
        if tensor := self.holder(base):
            self._by_index[index] = tensor

    def write(self, index: int, step: int, made_by: str, module: str | None = None) -> None:
        value = self._planned.get(index)
        before = self._by_index.get(index) or (value and self._by_place.get(value.place))
        if before and (index in self._by_index or before.last >= step):  # In place, or again in a loop.
            self._by_index[index] = before
            self.read(index, step)
        elif value and value.place:
            self._by_index[index] = self._by_place[value.place] = PlannedTensor(
                arena=value.place[0],
                offset=value.place[1],
                size=value.size,
                dtype=value.dtype,
                shape=value.shape,
                first=step,
                last=step,
                made_by=made_by,
                module=module,
            )
            self.tensors.append(self._by_index[index])


def _maker(plan: pte.ExecutionPlan, step: pte.Instruction) -> str:
    if step.kind == "kernel":
        return plan.op_of(step)
    return plan.partitions[step.target].backend if step.kind == "delegate" else step.kind


def _module(plan: pte.ExecutionPlan, number: int, position: int, origins: Origins) -> str | None:
    """Of the instruction's output at `position`. In XNNPACK, that of the last node that did more than convert it."""
    graph = plan.graph_of(plan.instructions[number])
    if not graph or position >= len(graph.outputs):
        return origins.of_instruction(number).module
    wanted = graph.outputs[position]
    for node in reversed(graph.nodes):
        if node.output == wanted:
            if not (node_conversion(node) and node.inputs):
                return origins.of(node.debug_handle).module
            wanted = node.inputs[0]
    return None
