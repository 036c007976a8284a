"""The modules that `--keep-float` names."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from fairlap.errors import InputError
from fairlap.formats.module_names import plain_path

_OWN = ":own"


@dataclass(frozen=True)
class KeptFloat:
    """`path in kept` says whether the operators in that module's own code stay in float32."""

    patterns: Sequence[str] = ()

    def __contains__(self, path: str) -> bool:
        return any(_matches(pattern, path) for pattern in self.patterns)

    def check(self, graph: Any) -> None:
        """Refuses a pattern that names no operator of the traced graph."""
        paths = {module_of(node) for node in graph.nodes if node.op == "call_function"}
        paths_named("--keep-float", self.patterns, paths)


def paths_named(option: str, patterns: Sequence[str], paths: set[str]) -> set[str]:
    """Returns the paths that the option's patterns name, and refuses a pattern that names none."""
    for pattern in patterns:
        if not any(_matches(pattern, path) for path in paths):
            raise InputError(f"{option} {pattern!r} {_why_not(pattern, paths)}")
    return {path for path in paths if any(_matches(pattern, path) for pattern in patterns)}


def module_of(node: Any) -> str:
    """Returns the path of the innermost module that ran a node. The top module's is empty."""
    path, _ = [("", ""), *node.meta.get("nn_module_stack", {}).values()][-1]
    return plain_path(path)


def op_of(node: Any) -> str:
    """Returns the short name of a node's operator: both aten.add.Tensor and aten.add_.Tensor are add."""
    return str(getattr(node.target, "__name__", "")).partition(".")[0].rstrip("_")


def _matches(pattern: str, path: str) -> bool:
    if pattern.endswith(_OWN):
        return fnmatchcase(path, pattern.removesuffix(_OWN))
    return any(fnmatchcase(each, pattern) for each in _lineage(path))


def _lineage(path: str) -> Iterator[str]:
    parts = path.split(".")
    return (".".join(parts[:length]) for length in range(1, len(parts) + 1))


def _why_not(pattern: str, paths: Iterable[str]) -> str:
    name = pattern.removesuffix(_OWN)
    known = sorted({each for path in paths for each in _lineage(path)} - {""})
    if name != pattern and (not name or any(fnmatchcase(each, name) for each in known)):
        return f"names a module whose own code runs no operator. Leave out {_OWN}, or name a module inside it."
    near = [each for each in known if each.endswith(f".{name}")][:3] or difflib.get_close_matches(name, known, 3, 0.5)
    if near:
        return f"names no module that the model runs. Did you mean {', '.join(near)}?"
    outermost = [each for each in known if "." not in each][:10]
    return f"names no module that the model runs. The outermost are: {', '.join(outermost) or _OWN}."
