"""What a worker needs from the operating system. The figures are those of the native runner."""

import contextlib
import ctypes
import os
import resource
import signal
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

if sys.platform == "darwin":

    def die_with_host() -> None:
        """The system hangs up on an orphan that is paused, and any other sees its input end."""

    def wake_on_time() -> None:
        """The system has no such setting for a thread."""

    def process_memory() -> tuple[int, int]:
        """The physical footprint now, and at its peak."""
        usage = (ctypes.c_uint64 * 37)()  # rusage_info_v4
        if ctypes.CDLL(None).proc_pid_rusage(os.getpid(), 4, usage):
            raise OSError("can't read this process's memory use")
        footprint, interval_max_footprint = usage[9], usage[35]
        return footprint, max(footprint, interval_max_footprint)

    def reset_peak_memory() -> None:
        ctypes.CDLL(None).proc_reset_footprint_interval(os.getpid())

    def _settled_memory() -> dict[str, int]:
        """The footprint has no clean pages of files, and so no code."""
        ctypes.CDLL(None).malloc_zone_pressure_relief(None, ctypes.c_size_t(0))
        return {"private": process_memory()[0], "code": 0}

    def forbid_locking() -> None:
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0))

    def _thread_clocks() -> list[int]:
        return []

else:
    PR_SET_PDEATHSIG, PR_SET_TIMERSLACK = 1, 29
    CAPABILITY_VERSION_3, CAP_IPC_LOCK = 0x20080522, 14

    def die_with_host() -> None:
        """A paused or hung worker never sees its input end."""
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)

    def wake_on_time() -> None:
        """Linux would otherwise add up to 50 µs to this thread's sleeps, which a frame's arrival doesn't."""
        ctypes.CDLL(None).prctl(PR_SET_TIMERSLACK, ctypes.c_ulong(1))

    def process_memory() -> tuple[int, int]:
        """Resident and swapped bytes now, and at their peak."""
        lines = (line.split() for line in Path("/proc/self/status").read_bytes().splitlines())
        sizes = {words[0]: int(words[1]) * 1024 for words in lines if words[-1] == b"kB"}
        current = sizes[b"VmRSS:"] + sizes.get(b"VmSwap:", 0)
        return current, max(current, sizes.get(b"VmHWM:", 0))

    def reset_peak_memory() -> None:
        with contextlib.suppress(OSError):  # Some sandboxes lack the file.
            Path("/proc/self/clear_refs").write_text("5")

    def _settled_memory() -> dict[str, int]:
        """Private bytes, and the resident bytes of programs and libraries, once the allocator has none to spare."""
        if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
            trim(0)  # glibc keeps freed pages for good, where a phone's allocator gives them back.
        private, file, clean, programs = 0, 0, Counter[int](), set()
        with Path("/proc/self/smaps").open("rb") as lines:
            for name, value, *rest in (words for line in lines if len(words := line.split()) > 2):
                if not name.endswith(b":"):
                    file = int(rest[2])  # Its inode.
                    if file and b"x" in value:
                        programs.add(file)
                elif name == b"Rss:":
                    clean[file] += int(value)
                elif name == b"Anonymous:":
                    clean[file] -= int(value)
                    private += int(value)
                elif name == b"Swap:":
                    private += int(value)
        return {"private": private * 1024, "code": sum(clean[program] for program in programs) * 1024}

    def forbid_locking() -> None:
        """Makes mlock fail for every user. The limit alone doesn't bind root."""
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0))
        libc, header = ctypes.CDLL(None), (ctypes.c_uint32 * 2)(CAPABILITY_VERSION_3, 0)
        capabilities = (ctypes.c_uint32 * 6)()  # The effective ones come first.
        libc.capget(header, capabilities)
        if capabilities[0] & 1 << CAP_IPC_LOCK:
            capabilities[0] ^= 1 << CAP_IPC_LOCK
            if libc.capset(header, capabilities):
                raise OSError("can't give up the right to lock memory")

    def _thread_clocks() -> list[int]:
        """The kernel makes the number of a thread's CPU clock from the thread's own."""
        return [~int(thread) * 8 + 6 for thread in os.listdir("/proc/self/task")]  # noqa: PTH208


class CpuTimer:
    """Counts the CPU time of all the process's threads, from when it is made."""

    def __init__(self) -> None:
        self._threads = _thread_clocks()
        self._start = self._total()

    def used(self) -> int:
        return self._total() - self._start

    def _total(self) -> int:
        """Linux adds another running thread's time only at a tick, or when that thread's own clock is read."""
        for thread in self._threads:
            try:  # noqa: SIM105
                time.clock_gettime_ns(thread)
            except OSError:  # The thread has ended.
                pass
        return time.process_time_ns()


@contextlib.contextmanager
def prompt_freeing() -> Iterator[None]:
    """Makes glibc give large blocks back as they are freed, as other allocators do.

    Otherwise the luck of the heap's layout decides whether a freed block is used again, and so decides the peak.
    """
    trim_threshold, mmap_threshold = -1, -3
    mallopt = getattr(ctypes.CDLL(None), "mallopt", lambda option, value: 0)
    mallopt(mmap_threshold, 128 << 10)
    yield
    # glibc no longer adapts these, so they get the values that it would adapt to. Inferences then reuse their pages.
    mallopt(mmap_threshold, 32 << 20)
    mallopt(trim_threshold, 64 << 20)


class Baseline:
    """What the process holds at one moment. The peak starts again from there."""

    def __init__(self) -> None:
        self._held = _settled_memory()
        reset_peak_memory()

    def growth(self) -> dict[str, int]:
        """Returns the answer to `steady`."""
        return {name: size - self._held[name] for name, size in _settled_memory().items()}


def physical_cores() -> int:
    """Returns the number of cores. The hardware threads of one core count once."""
    siblings = Path("/sys/devices/system/cpu").glob("cpu[0-9]*/topology/thread_siblings_list")
    return len({path.read_bytes() for path in siblings}) or os.cpu_count() or 1
