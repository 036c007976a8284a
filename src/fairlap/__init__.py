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
    from fairlap.benchmark.llm import llm
    from fairlap.benchmark.profile import profile
    from fairlap.benchmark.run import run
    from fairlap.benchmark.saved import report
    from fairlap.comparing.command import compare
    from fairlap.datasets.command import data
    from fairlap.exporting.command import export
    from fairlap.importing.command import import_results
    from fairlap.inspecting.devices import list_devices
    from fairlap.inspecting.explain import explain
    from fairlap.inspecting.models import inspect
    from fairlap.suites.command import plan_suite, suite
    from fairlap.trends.command import history
else:

    def __getattr__(name: str) -> Any:
        """Each verb loads when it is first used, so that the command line starts fast."""
        if name not in __all__:
            raise AttributeError(f"module 'fairlap' has no attribute {name!r}")
        module = {"import_results": "importing", "list_devices": "devices", "plan_suite": "suite"}.get(name, name)
        return getattr(importlib.import_module(f"fairlap.api.{module}"), name)

    def __dir__() -> list[str]:
        return __all__
