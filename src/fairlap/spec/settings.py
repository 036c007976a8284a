"""What the measuring verbs have in common."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import cycle, islice
from numbers import Integral, Real
from pathlib import Path
from typing import Literal

from fairlap.errors import InputError
from fairlap.formats.companions import companion, find_companion
from fairlap.formats.tensors import OUTPUTS, SUFFIXES
from fairlap.inference.measuring import Job
from fairlap.record.observations import Criteria
from fairlap.runtimes.executorch.model import share_out_weights
from fairlap.runtimes.target import Target
from fairlap.spec.keywords import Progress, silent
from fairlap.spec.options import Spec, refuse_unused
from fairlap.spec.values import Paths, StrPath, Tolerance, as_list, as_paths

SUSTAINED_SECONDS = 300
MAX_CASES = 64

MARGIN = 0.01

Share = float | str  # 0.05, or "5%".


def criteria_of(gate: Share | None = None, margin: Share = MARGIN, tolerance: Tolerance = "auto") -> Criteria:
    if tolerance not in ("auto", "off") and not (isinstance(tolerance, int | float) and 0 <= tolerance < math.inf):
        raise InputError(f"tolerance is a signal-to-noise ratio in dB, 'auto' or 'off', not {tolerance!r}.")
    decibels = tolerance if isinstance(tolerance, str) else float(tolerance)  # A record can't hold numpy's numbers.
    allowed = None if gate is None else _share("gate", gate)
    return Criteria(gate=allowed, margin=_share("margin", margin), tolerance=decibels)


def _share(name: str, given: Share) -> float:
    if isinstance(given, str) and re.fullmatch(r"\s*(\d{1,15}\.?\d*|\.\d+)(e-\d+)?\s*%\s*", given):
        return float(given.partition("%")[0]) / 100
    # Whoever writes 5.0, or a whole 1, means a percentage, and would get a gate that passes nearly anything.
    if _is(Real, given) and 0 <= float(given) <= 1 and not (isinstance(given, Integral) and given):
        return float(given)
    raise InputError(f'{name} is {given!r}. Give a percentage such as "5%", or a share from 0 to 1 such as 0.05.')


def check_tolerance(job: Job, tolerance: Tolerance) -> None:
    examples = not job.inputs and any(find_companion(target.model, "expected") for target in job.targets)
    if tolerance != "auto" and not (job.expect or examples or (job.compared and len(job.targets) > 1)):
        refuse_unused("Without --expect the outputs are compared with nothing", ["tolerance"])


@dataclass(frozen=True)
class Settings:
    """Each is the command-line option of the same name, in the plural where that can be repeated."""

    method: str | None = None
    weights: Sequence[StrPath] = ()
    inputs: Sequence[StrPath] = ()
    expect: Sequence[StrPath] = ()
    threads: Sequence[int] = ()
    runtimes: Sequence[StrPath] = ()
    accelerators: Sequence[str] = ()
    libraries: Sequence[StrPath] = ()
    keep_state: bool = False
    load_mode: Literal["read", "map"] | None = None
    time: float | None = None
    sustain: bool = False
    timeout: float | None = None
    seed: int | None = None
    device: str = "local"
    save: StrPath | None = None
    progress: Progress = silent

    def __post_init__(self) -> None:
        for name in ("weights", "inputs", "expect", "threads", "runtimes", "accelerators", "libraries"):
            object.__setattr__(self, name, as_list(getattr(self, name)))
        if not all(isinstance(spec, str | os.PathLike) and str(spec) for spec in [*self.inputs, *self.expect]):
            raise InputError("An input or an expected output is empty, or is not a name. Give a file or a generator.")
        for name in ("weights", "runtimes", "libraries"):
            as_paths(getattr(self, name), f"each of the {name}")
        if not all(_is(Integral, count) and 1 <= count <= 1024 for count in self.threads):
            raise InputError(f"threads must be whole numbers from 1 to 1024, not {self.threads}.")
        for name in ("time", "timeout"):
            if (seconds := getattr(self, name)) is not None and not (_is(Real, seconds) and 0 < seconds <= 1e6):
                raise InputError(f"{name} must be a positive number of seconds, not {seconds!r}.")
            object.__setattr__(self, name, seconds and float(seconds))
        if self.load_mode not in (None, "read", "map"):
            raise InputError(f"load_mode must be 'read' or 'map', not {self.load_mode!r}.")
        if self.seed is not None and not (_is(Integral, self.seed) and self.seed >= 0):
            raise InputError(f"seed must be a whole number that isn't negative, not {self.seed!r}.")
        # A record can't hold numpy's numbers.
        object.__setattr__(self, "threads", list(map(int, self.threads)))
        object.__setattr__(self, "seed", None if self.seed is None else int(self.seed))

    def given(self) -> list[str]:
        """Returns the names of the options that don't have their default value."""
        usual = Settings(progress=self.progress)
        return [each.name for each in fields(self) if getattr(self, each.name) != getattr(usual, each.name)]

    def targets(self, given: Sequence[Paths]) -> list[Target]:
        """One model, runtime or accelerator serves every side. Several go one to a side."""
        models = as_paths(given, "The path of an exported model")
        counts = {"models": len(models), "runtimes": len(self.runtimes), "accelerators": len(self.accelerators)}
        several = {what: count for what, count in counts.items() if count > 1}
        if len(set(several.values())) > 1:
            found = " and ".join(f"{count} {what}" for what, count in several.items())
            raise InputError(f"There are {found}. Give one, or one for each.")
        if not models:
            raise InputError("There is nothing to measure. Give at least one model.")
        sides = max(counts.values())
        installs: list[StrPath | None] = list(islice(cycle(self.runtimes or [None]), sides))
        names = list(self.accelerators)
        accelerators: list[str | None] = list(islice(cycle(names or [None]), sides))
        models = list(islice(cycle(models), sides))
        if len(models) * len(self.threads or [1]) > MAX_CASES:
            raise InputError(f"That is over the limit of {MAX_CASES} cases in one command. Split it into several.")
        files = list(map(Path, self.weights))
        shares = share_out_weights(models, files) if files else [()] * sides
        return [
            Target(
                model=model,
                weights=weights,
                install=None if install is None else Path(install),
                spec=Spec(
                    method=self.method,
                    libraries=tuple(map(Path, self.libraries)),
                    keep_state=self.keep_state,
                    load_mode=self.load_mode,
                ),
                accelerator=accelerator,
            )
            for model, weights, install, accelerator in zip(models, shares, installs, accelerators, strict=True)
        ]

    def job(self, models: Sequence[Paths], compared: bool = False, save_outputs: StrPath | None = None) -> Job:
        targets = self.targets(models)
        job = Job(
            targets=targets,
            compared=compared,
            inputs=list(map(str, self.inputs)),
            expect=list(map(str, self.expect)),
            threads=list(dict.fromkeys(self.threads)),
            seconds=self.time or (SUSTAINED_SECONDS if self.sustain else None),
            sustain=self.sustain,
            timeout=self.timeout,
            seed=self.seed or 0,
            save_outputs=None if save_outputs is None else Path(save_outputs),
        )
        if job.save_outputs:
            _check_outputs_path(job.save_outputs, job, self.save)
        return job


def _is(kind: type, number: object) -> bool:
    return isinstance(number, kind) and not isinstance(number, bool)


def _check_outputs_path(path: Path, job: Job, record: StrPath | None) -> None:
    if len(job.targets) * len(job.threads or [1]) > 1:
        raise InputError("--save-outputs takes one case. Give one model and one thread count.")
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"--save-outputs {path}: give a name that ends in .npy, .npz or .safetensors.")
    model = job.targets[0].model
    examples = [] if job.inputs else [companion(model, "inputs")]  # The next run would take it for its input.
    OUTPUTS.check(path, [*job.files(job.targets[0]), *examples, record])
    for spec in (*job.inputs, *job.expect):
        if Path(spec).resolve() in (path.resolve().parent, path.parent.resolve()):
            raise InputError(f"--save-outputs {path} would become one of the samples in {spec}. Give another folder.")
