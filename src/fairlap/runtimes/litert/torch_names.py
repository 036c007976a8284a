"""The names that litert-torch gives tensors, which spell out the modules that they came from.

Such a name is the model's class, then the class and the attribute of each module on the way down:
`net.Net/net.Block_encoder/torch.nn.modules.linear.Linear_fc;1`. A ModuleList is never called, so it isn't among them.
"""

import re

_CLASS = r"(?:[\w<>]+\.)+_*[^\W_]+"
_MODEL, _MODULE = re.compile(rf"{_CLASS}\w*"), re.compile(rf"{_CLASS}_([\w-]+)")


def torch_module(name: str) -> str | None:
    """Returns the path of the module that a tensor's name holds, if it is such a name. The model's own is empty."""
    first, semicolon, _ = name.partition(";")  # The converter joins the names of all that it fused.
    model, *modules = first.split("/")
    attributes = [found[1] for module in modules if (found := _MODULE.fullmatch(module))]
    return ".".join(attributes) if semicolon and _MODEL.fullmatch(model) and len(attributes) == len(modules) else None


def short_name(name: str) -> str:
    """Returns the module's path where the name holds one, and otherwise the first of the names that were joined."""
    return torch_module(name) or name.partition(";")[0]
