"""Writes the models that the benchmarks measure. They call it themselves."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import platformdirs

FOLDER = platformdirs.user_cache_path("fairlap-benchmarks")
SUFFIXES = {"executorch": ".pte", "litert": ".tflite", "onnx": ".onnx"}
STACKS = {"conv": (32, 16), "stack": (16, 24)}  # The channels, and the picture's side.
# They differ in length, depth and letters, as any of these can change what a runner allocates.
PLACES = (
    "a",
    "twin100",
    "model-int8-per-channel",
    "b/model",
    "out/2/final_final_v2",
    "Team Drive/models & data/baseline (copy)",
    "modèles/réseau-quantifié",
    "模型/卷积",
    "build/release/arm64-v8a/assets/models/vision/detector/net",
    "runs/" + "0123456789abcdef" * 4 + "/checkpoint-12000",
    "x/" * 20 + "y",
    "a-rather-long-name-" * 9,
)


def _stack(name: str) -> tuple[int, int, int]:
    kind = name.rstrip("0123456789")
    return int(name[len(kind) :]), *STACKS[kind]


def _weights(depth: int, channels: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """The biases keep values from dying away into subnormal numbers, which are slow."""
    random, shapes = np.random.default_rng(0), ((channels, channels, 3, 3), (channels,))
    return [tuple(random.normal(0, 0.05, shape).astype(np.float32) for shape in shapes) for _ in range(depth)]


def write_pte(name: str, path: Path) -> None:
    import torch
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import to_edge_transform_and_lower
    from torch import nn

    torch.manual_seed(0)
    if name == "mlp":
        model, shape = nn.Sequential(nn.Linear(128, 256), nn.ReLU(), nn.Linear(256, 10)), (1, 128)
    elif name == "mobilenet":
        import torchvision

        model, shape = torchvision.models.mobilenet_v2(), (1, 3, 224, 224)
    else:
        depth, channels, side = _stack(name)
        layers = [layer for _ in range(depth) for layer in (nn.Conv2d(channels, channels, 3, padding=1), nn.ReLU())]
        model, shape = nn.Sequential(*layers), (1, channels, side, side)
    program = torch.export.export(model.eval(), (torch.randn(shape),))
    path.write_bytes(to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()]).to_executorch().buffer)


def write_tflite(name: str, path: Path) -> None:
    from litert_models import Builder

    depth, channels, side = _stack(name)
    builder, shape = Builder(), [1, side, side, channels]
    first = last = builder.tensor("x0", shape)
    options = {"padding": 0, "strideW": 1, "strideH": 1, "fusedActivationFunction": 1}
    for layer, (kernel, bias) in enumerate(_weights(depth, channels), 1):
        inputs = [last, builder.constant(kernel.transpose(0, 2, 3, 1)), builder.constant(bias)]
        last = builder.op("CONV_2D", inputs, builder.tensor(f"x{layer}", shape), "Conv2DOptions", **options)
    builder.graph([first], [last], "serving_default").save(path)


def write_onnx(name: str, path: Path) -> None:
    from onnx_models import graph, node, save, value

    depth, channels, side = _stack(name)
    nodes, constants = [], {}
    for i, (kernel, bias) in enumerate(_weights(depth, channels)):
        nodes += [node("Conv", [f"x{i}", f"k{i}", f"b{i}"], [f"s{i}"], pads=[1] * 4)]
        nodes += [node("Relu", [f"s{i}"], [f"x{i + 1}"])]
        constants |= {f"k{i}": kernel, f"b{i}": bias}
    first, last = ([value(f"x{i}", "float32", [1, channels, side, side])] for i in (0, depth))
    save(path, graph(nodes, first, last, **constants))


def model(name: str, runtime: str = "executorch") -> Path:
    """Returns the file of mlp or mobilenet, or for any runtime that of convN or stackN: N convolutions in a row.

    A child writes it, to keep torch out of the caller.
    """
    path = FOLDER / f"{name}{SUFFIXES[runtime]}"
    if not path.exists():
        subprocess.run([sys.executable, __file__, path.name], check=True, capture_output=True)
    return path


def copies(path: Path, folder: Path) -> list[Path]:
    """Returns byte-identical copies of a file, under unlike names in and below a folder."""
    made = [folder / f"{place}{path.suffix}" for place in PLACES]
    for copy in made:
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    return made


if __name__ == "__main__":
    sys.path.append(str(Path(__file__).parents[1] / "tests" / "runtimes"))  # It has the builders.
    FOLDER.mkdir(parents=True, exist_ok=True)
    for file in map(FOLDER.joinpath, sys.argv[1:]):
        {".pte": write_pte, ".tflite": write_tflite, ".onnx": write_onnx}[file.suffix](file.stem, file)
