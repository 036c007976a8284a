"""What a method's instructions read and write."""

from fairlap.runtimes.executorch.formats.pte import ExecutionPlan, Instruction, PteTensor

# Operators that pass token ids on with their values unchanged.
_RESHAPES = ("view", "squeeze", "expand", "clone", "slice", "select", "alias", "dim_order", "_to_copy")


def reads_and_writes(plan: ExecutionPlan, step: Instruction) -> tuple[list[int], list[int]]:
    """Returns the indices of the tensors read and written. A delegate of a closed format gets all as writes."""
    if step.kind == "delegate":
        count = len(graph.inputs) if (graph := plan.graph_of(step)) else 0
        return plan.tensors(step.arguments[:count]), plan.tensors(step.arguments[count:])
    if step.kind == "control":
        return plan.tensors(step.arguments), []
    writes = plan.tensors(step.arguments[-1:])
    reads = plan.tensors(step.arguments[:-1])
    # An `out` argument repeats the result. A result that is also the first argument is changed in place.
    in_place = plan.op_of(step).endswith("_")
    return [index for place, index in enumerate(reads) if index not in writes or (place == 0 and in_place)], writes


def has_branches(plan: ExecutionPlan) -> bool:
    """Returns whether the method has branches or loops. Without them, every step runs once."""
    return any(step.kind == "control" for step in plan.instructions)


def state_tensors(plan: ExecutionPlan) -> list[int]:
    """Returns the planned tensors that carry values from one inference to the next, such as a cache."""
    planned = {i: v for i, v in enumerate(plan.values) if isinstance(v, PteTensor) and v.place}
    # By place and not by index: a view shares its base's bytes, and no instruction writes it.
    filled = {planned[i].place for i in plan.inputs if i in planned}
    state = {tensor.place: i for i, tensor in planned.items() if tensor.data or tensor.external}
    for step in plan.instructions:
        reads, writes = reads_and_writes(plan, step)
        for index in reads:
            if index in planned and planned[index].place not in filled:
                state.setdefault(planned[index].place, index)
        # A closed delegate's reads are unknown, but its buffers are written back by a copy.
        if step.kind == "kernel" and plan.operators[step.target] == "aten::copy_":
            state |= {planned[i].place: i for i in writes if i in planned and i not in plan.inputs}
        filled |= {planned[index].place for index in writes if index in planned}
    return sorted(state.values())


def rewritten_inputs(plan: ExecutionPlan) -> list[int]:
    """Returns the positions of the inputs that the method changes in the caller's own bytes."""
    written = {
        index for step in plan.instructions if step.kind != "delegate" for index in reads_and_writes(plan, step)[1]
    }
    return [
        position
        for position, index in enumerate(plan.inputs)
        if index in written and isinstance(tensor := plan.values[index], PteTensor) and not tensor.place
    ]


def index_limit(plan: ExecutionPlan, index: int) -> int | None:
    """Returns the rows of the smallest embedding that looks up this tensor's values, if any does."""
    ids = _with_views(plan, index)
    limits: list[int] = []
    for step in plan.instructions:
        if step.kind != "kernel":
            continue
        name = plan.operators[step.target]
        reads, writes = reads_and_writes(plan, step)
        if "::embedding" in name and reads and reads[-1] in ids:
            table = plan.values[reads[0]]
            limits += table.shape[:1] if isinstance(table, PteTensor) else ()
        elif writes and reads and reads[0] in ids and any(word in name for word in _RESHAPES):
            ids |= _with_views(plan, writes[0])
    return min(limits, default=None) or None


def _with_views(plan: ExecutionPlan, index: int) -> set[int]:
    """A static view has no instruction. It is the tensor of the same place and size that nothing writes."""
    base = plan.values[index]
    if not isinstance(base, PteTensor) or not base.place:
        return {index}
    alike = [
        i
        for i, v in enumerate(plan.values)
        if isinstance(v, PteTensor) and (v.place, v.dtype, v.size) == (base.place, base.dtype, base.size)
    ]
    written = {step.arguments[-1] for step in plan.instructions if step.arguments} | set(plan.inputs)
    views = {index}
    for other in alike[alike.index(index) + 1 :]:
        if other in written:  # From here on the place holds another tensor.
            break
        views.add(other)
    return views
