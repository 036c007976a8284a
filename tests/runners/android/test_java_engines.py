"""LiteRT's and ONNX Runtime's engines on a desktop JVM, against the same runtimes' Python workers."""

import json
from dataclasses import replace
from pathlib import Path

import conv_net
import litert_models
import numpy as np
import onnx_models
import pytest
from android_tools import java_runner, probing
from conformance import Conformance, Specimen, play, prepare
from onnx_models import graph, node, value

from fairlap.errors import InputError
from fairlap.protocol import Refused
from fairlap.runtimes.target import Target
from fairlap.spec.options import Spec

pytestmark = pytest.mark.android

FOUR = np.float32([1, -2, 3, -4])
IMAGES = np.concatenate([conv_net.IMAGE, -conv_net.IMAGE])
IDS = np.int64([[3, 1, 49]])


def saved(model, folder, **options):
    if isinstance(model, litert_models.Builder):
        return model.save(folder / "ü 100%.tflite")
    return onnx_models.save(folder / "ü 100%.onnx", model, **options)


class TestLiteRt(Conformance):
    times_its_overhead = False
    models, absolute = litert_models, "ABS"

    @pytest.fixture
    def specimen(self, tmp_path):
        values = np.tile(FOUR, 1 << 14)  # With less work, a block's CPU time is that of the JVM's compiler.
        return Specimen(saved(self.models.unary(self.absolute, shape=values.shape), tmp_path), values, abs(values))

    @pytest.fixture
    def runner(self, specimen):
        return java_runner(specimen.model)


class TestOnnx(TestLiteRt):
    models, absolute = onnx_models, "Abs"


def opening(runner, folder, sample, threads=1):
    return [("setup", {**runner.setup, "threads": threads}), ("load", runner.load), *setting(folder, sample, 0)]


def setting(folder, sample, number):
    for index, values in enumerate(sample):
        (file := folder / f"in-{number}-{index}").write_bytes(values.tobytes())
        yield "input", {"index": index, "dtype": values.dtype.name, "shape": values.shape, "file": file}


def outputs_of(runner, folder, samples):
    """The shape, dtype and bytes of each output, for one sample after another in one launch on two threads."""
    commands = opening(runner, folder, [], threads=2)
    for number, sample in enumerate(samples):
        commands += [*setting(folder, sample, number), ("run", {"count": 3})]
        commands.append(("outputs", {"prefix": folder / f"out-{number}-"}))
    answers = play(runner, commands)
    assert not [answer for answer in answers if "error" in answer]
    written = enumerate(answer["outputs"] for answer in answers if "outputs" in answer)
    return [
        (each["shape"], each.get("dtype"), Path(folder, f"out-{number}-{index}").read_bytes())
        for number, outputs in written
        for index, each in enumerate(outputs)
    ]


def every_type():
    """It takes each type that Java has, and also gives two that Java would call signed."""
    dtypes = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"]
    nodes = [node("Transpose", [dtype], [f"{dtype} out"]) for dtype in dtypes]
    nodes += [node("Cast", ["uint8"], [f"uint{bits} out"], to=kind) for bits, kind in ((16, 4), (32, 12))]
    outputs = [value(each.output[0], each.output[0].split()[0], [None, None]) for each in nodes]
    model = graph(nodes, [value(dtype, dtype, [2, 3]) for dtype in dtypes], outputs)
    return model, [[np.arange(6).reshape(2, 3).astype(dtype) for dtype in dtypes]]


def nonzero():
    return graph([node("NonZero", ["x"], ["y"])], [value("x", "float32", [4])], [value("y", "int64", [1, None])])


def listed_twice():
    x, y, z = (value(name, "float32", [4]) for name in "xyz")
    return graph([node("Neg", ["x"], ["y"]), node("Abs", ["x"], ["z"])], [x], [y, y, z])


