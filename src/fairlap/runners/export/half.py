"""fp16 for ExecuTorch: the layers with weights compute in float16, and the model still takes and gives float32."""

from typing import Any

import torch
from torch.fx.graph_module import _get_attr

from fairlap.runners.export.kept import KeptFloat, module_of, op_of

_WEIGHTED = {"linear", "conv1d", "conv2d", "conv_transpose2d", "convolution", "embedding"}
# These stay in float16 where their inputs are. Any other may overflow there, as a norm or a mask does.
_FOLLOWERS = {
    "relu", "hardtanh", "hardswish", "sigmoid", "silu", "add", "mul", "cat", "max_pool2d", "avg_pool2d",
    "adaptive_avg_pool2d", "view", "reshape", "permute", "transpose", "clone",
}  # fmt: skip


def to_half(module: Any, kept: KeptFloat) -> bool:
    """Changes a graph that has no in-place operator, and returns whether any layer of it is now in float16."""
    graph, halves, casts = module.graph, set[Any](), dict[tuple[Any, Any], Any]()

    def cast(source: Any, dtype: Any, user: Any) -> Any:
        if (source, dtype) not in casts:
            with graph.inserting_before(user):
                if source.op == "get_attr":
                    module.register_buffer(f"{source.name}_half", _get_attr(module, source.target).detach().half())
                    made = graph.get_attr(f"{source.name}_half")
                else:
                    made = graph.call_function(torch.ops.aten._to_copy.default, (source,), {"dtype": dtype})
            made.meta = dict(source.meta)
            casts[source, dtype] = made
        return casts[source, dtype]

    for node in list(graph.nodes):
        op = op_of(node)
        floats = list(filter(_is_float32, node.all_input_nodes))
        fits = op in _WEIGHTED or (op in _FOLLOWERS and floats and halves.issuperset(floats))
        if fits and _is_float32(node) and module_of(node) not in kept:
            halves.add(node)
        for source in floats:
            if (source in halves) != (node in halves):
                node.replace_input_with(source, cast(source, torch.half if node in halves else torch.float, node))
    graph.eliminate_dead_code()
    module.recompile()
    return bool(halves)


def _is_float32(node: Any) -> bool:
    return bool(getattr(node.meta.get("val"), "dtype", None) == torch.float32)
