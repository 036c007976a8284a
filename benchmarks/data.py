"""Times `fairlap data` against DataProfiler and numpy, and as its input grows. Exits 1 if a target is missed.

    python benchmarks/data.py [table] [tensor] [growth] [--peer PYTHON] [--folder DIR]

Every figure is of a whole process, start-up included. `table` takes minutes, nearly all DataProfiler's. It
installs DataProfiler in an environment of its own, unless --peer names a Python that has it.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import measure, median_of

ROWS, ELEMENTS, COLUMNS = 1_000_000, 10_000_000, 2000
# The labeller is a TensorFlow model, and is left off: that favours DataProfiler.
DATAPROFILER = """
import sys, dataprofiler as dp
options = dp.ProfilerOptions()
options.set({"data_labeler.is_enabled": False, "correlation.is_enabled": True})
data = dp.Data(sys.argv[1])
report = dp.Profiler(data, samples_per_update=len(data), options=options).report()
assert report["global_stats"]["samples_used"] == len(data)
"""
NUMPY = """
import sys, numpy as np
values = np.sort(np.load(sys.argv[1]), axis=None)
print(np.median(np.abs(values - np.median(values))), values.var(dtype=np.float64, ddof=1))
"""
# Inputs are made in a child, since a process's peak memory starts from its parent's.
MAKE = """
import sys, numpy as np, polars as pl
path, rows, columns = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
rng = np.random.default_rng(0)
if path.endswith(".npy"):
    np.save(path, rng.standard_normal((rows, columns), np.float32))
    sys.exit()
pick = lambda *words: pl.Series(words).gather(rng.integers(0, len(words), rows))
kinds = [
    lambda: pl.Series(np.arange(rows)),
    lambda: pl.Series(rng.normal(0, 1, rows).round(6)),
    lambda: pl.Series(rng.lognormal(3, 1, rows).round(2)),
    lambda: pl.Series(np.where(rng.random(rows) < 0.1, np.nan, rng.random(rows).round(4))).fill_nan(None),
    lambda: pl.Series(rng.integers(18, 90, rows)),
    lambda: pick("cpu", "gpu", "npu", "dsp"),
    lambda: pick(*(f"model-{i}" for i in range(200))),
    lambda: pl.Series(np.datetime64("2020-01-01") + rng.integers(0, 2000, rows)),
    lambda: "user" + pl.Series(rng.integers(0, 10 * rows, rows)).cast(pl.String) + "@example.org",
    lambda: pick("true", "false"),
]
pl.DataFrame({f"c{i}": kinds[i % 10]() for i in range(columns)}).write_csv(path)
"""


def made(folder, suffix, rows, columns):
    path = folder / f"{rows}x{columns}{suffix}"
    if not path.exists():
        subprocess.run([sys.executable, "-c", MAKE, path, str(rows), str(columns)], check=True)
    return path


def fairlap(path, runs=3):
    program = Path(sys.executable).with_name("fairlap")
    return shown(
        f"fairlap, {path.name}",
        median_of(runs, program, "data", path, "--json", "--save", path.with_suffix(".fairlap")),
    )


def shown(name, figures):
    print(f"{name:36} {figures.seconds:7.2f} s {figures.memory / 1e6:6.0f} MB", flush=True)
    return figures


def at_most(name, ratio, limit):
    print(f"  {name}: {ratio:.3g} (target: at most {limit:.3g}){'' if ratio <= limit else '  MISSED'}")
    return ratio <= limit


def table(folder, peer):
    if not peer:
        subprocess.run([sys.executable, "-m", "venv", folder / "peer"], check=True)
        peer = folder / "peer/bin/python"
        subprocess.run([peer, "-m", "pip", "install", "--quiet", "DataProfiler==0.14.0"], check=True)
    path = made(folder, ".csv", ROWS, 10)
    measure(peer, "-c", DATAPROFILER, made(folder, ".csv", 100, 10))  # Compiles its bytecode.
    ours, theirs = fairlap(path), shown("DataProfiler, all rows", measure(peer, "-c", DATAPROFILER, path))
    return [at_most("time", ours[0] / theirs[0], 1 / 30), at_most("memory", ours[1] / theirs[1], 1 / 2)]


def tensor(folder, _peer):
    path = made(folder, ".npy", ELEMENTS // 1000, 1000)
    ours, theirs = fairlap(path, 5), shown("numpy", median_of(5, sys.executable, "-c", NUMPY, path))
    return [at_most("time", ours[0] / theirs[0], 3)]


def growth(folder, _peer):
    met = []
    for suffix, small, large in (
        (".csv", (ROWS, 10), (10 * ROWS, 10)),
        (".npy", (ELEMENTS // 1000, 1000), (ELEMENTS // 100, 1000)),
        (".csv", (5000, COLUMNS // 10), (5000, COLUMNS)),
    ):
        before, after = fairlap(made(folder, suffix, *small)), fairlap(made(folder, suffix, *large), 1)
        sorting = 10 * math.log(math.prod(large)) / math.log(math.prod(small))
        met += [at_most("time", after[0] / before[0], sorting), at_most("memory", after[1] / before[1], 10)]
    return met


if __name__ == "__main__":
    parts = {part.__name__: part for part in (table, tensor, growth)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--peer", type=Path, help="a Python that has DataProfiler 0.14.0")
    parser.add_argument("--folder", type=Path, help="keeps the inputs between runs")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        # Both sides start from compiled bytecode, as they do once pip has installed them.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = scratch
        met = [ok for name in given.parts or parts for ok in parts[name](given.folder or Path(scratch), given.peer)]
    sys.exit(not all(met))
