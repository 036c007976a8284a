import venv
import zlib
from pathlib import Path

import conv_net
import ml_dtypes
import numpy as np
import onnx_models as models
import pytest
from conformance import Conformance, Specimen, play, prepare
from onnx_models import graph, node, onnx, save, value

from fairlap.errors import InputError
from fairlap.record.identity import RUNTIME_SETUP
from fairlap.runtimes.onnx import read_trace
from fairlap.runtimes.target import Target

pytestmark = pytest.mark.onnx
QUICK = ("--time", "0.01", "--json")
EXTERNAL = {"save_as_external_data": True, "location": "net.data", "size_threshold": 0}


@pytest.fixture(autouse=True)
def one_round(monkeypatch):
    monkeypatch.setattr("fairlap.measure.rounds.MIN_ROUNDS", 1)  # Each launch starts a Python.


class TestWorker(Conformance):
    @pytest.fixture
    def specimen(self, tmp_path):
        values = np.float32([1, -2, 3, -4])
        return Specimen(save(tmp_path / "ü 100%.onnx", models.unary("Abs")), values, abs(values))


def said(done):
    return " ".join(done.stderr.split())


def once(path, *samples):
    """The outputs of one inference on each sample, in one launch, as their shapes and bytes."""
    runner = prepare(Target(path))
    commands = [("setup", {"threads": 1}), ("load", runner.load)]
    for number, sample in enumerate(samples):
        for index, values in enumerate(sample):
            values.tofile(file := path.with_name(f"in-{number}-{index}"))
            commands.append(
                ("input", {"index": index, "dtype": values.dtype.name, "shape": values.shape, "file": file})
            )
        commands += [("run", {"count": 2}), ("outputs", {"prefix": path.with_name(f"out-{number}-")})]
    answers = play(runner, commands)
    assert not [answer for answer in answers if "error" in answer]
    written = [answer["outputs"] for answer in answers if "outputs" in answer]
    return [
        [each and (each["shape"], path.with_name(f"out-{n}-{i}").read_bytes()) for i, each in enumerate(outputs)]
        for n, outputs in enumerate(written)
    ]


def test_one_shape_sets_every_axis_of_that_name(fairlap, tmp_path):
    np.save("ids.npy", ids := np.int64([[3, 1, 49], [0, 7, 7]]))
    np.save("rows.npy", models.TABLE[ids])
    model = save(tmp_path / "text.onnx", models.text())
    case = fairlap("run", model, "--input", "ids.npy", "--input", "ones", "--expect", "rows.npy", *QUICK).case
    assert [each["shape"] for each in case["inputs"]["timed"]] == [[2, 3], [2, 3]]
    assert case["outputs"][0]["identical"]


def test_external_data_is_found_and_recorded(fairlap, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    model = save(tmp_path / "elsewhere/net.onnx", models.net(), **EXTERNAL)
    np.save("image.npy", conv_net.IMAGE)
    np.savez("right.npz", **dict(zip(("scores", "features"), conv_net.expected(conv_net.IMAGE), strict=True)))
    case = fairlap("run", model, "--input", "image.npy", "--expect", "right.npz", *QUICK).case
    assert [output["result"] for output in case["outputs"]] == ["pass", "pass"]
    assert case["metrics"]["file_size"]["value"] == sum(path.stat().st_size for path in model.parent.iterdir())


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (Path.unlink, "net.data, which is not beside it"),
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "cut short"),
        (lambda path: path.write_text("version https://git-lfs.github.com/spec/v1\n"), "Git LFS pointer"),
    ],
)
def test_damaged_external_data_is_named(fairlap, tmp_path, damage, words):
    model = save(tmp_path / "net.onnx", models.net(), **EXTERNAL)
    damage(tmp_path / "net.data")
    done = fairlap("run", model)
    assert done.exit_code == 2 and words in said(done)
    assert fairlap("inspect", model, "--json").json["methods"][0]["external_weights"] == ["kernel", "bias", "dense"]


