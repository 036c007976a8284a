"""Sizes for the axes that a model leaves free."""

import ast
import operator
import re
from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from fairlap.formats.dtypes import is_float
from fairlap.record.model import Slot

UNNAMED_AXIS = "?"
_SEQUENCE_LENGTH, _IMAGE_SIDE, _AUDIO_SAMPLES = 128, 224, 16_000
_PLACEHOLDER = re.compile(r"\W*(none|null|nil|any|dyn|dynamic|dim|unk|unknown|undefined|var|variable|1|)\W*", re.I)
_BATCH = re.compile(r"batch|^bsz?$|^b$", re.I)
_PAST = re.compile(r"past[a-z_]*", re.I)
_TOKENS = re.compile(r"(decoder_)?seq(uence)?(_len(gth)?)?", re.I)
_TOTAL = re.compile(r"total_(seq(uence)?_)?len(gth)?", re.I)
_AUDIO = re.compile(r"audio|wav|pcm|speech|input_values|samples$", re.I)
# The first that matches an axis's name gives its size.
_SIZES_BY_NAME = {
    _BATCH.pattern: 1,
    f"^{_PAST.pattern}$": 0,  # An empty cache, so that a mask is as long as the tokens.
    r"channel|^c$": 3,
    r"height|width|^[hw]$": _IMAGE_SIDE,
    r"seq|len|token|time|frame|phoneme|nodes|edges|points|boxes|^t$": _SEQUENCE_LENGTH,
}
_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.FloorDiv: operator.floordiv,
}


def free_axes(dims: Sequence[int | str], dtype: str) -> dict[int, str]:
    """Returns the names of the free axes, where a name that only says "any size" counts as none."""
    named = {axis: dim for axis, dim in enumerate(dims) if isinstance(dim, str)}
    # No picture is as high as its batch is long, but a matrix can be square.
    square = len(dims) == 2 and is_float(dtype) and not _BATCH.search(named.get(0, ""))
    reused = named.get(0) if dims.count(named.get(0, "")) > 1 and not square else None
    return {axis: UNNAMED_AXIS if dim == reused or _PLACEHOLDER.fullmatch(dim) else dim for axis, dim in named.items()}


def starting_shape(slot: Slot, inputs: Sequence[Slot]) -> tuple[int, ...]:
    """Returns the shape with a usual size for each free axis that holds 1, as converters write where none was given."""
    sizes = enumerate(slot.shape or ())
    return tuple(_starting_size(slot, axis, inputs) if axis in slot.free_axes and n <= 1 else n for axis, n in sizes)


def _starting_size(slot: Slot, axis: int, inputs: Sequence[Slot]) -> int:
    name, shape = slot.free_axes[axis].lower(), slot.shape or ()
    last, floats = axis == len(shape) - 1, is_float(slot.dtype or "")
    rows = axis == 0 and (_rank(inputs) > 1 or not (floats or slot.index_limit))
    named = next((size for pattern, size in _SIZES_BY_NAME.items() if re.search(pattern, name)), None)
    raw = last and floats and not rows and all(size == 1 for size in shape[1:-1])
    if raw and named in (None, _SEQUENCE_LENGTH) and _AUDIO.search(f"{slot.name} {name}"):
        return _AUDIO_SAMPLES
    if named is not None:
        return named
    if len(shape) == 3 and slot.dtype == "uint8" and shape[2] == 3:  # One picture, with no batch.
        return _IMAGE_SIDE
    after_time = name == "n" and axis == 1 and 0 in slot.free_axes and _starting_size(slot, 0, inputs) > 1
    return 1 if rows or after_time else _IMAGE_SIDE if len(shape) == 4 else _SEQUENCE_LENGTH


def starting_sizes(inputs: Sequence[Slot]) -> dict[str, int]:
    """Returns one size for each name: the largest that any of its places asks for, so that none is shrunk."""
    sizes: dict[str, int] = {}
    for slot in inputs:
        for axis, name in slot.free_axes.items():
            sizes[name] = max(sizes.get(name, 0), _starting_size(slot, axis, inputs))
    sizes.pop(UNNAMED_AXIS, None)
    if any(re.fullmatch(rf"{_PAST.pattern} *\+ *1", name) for name in sizes):  # It takes one token at a time.
        sizes |= {name: 1 for name in sizes if _TOKENS.fullmatch(name)}
    return sizes


