"""How much noise each tensor's rounding to 8 bits would add to a model's outputs.

Rounding one tensor at a time would take an inference for each. To first order, a rounding error moves the outputs by
its product with their gradient, so one backward pass from a random mix of the outputs gives all the tensors at once.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, get_args

import torch
from torch.utils import _pytree as pytree

from fairlap.errors import InputError
from fairlap.runners.export.kept import module_of, op_of
from fairlap.runners.export.subject import Sample, SourceModel, state_kept
from fairlap.tuning.study import Rounding, Site, Study

_CONVOLUTIONS = {"conv1d": 0, "conv2d": 0, "conv3d": 0, "conv_transpose1d": 1, "conv_transpose2d": 1}
# Each operator that can have weights, with their axis that gets a scale for each index.
_CHANNEL_AXES = _CONVOLUTIONS | {"linear": 0, "embedding": 0, "addmm": -1, "mm": -1, "matmul": -1}
_ROUNDED_IF_STATIC = {"add", "sub", "mul", "cat", "bmm", "mm", "matmul", "mean", "adaptive_avg_pool2d", "avg_pool2d"}
_FUSED = {"batch_norm", "relu", "relu6", "hardtanh"}  # A runtime rounds after these, and not before.
_SAME_VALUES = {
    "view", "reshape", "flatten", "unflatten", "permute", "transpose", "squeeze", "unsqueeze", "contiguous", "dropout",
    "clone",
}  # fmt: skip
_ALL: tuple[Rounding, ...] = get_args(Rounding)
_MOST_NOISE = 1e6  # An infinite range gives NaN, which stands for the worst.
_Key = tuple[str, tuple[Rounding, ...], tuple[str, ...]]  # A tensor, the roundings that round it so, and its layers.


def study(subject: SourceModel, samples: Sequence[Sample]) -> Study:
    """Returns the layers that int8 would round, and the noise from each of their tensors."""
    graph = subject.trace(subject.module).module(check_guards=False).requires_grad_(False)
    run = _Probing(graph)
    outputs = []
    for sample in samples:
        with state_kept(graph):
            outputs.append(run.outputs(subject, sample))
    spreads = [_spread(torch.stack(each)) for each in zip(*outputs, strict=True)]
    run.probing = True
    for sample in samples:
        with state_kept(graph), torch.enable_grad():
            pairs = zip(run.outputs(subject, sample), spreads, strict=True)
            mixes = [(out * torch.randn_like(out)).sum() / spread for out, spread in pairs if out.requires_grad]
            if not mixes:
                raise InputError("Its outputs have no gradient, so the layers that hurt them can't be found.")
            torch.stack(mixes).sum().backward()
    found = Study(run.weights, {rounding: [] for rounding in _ALL})
    for (_, roundings, layers), sums in run.sums.items():
        noise = float(sums.nan_to_num(torch.inf).max().clamp(max=_MOST_NOISE)) / len(samples) / len(spreads)
        for rounding in roundings:
            found.sites[rounding].append(Site(list(layers), noise))
    return found


def _spread(outputs: Any) -> float:
    """Returns how far a sample's output lies from the mean one, which an offset that all of them share can't hide."""
    outputs = outputs.double().nan_to_num(0, 0, 0)
    return float(outputs.var(dim=0).sum().sqrt()) or float(outputs[0].norm()) or 1


class _Probing(torch.fx.Interpreter):  # type: ignore[misc]
    """It first takes each tensor's range. Once it is `probing`, a backward pass adds up the effects of rounding."""

    def __init__(self, graph: Any) -> None:
        super().__init__(graph)
        self.probing = False
        self.weights: dict[str, int] = {}
        self.sums: dict[_Key, Any] = defaultdict(lambda: torch.zeros(2, dtype=torch.float64))
        self._owners: dict[Any, list[str]] = defaultdict(list)  # The layers that round a node's value if static.
        self._weighted: dict[Any, str] = {}
        self._ranges: dict[Any, tuple[Any, Any]] = {}
        self._weight_errors: dict[Any, Any] = {}
        self._varying: set[Any] = set()
        self._find_layers(list(graph.graph.nodes))

    def outputs(self, subject: SourceModel, sample: Sample) -> Sample:
        """Returns the model's float outputs."""
        found = self.run(*pytree.tree_leaves(subject.arguments(sample)), enable_io_processing=False)
        return [each for each in pytree.tree_leaves(found) if torch.is_tensor(each) and each.is_floating_point()]

    def run_node(self, node: Any) -> Any:
        value = self._run_weighted(node) if self.probing and node in self._weighted else super().run_node(node)
        if node not in self._owners or not value.numel():
            return value
        if self.probing:
            error = rounding_error(value.detach(), *self._ranges[node])
            return self._watched(value, (node.name, ("static",), tuple(self._owners[node])), error).clone()
        low, high = self._ranges.get(node, (value.min(), value.max()))
        self._ranges[node] = low.minimum(value.min()), high.maximum(value.max())
        return value

    def _run_weighted(self, node: Any) -> Any:
        layers, op = (self._weighted[node],), op_of(node)
        args, kwargs = self.fetch_args_kwargs_from_env(node)
        args = list(args)
        for place, (source, value) in enumerate(zip(node.args, args, strict=True)):
            if source in self._weights(node):
                if node not in self._weight_errors:
                    self._weight_errors[node] = _weight_error(value, _CHANNEL_AXES[op])
                args[place] = self._watched(value, (f"{node.name} weights", _ALL, layers), self._weight_errors[node])
            elif source in self._activations(node):
                plain = value.detach()
                by_tensor = rounding_error(plain, plain.min(), plain.max())
                by_row = (
                    by_tensor if op in _CONVOLUTIONS else rounding_error(plain, *plain.aminmax(dim=-1, keepdim=True))
                )
                calibrated = rounding_error(plain, *self._ranges[_origin(source)])
                value = self._watched(value, (node.name, ("static-inputs",), layers), calibrated)
                value = self._watched(value, (node.name, ("by-tensor",), layers), by_tensor)
                args[place] = self._watched(value, (node.name, ("by-row",), layers), by_row)
        return node.target(*args, **kwargs)

    def _watched(self, value: Any, key: _Key, error: Any) -> Any:
        """Returns the value in a form whose gradient counts toward the key."""

        def add(gradient: Any) -> None:
            # The first sum takes the errors as they are. The second takes them as independent, which still shows a
            # signal that was rounded away where a later normalisation makes the first blind to it.
            effects = gradient * error
            self.sums[key] += torch.stack([effects.sum(), effects.norm()]).double() ** 2

        watched = value.view_as(value) if value.requires_grad else value.detach().requires_grad_().view_as(value)
        watched.register_hook(add)
        return watched

    def _find_layers(self, nodes: list[Any]) -> None:
        paths = set(map(module_of, nodes))
        parents = {path[:end] for path in paths for end, letter in enumerate(path) if letter == "."} | {""}
        for node in nodes:
            if node.op == "placeholder" or not self._varying.isdisjoint(node.all_input_nodes):
                self._varying.add(node)
            op, weights = op_of(node), self._weights(node)
            if node not in self._varying or not _is_float(node) or not (weights or op in _ROUNDED_IF_STATIC):
                continue
            path = module_of(node)
            name = f"{path}:own" if path in parents else path
            self.weights[name] = self.weights.get(name, 0) + sum(each.meta["val"].numel() for each in weights)
            if weights:
                self._weighted[node] = name
            for tensor in (*map(_origin, self._activations(node)), _after_fusion(node)):
                self._owners[tensor] += [name] if name not in self._owners[tensor] else []

    def _weights(self, node: Any) -> list[Any]:
        constants = [each for each in node.all_input_nodes if each not in self._varying and _is_float(each)]
        return [each for each in constants if each.meta["val"].ndim > 1][-1:] if op_of(node) in _CHANNEL_AXES else []

    def _activations(self, node: Any) -> list[Any]:
        return [each for each in node.all_input_nodes if each in self._varying and _is_float(each)]


def _is_float(node: Any) -> bool:
    value = node.meta.get("val")
    return bool(torch.is_tensor(value) and value.is_floating_point())


def _origin(node: Any) -> Any:
    return _origin(node.args[0]) if op_of(node) in _SAME_VALUES else node


def _after_fusion(node: Any) -> Any:
    users = list(node.users)
    return _after_fusion(users[0]) if len(users) == 1 and op_of(users[0]) in _FUSED else node


def rounding_error(values: Any, low: Any, high: Any) -> Any:
    """Returns what rounding to 256 levels adds to the values. The levels span the range, and zero is one of them."""
    step = ((high.clamp(min=0) - low.clamp(max=0)) / 255).clamp(min=1e-30)
    return (values / step).round() * step - values


def _weight_error(weights: Any, axis: int) -> Any:
    others = [each for each in range(weights.ndim) if each != axis % weights.ndim]
    largest = weights.abs().amax(dim=others, keepdim=True)
    return rounding_error(weights, -largest, largest)
