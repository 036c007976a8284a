import conv_net
import litert_models as models
import numpy as np
import pytest
from conformance import Conformance, Specimen, play, prepare

from fairlap.errors import InputError
from fairlap.protocol import Refused
from fairlap.runtimes.target import Target

pytestmark = pytest.mark.litert
QUICK = ("--time", "0.01", "--json")


@pytest.fixture(autouse=True)
def one_round(monkeypatch):
    monkeypatch.setattr("fairlap.measure.rounds.MIN_ROUNDS", 1)  # Each launch starts a Python.


class TestCompiledModel(Conformance):
    @pytest.fixture
    def specimen(self, tmp_path):
        values = np.float32([1, -2, 3, -4])
        return Specimen(models.unary("ABS").save(tmp_path / "ü 100%.tflite"), values, abs(values))


class TestInterpreter(TestCompiledModel):
    @pytest.fixture
    def runner(self, specimen):
        return prepare(Target(specimen.model)).fallback


@pytest.fixture
def outputs(fairlap, tmp_path):
    """Runs a model, and returns its case and its outputs."""

    def run(builder, *options):
        done = fairlap("run", builder.save(tmp_path / "m.tflite"), *options, "--save-outputs", "out.npz", *QUICK)
        assert done.exit_code == 0, done.stderr
        return done.case, list(np.load("out.npz").values())

    return run


def test_a_free_batch_takes_the_size_of_the_input(outputs):
    images = np.concatenate([conv_net.IMAGE, -conv_net.IMAGE, conv_net.IMAGE * 2])
    np.save("images.npy", images.transpose(0, 2, 3, 1))
    case, (features, scores) = outputs(models.net(), "--input", "images.npy", "--threads", "2")
    np.testing.assert_allclose(scores, conv_net.expected(images)[0], atol=1e-5)
    np.testing.assert_allclose(features.transpose(0, 3, 1, 2), conv_net.expected(images)[1], atol=1e-5)
    assert (case["threads"], case["runtime"]["name"]) == (2, "LiteRT")


def test_floats_are_quantized_going_in_and_dequantized_coming_out(outputs):
    np.save("image.npy", conv_net.IMAGE.transpose(0, 2, 3, 1))
    case, (_, scores) = outputs(models.net((-1.5, 1.5)), "--input", "image.npy")
    assert case["inputs"]["timed"][0]["dtype"] == "int8"
    np.testing.assert_allclose(scores, conv_net.expected(conv_net.IMAGE)[0], atol=0.02)


def test_stored_integers_serve_as_input_and_as_expected_output(fairlap, tmp_path):
    b = models.Builder()
    x = b.tensor("x", [4], "int8", 0.5, 10)
    model = b.graph([x], [b.op("QUANTIZE", [x], b.tensor("y", [4], "int8", 0.25, -3))]).save(tmp_path / "m.tflite")
    np.save("x.npy", np.int8([10, 11, 0, 30]))
    np.save("y.npy", np.int8([-3, -1, -23, 37]))
    assert fairlap("run", model, "--input", "x.npy", "--expect", "y.npy", *QUICK).case["outputs"][0]["identical"]


def test_a_signature_is_chosen_by_name_and_its_numbered_tensors_are_in_order(fairlap, outputs):
    case, values = outputs(models.signatures(), "--method", "combine", "--input", "full:5", "--input", "full:2")
    assert case["method"] == "combine" and [each[0] for each in values] == [3, 7]
    refused = fairlap("run", "m.tflite")
    assert refused.exit_code == 2 and "negate, combine" in refused.stderr


def test_generated_ids_stay_inside_the_table(outputs):
    case, [rows] = outputs(models.text())
    assert [each["source"] for each in case["inputs"]["timed"]] == ["ones", "integers:0,50"]
    assert rows.shape == (1, 128, 4)


