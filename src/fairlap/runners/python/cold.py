"""A cold start's clock, and the way to put files out of the file cache, as in the native runner's cold.h."""

import ctypes
import mmap
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_ATTEMPTS = 5


class ColdStart:
    """Adds up the work before a launch's first result. Waiting for a command is no part of it."""

    def __init__(self) -> None:
        self.timed = "FAIRLAP_STARTED" in os.environ
        self._start = self._result = 0
        self._finished = False
        self._read_before: int | None = None

    def ready(self) -> None:
        """Notes that the worker has imported its runtime."""
        if self.timed:
            self._start = time.monotonic_ns() - int(os.environ["FAIRLAP_STARTED"])

    @contextmanager
    def starting(self) -> Iterator[None]:
        began = time.monotonic_ns()
        yield
        self._start += time.monotonic_ns() - began

    def add_load(self, taken: int) -> None:
        self._result += taken

    def add_inference(self, taken: int) -> None:
        if not self._finished:
            self._result += taken
        self._finished = True

    def evict(self, path: str) -> dict[str, int]:
        """Returns the answer to `evict`."""
        with Path(path).open("rb") as file:
            with suppress(OSError):  # A file system that is only read may not have it.
                os.fsync(file)  # Pages that aren't written yet would stay.
            for attempt in range(_ATTEMPTS):  # So would those that are still being read ahead.
                time.sleep(0.01 * attempt)
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
                if not (cached := _cached_bytes(file.fileno())):
                    break
        self._read_before = _bytes_read()
        return {"cached": cached}

    def answer(self) -> dict[str, int | None] | None:
        """Returns the answer to `cold`, once there is one."""
        before, now = self._read_before, _bytes_read()
        read = None if before is None or now is None else now - before
        return {"start": self._start, "result": self._result, "read": read} if self._finished else None


COLD_START = ColdStart()


def _cached_bytes(descriptor: int) -> int:
    size = os.fstat(descriptor).st_size
    if not size:
        return 0
    pages = ctypes.create_string_buffer(-(-size // mmap.PAGESIZE))
    with mmap.mmap(descriptor, size, access=mmap.ACCESS_COPY) as mapping:  # ctypes takes only what can be written.
        start = ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(mapping)))
        if ctypes.CDLL(None).mincore(start, ctypes.c_size_t(size), pages):
            raise OSError("can't see which of a file's pages are cached")
    return min(size, (len(pages) - pages.raw.count(0)) * mmap.PAGESIZE)


def _bytes_read() -> int | None:
    """What the process has fetched from storage, where the kernel counts it."""
    try:
        words = Path("/proc/self/io").read_text().split()
    except OSError:
        return None
    return int(words[words.index("read_bytes:") + 1])
