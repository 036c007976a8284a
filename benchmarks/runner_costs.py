"""Checks the runners' `cpu` against the kernel's account, and times `each` against a bare Python loop.

Run it on a quiet Linux machine: python benchmarks/runner_costs.py MODEL.pte
The .pte should take one tensor and use several threads, as a convolutional network on XNNPACK does.
"""

import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
import psutil

from fairlap import protocol
from fairlap.runtimes import choose_method, runner_for, runtime_for
from fairlap.runtimes.target import Target

SAMPLES, WIDTH, HIDDEN = 100_000, 64, 768


@contextmanager
def launched(model: Path, threads: int, folder: Path) -> Iterator[tuple]:
    """Yields a function that asks a warm runner one command, and the runner's process."""
    method = choose_method(model, runtime_for(model).describe(model), None)
    runner, [tensor] = runner_for(Target(model), method), method.inputs
    environment = os.environ | dict(runner.environment)
    with subprocess.Popen(runner.program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as child:

        def ask(verb: str, **fields: protocol.Value) -> dict:
            child.stdin.write(protocol.encode(verb, fields))
            child.stdin.flush()
            answer = json.loads(child.stdout.readline())
            assert "error" not in answer, answer
            return answer

        child.stdout.readline()
        ask("setup", threads=threads, **runner.setup)
        ask("load", **runner.load)
        np.ones(math.prod(tensor.shape), tensor.dtype).tofile(folder / "input")
        ask("input", index=0, dtype=tensor.dtype, shape=tuple(tensor.shape), file=folder / "input")
        ask("run", duration=200_000_000)
        yield ask, psutil.Process(child.pid)


def check_cpu(model: Path, folder: Path) -> bool:
    """The kernel's account is in ticks of 10 ms, so it is the judge of a long block. That then judges short ones."""
    with launched(model, 2, folder) as (ask, process):
        before = sum(process.cpu_times()[:2])
        long = ask("run", duration=2_000_000_000)
        whole = long["cpu"] / 1e9 / (sum(process.cpu_times()[:2]) - before)
        busy = long["cpu"] / sum(long["samples"])
        blocks = [ask("run", duration=3_000_000) for _ in range(300)]
    shares = [block["cpu"] / sum(block["samples"]) / busy for block in blocks]
    low, *_, high = statistics.quantiles(shares, n=10)
    middle = statistics.median(shares)
    print(f"{model.name}, {busy:.2f} CPUs busy: cpu is {whole:.3f} of the kernel's account (target: within 5%)")
    print(f"  blocks of 3 ms: {middle:.3f} of the long block's rate, and 80% from {low:.3f} to {high:.3f}")
    return abs(whole - 1) <= 0.05 and abs(middle - 1) <= 0.05


def write_mlp(path: Path, rows: int) -> Path:
    random, helper = np.random.default_rng(0), onnx.helper
    shapes = [(WIDTH, HIDDEN), (HIDDEN, HIDDEN), (HIDDEN, 10)]
    weights = [
        onnx.numpy_helper.from_array(random.normal(0, 0.05, shape).astype(np.float32), f"w{i}")
        for i, shape in enumerate(shapes)
    ]
    nodes = [helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"x{i + 1}"]) for i in range(3)]
    ports = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [rows, width])]
        for name, width in (("x0", WIDTH), ("x3", 10))
    ]
    graph = helper.make_graph(nodes, "mlp", *ports, weights)
    onnx.save(helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


def check_each(model: Path, folder: Path) -> bool:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime as ort

    ort.disable_telemetry_events()
    samples = np.random.default_rng(0).normal(size=(SAMPLES, 1, WIDTH)).astype(np.float32)
    samples.tofile(folder / "samples")
    with launched(model, 1, folder) as (ask, _):
        latency = statistics.median(ask("run", count=1000)["samples"]) / 1e3
        began = time.perf_counter()
        ask("each", count=SAMPLES, file=folder / "samples", prefix=folder / "out")
        ours = (time.perf_counter() - began) / SAMPLES * 1e6
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    session, began = ort.InferenceSession(model, options), time.perf_counter()
    outputs = [session.run(None, {"x0": sample})[0] for sample in samples]
    bare = (time.perf_counter() - began) / SAMPLES * 1e6
    assert np.array_equal(np.fromfile(folder / "out0", np.float32), np.ravel(outputs))
    print(f"A model of {latency:.1f} µs: each takes {ours:.1f} µs a sample, and a bare loop {bare:.1f} µs")
    return ours <= 1.5 * bare


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="fairlap-") as scratch:
        folder = Path(scratch)
        met = [check_cpu(model, folder) for model in (Path(sys.argv[1]), write_mlp(folder / "wide.onnx", 16))]
        met.append(check_each(write_mlp(folder / "mlp.onnx", 1), folder))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
