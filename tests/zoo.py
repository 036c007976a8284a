"""Small models for the tests. `python tests/zoo.py FOLDER` exports each, with PyTorch's outputs."""

import sys
from pathlib import Path

import executorch.extension.pybindings.portable_lib
import executorch.kernels.quantized  # noqa: F401  Registers the quantized operators, after portable_lib.
import ml_dtypes
import numpy as np
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xq
from executorch.exir import ExecutorchBackendConfig, to_edge_transform_and_lower
from executorch.exir.passes import MemoryPlanningPass
from executorch.exir.passes.external_constants_pass import delegate_external_constants_pass_unlifted
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from safetensors.numpy import save_file
from torch import nn
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

FOLDER = Path(sys.argv[1])
UNPLANNED = MemoryPlanningPass(alloc_graph_input=False, alloc_graph_output=False)


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


class Text(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.kinds, self.head = nn.Embedding(50, 16), nn.Embedding(1, 16), nn.Linear(16, 8)

    def forward(self, ids, kinds, mask):
        return self.head((self.words(ids) + self.kinds(kinds)) * mask.unsqueeze(-1)).sum(1)


class Cache(nn.Module):
    """Fails on its ninth call unless its state is put back."""

    def __init__(self):
        super().__init__()
        self.register_buffer("slots", torch.zeros(8, 4))
        self.register_buffer("position", torch.zeros(1, dtype=torch.int64))

    def forward(self, x):
        self.slots.index_put_((self.position,), x)
        self.position.add_(1)
        return self.slots.sum(0)


class Total(nn.Module):
    """State with a starting value, which a delegate reads first."""

    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.full((4,), 5.0))

    def forward(self, x):
        self.total.add_(x)
        return self.total * 2


@torch.library.custom_op("zoo::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    return x * 2


twice.register_fake(torch.empty_like)
torch.library.define("zoo::twice.out", "(Tensor x, *, Tensor(a!) out) -> Tensor(a!)")


def mlp(seed=0):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 10)).eval()


def cnn(seed=0):
    torch.manual_seed(seed)
    return nn.Sequential(
        nn.Conv2d(3, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2),
        nn.Conv2d(16, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2),
        nn.Flatten(), nn.Linear(16 * 8 * 8, 10),
    ).eval()  # fmt: skip


def to_numpy(tensor):
    if tensor.dtype == torch.bfloat16:
        return tensor.detach().float().numpy().astype(ml_dtypes.bfloat16, order="C")
    return np.array(tensor.detach().numpy(), order="C")


def write(name, programs, *, delegate=True, constants=None, **config):
    partitioner = [XnnpackPartitioner()] if delegate else []
    edge = to_edge_transform_and_lower(programs, partitioner=partitioner, constant_methods=constants)
    program = edge.to_executorch(ExecutorchBackendConfig(**config))
    (FOLDER / f"{name}.pte").write_bytes(program.buffer)
    program.write_tensor_data_to_file(str(FOLDER))


def export(name, model, inputs, *, source=None, dynamic=None, **options):
    """Writes NAME.pte, and NAME.in.safetensors and NAME.out.safetensors from eager PyTorch."""
    tensors = [to_numpy(x) for x in inputs if torch.is_tensor(x)]
    save_file({str(i): x for i, x in enumerate(tensors)}, FOLDER / f"{name}.in.safetensors")
    write(name, torch.export.export(source or model, inputs, dynamic_shapes=dynamic, strict=True), **options)
    outputs = model(*inputs)
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    outputs = [to_numpy(torch.as_tensor(y)) for y in outputs]
    save_file({str(i): y for i, y in enumerate(outputs)}, FOLDER / f"{name}.out.safetensors")


def quantized(model, inputs):
    quantizer = xq.XNNPACKQuantizer().set_global(xq.get_symmetric_quantization_config(is_per_channel=True))
    prepared = prepare_pt2e(torch.export.export(model, inputs).module(), quantizer)
    for _ in range(8):
        prepared(torch.randn_like(inputs[0]))
    return convert_pt2e(prepared)


def with_external_weights(model, inputs, name):
    module = torch.export.export(model, inputs, strict=True).module()
    delegate_external_constants_pass_unlifted(module=module, gen_tag_fn=lambda node: name)
    return module


def main():
    torch.manual_seed(1)
    vector, image = (torch.randn(1, 16),), (torch.randn(1, 3, 32, 32),)
    export("mlp", mlp(), vector)
    export("mlp_retrained", mlp(seed=7), vector)
    export("cnn", cnn(), image)
    export("cnn_portable", cnn(), image, delegate=False)
    export("cnn_int8", cnn(), image, source=quantized(cnn(), image))
    export("mlp_int8_portable", mlp(), vector, source=quantized(mlp(), vector), delegate=False)
    ids = torch.randint(0, 50, (1, 12))
    export("text", Text().eval(), (ids, torch.zeros_like(ids), torch.ones_like(ids)))
    channels_last = (torch.randn(1, 3, 4, 5).to(memory_format=torch.channels_last),)
    export("channels_last", Function(lambda x: (x + x, x.contiguous())), channels_last, delegate=False)
    size = torch.export.Dim("size", min=2, max=32)
    sizes = {"input": {2: size, 3: size}}
    export("dynamic", nn.Conv2d(3, 4, 1).eval(), (torch.randn(2, 3, 8, 8),), dynamic=sizes)
    export("cache", Cache(), (torch.randn(1, 4),), delegate=False)
    export("total", Total(), (torch.randn(4),), passes=[InitializedMutableBufferPass(["total"])])
    export("unplanned", mlp(), vector, memory_planning_pass=UNPLANNED)
    in_place = Function(lambda x: x.add_(1) * 2)
    with_input = Function(lambda x: (x.add_(1), x * 2))  # ExecuTorch returns a changed input too.
    export("in_place", with_input, (torch.randn(4),), source=in_place, delegate=False, memory_planning_pass=UNPLANNED)
    scalars = Function(lambda x, n, f, b: (x * n + f if b else x, n))
    export("scalars", scalars, (torch.randn(4), 3, 0.5, True), delegate=False)
    dtypes = "float16 bfloat16 float32 float64 int8 int16 int32 int64 uint8 bool"
    every = tuple((torch.arange(6.0).reshape(2, 3)).to(getattr(torch, name)) for name in dtypes.split())
    export("dtypes", Function(lambda *xs: tuple(x.t().clone() for x in xs)), every, delegate=False)
    export("log", Function(torch.log), (torch.rand(64) + 1,))
    export("custom", Function(lambda x: twice(x)), (torch.randn(4),), delegate=False)
    export("split", mlp(), vector, source=with_external_weights(mlp(), vector, "split"))
    for name, seed in (("split_portable", 0), ("split_portable_retrained", 7)):
        export(name, mlp(seed), vector, delegate=False, external_constants=lambda node, name=name: name)
    methods = {"encode": torch.export.export(mlp(), vector), "classify": torch.export.export(cnn(), image)}
    write("methods", methods)
    write("one_method", {"encode": torch.export.export(mlp(), vector)}, constants={"get_width": 16})


main()
