"""Memory in every runtime, against the known sizes of the models' weights."""

from dataclasses import replace
from pathlib import Path

import heavy_nets
import litert_models
import numpy as np
import onnx_models
import pytest
from conformance import play, prepare
from conftest import exported
from heavy_nets import LAYER_BYTES, WIDTH
from onnx_models import node, value

from fairlap.runtimes import executorch
from fairlap.runtimes.executorch.bindings import python_runner
from fairlap.runtimes.target import Target
from fairlap.spec.options import Spec

pytestmark = [pytest.mark.litert, pytest.mark.onnx]
QUICK = ("--time", "0.01", "--threads", "1", "--json")
WEIGHTS = 4 * LAYER_BYTES  # Of the MLP, and of the lookup table.


@pytest.fixture(autouse=True)
def one_round(monkeypatch):
    monkeypatch.setattr("fairlap.measure.rounds.MIN_ROUNDS", 1)  # Each launch starts a Python.


@pytest.fixture(scope="module")
def ptes():
    return exported(Path(heavy_nets.__file__))


@pytest.fixture
def mlp(ptes, tmp_path, suffix):
    if suffix == "tflite":
        b = litert_models.Builder()
        x = first = b.tensor("x", [1, WIDTH])
        for index, weights in enumerate(heavy_nets.layers()):
            y = b.tensor(f"y{index}", [1, WIDTH])
            x = b.op("FULLY_CONNECTED", [x, b.constant(weights), -1], y, "FullyConnectedOptions")
        return b.graph([first], [x]).save(tmp_path / "mlp.tflite")
    if suffix == "onnx":
        nodes = [node("Gemm", [f"y{i}", f"w{i}"], [f"y{i + 1}"], transB=1) for i in range(4)]
        ports = ([value(name, "float32", [1, WIDTH])] for name in ("y0", "y4"))
        weights = {f"w{i}": each for i, each in enumerate(heavy_nets.layers())}
        return onnx_models.save(tmp_path / "mlp.onnx", onnx_models.graph(nodes, *ports, **weights))
    return ptes / "mlp.pte"


@pytest.fixture
def lookup(ptes, tmp_path, suffix):
    if suffix == "tflite":
        b = litert_models.Builder()
        ids = b.tensor("ids", [1], "int32")
        row = b.op("GATHER", [b.constant(heavy_nets.table()), ids], b.tensor("row", [1, WIDTH]), "GatherOptions")
        return b.graph([ids], [row]).save(tmp_path / "lookup.tflite")
    if suffix == "onnx":
        ports = [value("ids", "int64", [1])], [value("row", "float32", [1, WIDTH])]
        graph = onnx_models.graph([node("Gather", ["table", "ids"], ["row"])], *ports, table=heavy_nets.table())
        return onnx_models.save(tmp_path / "lookup.onnx", graph, save_as_external_data=True, location="table")
    return ptes / "lookup.pte"


def memory(case):
    return {name.removesuffix("_memory"): each["value"] for name, each in case["metrics"].items() if "memory" in name}


def steady_after_a_run(runner, tmp_path, given):
    given.tofile(tmp_path / "x")
    fields = {"index": 0, "dtype": given.dtype.name, "shape": given.shape, "file": tmp_path / "x"}
    opening = [("setup", {"threads": 1, **runner.setup}), ("load", runner.load), ("input", fields)]
    *_, ran, steady = play(runner, [*opening, ("run", {}), ("steady", {})])
    assert ran["samples"]
    return steady["private"]


@pytest.mark.parametrize("suffix", ["pte", "tflite", "onnx"])
def test_an_mlp_holds_its_weights_once_whatever_loading_took(fairlap, mlp):
    found = memory(fairlap("run", mlp, *QUICK).case)
    assert WEIGHTS <= found["steady"] < 1.15 * WEIGHTS < found["model"] < found["peak"]


@pytest.mark.parametrize("suffix", ["onnx"])
def test_the_peak_of_loading_is_not_left_to_the_heaps_luck(mlp):
    """At most one layer is held twice."""
    runner = prepare(Target(mlp))
    commands = [("setup", {"threads": 1}), ("memory", {}), ("load", runner.load), ("memory", {})]
    for seed in range(4):
        seeded = replace(runner, environment={**runner.environment, "FAIRLAP_LAYOUT": str(seed)})
        _, _, before, _, after = play(seeded, commands)
        assert after["peak"] - before["current"] < WEIGHTS + 1.5 * LAYER_BYTES


