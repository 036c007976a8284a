"""The lock by which commands take turns on a device."""

import fcntl
import os
import re
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

LOOK_SECONDS = 0.5
# The holder leaves an empty folder of such a name in the lock's. A process id alone says nothing on another machine.
NOTES = "fairlap-held-by-*"


@contextmanager
def locked(folder: Path, on_wait: Callable[[], None]) -> Iterator[None]:
    """Holds the lock. It is a folder, because every user can open and lock that, whoever made it."""
    with suppress(FileExistsError):
        folder.mkdir(parents=True)
        folder.chmod(0o1777)
    lock, note = os.open(folder, os.O_RDONLY | os.O_DIRECTORY), folder / own_note()
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            _wait_for(lock, on_wait)
        _remove_notes(folder)  # A killed command leaves its own.
        with suppress(OSError):
            note.mkdir()
        try:
            yield
        finally:
            _remove_notes(folder)
    finally:
        os.close(lock)


def own_note() -> str:
    return NOTES.replace("*", f"{os.getpid()}@{re.sub(r'[^A-Za-z0-9.-]', '-', socket.gethostname())}")


def read_note(name: str) -> str | None:
    """Returns the holder that a note names."""
    found = re.search(NOTES.replace("*", r"(\d+)@([\w.-]*)"), name)
    return f"process {found[1]} (fairlap) on {found[2]}" if found else None


def holder_of(folder: Path) -> str | None:
    """Returns who has the lock, where a note or Linux tells."""
    notes = [note.name for note in folder.glob(NOTES)]
    import psutil  # Only a command that has to wait needs it.

    with suppress(OSError, psutil.Error):
        status = folder.stat()
        place = f"{os.major(status.st_dev):02x}:{os.minor(status.st_dev):02x}:{status.st_ino}"
        found = re.search(rf"^\d+: FLOCK +\w+ +\w+ +([1-9]\d*) {place} ", Path("/proc/locks").read_text(), re.M)
        if found and not any(f"-{found[1]}@" in note for note in notes):
            return f"process {found[1]} ({psutil.Process(int(found[1])).name()})"
    return read_note(notes[0]) if len(notes) == 1 else None


def _wait_for(lock: int, on_wait: Callable[[], None]) -> None:
    """A thread stands in the system's queue, since polling would miss the moment between two cases of a suite."""
    copy, taken = os.dup(lock), threading.Event()

    def take() -> None:
        try:
            fcntl.flock(copy, fcntl.LOCK_EX)
        finally:
            os.close(copy)  # This lets go, if the caller has stopped waiting.
            taken.set()

    threading.Thread(target=take, daemon=True).start()
    on_wait()
    while not taken.wait(LOOK_SECONDS):
        on_wait()
    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # It raises whatever kept the thread from the lock.


def _remove_notes(folder: Path) -> None:
    for note in folder.glob(NOTES):
        with suppress(OSError):
            note.rmdir()
