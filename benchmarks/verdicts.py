"""How often `compare` is right, beside the usual method: one launch a side, and a t-test over inferences.

Both get the same time, and take turns. The two sides of a try always have unlike names and folders. The defaults take
about 6 minutes. Name parts and loads to run others:
`python benchmarks/verdicts.py [itself] [planted] [bias] [idle] [busy]`
"""

import argparse
import json
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from scipy.stats import ttest_ind
from subjects import PLACES, SUFFIXES, copies, model

from fairlap import compare, run
from fairlap.protocol import encode
from fairlap.runtimes import runner_for, runtime_for
from fairlap.runtimes.target import Target
from fairlap.stats.intervals import mean_interval

# Sweeps 32 MB in bursts of uneven length, as a build or a browser would.
NEIGHBOUR = """
import random, sys, time
data = bytearray(32 << 20)
while True:
    until = time.monotonic() + random.uniform(0.02, 0.6)
    while time.monotonic() < until:
        bytes(data)
    time.sleep(random.uniform(0, float(sys.argv[1])))
"""


@contextmanager
def busy_neighbour(share=0.8):
    """It is busy for about that share of the time."""
    longest_rest = 0.62 * (1 - share) / share
    with subprocess.Popen([sys.executable, "-c", NEIGHBOUR, str(longest_rest)]) as process:
        try:
            yield
        finally:
            process.kill()


@dataclass(frozen=True)
class Trial:
    runtime: str
    threads: int
    tries: int
    seconds: float
    scratch: Path

    def settings(self, seed):
        return {"threads": self.threads, "time": self.seconds, "seed": seed, "save": self.scratch / "record.fairlap"}


@cache
def prepared(path):
    """The model's runner, and the shape of its input."""
    method = runtime_for(path).describe(path).methods[0]
    return runner_for(Target(path), method), method.inputs[0].shape


def one_launch(path, trial):
    """The samples of half a try's time, from a runner that is given the file's own name and no random layout."""
    runner, shape = prepared(path)
    commands = [
        ("setup", {"threads": trial.threads, **runner.setup}),
        ("load", runner.load),
        ("input", {"index": 0, "dtype": "float32", "shape": shape, "file": trial.scratch / "input"}),
        ("run", {"count": 10}),
        ("run", {"duration": round(trial.seconds / 2 * 1e9)}),
    ]
    script, environment = b"".join(encode(*each) for each in commands), {**os.environ, **runner.environment}
    answers = subprocess.run(runner.program, input=script, env=environment, capture_output=True, check=True).stdout
    return np.array(json.loads(answers.splitlines()[-1])["samples"], float)


def usual(paths, trial):
    """The ratio of the means, and its interval by Welch's test."""
    base, new = (one_launch(path, trial) for path in paths)
    low, high = ttest_ind(new, base, equal_var=False).confidence_interval()
    return new.mean() / base.mean(), 1 + low / base.mean(), 1 + high / base.mean()


def both_methods(names, trial):
    sides = [copies(model(name, trial.runtime), trial.scratch / name) for name in names]
    ours, theirs = [], []
    for seed in range(trial.tries):
        places = random.Random(seed).sample(range(len(PLACES)), 2)
        paths = [side[place] for side, place in zip(sides, places, strict=True)]
        found = compare(*paths, **trial.settings(seed)).comparisons[0]
        assert found.metric == "latency"
        ours.append((found.ratio, found.low, found.high))
        theirs.append(usual(paths, trial))
    return np.array(ours), np.array(theirs)


def half_width(intervals):
    return np.median(intervals[:, 2] - intervals[:, 1]) / 2


def itself(trial):
    methods = both_methods(["conv50", "conv50"], trial)
    misses = [int(((found[:, 1] > 1) | (found[:, 2] < 1)).sum()) for found in methods]
    cells = [f"{n} of {len(found)} (±{half_width(found):.2%})" for n, found in zip(misses, methods, strict=True)]
    return "False alarms for a renamed copy", *cells, misses[0] <= 0.1 * len(methods[0])


def planted(trial):
    methods = both_methods(["conv50", "conv51"], trial)
    cells = [
        f"slower in {(found[:, 1] > 1).sum()} of {len(found)}, faster in {(found[:, 2] < 1).sum()}; "
        f"{found[:, 0].min() - 1:+.1%} to {found[:, 0].max() - 1:+.1%} (±{half_width(found):.2%})"
        for found in methods
    ]
    met = (methods[0][:, 1] > 1).mean() >= 0.9 and half_width(methods[0]) <= 0.0075
    return "51 convolutions against 50", *cells, met


def bias(trial):
    """Latency under `compare`, and the mean of one launch, each over latency under `run`."""
    path, logs, widths = model("conv50", trial.runtime), [], []
    for seed in range(trial.tries):
        alone = run(path, **trial.settings(seed)).cases[0].metrics["latency"]
        beside = compare(path, path, **trial.settings(seed)).cases[0].metrics["latency"]
        single = one_launch(path, trial).mean()
        logs.append((math.log(beside.value / alone.value), math.log(single / alone.value)))
        widths.append((alone.high - alone.low) / 2 / alone.value)
    ours, theirs = (mean_interval(column) for column in zip(*logs, strict=True))
    width = statistics.median(widths)
    cells = [f"{found.center:+.2%} ± {found.half_width:.2%}" for found in (ours, theirs)]
    return f"Bias against `run` (whose interval is ±{width:.2%})", *cells, abs(ours.center) <= width


PARTS = {itself: (100, 0.4), planted: (10, 5), bias: (12, 0.7)}  # Each with its usual tries and seconds.


def main(scratch):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--runtimes", nargs="+", choices=SUFFIXES, default=["executorch"])
    parser.add_argument("--threads", nargs="+", type=int, default=[1])
    parser.add_argument("--tries", type=int, help="for each row")
    parser.add_argument("--seconds", type=float, help="each method's budget for a try")
    arguments = parser.parse_intermixed_args()
    parts = [part for part in PARTS if part.__name__ in arguments.names] or [itself, planted]
    loads = [load for load in ("idle", "busy") if load in arguments.names] or ["idle", "busy"]
    np.random.default_rng(0).standard_normal(32 * 16 * 16, np.float32).tofile(scratch / "input")
    print("| | fairlap | One launch and a t-test | Target |")
    results = []
    for part, runtime, threads, load in product(parts, arguments.runtimes, arguments.threads, loads):
        tries, seconds = PARTS[part]
        trial = Trial(runtime, threads, arguments.tries or tries, arguments.seconds or seconds, scratch)
        with busy_neighbour() if load == "busy" else nullcontext():
            title, *cells, met = part(trial)
        title += f", {runtime}, {threads} thread(s), {load}"
        print(f"| {title} | {' | '.join(cells)} | {'met' if met else 'MISSED'} |", flush=True)
        results.append(met)
    return all(results)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(not main(Path(folder)))