def test_external_data_must_be_in_the_models_folder(fairlap, tmp_path):
    model = save(tmp_path / "net.onnx", models.net(), **EXTERNAL)
    (tmp_path / "net.data").rename(tmp_path / "above")
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/net.onnx").write_bytes(model.read_bytes().replace(b"net.data", b"../above"))
    done = fairlap("run", "inner/net.onnx")
    assert done.exit_code == 2 and "outside its folder" in said(done)


def test_every_type_goes_in_and_comes_out(tmp_path):
    names = "float16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool"
    arrays = [np.arange(6).reshape(2, 3).astype(dtype) for dtype in (*names.split(), ml_dtypes.bfloat16)]
    arrays += [np.array(7, np.int64), np.zeros((2, 0), np.float32)]
    sides = [[value(f"{side}{i}", x.dtype, x.shape) for i, x in enumerate(arrays)] for side in "xy"]
    model = save(tmp_path / "m.onnx", graph([node("Identity", [f"x{i}"], [f"y{i}"]) for i in range(15)], *sides))
    assert once(model, arrays) == [[(list(x.shape), x.tobytes()) for x in arrays]]


def test_an_outputs_shape_can_change_from_sample_to_sample(tmp_path):
    ports = [value("x", "float32", [3])], [value("y", "int64", [1, None])]
    model = save(tmp_path / "m.onnx", graph([node("NonZero", ["x"], ["y"])], *ports))
    found = once(model, [np.float32([0, 1, 1])], [np.float32([1, 0, 0])])
    assert found == [[([1, 2], np.int64([1, 2]).tobytes())], [([1, 1], np.int64([0]).tobytes())]]


def test_outputs_that_are_not_numbers_are_written_as_numbers(tmp_path):
    nodes = [
        node("SequenceConstruct", ["x"], ["list"]),
        node("Cast", ["x"], ["text"], to=onnx.TensorProto.STRING),
        node("Neg", ["x"], ["y"]),
    ]
    outputs = [onnx.helper.make_tensor_sequence_value_info("list", onnx.TensorProto.FLOAT, [1])]
    outputs += [value("text", object, [1]), value("y", "float32", [1])]
    model = save(tmp_path / "m.onnx", graph(nodes, [value("x", "float32", [1])], outputs))
    others = [([1, 1], np.float32([2]).tobytes()), ([1], np.int64([zlib.crc32(b"2")]).tobytes())]
    assert once(model, [np.float32([2])]) == [[*others, ([1], np.float32([-2]).tobytes())]]
    model = save(tmp_path / "m.onnx", graph(nodes[:2], [value("x", "float32", [1])], outputs[:2]))
    assert once(model, [np.float32([2])]) == [others]


def test_outputs_that_are_random_in_shape_repeated_or_untyped(fairlap, tmp_path):
    """As in a model for speech, and in one whose inner tensors were made outputs by their names."""
    nodes = [
        node("RandomUniformLike", ["x"], ["draws"]),
        node("Round", ["draws"], ["coins"]),
        node("NonZero", ["coins"], ["heads"]),
        node("Cast", ["x"], ["whole"], to=onnx.TensorProto.INT16),
    ]
    outputs = [value("heads", "int64", [1, None]), *[onnx.ValueInfoProto(name="whole")] * 2]
    model = save(tmp_path / "m.onnx", graph(nodes, [value("x", "float32", [1000])], outputs))
    done = fairlap("run", model, "--input", "full:3", "--save-outputs", "out.npz", *QUICK)
    assert done.exit_code == 0, done.stderr
    heads, *wholes = np.load("out.npz").values()
    assert 400 < heads.size < 600 and [(each.dtype, each.sum()) for each in wholes] == [(np.int16, 3000)] * 2


def test_a_profile_that_filled_up_before_any_run_ended_is_refused(tmp_path):
    (tmp_path / "trace").write_text('[{"cat": "Node", "name": "sin_kernel_time", "ts": 1, "dur": 1}]')
    with pytest.raises(InputError, match="profiler has room for"):
        read_trace(tmp_path / "trace")


def test_profile_times_the_nodes(fairlap, tmp_path):
    case = fairlap("profile", save(tmp_path / "net.onnx", models.net()), *QUICK).case
    [dense] = [operator for operator in case["operators"] if operator["name"] == "dense"]
    assert (dense["op"], dense["backend"]) == ("Gemm", "CPUExecutionProvider")
    assert any("Conv" in operator["op"] for operator in case["operators"])
    assert 0 < sum(operator["share"] for operator in case["operators"]) <= 1


