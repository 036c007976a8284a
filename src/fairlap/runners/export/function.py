"""`file.py:function`: the user's own code, which returns a model and its example inputs."""

import importlib.util
import sys
from pathlib import Path

import torch

from fairlap.errors import InputError
from fairlap.runners.export.subject import Subject

_WANTED = "It should take no arguments and return (model, inputs): a torch.nn.Module and a tuple of tensors."


def load(path: Path, name: str) -> Subject:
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
        case (torch.nn.Module() as model, torch.Tensor() as tensor):
            return Subject(_for_inference(model), (tensor,))
        case (torch.nn.Module() as model, tuple() | list() as args):
            return Subject(_for_inference(model), tuple(args))
        case (torch.nn.Module() as model, inputs) if hasattr(inputs, "keys"):
            return Subject(_for_inference(model), (), dict(inputs))
        case (first, second):
            raise InputError(f"{path}:{name} returned ({type(first).__name__}, {type(second).__name__}). {_WANTED}")
        case other:
            raise InputError(f"{path}:{name} returned a {type(other).__name__}. {_WANTED}")


def _for_inference(model: torch.nn.Module) -> torch.nn.Module:
    try:
        return model.eval()
    except NotImplementedError:  # What torch.export or a quantizer made has its mode built in.
        return model
