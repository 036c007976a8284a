"""One matrix of weights as whole numbers and scales: rounded to the nearest, or by GPTQ (Frantar and others, 2022)."""

from typing import Any

import torch
from torchao.quantization import IntxUnpackedToInt8Tensor

GROUP = 32  # Weights that share a scale at 4 bits. At 8 bits, XNNPACK takes one scale for a whole row.
_CLIPS = (1.0, 0.95, 0.9, 0.85, 0.8, 0.75)  # Shares of a group's range that its scale may cover.
_DAMPING = 0.01
_BLOCK = 64  # Columns whose errors are passed on in one product.
_ROWS = 4096  # Rows whose scales are searched at once, so that a large vocabulary needs little memory.


def round_nearest(weight: Any, bits: int, *, activations: bool = True) -> Any:
    """Returns the weight with each value at its nearest level. `activations` rounds a layer's inputs too."""
    scales = torch.cat([_scales(rows, bits, torch.ones(weight.shape[1])) for rows in weight.split(_ROWS)])
    levels = _levels(weight.unflatten(1, (scales.shape[1], -1)), scales[..., None], bits)
    return _quantized(levels.flatten(1), scales, bits, activations)


def round_calibrated(weight: Any, moments: Any) -> Any:
    """Returns the weight in 4 bits, rounded so that the outputs change least on inputs with these second moments.

    The columns are rounded in turn, and those that remain make up for the error of each.
    """
    columns = weight.shape[1]
    order = moments.diagonal().argsort(descending=True, stable=True)  # The largest inputs get the most help.
    moments = moments[order][:, order].double()
    moments.diagonal().add_(_DAMPING * moments.diagonal().mean() + 1e-12)
    # This is the upper Cholesky factor of the inverse, without forming the inverse.
    factor = torch.linalg.cholesky(moments.flip(0, 1)).flip(0, 1).float()
    spread = torch.linalg.solve_triangular(factor, torch.eye(columns), upper=True)
    scales = _scales(weight, 4, factor.diagonal().square()[order.argsort()])
    spread = (spread / spread.diagonal()[:, None]).contiguous()

    left, steps = weight.T[order].contiguous(), scales.T[order // GROUP].contiguous()
    levels = torch.empty_like(left)
    for start in range(0, columns, _BLOCK):
        end = min(start + _BLOCK, columns)
        for column in range(start, end):
            levels[column] = level = _levels(left[column], steps[column], 4)
            error = left[column].addcmul_(level, steps[column], value=-1)
            left[column + 1 : end].addr_(spread[column, column + 1 : end], error, alpha=-1)
        left[end:].addmm_(spread[start:end, end:].T, left[start:end], alpha=-1)
    return _quantized(levels[order.argsort()].T, scales, 4, activations=True)


def _scales(weight: Any, bits: int, importance: Any) -> Any:
    """Returns each group's scale. At 4 bits, it is the one that leaves the least error in the important columns."""
    if bits == 8:
        return (weight.abs().amax(1, keepdim=True) / 127).clamp_min(1e-12)
    groups, importance = weight.unflatten(1, (-1, GROUP)), importance.view(-1, GROUP)
    whole = torch.maximum(groups.amax(2) / 7, groups.amin(2) / -8).clamp_min(1e-12)
    # XNNPACK stores these as bfloat16. Rounding them first lets the levels allow for it.
    tried = torch.stack([whole * clip for clip in _CLIPS]).bfloat16().float()
    errors = [
        _levels(groups, scale, 4).mul_(scale).sub_(groups).square_().mul_(importance).sum(2)
        for scale in tried[..., None]
    ]
    return tried.gather(0, torch.stack(errors).min(0, keepdim=True).indices)[0]


def _levels(values: Any, scales: Any, bits: int) -> Any:
    return (values / scales).round_().clamp_(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def _quantized(levels: Any, scales: Any, bits: int, activations: bool) -> Any:
    return IntxUnpackedToInt8Tensor(
        levels.to(torch.int8).contiguous(), scales, torch.zeros_like(scales, dtype=torch.int8),
        torch.int4 if bits == 4 else torch.int8, (1, levels.shape[1] // scales.shape[1]), torch.float32,
        "int8_asym_per_token" if activations else None,
    )  # fmt: skip
