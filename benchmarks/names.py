"""Whether a file's name changes the verdict: a stack of 100 convolutions against its copies under unlike names.

A long budget makes the interval narrow enough for a small bias to show. About 5% of the intervals should exclude a
ratio of 1. The defaults take about 8 minutes. With --slower, the copies have 101 convolutions, and should be
found slower.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from scipy.stats import binom
from subjects import PLACES, SUFFIXES, copies, model

from fairlap import compare


def intervals(runtime, threads, arguments, scratch):
    base = model("stack100", runtime)
    others = copies(model("stack101", runtime) if arguments.slower else base, scratch)
    for seed in range(arguments.tries):
        settings = {"threads": threads, "time": arguments.seconds, "seed": seed, "save": scratch / "record.fairlap"}
        found = compare(base, others[seed % len(others)], tolerance="off", **settings).comparisons[0]
        assert found.metric == "latency"
        yield found


def main(scratch):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runtimes", nargs="+", choices=SUFFIXES, default=list(SUFFIXES))
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--tries", type=int, default=len(PLACES), help="for each row; each takes the next name")
    parser.add_argument("--seconds", type=float, default=6.5, help="the budget of each try")
    parser.add_argument("--slower", action="store_true")
    arguments = parser.parse_args()
    print("| Runtime | Threads | Called slower | Called faster | Estimates | Usual interval |")
    slower = faster = tries = 0
    for runtime in arguments.runtimes:
        for threads in arguments.threads:
            row = list(intervals(runtime, threads, arguments, scratch))
            above, below = sum(found.low > 1 for found in row), sum(found.high < 1 for found in row)
            changes = [found.ratio - 1 for found in row]
            width = statistics.median(found.high - found.low for found in row) / 2
            cells = f"{above} of {len(row)} | {below} | {min(changes):+.2%} to {max(changes):+.2%} | ±{width:.2%}"
            print(f"| {runtime} | {threads} | {cells} |", flush=True)
            slower, faster, tries = slower + above, faster + below, tries + len(row)
    if arguments.slower:
        print(f"Found slower: {slower} of {tries}")
        return True
    most = int(binom.ppf(0.95, tries, 0.05))  # A true rate of 5% stays within this 19 times in 20.
    met = slower + faster <= most
    print(f"False alarms: {slower + faster} of {tries}. The target of at most {most} is {'met' if met else 'MISSED'}.")
    return met


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(not main(Path(folder)))
