"""fairlap's latency beside `litert-benchmark`'s and a bare ONNX Runtime loop's, on the same models and threads.

`python benchmarks/runtimes.py MODEL...` takes .tflite and .onnx files, and 1 to 4 s for each pair of measurements.
On two threads of a shared host, launches of one program vary by 16%, so read the ratio with its interval.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from timing import output_of

from fairlap.stats.intervals import median_bounds

PEER_SECONDS = 0.3
TOLERANCE = 0.05

# The tool itself, kept from rounding its result to 10 µs, which is a tenth of a small model's latency.
LITERT_BENCHMARK = """
from ai_edge_litert.tools import benchmark_litert_model as tool
tool.round = lambda number, digits: number
tool.main()
"""

# The loop that the runtime's documentation shows, with nothing of fairlap in it.
BARE_LOOP = """
import json, statistics, sys, time
import numpy as np, onnxruntime as ort
model, threads, runs, inputs = sys.argv[1], *map(json.loads, sys.argv[2:])
options = ort.SessionOptions()
options.intra_op_num_threads = threads
session = ort.InferenceSession(model, options, ["CPUExecutionProvider"])
feed = {slot.name: np.ones(each["shape"], each["dtype"]) for slot, each in zip(session.get_inputs(), inputs)}
times = []
for _ in range(5 + runs):
    start = time.perf_counter_ns()
    session.run(None, feed)
    times.append(time.perf_counter_ns() - start)
print(statistics.median(times[5:]))
"""


def peer_latency(model: Path, case: dict[str, Any], scratch: Path) -> float:
    threads, runs = case["threads"], max(10, round(PEER_SECONDS * 1e9 / case["metrics"]["latency"]["value"]))
    if model.suffix == ".onnx":
        inputs = json.dumps(case["inputs"]["timed"])
        return float(output_of(sys.executable, "-c", BARE_LOOP, model, threads, runs, inputs))
    result = scratch / "result.json"
    options = ("--model", model, "--num_threads", threads, "--num_runs", runs, "--result_json", result)
    output_of(sys.executable, "-c", LITERT_BENCHMARK, *options)
    return float(json.loads(result.read_text())["latency"]["median_ms"]) * 1e6


def main(models: list[Path], sweep: list[int], count: int, scratch: Path) -> bool:
    ratios, cpus = [], sorted(os.sched_getaffinity(0))
    print("| Model | Threads | fairlap | Peer | Ratio | 95% interval | Within 5% |\n|---|---|---|---|---|---|---|")
    for model in models:
        for threads in sweep:
            # Both sides inherit these CPUs. On a shared host, one CPU can be a third slower than the other for seconds.
            os.sched_setaffinity(0, cpus[-threads:])
            pairs = []
            for _ in range(count):
                options = (f"--threads={threads}", "--time=0.6", "--json", "--save", scratch / "record.fairlap")
                [case] = json.loads(output_of(sys.executable, "-m", "fairlap", "run", model, *options))["cases"]
                pairs.append((case["metrics"]["latency"]["value"], peer_latency(model, case, scratch)))
            ours, theirs = (statistics.median(side) for side in zip(*pairs, strict=True))
            paired = [own / peer for own, peer in pairs]
            ratios.append(statistics.median(paired))
            interval = " to ".join(f"{bound:.3f}" for bound in median_bounds(paired) or ())
            met = "met" if abs(ratios[-1] - 1) <= TOLERANCE else "MISSED"
            times = f"{ours / 1e3:,.0f} µs | {theirs / 1e3:,.0f} µs"
            print(f"| {model.name} | {threads} | {times} | {ratios[-1]:.3f} | {interval} | {met} |", flush=True)
    return all(abs(ratio - 1) <= TOLERANCE for ratio in ratios)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--threads", type=int, choices=(1, 2))
    parser.add_argument("--pairs", type=int, default=51)
    given = parser.parse_args()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(not main(given.models, [given.threads] if given.threads else [1, 2], given.pairs, Path(folder)))
