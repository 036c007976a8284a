"""The evidence of waiting for a CPU, from Linux itself and from files like its own."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from fairlap.devices.waits import watch_waits

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux counts the waits.")


@contextmanager
def on_one_cpu(script):
    with subprocess.Popen(["sh", "-c", f"echo; {script}"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            os.sched_setaffinity(process.pid, [min(os.sched_getaffinity(0))])
            process.stdout.readline()
            yield process.pid
        finally:
            process.kill()


def test_a_process_that_shares_its_cpu_waits_and_one_that_sleeps_does_not():
    with on_one_cpu("read x") as asleep, on_one_cpu("while :; do :; done") as busy, on_one_cpu("while :; do :; done"):
        time.sleep(0.1)
        watches = watch_waits(asleep), watch_waits(busy)
        time.sleep(0.3)
        sleeping, sharing = (watch() for watch in watches)
    assert sharing - sleeping > 100_000_000  # Both include what a hypervisor took.


def write(proc, threads, steal):
    for thread, text in threads.items():
        (proc / f"{os.getpid()}/task/{thread}").mkdir(parents=True, exist_ok=True)
        (proc / f"{os.getpid()}/task/{thread}/schedstat").write_text(text)
    cpu = min(os.sched_getaffinity(0))
    rows = [f"{name} 1 1 1 1 1 1 1 {steal} 0 0" for name in ("cpu ", f"cpu{cpu}", "cpu9999")]
    (proc / "stat").write_text("\n".join([*rows, "intr 5"]))


def test_the_longest_wait_of_any_thread_counts_with_the_time_stolen_from_its_cpus(tmp_path):
    write(tmp_path, {1: "5 100 1", 2: "5 900 1"}, steal=7)
    watch = watch_waits(os.getpid(), str(tmp_path))
    write(tmp_path, {1: "9 400 2", 2: "9 1000 2", 3: "9 350 1"}, steal=8)
    assert watch() == 350 + 10**9 // os.sysconf("SC_CLK_TCK")


def test_a_system_that_does_not_count_gives_no_evidence(tmp_path):
    assert watch_waits(os.getpid(), str(tmp_path))() is None
    write(tmp_path, {1: "0 0 0"}, steal=0)
    assert watch_waits(os.getpid(), str(tmp_path))() is None
