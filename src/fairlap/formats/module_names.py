"""How an exported model says which PyTorch module each operator came from.

A .pte has NAME.modules.json beside it: the small part of an ETRecord that names its operators, by method. In an
.onnx or a .tflite, the module is a tag in the name of a node or of its output.
"""

import hashlib
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from fairlap.errors import InputError

MAX_BYTES = 64 << 20  # A language model with 30 layers has about 1 MB.
_TAG = re.compile(r"module\[([^\]]*)\]")
_FRAME = re.compile(r'^ *File "(.*)", line (\d+)', re.M)
# layers[:n] numbers its items as layers does. Whether layers[1:] does depends on its class, so that one stays.
_FROM_THE_START = re.compile(r"\.slice\((?:None|0), (?:None|-?\d+), (?:None|1)\)(?=\.)")

Decoded = TypeVar("Decoded")
Reasons = dict[int, dict[str, str]]  # Why nodes weren't delegated, by their debug handle and their operator.


@dataclass(frozen=True)
class EdgeNode:
    """One operator of the graph that was handed to the backends."""

    op: str  # Such as "convolution".
    origin: str | None  # The operator that it came from, before export broke that up.
    module: str | None
    source: str | None
    elements: tuple[int | None, ...]  # Of each output. None where the shape is dynamic.
    reads: int | None  # The debug handle of the node that made its first input.


class DelegateHandles(Struct):
    name: str
    delegate_map: dict[str, list[int] | int] | None = None  # Debug handles, by the name of the delegate's event.


@dataclass(frozen=True)
class MethodOrigins:
    """Where the operators of one method of a .pte came from."""

    nodes: dict[int, list[EdgeNode]]  # By debug handle. The pieces of one operator share it.
    handles: dict[int, list[int]]  # By instruction.
    delegates: dict[int, DelegateHandles]  # By instruction.
    reasons: Reasons = field(default_factory=dict)


def read_module_names(path: Path, method: str) -> MethodOrigins:
    """Returns what a NAME.modules.json says about one method."""
    methods = _decoded(path, lambda text: msgspec.json.decode(text, type=dict[str, MethodOrigins]))
    if method not in methods:
        raise InputError(f"{path} has no method {method!r}: it belongs to another model. Export the model again.")
    return methods[method]


def exported_sha256(path: Path) -> str:
    """Returns the hash that a NAME.modules.json had before any formatter added spaces or line ends to it."""
    return hashlib.sha256(_decoded(path, lambda text: msgspec.json.format(text, indent=-1)).encode()).hexdigest()


def _decoded(path: Path, decode: Callable[[str], Decoded]) -> Decoded:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB. Export the model again.")
    try:
        return decode(path.read_text("utf-8-sig"))
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {error}. Export the model again.") from error


def module_tag(module: str) -> str:
    """Returns the part of a name that stands for a module. The top module's path is empty."""
    return f"module[{module}]"


def tagged_module(name: str | None) -> str | None:
    """Returns the module that a name has a tag for. A runtime may have added to the name."""
    found = _TAG.search(name or "")
    return found[1] if found else None


def plain_path(path: str) -> str:
    """Returns a module's path as named_modules() has it, where torch.export reached it through a slice."""
    return _FROM_THE_START.sub("", path)


def common_start(paths: Iterable[Sequence[str]]) -> list[str]:
    """Returns the names with which all the paths start, which are those of the smallest module that holds them."""
    return [names[0] for names in takewhile(lambda names: len(set(names)) == 1, zip(*paths, strict=False))]


def as_handles(found: list[int | None] | list[int] | int | None) -> list[int]:
    """Returns debug handles as a list, since an ETRecord can hold one alone."""
    return [handle for handle in (found if isinstance(found, list) else [found]) if handle is not None]


def op_name(target: str) -> str:
    """Returns an operator's short name: aten.add.Tensor is add, and _operator.getitem is getitem."""
    words = target.split(".")
    return words[-2] if len(words) > 2 else words[-1]


def source_line(stack: str) -> str | None:
    """Returns the innermost line outside PyTorch: every convolution's innermost is the same line of conv.py."""
    frames = [(re.sub(r".*(?:site|dist)-packages/", "", file, count=1), line) for file, line in _FRAME.findall(stack)]
    own = [frame for frame in frames if not frame[0].startswith(("torch/", "<"))] or frames
    return ":".join(own[-1]) if own else None
