"""The document of a finished export."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from fairlap.catalog.units import change, count_of, number, percentage, quantity
from fairlap.exporting.analysis import ExportReport
from fairlap.exporting.language import TextQuality
from fairlap.layers.document import layers_section
from fairlap.outputs.document import about_output, worth_listing
from fairlap.view.document import Card, Document, Facts, Figure, Section, Table, Verbatim, joined
from fairlap.view.result import Rows, Shown, flat


class ExportResult(Shown, ExportReport):
    def document(self) -> Document:
        samples = self.calibration_samples
        noun = "chunk" if self.quality else "sample"
        calibrated = f"calibrated on {count_of(samples, noun)}" if samples else None
        wider = f"{count_of(len(self.int8_modules), 'module')} in 8 bits" if self.int8_modules else None
        kept = f"{', '.join(self.keep_float)} in float" if self.keep_float else None
        variant = joined([self.quantize, calibrated, wider, kept, *self.rewrites, self._decoded()], ", ")
        parts = [self, self.decoder] if self.decoder else [self]
        sizes = [each for part in parts for each in part.files.items()]
        files = [(Path(path).name, Figure(quantity(size, "bytes"))) for path, size in sizes]
        titles = ["The encoder", "The decoder"] if self.decoder else ["Inputs and outputs"]
        sections = [
            *(layers_section(Path(part.model).name, part.layers) for part in parts if part.layers),
            _quality_section(self.quality) if self.quality else None,
            Section("Files", Card(None, Table(["File", "Size"], files))),
            *(Section(title, Card(None, Facts(_signature(part)))) for title, part in zip(titles, parts, strict=True)),
            Section("Next", Verbatim("\n".join(self.next))),
        ]
        answer = f"Exported {' and '.join(part.model for part in parts)}."
        return Document(Path(self.model).name, answer, variant, warnings=self.warnings, sections=sections)

    def tables(self) -> dict[str, Rows]:
        return {"outputs": list(map(flat, self.outputs))}

    def _decoded(self) -> str | None:
        if not self.decoded_tokens:
            return None
        if self.same_tokens == self.decoded_tokens:
            return f"{count_of(self.decoded_tokens, 'greedy step')} gave PyTorch's tokens"
        return f"a greedy decode left PyTorch's tokens at step {(self.same_tokens or 0) + 1} of {self.decoded_tokens}"


def _signature(report: ExportReport) -> Iterator[tuple[str | None, str]]:
    alike = [(text, len(list(run))) for text, run in groupby(report.inputs)]  # A cache has many of one shape.
    yield "Inputs", "; ".join(f"{count} × {text}" if count > 3 else "; ".join([text] * count) for text, count in alike)
    for outputs, where in ((report.outputs, ""), (report.largest_outputs, " at the bounds")):
        listed, rest = worth_listing(outputs)
        for index, output in listed:
            against = "" if report.quality else f" against PyTorch: {about_output(output)}"
            yield f"Output {index}{where}", f"{output.dtype}{list(output.shape)}{against}"
        if rest:
            yield None, rest


def _quality_section(quality: TextQuality) -> Section:
    rise = change(quality.perplexity / quality.float_perplexity)
    text = "the part of --data" if quality.text == "data" else "the float model's own writing"
    facts = {
        "Perplexity": f"{number(quality.perplexity)}, against {number(quality.float_perplexity)} in float ({rise})",
        "KL divergence": f"{number(quality.kl_divergence, 2)} from float, and "
        f"{number(quality.simulated_kl_divergence, 2)} in PyTorch's simulation",
        "Top-token agreement": percentage(quality.top_token_agreement),
        "Scored": f"{count_of(quality.tokens, 'token')} of {text} that calibration didn't see, in the real runtime",
    }
    return Section("Quality", Card(None, Facts(facts.items())))
