from contextlib import closing
from pathlib import Path

import conv_net
import litert_models
import numpy as np
import onnx_models
import psutil
import pytest
from conformance import prepare
from conftest import exported

from fairlap import protocol
from fairlap.devices.process import ProcessChannel
from fairlap.record.model import Slot, counterparts
from fairlap.runtimes.target import Target

pytestmark = [pytest.mark.litert, pytest.mark.onnx]
QUICK = ("--time", "0.01")


@pytest.fixture(autouse=True)
def one_round(monkeypatch):
    monkeypatch.setattr("fairlap.measure.rounds.MIN_ROUNDS", 1)  # Each launch starts a Python.


@pytest.fixture
def nets(tmp_path):
    pte = exported(Path(conv_net.__file__)) / "net.pte"
    return (
        pte,
        litert_models.net().save(tmp_path / "net.tflite"),
        onnx_models.save(tmp_path / "net.onnx", onnx_models.net()),
    )


def results(case):
    return [output["result"] for output in case["outputs"]]


def test_three_runtimes_get_the_same_inputs_and_threads(fairlap, nets):
    np.save("image.npy", conv_net.IMAGE)
    np.savez("right.npz", *conv_net.expected(conv_net.IMAGE))
    options = ("--input", "image.npy", "--expect", "right.npz", "--save", "three.fairlap", "--json")
    report = fairlap("compare", *nets, *options, *QUICK).json
    cases = report["cases"]
    assert [case["runtime"]["name"] for case in cases] == ["ExecuTorch", "LiteRT", "ONNX Runtime"]
    assert len({(case["threads"], case["inputs"]["sha256"]) for case in cases}) == 1
    assert [case["inputs"].get("transposed", False) for case in cases] == [False, True, False]
    assert [results(case) for case in cases] == [["pass", "pass"]] * 3
    assert all(output["expected"]["result"] == "pass" for case in cases[1:] for output in case["outputs"])
    for case in cases:
        metrics = {name: metric["value"] for name, metric in case["metrics"].items()}
        assert metrics["call_overhead"] > 0 and 0 < metrics["model_memory"] < metrics["peak_memory"]
    compared = {comparison["metric"] for comparison in report["comparisons"]}
    assert "model_memory" in compared and "peak_memory" not in compared
    shown = " ".join(fairlap("report", "three.fairlap").stdout.split())
    assert all(words in shown for words in ("Call overhead", "Base memory", "transposed between NCHW and NHWC"))


def test_other_weights_fail_the_gate_across_layouts(fairlap, nets, tmp_path):
    other = onnx_models.save(tmp_path / "other.onnx", onnx_models.net(conv_net.DENSE * 1.01))
    done = fairlap("compare", nets[1], other, "--gate", "100000%", "--json", *QUICK)
    assert done.exit_code == 1 and results(done.case) == ["fail", "pass"]


def test_saved_records_pair_outputs_as_a_live_comparison_does(fairlap, nets):
    """The converted model has its outputs in the other order, and its images in the other layout."""
    fairlap("run", nets[2], "--save", "old", *QUICK)
    live = fairlap("compare", nets[2], nets[1], "--save", "both", "--json", *QUICK).case
    assert results(live) == ["pass", "pass"]
    assert fairlap("compare", "old", "both", "--json").case["outputs"] == live["outputs"]


def test_inputs_go_by_name_and_ids_change_width(fairlap, tmp_path):
    sides = litert_models.text().save(tmp_path / "a.tflite"), onnx_models.save(tmp_path / "b.onnx", onnx_models.text())
    done = fairlap("compare", *sides, "--json", *QUICK)
    assert [each["source"] for each in done.case["inputs"]["timed"]] == ["integers:0,50", "ones"]
    assert done.case["outputs"][0]["identical"] and "inputs-differ" not in done.warnings


def test_generated_inputs_stay_within_a_quantized_sides_range(fairlap, nets, tmp_path):
    quantized = litert_models.net((0, 1)).save(tmp_path / "int8.tflite")
    case = fairlap("compare", nets[0], quantized, "--json", *QUICK).case
    assert case["inputs"]["timed"][0]["source"] == "uniform:0,1"
    assert all(output["sqnr_db"] > 30 for output in case["outputs"])


def test_free_axes_take_the_sizes_that_another_side_fixes(fairlap, tmp_path):
    free = onnx_models.save(tmp_path / "a.onnx", onnx_models.unary("Abs", shape=["batch", "channels", None, None]))
    fixed = litert_models.unary("ABS", (2, 5, 7, 3)).save(tmp_path / "b.tflite")
    base, new = fairlap("compare", free, fixed, "--json", *QUICK).json["cases"]
    assert base["inputs"]["timed"][0]["shape"] == [2, 3, 5, 7] and new["outputs"][0]["identical"]


@pytest.mark.parametrize("kind", ["compiled model", "interpreter", "onnx"])
def test_a_worker_really_starts_the_threads_that_it_reports(nets, kind):
    runner = prepare(Target(nets[2 if kind == "onnx" else 1]))
    runner = runner.fallback if kind == "interpreter" else runner

    def started(threads):
        with closing(ProcessChannel(runner.program, runner.environment)) as channel:
            talk = protocol.Conversation(runner, channel, str, 60)
            talk.greet()
            talk.ask("setting up", protocol.Ready, "setup", {"threads": threads})
            talk.ask("loading", protocol.Loaded, "load", {**runner.load, "free_axes": False})
            return psutil.Process(channel.pid).num_threads()

    assert started(4) - started(1) == 3


def test_a_sweep_pairs_equal_thread_counts(fairlap, nets, tmp_path):
    other = litert_models.net().save(tmp_path / "other.tflite")
    report = fairlap("compare", nets[1], other, "--threads", "1,2", "--json", *QUICK).json
    pairs = {(each["base"], each["new"]) for each in report["comparisons"]}
    assert {(f"net.tflite ({n})", f"other.tflite ({n})") for n in ("1 thread", "2 threads")} <= pairs


def test_each_side_can_have_its_own_accelerator(fairlap, nets):
    done = fairlap("compare", nets[1], "--accelerator", "cpu", "--accelerator", "npu", "--json", *QUICK)
    statuses = [(case["label"], case["status"] == "ok") for case in done.json["cases"]]
    assert done.exit_code == 2 and statuses == [("net.tflite on cpu", True), ("net.tflite on npu", False)]


def test_a_pte_is_not_timed_as_if_on_another_accelerator(fairlap, nets):
    done = fairlap("run", nets[0], "--accelerator", "coreml")
    assert done.exit_code == 2 and "runs on xnnpack, not on coreml" in " ".join(done.stderr.split())


@pytest.mark.parametrize(
    ("slots", "others", "order"),
    [
        ([("b", (2,)), ("a", (3,))], [("a", (2,)), ("b", (3,))], [1, 0]),
        ([("x", (1, 5, 5, 3)), ("y", (4,))], [(None, (4,)), (None, (1, 3, 5, 5))], [1, 0]),
        ([("x", (2,)), ("y", (2,))], [(None, (2,)), (None, (2,))], [0, 1]),
        ([(None, (2,)), (None, (3,))], [(None, (3,)), (None, (4,))], [0, 1]),
    ],
)
def test_slots_pair_by_name_then_shape_then_place(slots, others, order):
    assert counterparts(*([Slot(name=name, shape=shape) for name, shape in side] for side in (slots, others))) == order
