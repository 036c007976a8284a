"""What each input stands for, by its name and by what the graph does with it, and so which values suit it."""

import re
from collections.abc import Sequence

from fairlap.formats.dtypes import is_float
from fairlap.record.model import Slot
from fairlap.runtimes.axes import UNNAMED_AXIS
from fairlap.runtimes.flow import Uses

_TURNS = "full:16"
_MAX_SETTINGS = 4  # More numbers than this are data, and no setting.
_FEATURE_SIZES = (1, 13, 20, 23, 26, 39, 40, 64, 80, 128)  # Of a spectrogram's other axis.
_LENGTH = re.compile(r"(^|_)(len|lens|length|lengths|seqlens?|[a-z]lens|(num|n)_(frames|samples|tokens))(_|$)")
_PAST = re.compile(r"past|cache|processed|offset|(^|_)(pos|start)(_|$)|position")
_PICTURE_SIZE = re.compile(r"(im|img|image|target|orig|original)_(sizes?|shapes?|hw)$")
# For settings, the first pattern that matches the name gives the values.
_FLOATS = {
    r"noise_(scale_)?(w|dur)": "full:0.8",
    r"noise_scale": "full:0.667",
    r"thresh|(^|_)(iou|conf)(_|$)": "full:0.5",
    r"top_p": "full:0.9",
    r"(^|_)(sr|sampl(e|ing)_rate)$": "full:16000",
    r"scale|speed|rate|ratio|pace|tempo|alpha|temperature|penalty|factor|control|wav_lens": "ones",
}
_WHOLE_NUMBERS = {
    r"(^|_)(sr|sampl(e|ing)_rate)$": "full:16000",
    r"(^|_)(sid|spk|speakers?|lid|lang|language|voice)(_|$)|^min_": "zeros",
    r"^max_|(^|_)(steps|iterations|iters|trip_count)$": _TURNS,
    r"beams|return_sequences|top_?k|speed|scale": "ones",
}


def assign_roles(inputs: Sequence[Slot], uses: Sequence[Uses]) -> None:
    """Fills in `decides_work`, `usual`, `follows` and `counts`."""
    lengths = []
    for slot, used in zip(inputs, uses, strict=True):
        if slot.kind == "tensor":
            slot.decides_work = "work" in used
            slot.usual = _named_setting(slot, inputs)
            if not slot.usual and (_is_length(slot, used) or _is_picture_size(slot)):
                lengths.append((slot, used))
                slot.usual = _TURNS  # Unless there is an input for it to measure.
            slot.usual = slot.usual or _usual(slot, used)
    data = [place for place, slot in enumerate(inputs) if slot.shape and not slot.usual]
    for slot, used in lengths:
        _measure(slot, used, inputs, data)
    for slot in inputs:
        open_sizes = slot.bounded or UNNAMED_AXIS in slot.free_axes.values()
        if slot.follows is None and open_sizes and (slot.usual or slot.dtype in ("int32", "int64")):
            first = next((place for place in data if _goes_with(slot, inputs[place])), None)
            slot.follows = None if first is None or inputs[first] is slot else first


def _goes_with(slot: Slot, data: Slot) -> bool:
    """As a mask goes with its tokens: it is free where they are, and starts from the same sizes."""
    shape = slot.shape or ()
    alike = slot.bounded == data.bounded and slot.free_axes.keys() <= data.free_axes.keys()
    return alike and shape == (data.shape or ())[: len(shape)]


