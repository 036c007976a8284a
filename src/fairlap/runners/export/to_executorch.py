"""The steps from a traced model to a .pte."""

from typing import Any

import msgspec

from fairlap.exporting.job import ExportStep
from fairlap.formats.companions import companion
from fairlap.layers.stored import Layers
from fairlap.record.files import describe_file
from fairlap.runners.export.conversion import Conversion, nothing_to_quantize
from fairlap.runners.export.half import to_half
from fairlap.runners.export.kept import KeptFloat
from fairlap.runners.export.layers import compare_layers, sqnr_db
from fairlap.runners.export.lower import lower
from fairlap.runners.export.simplify import simplify
from fairlap.runners.export.subject import Sample


def write(work: Conversion, trials: list[tuple[Sample, Sample]]) -> list[list[float | None]]:
    """Writes the .pte. Returns each output's ratio in PyTorch's simulation, for each pair of inputs and outputs."""
    job, subject = work.job, work.subject
    if work.scheme is None:
        _lower(work, work.program)
        return []
    work.send(ExportStep("Quantizing"))
    original, quantized, simulation = _quantize(work)
    simulated = [
        [sqnr_db(*pair) for pair in zip(expected, subject.call(simulation, sample), strict=True)]
        for sample, expected in trials
    ]
    # Indices and flags have no signal-to-noise ratio worth showing.
    ratios = [r if out.is_floating_point() else None for r, out in zip(simulated[0], trials[0][1], strict=True)]
    hurt = job.layers_under_db is not None and any(r is not None and r < job.layers_under_db for r in ratios)
    layers = compare_layers(subject, original, simulation) if job.layers or hurt else None
    _lower(work, subject.trace(quantized))
    if layers is not None:
        sha256 = describe_file("model", work.path).sha256
        table = Layers(values="simulation", model_sha256=sha256, layers=layers, output_sqnr_db=ratios)
        companion(work.path, "layers").write_bytes(msgspec.json.encode(table))
    return simulated


def _lower(work: Conversion, program: Any) -> None:
    work.send(ExportStep("Lowering"))
    lower(simplify(program), work.path, delegate=work.job.delegate, etrecord=work.job.etrecord)


def _quantize(work: Conversion) -> tuple[Any, Any, Any]:
    """Returns the float graph, the quantized one, and one that rounds as the runtime does.

    All have batch norms folded, so their nodes match by name.
    """
    from fairlap.runners.export import quantize  # A float export is spared its imports.

    if work.scheme == "fp16":
        original = quantize.prepare(work.program.run_decompositions({}), dynamic=False, kept=KeptFloat(["*"]))
        if not to_half(halved := quantize.copy_graph(original), work.kept):
            raise nothing_to_quantize(work.job)
        return original, halved, halved
    prepared = quantize.prepare(work.program, dynamic=work.scheme != "int8", kept=work.kept)
    if not quantize.remove_observers(original := quantize.copy_graph(prepared)):
        raise nothing_to_quantize(work.job)
    for sample in work.calibration:
        work.subject.call(prepared, sample)
    quantized, by_row = quantize.convert(prepared, work.kept), work.scheme != "int8" and work.job.delegate
    return original, quantized, quantize.as_xnnpack_rounds(quantized) if by_row else quantized
