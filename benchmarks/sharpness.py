"""Whether `compare` finds 1% in one second, and on two threads beside a busy process, and keeps to its time.

The defaults take under 3 minutes. Name parts to run only those. `sweep` needs --sweep, and `others` takes --models:
`python benchmarks/sharpness.py [second] [busy] [copies] [sweep] [others]`
"""

import argparse
import json
import os
import random
import re
import statistics
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

from scipy.stats import binom
from subjects import copies, model
from timing import measure
from verdicts import busy_neighbour

from fairlap import compare, run

TRUE_RATIO = 1.01  # Of 101 convolutions to 100.


def row(title, found, target, met):
    print(f"| {title} | {found} | {target} | {'met' if met else 'MISSED'} |", flush=True)
    return met


def tries(base, new, count, scratch, **options):
    """Compares two files that many times, each time under other names."""
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        sides = [copies(path, Path(folder, side)) for side, path in (("base", base), ("new", new))]
        for seed in range(count):
            places = random.Random(seed).sample(range(len(sides[0])), 2)
            paths = (side[place] for side, place in zip(sides, places, strict=True))
            result = compare(*paths, seed=seed, tolerance="off", save=scratch / "record.fairlap", **options)
            yield next(each for each in result.comparisons if each.metric == "latency")


def half_width(found):
    return statistics.median(each.high - each.low for each in found) / 2


def misses(found, truth):
    return sum(not each.low <= truth <= each.high for each in found)


def most_misses(count):
    """A true rate of 5% stays within this 19 times in 20."""
    return int(binom.ppf(0.95, count, 0.05))


def second(arguments, scratch):
    # An installed package has its bytecode, which a checkout may have been told not to keep.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(scratch / "bytecode")
    command = [sys.executable, "-m", "fairlap", "compare", model("stack100"), model("stack101"), "--threads", 1]
    command += ["--time", 1, "--save", scratch / "record.fairlap"]
    measure(*command)
    count, seconds, found = arguments.tries or 20, [], []
    for _ in range(count):
        seconds.append(measure(*command).seconds)
        report = json.loads(measure(sys.executable, "-m", "fairlap", "report", command[-1], "--json").output)
        found.append(next(each for each in report["comparisons"] if each["metric"] == "latency"))
    slower, whole = sum(each["low"] > 1 for each in found), statistics.median(seconds)
    width = statistics.median(each["high"] - each["low"] for each in found) / 2
    yield row("Finds 1% on one thread in 1 s", f"{slower} of {count} (±{width:.2%})", "90%", slower >= 0.9 * count)
    yield row("That whole command", f"{whole:.2f} s", "1.3 s", whole <= 1.3)


def busy(arguments, scratch):
    with busy_neighbour(arguments.busy):
        found = list(tries(model("stack100"), model("stack101"), arguments.tries or 8, scratch, threads=2, time=5))
    widths, missed = sorted((each.high - each.low) / 2 for each in found), misses(found, TRUE_RATIO)
    aside = statistics.fmean(each.set_aside.pairs / each.set_aside.of if each.set_aside else 0 for each in found)
    said = (
        f"±{half_width(found):.2%} (±{widths[0]:.2%} to ±{widths[-1]:.2%}), holding +1% in "
        f"{len(found) - missed} of {len(found)}, with {aside:.0%} set aside"
    )
    met = half_width(found) <= 0.015 and missed <= most_misses(len(found))
    yield row(f"Two threads beside a process that is {arguments.busy:.0%} busy, 5 s", said, "±1.5%", met)


def false_alarms(title, path, count, scratch, **options):
    found = list(tries(path, path, count, scratch, **options))
    alarms, most = misses(found, 1), most_misses(count)
    said = f"{alarms} of {count} (±{half_width(found):.2%})"
    return row(f"False alarms, {title}", said, f"At most {most}", alarms <= most)


def renamed(arguments, scratch):
    path = model("stack100")
    yield false_alarms("one thread, 1 s", path, arguments.tries or 40, scratch, threads=1, time=1)
    with busy_neighbour(arguments.busy):
        yield false_alarms("two threads, busy, 5 s", path, arguments.tries or 10, scratch, threads=2, time=5)


def sweep(arguments, scratch):
    announced = []

    def progress(doing, done):
        if left := re.search(r"about (\d+) s left", doing):
            announced.append((time.monotonic(), int(left[1])))

    with busy_neighbour():
        began = time.monotonic()
        result = run(*arguments.sweep, threads=[1, 2, 3, 4], progress=progress, save=scratch / "record.fairlap")
        ended = time.monotonic()
    when, promised = announced[0]
    said = f"After {when - began:.0f} s it says {promised} s, and takes {ended - when:.0f} s"
    met = abs(ended - when - promised) <= 0.2 * promised
    yield row(f"A sweep of {len(result.cases)} cases, busy", said, "Within 20%", met)


def others(arguments, scratch):
    """Models that nothing was tuned on, each against its own copy."""
    for path in arguments.models or [model("mlp"), model("stack100", "litert"), model("stack100", "onnx")]:
        for threads in arguments.threads:
            with busy_neighbour() if threads > 1 else nullcontext():
                title = f"{path.name}, {'one thread' if threads == 1 else f'{threads} threads, busy'}"
                options = {"threads": threads, "time": arguments.seconds}
                yield false_alarms(title, path, arguments.tries or 3, scratch, **options)


PARTS = {"second": second, "busy": busy, "copies": renamed, "sweep": sweep, "others": others}


def main(scratch):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--tries", type=int, help="for each row")
    parser.add_argument("--busy", type=float, default=0.5, help="the neighbour's share, in `busy` and `copies`")
    parser.add_argument("--sweep", nargs="+", type=Path, help="models to sweep over 1 to 4 threads")
    parser.add_argument("--models", nargs="+", type=Path, help="for `others`")
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2], help="for `others`; over 1, it is busy")
    parser.add_argument("--seconds", type=float, default=5, help="the budget of each try in `others`")
    arguments = parser.parse_args()
    parts = arguments.parts or ["second", "busy", "copies"]
    if not set(parts) <= set(PARTS) or ("sweep" in parts and not arguments.sweep):
        parser.error(f"name parts among {', '.join(PARTS)}, and give `sweep` its models with --sweep")
    print("| Figure | Found | Target | |")
    results = [met for part in parts for met in PARTS[part](arguments, scratch)]
    return all(results)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(not main(Path(folder)))
