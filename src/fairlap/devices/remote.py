"""A Linux or Android device that is reached through its shell."""

import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from shlex import join, quote

from msgspec.structs import replace

from fairlap.devices.emulation import EmulatorWatch
from fairlap.devices.lock import NOTES, own_note, read_note
from fairlap.devices.machine import Files, Machine
from fairlap.devices.process import ending
from fairlap.devices.shell import Process, Shell
from fairlap.devices.staging import Staging
from fairlap.errors import MeasureError
from fairlap.platforms import Called, Platform, PlatformKind
from fairlap.protocol import Channel, Runner
from fairlap.record.observations import Device, State

_CALL_SECONDS = 1800  # A small board compiles slowly.


class Remote:
    def __init__(self, shell: Shell, kind: PlatformKind, folder: str, lock: str) -> None:
        """`folder` is for fairlap alone. `lock` is a folder that every user of the device can open."""
        self.shell, self.staging, self._lock = shell, Staging(shell, folder), quote(lock)
        self.platform = Platform(kind, shell.name, folder, self.staging.stage, self._call)
        # The server that started the shell also starts the runners, and is credited with their time as they end.
        self._machine = Machine(self.read_files, own=(shell.pid, shell.parent))
        self._facts = self._machine.describe(shell.name, shell.run("uname -m").strip())
        self._cpus: list[int] = []
        self._one_parent = True
        self._emulators = EmulatorWatch()

    def describe(self) -> Device:
        return self._emulators.marked(self._facts)

    @contextmanager
    def exclusive(self, on_wait: Callable[[], None]) -> Iterator[None]:
        self.shell.run(f"[ -d {self._lock} ] || (umask 022 && mkdir -p -m 1777 {self._lock}); ls {self._lock}")
        try:
            self.shell.put_back_later("exec 9<&-")
            self.shell.run(f"exec 9<{self._lock}")
            while not self._take_lock():
                on_wait()
                time.sleep(1)
            remove_notes = f"rmdir {self._lock}/{NOTES} 2>/dev/null"
            self.shell.put_back_later(remove_notes)
            self.shell.attempt(f"{remove_notes}; mkdir {self._lock}/{own_note()}")
            self.staging.begin()
            self._emulators = EmulatorWatch()
            if not self.shell.attempt("command -v taskset")[0]:
                self._cpus = self._machine.cpus_by_preference()
            yield
        finally:
            self.shell.put_back()

    def holder(self) -> str | None:
        return read_note(self.shell.attempt(f"ls -dt {self._lock}/{NOTES}")[1])

    def reading(self) -> State:
        return self._machine.reading()

    def watch(self) -> Callable[[], State]:
        watching = self._machine.watch()
        # A runner on a connection of its own would count as another program.
        return lambda: watching() if self._one_parent else replace(watching(), other_load=None)

    def read_files(self, patterns: Sequence[str]) -> Files:
        words = ("*".join(quote(part) for part in f"/{pattern}".split("*")) for pattern in patterns)
        lines: dict[str, list[str]] = {}
        found = self.shell.attempt(f"grep -aHs '' {' '.join(words)}")[1]
        # The only paths with colons in them are those of a Raspberry Pi's firmware and of RAPL's zones.
        for path, line in re.findall(r"^/((?:intel-rapl[:\d]+/|[^:\n]|:(?=firmware/))+):(.*)", found, re.M):
            lines.setdefault(path, []).append(line.encode(errors="replace").decode())
        return {path: "\n".join(text).strip("\0\n ") for path, text in lines.items()}

    def free_memory(self) -> int:
        return self._machine.free_memory()

    def start(self, runner: Runner, threads: int | None) -> Channel:
        words = [word if isinstance(word, str) else self.staging.stage(word) for word in runner.program]
        program = words[0]
        if threads and self._cpus:
            words = ["taskset", f"{sum(1 << cpu for cpu in self._cpus[:threads]):x}", *words]
        settings = [f"{name}={value}" for name, value in runner.environment.items()]
        process = self._start(words, settings)
        self._one_parent &= process.parent == self.shell.parent
        # Android says by itself that it is an emulator.
        heard = self._emulators.listener(program, process.mappings if self.platform.kind == "computer" else str)
        return _RemoteLaunch(process, self.shell, self.staging, heard)

    def clean(self) -> None:
        self.staging.clean()

    def now(self) -> float:
        return time.monotonic()

    def wait(self, seconds: float) -> None:
        time.sleep(seconds)

    def _take_lock(self) -> bool:
        status, said = self.shell.attempt("flock -n 0 <&9")
        if status and said.strip():
            raise MeasureError(f"{self.shell.name} can't be locked against other measurements: {said.strip()}")
        return not status

    def _start(self, words: Sequence[str], settings: Sequence[str] = ()) -> Process:
        return Process(self.shell, f"export {join([f'TMPDIR={self.staging.scratch}', *settings])}; exec {join(words)}")

    def _call(self, words: Sequence[str]) -> Called:
        with closing(self._start(words)) as process:
            output = process.output(_CALL_SECONDS)
            return Called(words, process.status or 0, output, process.pipes.log())


class _RemoteLaunch:
    def __init__(self, process: Process, shell: Shell, staging: Staging, heard: Callable[[bytes], None]) -> None:
        self._process, self._shell, self._staging, self._heard = process, shell, staging, heard
        self._done = False

    def send(self, line: bytes) -> None:
        self._process.pipes.send(line)

    def receive(self, timeout: float) -> bytes:
        while (line := self._process.receive(timeout)) == b"":
            pass
        if line is None:
            self._process.output(10)
            status = self._process.status or 0
            raise EOFError(ending(128 - status if 128 < status < 193 else status))
        self._heard(line)
        self._done = line.startswith(b'{"done"')
        return os.fsencode(self._shell.without_home(os.fsdecode(line))) if line.startswith(b'{"error"') else line

    def collecting(self, prefix: Path) -> AbstractContextManager[str]:
        return self._staging.collecting(prefix)

    def pause(self) -> None:
        self._process.signal("STOP")

    def resume(self) -> None:
        self._process.signal("CONT")

    def log(self) -> str:
        return self._shell.without_home(self._process.pipes.log())

    def close(self) -> None:
        with closing(self._process), suppress(MeasureError):
            if self._done:  # Its memory is to be free, and its CPU time counted, before the next launch.
                self._process.output(10)