def test_a_model_that_runs_no_node_has_no_profile(fairlap, tmp_path):
    folded = graph([node("Abs", ["c"], ["y"])], [], [value("y", "float32", [2])], c=np.float32([1, 2]))
    case = fairlap("profile", save(tmp_path / "m.onnx", folded), "--html", "page.html", *QUICK).case
    assert case["status"] == "ok" and "profile" not in case


def test_outputs_that_are_not_numbers_are_not_saved(fairlap, tmp_path):
    cast = node("Cast", ["x"], ["y"], to=onnx.TensorProto.STRING)
    model = save(tmp_path / "m.onnx", graph([cast], [value("x", "float32", [2])], [value("y", object, [2])]))
    done = fairlap("run", model, "--save-outputs", "y.npy", *QUICK)
    assert done.exit_code == 2 and "no outputs that are numbers" in said(done)


CLAIMS_TWO_NODES = """
import sys, types
if sys.orig_argv[-1] == "onnx":
    from onnxruntime import InferenceSession as Session
    real = Session.get_provider_graph_assignment_info
    claimed = types.SimpleNamespace(ep_name="AzureExecutionProvider", get_nodes=lambda: [1, 2])
    Session.get_provider_graph_assignment_info = lambda self: [*real(self), claimed]
"""


def test_operators_left_to_the_cpu_are_counted(fairlap, tmp_path, monkeypatch):
    """No accelerator is at hand, so a provider that takes nothing is made to claim two nodes."""
    (tmp_path / "sitecustomize.py").write_text(CLAIMS_TWO_NODES)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    done = fairlap("run", save(tmp_path / "m.onnx", models.unary("Abs")), "--accelerator", "Azure", *QUICK)
    [message] = [each["message"] for each in done.json["warnings"] if each["code"] == "partly-accelerated"]
    chosen = {name: value for name, value in done.case["settings"].items() if name not in RUNTIME_SETUP}
    assert "left 1 of the operators" in message and chosen == {"accelerator": "azure"}


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        (lambda: models.unary("Mine", domain="mine"), [], "mine:Mine(-1) is not a registered"),
        (lambda: models.unary("Identity", dtype=object), [], "of type string"),
        (models.text, ["--input", "ones@1x3", "--input", "ones@1x5"], "a shape for each free axis"),
        (models.text, ["--input", "full:50", "--input", "ones"], "Keep them from 0 to 49"),
        (models.net, ["--accelerator", "CUDAExecutionProvider"], "has no accelerator cuda. It has: azure,"),
        (models.net, ["--accelerator", "azure"], "put no operator on the accelerator azure"),
    ],
)
def test_what_cannot_run_is_refused(fairlap, tmp_path, model, options, words):
    done = fairlap("run", save(tmp_path / "m.onnx", model()), *options, *QUICK)
    assert done.exit_code == 2 and words in said(done)
    assert "latency" not in done.stdout


def test_another_environment_needs_the_runtime_but_not_fairlap(fairlap, tmp_path, monkeypatch):
    model = save(tmp_path / "m.onnx", models.unary("Abs"))
    venv.create(tmp_path / "env", symlinks=True)
    monkeypatch.setenv("PYTHONPATH", str(Path(np.__file__).parent.parent))  # Its runtime is not the environment's.
    refused = fairlap("run", model, "--runtime", "env")
    assert refused.exit_code == 2 and "it has no onnxruntime" in said(refused)
    [packages] = tmp_path.glob("env/lib/*/site-packages")
    for name in ("numpy*", "onnxruntime*"):
        for path in Path(np.__file__).parent.parent.glob(name):
            (packages / path.name).symlink_to(path)
    (packages / "greeting.pth").write_text("import sys; print('Welcome')")
    case = fairlap("run", model, "--runtime", "env", *QUICK).case
    [installed] = packages.glob("onnxruntime-*.dist-info")
    assert case["status"] == "ok" and installed.name == f"onnxruntime-{case['runtime']['version']}.dist-info"
