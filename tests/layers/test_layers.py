"""The per-module table, against forward hooks, a planted fault and the real runtime."""

import copy
import functools

import pytest

from fairlap.layers.analysis import report_layers
from fairlap.layers.stored import Layers

torch = pytest.importorskip("torch")
from fairlap.runners.export import quantize  # noqa: E402
from fairlap.runners.export.layers import compare_layers  # noqa: E402
from fairlap.runners.export.subject import SourceModel  # noqa: E402

pytestmark = pytest.mark.export
nn = torch.nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.relu = nn.Conv2d(8, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(inplace=True)
        self.mix = nn.Conv2d(8, 8, 1)
        self.norm.running_var.uniform_(0.2, 2)

    def forward(self, x):
        return self.relu(x + self.mix(self.relu(self.norm(self.conv(x)))))


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def graphs(dynamic=False):
    subject, original, quantized = quantized_once(dynamic)
    return subject, original, copy.deepcopy(quantized)


@functools.cache
def quantized_once(dynamic):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(3, 8, 3), Block(), Block(), nn.Flatten(), nn.Linear(8 * 6 * 6, 10)).eval()
    model[0].to(memory_format=torch.channels_last)
    subject = SourceModel(model, (torch.randn(1, 3, 8, 8),))
    prepared = quantize.prepare(subject.trace(model), dynamic=dynamic)
    quantize.remove_observers(original := quantize.copy_graph(prepared))
    subject.call(prepared, subject.example)
    return subject, original, quantize.convert(prepared)


def report(subject, original, quantized):
    layers = compare_layers(subject, original, quantized)
    return report_layers(Layers(values="simulation", model_sha256="", layers=layers, output_sqnr_db=[]))


def decibels(right, actual):
    return float(20 * torch.log10(right.norm() / (actual - right).norm()))


def test_a_sound_model_has_a_row_for_each_call_and_never_falls():
    subject, original, quantized = graphs()
    found = report(subject, original, quantized)
    block = [(".conv", "conv2d"), (".relu", "relu"), (".mix", "conv2d"), ("", "add"), (".relu", "relu")]
    blocks = [(i + name, op) for i in "12" for name, op in block]
    rows = [("input", "input"), ("0", "conv2d"), *blocks, ("3", "flatten"), ("4", "linear")]
    assert [(layer.module, layer.op) for layer in found.layers] == rows
    assert found.first_fall is None
    # A sum is rounded only after its ReLU, and flattening changes no value.
    assert [layer.op for layer in found.layers if layer.own_sqnr_db is None] == ["add", "add", "flatten"]
    (x,) = subject.example
    assert found.layers[-1].sqnr_db == pytest.approx(decibels(subject.module(x), quantized(x)), abs=0.02)


def test_a_row_in_the_middle_agrees_with_the_eager_model():
    subject, original, quantized = graphs()
    row = next(layer for layer in report(subject, original, quantized).layers if layer.module == "3")
    (x,) = subject.example
    linear = next(node for node in quantized.graph.nodes if node.name == "linear")
    interpreter = torch.fx.Interpreter(quantized, garbage_collect_values=False)
    interpreter.run(x)
    assert row.sqnr_db == pytest.approx(decibels(subject.module[:4](x), interpreter.env[linear.args[0]]), abs=0.02)


def last_node_of(module, graph_module):
    calls = [node for node in graph_module.graph.nodes if node.name.startswith("conv2d")]
    return next(node for node in calls if list(node.meta["nn_module_stack"].values())[-1][0] == module)


@pytest.mark.parametrize("module", ["0", "1.mix", "2.mix"])
def test_a_spoiled_activation_scale_is_found(module):
    subject, original, quantized = graphs()
    (rounding,) = last_node_of(module, quantized).users
    for node in (rounding, *rounding.users):
        node.update_arg(1, node.args[1] * 40)
    found = report(subject, original, quantized)
    assert found.layers[found.first_fall].module == module
    assert found.noisiest[0] == found.first_fall
    # The layers after it suffer, but aren't blamed.
    assert found.layers[found.noisiest[1]].own_sqnr_db > 30


def test_a_spoiled_weight_scale_is_found_with_its_size():
    subject, original, quantized = graphs()
    quantized.get_buffer(last_node_of("2.conv", quantized).args[1].args[1].target).mul_(1.5)
    found = report(subject, original, quantized)
    assert found.noisiest[0] == found.first_fall
    assert found.layers[found.first_fall].module == "2.conv"
    assert found.layers[found.first_fall].own_sqnr_db == pytest.approx(6.0, abs=0.5)  # An error of half the signal.


def test_dynamic_quantization_leaves_the_input_exact():
    found = report(*graphs(dynamic=True))
    assert found.layers[0].sqnr_db is None
    assert 25 < found.layers[-1].sqnr_db < 60


def test_channels_last_weights_are_quantized_in_the_layout_that_xnnpack_lowers():
    subject, _, quantized = quantized_once(False)
    (weight,) = (buffer for buffer in quantized.buffers() if buffer.shape == (8, 3, 3, 3))
    assert weight.dtype == torch.int8
    assert weight.is_contiguous()
    assert not subject.module[0].weight.is_contiguous()
