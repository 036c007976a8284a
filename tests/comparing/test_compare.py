"""`compare`, on the real runtime. Its statistics are tested on scripted runners."""

from itertools import dropwhile, takewhile
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from fairlap.inference import outputs
from fairlap.measure.cases import Contender, make_cases
from fairlap.measure.inputs.stored import Inputs
from fairlap.outputs.judging import judge
from fairlap.outputs.stored import Difference, Output
from fairlap.protocol import Runner
from fairlap.record.model import Method
from fairlap.record.observations import Case, Criteria, Runtime
from fairlap.runtimes.target import Target

QUICK = ("--time", "0.05", "--threads", "1")
WIDE_GATE = ("--gate", "1000000%")  # Leaves the outputs to decide.


@pytest.fixture
def compare(fairlap, zoo):
    def call(*arguments):
        words = [zoo / f"{word}.pte" if (zoo / f"{word}.pte").is_file() else word for word in map(str, arguments)]
        return fairlap("compare", *QUICK, *words, *([] if "--markdown" in arguments else ["--json"]))

    return call


def checks(outcome):
    return {check["check"]: check["result"] for check in outcome.json["gate"]}


def test_every_metric_gets_a_ratio_and_a_verdict(compare, zoo):
    outcome = compare("cnn", "cnn_portable")
    found = {each["metric"]: each for each in outcome.json["comparisons"]}
    assert list(found) == [
        "latency",
        "cpu_time",
        "first_inference",
        "load_time",
        "peak_memory",
        "model_memory",
        "steady_memory",
        "file_size",
    ]
    assert all(each["low"] <= each["ratio"] <= each["high"] and each["verdict"] for each in found.values())
    assert found["file_size"]["ratio"] == (zoo / "cnn_portable.pte").stat().st_size / (zoo / "cnn.pte").stat().st_size
    assert (outcome.case["outputs"][0]["result"], outcome.case["outputs"][0]["tolerance_db"]) == ("pass", 80)
    assert outcome.exit_code == 0 and "gate" not in outcome.json


def test_wrong_outputs_fail_the_gate_and_show_their_error(compare, zoo):
    outcome = compare("mlp", "mlp_retrained", *WIDE_GATE, "--input", zoo / "mlp.in.safetensors")
    base, new = (load_file(zoo / f"{name}.out.safetensors")["0"] for name in ("mlp", "mlp_retrained"))
    assert outcome.case["outputs"][0]["max_abs_error"] == pytest.approx(np.abs(base - new).max(), abs=1e-5)
    assert (outcome.exit_code, checks(outcome)) == (1, {"latency": "pass", "peak_memory": "pass", "outputs": "fail"})
    assert compare("mlp", "mlp_retrained").exit_code == 0
    assert compare("mlp", "mlp_retrained", *WIDE_GATE, "--tolerance", "off").exit_code == 0


def test_expected_values_are_gated_too(compare, zoo):
    files = "--input", zoo / "mlp.in.safetensors", "--expect", zoo / "mlp_retrained.out.safetensors"
    outcome = compare("mlp", "mlp", *WIDE_GATE, *files)
    assert outcome.exit_code == 1 and outcome.case["outputs"][0]["identical"]


def test_a_quantized_side_is_held_more_loosely_and_asks_for_samples_when_close(compare):
    (output,) = compare("cnn", "cnn_int8").case["outputs"]
    assert (output["tolerance_db"], output["result"]) == (15, "pass") and 20 < output["sqnr_db"] < 60
    close = "--tolerance", f"{output['sqnr_db'] + 4:.0f}dB"
    outcome = compare("cnn", "cnn_int8", *WIDE_GATE, *close)
    assert outcome.exit_code == 4 and "outputs-borderline" in outcome.warnings
    np.save("real.npy", np.random.default_rng((0, 0)).normal(size=(1, 3, 32, 32)).astype(np.float32))
    assert compare("cnn", "cnn_int8", *WIDE_GATE, *close, "--input", "real.npy").exit_code == 1


def test_a_folder_of_samples_is_checked_whole(compare):
    Path("samples").mkdir()
    Path("samples/.DS_Store").write_bytes(b"\0")
    for index in range(12):
        values = np.random.default_rng(index).normal(size=(1, 3, 32, 32)).astype(np.float32)
        np.save(f"samples/{index}.npy", values)
    case = compare("cnn", "cnn_int8", "--input", "samples").case
    assert case["inputs"]["samples"] == 12 and case["outputs"][0]["top5_agreement"] == 1
    np.save("samples/11.npy", values * 100)  # Far outside what the int8 model was calibrated on.
    assert compare("cnn", "cnn_int8", "--input", "samples").case["outputs"][0]["result"] == "fail"


def test_different_inputs_are_timed_apart_and_pass_no_gate(compare):
    outcome = compare("mlp", "cnn", *WIDE_GATE)
    assert (outcome.exit_code, checks(outcome)["outputs"], checks(outcome)["latency"]) == (4, "undecided", "pass")
    assert {"inputs-differ", "outputs-unchecked"} <= set(outcome.warnings)
    assert "float32[1, 3, 32, 32], and the baseline takes float32[1, 16]" in str(outcome.json["warnings"])


