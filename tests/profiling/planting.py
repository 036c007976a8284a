"""Plants a heavy layer in a model, and exports it with its ETRecord. The benchmark uses this too."""

import executorch.extension.pybindings.portable_lib
import executorch.kernels.quantized  # noqa: F401  Registers the quantized operators, after portable_lib.
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xq
from executorch.exir import to_edge_transform_and_lower
from torch import nn
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e


class WideConv(nn.Conv2d):
    def forward(self, x):
        return super().forward(x)[:, : self.kept]


class WideLinear(nn.Linear):
    def forward(self, x):
        return super().forward(x)[..., : self.kept]


def plant(model, path, times):
    """The layer computes `times` as many channels and drops the extra ones, so its kernel stays that of its peers."""
    old = model.get_submodule(path)
    kept = len(old.weight)
    if isinstance(old, nn.Linear):
        new = WideLinear(old.in_features, kept * times)
    else:
        new = WideConv(old.in_channels, kept * times, old.kernel_size, old.stride, old.padding)
    new.kept = kept
    model.set_submodule(path, new)
    return model


def operations(model, inputs):
    """Of each convolution and linear module, by PyTorch's own count."""
    from torch.utils.flop_counter import FlopCounterMode

    with FlopCounterMode(display=False) as counter:
        model(*inputs)
    counts = {name.partition(".")[2]: sum(each.values()) for name, each in counter.get_flop_counts().items()}
    layers = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.ConvTranspose2d)
    return {name: counts[name] for name, each in model.named_modules() if isinstance(each, layers) and name in counts}


def export(path, model, inputs, precision="fp32", delegate=True, **options):
    """`precision` is fp32, int8 or dynamic."""
    if precision != "fp32":
        config = xq.get_symmetric_quantization_config(is_per_channel=True, is_dynamic=precision == "dynamic")
        model = prepare_pt2e(torch.export.export(model, inputs).module(), xq.XNNPACKQuantizer().set_global(config))
        model(*inputs)
        model = convert_pt2e(model)
    exported = torch.export.export(model, inputs, **options)
    partitioner = [XnnpackPartitioner()] if delegate else []
    program = to_edge_transform_and_lower(exported, partitioner=partitioner, generate_etrecord=True).to_executorch()
    path.write_bytes(program.buffer)
    program.get_etrecord().save(path.with_suffix(".etrecord"))
