"""Which of one model's inputs or outputs stands for which of another's. Converters don't keep their order."""

from collections.abc import Sequence

from fairlap.record.model import Slot


def counterparts(slots: Sequence[Slot], others: Sequence[Slot]) -> list[int]:
    """For each slot, its place among the others: by name, by shape where that tells them all apart, or in order."""
    names = [[slot.name for slot in side] for side in (slots, others)]
    # Sorted, so that NCHW and NHWC count as one shape.
    shapes = [[tuple(sorted(slot.shape or ())) for slot in side] for side in (slots, others)]
    return _matched(*names) or _matched(*shapes) or list(range(len(slots)))


def _matched(keys: Sequence[object], others: Sequence[object]) -> list[int] | None:
    places = {key: place for place, key in enumerate(others)}
    if len(keys) == len(others) == len(places) and set(keys) == set(places):
        return [places[key] for key in keys]
    return None
