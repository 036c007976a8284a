"""One launch of fairlap's iOS app. Commands reach it as files, and answers come back on its console.

devicectl starts the app with a random NAME in FAIRLAP_LAUNCH, and the app removes what earlier launches left. The host
copies commands into NAME-0, NAME-1 and so on, and the app runs each file once it has its last line, `end`. Nothing is
copied while a command runs. The app prints `NAME answer JSON` for each command, `NAME files JSON` at its start, and
`NAME phone JSON` at its start and end.
"""

import json
import os
import pty
import re
import secrets
import select
import signal
import subprocess
import tempfile
import time
import tty
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from fairlap.devices import xcode
from fairlap.devices.apple import IosFacts
from fairlap.devices.process import ending
from fairlap.errors import MeasureError
from fairlap.protocol import Outputs, Samples, encode

FOLDER = "Library/Caches/fairlap"  # In the app's container, and its working folder. iOS frees it when space is short.
LEAD_IN = 100_000_000
_NO_LEAD_IN_FROM = 1_000_000_000  # Beside an inference this long, the clock's rise is lost.
_STOP_SECONDS = 5
_LEFT_THE_SCREEN = 72


@dataclass(frozen=True)
class App:
    """fairlap's app on one phone."""

    udid: str
    identifier: str

    def copy(self, way: str, source: str, destination: str, size: int = 0) -> None:
        # Every app runs as mobile. Without that user, some copies fail, or leave what the app can't change.
        domain = "--user", "mobile", "--domain-type", "appDataContainer", "--domain-identifier", self.identifier
        files = "--source", source, "--destination", destination
        xcode.devicectl(f"device copy {way}", self.udid, *domain, *files, size=size)

    def write(self, name: str, data: bytes) -> None:
        with tempfile.TemporaryDirectory(prefix="fairlap-") as scratch:
            Path(scratch, name).write_bytes(data)
            self.copy("to", f"{scratch}/{name}", f"{FOLDER}/{name}")


class IosLaunch:
    """Every file and line of a launch bears its random name, so nothing that an earlier one left can pass for it."""

    def __init__(self, app: App, environment: Mapping[str, str], on_phone: Callable[[IosFacts], None]) -> None:
        self.files: list[str] = []  # Those that the app had when it started.
        self._app, self._on_phone = app, on_phone
        self._name = f"launch-{secrets.token_hex(8)}"
        self._unread, self._answer = b"", b""
        self._log: deque[str] = deque(maxlen=200)
        self._sent = self._runs_in_a_row = 0
        self._led_in = False
        variables = json.dumps({**environment, "FAIRLAP_LAUNCH": self._name})
        command = ["xcrun", "devicectl", "device", "process", "launch", "--device", app.udid, "--console"]
        command += ["--terminate-existing", "--environment-variables", variables, app.identifier]
        self._console, terminal = pty.openpty()  # To a pipe, devicectl may hold lines back.
        try:
            tty.setraw(terminal)
            self._process = subprocess.Popen(
                command, stdin=terminal, stdout=terminal, stderr=terminal, start_new_session=True
            )
        finally:
            os.close(terminal)

    def send(self, line: bytes) -> None:
        """The phone idles while a file is copied, and drops its clock. So untimed inferences lead each block in."""
        self._runs_in_a_row = self._runs_in_a_row + 1 if line.startswith((b"run ", b"trace ")) else 0
        # The first two are the first inference and the warm-up, which are meant to start cold.
        self._led_in = self._runs_in_a_row > 2 and self._last_sample() < _NO_LEAD_IN_FROM
        lead_in = encode("run", {"duration": LEAD_IN, "count": 10_000}) if self._led_in else b""
        self._app.write(f"{self._name}-{self._sent}", lead_in + line + b"end\n")
        self._sent += 1

    def receive(self, timeout: float) -> bytes:
        deadline = time.monotonic() + timeout
        self._answer = self._next_answer(deadline)
        if self._led_in and not self._answer.startswith(b'{"error"'):
            self._answer = self._next_answer(deadline)
        return self._answer

    @contextmanager
    def collecting(self, prefix: Path) -> Iterator[str]:
        there = f"{self._name}-output-{self._sent}-"
        yield there
        endings = [""]  # A trace is one file, with the very name that it was given.
        if self._answer.startswith(b'{"outputs"'):
            outputs = msgspec.json.decode(self._answer, type=Outputs).outputs
            endings = [str(place) for place, output in enumerate(outputs) if output]
        for end in endings:
            self._app.copy("from", f"{FOLDER}/{there}{end}", f"{prefix.absolute()}{end}")

    def pause(self) -> None:
        """There is no other launch to make way for."""

    def resume(self) -> None:
        pass

    def log(self) -> str:
        return "\n".join(self._log)

    def close(self) -> None:
        """devicectl hands the app a signal that it can catch. SIGKILL would leave the app running."""
        self._process.terminate()
        deadline = time.monotonic() + _STOP_SECONDS
        with suppress(TimeoutError):
            while self._read(deadline):
                pass
        if self._process.poll() is None:
            with suppress(ProcessLookupError, PermissionError):  # It has just ended.
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        os.close(self._console)

    def _last_sample(self) -> int:
        return msgspec.json.decode(self._answer, type=Samples).samples[-1]

    def _next_answer(self, deadline: float) -> bytes:
        while True:
            while b"\n" not in self._unread:
                if not (chunk := self._read(deadline)):
                    self._log.append(self._unread.decode(errors="replace"))
                    raise self._ending()
                self._unread += chunk
            line, _, self._unread = self._unread.partition(b"\n")
            kind, _, said = line.partition(f"{self._name} ".encode())[2].strip().partition(b" ")
            try:
                if kind == b"answer":
                    return said
                if kind == b"phone":
                    self._on_phone(msgspec.json.decode(said, type=IosFacts))
                elif kind == b"files":
                    self.files = msgspec.json.decode(said, type=list[str])
                elif line.strip():
                    self._log.append(line.decode(errors="replace").rstrip())
            except msgspec.DecodeError as error:
                raise MeasureError(f"A line of the app's console was damaged ({error}). Try again.") from None

    def _read(self, deadline: float) -> bytes:
        left = deadline - time.monotonic()
        if left <= 0 or not select.select([self._console], [], [], left)[0]:
            raise TimeoutError
        try:
            return os.read(self._console, 65_536)
        except OSError:  # How Linux ends a terminal.
            return b""

    def _ending(self) -> Exception:
        log, udid = self.log(), self._app.udid
        found = re.search(r"terminated (?:due to signal (\d+)|with the exit code (\d+))", log)
        if not found:
            return xcode.known_fault(udid, log) or EOFError("lost its console, as when the cable is pulled,")
        code = -int(found[1]) if found[1] else int(found[2])
        if code == -signal.SIGKILL:
            return xcode.fault(
                udid, "killed the app, as iOS does when an app takes too much memory. Use a smaller model."
            )
        if code == _LEFT_THE_SCREEN:
            return xcode.fault(udid, "was locked or used, and the app left the screen. Leave it alone, and try again.")
        return EOFError(ending(code))
