"""ExecuTorch models whose inputs have no names, and mean something. `python valued_nets.py FOLDER` exports them."""

import sys
from pathlib import Path

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from torch import nn


class Masked(nn.Module):
    """The length only masks, so the work is always the same."""

    def __init__(self):
        super().__init__()
        self.dense = nn.Linear(50, 8)

    def forward(self, features, lengths):
        kept = torch.arange(50)[None, :] < lengths[:, None]
        return self.dense(features * kept[:, None, :])


class Cut(nn.Module):
    def forward(self, features, length):
        end = length.item()
        torch._check(end >= 2)
        torch._check(end <= features.shape[1])
        return torch.sin(features[0, :end])


class Branch(nn.Module):
    def __init__(self):
        super().__init__()
        self.dense = nn.Linear(4, 4)

    def forward(self, x, other):
        return torch.cond(self.dense(x).sum() > 0, torch.sin, torch.cos, (other,))


class Positives(nn.Module):
    def forward(self, x):
        return torch.nonzero(x.view(2, 3) > 0)


class Cached(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("cache", torch.zeros(16, 4))

    def forward(self, x, positions):
        self.cache.index_put_((positions,), x)
        return self.cache * (torch.arange(16) < positions[-1] + 1)[:, None]


class Padded(nn.Module):
    def forward(self, scores, padding):
        return scores.masked_fill(padding, float("-inf")).softmax(-1)


class Encoder(nn.Module):
    """Its sizes come from its input's shape alone."""

    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(50, 8), nn.Embedding(32, 8)

    def forward(self, ids, mask):
        rows = self.words(ids) + self.places(torch.arange(ids.shape[1]))
        return (rows * mask[..., None]).reshape(ids.shape[1], 2, 4)


def export(name, model, *inputs, dynamic=None):
    program = torch.export.export(model.eval(), inputs, dynamic_shapes=dynamic)
    lowered = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()] if name == "branch" else [])
    Path(sys.argv[1], f"{name}.pte").write_bytes(lowered.to_executorch().buffer)


export("masked", Masked(), torch.randn(1, 30, 50), torch.tensor([7]))
frames = {1: torch.export.Dim("frames", min=2, max=60)}
export("cut", Cut(), torch.randn(1, 20, 40), torch.tensor([7]), dynamic=(frames, None))
export("branch", Branch(), torch.randn(1, 4), torch.randn(4))
export("positives", Positives(), torch.randn(6))
export("cached", Cached(), torch.randn(3, 4), torch.arange(3))
export("padded", Padded(), torch.randn(1, 6), torch.zeros(1, 6, dtype=torch.bool))
tokens = {1: torch.export.Dim("tokens", min=2, max=32)}
ids = torch.ones(1, 5, dtype=torch.int64)
export("encoder", Encoder(), ids, ids.clone(), dynamic=(tokens, tokens))
