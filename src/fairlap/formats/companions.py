"""The files that `export` writes beside a model, and that the other commands find by name."""

from pathlib import Path
from typing import Literal

CompanionKind = Literal["etrecord", "inputs", "expected", "tokenizer", "layers", "preprocessing"]
_ENDINGS = {
    "etrecord": ".etrecord",
    "inputs": ".inputs.safetensors",
    "expected": ".expected.safetensors",
    "tokenizer": ".tokenizer.json",
    "layers": ".layers.json",
    "preprocessing": ".preprocessing.json",
}


def companion(model: Path, kind: CompanionKind) -> Path:
    """Returns the path that a model's companion of this kind has, whether or not it is there."""
    return model.with_name(model.stem + _ENDINGS[kind])


def find_companion(model: Path, kind: CompanionKind) -> Path | None:
    """Returns the path of a model's companion of this kind, or None if it is not there."""
    path = companion(model, kind)
    return path if path.is_file() else None
