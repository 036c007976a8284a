"""Finds where a quantized model's noise comes from."""

from fairlap.layers.report import LayersReport
from fairlap.layers.stored import Layers

FALLEN_DB = 20.0  # Noise of a tenth of the signal's amplitude.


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
