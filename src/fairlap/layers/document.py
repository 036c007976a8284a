"""The error of a quantized model, module by module."""

from collections.abc import Iterator

from fairlap.catalog.units import quantity
from fairlap.layers.report import LayersReport
from fairlap.layers.stored import Layer
from fairlap.view.charts import Axis, Plot, axis
from fairlap.view.document import Badge, Card, Chart, Extra, Figure, Key, Paragraph, Section, Table, Term, Text, named

_WHOSE = {"simulation": "PyTorch's simulation of the quantized model, not the runtime's", "runtime": "the runtime's"}


def layers_section(label: str, report: LayersReport) -> Section:
    """Returns the section that says after which module of that model the noise grows."""

    def row(index: int, layer: Layer) -> list[Text]:
        return [
            named(layer.module, layer.op if layer.op != layer.module else None),
            *(Figure(_decibels(ratio), ratio) for ratio in (layer.sqnr_db, layer.own_sqnr_db)),
            Badge("fail", "first fall") if index == report.first_fall else None,
            Figure(str(index + 1), index),
        ]

    headers: list[Text] = ["Module", Term("sqnr_db", "After it"), Term("own_sqnr_db", "Its own"), None, Extra("Order")]
    table = Table(headers, (row(*each) for each in enumerate(report.layers)), sortable=True, search="modules")
    legend = [Key("c0", Term("layers", "After each module")), Key("c1", Term("own_sqnr_db"))]
    cards = [Card(None, [Chart(_plot(report), legend), map(Paragraph, _sentences(report))]), Card(None, table)]
    return Section("Error by layer", cards, f"{label}: signal-to-noise ratio, where higher is better")


def _sentences(report: LayersReport) -> Iterator[str]:
    if report.first_fall is None:
        yield f"It never falls under {report.threshold_db:g} dB."
    else:
        layer = report.layers[report.first_fall]
        yield f"It first falls under {report.threshold_db:g} dB after {_with_ratio(layer, layer.sqnr_db)}."
    if report.noisiest:
        worst, *others = (_with_ratio(report.layers[i], report.layers[i].own_sqnr_db) for i in report.noisiest)
        rest = f", then {' and '.join(others)}" if others else ""
        yield f"The most noise of its own comes from {worst}{rest}."
    outputs = ", ".join(f"{ratio:.1f} dB" for ratio in report.output_sqnr_db if ratio is not None)
    kept = f" By them, the outputs keep {outputs}." if outputs else ""
    yield f"These values are {_WHOSE[report.values]}, on the export's example input.{kept}"


def _with_ratio(layer: Layer, ratio: float | None) -> str:
    return f"{layer.module} ({'' if layer.op == layer.module else f'{layer.op}, '}{ratio:.1f} dB)"


def _decibels(ratio: float | None) -> str | None:
    return None if ratio is None else quantity(ratio, "dB")


def _plot(report: LayersReport) -> Plot:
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
    return plot
