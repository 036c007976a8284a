"""How often `compare` is right, beside the usual method: one launch a side, and a t-test over inferences.

Both get the same time, and take turns. The whole takes 15 minutes; name parts and loads to run fewer:
`python benchmarks/verdicts.py [itself] [planted] [bias] [idle] [busy] [--tries N]`
"""

import argparse
import math
import statistics
import subprocess
import sys
import tempfile
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
from scipy.stats import ttest_ind
from subjects import model

from fairlap import compare, run
from fairlap.runtimes.executorch.build import build_runner
from fairlap.runtimes.executorch.install import find_install
from fairlap.stats.intervals import mean_interval

# Sweeps 32 MB in bursts of uneven length, as a build or a browser would.
NEIGHBOUR = """
import random, time
data = bytearray(32 << 20)
while True:
    until = time.monotonic() + random.uniform(0.02, 0.6)
    while time.monotonic() < until:
        bytes(data)
    time.sleep(random.uniform(0, 0.15))
"""


@contextmanager
def busy_neighbour():
    with subprocess.Popen([sys.executable, "-c", NEIGHBOUR]) as process:
        try:
            yield
        finally:
            process.kill()


def one_launch(path, threads, seconds, scratch):
    commands = (
        f"setup threads={threads}\nload model={path} method=forward\n"
        f"input index=0 shape=1,32,16,16 file={scratch}/input\nrun count=10\nrun duration={seconds * 1e9:.0f}\n"
    )
    runner = build_runner(find_install(None))[0]
    answer = subprocess.run([runner], input=commands, capture_output=True, text=True, check=True).stdout
    return np.array(answer.splitlines()[-1].partition("[")[2].rstrip("]}").split(","), float)


def usual(paths, threads, seconds, scratch):
    """The ratio of the means, and its interval by Welch's test."""
    base, new = (one_launch(path, threads, seconds / 2, scratch) for path in paths)
    low, high = ttest_ind(new, base, equal_var=False).confidence_interval()
    return new.mean() / base.mean(), 1 + low / base.mean(), 1 + high / base.mean()


def settings(threads, seconds, seed, scratch):
    return {"threads": threads, "time": seconds, "seed": seed, "save": scratch / "record.fairlap"}


def both_methods(names, threads, seconds, tries, scratch):
    paths, ours, theirs = [model(name) for name in names], [], []
    for seed in range(tries):
        report = compare(*paths, **settings(threads, seconds, seed, scratch))
        found = report.comparisons[0]
        assert found.metric == "latency"
        ours.append((found.ratio, found.low, found.high))
        theirs.append(usual(paths, threads, seconds, scratch))
    return np.array(ours), np.array(theirs)


def half_width(intervals):
    return np.median(intervals[:, 2] - intervals[:, 1]) / 2


def itself(load, tries, scratch):
    for threads in (1, 2):
        methods = both_methods(["conv50", "conv50"], threads, 0.4, tries or 100, scratch)
        misses = [int(((found[:, 1] > 1) | (found[:, 2] < 1)).sum()) for found in methods]
        cells = [f"{n} of {len(found)} (±{half_width(found):.2%})" for n, found in zip(misses, methods, strict=True)]
        yield f"False alarms, {threads} thread(s), {load}", *cells, misses[0] <= 0.1 * len(methods[0])


def planted(load, tries, scratch):
    methods = both_methods(["conv50", "conv51"], 1, 5, tries or 20, scratch)
    cells = [
        f"slower in {(found[:, 1] > 1).sum()} of {len(found)}, faster in {(found[:, 2] < 1).sum()}; "
        f"{found[:, 0].min() - 1:+.1%} to {found[:, 0].max() - 1:+.1%} (±{half_width(found):.2%})"
        for found in methods
    ]
    met = (methods[0][:, 1] > 1).mean() >= 0.9 and half_width(methods[0]) <= 0.0075
    yield f"51 convolutions against 50, {load}", *cells, met


def bias(load, tries, scratch):
    """Latency under `compare`, and the mean of one launch, each over latency under `run`."""
    path, logs, widths = model("conv50"), [], []
    for seed in range(tries or 12):
        alone = run(path, **settings(1, 0.7, seed, scratch)).cases[0].metrics["latency"]
        beside = compare(path, path, **settings(1, 0.7, seed, scratch)).cases[0].metrics["latency"]
        single = one_launch(path, 1, 0.3, scratch).mean()
        logs.append((math.log(beside.value / alone.value), math.log(single / alone.value)))
        widths.append((alone.high - alone.low) / 2 / alone.value)
    ours, theirs = (mean_interval(column) for column in zip(*logs, strict=True))
    width = statistics.median(widths)
    cells = [f"{found.center:+.2%} ± {found.half_width:.2%}" for found in (ours, theirs)]
    yield f"Bias against `run` (whose interval is ±{width:.2%}), {load}", *cells, abs(ours.center) <= width


def main(scratch):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--tries", type=int)
    arguments = parser.parse_intermixed_args()
    parts = [part for part in (itself, planted, bias) if part.__name__ in arguments.names] or [itself, planted, bias]
    loads = [load for load in ("idle", "busy") if load in arguments.names] or ["idle", "busy"]
    np.random.default_rng(0).standard_normal(32 * 16 * 16, np.float32).tofile(scratch / "input")
    print("| | fairlap | One launch and a t-test | Target |")
    results = []
    for part in parts:
        for load in loads:
            with busy_neighbour() if load == "busy" else nullcontext():
                for *cells, met in part(load, arguments.tries, scratch):
                    print(f"| {' | '.join(cells)} | {'met' if met else 'MISSED'} |", flush=True)
                    results.append(met)
    return all(results)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(not main(Path(folder)))