NHWC = IMAGES.transpose(0, 2, 3, 1)
# Each has a model, its samples, options, and whether its outputs are sums whose last bits depend on the version.
ALIKE = {
    "tflite with a free batch": (litert_models.net, [[NHWC], [NHWC[:1]]], {"load_mode": "read"}, True),
    "tflite with inputs in another order": (litert_models.text, [[np.int32(IDS > 1), np.int32(IDS)]], {}, False),
    "tflite by its second signature": (litert_models.signatures, [[FOUR, FOUR * 3]], {"method": "combine"}, False),
    "tflite with a variable": (litert_models.accumulator, [[FOUR], [-FOUR]], {}, False),
    "onnx with external data": (onnx_models.net, [[IMAGES], [IMAGES[:1]]], {}, True),
    "onnx of every type": (lambda: every_type()[0], every_type()[1], {}, False),
    "onnx with an output listed twice": (listed_twice, [[FOUR]], {}, False),
    "onnx with shapes from values": (nonzero, [[FOUR], [FOUR * 0]], {}, False),
}


@pytest.mark.parametrize("name", ALIKE)
def test_outputs_are_those_of_the_desktop_runtime(name, tmp_path):
    make, samples, options, rounded = ALIKE[name]
    external = {"save_as_external_data": True, "size_threshold": 0} if "external" in name else {}
    model = saved(make(), tmp_path, **external)
    desktop = prepare(Target(model, Spec(**options)))
    wanted = outputs_of(desktop.fallback or desktop, tmp_path, samples)
    found = outputs_of(java_runner(model, **options), tmp_path, samples)
    assert wanted and [each[:2] for each in found] == [each[:2] for each in wanted]
    for (*_, ours), (*_, theirs) in zip(found, wanted, strict=True):
        if rounded:
            np.testing.assert_allclose(np.frombuffer(ours, np.float32), np.frombuffer(theirs, np.float32), atol=1e-5)
        else:
            assert ours == theirs


def test_litert_outputs_can_get_their_shapes_from_values(tmp_path):
    samples = [[np.float32(signs)] for signs in ([1, -1, 1, 1, -1, 1], [-1] * 6, [1] * 6)]
    places = [np.argwhere(signs > 0) for [signs] in samples]
    found = outputs_of(java_runner(saved(litert_models.positives(), tmp_path)), tmp_path, samples)
    assert found == [(list(each.shape), None, each.tobytes()) for each in places]


def test_each_sample_starts_from_a_fresh_state(tmp_path):
    runner = java_runner(saved(litert_models.accumulator(), tmp_path))
    np.stack([FOUR, FOUR]).tofile(tmp_path / "all")
    each = {"count": 2, "file": tmp_path / "all", "prefix": tmp_path / "out"}
    play(runner, [*opening(runner, tmp_path, [FOUR]), ("each", each)])
    assert np.fromfile(tmp_path / "out0", np.float32).tolist() == [*(FOUR + 5)] * 2


def error_of(runner, commands):
    refusal = next(answer for answer in play(runner, commands) if "error" in answer)
    error = runner.explain(Refused(**refusal), "")
    assert isinstance(error, InputError)
    return str(error)


def newer_tflite(**fields):
    model = litert_models.unary("ABS")
    vars(model.model.operatorCodes[0]).update(fields)
    return model


def newer_onnx(folder, ir_version, opset):
    helper = onnx_models.onnx.helper
    sets = [helper.make_opsetid("", opset)]
    model = helper.make_model(onnx_models.unary("Abs"), ir_version=ir_version, opset_imports=sets)
    onnx_models.onnx.save(model, folder / "new.onnx")
    return folder / "new.onnx"


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda folder: saved(newer_tflite(version=40), folder), "this LiteRT: it uses version 40 of ABS"),
        (lambda folder: saved(newer_tflite(builtinCode=900), folder), "this LiteRT: it uses the operator numbered 900"),
        (lambda folder: newer_onnx(folder, 11, 17), "this ONNX Runtime: its IR version is 11"),
        (lambda folder: newer_onnx(folder, 9, 24), "this ONNX Runtime: it uses opset 24"),
    ],
)
def test_a_model_that_is_newer_than_the_library(make, words, tmp_path):
    runner = java_runner(make(tmp_path))
    assert f"the model is newer than {words}" in error_of(runner, opening(runner, tmp_path, []))


