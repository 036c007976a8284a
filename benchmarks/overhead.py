"""What fairlap itself costs, beside a bare C++ loop and ExecuTorch's Python bindings. For Linux.

`python benchmarks/overhead.py` takes a minute. With `--long` it also measures a 2 µs model for 10 minutes.
"""

import os
import statistics
import sys
import tempfile
from pathlib import Path

from subjects import model
from timing import measure, output_of

from fairlap import run
from fairlap.measure.series import MAX_SAMPLES
from fairlap.runtimes.executorch.build import compile_command
from fairlap.runtimes.executorch.install import find_install

HERE = Path(__file__).parent
FAIRLAP = [sys.executable, "-m", "fairlap"]


def side_by_side(bare: Path, name: str, count: int, record: Path) -> dict[str, tuple[float, float]]:
    """For latency and peak memory: fairlap's figure and the loop's, of the pair whose ratio is the median of 21."""
    pairs: dict[str, list[tuple[float, float]]] = {"latency": [], "peak_memory": []}
    for _ in range(21):
        metrics = run(model(name), threads=1, time=0.3, save=record).cases[0].metrics
        latency, peak = map(int, output_of(bare, model(name), count).split())
        pairs["latency"].append((metrics["latency"].value, latency))
        pairs["peak_memory"].append((metrics["peak_memory"].value, peak * 1024))
    return {metric: sorted(found, key=lambda pair: pair[0] / pair[1])[10] for metric, found in pairs.items()}


def timer_cost(bare: Path) -> tuple[float, float]:
    """The small MLP's latency in the bare loop, with XNNPACK's timers and without."""
    shim = bare.with_name("no_timers.so")
    output_of("c++", "-std=c++17", "-O2", "-Wall", "-Werror", "-shared", "-fPIC", HERE / "no_timers.cpp", "-o", shim)
    pairs = [
        [
            int(output_of("env", f"LD_PRELOAD={preload}", bare, model("mlp"), 50_000).split()[0])
            for preload in ("", shim)
        ]
        for _ in range(15)
    ]
    return statistics.median(pair[0] for pair in pairs), statistics.median(pair[1] for pair in pairs)


def host_cost(budget: int, record: Path) -> tuple[int, int]:
    """The host's peak memory and the record's size."""
    host = measure(*FAIRLAP, "run", model("mlp"), "--threads=1", f"--time={budget}", "--save", record)
    return host.memory, record.stat().st_size


def main(scratch: Path) -> bool:
    results = []

    def row(figure: str, found: str, target: str, met: bool) -> None:
        results.append(met)
        print(f"| {figure} | {found} | {target} | {'met' if met else 'MISSED'} |", flush=True)

    record = scratch / "record.fairlap"
    if "--only-long" not in sys.argv:
        # Both sides inherit one CPU. On a shared host, one can be a third slower than another for seconds.
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
        bare = scratch / "bare_loop"
        sources = [HERE / "bare_loop.cpp"]
        output_of(*compile_command(find_install(None), sources), "-Werror", "-o", bare)
        ours, theirs = side_by_side(bare, "mlp", 50_000, record)["latency"]
        found = f"{ours:.0f} ns against {theirs:.0f}: {ours / theirs:.3f}"
        row("Latency of a small MLP", found, "within 10% of the loop", abs(ours / theirs - 1) <= 0.10)
        ours, theirs = side_by_side(bare, "mobilenet", 10, record)["peak_memory"]
        found = f"{ours / 1e6:.1f} MB against {theirs / 1e6:.1f}: {ours / theirs:.3f}"
        row("Peak memory of MobileNetV2", found, "within 15% of the loop", abs(ours / theirs - 1) <= 0.15)
        ours, theirs = timer_cost(bare)
        print(f"| XNNPACK's own timers, on the MLP's two operators | {ours:.0f} ns with, {theirs:.0f} without |")
        ours = min(measure(*FAIRLAP, "--help").seconds for _ in range(5))
        theirs = min(measure(sys.executable, "-c", "import executorch.runtime").seconds for _ in range(3))
        found = f"{ours * 1000:.0f} ms against {theirs * 1000:.0f}: {theirs / ours:.0f} times"
        row("`fairlap --help`", found, "15 times faster than `import executorch.runtime`", theirs / ours >= 15)
    if {"--long", "--only-long"} & set(sys.argv):
        short, long = host_cost(10, record), host_cost(600, record)
        memory, size = (
            f"{b / 1e6:.1f} MB after 10 minutes, {a / 1e6:.1f} after 10 s" for a, b in zip(short, long, strict=True)
        )
        row("Host's memory", memory, "bounded: under 1.5 times", long[0] < 1.5 * short[0])
        # How well the samples compress depends on the noise, so the bound is their size before that.
        row("Record's size", size, "bounded: under a million samples' 8 MB", long[1] < 8 * MAX_SAMPLES)
    return all(results)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(not main(Path(folder)))
