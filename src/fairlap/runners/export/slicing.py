"""The rewrite `slice-early`: a classifier reads one token, so its last layers needn't compute the others."""

from typing import Any

import torch

aten = torch.ops.aten
_KEEP_VALUES = (aten.alias.default, aten.clone.default, aten.contiguous.default, aten.dropout.default)

Row = tuple[int, int]  # An axis counted from the end, and an index along it.


def slice_early(module: Any) -> bool:
    """Moves each choice of one row ahead of the operators that treat rows alike. Returns whether that saves work."""
    wanted: dict[Any, Row] = {}  # By the node that needs only this row of its inputs.
    narrowed = []
    for node in reversed(module.graph.nodes):
        rows = {wanted.get(user) if node in _row_inputs(user) else None for user in node.users}
        if node.target == aten.select.int and isinstance(node.args[2], int):
            wanted[node] = (_from_end(node.args[0], node.args[1]), node.args[2])
        elif len(rows) == 1 and (row := rows.pop()) and _has_rows(node, row[0]) and _treats_rows_alike(node, row[0]):
            wanted[node] = row
            narrowed.append(node)
    if not any(node.target == aten.linear.default for node in narrowed):
        return False
    for node, (axis, index) in wanted.items():
        if node.target == aten.select.int:
            node.update_arg(2, 0 if node.args[0] in narrowed else index)
            continue
        for source in _row_inputs(node):
            if source not in narrowed and _has_rows(source, axis):
                with module.graph.inserting_before(node):
                    one = module.graph.call_function(aten.slice.Tensor, (source, axis, index, index + 1 or None))
                one.meta = dict(node.meta)
                node.replace_input_with(source, one)
    module.recompile()
    return True


def _row_inputs(node: Any) -> list[Any]:
    return list(node.all_input_nodes if _is_pointwise(node) else node.all_input_nodes[:1])


def _is_pointwise(node: Any) -> bool:
    return torch.Tag.pointwise in getattr(node.target, "tags", ()) and not node.target._schema.is_mutable


def _from_end(node: Any, axis: int) -> int:
    return axis if axis < 0 else axis - int(node.meta["val"].ndim)


def _has_rows(node: Any, axis: int) -> bool:
    """A tensor that is broadcast along the axis has none."""
    shape = getattr(node.meta.get("val"), "shape", ())
    return len(shape) >= -axis and not (isinstance(shape[axis], int) and shape[axis] == 1)


def _treats_rows_alike(node: Any, axis: int) -> bool:
    if node.target == aten.linear.default:
        # Weights of one axis drop the last of the input's, and a bias of several has rows of its own.
        ranks = [each.meta["val"].ndim for each in node.args[1:] if each is not None]
        return axis < -1 and ranks in ([2], [2, 1]) and node.args[0] not in node.args[1:]
    if node.target == aten.layer_norm.default:
        return axis < -len(node.args[1])
    if node.target == aten.slice.Tensor:
        return len(node.args) > 1 and _from_end(node, node.args[1]) != axis
    return node.target in _KEEP_VALUES or _is_pointwise(node)