def test_an_output_whose_shape_depends_on_the_values_runs_on_the_interpreter(fairlap, outputs):
    np.save("x.npy", np.float32([1, -1, 2, -1, -1, 3]))
    case, [places] = outputs(models.positives(), "--input", "x.npy")
    assert places.tolist() == [[0], [2], [5]] and case["runtime"]["name"] == "LiteRT Interpreter"
    refused = fairlap("profile", "m.tflite", "--time", "0.01")
    assert refused.exit_code == 2 and "only the Interpreter" in " ".join(refused.stderr.split())


def test_an_output_that_the_values_leave_empty(outputs):
    _, [places] = outputs(models.positives(), "--input", "zeros")
    assert (places.shape, places.dtype) == ((0, 1), np.int64)


@pytest.mark.parametrize("chosen", [("y", "x"), ("state", "y"), ("y", "y"), ("x", "y", "x"), ("sevens", "y")])
def test_outputs_that_are_inputs_constants_or_repeated(outputs, chosen):
    _, values = outputs(models.with_outputs(chosen), "--input", "full:5", "--input", "full:2")
    right = {"x": 5, "state": 2, "y": 3, "sevens": 7}
    assert [each.tolist() for each in values] == [[[right[name]] * 4] for name in chosen]


def test_two_inputs_of_one_name_are_kept_apart(fairlap, outputs):
    case, [y] = outputs(models.with_outputs("y", names="xx"), "--input", "full:5", "--input", "full:2")
    assert y.tolist() == [[3] * 4] and case["runtime"]["name"] == "LiteRT Interpreter"
    refused = fairlap("run", "m.tflite", "--accelerator", "gpu")
    assert refused.exit_code == 2 and "two tensors called 'x'" in " ".join(refused.stderr.split())


@pytest.mark.parametrize("interpreter", [False, True])
def test_allocating_for_a_free_axis_counts_in_the_first_inference(tmp_path, interpreter):
    """Each of the many operators takes far longer to prepare than to run."""
    b = models.Builder()
    x = y = b.tensor("x", [-1])
    axis = b.constant(np.array(0, np.int32))
    for _ in range(3000):
        y = b.op("CUMSUM", [y, axis], b.tensor("y", [-1]), "CumsumOptions")
    runner = prepare(Target(b.graph([x], [y]).save(tmp_path / "m.tflite")))
    runner = runner.fallback if interpreter else runner
    np.zeros(2, np.float32).tofile(tmp_path / "x")
    given = {"index": 0, "dtype": "float32", "shape": (2,), "file": tmp_path / "x"}
    *_, ran = play(runner, [("setup", {}), ("load", runner.load), ("input", given), ("run", {"count": 20})])
    assert ran["samples"][0] > 5 * min(ran["samples"])


@pytest.mark.parametrize(("model", "first"), [(models.recurrent, 1), (models.accumulator, 6)])
def test_outputs_come_from_the_initial_state(outputs, model, first):
    assert outputs(model(), "--input", "ones")[1][0].ravel().tolist() == [first] * 4


def test_state_can_be_kept(outputs):
    assert outputs(models.accumulator(), "--input", "ones", "--keep-state")[1][0].min() > 10


def test_profile_names_the_operators_inside_xnnpack(fairlap, tmp_path):
    case = fairlap("profile", models.two_branches().save(tmp_path / "m.tflite"), *QUICK).case
    by_name = {operator["name"]: operator for operator in case["operators"] if "name" in operator}
    assert set(by_name) == {"first", "sums", "wide", "narrow"}
    assert max(by_name, key=lambda name: by_name[name]["time"]) == "wide"
    assert (by_name["wide"]["op"], by_name["wide"]["backend"]) == ("FULLY_CONNECTED", "XNNPACK")
    assert by_name["wide"]["kernel"].startswith("Fully Connected")
    assert (by_name["sums"]["op"], by_name["sums"].get("backend")) == ("CUMSUM", None)
    assert 0 < sum(operator["share"] for operator in case["operators"]) <= 1


