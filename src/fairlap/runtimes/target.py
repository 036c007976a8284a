"""What a runtime is asked to load."""

from dataclasses import dataclass, replace
from pathlib import Path

from fairlap.errors import InputError
from fairlap.platforms import HERE, Platform
from fairlap.protocol import Runner
from fairlap.spec.options import Spec


@dataclass(frozen=True)
class Target:
    """A model, with its own share of the options that can differ between the sides of a comparison."""

    model: Path
    spec: Spec = Spec()
    weights: tuple[Path, ...] = ()
    install: Path | None = None  # Another Python environment, or an ExecuTorch folder, on the device.
    accelerator: str | None = None  # None leaves it to the runtime: the CPU.
    platform: Platform = HERE


def with_load_mode(runner: Runner, target: Target, usual: str, fixed_because: str = "") -> Runner:
    """Returns the runner, told how to load the model. `fixed_because` says why it has no mode but its usual one."""
    mode = target.spec.load_mode or usual
    if mode != usual and fixed_because:
        raise InputError(f"--load-mode {mode} can't be used for {target.model}: {fixed_because}. Leave it out.")
    # Asking for the usual mode changes nothing, so such a run stays on the history line of those that didn't ask.
    chosen = {} if mode == usual else {"load_mode": mode}
    return replace(runner, load={**runner.load, "map": mode == "map"}, settings={**chosen, **runner.settings})