def resized(slots: Sequence[Slot], given: Mapping[str, int], usual: Mapping[str, int] | None = None) -> list[Slot]:
    """Returns the slots with the given sizes, and with axes such as `past + 1` worked out from the others."""
    sizes = {name: (slot.shape or ())[axis] for slot in slots for axis, name in slot.free_axes.items()}
    sizes = sizes | dict(usual or {})
    sizes.pop(UNNAMED_AXIS, None)
    formulas = {name: formula for name in sizes if (formula := _formula(name, sizes))}
    for name in formulas.keys() & given.keys():
        sizes |= _solved(formulas[name], given[name], sizes | dict(given), given)
    sizes |= given
    sizes |= {name: _value(formula, sizes) for name, formula in formulas.items() if name not in given}
    return [
        replace(
            slot, shape=tuple(sizes.get(slot.free_axes.get(axis, ""), size) for axis, size in enumerate(slot.shape))
        )
        if slot.shape and slot.free_axes
        else slot
        for slot in slots
    ]


def assumed_axes(slot: Slot, inputs: Sequence[Slot], given: Mapping[str, int]) -> tuple[int, ...]:
    """Returns the axes whose sizes nothing gave. A batch of one is what a benchmark means, and is left out."""
    shape = slot.shape or ()
    if slot.bounded:
        return tuple(axis for axis, size in enumerate(shape) if size > 1)
    names = {name: 0 for each in inputs for name in each.free_axes.values()}
    formulas = {name: formula for name in names if (formula := _formula(name, names))}
    settled = set(given).union(*(_terms(formula) for name, formula in formulas.items() if name in given))
    settled |= {name for name, formula in formulas.items() if _terms(formula) <= names.keys()}
    return tuple(
        axis
        for axis, name in slot.free_axes.items()
        if name not in settled
        and not (shape[axis] == 1 and (_BATCH.search(name) or name in "nN" or (axis == 0 and _rank(inputs) > 1)))
    )


def _rank(inputs: Sequence[Slot]) -> int:
    return max((len(slot.shape or ()) for slot in inputs), default=0)


def _formula(name: str, sizes: Mapping[str, int]) -> ast.expr | None:
    """The arithmetic that a name spells out. It is only parsed, and never run."""
    if _TOTAL.fullmatch(name) and (past := next(filter(_PAST.fullmatch, sizes), None)):
        name = f"{past} + {next(filter(_TOKENS.fullmatch, sizes), 1)}"
    if not re.fullmatch(r"[A-Za-z0-9_ ()]*([-+*/][A-Za-z0-9_ ()]*){1,12}", name[:200]) or len(name) > 200:
        return None
    try:
        tree = ast.parse(name.strip(), mode="eval").body
    except SyntaxError:
        return None
    plain = all(
        isinstance(node, (ast.BinOp, ast.Name, ast.Load, *_OPERATORS)) or type(getattr(node, "value", None)) is int
        for node in ast.walk(tree)
    )
    # A hyphen or a slash is as likely a part of a name, as in batch-size.
    return tree if plain and (_terms(tree) <= sizes.keys() or not set(name) & set("-/")) else None


def _terms(formula: ast.expr) -> set[str]:
    return {node.id for node in ast.walk(formula) if isinstance(node, ast.Name)}


def _value(formula: ast.expr, sizes: Mapping[str, int]) -> int:
    match formula:
        case ast.BinOp(left, op, right):
            first, second = _value(left, sizes), _value(right, sizes)
            divides = isinstance(op, ast.Div | ast.FloorDiv)
            return max(0, _OPERATORS[type(op)](first, max(second, 1) if divides else second))
        case ast.Name(name):
            usual = (size for pattern, size in _SIZES_BY_NAME.items() if re.search(pattern, name.lower()))
            return sizes.get(name, next(usual, _SEQUENCE_LENGTH))
    return int(getattr(formula, "value", 0))


def _solved(formula: ast.expr, size: int, sizes: Mapping[str, int], given: Mapping[str, int]) -> dict[str, int]:
    """A mask of `past + 1` that is given 65 places sets `past` to 64."""
    for name in sorted(_terms(formula) - given.keys(), key=lambda name: not _PAST.fullmatch(name)):
        low, high = (_value(formula, {**sizes, name: tried}) for tried in (size, 2 * size))
        found = size + (size - low) * size // (high - low) if high != low else -1
        if found >= 0 and _value(formula, {**sizes, name: found}) == size:
            return {name: found}
    return {}
