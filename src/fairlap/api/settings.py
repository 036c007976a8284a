"""What the measuring verbs have in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

from fairlap.api.saving import StrPath
from fairlap.errors import InputError
from fairlap.measure.models import Job
from fairlap.measure.rounds import Progress
from fairlap.record.files import check_writable
from fairlap.runtimes.target import Target

MAX_CASES = 64


def silent(doing: str, done: float | None) -> None:
    pass


@dataclass(frozen=True)
class Settings:
    """Each is the command-line option of the same name."""

    method: str | None = None
    weights: Sequence[StrPath] = ()
    inputs: Sequence[StrPath] = ()
    expect: Sequence[StrPath] = ()
    threads: Sequence[int] = ()
    runtimes: Sequence[StrPath] = ()
    accelerators: Sequence[str] = ()
    libraries: Sequence[StrPath] = ()
    keep_state: bool = False
    time: float | None = None
    timeout: float | None = None
    seed: int = 0
    device: str = "local"
    save: StrPath | None = None
    progress: Progress = silent

    def targets(self, models: Sequence[StrPath]) -> list[Target]:
        """One model, runtime or accelerator serves every side. Several go one to a side."""
        counts = {"models": len(models), "runtimes": len(self.runtimes), "accelerators": len(self.accelerators)}
        several = {what: count for what, count in counts.items() if count > 1}
        if len(set(several.values())) > 1:
            found = " and ".join(f"{count} {what}" for what, count in several.items())
            raise InputError(f"There are {found}. Give one, or one for each.")
        sides = max(counts.values()) if models else 0
        installs: list[StrPath | None] = list(islice(cycle(self.runtimes or [None]), sides))
        names = [name.strip().lower().removesuffix("executionprovider") for name in self.accelerators]
        accelerators: list[str | None] = list(islice(cycle(names or [None]), sides))
        models = list(islice(cycle(models), sides))
        if len(models) * len(self.threads or [1]) > MAX_CASES:
            raise InputError(f"That is over the limit of {MAX_CASES} cases in one command. Split it into several.")
        return [
            Target(
                model=Path(model),
                method=self.method,
                weights=tuple(map(Path, self.weights)),
                install=None if install is None else Path(install),
                libraries=tuple(map(Path, self.libraries)),
                keep_state=self.keep_state,
                accelerator=accelerator,
            )
            for model, install, accelerator in zip(models, installs, accelerators, strict=True)
        ]

    def job(self, models: Sequence[StrPath], compared: bool = False, save_outputs: StrPath | None = None) -> Job:
        targets = self.targets(models)
        if save_outputs is not None:
            _check_outputs_path(
                Path(save_outputs), len(targets) * len(self.threads or [1]), [*self.inputs, *self.expect]
            )
        return Job(
            targets=targets,
            compared=compared,
            inputs=list(map(str, self.inputs)),
            expect=list(map(str, self.expect)),
            threads=list(dict.fromkeys(self.threads)),
            seconds=self.time,
            timeout=self.timeout,
            seed=self.seed,
            save_outputs=None if save_outputs is None else Path(save_outputs),
        )


def _check_outputs_path(path: Path, cases: int, read: list[StrPath]) -> None:
    if any(path.resolve() == Path(name).resolve() for spec in read for name in (spec, str(spec).rpartition(":")[0])):
        raise InputError(f"--save-outputs {path} would overwrite a file that this command reads. Give another name.")
    if cases > 1:
        raise InputError("--save-outputs takes one case. Give one model and one thread count.")
    if path.suffix.lower() not in (".npy", ".npz", ".safetensors"):
        raise InputError(f"--save-outputs {path}: give a name that ends in .npy, .npz or .safetensors.")
    check_writable(path)
