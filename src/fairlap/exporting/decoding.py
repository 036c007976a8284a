"""A greedy decode through the real runtime, from an exported encoder and its decoder."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fairlap.errors import InputError
from fairlap.exporting.analysis import ExportReport
from fairlap.exporting.checking import inferred
from fairlap.formats.companions import companion
from fairlap.formats.tensors import Array, read_tensors, write_tensors


def join_parts(
    source: object, reports: Sequence[ExportReport], models: Sequence[Path], wanted: list[int], *, strict: bool
) -> None:
    """Puts the decoder's report into the encoder's, after a decode that is held against PyTorch's `wanted` tokens.

    With `strict`, a float pair is refused for other tokens. Quantization may change them, and the report counts that.
    """
    (encoder, decoder), steps = reports, len(wanted) - 1
    made = decode(models[0], models[1], wanted[0], steps)
    same = next((step for step in range(steps) if made[step + 1] != wanted[step + 1]), steps)
    if same < steps and strict and not encoder.quantize:
        raise InputError(
            f"{source} exports, but the runtime decodes the tokens {made} where PyTorch decodes {wanted}. "
            "Nothing was written. Try another --to or --example. --tolerance off keeps the files."
        )
    encoder.decoder, encoder.decoded_tokens, encoder.same_tokens = decoder, steps, same
    encoder.warnings += [each for each in decoder.warnings if each not in encoder.warnings]
    encoder.next += decoder.next


def decode(encoder: Path, decoder: Path, start: int, steps: int) -> list[int]:
    """Returns the start token and those that follow it for the encoder's example, with the cache filled as it goes."""
    _, *cross = _outputs(encoder, _example(encoder))
    inputs = _example(decoder)
    masks, tokens = inputs[2 : -2 * len(cross)], [start]
    caches = [np.zeros_like(cache) for cache in inputs[-2 * len(cross) : -len(cross)]]
    for position in range(steps):
        logits, *rows = _outputs(decoder, [np.array([tokens[-1:]]), np.array([position]), *masks, *caches, *cross])
        tokens.append(int(logits.argmax()))
        for cache, row in zip(caches, rows, strict=True):
            cache[:, :, position] = row[:, :, 0]
    return tokens


def _example(model: Path) -> list[Array]:
    saved = dict(read_tensors(companion(model, "inputs")))
    return [saved[str(place)] for place in range(len(saved))]


def _outputs(model: Path, inputs: list[Array]) -> list[Array]:
    with tempfile.TemporaryDirectory(prefix="fairlap-") as scratch:
        examples = Path(scratch, model.name)
        write_tensors(companion(examples, "inputs"), {str(place): each for place, each in enumerate(inputs)})
        with inferred(model, examples) as (_, results, _):
            return [next(results.values(place)) for place in results.written]
