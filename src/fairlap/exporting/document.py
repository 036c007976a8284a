"""The document of a finished export."""

from collections.abc import Iterator
from pathlib import Path

from fairlap.catalog.units import count_of, quantity
from fairlap.exporting.analysis import ExportReport
from fairlap.layers.document import layers_section
from fairlap.outputs.document import about_output
from fairlap.view.document import Card, Document, Facts, Figure, Section, Table, Verbatim, joined
from fairlap.view.result import Rows, Shown, flat


class ExportResult(Shown, ExportReport):
    def document(self) -> Document:
        samples = self.calibration_samples
        calibrated = f"calibrated on {count_of(samples, 'sample')}" if samples else None
        kept = f"{', '.join(self.keep_float)} in float" if self.keep_float else None
        variant = joined([self.quantize, calibrated, kept, *self.rewrites], ", ")
        files = [(Path(path).name, Figure(quantity(size, "bytes"))) for path, size in self.files.items()]
        name = Path(self.model).name
        sections = [
            layers_section(name, self.layers) if self.layers else None,
            Section("Files", Card(None, Table(["File", "Size"], files))),
            Section("Inputs and outputs", Card(None, Facts(self._signature()))),
            Section("Next", Verbatim("\n".join(self.next))),
        ]
        return Document(name, f"Exported {self.model}.", variant, warnings=self.warnings, sections=sections)

    def tables(self) -> dict[str, Rows]:
        return {"outputs": list(map(flat, self.outputs))}

    def _signature(self) -> Iterator[tuple[str, str]]:
        yield "Inputs", "; ".join(self.inputs)
        for outputs, where in ((self.outputs, ""), (self.largest_outputs, " at the bounds")):
            for index, output in enumerate(outputs):
                about = f"{output.dtype}{list(output.shape)} against PyTorch: {about_output(output)}"
                yield f"Output {index}{where}", about
