"""This machine."""

import fcntl
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fairlap.devices.machine import Machine
from fairlap.devices.process import ProcessChannel
from fairlap.protocol import Channel, Runner
from fairlap.record.observations import Device, State


class Local:
    def __init__(self) -> None:
        self._machine = Machine()
        self._cpus: list[int] = []

    def describe(self) -> Device:
        return self._machine.describe()

    @contextmanager
    def exclusive(self, on_wait: Callable[[], None]) -> Iterator[None]:
        # A folder in a fixed place, because every user can open and lock that, whoever made it.
        folder = Path(os.environ.get("FAIRLAP_LOCK") or "/tmp/fairlap.lock")
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            folder.chmod(0o755)
        lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                on_wait()
                fcntl.flock(lock, fcntl.LOCK_EX)
            self._cpus = self._machine.cpus_by_preference()
            yield
        finally:
            os.close(lock)

    def watch(self) -> Callable[[], State]:
        return self._machine.watch()

    def free_memory(self) -> int:
        return self._machine.free_memory()

    def stage(self, path: Path) -> str:
        return str(path.absolute())

    def start(self, runner: Runner, threads: int | None) -> Channel:
        channel = ProcessChannel([os.fspath(word) for word in runner.program], runner.environment)
        if sys.platform == "linux" and threads and self._cpus:
            # The thread pool is made later, and inherits this.
            with suppress(ProcessLookupError):
                os.sched_setaffinity(channel.pid, self._cpus[:threads])
        return channel

    def now(self) -> float:
        return time.monotonic()
