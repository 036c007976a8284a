"""Generated inputs that every side of a comparison can take."""

from collections.abc import Sequence

from msgspec.structs import replace

from fairlap.measure.generators import default_generator
from fairlap.record.model import Method, Slot, counterparts, layouts


def shared_generators(method: Method, others: Sequence[Method]) -> list[str]:
    """Inputs for a method that the others can take too: within their ranges, and in the shapes that they fix."""
    slots = _tensors(method)
    rivals: list[list[Slot]] = [[] for _ in slots]
    for theirs in map(_tensors, others):
        if len(theirs) == len(slots):
            for found, place in zip(rivals, counterparts(slots, theirs), strict=True):
                found.append(theirs[place])
    return [_values(slot, found) + _shape(slot, found) for slot, found in zip(slots, rivals, strict=True)]


def _tensors(method: Method) -> list[Slot]:
    return [slot for slot in method.inputs if slot.kind == "tensor"]


def _values(slot: Slot, rivals: list[Slot]) -> str:
    quantized = [each for each in (slot, *rivals) if each.scale]
    if quantized and (slot.scale or slot.dtype == "float32"):
        return default_generator(quantized[0])
    limits = [each.index_limit for each in rivals if each.index_limit]
    return default_generator(replace(slot, index_limit=slot.index_limit or min(limits, default=None)))


def _shape(slot: Slot, rivals: list[Slot]) -> str:
    own = slot.shape or ()
    for shape in (each.shape for each in rivals if each.shape and not each.free_axes and slot.free_axes):
        turned = [[shape[axis] for axis in order] for order in layouts(len(shape)) if len(order) == len(own)]
        fitting = [t for t in turned if all(axis in slot.free_axes or t[axis] == own[axis] for axis in range(len(own)))]
        if fitting:  # Where the channels are free too, their usual count tells which axis they are.
            best = max(fitting, key=lambda sizes: sum(a == b for a, b in zip(sizes, own, strict=True)))
            return "" if tuple(best) == own else "@" + "x".join(map(str, best))
    return ""
