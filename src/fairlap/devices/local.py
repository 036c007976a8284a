"""This machine."""

import os
import platform
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from fairlap.devices.emulation import EmulatorWatch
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


def _mappings(pid: int) -> str:
    """Returns those of a process and of all its descendants, since a wrapper may have started the runner."""
    maps, children = (f"proc/{pid}/task/{pid}/{name}" for name in ("maps", "children"))
    found = read_here([maps, children])
    return "\n".join([found.get(maps, ""), *(_mappings(int(child)) for child in found.get(children, "").split())])


class _WatchedChannel(ProcessChannel):
    """Here the child is the runner itself, where for a remote device it is only the connection."""

    def __init__(self, program: Sequence[str], environment: Mapping[str, str], emulators: EmulatorWatch) -> None:
        super().__init__(program, environment)
        self._heard = emulators.listener(program[0], lambda: _mappings(self.pid))

    def receive(self, timeout: float) -> bytes:
        line = super().receive(timeout)
        self._heard(line)
        return line

    def watch_waits(self) -> Callable[[], int | None]:
        return watch_waits(self.pid)


class Local:
    def __init__(self) -> None:
        self.platform = HERE
        self._machine = _this_machine()
        self._lock = Path(os.environ.get("FAIRLAP_LOCK") or "/tmp/fairlap.lock")
        self._cpus: list[int] = []
        self._emulators = EmulatorWatch()

    def describe(self) -> Device:
        return self._emulators.marked(self._machine.describe("local", platform.machine()))

    @contextmanager
    def exclusive(self, on_wait: Callable[[], None]) -> Iterator[None]:
        with locked(self._lock, on_wait):
            self._cpus, self._emulators = self._machine.cpus_by_preference(), EmulatorWatch()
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
        words = [os.fspath(word) for word in runner.program]
        if sys.platform != "linux":
            return ProcessChannel(words, runner.environment)
        channel = _WatchedChannel(words, runner.environment, self._emulators)
        if threads and self._cpus:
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
