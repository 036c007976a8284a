"""The least model that makes LiteRT do all that it does once in a process."""

import struct

_ABS = 101
_Value = int | bytes  # A number, or a flatbuffer object that the slot points to.


def empty_model() -> bytes:
    """Returns the file of y = abs(x), for one float. A table's keys are the places of its fields in LiteRT's schema."""
    tensors = (_table({0: _vector(1), 3: struct.pack("<I4s", 1, name)}) for name in (b"x", b"y"))
    operator = _table({1: _vector(0), 2: _vector(1)})
    graph = _table({0: _vector(*tensors), 1: _vector(0), 2: _vector(1), 3: _vector(operator)})
    model = _table({0: 3, 1: _vector(_table({0: _ABS, 3: _ABS})), 2: _vector(graph), 4: _vector(_table({}))})
    return struct.pack("<I4s", 8, b"TFL3") + model


def _vector(*items: _Value) -> bytes:
    return _slots([len(items), *items], b"")


def _table(fields: dict[int, _Value]) -> bytes:
    size, places = 4 + 4 * len(fields), {field: 4 + 4 * slot for slot, field in enumerate(fields)}
    vtable = struct.pack("<8H", 16, size, *(places.get(field, 0) for field in range(6)))
    return _slots([-size, *fields.values()], vtable)


def _slots(values: list[_Value], after: bytes) -> bytes:
    """Four bytes for each value, then `after`, then the objects that the slots point to."""
    slots = b""
    for value in values:
        slots += struct.pack("<i", value if isinstance(value, int) else 4 * len(values) - len(slots) + len(after))
        after += b"" if isinstance(value, int) else value
    return slots + after
