"""An Android phone whose launches are those of fairlap's app, in the foreground."""

import re
import secrets
import socket
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from fairlap.devices import adb
from fairlap.errors import MeasureError
from fairlap.formats.android import APP
from fairlap.platforms import PlatformKind
from fairlap.protocol import Channel, Runner
from fairlap.record.observations import State

START_SECONDS = 20
_COLLECT_SECONDS = 120
_STOP = f"am force-stop {APP}"


def connect(address: str) -> AbstractContextManager[adb.AndroidPhone]:
    """Returns the connection to the phone with that serial, whose launches are the app's."""
    return adb.connect(address, "adb-app", PhoneApp)


class PhoneApp(adb.AndroidPhone):
    KIND: PlatformKind = "android-app"
    CONTEXT = "app"

    @contextmanager
    def exclusive(self, on_wait: Callable[[], None]) -> Iterator[None]:
        with super().exclusive(on_wait):
            self.shell.put_back_later(_STOP)
            yield

    def watch(self) -> Callable[[], State]:
        """Returns a function that gives a reading without load: the app's CPU time can't be told from others'."""
        state = super().watch()
        return lambda: replace(state(), other_load=None)

    def start(self, runner: Runner, threads: int | None) -> Channel:
        return _AndroidAppLaunch(self)


class _Reply(msgspec.Struct):
    """To the app's own two commands, `scratch` and `collect`."""

    folder: str = ""
    files: dict[str, bytes] = {}
    message: str = ""


class _AndroidAppLaunch:
    def __init__(self, phone: adb.AndroidPhone) -> None:
        self._shell = phone.shell
        name = f"fairlap-{secrets.token_hex(8)}"
        with ExitStack() as stack:
            path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fairlap-")), "app")
            adb.adb("-s", phone.serial, "forward", f"localfilesystem:{path}", f"localabstract:{name}")
            stack.callback(self._let_go, phone.serial, path)
            self._said = self._shell.run(f"am start -S -W -n {APP}/.MainActivity --es socket {name}")
            self._socket = stack.enter_context(self._connect(path))
            self._unread = bytearray()  # A socket's own file can't be read again after a timeout.
            self._ending = stack.pop_all()

    def send(self, line: bytes) -> None:
        # The app is another user than the shell. No other app can list these folders, or guess their hashes.
        if folders := re.findall(rf"=({adb.FOLDER}/files/[0-9a-f]+)/", line.decode()):
            self._shell.run(f"chmod 711 {adb.FOLDER} {adb.FOLDER}/files && chmod -R a+rX {' '.join(folders)}")
        with suppress(OSError):  # `receive` then says what became of it.
            self._socket.sendall(line)

    def receive(self, timeout: float) -> bytes:
        self._socket.settimeout(timeout)
        while (end := self._unread.find(b"\n")) < 0:
            try:
                more = self._socket.recv(1 << 20)
            except ConnectionError:
                more = b""
            if not more:
                self._shell.run("true")  # Raises if it is the phone that is gone.
                raise EOFError("ended with the app (which happens on a crash, without memory, or off the screen)")
            self._unread += more
        line, self._unread = bytes(self._unread[: end + 1]), self._unread[end + 1 :]
        return line

    @contextmanager
    def collecting(self, prefix: Path) -> Iterator[str]:
        yield f"{self._ask(b'scratch').folder}/file"
        for name, data in self._ask(b"collect").files.items():
            if re.fullmatch(r"file\d*", name):
                Path(f"{prefix}{name.removeprefix('file')}").write_bytes(data)

    def pause(self) -> None:
        """There is no other launch to make way for."""

    def resume(self) -> None:
        pass

    def log(self) -> str:
        return "The app's log is in `adb logcat`.\n"

    def close(self) -> None:
        self._ending.close()

    def _connect(self, path: Path) -> socket.socket:
        """adb takes the connection at once, and drops it if the app isn't listening yet."""
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            attempt = socket.socket(socket.AF_UNIX)
            attempt.settimeout(START_SECONDS)
            with suppress(OSError):
                attempt.connect(str(path))
                if attempt.recv(1, socket.MSG_PEEK):
                    return attempt
            attempt.close()
            self._shell.run("true")
            time.sleep(0.1)
        said = "".join(f" ({line})" for line in self._said.splitlines() if line.startswith("Error"))
        raise MeasureError(f"the app on {self._shell.name} didn't answer{said}. Unlock the phone, and leave it on.")

    def _ask(self, verb: bytes) -> _Reply:
        self.send(verb + b"\n")
        try:
            reply = msgspec.json.decode(self.receive(_COLLECT_SECONDS), type=_Reply)
        except (EOFError, TimeoutError, msgspec.DecodeError):
            reply = _Reply(message="it ended, or gave no answer")
        if reply.message:
            raise MeasureError(f"the app on {self._shell.name} didn't hand over its files: {reply.message}.")
        return reply

    def _let_go(self, serial: str, path: Path) -> None:
        with suppress(MeasureError):
            self._shell.attempt(_STOP)
        with suppress(MeasureError):
            adb.adb("-s", serial, "forward", "--remove", f"localfilesystem:{path}")
