from dataclasses import dataclass, replace
from pathlib import Path

from fairlap.errors import InputError
from fairlap.platforms import HERE, Platform
from fairlap.protocol import Runner


@dataclass(frozen=True)
class Target:
    """A model, and what the user asked for about the runtime that is to load it."""

    model: Path
    method: str | None = None
    weights: tuple[Path, ...] = ()
    install: Path | None = None  # Another Python environment, or an ExecuTorch folder, on the device.
    libraries: tuple[Path, ...] = ()
    keep_state: bool = False
    load_mode: str | None = None  # "read" or "map". None leaves it to the runtime.
    accelerator: str | None = None  # From `accelerator_named`. None leaves it to the runtime: the CPU.
    etrecord: Path | None = None  # Names the modules in a trace. Default: the one beside the model.
    platform: Platform = HERE


def with_load_mode(runner: Runner, target: Target, usual: str, fixed_because: str = "") -> Runner:
    """Returns the runner, told how to load the model. `fixed_because` says why it has no mode but its usual one."""
    mode = target.load_mode or usual
    if mode != usual and fixed_because:
        raise InputError(f"--load-mode {mode} can't be used for {target.model}: {fixed_because}. Leave it out.")
    # Asking for the usual mode changes nothing, so such a run stays on the history line of those that didn't ask.
    chosen = {} if mode == usual else {"load_mode": mode}
    return replace(runner, load={**runner.load, "map": mode == "map"}, settings={**chosen, **runner.settings})


def accelerator_named(written: str) -> str:
    """ONNX Runtime's own docs write CoreMLExecutionProvider for coreml."""
    return written.strip().lower().removesuffix("executionprovider")
