"""Exports a model with each kind of matrix product, and the greatest weight of each output channel."""

import json
import sys
from pathlib import Path

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower


class Products(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.mm, self.addmm, self.bias, self.bmm = (
            torch.nn.Parameter(torch.randn(shape)) for shape in ((3, 4), (4, 5), (5,), (1, 5, 6))
        )
        self.linear, self.up = torch.nn.Linear(6, 7), torch.nn.ConvTranspose2d(7, 8, 2)

    def forward(self, x):
        x = torch.addmm(self.bias, torch.mm(x, self.mm), self.addmm)
        return self.up(self.linear(torch.bmm(x[None], self.bmm)).reshape(1, 7, 2, 1))


if __name__ == "__main__":
    torch.manual_seed(0)
    folder, model = Path(sys.argv[1]), Products().eval()
    for name, partitioners in (("xnnpack", [XnnpackPartitioner()]), ("portable", [])):
        program = to_edge_transform_and_lower(torch.export.export(model, (torch.ones(2, 3),)), partitioner=partitioners)
        (folder / f"{name}.pte").write_bytes(program.to_executorch().buffer)
    maxima = [model.mm.amax(0), model.addmm.amax(0), model.bmm.amax((0, 1)), model.linear.weight.amax(1)]
    maxima.append(model.up.weight.amax((0, 2, 3)))
    (folder / "maxima.json").write_text(json.dumps([each.tolist() for each in maxima]))
