"""8-bit quantization for XNNPACK, by PyTorch's own quantizer."""

import copy
from typing import Any

import torch
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
from torch.fx.graph_module import _get_attr
from torchao.quantization.pt2e import ObserverBase
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from torchao.quantization.pt2e.quantizer import QuantizationAnnotation
from torchao.quantization.pt2e.quantizer.quantizer import Q_ANNOTATION_KEY

from fairlap.runners.export.embeddings import LEAST_ELEMENTS, rows_to_int8
from fairlap.runners.export.kept import KeptFloat, module_of
from fairlap.runners.export.sensitivity import rounding_error

aten = torch.ops.aten
_NOTHING = KeptFloat()


class _Quantizer(xnnpack_quantizer.XNNPACKQuantizer):  # type: ignore[misc]
    def __init__(self, kept: KeptFloat) -> None:
        super().__init__()
        self._kept = kept

    def transform_for_annotation(self, model: Any) -> Any:
        """The original turns every scalar in a sum or product into a float, which breaks arithmetic on indices."""
        dtypes = {node: getattr(node.meta.get("val"), "dtype", None) for node in model.graph.nodes}
        whole = {node: node.args for node, dtype in dtypes.items() if dtype and not dtype.is_floating_point}
        model = super().transform_for_annotation(model)
        for node, args in whole.items():
            node.args = args
        model.recompile()
        return model

    def annotate(self, model: Any) -> Any:
        """Several patterns ignore the quantizer's filter, but all pass over a node that counts as annotated."""
        for node in model.graph.nodes:
            if node.op == "call_function" and module_of(node) in self._kept:
                node.meta[Q_ANNOTATION_KEY] = QuantizationAnnotation(_annotated=True)
        return super().annotate(model)


def prepare(program: Any, *, dynamic: bool, kept: KeptFloat = _NOTHING) -> Any:
    """Returns a graph with batch norms folded, and an observer on each tensor to round. The program is unchanged."""
    config = xnnpack_quantizer.get_symmetric_quantization_config(is_per_channel=True, is_dynamic=dynamic)
    module = copy_graph(program.module(check_guards=False))
    for weight in module.parameters():  # XNNPACK can't lower quantized weights that are stored channels-last.
        if weight.ndim > 2:
            weight.data = weight.data.clone(memory_format=torch.contiguous_format)
    return prepare_pt2e(module, _Quantizer(kept).set_global(config))


def copy_graph(module: Any) -> Any:
    """Returns a copy whose weights share their memory with the original's, since no pass writes into them."""
    shared = {id(weight): torch.nn.Parameter(weight.data, weight.requires_grad) for weight in module.parameters()}
    return copy.deepcopy(module, shared)


def remove_observers(module: Any) -> int:
    """Turns a prepared graph back into a float one, and returns how many observers it had."""
    calls = module.graph.find_nodes(op="call_module")
    observers = [node for node in calls if isinstance(module.get_submodule(node.target), ObserverBase)]
    for node in observers:
        node.replace_all_uses_with(node.args[0])
        module.graph.erase_node(node)
    module.recompile()
    return len(observers)


def convert(prepared: Any, kept: KeptFloat = _NOTHING) -> Any:
    """Returns the quantized graph, from a prepared one that has seen its samples. Their nodes match by name."""
    module = convert_pt2e(prepared)
    for node in module.graph.find_nodes(op="call_function", target=aten.embedding.default):
        if node.args[0].op == "get_attr" and module_of(node) not in kept:
            _quantize_embedding(module, node)
    module.graph.eliminate_dead_code()
    module.recompile()
    return module


def as_xnnpack_rounds(quantized: Any) -> Any:
    """Returns a copy to simulate with. The graph asks for one dynamic scale a tensor, but XNNPACK finds one a row."""
    module, restore = copy_graph(quantized), torch.ops.quantized_decomposed.dequantize_per_tensor.tensor
    for node in module.graph.find_nodes(op="call_function", target=restore):
        axes = (-1,) if all(user.target == aten.linear.default for user in node.users) else (-3, -2, -1)
        with module.graph.inserting_before(node):
            node.replace_all_uses_with(module.graph.call_function(_rounded_over, (node.args[0].args[0], axes)))
        module.graph.erase_node(node)
    module.recompile()
    return module


def _rounded_over(values: Any, axes: tuple[int, ...]) -> Any:
    return values + rounding_error(values, values.amin(axes, keepdim=True), values.amax(axes, keepdim=True))


def _quantize_embedding(module: Any, node: Any) -> None:
    source, indices, *_ = node.args
    table, graph = _get_attr(module, source.target).detach(), module.graph
    if table.numel() < LEAST_ELEMENTS or table.dtype != torch.float32:
        return

    def call(target: Any, *args: Any, **kwargs: Any) -> Any:
        made = graph.call_function(target, args, kwargs)
        made.meta = dict(node.meta)
        return made

    names = f"{source.name}_int8", f"{source.name}_scales"
    if not hasattr(module, names[0]):  # Two lookups may share a table.
        for name, values in zip(names, rows_to_int8(table.numpy()), strict=True):
            module.register_buffer(name, torch.from_numpy(values))
    with graph.inserting_before(node):
        rows, scales = (call(aten.embedding.default, graph.get_attr(name), indices) for name in names)
        rows = call(aten._to_copy.default, rows, dtype=torch.float32)
    node.target, node.args, node.kwargs = aten.mul.Tensor, (rows, scales), {}
