from dataclasses import dataclass
from pathlib import Path

from fairlap.platforms import HERE, Platform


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


def accelerator_named(written: str) -> str:
    """ONNX Runtime's own docs write CoreMLExecutionProvider for coreml."""
    return written.strip().lower().removesuffix("executionprovider")
