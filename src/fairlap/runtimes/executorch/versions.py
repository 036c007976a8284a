"""Says when a phone's ExecuTorch may be too old for a model. A .pte doesn't record the version that wrote it."""

import re
from dataclasses import replace

from fairlap.errors import FairlapError, InputError
from fairlap.protocol import Refused, Runner

# These are how a runtime refuses a format, an operator or a part of a backend that came after it.
_UNKNOWN_TO_IT = {
    "DelegateInvalidCompatibility", "InvalidProgram", "InvalidType", "NotImplemented", "NotSupported", "OperatorMissing"
}  # fmt: skip


def blaming_an_old_runtime(runner: Runner, remedy: str) -> Runner:
    """Returns the runner, whose errors name its version where the ExecuTorch that exports here is newer."""

    def explain(refusal: Refused, log: str) -> FairlapError:
        from importlib.metadata import distributions  # Slow to import, and only an error needs it.

        error, own = runner.explain(refusal, log), runner.runtime.version
        exporter = next((each.version for each in distributions(name="executorch")), None)
        if refusal.error not in _UNKNOWN_TO_IT or not own or not exporter or _release(exporter) <= _release(own):
            return error
        return InputError(
            f"ExecuTorch {own} on the phone refused the model, which may be newer than it: the ExecuTorch beside "
            f"fairlap is {exporter}. Export it with {own}, or {remedy}. If that is not the cause, {error}"
        )

    return replace(runner, explain=explain)


def _release(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)[:2]]
