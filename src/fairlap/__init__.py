"""The benchmark and profiler for on-device ML. Each command is a function here."""

import importlib
from typing import TYPE_CHECKING, Any

from fairlap.errors import FairlapError, InputError, MeasureError
from fairlap.version import VERSION

__version__ = VERSION
__all__ = [
    "FairlapError", "InputError", "MeasureError", "check_device", "compare", "data", "eval", "explain", "export",
    "history", "import_results", "inspect", "list_devices", "llm", "plan_suite", "profile", "report", "run", "suite",
    "tune",
]  # fmt: skip

# The module of each function. A feature's package never has its function's name, which importing it would rebind.
_HOMES = {
    "run": "benchmark.command",
    "eval": "benchmark.command",
    "profile": "benchmark.command",
    "llm": "benchmark.command",
    "compare": "comparing.command",
    "suite": "suites.command",
    "plan_suite": "suites.command",
    "export": "exporting.command",
    "tune": "tuning.command",
    "data": "datasets.command",
    "import_results": "importing.command",
    "history": "trends.command",
    "report": "inspecting.records",
    "inspect": "inspecting.models",
    "list_devices": "inspecting.devices",
    "check_device": "checkup.command",
    "explain": "inspecting.explain",
}

if TYPE_CHECKING:
    from fairlap.benchmark.command import eval, llm, profile, run
    from fairlap.checkup.command import check_device
    from fairlap.comparing.command import compare
    from fairlap.datasets.command import data
    from fairlap.exporting.command import export
    from fairlap.importing.command import import_results
    from fairlap.inspecting.devices import list_devices
    from fairlap.inspecting.explain import explain
    from fairlap.inspecting.models import inspect
    from fairlap.inspecting.records import report
    from fairlap.suites.command import plan_suite, suite
    from fairlap.trends.command import history
    from fairlap.tuning.command import tune
else:

    def __getattr__(name: str) -> Any:
        """Each function loads when it is first used, so that the command line starts fast."""
        if name not in _HOMES:
            raise AttributeError(f"module 'fairlap' has no attribute {name!r}")
        return getattr(importlib.import_module(f"fairlap.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
