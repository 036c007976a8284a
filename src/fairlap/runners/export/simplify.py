"""Removes work that would run outside XNNPACK, and that the result doesn't need."""

from typing import Any

import torch
from torch.utils import _pytree as pytree

from fairlap.runners.export.attention import plain_attention

aten = torch.ops.aten


def simplify(program: Any) -> Any:
    """Returns a program that computes the same with less work.

    It comes after quantization, which leaves attention in float only while that is one operator. Taken apart, its
    mask would be rounded to the range of the calibration samples, and so lost.
    """
    if not program.graph.find_nodes(op="call_function", target=aten.scaled_dot_product_attention.default):
        return program
    program = program.run_decompositions({aten.scaled_dot_product_attention.default: plain_attention})
    _share_repeats(program.graph)
    program.graph_module.recompile()
    return program


def _share_repeats(graph: Any) -> None:
    """Computes once what several layers compute from the same values, such as their mask."""
    first: dict[Any, Any] = {}
    for node in list(graph.nodes):
        # The quantizer's operators are repeated on purpose, since each belongs to the layer that reads it.
        if getattr(node.target, "namespace", None) != "aten" or node.is_impure() or graph.output_node() in node.users:
            continue
        leaves, layout = pytree.tree_flatten((node.args, node.kwargs))
        same = first.setdefault((node.target, str(layout), *map(repr, leaves)), node)
        if same is not node:
            node.replace_all_uses_with(same)
            graph.erase_node(node)
