"""Which layer did quantization hurt?"""

from typing import Literal

from msgspec import Struct

from fairlap.layers.stored import Layer, Layers

FALLEN_DB = 20.0  # Noise of a tenth of the signal's amplitude.


class LayersReport(Struct, kw_only=True, omit_defaults=True):
    values: Literal["simulation", "runtime"]
    layers: list[Layer]
    threshold_db: float
    first_fall: int | None = None  # Indices into `layers`.
    noisiest: list[int] = []  # The three that add the most noise of their own, worst first.
    output_sqnr_db: list[float | None]


def report_layers(table: Layers) -> LayersReport:
    total = {i: layer.sqnr_db for i, layer in enumerate(table.layers) if layer.sqnr_db is not None}
    own = {i: layer.own_sqnr_db for i, layer in enumerate(table.layers) if layer.own_sqnr_db is not None}
    return LayersReport(
        values=table.values,
        layers=table.layers,
        threshold_db=FALLEN_DB,
        first_fall=next((i for i, ratio in total.items() if ratio < FALLEN_DB), None),
        noisiest=sorted(own, key=own.__getitem__)[:3],
        output_sqnr_db=table.output_sqnr_db,
    )
