"""Spells out a function's `**options` for `help` and notebooks, as their type does for editors."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


def spelled_out(types: Mapping[str, object], default: Callable[[str], object]) -> Callable[[Function], Function]:
    """Returns a decorator that puts these keywords, each with its type and default, in place of `**options`."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        keywords = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default(name), annotation=accepted)
            for name, accepted in types.items()
        ]
        vars(function)["__signature__"] = signature.replace(
            parameters=[*list(signature.parameters.values())[:-1], *keywords]
        )
        return function

    return decorate
