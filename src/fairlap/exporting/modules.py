"""A torch.nn.Module in the caller's process, as a file that the exporting process can read."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fairlap.errors import InputError, require_extra
from fairlap.exporting.job import DynamicAxis


def is_module(source: object) -> bool:
    """Returns whether this is a torch.nn.Module, without importing torch."""
    return any(
        (kind.__module__, kind.__name__) == ("torch.nn.modules.module", "Module") for kind in type(source).__mro__
    )


def save_module(module: Any, example: Any, folder: Path, dynamic: Sequence[DynamicAxis] = ()) -> Path:
    """Returns a new .pt2 in the folder, named after the module's class. The module is left as it was.

    A graph needs neither a pickle nor the module's code, which in a notebook no other process could import.
    """
    name = re.sub(r"\W", "_", type(module).__name__)
    if example is None or isinstance(example, str | Path):
        raise InputError(f"Give the {name}'s inputs as example=: a tensor, a tuple of them, or a dict of keywords.")
    require_extra("export", "Exporting", "torch", "torchao")
    from fairlap.runners.export import caller  # The caller has loaded torch already.

    path = Path(folder, f"{name}.pt2")
    caller.save(module, example, path, list(dynamic))
    return path
