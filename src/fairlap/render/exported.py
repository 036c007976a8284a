"""A finished export, in the terminal."""

from collections.abc import Iterator
from pathlib import Path

from rich.console import Group, RenderableType
from rich.text import Text

from fairlap.catalog.units import count_of, quantity
from fairlap.exporting.analysis import ExportReport
from fairlap.render import words
from fairlap.render.layers import render_layers
from fairlap.render.terminal import render_warnings, spaced
from fairlap.render.text import cell, indented, table
from fairlap.view.escaping import plain


def render_export(report: ExportReport) -> RenderableType:
    sections = [Group(*render_layers(report.model, report.layers))] if report.layers else []
    sections.append(Group(*_summary(report)))
    if report.warnings:
        sections.append(Group(*render_warnings(report.warnings)))
    commands = (Text(f"  {plain(command)}", overflow="ignore", no_wrap=True) for command in report.next)
    return spaced([*sections, Group(cell("Next", "bold"), *commands)])


def _summary(report: ExportReport) -> Iterator[RenderableType]:
    samples = report.calibration_samples
    variant = (report.quantize or "") + (f", calibrated on {count_of(samples, 'sample')}" if samples else "")
    yield Text.assemble(cell(f"Exported {report.model}", "bold"), cell(f"  {variant}", "dim"))
    files = table("", "", right=[1])
    for path, size in report.files.items():
        files.add_row(cell(Path(path).name), quantity(size, "bytes"))
    yield indented(files)
    yield ""
    rows = table("", "")
    rows.add_row("Inputs", cell("; ".join(report.inputs)))
    for outputs, note in ((report.outputs, ""), (report.largest_outputs, " at the bounds")):
        for index, output in enumerate(outputs):
            about = f"{output.dtype}{list(output.shape)} against PyTorch: {words.about_output(output)}"
            rows.add_row(f"Output {index}{note}", cell(about))
    yield indented(rows)
