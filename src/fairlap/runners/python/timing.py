"""The timing loops."""

import gc
import sys
from collections.abc import Callable
from time import perf_counter_ns, sleep

from .protocol import Answer, Command, Refusal
from .system import CpuTimer, wake_on_time

Call = Callable[[], object]


def time_run(command: Command, call: Call, prepare: Call | None = None) -> Answer:
    """Returns the answer to `run`, after `count` calls or once `duration` has passed. `prepare` is off the clock."""
    duration = command.number("duration", sys.maxsize)
    count = command.number("count", 1 if duration == sys.maxsize else sys.maxsize)
    period = command.number("period")
    if period < 0:
        raise Refusal("InvalidArgument", "a period can't be negative")
    if period:
        wake_on_time()
    gc.disable()
    try:
        cpu = CpuTimer()
        answer = _paced(call, count, duration, period) if period else _in_a_row(call, count, duration, prepare)
        answer["cpu"] = cpu.used()
    finally:
        gc.enable()
    return answer


def time_calls(command: Command, call: Call, prepare: Call | None = None) -> list[int]:
    """Returns each call's ns, as `time_run` takes them."""
    samples: list[int] = time_run(command, call, prepare)["samples"]
    return samples


def _in_a_row(call: Call, count: int, duration: int, prepare: Call | None) -> Answer:
    clock, samples = perf_counter_ns, []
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
    return {"samples": samples}


def _paced(call: Call, count: int, duration: int, period: int) -> Answer:
    clock, samples, waits = perf_counter_ns, [], []
    due = clock()
    deadline = due + duration
    for _ in range(count):
        start = clock()
        call()
        end = clock()
        samples.append(end - start)
        waits.append(start - due)
        due += period
        while (left := due - clock()) > 0:
            sleep(left / 1e9)
        if max(end, due) >= deadline:
            break
    return {"samples": samples, "waits": waits}
