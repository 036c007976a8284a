"""The gate on outputs, through a real runtime."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import parser
from safetensors.numpy import save_file

QUICK = "--time", "0.05", "--threads", "1", "--json"
NOISE = "n = RandomNormalLike(x)\ny = Add(x, n)"
RANDOM_LENGTH = """n = RandomNormal<shape = [100000]>()\nzero = Constant<value = float {0}>()
    kept = Greater(n, zero)\ny = Compress(n, kept)"""


def model(name, body, inputs="float[1, 40] x", output="float[1, 40] y"):
    text = f'<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 2]> main ({inputs}) => ({output}) {{ {body} }}'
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


def normal_samples(*shape):
    return folder("in", np.random.default_rng(0).normal(size=(20, *shape)))


@pytest.mark.parametrize(
    ("output", "step"),
    [
        ("string[1, 3] p", "p = Cast<to = 8>(v)"),
        ("seq(float[1, 3]) p", "p = SequenceConstruct(v, v)"),
        ("seq(float[1, n]) p", "w = Concat<axis = 1>(v, v)\np = SequenceConstruct(v, w)"),
        ("optional(float[1, 3]) p", "p = Optional(v)"),
        ("int4[1, 3] p", "p = Cast<to = 22>(v)"),
        ("seq(map(int64, float)) p", "p = ai.onnx.ml.ZipMap<classlabels_int64s = [5, 2, 7]>(v)"),
        ("seq(map(string, float)) p", 'p = ai.onnx.ml.ZipMap<classlabels_strings = ["b", "a", "c"]>(v)'),
    ],
)
def test_outputs_that_are_not_tensors_of_numbers_are_compared(gate, output, step):
    ports, samples = ("float[1, 3] x", f"float[1, 3] y, {output}"), normal_samples(1, 3)
    base, new = (model(op, f"y = Identity(x)\nv = {op}(x)\n{step}", *ports) for op in ("Identity", "Neg"))
    assert gate(base, base, "--input", samples)[0] == "pass"
    result, reason, _ = gate(base, new, "--input", samples)
    assert result == "fail" and reason.startswith("Output 1")


def test_one_id_throughout_proves_nothing(gate):
    def lookup(name, rows):
        body = f"""t = Constant<value = float[4, 2] {{1, 2, 3, 4, {rows}}}>()\nlast = Constant<value = int64 {{3}}>()
            i = Min(ids, last)\ny = Gather(t, i)"""
        return model(name, body, "int64[1, 30] ids", "float[1, 30, 2] y")

    pair = lookup("base", "5, 6, 7, 8"), lookup("new", "0, 0, 0, 0")
    result, reason, _ = gate(*pair)
    assert result == "undecided" and "ids are all the same" in reason
    assert gate(*pair, "--input", "integers:0,4")[0] == "fail"


@pytest.mark.parametrize(("sign", "result"), [(1, "pass"), (-1, "fail")])
def test_expected_values_beside_a_model_are_checked(fairlap, sign, result):
    values = np.random.default_rng(0).normal(size=(1, 40)).astype(np.float32)
    save_file({"x": values}, "m.inputs.safetensors")
    save_file({"y": sign * values}, "m.expected.safetensors")
    assert fairlap("run", model("m", "y = Identity(x)"), *QUICK).case["outputs"][0]["result"] == result


@pytest.mark.parametrize(
    ("side", "result"), [("int64[2] {224, 224}", "pass"), ("float[2] {0.5, 0.5}", "pass"), ("float[0] {}", "undecided")]
)
def test_a_few_values_may_be_constant_beside_an_output_that_varies(gate, side, result):
    path = model("m", f"y = Neg(x)\nk = Constant<value = {side}>()", output=f"float[1, 40] y, {side.split()[0]} k")
    assert gate(path, path, "--input", normal_samples(1, 40))[0] == result


ROUNDED = "s = Constant<value = float {0.08}>()\nz = Constant<value = int8 {0}>()\nq = QuantizeLinear(x, s, z)\n"
ROUNDED += "r = DequantizeLinear(q, s, z)\n"
TOP = "k = Constant<value = int64[1] {5}>()\ny, i = TopK(v, k)"
KEPT = "t = Constant<value = float {1.02}>()\ng = Greater(v, t)\ny = Compress(v, g)"


@pytest.mark.parametrize(
    ("step", "output", "change", "result"),
    [
        (TOP, "float[5] y, int64[5] i", "v = Identity(r)", "undecided"),
        (TOP, "float[5] y, int64[5] i", "v = Neg(r)", "fail"),
        (KEPT, "float[n] y", "v = Identity(r)", "undecided"),
        (KEPT, "float[n] y", "v = Add(r, r)", "fail"),
    ],
)
def test_close_calls_in_a_list_are_undecided(gate, step, output, change, result):
    base = model("base", f"v = Identity(x)\n{step}", "float[1000] x", output)
    new = model("new", f"{ROUNDED}{change}\n{step}", "float[1000] x", output)
    found, reason, _ = gate(base, new, "--input", normal_samples(1000))
    assert found == result and ("first in sample" in reason or result == "fail")


def test_another_number_of_classes_is_no_close_call(gate):
    base = model("base", "y = Identity(x)", "float[n, 40] x", "float[n, 40] y")
    body = f"{ROUNDED}p = Constant<value = int64[4] {{0, 1, 0, 0}}>()\ny = Pad(r, p)"
    assert gate(base, model("new", body, "float[n, 40] x", "float[n, 41] y"))[0] == "fail"


@pytest.mark.parametrize(("shift", "result"), [(0, "undecided"), (40, "fail")])
def test_boxes_that_change_places_are_told_from_boxes_that_move(gate, shift, result):
    corners = np.random.default_rng(0).uniform(0, 600, (1000, 2))

    def detector(name, start, table):
        body = f"""{start}\n{TOP}\nt = Constant<value = float[1000, 4] {{{", ".join(map(str, table.flat))}}}>()
            b = Gather(t, i)"""
        return model(name, body, "float[1000] x", "float[5] y, float[5, 4] b")

    boxes = np.hstack([corners, corners + 30])
    pair = detector("base", "v = Identity(x)", boxes), detector("new", f"{ROUNDED}v = Identity(r)", boxes + shift)
    assert gate(*pair, "--input", normal_samples(1000))[0] == result
