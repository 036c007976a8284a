"""What Linux says of the time for which a process was ready to run, and had no CPU."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

_TICK = 10**9 // os.sysconf("SC_CLK_TCK")


def watch_waits(pid: int, proc: str = "/proc") -> Callable[[], int | None]:
    """Returns a function that gives the longest that any thread has waited since, in ns, or None if that isn't known.

    A thread that sleeps, or waits for a lock or a disk, is not ready to run, so none of that counts.
    """
    queued, stolen = _queued(pid, proc), _stolen(pid, proc)

    def waited() -> int | None:
        if not queued or not (now := _queued(pid, proc)):
            return None
        own = max(total - queued.get(thread, 0) for thread, total in now.items())
        # Without a hypervisor the count stays 0, and reading it takes long on a machine with many CPUs.
        return max(0, own) + (stolen and max(0, _stolen(pid, proc) - stolen))

    return waited


def _queued(pid: int, proc: str) -> dict[str, int]:
    found = {}
    with suppress(OSError):
        for thread in Path(proc, str(pid), "task").iterdir():
            with suppress(OSError), (thread / "schedstat").open("rb", buffering=0) as file:
                _, queued, turns = map(int, file.read(128).split())
                if turns:  # A kernel that doesn't count gives zeros.
                    found[thread.name] = queued
    return found


def _stolen(pid: int, proc: str) -> int:
    """Returns what a hypervisor has taken from the process's CPUs. It is counted in whole ticks."""
    with suppress(OSError), Path(proc, "stat").open("rb") as file:
        names = {b"cpu%d" % cpu for cpu in os.sched_getaffinity(pid)}
        rows = (line.split() for line in file if line.startswith(b"cpu"))
        return _TICK * sum(int(row[8]) for row in rows if row[0] in names)
    return 0
