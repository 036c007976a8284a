"""Models for the profiler's tests. `python profiled.py FOLDER` exports each, with what PyTorch and Inspector say."""

import json
import sys
from pathlib import Path

import torch
from executorch.devtools import Inspector
from executorch.devtools.inspector import TimeScale
from executorch.runtime import Runtime
from planting import export, operations, plant
from torch import nn
from torch.nn import functional

FOLDER = Path(sys.argv[1])


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.wide, self.norm, self.point = nn.Conv2d(16, 16, 3, padding=1), nn.BatchNorm2d(16), nn.Conv2d(16, 16, 1)
        self.inner, self.outer = nn.ReLU6(), nn.ReLU()

    def forward(self, x):
        return self.outer(x + self.point(self.inner(self.norm(self.wide(x)))))


class Branches(nn.Module):
    """Runs its branches in another order than it declares them."""

    def __init__(self):
        super().__init__()
        self.arms = nn.ModuleList(
            nn.Sequential(nn.Conv2d(16, 16, 3, padding=1), nn.SiLU(), nn.Conv2d(16, 16, 3, padding=1)) for _ in range(3)
        )

    def forward(self, x):
        return torch.cat([self.arms[index](x) for index in (2, 0, 1)], 1)


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.query, self.key, self.value, self.out = (nn.Linear(128, 128) for _ in range(4))
        self.norm = nn.LayerNorm(128)

    def forward(self, x):
        heads = [layer(x).view(1, 32, 4, 32).transpose(1, 2) for layer in (self.value, self.query, self.key)]
        mixed = functional.scaled_dot_product_attention(heads[1], heads[2], heads[0])
        return self.norm(x + self.out(mixed.transpose(1, 2).reshape(1, 32, 128)))


class Assorted(nn.Module):
    """Much of what XNNPACK merges, drops or renames."""

    def __init__(self):
        super().__init__()
        self.padded, self.depthwise = nn.Conv2d(16, 16, 3), nn.Conv2d(16, 16, 3, padding=1, groups=16)
        self.grouped, self.up = nn.Conv2d(16, 16, 1, groups=2), nn.ConvTranspose2d(16, 16, 2, 2)
        self.linear, self.line = nn.Linear(32, 8), nn.Conv1d(16, 4, 3)

    def forward(self, x):
        x = functional.hardswish(self.padded(functional.pad(x, (1, 1, 1, 1))))
        x = self.up(self.grouped(functional.max_pool2d(self.depthwise(x * x), 2)))
        x = self.linear(x * x.mean((2, 3), keepdim=True).sigmoid()).clamp(0, 3).clamp(0, 2)
        return self.line((x @ x.transpose(2, 3)).softmax(-1).flatten(2)).abs() / 2


class Choice(nn.Module):
    def __init__(self):
        super().__init__()
        self.yes, self.no = nn.Linear(8, 8), nn.Linear(8, 8)

    def forward(self, x):
        return torch.cond(x.sum() > 0, lambda x: self.yes(x), lambda x: self.no(x), (x,))


class Products(nn.Module):
    def forward(self, x):
        return (x @ x).sin().masked_fill(x > 0, float("-inf"))


def residual():
    return nn.Sequential(*(Residual() for _ in range(3)))


def branches():
    return nn.Sequential(Branches(), nn.Conv2d(48, 16, 1), Branches())


def attention():
    return nn.Sequential(Attention(), Attention())


IMAGE, TOKENS = (torch.randn(1, 16, 32, 32),), (torch.randn(1, 32, 128),)
PLANTED = [
    (residual, IMAGE, "fp32", ["0.wide", "1.point", "2.wide"]),
    (residual, IMAGE, "int8", ["1.wide", "2.point"]),
    (branches, IMAGE, "fp32", ["0.arms.0.0", "0.arms.2.2", "2.arms.1.0"]),
    (branches, IMAGE, "int8", ["2.arms.0.2"]),
    (attention, TOKENS, "fp32", ["0.key", "1.value", "1.out"]),
    (attention, TOKENS, "dynamic", ["0.query"]),
]


def write(name, model, inputs, *arguments, **options):
    export(FOLDER / f"{name}.pte", model.eval(), inputs, *arguments, **options)


def trace_and_inspect(name, inputs):
    """With ExecuTorch's own runner and its own reader."""
    program = Runtime.get().load_program(FOLDER / f"{name}.pte", enable_etdump=True, debug_buffer_size=0)
    method = program.load_method("forward")
    for _ in range(7):
        method.execute(inputs)
    dump = FOLDER / f"{name}.etdump"
    program.write_etdump_result_to_file(str(dump), str(FOLDER / "unused.bin"))
    inspector = Inspector(str(dump), source_time_scale=TimeScale.NS, target_time_scale=TimeScale.NS)
    [block] = [block for block in inspector.event_blocks if block.name == "Execute"]
    events = [[event.name, event.perf_data.raw] for event in block.events if event.perf_data]
    (FOLDER / f"{name}.inspector.json").write_text(json.dumps(events))


def main():
    torch.manual_seed(0)
    for make, inputs, precision, paths in PLANTED:
        for path in paths:
            times = 400 if path.endswith("point") else 50
            write(f"planted-{make.__name__}-{precision}-{path}", plant(make(), path, times), inputs, precision)
    for name, model, inputs in (("residual", residual(), IMAGE), ("attention", attention(), TOKENS)):
        write(name, model, inputs)
        trace_and_inspect(name, inputs)
    write("residual_int8", residual(), IMAGE, "int8")
    write("residual_strict", residual(), IMAGE, strict=True)
    write(
        "residual_dynamic", residual(), (torch.randn(2, 16, 8, 8),), dynamic_shapes=[{0: torch.export.Dim("n", max=4)}]
    )
    write("assorted", Assorted(), IMAGE)
    write("assorted_int8", Assorted(), IMAGE, "int8")
    write("assorted_portable", Assorted(), IMAGE, delegate=False)
    (FOLDER / "assorted.json").write_text(json.dumps(operations(Assorted(), IMAGE)))
    write("choice", Choice(), (torch.ones(1, 8),), delegate=False)
    write("products", Products(), (torch.ones(8, 8),), delegate=False)


main()
