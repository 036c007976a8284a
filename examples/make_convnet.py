"""Writes convnet.pte, a small image classifier with seeded random weights. Needs the `export` extra."""

from pathlib import Path

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from torch import nn


def build() -> tuple[nn.Module, tuple[torch.Tensor]]:
    """The model and its example inputs. `fairlap export examples/make_convnet.py:build` takes it too."""
    torch.manual_seed(0)
    layers: list[nn.Module] = []
    for before, after, stride in ((3, 16, 1), (16, 32, 2), (32, 32, 1), (32, 32, 2)):
        layers += [nn.Conv2d(before, after, 3, stride, padding=1), nn.ReLU()]
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 10))
    return model.eval(), (torch.randn(1, 3, 96, 96),)


if __name__ == "__main__":
    lowered = to_edge_transform_and_lower(torch.export.export(*build()), partitioner=[XnnpackPartitioner()])
    Path(__file__).with_name("convnet.pte").write_bytes(lowered.to_executorch().buffer)
