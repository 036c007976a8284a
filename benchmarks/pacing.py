"""Whether a paced run tells the truth: its latency, its CPU time and its late frames. For Linux.

`python benchmarks/pacing.py` takes under three minutes.
"""

import os
import resource
import statistics
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

from subjects import model
from timing import output_of

from fairlap import run
from fairlap.measure.rounds import MIN_ROUNDS
from fairlap.runtimes.executorch.build import compile_command
from fairlap.runtimes.executorch.install import find_install

HERE = Path(__file__).parent
RATE, PAIRS, FRAMES = 30, 5, 12
PERIOD = round(1e9 / RATE)
MODELS = ("mlp", "stack50", "mobilenet")
STALL, STALLED_FRAMES = 200_000_000, 6  # With frames of 1 ms, the sixth ends 38 ms after it was due and the seventh 6.


def latencies(bare: Path, name: str, record: Path) -> tuple[list[float], list[float], float]:
    """Returns fairlap's paced latencies and the loop's, taken in turn, and fairlap's figure for the warm loop."""
    ours, theirs, warm = [], [], []
    for _ in range(PAIRS):
        metrics = run(model(name), threads=1, rate=RATE, time=2.5, save=record).cases[0].metrics
        ours.append(metrics["latency"].value)
        warm.append(metrics["warm_latency"].value)
        launches = [int(output_of(bare, model(name), FRAMES, PERIOD).split()[0]) for _ in range(4)]
        theirs.append(statistics.median(launches))
    return ours, theirs, statistics.median(warm)


def cpu_times(path: Path, threads: int, rate: int | None, record: Path) -> tuple[float, float]:
    """Returns fairlap's CPU time, and the kernel's account of all the runners' whole lives over their inferences.

    A shorter run's account is taken off, which leaves out starting and loading. Both have the fewest launches.
    """
    accounts = []
    for seconds in (6, 16) if rate else (1, 6):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        with patch("fairlap.sustained.scenario._ROUNDS", MIN_ROUNDS):
            metrics = run(path, threads=threads, rate=rate, time=seconds, sustain=True, save=record).cases[0].metrics
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        used = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        accounts.append((used * 1e9, metrics["latency"].count or 0))
    (short, fewer), (long, more) = accounts
    return metrics["cpu_time"].value, (long - short) / (more - fewer)


def late_frames() -> list[int]:
    """Returns the late frames of a scripted runner with one stall, for each place of the stall in a launch."""
    sys.path.append(str(HERE.parent / "tests"))
    from scripted import report_of, stalling

    return [
        report_of({"model": stalling(frame, STALL)}, rate=RATE, seconds=None).cases[0].pacing.late
        for frame in range(42)
    ]


def main(scratch: Path) -> bool:
    results = []

    def row(figure: str, found: str, target: str, met: bool) -> None:
        results.append(met)
        print(f"| {figure} | {found} | {target} | {'met' if met else 'MISSED'} |", flush=True)

    late = late_frames()
    found = f"{min(late)} to {max(late)} in {len(late)} places"
    row("Late frames after a stall of 200 ms", found, str(STALLED_FRAMES), set(late) == {STALLED_FRAMES})

    record, bare = scratch / "record.fairlap", scratch / "bare_loop"
    output_of(*compile_command(find_install(None), [HERE / "bare_loop.cpp"]), "-Werror", "-o", bare)
    run(model("mlp"), time=0.1, save=record)  # The runner's compiler is a child too, and must stay out of the accounts.
    for runtime, threads, rate in (("executorch", 1, None), ("executorch", 2, RATE), ("onnx", 2, RATE)):
        ours, theirs = cpu_times(model("stack100", runtime), threads, rate, record)
        figure = f"CPU time: {runtime}, threads={threads}, {f'{rate} Hz' if rate else 'back to back'}"
        found = f"{ours / 1e6:.2f} ms against {theirs / 1e6:.2f}: {ours / theirs:.3f}"
        row(figure, found, "within 5% of the kernel's account", abs(ours / theirs - 1) <= 0.05)

    # Both sides inherit one CPU. On a shared host, one can be a third slower than another for seconds.
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    for name in MODELS:
        ours, theirs, warm = latencies(bare, name, record)
        own, loop = statistics.median(ours), statistics.median(theirs)
        found = (
            f"{own / 1e3:.1f} µs against {loop / 1e3:.1f} ({min(theirs) / 1e3:.1f} to {max(theirs) / 1e3:.1f}): "
            f"{own / loop:.3f}. Back to back, {warm / 1e3:.1f}"
        )
        met = abs(own / loop - 1) <= 0.10 or min(theirs) <= own <= max(theirs)
        row(f"Latency of {name} at {RATE} Hz", found, "within 10% of the loop, or its spread", met)
    return all(results)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(not main(Path(folder)))
