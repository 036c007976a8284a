"""`python tests/runners/android/android_models.py FOLDER` exports what the android tests need beyond the zoo."""

import sys
from pathlib import Path

import torch
from executorch.exir import ExecutorchBackendConfig, to_edge
from executorch.exir.passes import MemoryPlanningPass
from safetensors.torch import save_file

FOLDER = Path(sys.argv[1])


class Story(torch.nn.Embedding):
    """The least that passes for a text model."""

    def forward(self, tokens, position):
        return super().forward(tokens + position)


class Turned(torch.nn.Module):
    def forward(self, *tensors):
        return tuple(tensor.t().contiguous() for tensor in tensors)


class InPlace(torch.nn.Module):
    def forward(self, x):
        return x.add_(1) * 2


def export(name, model, inputs, outputs=(), constants=None, **config):
    for side, tensors in (("in", inputs), ("out", outputs)):
        save_file({str(i): tensor for i, tensor in enumerate(tensors)}, FOLDER / f"{name}.{side}.safetensors")
    edge = to_edge(torch.export.export(model, inputs), constant_methods=constants)
    (FOLDER / f"{name}.pte").write_bytes(edge.to_executorch(ExecutorchBackendConfig(**config)).buffer)


torch.manual_seed(0)
ids = torch.zeros(1, 1, dtype=torch.int64), torch.zeros(1, dtype=torch.int64)
export("story", Story(16, 16), ids, constants={"get_max_seq_len": 128})
(FOLDER / "story.tokenizer.json").write_text("{}")

dtypes = torch.uint8, torch.int8, torch.int32, torch.int64, torch.float16, torch.float32, torch.float64
every = tuple((torch.rand(2, 3) * 100).to(dtype) for dtype in dtypes)
export("every_type", Turned(), every, Turned()(*every))

x = torch.randn(4)
unplanned = MemoryPlanningPass(alloc_graph_input=False)
export("rewriting", InPlace(), (x,), (x + 1, (x + 1) * 2), memory_planning_pass=unplanned)
