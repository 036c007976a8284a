"""The gate on outputs, through a real runtime."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import parser

QUICK = "--time", "0.05", "--threads", "1", "--json"
NOISE = "n = RandomNormalLike(x)\ny = Add(x, n)"
RANDOM_LENGTH = """n = RandomNormal<shape = [100000]>()\nzero = Constant<value = float {0}>()
    kept = Greater(n, zero)\ny = Compress(n, kept)"""


def model(name, body, inputs="float[1, 40] x", output="float[1, 40] y"):
    text = f'<ir_version: 9, opset_import: ["": 17]> main ({inputs}) => ({output}) {{ {body} }}'
    onnx.save(parser.parse_model(text), f"{name}.onnx")
    return f"{name}.onnx"


@pytest.fixture
def gate(fairlap):
    def call(*arguments):
        outcome = fairlap("compare", *arguments, "--gate", "9000%", *QUICK)
        (check,) = (each for each in outcome.json["gate"] if each["check"] == "outputs")
        return check["result"], check["reason"], outcome

    return call


def folder(name, samples):
    Path(name).mkdir()
    for index, sample in enumerate(samples):
        np.save(f"{name}/take{index}.npy", np.float32(sample))
    return name


@pytest.mark.parametrize(("body", "output"), [(NOISE, "float[1, 40] y"), (RANDOM_LENGTH, "float[length] y")])
def test_a_random_model_against_itself_is_undecided(gate, body, output):
    path = model("voice", body, output=output)
    result, reason, outcome = gate(path, path)
    assert (result, outcome.exit_code) == ("undecided", 4)
    assert "is random" in reason and "outputs-random" in outcome.warnings


def test_a_model_that_has_become_random_fails(gate):
    result, reason, _ = gate(model("base", "y = Identity(x)"), model("new", NOISE))
    assert result == "fail" and "has become random" in reason


def test_an_output_that_ignores_its_samples_is_undecided(gate):
    values = ", ".join(map(str, range(40)))
    path = model("table", f"t = Constant<value = float[1, 40] {{{values}}}>()\nz = Sub(x, x)\ny = Add(t, z)")
    result, reason, outcome = gate(
        path, path, "--input", folder("in", np.random.default_rng(0).normal(size=(3, 1, 40)))
    )
    assert result == "undecided" and "same for every sample" in reason and "outputs-constant" in outcome.warnings


def test_a_sample_that_misses_its_expected_values_is_named_by_its_file(fairlap):
    values = np.random.default_rng(0).normal(size=(12, 1, 40))
    values[10] /= 1e6
    inputs = folder("in", values)
    values[10] *= -1
    outcome = fairlap(
        "run", model("m", "y = Identity(x)"), "--input", inputs, "--expect", folder("out", values), *QUICK
    )
    (output,) = outcome.case["outputs"]
    assert output["sqnr_db"] > 80 and output["result"] == "fail" and "(take10.npy)" in output["broken"][0]


@pytest.mark.parametrize(("tokens", "result"), [(5, "pass"), (6, "fail")])
def test_padding_is_not_judged(gate, tokens, result):
    ports = "int64[1, 8] a, int64[1, 8] b, float[1, 8, 3] x", "float[1, 8, 3] y"
    spoil = "k = Constant<value = float[8, 1] {1, 1, 1, 1, 1, -1, -1, -1}>()\ny = Mul(x, k)"
    values = np.random.default_rng(0).normal(size=(1, 8, 3)).astype(np.float32)
    np.savez("in.npz", a=np.arange(8)[None], b=np.int64(np.arange(8) < tokens)[None], x=values)
    assert gate(model("base", "y = Identity(x)", *ports), model("new", spoil, *ports), "--input", "in.npz")[0] == result


def test_a_state_that_carries_over_is_not_randomness(gate, zoo):
    path = zoo / "total.pte"
    _, reason, outcome = gate(path, path, "--keep-state")
    assert "random" not in reason and "outputs-random" not in outcome.warnings
