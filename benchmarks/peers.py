"""`compare` beside hyperfine, LiteRT's own benchmark tool and the usual t-test, on one thread for 1 s a try.

Each is given 100 convolutions against 101, and against a renamed copy. The other tools give no verdict, so Welch's
test is run on the means and deviations that they report. The wheels of ExecuTorch and ONNX Runtime hold no benchmark
tool. It needs hyperfine on PATH, and takes under 3 minutes: `python benchmarks/peers.py [executorch] [litert]`
"""

import argparse
import json
import random
import shlex
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.stats import ttest_ind_from_stats
from subjects import PLACES, copies, model
from timing import measure
from verdicts import Trial, one_launch, prepared, usual

from fairlap import compare
from fairlap.protocol import encode

INFERENCES_A_PROCESS = 20  # So that starting and loading are the smaller part of what hyperfine times.


def direction(low, high):
    return int(low > 1) - int(high < 1)


def welch(base, new):
    """Each side is a mean, a standard deviation and a count."""
    found = ttest_ind_from_stats(*new, *base, equal_var=False)
    return int(np.sign(found.statistic)) if found.pvalue < 0.05 else 0


def by_fairlap(paths, trial, latency):
    found = compare(*paths, tolerance="off", **trial.settings(random.randrange(1000))).comparisons[0]
    assert found.metric == "latency"
    return direction(found.low, found.high)


def by_t_test(paths, trial, latency):
    return direction(*usual(paths, trial)[1:])


def by_hyperfine(paths, trial, latency):
    commands, results = [], trial.scratch / "hyperfine.json"
    for side, path in enumerate(paths):
        (runner, shape), script = prepared(path), trial.scratch / f"script{side}"
        script.write_bytes(
            encode("setup", {"threads": 1, **runner.setup})
            + encode("load", runner.load)
            + encode("input", {"index": 0, "dtype": "float32", "shape": shape, "file": trial.scratch / "input"})
            + encode("run", {"count": INFERENCES_A_PROCESS})
        )
        commands.append(f"{shlex.join(map(str, runner.program))} < {shlex.quote(str(script))}")
    runs = max(2, round(trial.seconds / 2 / (0.01 + INFERENCES_A_PROCESS * latency)))
    measure("hyperfine", "--runs", runs, "--export-json", results, *commands)
    return welch(*((each["mean"], each["stddev"], runs) for each in json.loads(results.read_text())["results"]))


def by_litert(paths, trial, latency):
    sides, results, runs = [], trial.scratch / "litert.json", round(trial.seconds / 2 / latency)
    for path in paths:
        tool = Path(sys.executable).with_name("litert-benchmark")
        measure(tool, "--model", path, "--num_threads", 1, "--num_runs", runs, "--result_json", results)
        found = json.loads(results.read_text())["latency"]
        sides.append((found["avg_ms"], found["std_ms"], runs))
    return welch(*sides)


METHODS = {
    "executorch": {"fairlap": by_fairlap, "The usual t-test": by_t_test, "hyperfine": by_hyperfine},
    "litert": {"fairlap": by_fairlap, "litert-benchmark": by_litert},
}
PAIRS = {"planted": "stack101", "copy": "stack100"}


def main(scratch):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtimes", nargs="*", default=["executorch"])
    parser.add_argument("--pairs", nargs="+", choices=PAIRS, default=list(PAIRS))
    parser.add_argument("--tries", type=int, default=20, help="for each row")
    parser.add_argument("--seconds", type=float, default=1, help="each method's budget for a try")
    arguments = parser.parse_args()
    np.random.default_rng(0).standard_normal(16 * 24 * 24, np.float32).tofile(scratch / "input")
    print("| Runtime | Pair | Method | Called slower | Called faster |")
    for runtime in arguments.runtimes:
        trial = Trial(runtime, 1, arguments.tries, arguments.seconds, scratch)
        base = copies(model("stack100", runtime), scratch / "base")
        latency = np.median(one_launch(base[0], trial)) / 1e9
        for pair in arguments.pairs:
            new, found = copies(model(PAIRS[pair], runtime), scratch / pair), {name: [] for name in METHODS[runtime]}
            for seed in range(trial.tries):
                first, second = random.Random(seed).sample(range(len(PLACES)), 2)
                for name, method in METHODS[runtime].items():
                    found[name].append(method([base[first], new[second]], trial, latency))
            for name, verdicts in found.items():
                cells = f"{verdicts.count(1)} of {trial.tries} | {verdicts.count(-1)}"
                print(f"| {runtime} | {pair} | {name} | {cells} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
