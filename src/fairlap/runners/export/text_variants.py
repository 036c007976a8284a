"""A language model's quantized variants, as transformers models that simulate what the runtime computes."""

import copy
from functools import cached_property
from typing import Any

import torch
from torchao.quantization import IntxUnpackedToInt8Tensor

from fairlap.exporting.job import ExportJob, ExportStep, Send
from fairlap.exporting.language import DEFAULT_INT8_SHARE
from fairlap.runners.export.decoder import STAGES, Block, rotary_tables, rough_products
from fairlap.runners.export.kept import paths_named
from fairlap.runners.export.rounding import GROUP, round_calibrated, round_nearest
from fairlap.runners.export.text_balance import balance, linear_modules, observe, set_weight
from fairlap.runners.export.text_chunks import Chunks
from fairlap.runners.export.text_scores import simulated_scores

_EMBEDDING, _OUTPUT = "model.embed_tokens", "lm_head"
_LOUDEST = 4  # No token counts for more than this many times the energy of the usual one.


class TextVariants:
    """What all the variants of one model share is worked out once."""

    def __init__(self, original: Any, chunks: Chunks, send: Send) -> None:
        self.chunks, self._send = chunks, send
        self._usage = observe(original, chunks.calibration)
        self._original, self._balanced = original, _sharing_weights(original)
        balance(self._balanced, self._usage)

    @cached_property
    def float_scores(self) -> Any:
        """Returns the float model's log-probabilities on the held-out chunks."""
        return simulated_scores(self._original, self.chunks.held_out)

    def bits(self, job: ExportJob) -> dict[str, int]:
        """Returns the bits of each module that the job quantizes."""
        kept_float, kept_int8 = kept_modules(job, self._original)
        modules = {name: each.weight for name, each in linear_modules(self._original).items() if name != _OUTPUT}
        share = DEFAULT_INT8_SHARE if job.int8_share is None else job.int8_share
        room = (1 if job.quantize == "int8-dynamic" else share) * sum(weight.numel() for weight in modules.values())
        bits = dict.fromkeys([_EMBEDDING, _OUTPUT, *modules], 8)
        for name in sorted(modules, key=lambda name: -self._usage[name].sensitivity):
            if name in kept_float or name in kept_int8 or modules[name].shape[1] % GROUP:
                continue
            if modules[name].numel() <= room:
                room -= modules[name].numel()
            else:
                bits[name] = 4
        return {name: each for name, each in bits.items() if name not in kept_float}

    def quantized(self, job: ExportJob) -> Any:
        """Returns the job's variant. Its quantized weights are torchao's tensors, which round their inputs too."""
        model, bits = _sharing_weights(self._balanced), self.bits(job)
        rounded = self._calibrate(model, bits) if 4 in bits.values() else {}
        for name in bits:
            module = model.get_submodule(name)
            if name not in rounded:
                rounded[name] = round_nearest(module.weight, 8, activations=name != _EMBEDDING)
            set_weight(module, rounded[name])
        return model

    def _calibrate(self, model: Any, bits: dict[str, int]) -> dict[str, Any]:
        """Returns the 4-bit weights. Each module is calibrated on what the rounded ones before it make."""
        rounded, hidden = {}, model.model.embed_tokens(self.chunks.calibration)
        cos, sin = rotary_tables(model, hidden.shape[1])
        for index, layer in enumerate(model.model.layers):
            self._send(ExportStep(f"Calibrating layer {index + 1} of {len(model.model.layers)}"))
            stages = Block(layer).stages(hidden, cos, sin, _attend)
            for stage in STAGES:
                with rough_products():
                    inputs = next(stages)
                names = [name for each in stage if bits.get(name := f"model.layers.{index}.{each}") == 4]
                moments = _moments(inputs) if names else None
                for name in names:
                    rounded[name] = round_calibrated(model.get_submodule(name).weight, moments)
                    set_weight(model.get_submodule(name), rounded[name].dequantize())
            with rough_products():
                hidden = next(stages)
        return rounded


def kept_modules(job: ExportJob, original: Any) -> tuple[set[str], set[str]]:
    """Returns the modules that --keep-float names, and those that --keep-int8 does."""
    names = {_EMBEDDING, *linear_modules(original)}
    return paths_named("--keep-float", job.keep_float, names), paths_named("--keep-int8", job.keep_int8, names)


def with_float_activations(model: Any) -> Any:
    """Returns a quantized model with the same weights that rounds nothing else."""
    model = _sharing_weights(model)
    for module in linear_modules(model).values():
        if isinstance(module.weight, IntxUnpackedToInt8Tensor):
            set_weight(module, module.weight.dequantize())
    return model


def _sharing_weights(model: Any) -> Any:
    return copy.deepcopy(model, {id(weight): weight for weight in model.parameters()})


def _attend(*parts: Any) -> Any:
    q, k, v = (part.transpose(1, 2) for part in parts)
    return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True).transpose(1, 2)


def _moments(inputs: Any) -> Any:
    """A chunk's first token can be a thousand times as large as the others, and would hide them all."""
    rows = inputs.flatten(0, 1).float()
    energy = rows.norm(dim=1, keepdim=True).square()
    rows = rows * (energy / (_LOUDEST * energy.median() + 1e-30)).clamp_min(1).rsqrt()
    return rows.T @ rows / len(rows)
