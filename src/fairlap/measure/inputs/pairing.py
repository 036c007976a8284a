"""Generated inputs that every side of a comparison can take."""

from collections.abc import Sequence

from msgspec.structs import replace

from fairlap.formats.dtypes import is_float
from fairlap.measure.inputs.generators import default_generator
from fairlap.measure.inputs.notation import sized_slots
from fairlap.record.model import Method, Slot, counterparts, layouts


def shared_generators(method: Method, others: Sequence[Method]) -> list[str]:
    """Inputs for a method that the others can take too: within their ranges, and in the shapes that they fix."""
    slots = _tensors(method)
    rivals: list[list[Slot]] = [[] for _ in slots]
    for other in others:
        if len(theirs := _tensors(other)) == len(slots):
            places = counterparts(slots, theirs)
            ours = {id(theirs[place]): _place(slot, method) for slot, place in zip(slots, places, strict=True)}
            for found, rival in zip(rivals, (theirs[place] for place in places), strict=True):
                follows = None if rival.follows is None else ours[id(other.inputs[rival.follows])]
                found.append(replace(rival, follows=follows))
    shapes = [_shape(slot, found) for slot, found in zip(slots, rivals, strict=True)]
    given = {_place(slot, method): shape for slot, shape in zip(slots, shapes, strict=True) if shape}
    sized = sized_slots(method.inputs, given)
    return [
        _values(slot, found, sized) + ("@" + "x".join(map(str, shape)) if shape else "")
        for slot, found, shape in zip(slots, rivals, shapes, strict=True)
    ]


def _tensors(method: Method) -> list[Slot]:
    return [slot for slot in method.inputs if slot.kind == "tensor"]


def _place(slot: Slot, method: Method) -> int:
    return next(place for place, each in enumerate(method.inputs) if each is slot)


def _values(slot: Slot, rivals: list[Slot], inputs: list[Slot]) -> str:
    # One side may have the names, or the graph, that tell what the input is.
    alike = [each for each in rivals if is_float(each.dtype or "") == is_float(slot.dtype or "")]
    ranked = sorted((slot, *alike), key=lambda each: not each.counts)
    if known := next((each for each in ranked if each.usual or _can_count(each, inputs)), None):
        return default_generator(known, inputs)
    quantized = [each for each in (slot, *rivals) if each.scale]
    if quantized and (slot.scale or slot.dtype == "float32"):
        return default_generator(quantized[0])
    limits = [each.index_limit for each in rivals if each.index_limit]
    return default_generator(replace(slot, index_limit=slot.index_limit or min(limits, default=None)))


def _can_count(slot: Slot, inputs: list[Slot]) -> bool:
    rank = 0 if slot.follows is None else len(inputs[slot.follows].shape or ())
    return bool(slot.counts) and max(slot.counts) < rank


def _shape(slot: Slot, rivals: list[Slot]) -> tuple[int, ...] | None:
    """The shape that another side fixes, where that is not this side's own."""
    own = slot.shape or ()
    for shape in (each.shape for each in rivals if each.shape and not each.free_axes and slot.free_axes):
        turned = [[shape[axis] for axis in order] for order in layouts(len(shape)) if len(order) == len(own)]
        fitting = [t for t in turned if all(axis in slot.free_axes or t[axis] == own[axis] for axis in range(len(own)))]
        if fitting:  # Where the channels are free too, their usual count tells which axis they are.
            best = max(fitting, key=lambda sizes: sum(a == b for a, b in zip(sizes, own, strict=True)))
            return None if tuple(best) == own else tuple(best)
    return None
