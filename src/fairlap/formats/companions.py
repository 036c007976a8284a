"""The files that `export` writes beside a model, and that the other commands find by name.

They start with the model's stem, as in m.inputs.safetensors. Where m.pte has taken those names, the files of m.onnx
start with its whole name, as in m.onnx.inputs.safetensors.
"""

from pathlib import Path
from typing import Literal

CompanionKind = Literal["etrecord", "modules", "inputs", "expected", "tokenizer", "layers", "preprocessing"]
ENDINGS = {
    "etrecord": ".etrecord",
    "modules": ".modules.json",
    "inputs": ".inputs.safetensors",
    "expected": ".expected.safetensors",
    "tokenizer": ".tokenizer.json",
    "layers": ".layers.json",
    "preprocessing": ".preprocessing.json",
}


def has_own_names(model: Path) -> bool:
    """Returns whether the model's companions start with its whole name. Every export has expected outputs."""
    return model.with_name(model.name + ENDINGS["expected"]).is_file()


def named(model: Path, start: str, kind: CompanionKind) -> Path:
    """Returns the path beside a model of the companion whose name has this start."""
    return model.with_name(start + ENDINGS[kind])


def companion(model: Path, kind: CompanionKind) -> Path:
    """Returns the path that a model's companion of this kind has, whether or not it is there."""
    return named(model, model.name if has_own_names(model) else model.stem, kind)


def find_companion(model: Path, kind: CompanionKind) -> Path | None:
    """Returns the path of a model's companion of this kind, or None if it is not there."""
    path = companion(model, kind)
    return path if path.is_file() else None