def _words(slot: Slot) -> str:
    """Of serving_default_speechLengths:0, they are speech_lengths."""
    name = re.sub(r"^serving_default_|:\d+$", "", slot.name or "")
    return re.sub(r"[^a-z0-9]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())


def _one_a_row(slot: Slot) -> bool:
    return all(size == 1 for size in (slot.shape or ())[1:]) and slot.free_axes.keys() <= {0}


def _named_setting(slot: Slot, inputs: Sequence[Slot]) -> str | None:
    name, floats = _words(slot), is_float(slot.dtype or "")
    if slot.elements > _MAX_SETTINGS:
        return None
    if slot.dtype == "bool":
        cached = any(each.elements > 1 and "past" in _words(each) for each in inputs)
        return "zeros" if "train" in name or ("use_cache" in name and not cached) else None
    if floats and name == "scales" and slot.shape == (3,):  # A VITS voice's noise, length and noise of durations.
        return "values:0.667,1,0.8"
    table = _FLOATS if floats else _WHOLE_NUMBERS
    return next((spec for pattern, spec in table.items() if re.search(pattern, name)), None)


def _is_length(slot: Slot, used: Uses) -> bool:
    name, floats = _words(slot), is_float(slot.dtype or "")
    if slot.dtype in ("bool", "int8", "uint8") or slot.scale or not _one_a_row(slot):
        return False
    if floats:  # A petal has a length too.
        return bool(used and _LENGTH.search(name))
    if "length" in used:
        return True
    if _PAST.search(name):
        return False
    by_graph = not slot.index_limit and "position" not in used and bool(used.keys() & {"end", "turns"})
    return by_graph or bool(_LENGTH.search(name))


def _is_picture_size(slot: Slot) -> bool:
    return bool(_PICTURE_SIZE.search(_words(slot))) and (slot.shape or ())[-1:] == (2,)


def _usual(slot: Slot, used: Uses) -> str | None:
    name, floats, shape = _words(slot), is_float(slot.dtype or ""), slot.shape or ()
    if re.search(r"masks?(_|$)", name) or slot.dtype == "bool":
        hides = re.search(r"pad(ding)?_mask", name) or ("hides" in used and slot.elements > 1)
        return "zeros" if hides else "ones"
    if floats:  # A random speed or scale may be negative, and then there is nothing to do.
        return "ones" if "work" in used and len(shape) <= 1 and slot.elements <= _MAX_SETTINGS else None
    if slot.scale or slot.dtype in ("int8", "uint8"):
        return None
    if re.search(r"position|(^|_)pos(_|$)", name) or ("position" in used and len(shape) == 1):
        # Those of several tokens count up. Several that are a batch's, or a slice's corner, start at 0.
        counts = shape and 1 < shape[-1] <= (slot.index_limit or shape[-1]) and ("pos" in name or "work" not in used)
        return "range:0" if counts else "zeros"
    if re.search(r"token_type|segment", name):
        return f"integers:0,{slot.index_limit}" if slot.index_limit and slot.elements > 1 else "zeros"
    if slot.elements != 1 or slot.free_axes.keys() - {0}:
        return None
    if _PAST.search(name) or "position" in used:
        return "zeros"
    return "ones" if "work" in used and not slot.index_limit else None


def _measure(slot: Slot, used: Uses, inputs: Sequence[Slot], data: list[int]) -> None:
    """Finds the input whose size this one gives: that of a like name, or else the nearest before it."""
    own = next(place for place, each in enumerate(inputs) if each is slot)
    stem, sizes = _LENGTH.sub("", _words(slot)), used.get("length", set()) | used.get("end", set())
    picture = _is_picture_size(slot)
    axes = {
        place: _picture_axes(inputs[place]) if picture else _time_axis(inputs[place], slot, sizes) for place in data
    }
    # A loop over a tensor of one size is as likely a number of steps that has nothing to do with that size.
    counted = used.keys() & {"turns", "end", "length"} == {"turns"} and not _LENGTH.search(_words(slot))
    fitting = [place for place in data if axes[place] and (not counted or axes[place][0] in inputs[place].free_axes)]

    def likelihood(place: int) -> tuple[bool | int, ...]:
        other, axis = inputs[place], axes[place][0]
        named, free = _words(other), axis in other.free_axes or other.bounded
        related = bool(stem and named) and (named.startswith(stem) or stem.startswith(named))
        return named == stem != "", related, (other.shape or ())[axis] in sizes, free, place < own, -abs(own - place)

    if fitting:
        slot.follows = max(fitting, key=likelihood)
        slot.counts, slot.usual = axes[slot.follows], None


def _time_axis(data: Slot, length: Slot, sizes: set[int]) -> tuple[int, ...]:
    shape, batch = data.shape or (), length.free_axes.get(0, UNNAMED_AXIS)
    rows = [axis for axis, name in data.free_axes.items() if name == batch != UNNAMED_AXIS]
    rows = rows or [axis for axis, size in enumerate(shape) if size == length.elements and len(shape) > 1][:1]
    axes = [axis for axis, size in enumerate(shape) if axis not in rows and (size > 1 or axis in data.free_axes)]

    def likelihood(axis: int) -> tuple[bool | int, ...]:
        timed = bool(re.search(r"seq|len|time|frame|^t$", data.free_axes.get(axis, ""), re.I))
        return timed, shape[axis] in sizes, axis in data.free_axes, shape[axis] not in _FEATURE_SIZES, -axis

    return (max(axes, key=likelihood),) if axes else ()


def _picture_axes(data: Slot) -> tuple[int, ...]:
    shape = data.shape or ()
    return () if len(shape) != 4 else (1, 2) if shape[3] <= 4 < shape[1] else (2, 3)
