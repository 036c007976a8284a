"""Which layer did quantization hurt?"""

from typing import Literal

from msgspec import Struct

from fairlap.layers.stored import Layer


class LayersReport(Struct, kw_only=True, omit_defaults=True):
    values: Literal["simulation", "runtime"]
    layers: list[Layer]
    threshold_db: float
    first_fall: int | None = None  # Indices into `layers`.
    noisiest: list[int] = []  # The three that add the most noise of their own, worst first.
    output_sqnr_db: list[float | None]
