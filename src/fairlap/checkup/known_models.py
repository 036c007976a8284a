"""The two small models that come with fairlap, and what PyTorch gives for them. scripts/check_models.py makes them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fairlap.formats.tensors import Array

FOLDER = Path(__file__).with_name("models")


@dataclass(frozen=True)
class KnownModel:
    name: str
    least_db: float  # A sound runtime keeps at least this signal-to-noise ratio against PyTorch.

    @property
    def path(self) -> Path:
        return FOLDER / f"{self.name}.pte"

    @property
    def expected(self) -> Path:
        return FOLDER / f"{self.name}.npy"


# The int8 model is held to PyTorch's own quantized outputs, from which kernels differ only in how they round.
FLOAT, INT8 = KnownModel("float32", 80), KnownModel("int8", 30)


def known_input() -> Array:
    """Returns the input of both. It is made with whole numbers, so it is the same on every machine."""
    return ((np.arange(3 * 64 * 64, dtype=np.int64) ** 2 % 257 - 128) / 64).astype(np.float32).reshape(1, 3, 64, 64)
