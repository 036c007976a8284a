"""This machine."""

import os
import platform
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from fairlap.devices.lock import holder_of, locked
from fairlap.devices.machine import Files, Machine, read_here
from fairlap.devices.process import ProcessChannel
from fairlap.devices.waits import watch_waits
from fairlap.errors import InputError
from fairlap.platforms import HERE, cache_folder
from fairlap.protocol import Channel, Runner
from fairlap.record.observations import Device, State

if TYPE_CHECKING:
    from fairlap.devices.mac import Mac


def connect(address: str) -> AbstractContextManager["Local"]:
    """Returns this machine as a device."""
    if address:
        raise InputError(f"--device local:{address}: there is only one. Write `local`.")
    return nullcontext(Local())


def _this_machine() -> "Mac | Machine":
    if platform.system() != "Darwin":
        return Machine()
    from fairlap.devices.mac import Mac  # It brings psutil, which is slow to import.

    return Mac()


class _WatchedChannel(ProcessChannel):
    """Here the child is the runner itself, where for a remote device it is only the connection."""

    def watch_waits(self) -> Callable[[], int | None]:
        return watch_waits(self.pid)


class Local:
    def __init__(self) -> None:
        self.platform = HERE
        self._machine = _this_machine()
        self._lock = Path(os.environ.get("FAIRLAP_LOCK") or "/tmp/fairlap.lock")
        self._cpus: list[int] = []

    def describe(self) -> Device:
        return self._machine.describe("local", platform.machine())

    @contextmanager
    def exclusive(self, on_wait: Callable[[], None]) -> Iterator[None]:
        with locked(self._lock, on_wait):
            self._cpus = self._machine.cpus_by_preference()
            yield

    def holder(self) -> str | None:
        return holder_of(self._lock)

    def reading(self) -> State:
        return self._machine.reading()

    def watch(self) -> Callable[[], State]:
        return self._machine.watch()

    def read_files(self, patterns: Sequence[str]) -> Files:
        return read_here(patterns)

    def free_memory(self) -> int:
        return self._machine.free_memory()

    def start(self, runner: Runner, threads: int | None) -> Channel:
        channel = (_WatchedChannel if sys.platform == "linux" else ProcessChannel)(
            [os.fspath(word) for word in runner.program], runner.environment
        )
        if sys.platform == "linux" and threads and self._cpus:
            # The thread pool is made later, and inherits this.
            with suppress(ProcessLookupError):
                os.sched_setaffinity(channel.pid, self._cpus[:threads])
        return channel

    def clean(self) -> None:
        for file in [*cache_folder().glob("runner-*"), *cache_folder().glob("install-*.json")]:
            file.unlink()

    def now(self) -> float:
        return time.monotonic()

    def wait(self, seconds: float) -> None:
        time.sleep(seconds)
