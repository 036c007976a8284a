"""What a worker needs from the operating system. The figures are those of the native runner."""

import contextlib
import ctypes
import os
import signal
import sys
from pathlib import Path

if sys.platform == "darwin":

    def die_with_host() -> None:
        """The system hangs up on an orphan that is paused, and any other sees its input end."""

    def process_memory() -> tuple[int, int]:
        """The physical footprint now, and at its peak."""
        usage = (ctypes.c_uint64 * 37)()  # rusage_info_v4
        if ctypes.CDLL(None).proc_pid_rusage(os.getpid(), 4, usage):
            raise OSError("can't read this process's memory use")
        footprint, interval_max_footprint = usage[9], usage[35]
        return footprint, max(footprint, interval_max_footprint)

    def reset_peak_memory() -> None:
        ctypes.CDLL(None).proc_reset_footprint_interval(os.getpid())

else:
    PR_SET_PDEATHSIG = 1

    def die_with_host() -> None:
        """A paused or hung worker never sees its input end."""
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)

    def process_memory() -> tuple[int, int]:
        """Resident and swapped bytes now, and at their peak."""
        lines = (line.split() for line in Path("/proc/self/status").read_bytes().splitlines())
        sizes = {words[0]: int(words[1]) * 1024 for words in lines if words[-1] == b"kB"}
        current = sizes[b"VmRSS:"] + sizes.get(b"VmSwap:", 0)
        return current, max(current, sizes.get(b"VmHWM:", 0))

    def reset_peak_memory() -> None:
        with contextlib.suppress(OSError):  # Some sandboxes lack the file.
            Path("/proc/self/clear_refs").write_text("5")


def physical_cores() -> int:
    """Hardware threads of one core count once."""
    siblings = Path("/sys/devices/system/cpu").glob("cpu[0-9]*/topology/thread_siblings_list")
    return len({path.read_bytes() for path in siblings}) or os.cpu_count() or 1
