"""Whether an export is right, and its report."""

import math
from collections.abc import Iterator

from msgspec import Struct

from fairlap.catalog.index import CATALOG
from fairlap.exporting.job import ExportDone, Format, Quantization
from fairlap.exporting.language import TextQuality, too_much_lost
from fairlap.layers.report import LayersReport
from fairlap.outputs.judging import in_words, output_warnings
from fairlap.record.model import Method
from fairlap.reports import OutputReport, Warning, warning
from fairlap.verdicts.conditions import not_delegated

# Rounding differs between PyTorch's simulation and the runtime, and a deep model amplifies that.
SIMULATION_SLACK_DB = 6
# The noise in a few values is a matter of chance. A sound DistilBERT's two logits lay from 30 dB under their simulation
# to 24 dB over it. Normal noise exceeds this slack, divided by the number of values, at most about once in 100 times.
# Two logits move together, as one value does, so one value needs no more slack than they do.
_SLACK_OF_ONE_VALUE_DB = 80
# The catalog's advice for these is about measuring, or says to export.
_ADVICE = {
    "not-delegated": "XNNPACK takes none of these operators with these types. Try the model in float32.",
    "non-finite-outputs": "Give a real input with --example.",
    "outputs-borderline": "Give a real input with --example.",
    "outputs-constant": "Give a real input with --example.",
}


class ExportReport(Struct, kw_only=True, omit_defaults=True):
    model: str
    files: dict[str, int]  # Their sizes, by path.
    to: Format
    quantize: Quantization | None = None
    keep_float: list[str] = []
    int8_modules: list[str] = []  # Those of an 8da4w model that have 8 bits.
    rewrites: list[str] = []
    calibration_samples: int | None = None
    inputs: list[str]
    outputs: list[OutputReport]  # The runtime's, against PyTorch's float model.
    largest_outputs: list[OutputReport] = []  # The same with every dynamic axis at its bound.
    layers: LayersReport | None = None
    quality: TextQuality | None = None
    warnings: list[Warning]
    next: list[str]  # Commands to type.
    # Of an encoder-decoder, the fields above are the encoder's.
    decoder: "ExportReport | None" = None
    decoded_tokens: int | None = None  # The steps of a greedy decode through the runtime.
    same_tokens: int | None = None  # How many of them gave PyTorch's token, before the first that didn't.


def find_fault(trials: list[list[OutputReport]], done: ExportDone, float_is_right: bool = False) -> str | None:
    """Returns why an output is random, or wrong in a way that quantization doesn't account for, if one is.

    Quantization accounts for it if PyTorch's simulation is as far off. Where the quantizer is not PyTorch's, it does
    if the converted model was right before it was quantized.
    """
    for trial, outputs in enumerate(trials):
        for index, output in enumerate(outputs):
            words = in_words(index, output) + (" That is with its dynamic axes at their bounds." if trial else "")
            simulated = done.simulated[trial][index] if done.simulated else None
            if output.random:  # Nothing can show such an export to be right.
                return words
            if float_is_right and output.sqnr_db is not None and _hurt(output):
                continue
            if simulated is not None and output.sqnr_db is not None and _hurt(output):
                slack = max(SIMULATION_SLACK_DB, _SLACK_OF_ONE_VALUE_DB / max(2, math.prod(output.shape)))
                if under := _under_simulation(output, simulated, slack):
                    return f"{words} {under}"
            elif output.result == "fail":
                return words
    return None


def export_warnings(
    trials: list[list[OutputReport]], done: ExportDone, delegated: Method | None = None, suffix: str = ".pte"
) -> list[Warning]:
    """`delegated` is the exported method, where XNNPACK was asked for."""
    found = not_delegated(delegated, done.name + suffix) + _about_outputs(trials, done, done.name + suffix)
    for each in found:
        if advice := _ADVICE.get(each.code):
            each.message = each.message.removesuffix(CATALOG[each.code].advice) + advice
    return found


def _about_outputs(trials: list[list[OutputReport]], done: ExportDone, label: str) -> list[Warning]:
    found = []
    if done.quantize == "int8" and not done.calibration_samples:
        found.append(warning("uncalibrated", "The ranges of its activations come from the one example input."))
    if not done.quality and (doubt := next(_doubts(trials, done), None)):
        return [*found, warning("lowering-unproven", doubt)]
    hurt = [in_words(i, output) for outputs in trials for i, output in enumerate(outputs) if _hurt(output)]
    if done.quality and (lost := too_much_lost(done.quality)):
        hurt.insert(0, lost)
    if done.quantize and hurt:
        return [*found, warning("quantization-hurt", hurt[0])]
    others = next(filter(None, (output_warnings(label, outputs) for outputs in trials)), [])
    return found + [each for each in others if not (done.quantize and each.code == "outputs-borderline")]


def _doubts(trials: list[list[OutputReport]], done: ExportDone) -> Iterator[str]:
    """Yields a sentence for each output that would be refused if it had more values."""
    for outputs, ratios in zip(trials, done.simulated, strict=False):
        for index, (output, simulated) in enumerate(zip(outputs, ratios, strict=True)):
            if _hurt(output) and (under := _under_simulation(output, simulated, SIMULATION_SLACK_DB)):
                yield f"{in_words(index, output)} {under}"


def _under_simulation(output: OutputReport, simulated: float | None, slack: float) -> str | None:
    if simulated is None or output.sqnr_db is None or output.equal_share is not None:
        return None
    words = f"PyTorch's simulation of the quantized model gives {simulated:.1f} dB."
    return words if output.sqnr_db < simulated - slack else None


def any_hurt(trials: list[list[OutputReport]]) -> bool:
    """Returns whether an output has more noise than the tolerance allows."""
    return any(_hurt(output) for outputs in trials for output in outputs)


def _hurt(output: OutputReport) -> bool:
    if output.result in ("pass", None) or output.sqnr_db is None:
        return False
    return bool(output.broken) or output.equal_share is not None or output.sqnr_db < (output.tolerance_db or 0)
