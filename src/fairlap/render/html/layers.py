"""The error of a quantized model, module by module."""

from fairlap.catalog.units import quantity
from fairlap.layers.report import LayersReport
from fairlap.layers.stored import Layer
from fairlap.render.html.markup import (
    Cells,
    Figure,
    Part,
    Section,
    card,
    dim,
    join,
    legend,
    note,
    swatch,
    table,
    tag,
    term,
)
from fairlap.render.html.plot import Axis, Plot, axis
from fairlap.render.layers import about_layers
from fairlap.reports import CaseReport


def layers_section(case: CaseReport) -> Section | None:
    if not (report := case.layers):
        return None

    def row(index: int, layer: Layer) -> Cells:
        ratios = (Figure(_decibels(ratio), ratio) for ratio in (layer.sqnr_db, layer.own_sqnr_db))
        return [tag("span.name", layer.module, " ", dim(layer.op)), *ratios, Figure(str(index + 1), index)]

    headers = ["Module", term("sqnr_db", "After it"), term("own_sqnr_db"), "Order"]
    listing = table(
        headers, (row(*each) for each in enumerate(report.layers)), sortable=True, search="modules", first=8
    )
    keys = legend(swatch("c0", term("layers", "After each module")), swatch("c1", term("own_sqnr_db")))
    chart = card(None, keys, _chart(report), note(join(about_layers(report), " ")))
    return Section("Error by layer", [chart, card(None, listing)], "higher is better")


def _decibels(ratio: float | None) -> str | None:
    return None if ratio is None else quantity(ratio, "dB")


def _chart(report: LayersReport) -> Part:
    total = [(i + 1, layer.sqnr_db) for i, layer in enumerate(report.layers) if layer.sqnr_db is not None]
    own = [(i + 1, layer.own_sqnr_db) for i, layer in enumerate(report.layers) if layer.own_sqnr_db is not None]
    ticks = axis([1, len(report.layers)], "count", pad=0).ticks
    across = Axis(0.5, len(report.layers) + 0.5, ticks, "Modules, in the order of running")
    up = axis([report.threshold_db, *(ratio for _, ratio in total + own)], "dB", pad=0.08)
    plot = Plot("Signal-to-noise ratio by module", across, up, height=220)
    for place, layer in enumerate(report.layers, 1):
        ratios = f"after it {_decibels(layer.sqnr_db) or 'no ratio'}, own {_decibels(layer.own_sqnr_db) or 'no ratio'}"
        plot.box((place - 0.5, place + 0.5), None, "clear", f"{layer.module} ({layer.op})\n{ratios}")
    plot.level(report.threshold_db, f"{report.threshold_db:g} dB", "bad")
    plot.dots(own, "c1")
    plot.line(total, "thick.c0")
    if report.first_fall is not None:
        plot.upright(report.first_fall + 1, "first fall", "grey")
    return plot.draw()
