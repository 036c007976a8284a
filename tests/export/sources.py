"""Models as a user would write them for `fairlap export sources.py:FUNCTION`."""

import os
import sys
import time
from pathlib import Path

import torch
from torch import nn


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


class Total(nn.Module):
    """State that starts from a value other than zero."""

    def __init__(self):
        super().__init__()
        self.mix = nn.Linear(4, 4)
        self.register_buffer("total", torch.full((4,), 5.0))

    def forward(self, x, times):
        self.total.add_(self.mix(x).sum(0))
        return {"total": self.total * times, "best": x.argmax(1)}


def cnn():
    """Unseeded, in training mode, and talkative."""
    print('{"type":"Done"}')
    layers = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Dropout(), nn.Flatten(), nn.Linear(8 * 6 * 6, 10)
    return nn.Sequential(*layers), (torch.randn(1, 3, 8, 8),)


def branching():
    return Function(lambda x: x + 1 if x.sum() > 0 else x), torch.randn(4)


def noisy():
    return Function(lambda x: x + torch.rand(x.shape)), torch.randn(4)


def no_inputs():
    return nn.ReLU()


def raises():
    raise KeyError("checkpoint")


def exits():
    sys.exit("usage: train.py")


def aborts():
    print("last words", file=sys.stderr, flush=True)
    os.abort()


def waits():
    Path("pid.partial").write_text(str(os.getpid()))
    Path("pid.partial").rename("pid")
    time.sleep(120)
