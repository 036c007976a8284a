"""What `eval` costs beside a bare loop over the same preprocessed samples, and whether its memory grows with them.

`python benchmarks/eval_speed.py` measures a model of about 50 µs on 100,000 samples, in about a minute. Given an ONNX
ResNet, as in `python benchmarks/eval_speed.py resnet-50.onnx`, it measures that on 1,000 instead.
"""

import json
import sys
import tempfile
from pathlib import Path

from timing import measure

# These run in children, so that this process stays small.
SMALL_MODEL = """
import sys, numpy as np, onnx
from onnx import helper, numpy_helper
sizes, random = [64, *[256] * 10, 10], np.random.default_rng(0)
weights = [random.normal(0, 0.09, shape).astype("f") for shape in zip(sizes, sizes[1:])]
nodes = [node for i in range(len(weights)) for node in (
    helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"y{i}"]), helper.make_node("Relu", [f"y{i}"], [f"x{i + 1}"]))]
ends = [[helper.make_tensor_value_info(name, 1, [1, size])] for name, size in (("x0", 64), (f"x{len(weights)}", 10))]
graph = helper.make_graph(nodes, "mlp", *ends, [numpy_helper.from_array(w, f"w{i}") for i, w in enumerate(weights)])
onnx.save(helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)]), sys.argv[1])
"""
SAMPLES = """
import sys, numpy as np
from safetensors.numpy import save_file
count, *shape = map(int, sys.argv[2:])
random = np.random.default_rng(0)
save_file({"x": random.random((count, *shape), "f"), "label": random.integers(10, size=count)}, sys.argv[1])
"""
BARE_LOOP = """
import os, sys, time
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime
from safetensors.numpy import load_file
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = int(sys.argv[3])
session, data = onnxruntime.InferenceSession(sys.argv[1], options), load_file(sys.argv[2])
name = session.get_inputs()[0].name
right = sum(session.run(None, {name: x[None]})[0].argmax() == label for x, label in zip(data["x"], data["label"]))
print(right / len(data["label"]))
"""


def compare(model: Path, count: int, shape: tuple[int, ...], threads: int, runs: int, target: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "data.safetensors")
        measure(sys.executable, "-c", SAMPLES, data, count, *shape)
        command = [sys.executable, "-m", "fairlap", "eval", model, "--data", data, "--threads", threads, "--json"]
        command += ["--save", Path(folder, "record.fairlap")]
        pairs = [
            (measure(*command), measure(sys.executable, "-c", BARE_LOOP, model, data, threads)) for _ in range(runs)
        ]
        ours, bare = sorted(pairs, key=lambda pair: pair[0].seconds / pair[1].seconds)[runs // 2]
        few = measure(*command, "--limit", 10)
    metrics = json.loads(ours.output)["cases"][0]["metrics"]
    assert metrics["accuracy"]["value"] == float(bare.output), "The two disagree."
    print(f"{model.name}, {metrics['latency']['value'] / 1e3:,.0f} µs an inference, on {count:,} samples:")
    print(f"  eval {ours.seconds:.2f} s, bare loop {bare.seconds:.2f} s: {ours.seconds / bare.seconds:.2f}×", end="")
    print(f" (target {target}×). Peak memory {ours.memory / 1e6:.0f} MB.")
    print(f"  On 10 samples, which leaves starting and timing: {few.seconds:.2f} s and {few.memory / 1e6:.0f} MB.")


def main() -> None:
    if sys.argv[1:]:
        compare(Path(sys.argv[1]), 1000, (3, 224, 224), threads=2, runs=1, target=1.1)
        return
    with tempfile.TemporaryDirectory() as folder:
        measure(sys.executable, "-c", SMALL_MODEL, model := Path(folder, "mlp.onnx"))
        compare(model, 100_000, (64,), threads=1, runs=3, target=1.5)


if __name__ == "__main__":
    main()
