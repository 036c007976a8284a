"""The files that `export` writes beside a model, and that the other commands find by name."""

from pathlib import Path
from typing import Literal

Kind = Literal["etrecord", "inputs", "expected", "tokenizer", "layers"]
_ENDINGS = {
    "etrecord": ".etrecord",
    "inputs": ".inputs.safetensors",
    "expected": ".expected.safetensors",
    "tokenizer": ".tokenizer.json",
    "layers": ".layers.json",
}


def companion(model: Path, kind: Kind) -> Path:
    return model.with_name(model.stem + _ENDINGS[kind])


def find_companion(model: Path, kind: Kind) -> Path | None:
    path = companion(model, kind)
    return path if path.is_file() else None
