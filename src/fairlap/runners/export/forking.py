"""Imports take longer than a small export, so a process with many jobs imports once, and copies itself for each.

It never loads a model itself. So no job sees what another left behind, and a crash takes only the copy.
"""

import gc
import os
import signal
import sys
from importlib import import_module
from pathlib import Path

from fairlap.exporting.job import ExportJob

_HERE = "fairlap.runners.export"
_FOR_HUB = f"{_HERE}.hub", "transformers.modeling_utils", "transformers.models.auto.processing_auto"


def fork_for(job: ExportJob) -> int:
    """Returns the copy's process id, or 0 in the process that is to do the job. That is this one if it can't fork."""
    if sys.platform != "linux":  # macOS's own libraries can crash in a copy.
        return 0
    steps = ["graph_model", f"to_{job.to}"] if job.task == "export" else ["survey"]
    for name in ("torch.export._trace", *(_FOR_HUB if job.kind == "hub" else ()), *(f"{_HERE}.{s}" for s in steps)):
        import_module(name)
    gc.freeze()  # The copies would otherwise go through all of that again.
    return os.fork() if _has_one_thread() else 0


def wait_for(copy: int) -> int:
    """Returns the copy's exit code, and ends the processes that the model's code left running."""
    code = os.waitstatus_to_exitcode(os.waitpid(copy, 0)[1])
    before = signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.killpg(0, signal.SIGTERM)
    signal.signal(signal.SIGTERM, before)
    return code


def _has_one_thread() -> bool:
    """A copy lacks the other threads, and would wait for them forever. OpenBLAS ends its own at the first fork."""
    if not (trial := os.fork()):
        os._exit(0)
    os.waitpid(trial, 0)
    return len(list(Path("/proc/self/task").iterdir())) == 1
