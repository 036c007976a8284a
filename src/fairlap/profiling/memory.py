"""What is alive in a memory plan, and what a measured peak is made of."""

from itertools import accumulate

from fairlap.profiling.report import MemorySplit, TensorMemory
from fairlap.record.observations import Case
from fairlap.record.trace import MemoryPlan
from fairlap.reports import Metric


def tensor_memory(plan: MemoryPlan) -> TensorMemory:
    """Returns the plan with the bytes that are alive at each step, and the tensors that are alive at the peak."""
    changes = [0] * (plan.steps + 1)
    for tensor in plan.tensors:
        changes[tensor.first] += tensor.size
        changes[tensor.last + 1] -= tensor.size
    alive = list(accumulate(changes[:-1]))
    step = alive.index(max(alive))
    at_peak = [index for index, tensor in enumerate(plan.tensors) if tensor.first <= step <= tensor.last]
    at_peak.sort(key=lambda index: -plan.tensors[index].size)
    return TensorMemory(
        arenas=plan.arenas, tensors=plan.tensors, alive=alive, peak=alive[step], peak_step=step, at_peak=at_peak
    )


def memory_split(case: Case, peak: Metric | None) -> MemorySplit | None:
    """Returns the parts of the peak, or None where they exceed it, as they can when pages are never touched."""
    method = case.method
    if not peak or not method or method.constant_memory is None or method.planned_memory is None:
        return None
    weights = method.constant_memory + sum(file.size for file in case.files if file.role == "weights")
    rest = peak.value - weights - method.planned_memory
    return MemorySplit(weights=weights, planned=method.planned_memory, rest=rest) if rest >= 0 else None
