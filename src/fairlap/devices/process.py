"""A runner as a child process."""

import contextlib
import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

LOG_TAIL_BYTES = 16_384
SEND_SECONDS = 60


class ProcessChannel:
    def __init__(self, program: Sequence[str], environment: Mapping[str, str]) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115  Closed with the channel.
        self._unread = bytearray()
        # In a group of its own, Ctrl-C reaches only the host, which then ends the runner in good order.
        # If the host is killed instead, the system hangs up on an orphaned group that is paused.
        self._process = subprocess.Popen(
            program,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={**os.environ, **environment},
            bufsize=0,
            process_group=0,
        )
        assert self._process.stdin and self._process.stdout
        self._commands, self._answers = self._process.stdin, self._process.stdout
        os.set_blocking(self._commands.fileno(), False)
        self.pid = self._process.pid

    def send(self, line: bytes) -> None:
        with contextlib.suppress(TimeoutError):  # `receive` then says what became of it.
            self.send_bytes(line, SEND_SECONDS)

    def send_bytes(self, data: bytes, timeout: float) -> bool:
        """Returns whether the bytes were sent, which is False once the process no longer reads."""
        unsent = memoryview(data)
        while unsent:
            if not select.select([], [self._commands], [], timeout)[1]:
                raise TimeoutError
            try:
                unsent = unsent[self._commands.write(unsent) or 0 :]
            except BrokenPipeError:
                return False
        return True

    def end_input(self) -> None:
        self._commands.close()

    def receive(self, timeout: float) -> bytes:
        deadline = time.monotonic() + timeout
        while b"\n" not in self._unread:
            self._read(max(0, deadline - time.monotonic()))
        line, _, self._unread = self._unread.partition(b"\n")
        return bytes(line)

    def receive_bytes(self, count: int, timeout: float) -> Iterator[bytes]:
        while count:
            if not self._unread:
                self._read(timeout)
            chunk, self._unread = bytes(self._unread[:count]), self._unread[count:]
            count -= len(chunk)
            yield chunk

    def collecting(self, prefix: Path) -> contextlib.AbstractContextManager[str]:
        return contextlib.nullcontext(str(prefix.absolute()))

    def pause(self) -> None:
        self._process.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._process.send_signal(signal.SIGCONT)

    def log(self) -> str:
        start = max(0, os.fstat(self._log.fileno()).st_size - LOG_TAIL_BYTES)
        return os.pread(self._log.fileno(), LOG_TAIL_BYTES, start).decode(errors="replace")

    def finish(self, timeout: float) -> None:
        """Gives it time to end by itself."""
        self.end_input()
        deadline = time.monotonic() + timeout
        with contextlib.suppress(EOFError, TimeoutError):
            while (left := deadline - time.monotonic()) > 0:
                self._read(left)

    def close(self) -> None:
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):  # It has just ended.
                os.killpg(self.pid, signal.SIGKILL)
        self._process.wait()
        for stream in (self._commands, self._answers, self._log):
            stream.close()

    def _read(self, timeout: float) -> None:
        if not select.select([self._answers], [], [], timeout)[0]:
            raise TimeoutError
        chunk = self._answers.read(65_536)
        if not chunk:
            raise EOFError(self._ending())
        self._unread += chunk

    def _ending(self) -> str:
        try:
            code = self._process.wait(timeout=10)
        except subprocess.TimeoutExpired:
            return "stopped answering"
        return ending(code)


def ending(code: int) -> str:
    """Returns how a process ended, in words. A negative code is a signal."""
    if code >= 0:
        return f"exited with status {code}"
    name = next((known.name for known in signal.Signals if known == -code), f"signal {-code}")
    if code == -signal.SIGKILL:
        return f"was killed ({name}), as happens when memory runs out,"
    return f"crashed with {name} ({signal.strsignal(-code)})"
