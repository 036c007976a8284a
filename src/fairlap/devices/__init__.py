"""The places where a runner can run."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from fairlap.devices.local import Local
from fairlap.errors import InputError
from fairlap.protocol import Channel, Runner
from fairlap.record import observations


class Device(Protocol):
    def describe(self) -> observations.Device: ...

    def exclusive(self, on_wait: Callable[[], None]) -> AbstractContextManager[None]:
        """Holds off every other fairlap command that wants this device."""

    def watch(self) -> Callable[[], observations.State]:
        """Returns a function that gives the device's state since this call."""

    def free_memory(self) -> int: ...

    def stage(self, path: Path) -> str:
        """The path by which a runner reaches a file of the host's."""

    def start(self, runner: Runner, threads: int | None) -> Channel:
        """Runners with the same number of threads get the same CPUs."""

    def now(self) -> float:
        """Seconds, for the budget alone. Results come from the runner's clock."""


def open_device(name: str) -> Device:
    if name != "local":
        raise InputError(f"--device {name}: this fairlap measures only on `local`. Run it on that machine.")
    return Local()
