"""How far a quantized model strays from its float original, module by module."""

from typing import Literal

from msgspec import Struct


class Layer(Struct, kw_only=True, omit_defaults=True):
    """One call of a module. A ratio is absent where there is no noise, or no signal."""

    module: str
    op: str  # The last operator that the module itself runs.
    sqnr_db: float | None = None  # With the noise of every layer before it.
    own_sqnr_db: float | None = None  # Given the float model's values as its inputs.


class Layers(Struct, kw_only=True, omit_defaults=True):
    values: Literal["simulation", "runtime"]  # Who computed the quantized values: PyTorch, or the runtime.
    model_sha256: str  # Of the quantized model's file.
    layers: list[Layer]  # In the order in which they run.
    output_sqnr_db: list[float | None]  # By the same values, to hold against the runtime's outputs.
