"""Warnings about what a case was fed."""

from collections.abc import Iterable

from fairlap.measure.inputs.stored import Input
from fairlap.record.model import Slot
from fairlap.record.observations import Case
from fairlap.reports import Warning, warning
from fairlap.samples.notes import sample_warnings

_LISTED = 4


def input_warnings(case: Case) -> list[Warning]:
    """Returns what the reader must know about the inputs of a case that was measured."""
    if not case.inputs or not case.method or case.failure:
        return []
    slots = [(place, slot) for place, slot in enumerate(case.method.inputs) if slot.kind == "tensor"]
    fed = [
        (slot.name or f"input {place}", slot, each)
        for (place, slot), each in zip(slots, case.inputs.timed, strict=False)
    ]
    found = sample_warnings(case.inputs.data, case.label) if case.inputs.data else []
    if deciding := _listed(f"{name} ({each.source})" for name, _, each in fed if each.made_up_work):
        symptom = f"How much work the model does depends on the values of {deciding}, which were made up."
        found.append(warning("made-up-work", f"{symptom} These figures may be far from those of real use.", case.label))
    if sizes := _listed(size for name, slot, each in fed for size in _assumed(name, slot, each)):
        symptom = f"The model leaves sizes open, and the figures hold only for those that were assumed: {sizes}."
        found.append(warning("assumed-sizes", symptom, case.label))
    if case.inputs.uneven:
        symptom = f"The {case.inputs.samples:,} samples take unlike amounts of work, and the figures are the first's."
        found.append(warning("samples-uneven", symptom, case.label))
    for skipped in case.inputs.skipped:
        found.append(warning("samples-skipped", f"Of the folder {skipped.folder}, {skipped} went unused.", case.label))
    for first, second in case.inputs.unmatched:
        symptom = f"{first} was paired with {second}, though their names don't correspond."
        found.append(warning("samples-unmatched", symptom, case.label))
    return found


def _assumed(name: str, slot: Slot, given: Input) -> list[str]:
    axes = {axis: slot.free_axes.get(axis, "?") for axis in given.assumed_axes}
    if "?" in axes.values():
        return [f"{name} = {list(given.shape)}{', its upper bounds' if slot.bounded else ''}"]
    return [f"{label} = {given.shape[axis]}" for axis, label in axes.items()]


def _listed(items: Iterable[str]) -> str:
    *others, last = list(dict.fromkeys(items)) or [""]
    if len(others) > _LISTED:
        others, last = others[:_LISTED], f"{len(others) + 1 - _LISTED} more"
    return f"{', '.join(others)} and {last}" if others else last
