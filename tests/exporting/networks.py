"""Small models for `fairlap export networks.py:FUNCTION`, each with something that 8 bits can't hold."""

import torch
from torch import nn


class Pictures(nn.Module):
    """What passes from `second` to `third` has one huge channel that nothing reads, and so a useless 8-bit range."""

    def __init__(self):
        super().__init__()
        self.first = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(inplace=True), nn.MaxPool2d(2))
        self.branch = nn.Conv2d(8, 8, 3, padding=1)
        self.second, self.third = nn.Conv2d(8, 8, 1), nn.Conv2d(8, 8, 3, bias=False)
        self.head = nn.Linear(8 * 3 * 3, 10, bias=False)
        self.first[1].running_var.uniform_(0.5, 2)
        self.second.bias.data[0] = 1e5  # Beyond float16 too.
        self.third.weight.data[:, 0] = 0

    def forward(self, picture):
        x = self.first(picture)
        return self.head(self.third(self.second(x + self.branch(x))).flatten(1))


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.query, self.key, self.value, self.up, self.down = (nn.Linear(width, width) for _ in range(5))
        self.norm = nn.LayerNorm(width)

    def forward(self, x, mask):
        heads = (each(x).view(1, x.shape[1], 2, -1).transpose(1, 2) for each in (self.query, self.key, self.value))
        query, key, value = heads
        scores = query @ key.transpose(2, 3) * 0.2 + torch.where(mask[:, None, None] > 0, 0.0, -1e9)
        x = self.norm(x + (scores.softmax(-1) @ value).transpose(1, 2).reshape(x.shape))
        return x + self.down(nn.functional.gelu(self.up(x)))


class Text(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.block, self.head = nn.Embedding(1 << 15, 32), Block(32), nn.Linear(32, 4)

    def forward(self, tokens, mask, scale):
        first = self.block(self.words(tokens), mask)[:, 0]
        return {"scores": self.head(first) * scale, "nothing": None, "features": first}


def pictures():
    return Pictures(), torch.randn(1, 3, 12, 12)


def text():
    """The keywords are out of alphabetical order, in which a converter might put them."""
    return Text(), {"tokens": torch.randint(1 << 15, (1, 12)), "mask": (torch.arange(12) < 7).long()[None], "scale": 2}