@pytest.mark.parametrize(
    ("model", "accelerator", "words"),
    [
        (litert_models.unary("NEG"), "gpu", "put no operator on the accelerator gpu"),
        (litert_models.unary("NEG"), "nnapi", "put no operator on the accelerator nnapi"),
        (litert_models.unary("NEG"), "npu", "has no accelerator npu"),
        (litert_models.unary("Mine"), None, "no kernel for Mine"),
        (litert_models.unary("CALL"), None, "no kernel for CALL"),
        (litert_models.unary("DISPATCH_OP"), None, "Interpreter on Android can't reach"),
        (onnx_models.unary("Neg"), "nnapi", "has no accelerator nnapi. It has: cpu"),
        (onnx_models.unary("Neg"), "idle", "put no operator on the accelerator idle"),
    ],
)
def test_what_would_not_run_where_it_was_asked_to(model, accelerator, words, tmp_path):
    runner = java_runner(saved(model, tmp_path), accelerator=accelerator)
    if accelerator == "idle":
        runner = replace(runner, setup={**runner.setup, "engine": "IdleOnnx"})
    assert words in error_of(runner, [*opening(runner, tmp_path, [FOUR]), ("run", {}), ("placement", {})])


@pytest.mark.parametrize(("method", "left"), [("first", None), ("second", 1), ("third", None)])
def test_an_accelerator_counts_only_in_the_measured_signature(method, left, tmp_path):
    model = litert_models.Builder()
    for name, ops in {"first": ["NEG"], "second": ["ABS", "NEG"], "third": ["NEG", "NEG", "NEG"]}.items():
        x = last = model.tensor("x", [4])
        for place, op in enumerate(ops):  # The double of the GPU takes only ABS.
            last = model.op(op, [last], model.tensor(f"y{place}", [4]))
        model.graph([x], [last], name)
    runner = java_runner(saved(model, tmp_path), accelerator="gpu", method=method)
    answer = play(runner, [*opening(runner, tmp_path, [FOUR]), ("placement", {})])[-1]
    assert (answer.get("left_to_cpu"), answer.get("error")) == (left, None if left else "AcceleratorUnused")


def test_litert_nodes_are_counted_by_graph():
    def counted(*lines):
        line = "Replacing {} out of {} node(s) with delegate (TfLiteGpuDelegateV2) node, yielding 1 partitions for {}."
        log = "\n".join(line.format(*each) for each in lines)
        return tuple(probe("delegated", log, graph="1:5", other_graph=["0:5"]).values())

    with probing() as probe:
        assert counted((5, 5, "subgraph 0 (prefill)")) == (0, 5)
        assert counted((5, 5, "subgraph 0"), (3, 5, "subgraph 1")) == (3, 5)
        assert counted((5, 5, "the whole graph"), (3, 5, "the whole graph")) == (3, 5)
        assert counted((2, 2, "subgraph 2")) == (2, 7)  # Only a loop's body, and all around it is left to the CPU.


@pytest.mark.parametrize("ids", [IDS + 999, IDS[0]])
def test_onnx_blames_the_inputs_that_it_rejects(ids, tmp_path):
    runner = java_runner(saved(onnx_models.text(), tmp_path))
    assert "Give inputs that" in error_of(runner, [*opening(runner, tmp_path, [ids, IDS]), ("run", {})])


def test_onnx_nodes_are_counted_in_a_real_profile(tmp_path):
    runner = java_runner(saved(onnx_models.text(), tmp_path))
    setup, load, *inputs = opening(runner, tmp_path, [IDS, IDS])
    trace = ("trace", {"count": 3, "file": tmp_path / "trace"})
    play(runner, [setup, ("load", {**load[1], "trace": True}), *inputs, trace])
    profile = (tmp_path / "trace").read_text()
    nodes = {event["name"] for event in json.loads(profile) if event["cat"] == "Node"}
    lines = (line.replace('"CPUEx', '"NnapiEx') if "Gather" in line else line for line in profile.splitlines())
    with probing() as probe:
        assert len(nodes) > 1 and probe("placed", profile) == {"taken": 0, "operators": len(nodes)}
        assert probe("placed", "\n".join(lines)) == {"taken": 1, "operators": len(nodes)}


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (litert_models.unary("ABS", dtype="float16"), "input 0 is .*float16.*Java has tensors of"),
        (onnx_models.unary("Abs", dtype="uint32"), "input 0 is .*uint32.*Java has tensors of"),
    ],
)
def test_a_type_that_java_lacks_is_refused(model, words, tmp_path):
    with pytest.raises(InputError, match=words):
        java_runner(saved(model, tmp_path))
