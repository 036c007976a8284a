"""A model with example inputs, whatever it came from."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.utils import _pytree as pytree

from fairlap.errors import InputError
from fairlap.exporting.job import DynamicAxis
from fairlap.samples.preprocessing import Preprocessing

Sample = list[torch.Tensor]  # The tensors among a call's arguments, in order.


@dataclass
class Feeder:
    """The encoder from whose outputs a decoder's inputs are made."""

    model: "SourceModel"
    steps: Callable[[Sample], list[Sample]]  # From a sample of the encoder's to those of a decode's steps, last first.


@dataclass
class SourceModel:
    module: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any] = field(default_factory=dict)
    bounds: dict[tuple[int, int], int | None] = field(default_factory=dict)  # By tensor and dynamic axis.
    from_picture: Callable[[Any], Sample] | None = None  # For steps that `preprocessing` can't describe.
    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    feeder: Feeder | None = None
    takes_any_length: bool = False  # It takes a waveform, whose length an example sound may set.

    @property
    def example(self) -> Sample:
        return _tensors((self.args, self.kwargs))

    def input_names(self) -> list[str]:
        """Returns the keyword or the parameter of each tensor, or nothing unless every one has its own."""
        parameters = inspect.signature(self.module.forward).parameters.values() if self.args and self.module else []
        places = [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
        given = dict(zip(places, self.args, strict=False)) | self.kwargs
        names = [name for name, value in given.items() if torch.is_tensor(value)]
        return names if len(names) == len(self.example) else []

    def arguments(self, sample: Sample) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Returns the example's arguments with copies of these tensors, since a model may write to its inputs."""
        tensors = iter(sample)
        args, kwargs = pytree.tree_map_only(torch.Tensor, lambda _: _copy(next(tensors)), (self.args, self.kwargs))
        return args, kwargs

    def call(self, module: Any, sample: Sample) -> Sample:
        """Returns the outputs in the order that ExecuTorch gives them."""
        args, kwargs = self.arguments(sample)
        with state_kept(module):
            leaves = pytree.tree_leaves(module(*args, **kwargs))
            return [torch.as_tensor(leaf).clone() for leaf in leaves if leaf is not None]

    def make_dynamic(self, axes: list[DynamicAxis]) -> None:
        shapes = [list(tensor.shape) for tensor in self.example]
        for asked in axes:
            inputs = [i for i, shape in enumerate(shapes) if asked.input in (None, i) and asked.axis < len(shape)]
            if not inputs:
                raise InputError(f"--dynamic names an axis that no input has. The inputs' shapes are {shapes}.")
            if any(shapes[i][asked.axis] > asked.max for i in inputs):
                raise InputError(f"The example inputs, of shapes {shapes}, are larger than --dynamic allows. Raise it.")
            self.bounds |= {(i, asked.axis): asked.max for i in inputs}
        for (i, axis), bound in self.bounds.items():
            if bound is None:
                raise InputError(
                    f"Axis {axis} of input {i} has no upper bound, and ExecuTorch plans its memory ahead. "
                    f"Give one with --dynamic {i}:{axis}=MAX."
                )

    def largest(self) -> Sample:
        """Returns the example, repeated along each dynamic axis up to its bound."""
        sample = self.example
        for (i, axis), bound in self.bounds.items():
            sample[i] = sample[i].index_select(axis, torch.arange(bound) % sample[i].shape[axis])
        return sample

    def trace(self, module: Any, sample: Sample | None = None) -> Any:
        """Returns the module as an exported program, with the dynamic axes' bounds."""
        # torch.export takes an axis of size 1 for a constant, so a dynamic model is traced at its largest.
        args, kwargs = self.arguments(sample or self.largest())
        tensors, shapes = _tensors((args, kwargs)), torch.export.ShapesCollection()
        for i, axis in self.bounds:
            shapes[tensors[i]][axis] = torch.export.Dim.DYNAMIC(max=self.bounds[i, axis])
        with state_kept(module):
            return torch.export.export(module, args, kwargs, dynamic_shapes=shapes if self.bounds else None)


def _copy(tensor: Any) -> Any:
    """A program takes its inputs in the example's layout, and XNNPACK knows only these two."""
    kept = tensor.is_contiguous(memory_format=torch.channels_last)
    return tensor.detach().clone(memory_format=torch.preserve_format if kept else torch.contiguous_format)


def _tensors(arguments: Any) -> Sample:
    return [leaf for leaf in pytree.tree_leaves(arguments) if torch.is_tensor(leaf)]


@contextmanager
def state_kept(module: Any) -> Iterator[None]:
    """Every call starts from the state that the exported file will start from."""
    # A quantizer's observers keep what they have seen in buffers too.
    state = [(b, b.clone()) for name, b in module.named_buffers() if "activation_post_process" not in name]
    yield
    for buffer, value in state:
        buffer.copy_(value)
