"""The per-module table of a quantized model, in the terminal."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from fairlap.layers.report import LayersReport
from fairlap.layers.stored import Layer
from fairlap.render.text import cell, indented, table

_WHOSE = {"simulation": "PyTorch's simulation of the quantized model, not the runtime's", "runtime": "the runtime's"}


def render_layers(label: str, report: LayersReport) -> Iterator[RenderableType]:
    yield Text.assemble(cell(label, "bold"), cell("  signal-to-noise ratio after each module, in dB", "dim"))
    rows = table("", "module", "after", "own", right=[2, 3])
    for index, layer in enumerate(report.layers):
        name = Text.assemble(cell(layer.module), cell(f" {layer.op}" * (layer.op != layer.module), "dim"))
        fall = index == report.first_fall
        rows.add_row(">" * fall, name, *(_ratio(value, report) for value in (layer.sqnr_db, layer.own_sqnr_db)))
    yield rows
    yield ""
    for sentence in about_layers(report):
        yield indented(cell(sentence))


def about_layers(report: LayersReport) -> Iterator[str]:
    if report.first_fall is None:
        yield f"It never falls under {report.threshold_db:g} dB."
    else:
        layer = report.layers[report.first_fall]
        yield f"It first falls under {report.threshold_db:g} dB after {_named(layer, layer.sqnr_db)}."
    if report.noisiest:
        worst, *others = (_named(report.layers[i], report.layers[i].own_sqnr_db) for i in report.noisiest)
        yield f"The most noise of its own comes from {worst}{', then ' * bool(others)}{' and '.join(others)}."
    outputs = ", ".join(f"{ratio:.1f} dB" for ratio in report.output_sqnr_db if ratio is not None)
    yield (
        f"These values are {_WHOSE[report.values]}, on the export's example input."
        + f" By them, the outputs keep {outputs}." * bool(outputs)
    )


def _named(layer: Layer, ratio: float | None) -> str:
    return f"{layer.module} ({f'{layer.op}, ' * (layer.op != layer.module)}{ratio:.1f} dB)"


def _ratio(value: float | None, report: LayersReport) -> Text:
    return cell("-", "dim") if value is None else cell(f"{value:.1f}", "red" * (value < report.threshold_db))
