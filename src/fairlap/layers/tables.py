"""Reads the table of layers that `export` leaves beside a quantized model."""

from pathlib import Path

import msgspec

from fairlap.errors import InputError
from fairlap.formats.companions import CompanionKind, companion, find_companion
from fairlap.formats.tensors import read_tensors
from fairlap.layers.stored import Layers
from fairlap.outputs.agreement import difference
from fairlap.record.files import describe_file
from fairlap.runtimes import runtime_for

SAME_EXPORT_DB = 80  # PyTorch's own outputs differ in the last bits from machine to machine.
MAX_TABLE_BYTES = 64 << 20
_ADVICE = "Make both with `fairlap export` from one source, the second with --quantize int8 --layers."


def read_layers(model: Path) -> Layers:
    path = find_companion(model, "layers")
    if path is None:
        raise InputError(f"--layers needs {companion(model, 'layers')}, which doesn't exist. {_ADVICE}")
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_TABLE_BYTES >> 20} MiB. {_ADVICE}")
    try:
        table = msgspec.json.decode(path.read_text("utf-8-sig"), type=Layers)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {error}. {_ADVICE}") from error
    if table.model_sha256 != describe_file("model", model).sha256:
        raise InputError(f"{path} describes another file than {model}, which has changed since. {_ADVICE}")
    return table


def layers_against(base: Path, new: Path) -> Layers:
    """The table of `new`, once it is known that `base` is the float model that the table was measured against."""
    methods = runtime_for(base).describe(base).methods
    if any(method.precision != "full" for method in methods):
        raise InputError(f"--layers needs the float32 model first, and {base} isn't one. {_ADVICE}")
    table = read_layers(new)
    if not _same(base, new, "inputs"):
        raise InputError(f"{base} and {new} weren't exported with the same example inputs. {_ADVICE}")
    if not _same(base, new, "expected"):
        raise InputError(f"{new} wasn't quantized from {base}: their PyTorch models give other outputs. {_ADVICE}")
    return table


def _same(base: Path, new: Path, kind: CompanionKind) -> bool:
    if not find_companion(base, kind) or not find_companion(new, kind):
        return False
    ours, theirs = (dict(read_tensors(companion(model, kind))) for model in (base, new))
    found = (difference([(ours[name], theirs[name])]) for name in ours)
    return ours.keys() == theirs.keys() and all(d.identical or (d.sqnr_db or 0) > SAME_EXPORT_DB for d in found)
