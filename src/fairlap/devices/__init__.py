"""The places where a runner can run: this machine, a board over ssh, an Android phone or an iPhone.

A device starts runners, stages their files, takes turns with other commands, and reads its own heat and load. It knows
nothing of runtimes. Each kind is a module with a `connect` function and a row in `KINDS`. ssh.py and adb.py share
remote.py, which drives any device that has a shell. machine.py, mac.py, android.py and apple.py read what each system
says about itself.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from fairlap.devices import adb, adb_app, ios, local, ssh
from fairlap.devices.machine import Files
from fairlap.errors import InputError
from fairlap.platforms import Platform
from fairlap.protocol import Channel, Runner
from fairlap.record import observations


class OpenDevice(Protocol):
    """A device that is lost raises MeasureError from any of these, within a bounded time."""

    @property
    def platform(self) -> Platform: ...

    def describe(self) -> observations.Device: ...

    def exclusive(self, on_wait: Callable[[], None]) -> AbstractContextManager[None]:
        """Holds off every other fairlap command that wants this device. Its end puts back what was changed.

        While another has the device, `on_wait` is called about once a second, and can end the wait by raising.
        """

    def holder(self) -> str | None:
        """Returns who has the device, where that can be told."""

    def reading(self) -> observations.State:
        """Heat, clock and battery at this moment."""

    def watch(self) -> Callable[[], observations.State]:
        """Returns a function that gives a reading, with the load and throttling since this call."""

    def read_files(self, patterns: Sequence[str]) -> Files:
        """Returns the text of those of its files in /sys and /proc that match, and that can be read."""

    def free_memory(self) -> int: ...

    def start(self, runner: Runner, threads: int | None) -> Channel:
        """Runners with the same number of threads get the same CPUs."""

    def clean(self) -> None:
        """Removes all that fairlap keeps on the device. The caller holds the lock."""

    def now(self) -> float:
        """Seconds, for the budget alone. Results come from the runner's clock."""

    def wait(self, seconds: float) -> None: ...


@dataclass(frozen=True)
class DeviceKind:
    form: str  # As --device takes it.
    connect: Callable[[str], AbstractContextManager[OpenDevice]]  # Takes what follows the colon.
    attached: Callable[[], list[str]] = list  # The names of those that are found without being named.


KINDS = {
    "local": DeviceKind("local", local.connect, lambda: ["local"]),
    "ssh": DeviceKind("ssh:HOST", ssh.connect),
    "adb": DeviceKind("adb[:SERIAL]", adb.connect, adb.attached),
    "adb-app": DeviceKind("adb-app[:SERIAL]", adb_app.connect),
    "ios": DeviceKind("ios[:UDID]", ios.connect, ios.attached),
}


def open_device(name: str) -> AbstractContextManager[OpenDevice]:
    """Returns the connection to a device, which is named as --device names it."""
    kind, _, address = name.partition(":")
    if kind not in KINDS:
        raise InputError(f"--device {name} is not a device. Give one of: {', '.join(k.form for k in KINDS.values())}.")
    return KINDS[kind].connect(address)


def attached_devices() -> list[str]:
    """Returns the names of the devices that are found without being named."""
    return [name for kind in KINDS.values() for name in kind.attached()]