def test_a_tiny_model_adds_next_to_nothing_in_every_runtime(fairlap, zoo, tmp_path):
    onnx = onnx_models.save(tmp_path / "m.onnx", onnx_models.unary("Neg"))
    for model in (onnx, litert_models.unary("NEG").save(tmp_path / "m.tflite"), zoo / "mlp.pte"):
        found = memory(fairlap("run", model, *QUICK).case)
        assert found["steady"] <= found["model"] < 500_000


def test_a_block_that_is_used_12_times_is_packed_once(fairlap, ptes):
    found = memory(fairlap("run", ptes / "repeated.pte", *QUICK).case)
    assert LAYER_BYTES <= found["steady"] < 1.15 * LAYER_BYTES and found["model"] < 2.2 * LAYER_BYTES


@pytest.mark.llm
@pytest.mark.parametrize(
    ("name", "mode", "given", "held"),
    [
        ("repeated", None, np.ones((1, WIDTH), np.float32), LAYER_BYTES),
        ("lookup", "read", np.zeros(1, np.int64), WEIGHTS),
    ],
)
def test_executorchs_python_worker_has_the_cache_and_the_load_mode(ptes, tmp_path, name, mode, given, held):
    target = Target(ptes / f"{name}.pte", spec=Spec(load_mode=mode))
    runner = python_runner(target, "executorch", {"method": "forward"}, executorch.native.explain)
    assert steady_after_a_run(runner, tmp_path, given) == pytest.approx(held, abs=1e6)


@pytest.mark.parametrize(("suffix", "unusual"), [("pte", "map"), ("tflite", "read"), ("onnx", "read")])
@pytest.mark.parametrize("mode", ["read", "map"])
def test_a_table_is_private_memory_only_when_it_is_read(fairlap, lookup, mode, unusual):
    case = fairlap("run", lookup, "--load-mode", mode, "--input", "full:3", "--save-outputs", "y.npz", *QUICK).case
    assert memory(case)["steady"] == pytest.approx(WEIGHTS if mode == "read" else 0, abs=1e6)
    assert case.get("settings", {}).get("load_mode") == (mode if mode == unusual else None)
    np.testing.assert_array_equal(np.load("y.npz")["0"][0], heavy_nets.table()[3])


@pytest.mark.parametrize("suffix", ["tflite"])
@pytest.mark.parametrize(("mode", "held"), [("read", WEIGHTS), ("map", 0)])
def test_literts_interpreter_has_both_load_modes(lookup, tmp_path, mode, held):
    runner = prepare(Target(lookup, spec=Spec(load_mode=mode))).fallback
    assert steady_after_a_run(runner, tmp_path, np.zeros(1, np.int32)) == pytest.approx(held, abs=1e6)


def test_weights_inside_an_onnx_file_cannot_be_mapped(fairlap, tmp_path):
    refused = fairlap("run", onnx_models.save(tmp_path / "m.onnx", onnx_models.net()), "--load-mode", "map", *QUICK)
    assert refused.exit_code == 2 and "saved as external data" in " ".join(refused.stderr.split())


def test_runs_without_the_cache_or_in_another_mode_are_kept_apart(fairlap, zoo, monkeypatch):
    def run(name, *options):
        assert fairlap("run", zoo / "mlp.pte", "--save", f"records/{name}.fairlap", *options, *QUICK).exit_code == 0

    Path("records").mkdir()
    with monkeypatch.context() as patch:  # Such a record is what 0.2.0 wrote.
        patch.setattr(executorch.native, "WHEEL_SETTINGS", {})
        run("old")
    run("usual")
    run("read", "--load-mode", "read")
    run("map", "--load-mode", "map")
    lines = fairlap("history", "records", "--metric", "latency", "--json").json["lines"]
    assert sorted(len(line["trends"][0]["points"]) for line in lines) == [1, 1, 2]
    compared = fairlap("compare", "records/old.fairlap", "records/usual.fairlap", "--gate", "9000%", "--json")
    assert compared.exit_code != 0 and "unlike" in compared.warnings
    assert any("weight_cache" in check["reason"] for check in compared.json["gate"])
