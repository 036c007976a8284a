"""What an ExecuTorch method does with the values of its inputs."""

import re
from collections.abc import Iterable, Sequence

from fairlap.runtimes.executorch.formats import pte
from fairlap.runtimes.flow import Flow, Use, Uses

_SHAPE_ONLY = re.compile(r"sym_(size|numel)|(empty|zeros|ones|full|rand|randn)_like")
_KEEP = re.compile(
    r"_local_scalar_dense|_to_copy|_to_dim_order_copy|_?clone.*|(alias|expand|permute|select|slice|squeeze|unsqueeze"
    r"|view)_copy|et_view|add|sub|mul|div|floor_divide|floordiv|truediv|floor|ceil|clamp|amax|max|min|sym_(max|min)"
)
# For each use, the operators that make it, and of which of their arguments.
_USES: dict[Use, dict[str, Sequence[int]]] = {
    "work": {
        "custom_quantized_sdpa": [3], "custom_sdpa": [3], "masked_select": [1], "nms": [0, 1], "nonzero": [0],
        "sdpa_with_kv_cache": [5], "_unique2": [0], "unique_consecutive": [0],
    },
    "end": {"narrow_copy": [3], "slice_copy": [3]},
    "position": {
        "custom_quantized_sdpa": [3], "custom_sdpa": [3], "index_copy": [2], "index_put": [1], "index_put_": [1],
        "narrow_copy": [2], "scatter": [2], "sdpa_with_kv_cache": [5], "slice_copy": [2], "slice_scatter": [3],
        "update_cache": [2],
    },
}  # fmt: skip
_UPPER_OPERAND = {"lt": 1, "ge": 1, "gt": 0, "le": 0}


def input_uses(plan: pte.ExecutionPlan) -> list[Uses]:
    """Returns, for each input, what its values are used as."""
    flow, filled = Flow(), set(plan.inputs)
    holders = {place: index for index in plan.inputs if (place := _place(plan, index))}
    for step in plan.instructions:
        if step.kind == "control":
            flow.use("work", step.arguments)
            continue
        reads, writes = _reads_and_writes(plan, step, filled)
        for index in reads:
            # A static view has no instruction. It reads what was last written to its place.
            if index not in filled and (place := _place(plan, index)) in holders:
                flow.link([holders[place]], [index])
        op = pte.op_of(plan.operators[step.target]) if step.kind == "kernel" else ""
        if not _SHAPE_ONLY.fullmatch(op):
            flow.step(reads, writes, keeps=step.kind == "move" or bool(_KEEP.fullmatch(op)))
        if op:
            _note_uses(flow, plan, step, reads, writes)
        filled.update(writes)
        holders |= {place: index for index in writes if (place := _place(plan, index))}
    return flow.uses(plan.inputs)


def _reads_and_writes(plan: pte.ExecutionPlan, step: pte.Instruction, filled: set[int]) -> tuple[list[int], list[int]]:
    """Of numbers too, since a size that is computed is one."""
    if step.kind == "delegate" and not plan.partitions[step.target].graph:  # A closed format doesn't tell them apart.
        every = _flat(plan, step.arguments)
        return every, [index for index in every if index not in filled]
    graph = plan.partitions[step.target].graph if step.kind == "delegate" else None
    count = len(graph.inputs) if graph else -1
    writes = _flat(plan, step.arguments[count:])
    return [index for index in _flat(plan, step.arguments[:count]) if index not in writes], writes


def _note_uses(flow: Flow, plan: pte.ExecutionPlan, step: pte.Instruction, reads: list[int], writes: list[int]) -> None:
    name, arguments = plan.operators[step.target], step.arguments
    op = pte.op_of(name)
    for use, places in _USES.items():
        flow.use(use, _flat(plan, (arguments[place] for place in places.get(op, ()) if place < len(arguments))))
    if any(isinstance(tensor := plan.values[index], pte.PteTensor) and tensor.dynamic for index in writes):
        # The size of a dynamic result comes from whole numbers, from a mask that indexes, or from counts of repeats.
        flow.use("work", [index for index in reads if type(plan.values[index]) is int and not _is_value(op)])
        masks = [index for index in reads[1:] if getattr(plan.values[index], "dtype", None) == "bool"]
        flow.use("work", masks if op == "index" else reads[:1] if op == "repeat_interleave" else ())
    if op == "arange":
        start, end = (arguments[:1], arguments[1:2]) if "start" in name else ((), arguments[:1])
        flow.use("position", start)
        flow.use("end", end)
    elif op in _UPPER_OPERAND and len(arguments) > 2:
        upper = _UPPER_OPERAND[op]
        flow.below(getattr(plan.values[arguments[1 - upper]], "shape", ()), arguments[upper])
    elif op == "where" and len(arguments) > 3:
        flow.choose(*arguments[:3])


def _is_value(op: str) -> bool:
    """These take a number as an operand or as one place, and never as a size."""
    return op in ("add", "sub", "mul", "div", "eq", "ne", "clamp", "select_copy", *_UPPER_OPERAND)


def _flat(plan: pte.ExecutionPlan, indices: Iterable[int]) -> list[int]:
    values = ((index, plan.values[index]) for index in indices)
    return [each for index, value in values for each in (value.indices if isinstance(value, pte.Items) else (index,))]


def _place(plan: pte.ExecutionPlan, index: int) -> tuple[int, int] | None:
    value = plan.values[index]
    return value.place if isinstance(value, pte.PteTensor) else None
