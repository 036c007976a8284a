"""The benchmark and profiler for on-device ML. Each command is a function here."""

import importlib
from typing import TYPE_CHECKING, Any

from fairlap.errors import FairlapError, InputError, MeasureError
from fairlap.version import VERSION

__version__ = VERSION
__all__ = [
    "FairlapError", "InputError", "MeasureError", "compare", "data", "explain", "export", "history", "import_results",
    "inspect", "list_devices", "llm", "plan_suite", "profile", "report", "run", "suite",
]  # fmt: skip

if TYPE_CHECKING:
    from fairlap.api.compare import compare
    from fairlap.api.data import data
    from fairlap.api.devices import list_devices
    from fairlap.api.explain import explain
    from fairlap.api.export import export
    from fairlap.api.history import history
    from fairlap.api.importing import import_results
    from fairlap.api.inspect import inspect
    from fairlap.api.llm import llm
    from fairlap.api.profile import profile
    from fairlap.api.report import report
    from fairlap.api.run import run
    from fairlap.api.suite import plan_suite, suite
else:

    def __getattr__(name: str) -> Any:
        """Each verb loads when it is first used, so that the command line starts fast."""
        if name not in __all__:
            raise AttributeError(f"module 'fairlap' has no attribute {name!r}")
        module = {"import_results": "importing", "list_devices": "devices", "plan_suite": "suite"}.get(name, name)
        return getattr(importlib.import_module(f"fairlap.api.{module}"), name)

    def __dir__() -> list[str]:
        return __all__
