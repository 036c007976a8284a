"""The timing loop."""

import gc
import sys
from collections.abc import Callable
from time import perf_counter_ns

from .protocol import Command


def time_calls(command: Command, call: Callable[[], object], prepare: Callable[[], object] | None = None) -> list[int]:
    """Returns each call's ns, until `count` calls or `duration` has passed. `prepare` is off the clock."""
    duration = command.number("duration", sys.maxsize)
    count = command.number("count", 1 if duration == sys.maxsize else sys.maxsize)
    clock, samples = perf_counter_ns, []
    gc.disable()
    try:
        deadline = clock() + duration
        for _ in range(count):
            if prepare:
                prepare()
            start = clock()
            call()
            end = clock()
            samples.append(end - start)
            if end >= deadline:
                break
    finally:
        gc.enable()
    return samples
