"""Traces a copy of a module in its caller's own process. The host imports this alone, and only when given a module."""

import copy
from pathlib import Path
from typing import Any

import torch
from torch.utils import _pytree as pytree

from fairlap.errors import InputError
from fairlap.exporting.job import DynamicAxis
from fairlap.runners.export.function import with_inputs


def save(module: Any, example: Any, path: Path, dynamic: list[DynamicAxis]) -> None:
    """Writes the module's graph in evaluation mode, with its weights and the example, as a .pt2."""
    name, doing = type(module).__name__, "Copying it"
    try:
        # Evaluation mode and a run can both change a module, and a run can draw random numbers.
        with torch.inference_mode(False), torch.no_grad(), torch.random.fork_rng(devices=[]):
            if not (subject := with_inputs(_copy(module).cpu(), example)) or not subject.example:
                raise InputError(
                    f"example holds no tensor. Give the {name}'s inputs as a tensor, a tuple, or a dict of keywords."
                )
            subject.args, subject.kwargs = subject.arguments([each.cpu() for each in subject.example])
            subject.make_dynamic(dynamic)
            doing = "Running it on the example"
            subject.call(subject.module, subject.example)
            doing = "Tracing it with torch.export"
            # The file's example is the one that was traced, and an axis of size 1 would be traced as a constant.
            fits = all(subject.example[i].shape[axis] > 1 for i, axis in subject.bounds)
            plain = _with_flat_outputs(subject.module)
            torch.export.save(subject.trace(plain, subject.example if fits else None), path)
    except InputError:
        raise
    except Exception as error:
        cause = " ".join(str(error).strip().splitlines()[:2])[:400]
        raise InputError(
            f"The {name} can't be exported. {doing} failed with {type(error).__name__}: {cause}\n"
            "Check that this works in plain PyTorch."
        ) from error


def _copy(module: Any) -> Any:
    """deepcopy refuses a tensor that was computed from parameters, such as the weight of a weight norm."""
    held = [value for layer in module.modules() for value in vars(layer).values() if torch.is_tensor(value)]
    return copy.deepcopy(module, {id(value): value.detach().clone() for value in held if not value.is_leaf})


def _with_flat_outputs(module: Any) -> Any:
    """Runtimes give a flat list anyway, and torch.export.save refuses containers that have no registered name."""
    module.register_forward_hook(lambda module, args, outputs: tuple(pytree.tree_leaves(outputs)))
    return module
