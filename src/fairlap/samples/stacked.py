"""Arrays that hold all the samples along their first axis."""

from collections.abc import Mapping

import numpy as np

from fairlap.errors import InputError
from fairlap.formats.stacks import Stack
from fairlap.formats.tensors import Array
from fairlap.samples.collection import Collection, Wanted, label_among
from fairlap.samples.fitting import assign, rows_a_sample
from fairlap.samples.notes import ASSUMED, listed

_ROWS_AT_ONCE = 4096


def open_stacked(stacks: Mapping[str, Stack], wanted: Wanted, source: object, label: str | None = None) -> Collection:
    """Returns the arrays' samples. `label` names the array of labels, where the caller knows it."""
    label = label or (label_among(list(stacks), wanted, source) if len(stacks) > 1 or wanted.label else None)
    inputs = {name: stack for name, stack in stacks.items() if name != label}
    if not inputs or not all(stack.shape[0] for stack in stacks.values()):
        raise InputError(f"{source} holds no samples. Save them along the first axis of an array.")
    if wanted.by_function:
        flat = [name for name, stack in inputs.items() if len(stack.shape) == 1]
        unused = flat if not label and len(inputs) == 2 and len(flat) == 1 else []
        inputs = {name: stack for name, stack in inputs.items() if name not in unused}
    else:
        names = assign(inputs, wanted.slots, source)
        unused = [name for name in inputs if name not in names]
        slots = zip(names, wanted.slots, strict=True)
        inputs = {name: _by_sample(inputs[name], rows_a_sample(inputs[name].shape, slot)) for name, slot in slots}
    counts = {name: stack.shape[0] for name, stack in inputs.items()}
    count = max(counts.values())
    if not label and len(unused) == 1 and stacks[unused[0]].shape[0] == count:
        label = unused.pop()
    if min(counts.values()) < count or (label and count > 1 and stacks[label].shape[0] != count):
        held = counts | ({label: stacks[label].shape[0]} if label else {})
        raise InputError(
            f"{source} holds unlike numbers of samples for a model that takes {listed(wanted.slots)}: "
            f"{listed(f'{number:,} in {name}' for name, number in held.items())}. Give as many in each."
        )
    found = of_stacks(inputs, count)
    if unused:
        found.notes.say(ASSUMED, f"The samples are in {listed(inputs)}. These arrays went unused: {listed(unused)}")
    if label:
        found.label_name = label
        _add_labels(found, stacks[label] if stacks[label].shape[0] == count else Stack.of(stacks[label].whole()[None]))
    return found


def of_stacks(stacks: dict[str, Stack], count: int) -> Collection:
    """Returns samples without labels, from arrays that have one row for each."""

    def item(row: int) -> dict[str, Array]:
        return {name: stack.take(np.array([row]))[0] for name, stack in stacks.items()}

    return Collection("tensors", count, lambda row: f"index {row}", item, stacks)


def _by_sample(stack: Stack, rows: int | None) -> Stack:
    """Returns the stack with one row for each sample, where a sample takes several."""
    if rows is None:
        return stack

    def take(samples: Array) -> Array:
        return stack.take((samples[:, None] * rows + np.arange(rows)).ravel()).reshape(-1, rows, *stack.shape[1:])

    return Stack((stack.shape[0] // rows, rows, *stack.shape[1:]), stack.dtype, take)


def _add_labels(found: Collection, stack: Stack) -> None:
    if all(size == 1 for size in stack.shape[1:]):
        found.labels = stack.whole().ravel()
    elif (classes := _one_hot(stack)) is not None:
        found.labels = classes
    else:
        found.labels, found.target_stack = np.zeros(found.count), stack
        found.targets = lambda row: stack.take(np.array([row]))[0]


def _one_hot(stack: Stack) -> Array | None:
    """Returns the place of the 1 in each row, if every row is one 1 among zeros."""
    if len(stack.shape) != 2 or stack.dtype.kind not in "biuf":
        return None
    places = []
    for start in range(0, stack.shape[0], _ROWS_AT_ONCE):
        rows = stack.take(np.arange(start, min(start + _ROWS_AT_ONCE, stack.shape[0])))
        if ((rows != 0).sum(axis=1) != 1).any() or (rows.max(axis=1) != 1).any():
            return None
        places.append(rows.argmax(axis=1))
    return np.concatenate(places)