def test_a_thread_list_pairs_like_with_like(compare):
    report = compare("mlp", "mlp_retrained", "--threads", "1,2").json
    assert {(each["base"], each["new"]) for each in report["comparisons"]} == {
        ("mlp.pte (1 thread)", "mlp_retrained.pte (1 thread)"),
        ("mlp.pte (2 threads)", "mlp_retrained.pte (2 threads)"),
    }
    assert [case["threads"] for case in report["cases"]] == [1, 2, 1, 2] and len(report["sweeps"]) == 2
    assert compare("mlp", "--threads", "1,2").json["sweeps"][0]["best"] in (1, 2)
    assert compare("mlp", "--threads", "1,2", *WIDE_GATE).exit_code == compare("mlp").exit_code == 2


def test_each_side_gets_only_its_own_weights(compare, zoo):
    def weights(*names):
        return [word for name in names for word in ("--weights", zoo / f"{name}.ptd")]

    whole, split = compare("mlp", "split", *weights("split")).json["cases"]
    assert whole["metrics"]["file_size"]["value"] == (zoo / "mlp.pte").stat().st_size
    assert split["outputs"][0]["result"] == "pass"
    checkpoints = weights("split_portable", "split_portable_retrained")
    assert compare("split_portable", "split_portable", *checkpoints).case["outputs"][0]["result"] == "fail"
    assert "one --weights for each" in compare("mlp", "mlp", "split_portable", *checkpoints).stderr
    assert "Leave it out" in compare("mlp", "mlp", *weights("split")).stderr


def test_a_record_against_a_model_checks_outputs(compare, fairlap, zoo):
    fairlap("run", zoo / "mlp.pte", *QUICK, "--save", "base")
    assert compare("base", "mlp", *WIDE_GATE).exit_code == 0
    assert checks(compare("base", "mlp_retrained", *WIDE_GATE))["outputs"] == "fail"
    assert checks(compare("base", "mlp", "--seed", "1", *WIDE_GATE))["outputs"] == "undecided"
    assert "overwrite" in compare("base", "mlp", "--save", "base").stderr


def test_outputs_too_large_to_keep_are_compared_by_hash(compare, fairlap, zoo, monkeypatch):
    monkeypatch.setattr(outputs, "MAX_STORED_BYTES", 8)
    fairlap("run", zoo / "mlp.pte", *QUICK, "--save", "base")
    assert checks(compare("base", "mlp", *WIDE_GATE))["outputs"] == "pass"
    assert checks(compare("base", "mlp_retrained", *WIDE_GATE))["outputs"] == "undecided"


def test_markdown_is_a_table(compare):
    lines = compare("mlp", "mlp_retrained", *WIDE_GATE, "--markdown").stdout.splitlines()
    rows = list(takewhile(bool, dropwhile(lambda line: not line.startswith("|"), lines)))
    assert "Gate failed" in lines[0] and len(rows) == 10 and {row.count("|") for row in rows} == {7}


@pytest.mark.parametrize("gate", ["0.05", "-1%", "five"])
def test_an_ambiguous_gate_is_refused(compare, gate):
    assert compare("mlp", "mlp", "--gate", gate).exit_code == 2


@pytest.mark.parametrize(
    ("precision", "generated", "found", "result"),
    [
        ("full", True, {"sqnr_db": 120}, "pass"),
        ("full", True, {"sqnr_db": 81}, "undecided"),
        ("full", False, {"sqnr_db": 81}, "pass"),
        ("full", True, {"sqnr_db": 60}, "fail"),
        ("half", True, {"sqnr_db": 40}, "pass"),
        ("quantized", True, {"sqnr_db": 10}, "undecided"),
        ("quantized", False, {"sqnr_db": 10}, "fail"),
        ("quantized", True, {"sqnr_db": 0}, "fail"),
        ("full", True, {"equal_share": 0.99}, "fail"),
        ("quantized", False, {"equal_share": 0.95}, "pass"),
        ("quantized", False, {"equal_share": 0.5}, "fail"),
        ("quantized", True, {"mismatch": "its shape"}, "fail"),
    ],
)
def test_tolerances(precision, generated, found, result):
    method = Method(name="forward", inputs=[], outputs=[], precision=precision)
    inputs = Inputs(timed=[], generated=generated, sha256="")
    case = Case(label="a", runtime=Runtime(name=""), method=method, inputs=inputs)
    output = Output(dtype="float32", shape=(1,), sha256="")
    assert judge(output, Difference(**found), "expected", [case], Criteria()).result == result


def test_agreeing_on_nan_passes_no_gate(compare):
    assert checks(compare("log", "log", "--input", "full:-1", *WIDE_GATE))["outputs"] == "undecided"


def test_outputs_that_are_all_nan_pass_no_gate(fairlap, zoo):
    np.save("nan.npy", np.full((1, 16), np.nan, np.float32))
    sides = zoo / "mlp.pte", zoo / "mlp_retrained.pte"
    outcome = fairlap("compare", *sides, "--input", "nan.npy", "--time", "0.1", "--gate", "900%", "--json")
    assert outcome.case["outputs"][0]["result"] == "undecided"


def test_a_build_without_a_version_is_named_by_its_path(zoo):
    sides = [
        Contender(
            Target(zoo / "mlp.pte", install=Path(path)), None, Runner(Runtime(name="", version=version), [], None)
        )
        for path, version in (("1.5.1", "1.5.1"), ("own.aar", None))
    ]
    assert [case.label for [case] in make_cases(sides)] == ["mlp.pte on 1.5.1", "mlp.pte on own.aar"]


def test_the_answer_says_when_both_sides_are_the_same_file(compare, zoo):
    Path("copy.pte").write_bytes((zoo / "cnn.pte").read_bytes())
    assert "identical files" in compare("cnn", "copy.pte", "--markdown").stdout
    assert "identical files" not in compare("cnn", "cnn_int8", "--markdown").stdout
