"""The two ways a command fails. The command line catches both in one place."""

import importlib.util


class FairlapError(Exception):
    """A failure to tell the user about: the message names the subject, the cause and what to try."""

    exit_code: int


class InputError(FairlapError):
    """The command or one of its files is at fault."""

    exit_code = 2


class MeasureError(FairlapError):
    """Nothing is known to be wrong with the input, but it could not be measured."""

    exit_code = 3


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Names the install command when an optional dependency is absent, without importing it."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise InputError(
                f"{purpose} needs {module}, which is not installed. "
                f"In fairlap's checkout, run: pip install '.[{extra}]'"
            )
