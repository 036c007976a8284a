"""Writes the models of `fairlap devices --check`, with PyTorch's outputs. Run it with the oldest ExecuTorch allowed."""

import numpy as np
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xq
from executorch.exir import to_edge_transform_and_lower
from torch import nn
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

from fairlap.checkup.known_models import FLOAT, INT8, known_input

torch.manual_seed(0)
layers = []
for before, after, stride in ((3, 16, 1), (16, 16, 2), (16, 16, 1), (16, 16, 2)):
    layers += [nn.Conv2d(before, after, 3, stride, padding=1), nn.ReLU()]
    nn.init.kaiming_normal_(layers[-2].weight)  # The default lets the input fade, and the biases alone would pass.
# Nothing is averaged, so an error in any place reaches the outputs.
model = nn.Sequential(*layers, nn.Conv2d(16, 4, 1), nn.Flatten(2), nn.Linear(256, 8)).eval()
inputs = (torch.from_numpy(known_input()),)

quantizer = xq.XNNPACKQuantizer().set_global(xq.get_symmetric_quantization_config(is_per_channel=True))
prepared = prepare_pt2e(torch.export.export(model, inputs).module(), quantizer)
prepared(*inputs)
for known, module in ((FLOAT, model), (INT8, convert_pt2e(prepared))):
    np.save(known.expected, module(*inputs).detach().numpy())
    lowered = to_edge_transform_and_lower(torch.export.export(module, inputs), partitioner=[XnnpackPartitioner()])
    known.path.write_bytes(lowered.to_executorch().buffer)
