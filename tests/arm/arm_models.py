"""Models for the Arm tests. `python arm_models.py FOLDER` exports each, with what PyTorch says of it.

They are narrow and their inputs are small, because an emulated core does only millions of operations a second.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xq
from torch import nn
from torch.nn import functional
from torchao.quantization import Int8DynamicActivationIntxWeightConfig, PerGroup, quantize_
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from torchvision.models import MobileNetV2
from torchvision.models.resnet import BasicBlock, Bottleneck

sys.path.insert(0, str(Path(__file__).parents[1]))
from profiling.planting import export, operations, plant

FOLDER = Path(sys.argv[1])


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.query, self.key, self.value, self.out = (nn.Linear(32, 32) for _ in range(4))
        self.up, self.down, self.first, self.second = nn.Linear(32, 64), nn.Linear(64, 32), *map(nn.LayerNorm, (32, 32))

    def forward(self, x):
        value, query, key = (f(x).view(-1, 8, 2, 16).transpose(1, 2) for f in (self.value, self.query, self.key))
        mixed = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).reshape(x.shape)
        x = self.first(x + self.out(mixed))
        return self.second(x + self.down(functional.gelu(self.up(x))))


def resnet():
    def shortcut(before, after, stride):
        return nn.Sequential(nn.Conv2d(before, after, 1, stride, bias=False), nn.BatchNorm2d(after))

    return nn.Sequential(
        nn.Conv2d(3, 8, 7, 2, 3, bias=False), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(3, 2, 1),
        BasicBlock(8, 8), BasicBlock(8, 16, 2, shortcut(8, 16, 2)),
        Bottleneck(16, 8, 1, shortcut(16, 32, 1)), Bottleneck(32, 8),
        nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 32),
    )  # fmt: skip


def mobilenet():
    stages = [[1, 8, 1, 1], [6, 8, 2, 2], [6, 16, 2, 2], [6, 16, 1, 1]]  # Expansion, channels, blocks and stride.
    model = MobileNetV2(num_classes=32, width_mult=1, inverted_residual_setting=stages)
    model.features[-1][0], model.features[-1][1] = nn.Conv2d(16, 64, 1, bias=False), nn.BatchNorm2d(64)
    model.classifier[1] = nn.Linear(64, 32)
    return model


def transformer():
    return nn.Sequential(Layer(), Layer())


def static_int8(model, inputs):
    quantizer = xq.XNNPACKQuantizer().set_global(xq.get_symmetric_quantization_config(is_per_channel=True))
    prepared = prepare_pt2e(torch.export.export(model, inputs).module(), quantizer)
    prepared(*inputs)
    return convert_pt2e(prepared)


def dynamic_int8(model, inputs):
    config = xq.get_symmetric_quantization_config(is_per_channel=True, is_dynamic=True)
    prepared = prepare_pt2e(torch.export.export(model, inputs).module(), xq.XNNPACKQuantizer().set_global(config))
    prepared(*inputs)
    return convert_pt2e(prepared)


def four_bits(model, _inputs):
    quantize_(model, Int8DynamicActivationIntxWeightConfig(weight_dtype=torch.int4, weight_granularity=PerGroup(32)))
    return model


def unchanged(model, _inputs):
    return model


IMAGE, TOKENS = (1, 3, 24, 24), (1, 8, 32)
# Each planted layer has a neighbour of its own kind on both sides, so a name that is off by one would show.
MODELS = {
    "resnet": (resnet, IMAGE, unchanged, {"4.conv2": 60, "7.conv1": 900}),
    "mobilenet-int8": (mobilenet, IMAGE, static_int8, {"features.3.conv.0.0": 80, "features.5.conv.2": 150}),
    "transformer": (transformer, TOKENS, unchanged, {"0.key": 60, "1.out": 60}),
    "transformer-int8": (transformer, TOKENS, dynamic_int8, {"0.query": 100, "1.down": 50}),
    "transformer-4bit": (transformer, TOKENS, four_bits, {"0.out": 100, "1.query": 100}),
}


def plant_alone(model, path, times):
    """A batch norm can't be folded into a planted layer. It would run by itself, as it never does in these models."""
    names = [name for name, _ in plant(model, path, times).named_modules()]
    following = names[names.index(path) + 1]
    if isinstance(model.get_submodule(following), nn.BatchNorm2d):
        model.set_submodule(following, nn.Identity())


def with_statistics(model, shape):
    """Without them, a random network's activations fade to nothing, and any output would pass for the right one."""
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = None
    model.train()(torch.randn(16, *shape[1:]))
    return model.eval()


@torch.no_grad()
def write(name, make, shape, quantize, planted):
    torch.manual_seed(0)
    model, inputs = make(), (torch.randn(shape),)
    for path, times in planted.items():
        plant_alone(model, path, times)
    unquantized = with_statistics(model, shape)(*inputs)
    facts = {"planted": list(planted), "operations": operations(model, inputs)}
    model = quantize(model, inputs)
    (FOLDER / f"{name}.json").write_text(json.dumps(facts))
    for suffix, tensor in {"in": inputs[0], "out": model(*inputs), "float": unquantized}.items():
        np.save(FOLDER / f"{name}.{suffix}.npy", tensor.numpy())
    export(FOLDER / f"{name}.pte", model, inputs)


for name, recipe in MODELS.items():
    write(name, *recipe)
