"""`each` and `cpu` on the models that could lead them astray. conformance.py has the plain cases."""

import json
import os
import subprocess
import sys

import numpy as np
import psutil
import pytest
from conformance import play, prepare
from conftest import TESTS

from fairlap import protocol
from fairlap.runtimes.target import Target

sys.path.append(str(TESTS / "runtimes"))


def opening(runner, sample, folder, threads=1):
    commands = [("setup", {"threads": threads, **runner.setup}), ("load", runner.load)]
    for index, values in enumerate(sample):
        values.tofile(file := folder / f"in{index}")
        fields = {"index": index, "dtype": values.dtype.name, "shape": values.shape, "file": file}
        commands.append(("input", {**fields, **runner.inputs.get(index, {})}))
    return commands


def each(runner, samples, folder):
    (folder / "all").write_bytes(b"".join(values.tobytes() for sample in samples for values in sample))
    command = ("each", {"count": len(samples), "file": folder / "all", "prefix": folder / "each"})
    return play(runner, [*opening(runner, samples[0], folder), command])[-1]


def assert_each_is_fresh(runner, shapes, folder, dtype="float32"):
    """The last sample gives what it gives in a launch of its own."""
    random = np.random.default_rng(0)
    samples = [[random.uniform(0, 2, shape).astype(dtype) for shape in shapes] for _ in range(3)]
    wrote = each(runner, samples, folder)
    alone = [*opening(runner, samples[-1], folder), ("run", {}), ("outputs", {"prefix": folder / "one"})]
    assert wrote == play(runner, alone)[-1]
    for index in range(len(wrote["outputs"])):
        one, three = ((folder / f"{name}{index}").read_bytes() for name in ("one", "each"))
        assert len(three) == 3 * len(one) and three.endswith(one)


@pytest.mark.parametrize(("name", "shape"), [("total", 4), ("cache", (1, 4)), ("in_place", 4), ("scalars", 4)])
def test_executorch_samples_leave_nothing_behind(zoo, tmp_path, name, shape):
    assert_each_is_fresh(prepare(Target(zoo / f"{name}.pte")), [shape], tmp_path)


@pytest.mark.litert
@pytest.mark.parametrize("interpreter", [False, True])
def test_litert_samples_leave_nothing_behind(tmp_path, interpreter):
    import litert_models as models

    runner = prepare(Target(models.accumulator().save(tmp_path / "m.tflite")))
    assert_each_is_fresh(runner.fallback if interpreter else runner, [4], tmp_path)


@pytest.mark.onnx
def test_onnx_takes_inputs_in_order_and_refuses_a_changing_shape(tmp_path):
    import onnx_models as models

    nodes = [models.node("Sub", ["a", "b"], ["d"]), models.node("NonZero", ["d"], ["n"])]
    inputs = [models.value("a", "float32", [2]), models.value("b", "float32", [1])]
    outputs = [models.value("d", "float32", [2]), models.value("n", "int64", [1, None])]
    runner = prepare(Target(models.save(tmp_path / "m.onnx", models.graph(nodes, inputs, outputs))))
    samples = [[np.float32(a), np.float32(b)] for a, b in (([5, 1], [1]), ([2, 9], [2]), ([3, 4], [0]))]
    assert [output["shape"] for output in each(runner, samples[:2], tmp_path)["outputs"]] == [[2], [1, 1]]
    assert np.fromfile(tmp_path / "each0", np.float32).tolist() == [4, 0, 0, 7]
    assert np.fromfile(tmp_path / "each1", np.int64).tolist() == [0, 1]
    assert each(runner, samples, tmp_path)["error"] == "ShapeChanged"


@pytest.mark.litert
def test_litert_refuses_a_changing_shape(tmp_path):
    import litert_models as models

    runner = prepare(Target(models.positives().save(tmp_path / "m.tflite")))
    samples = [[np.float32([1, 1, 0, 0, 0, 0])], [np.float32([1, 0, 0, 0, 0, 0])]]
    assert each(runner.fallback or runner, samples, tmp_path)["error"] == "ShapeChanged"


@pytest.mark.onnx
def test_cpu_is_that_of_all_threads(tmp_path):
    import onnx_models as models

    square = np.ones((256, 256), np.float32)
    ports = [[models.value(name, "float32", square.shape)] for name in "xy"]
    graph = models.graph([models.node("MatMul", ["x", "w"], ["y"])], *ports, w=square)
    runner = prepare(Target(models.save(tmp_path / "m.onnx", graph)))
    environment = os.environ | dict(runner.environment)
    with subprocess.Popen(runner.program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as child:
        child.stdout.readline()
        for command in [*opening(runner, [square], tmp_path, threads=2), ("run", {"duration": 500_000_000})]:
            before = sum(psutil.Process(child.pid).cpu_times()[:2])
            child.stdin.write(protocol.encode(*command))
            child.stdin.flush()
            answer = json.loads(child.stdout.readline())
        used = sum(psutil.Process(child.pid).cpu_times()[:2]) - before
    assert answer["cpu"] / 1e9 == pytest.approx(used, abs=0.05)  # The kernel rounds each of four readings to 10 ms.