def traced(builder, tmp_path, shape, value=1):
    runner = prepare(Target(builder.save(tmp_path / "m.tflite")))
    np.full(shape, value, np.float32).tofile(tmp_path / "x")
    given = {"index": 0, "dtype": "float32", "shape": shape, "file": tmp_path / "x"}
    trace = {"count": 3, "file": tmp_path / "trace"}
    commands = [("setup", {}), ("load", {**runner.load, "trace": True}), ("input", given), ("run", {})]
    *_, answer = play(runner, [*commands, ("trace", trace)])
    if "error" in answer:
        raise runner.explain(Refused(**answer), "")
    return runner.read_trace(tmp_path / "trace")


def test_a_loop_counts_only_as_the_operators_in_it(tmp_path):
    runs = traced(models.loop(), tmp_path, (1,))
    assert [operator.op or operator.kernel for operator in runs.operators] == ["LESS", "Add (ND)"]
    assert runs.times.shape == (3, 2) and (runs.times.sum(1) <= runs.totals).all()


def test_a_trace_that_overflows_the_profiler_is_refused(tmp_path):
    with pytest.raises(InputError, match="more operators than LiteRT's profiler has room for"):
        traced(models.loop(idle=4000), tmp_path, (1,), 2.0**-126)  # 133 turns.


@pytest.mark.parametrize(("batch", "shapes", "operations"), [(1, [(1, 8, 8, 8)], 2 * 512 * 27), (2, [], None)])
def test_operators_have_the_shapes_in_the_file_only_if_the_inputs_do(tmp_path, batch, shapes, operations):
    [conv] = [each for each in traced(models.net(), tmp_path, (batch, 10, 10, 3)).operators if each.op == "CONV_2D"]
    assert (conv.output_shapes, conv.operations) == (shapes, operations)


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        (lambda: models.unary("Mine"), [], "no kernel for Mine"),
        (lambda: models.unary("my.own-op"), [], "no kernel for my.own-op. Convert"),
        (lambda: models.unary("edgetpu-custom-op"), [], "an Edge TPU, whose delegate alone can run its operator edge"),
        (lambda: models.unary("FlexErf"), [], "without SELECT_TF_OPS"),
        (lambda: models.unary("DISPATCH_OP"), [], "compiled for an NPU"),
        (lambda: models.unary("ABS", dtype="string"), [], "of type string"),
        (models.text, ["--input", "ones@1x3", "--input", "ones@1x5"], "rejected the model or its inputs"),
        (models.net, ["--input", "ones@1x12x12x3"], "the shape differs"),
        (models.net, ["--accelerator", "npu"], "put no operator on the accelerator npu"),
        (models.net, ["--accelerator", "tpu"], "It has: cpu, gpu, npu"),
        (models.net, ["--weights", "m.tflite"], "are for .pte models"),
    ],
)
def test_what_cannot_run_is_refused(fairlap, tmp_path, model, options, words):
    done = fairlap("run", model().save(tmp_path / "m.tflite"), *options, *QUICK)
    assert done.exit_code == 2 and words in " ".join(done.stderr.split())
    assert "latency" not in done.stdout


@pytest.mark.parametrize(
    ("name", "module"),
    [
        ("net.Net/net.Block_encoder/torch.nn.modules.linear.Linear_q_lin;net.Net/net.Block_other;1", "encoder.q_lin"),
        ("__main__.Mobile_V2/torch.nn.Sequential_features/a.make.<locals>._Layer_0;", "features.0"),
        ("__main__.Net;2", ""),
        ("model/conv2d/Relu;model/conv2d/BiasAdd", None),
        ("layer1.conv_a", None),
    ],
)
def test_a_name_from_litert_torch_gives_the_module(tmp_path, name, module):
    b = models.Builder()
    x = b.tensor("x", [4])
    b.graph([x], [b.op("CUMSUM", [x, b.constant(np.array(0, np.int32))], b.tensor(name, [4]), "CumsumOptions")])
    [operator] = traced(b, tmp_path, (4,)).operators
    assert (operator.module, operator.name) == (module, name.partition(";")[0] if module is None else None)
