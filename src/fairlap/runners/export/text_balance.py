"""What a language model's linear modules see on a few chunks, and the rescaling that makes them easier to round."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import nn

from fairlap.runners.export.decoder import STAGES, rough_products

_TOKENS = 2048


@dataclass(frozen=True)
class Usage:
    energy: Any  # Each input channel's mean square, with every token scaled to a mean square of 1.
    sensitivity: float  # The KL divergence that rounding one weight adds, up to a factor that all modules share.


def linear_modules(model: Any) -> dict[str, Any]:
    """Returns the model's linear modules by name."""
    return {name: module for name, module in model.named_modules() if isinstance(module, nn.Linear)}


def set_weight(module: Any, weight: Any) -> None:
    """Replaces the weight, so that other modules and models that share the old one keep it."""
    module.weight = nn.Parameter(weight, requires_grad=False)


def observe(model: Any, chunks: Any) -> dict[str, Usage]:
    """Returns each linear module's usage. The sensitivity is from the gradient of the loss at its output."""
    modules, chunks = linear_modules(model), chunks[: max(1, _TOKENS // chunks.shape[1])]
    seen: dict[str, tuple[Any, Any]] = {}
    energy: dict[str, Any] = dict.fromkeys(modules, 0)
    harm = dict.fromkeys(modules, 0.0)

    def keep(name: str, module: Any, inputs: Any, output: Any) -> None:
        seen[name] = inputs[0].detach()[0], output

    hooks = [module.register_forward_hook(partial(keep, name)) for name, module in modules.items()]
    with torch.enable_grad(), rough_products():
        for chunk in chunks:
            logits = model(inputs_embeds=model.model.embed_tokens(chunk[None, :-1]).requires_grad_()).logits[0]
            loss = nn.functional.cross_entropy(logits, chunk[1:], reduction="sum")
            gradients = torch.autograd.grad(loss, [output for _, output in seen.values()])
            for (name, (x, _)), gradient in zip(seen.items(), gradients, strict=True):
                squares = x.float().square()
                energy[name] += _by_row(squares).mean(0) / len(chunks)
                harm[name] += float((gradient[0].float().square().sum(1) * squares.sum(1)).sum())
    for hook in hooks:
        hook.remove()
    noise = {name: float(each.weight.square().mean()) / each.weight.numel() for name, each in modules.items()}
    return {name: Usage(energy[name], harm[name] * noise[name]) for name in modules}


def balance(model: Any, usage: dict[str, Usage]) -> None:
    """Shrinks large input channels and grows their weights to match, as in SmoothQuant (Xiao and others, 2022).

    The float model computes what it did, since the module that makes each channel takes the other half of the factor.
    """
    attention, _, expanding, contracting = STAGES
    makers = {"input_layernorm": attention, "mlp.up_proj": contracting, "post_attention_layernorm": expanding}
    pairs = [
        (f"model.layers.{index}.{maker}", [f"model.layers.{index}.{name}" for name in takers])
        for index in range(len(model.model.layers))
        for maker, takers in makers.items()
    ]
    for name, names in [*pairs, ("model.norm", ["lm_head"])]:
        maker, takers = model.get_submodule(name), list(map(model.get_submodule, names))
        weights = _by_row(torch.cat([taker.weight for taker in takers]).square()).mean(0)
        factor = ((usage[names[0]].energy + 1e-4) / (weights + 1e-4)) ** 0.25
        factor /= factor.log().mean().exp()
        for taker in takers:
            set_weight(taker, taker.weight * factor)
        set_weight(maker, maker.weight / (factor if maker.weight.dim() == 1 else factor[:, None]))
        if getattr(maker, "bias", None) is not None:
            maker.bias = nn.Parameter(maker.bias / factor)


def _by_row(squares: Any) -> Any:
    """Each token, and each row of weights, is rounded on a scale of its own, so each counts alike."""
    return squares / squares.mean(1, keepdim=True).clamp_min(1e-30)
