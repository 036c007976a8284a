"""Runs the child processes that the benchmarks time."""

import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    memory: int  # Peak resident bytes. They start from the parent's, so keep the parent small.
    output: str


def measure(*command: object) -> Cost:
    """What a whole process costs, start-up included. If it fails, the benchmark ends with its error."""
    with tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, stderr=errors, text=True) as process:
            assert process.stdout
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            errors.seek(0)
            sys.exit(f"{errors.read()}{command} failed")
    return Cost(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), output)


def median_of(runs: int, *command: object) -> Cost:
    return sorted(measure(*command) for _ in range(runs))[runs // 2]


def output_of(*command: object) -> str:
    return measure(*command).output
