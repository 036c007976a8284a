"""`python refused.py FOLDER` lowers, as `fairlap export` does, a model with layers that XNNPACK won't take."""

import sys
from pathlib import Path

import torch
from torch import nn

from fairlap.runners.export.lower import lower


class Refused(nn.Module):
    def __init__(self):
        super().__init__()
        self.taken, self.across = nn.Softmax(-1), nn.Softmax(1)
        self.pool, self.norm = nn.AvgPool2d(2, ceil_mode=True), nn.LayerNorm(4)

    def forward(self, x, counts):
        return self.norm(self.pool(self.across(self.taken(x)))), counts + counts


program = torch.export.export(Refused(), (torch.randn(1, 4, 8, 8), torch.ones(3, dtype=torch.int64)))
lower(program, Path(sys.argv[1], "refused.pte"), delegate=True, etrecord=True)
