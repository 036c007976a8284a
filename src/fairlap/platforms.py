"""What a runtime is told about a device, so that neither imports the other."""

import fcntl
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import platformdirs

PlatformKind = Literal["computer", "android", "android-app", "ios"]  # A computer is Linux or macOS, with wheels.
Called = subprocess.CompletedProcess[str]


@dataclass(frozen=True)
class Bundle:
    """A file of the host's that needs others, in or under its folder, to keep their names and places."""

    path: Path
    beside: tuple[Path, ...] = ()

    def __fspath__(self) -> str:
        return str(self.path)


def cache_folder() -> Path:
    """Returns the folder in which fairlap keeps what it builds on this machine."""
    return Path(os.environ.get("FAIRLAP_CACHE") or platformdirs.user_cache_path("fairlap")).absolute()


@contextmanager
def locked(folder: Path, doing: str) -> Iterator[None]:
    """Lets one command at a time make a folder of the cache. The others say what they are waiting for."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / f"{folder.name}.lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"Waiting for another command, which is {doing}", file=sys.stderr)
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def call_here(words: Sequence[str]) -> Called:
    """Returns how a program ended on this machine, with its output."""
    with (
        tempfile.TemporaryDirectory(prefix="fairlap-") as scratch,
        subprocess.Popen(
            words,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="surrogateescape",
            env={**os.environ, "TMPDIR": scratch},
            process_group=0,
        ) as process,
    ):
        try:
            output, log = process.communicate()
        except BaseException:
            with suppress(ProcessLookupError, PermissionError):  # It has just ended.
                os.killpg(process.pid, signal.SIGKILL)  # A compiler has children of its own.
            raise
    return Called(words, process.returncode, output, log)


def stage_here(file: Path | Bundle) -> str:
    """Returns the path by which a runner on this machine reaches the file."""
    return str(Path(file).absolute())


@dataclass(frozen=True)
class Platform:
    """The defaults are this machine."""

    kind: PlatformKind = "computer"
    device: str = "local"  # For messages.
    folder: str | None = None  # Where a remote device keeps what is built on it.
    stage: Callable[[Path | Bundle], str] = stage_here  # The path by which the device reaches a file of the host's.
    call: Callable[[Sequence[str]], Called] = call_here  # Runs a program there, with a TMPDIR that is cleared.

    @property
    def remote(self) -> bool:
        return self.device != "local"


HERE = Platform()
