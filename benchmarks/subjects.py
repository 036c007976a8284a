"""Exports the models that overhead.py and verdicts.py measure. They call it themselves."""

import subprocess
import sys
from pathlib import Path

import platformdirs

FOLDER = platformdirs.user_cache_path("fairlap-benchmarks")


def export(name: str) -> None:
    import torch
    import torchvision
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import to_edge_transform_and_lower
    from torch import nn

    torch.manual_seed(0)
    if name == "mlp":
        model, shape = nn.Sequential(nn.Linear(128, 256), nn.ReLU(), nn.Linear(256, 10)), (1, 128)
    elif name == "mobilenet":
        model, shape = torchvision.models.mobilenet_v2(), (1, 3, 224, 224)
    else:
        layers = [layer for _ in range(int(name[4:])) for layer in (nn.Conv2d(32, 32, 3, padding=1), nn.ReLU())]
        model, shape = nn.Sequential(*layers), (1, 32, 16, 16)
    program = torch.export.export(model.eval(), (torch.randn(shape),))
    lowered = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()]).to_executorch()
    FOLDER.mkdir(parents=True, exist_ok=True)
    (FOLDER / f"{name}.pte").write_bytes(lowered.buffer)


def model(name: str) -> Path:
    """mlp, mobilenet, or convN for N convolutions in a row. Exported in a child, to keep torch out of the caller."""
    if not (FOLDER / f"{name}.pte").exists():
        subprocess.run([sys.executable, __file__, name], check=True, capture_output=True)
    return FOLDER / f"{name}.pte"


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        export(argument)
