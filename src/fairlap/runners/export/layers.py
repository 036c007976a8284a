"""The signal-to-noise ratio after each module, from PyTorch's simulation of the quantized model.

The runtime shows no values inside a delegate, and adding outputs to see them would undo its fusions.
"""

import itertools
from collections import defaultdict
from typing import Any

import torch
from torch.utils import _pytree as pytree

from fairlap.layers.stored import Layer
from fairlap.outputs.agreement import difference
from fairlap.runners.export.kept import op_of
from fairlap.runners.export.samples import to_array
from fairlap.runners.export.subject import SourceModel, state_kept


def compare_layers(subject: SourceModel, original: Any, quantized: Any) -> list[Layer]:
    """Returns the noise after each module. `original` and `quantized` are graphs whose nodes match by name."""
    ends = _module_ends(original)
    exact: dict[str, Any] = {}
    _run(
        subject,
        original,
        {name: name for name in ends},
        lambda name, value: exact.setdefault(name, value.clone()).clone(),
    )

    taps = {tap.name: node.name for node in quantized.graph.nodes if node.name in exact for tap in _as_read(node)}
    total: dict[str, list[float | None]] = defaultdict(list)
    own: dict[str, list[float | None]] = defaultdict(list)

    def pass_on(name: str, value: Any) -> Any:
        total[name].append(sqnr_db(exact[name], value))
        return value

    def put_right(name: str, value: Any) -> Any:
        own[name].append(sqnr_db(exact[name], value))
        return exact[name].to(value.dtype, copy=True)

    _run(subject, quantized, taps, pass_on)
    _run(subject, quantized, taps, put_right)
    layers = {
        name: Layer(module=module, op=op, sqnr_db=_lowest(total[name]), own_sqnr_db=_lowest(own[name]))
        for name, (module, op) in ends.items()
        if name in total
    }
    # A dropout or a reshape rounds again as the layer before it did, which adds nothing: it isn't to blame.
    for before, name in itertools.pairwise(layers):
        if layers[name].sqnr_db == layers[before].sqnr_db and exact[name].flatten().equal(exact[before].flatten()):
            layers[name].own_sqnr_db = None
    return list(layers.values())


def _lowest(ratios: list[float | None]) -> float | None:
    return min((ratio for ratio in ratios if ratio is not None), default=None)


def sqnr_db(exact: Any, value: Any) -> float | None:
    """Returns the signal-to-noise ratio of a tensor against its exact value, where it has one."""
    ratio = difference([(to_array(exact), to_array(value))]).sqnr_db
    return None if ratio is None else round(ratio, 2)


def _module_ends(graph_module: Any) -> dict[str, tuple[str, str]]:
    """Returns each float input and the last node of each module call's own code, by name and in running order."""
    ends: dict[str, tuple[str, tuple[str, str]]] = {}
    from_inputs: set[Any] = set()
    for node in graph_module.graph.nodes:
        if node.op != "placeholder" and from_inputs.isdisjoint(node.all_input_nodes):
            continue
        from_inputs.add(node)
        value = node.meta.get("val")
        if node.op == "output" or not torch.is_tensor(value) or not value.is_floating_point():
            continue
        if node.op == "placeholder":
            ends[node.name] = (node.name, (node.target, "input"))
            continue
        call, (path, _) = [("", ("", "")), *node.meta.get("nn_module_stack", {}).items()][-1]
        # The top module's own operators lie anywhere between its children, so each gets a row.
        key = call if path else node.name
        ends.pop(key, None)
        ends[key] = (node.name, (path or "(top)", op_of(node)))
    return dict(ends.values())


def _as_read(node: Any) -> list[Any]:
    """Returns the nodes from which later layers get this one's value: itself, or its rounding to 8 bits."""
    rounded = [user for user in node.users if user.target == torch.ops.quantized_decomposed.quantize_per_tensor.default]
    restored = [user for rounding in rounded for user in rounding.users]
    return restored if rounded and len(rounded) == len(node.users) else [node, *restored]


def _run(subject: SourceModel, module: Any, taps: dict[str, str], visit: Any) -> None:
    class Tapped(torch.fx.Interpreter):  # type: ignore[misc]
        def run_node(self, node: Any) -> Any:
            value = super().run_node(node)
            return visit(taps[node.name], value) if node.name in taps else value

    with state_kept(module):
        Tapped(module).run(*pytree.tree_leaves(subject.arguments(subject.example)), enable_io_processing=False)
