"""8-bit quantization for XNNPACK, by PyTorch's own quantizer."""

import copy
from collections.abc import Iterable
from typing import Any

import torch
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
from torchao.quantization.pt2e import ObserverBase
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

from fairlap.errors import InputError
from fairlap.runners.export.subject import Sample, SourceModel


class _Quantizer(xnnpack_quantizer.XNNPACKQuantizer):  # type: ignore[misc]
    def transform_for_annotation(self, model: Any) -> Any:
        """The original turns every scalar in a sum or product into a float, which breaks arithmetic on indices."""
        dtypes = {node: getattr(node.meta.get("val"), "dtype", None) for node in model.graph.nodes}
        whole = {node: node.args for node, dtype in dtypes.items() if dtype and not dtype.is_floating_point}
        model = super().transform_for_annotation(model)
        for node, args in whole.items():
            node.args = args
        model.recompile()
        return model


def quantize(subject: SourceModel, program: Any, samples: Iterable[Sample], *, dynamic: bool) -> tuple[Any, Any]:
    """Returns the float graph and the quantized one. Both have batch norms folded, so their nodes match by name."""
    config = xnnpack_quantizer.get_symmetric_quantization_config(is_per_channel=True, is_dynamic=dynamic)
    quantizer = _Quantizer().set_global(config)
    module = copy.deepcopy(program.module(check_guards=False))
    for weight in module.parameters():  # XNNPACK can't lower quantized weights that are stored channels-last.
        weight.data = weight.data.clone(memory_format=torch.contiguous_format)
    prepared = prepare_pt2e(module, quantizer)
    original = copy.deepcopy(prepared)
    if not _remove_observers(original):
        raise InputError("The model has no layer that XNNPACK can quantize. Export it without --quantize.")
    for sample in samples:
        subject.call(prepared, sample)
    return original, convert_pt2e(prepared)


def _remove_observers(module: Any) -> int:
    calls = module.graph.find_nodes(op="call_module")
    observers = [node for node in calls if isinstance(module.get_submodule(node.target), ObserverBase)]
    for node in observers:
        node.replace_all_uses_with(node.args[0])
        module.graph.erase_node(node)
    module.recompile()
    return len(observers)
