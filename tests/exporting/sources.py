"""Models as a user would write them for `fairlap export sources.py:FUNCTION`."""

import torch
from torch import nn


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


class Total(nn.Module):
    """State that starts from a value other than zero, and operators that only a quantizer's import registers."""

    def __init__(self):
        super().__init__()
        self.mix = nn.Linear(4, 4)
        self.register_buffer("total", torch.full((4,), 5.0))

    def forward(self, x, times):
        grid, rounding = (0.05, 0, -128, 127, torch.int8), torch.ops.quantized_decomposed
        self.total.add_(self.mix(rounding.dequantize_per_tensor(rounding.quantize_per_tensor(x, *grid), *grid)).sum(0))
        return {"total": self.total * times, "best": x.argmax(1)}


def cnn():
    """Unseeded, in training mode, and talkative."""
    print('{"type":"ExportDone"}')
    layers = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Dropout(), nn.Flatten(), nn.Linear(8 * 6 * 6, 10)
    return nn.Sequential(*layers), (torch.randn(1, 3, 8, 8),)


def branching():
    return Function(lambda x: x + 1 if x.sum() > 0 else x), torch.randn(4)


def noisy():
    return Function(lambda x: x + torch.rand(x.shape)), torch.randn(4)


def transposed():
    class Classifier(nn.Linear):
        def forward(self, x):
            scores = super().forward(x)
            return scores.argmax(1), scores

    return Classifier(4, 4), torch.randn(4, 200).t()


def no_kernel():
    return Function(torch.linalg.svdvals), torch.randn(4, 4)


def brain_floats():
    return Function(torch.sqrt), torch.tensor([4.0, -1.0], dtype=torch.bfloat16)


def array_input():
    return nn.ReLU(), torch.randn(4).numpy()


def no_inputs():
    return nn.ReLU()


def uneven_rows():
    """One row is far larger than the rest, so one scale for the whole tensor would round the others to nothing."""
    rows = torch.randn(1, 16, 32) * torch.tensor([1000.0] + [1.0] * 15)[:, None]
    return nn.Sequential(nn.Linear(32, 32, bias=False), nn.LayerNorm(32)), rows
