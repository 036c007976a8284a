"""Models whose weights have a known size. `python heavy_nets.py FOLDER` exports them for ExecuTorch."""

import sys
from pathlib import Path

import numpy as np

WIDTH = 1024
LAYER_BYTES = WIDTH * WIDTH * 4
ROWS = 4 * WIDTH


def layers():
    return list(np.random.default_rng(0).standard_normal((4, WIDTH, WIDTH), np.float32) / WIDTH**0.5)


def table():
    return np.random.default_rng(1).standard_normal((ROWS, WIDTH), np.float32)


def export(folder):
    import torch
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import to_edge_transform_and_lower

    def linear(weights):
        layer = torch.nn.Linear(WIDTH, WIDTH, bias=False)
        layer.weight.data = torch.from_numpy(weights)
        return layer

    vector, block = torch.ones(1, WIDTH), linear(layers()[0])
    models = {
        "mlp": (torch.nn.Sequential(*map(linear, layers())), vector),
        "repeated": (torch.nn.Sequential(*[block, torch.nn.ReLU()] * 12), vector),
        "lookup": (torch.nn.Embedding.from_pretrained(torch.from_numpy(table())), torch.zeros(1, dtype=torch.int64)),
    }
    for name, (model, example) in models.items():
        program = torch.export.export(model.eval(), (example,))
        lowered = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
        (folder / f"{name}.pte").write_bytes(lowered.to_executorch().buffer)


if __name__ == "__main__":
    export(Path(sys.argv[1]))
