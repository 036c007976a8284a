"""`file.py:function`: the user's own code, which returns a model and its example inputs."""

import importlib.util
import inspect
import sys
from pathlib import Path
from typing import Any

import torch

from fairlap.errors import InputError
from fairlap.exporting.job import ExportNotice, Send
from fairlap.runners.export.subject import SourceModel

_WANTED = "It should take no arguments and return (model, inputs): a torch.nn.Module and a tuple of tensors."


def load(path: Path, name: str, send: Send) -> SourceModel:
    """Returns the model and the example inputs that the file's function gives."""
    sys.path.insert(0, str(path.resolve().parent))
    sys.argv = [str(path)]
    module_name = "fairlap_source" if path.stem in sys.modules else path.stem
    spec = importlib.util.spec_from_file_location(module_name, path.resolve())
    assert spec and spec.loader
    module = sys.modules[module_name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    if not callable(function := getattr(module, name, None)):
        raise InputError(f"{path} has no function {name}. {_WANTED}")
    match function():
        case (torch.nn.Module() as model, inputs) if subject := with_inputs(model, inputs):
            _note_order(model, list(subject.kwargs), send)
            return subject
        case (first, second):
            raise InputError(f"{path}:{name} returned ({type(first).__name__}, {type(second).__name__}). {_WANTED}")
        case other:
            raise InputError(f"{path}:{name} returned a {type(other).__name__}. {_WANTED}")


def with_inputs(model: torch.nn.Module, inputs: Any) -> SourceModel | None:
    """Returns the model in evaluation mode with a tensor, a tuple or a dict as its example, or None for others."""
    if hasattr(inputs, "keys"):
        return SourceModel(_for_inference(model), (), dict(inputs))
    args = (inputs,) if torch.is_tensor(inputs) else inputs
    return SourceModel(_for_inference(model), tuple(args)) if isinstance(args, tuple | list) else None


def _note_order(model: torch.nn.Module, keys: list[str], send: Send) -> None:
    """A .pte knows its inputs only by place, so a mask and token types can change places with no error."""
    usual = [name for name in inspect.signature(model.forward).parameters if name in keys]
    if usual != [key for key in keys if key in usual]:
        send(
            ExportNotice(
                f"The inputs will be in your dict's order: {', '.join(keys)}. To compare with another export, give "
                f"both the same order. That of forward() and of a Hugging Face name is: {', '.join(usual)}."
            )
        )


def _for_inference(model: torch.nn.Module) -> torch.nn.Module:
    try:
        return model.eval()
    except NotImplementedError:  # What torch.export or a quantizer made has its mode built in.
        return model
