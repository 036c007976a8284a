"""Generated inputs fit together, and a report says first when they decide the work."""

from pathlib import Path

import litert_models
import numpy as np
import onnx_models
import pytest
from conftest import exported
from hypothesis import given
from hypothesis import strategies as st
from onnx_models import graph, node, onnx, save, value

from fairlap.catalog.index import CATALOG
from fairlap.errors import InputError
from fairlap.inspecting.models import inspect
from fairlap.measure.inputs.generators import generate
from fairlap.measure.inputs.notation import resolve
from fairlap.measure.inputs.pairing import shared_generators
from fairlap.record.model import Slot
from fairlap.runtimes.axes import resized

pytestmark = [pytest.mark.litert, pytest.mark.onnx]
QUICK = ("--time", "0.01", "--threads", "1")
NOTICE = "made-up-work"
INT64 = onnx.TensorProto.INT64


@pytest.fixture(scope="session")
def ptes():
    return exported(Path(__file__).with_name("valued_nets.py"))


def method(path):
    return inspect(path).methods[0]


def defaults(path):
    """Each input's generator, with a mark where its values decide the work."""
    found = method(path)
    specs = shared_generators(found, ())
    return [spec + ("!" if slot.decides_work else "") for spec, slot in zip(specs, found.inputs, strict=True)]


def fed(outcome):
    return [(each["source"], each["shape"]) for each in outcome.case["inputs"]["timed"]]


def message(outcome, code):
    [found] = [each["message"] for each in outcome.json["warnings"] if each["code"] == code]
    return found


def listener(path, seed=0, names=("speech", "speech_lengths"), dims=("batch", "frames", 40), perm=(1, 0, 2)):
    random = np.random.default_rng(seed)
    weights = {name: random.normal(0, 0.2, (1, 32, size)).astype(np.float32) for name, size in (("w", 40), ("r", 8))}
    nodes = [
        node("Transpose", [names[0]], ["steps"], perm=perm),
        node("Cast", [names[1]], ["counts"], to=onnx.TensorProto.INT32),
        node("LSTM", ["steps", "w", "r", "", "counts"], ["y"], hidden_size=8),
    ]
    inputs = [value(names[0], "float32", dims), value(names[1], "int64", dims[:1])]
    return save(path, graph(nodes, inputs, [value("y", "float32", None)], **weights))


def unused(path, **inputs):
    """A model that tells nothing of its inputs but their names, dtypes and shapes."""
    ports = [value(name, *kind) for name, kind in inputs.items()]
    return save(path, graph([node("Identity", [ports[0].name], ["y"])], ports, [value("y", "float32", None)]))


def test_a_length_fits_its_axis_so_a_broken_model_fails_the_gate(fairlap):
    outcome = fairlap("compare", listener("a.onnx"), listener("b.onnx", seed=1), "--gate", "500%", "--json", *QUICK)
    assert fed(outcome) == [("normal", [1, 128, 40]), ("full:128", [1])]
    assert outcome.exit_code == 1 and outcome.case["outputs"][0]["result"] == "fail"
    assert outcome.warnings[0] == NOTICE and "speech_lengths (full:128)" in message(outcome, NOTICE)


@pytest.mark.parametrize("dims", [("batch", "frames", 40), (None, None, 40), ("None", "None", 40)])
@pytest.mark.parametrize("spec", ["normal@2x300x40", "x.npy"])
def test_a_length_that_is_left_out_follows_the_audio(fairlap, dims, spec):
    np.save("x.npy", np.ones((2, 300, 40), np.float32))
    model = listener("a.onnx", names="xn", dims=dims)
    outcome = fairlap("run", model, "--input", spec, "--save-outputs", "y.npy", "--json", *QUICK)
    assert fed(outcome) == [(spec, [2, 300, 40]), ("full:300", [2])]
    assert np.load("y.npy")[-1].all() and "assumed-sizes" not in outcome.warnings


def test_audio_of_the_wrong_shape_is_refused_for_its_shape(fairlap):
    np.save("x.npy", np.ones(5, np.float32))
    outcome = fairlap("run", listener("a.onnx"), "--input", "x.npy", *QUICK)
    assert outcome.exit_code == 2 and "the shape differs" in outcome.stderr


@pytest.mark.parametrize(("length", "noticed"), [("n.npy", False), ("full:9", False), ("zeros", True)])
def test_values_that_the_user_chose_get_no_notice(fairlap, length, noticed):
    np.save("n.npy", np.int64([9]))
    outcome = fairlap("run", listener("a.onnx"), "--input", "normal@1x9x40", "--input", length, "--json", *QUICK)
    assert (NOTICE in outcome.warnings) == noticed


def test_a_length_takes_the_size_that_another_side_fixes(tmp_path):
    free, fixed = listener(tmp_path / "a"), listener(tmp_path / "b", dims=(1, 50, 40))
    assert shared_generators(method(free), [method(fixed)]) == ["normal@1x50x40", "full:50"]


def test_a_nameless_side_learns_from_a_named_one(tmp_path):
    nameless = unused(tmp_path / "a", a=("float32", [1, 50, 40]), b=("int64", [1]))
    named = unused(tmp_path / "b", x_lens=("int64", [1]), x=("float32", [1, 50, 40]))
    assert shared_generators(method(nameless), [method(named)]) == ["normal", "full:50"]


def test_the_graph_tells_which_fixed_axis_is_time(tmp_path):
    assert defaults(listener(tmp_path / "m", names="ab", dims=(1, 40, 20), perm=(2, 0, 1))) == ["normal", "full:20!"]


def test_a_saved_record_lends_its_inputs(fairlap):
    model = listener("a.onnx")
    saved = fairlap("run", model, "--input", "normal@1x30x40", "--save", "old", "--json", *QUICK)
    outcome = fairlap("compare", "old", model, "--json", *QUICK)
    assert outcome.case["inputs"]["sha256"] == saved.case["inputs"]["sha256"] and NOTICE in outcome.warnings


@pytest.mark.parametrize("command", ["run", "compare", "profile", "suite"])
def test_every_form_leads_with_the_notice(fairlap, command):
    listener("a.onnx"), listener("b.onnx", seed=1)
    Path("s.toml").write_text(
        '[[cases]]\nmodels = "b.onnx"\nbaseline = "a.onnx"\ntime = 0.01\nthreads = 1\ngate = "9%"'
    )
    arguments = {"compare": ["a.onnx", "b.onnx", "--gate", "9%", *QUICK], "suite": ["s.toml"]}
    arguments = arguments.get(command, ["a.onnx", *QUICK])
    title = CATALOG[NOTICE].title
    _heading, first, *_ = fairlap(command, *arguments, "--html", "page.html").stdout.split("\n\n")
    assert first.startswith(f"Warning ({NOTICE})")
    page = Path("page.html").read_text()
    assert page.index(f">{title}</a>") < page.index("<h1>")
    assert fairlap(command, *arguments, "--markdown").stdout.startswith(f"> ⚠️ Warning ({NOTICE})")
    warnings = fairlap(command, *arguments, "--json").warnings
    assert warnings[0] == NOTICE and warnings.count(NOTICE) == 1


@pytest.mark.parametrize("model", [onnx_models.net, onnx_models.text])
def test_ordinary_models_get_no_notice(fairlap, model):
    outcome = fairlap("run", save("m.onnx", model()), "--json", *QUICK)
    assert NOTICE not in outcome.warnings and ("assumed-sizes" in outcome.warnings) == (model is onnx_models.text)


@pytest.mark.parametrize(
    ("inputs", "specs"),
    [
        (
            {"input": ("int64", ["b", "phonemes"]), "input_lengths": ("int64", ["b"]), "scales": ("float32", [3]),
             "sid": ("int64", ["b"])},
            ["ones", "full:128", "values:0.667,1,0.8", "zeros"],
        ),
        ({"audio_signal": ("float32", ["b", 80, "d"]), "length": ("int64", ["b"])}, ["normal", "full:128"]),
        ({"mel": ("float32", [1, 80, 300]), "melLength": ("int32", [])}, ["normal", "full:300"]),
        (
            {"text": ("int64", [1, 9]), "wav": ("float32", [1, "n"]), "wav_len": ("int64", [1]),
             "text_len": ("int64", [1]), "sr": ("int64", [])},
            ["ones", "normal", "full:16000", "full:9", "full:16000"],
        ),
        (
            {"x": ("float32", [1, 9]), "speed": ("float32", [1]), "length_scale": ("float32", []),
             "max_length": ("int32", [1]), "past_length": ("int64", [1]), "use_cache_branch": ("bool", [1])},
            ["normal", "ones", "ones", "full:16", "zeros", "zeros"],
        ),
        (
            {"x": ("float32", [1, 9, 4]), "mask": ("float32", [1, 9]), "key_padding_mask": ("bool", [1, 9]),
             "position_ids": ("int64", [1, 9])},
            ["normal", "ones", "zeros", "range:0"],
        ),
        ({"images": ("float32", [1, 3, 48, 64]), "orig_target_sizes": ("int64", [1, 2])}, ["normal", "values:48,64"]),
    ],
)  # fmt: skip
def test_names_tell_which_values_suit(tmp_path, inputs, specs):
    model = unused(tmp_path / "m", **inputs)
    assert defaults(model) == specs and all(resolve(specs, method(model).inputs, "input"))


def through(path, nodes, functions=(), second=("int64", []), **constants):
    inputs = [value("x", "float32", [1, "d", 4]), value("k", *second)]
    model = onnx.helper.make_model(graph(nodes, inputs, [value("y", "float32", None)], **constants))
    model.functions.extend(functions)
    onnx.save(model, path)
    return path


def loop(trips, goes_on):
    ports = [value("i", "int64", []), value("on", "bool", []), value("a", "float32", None)]
    outputs = [value("more", "bool", []), value("b", "float32", None)]
    return node("Loop", [trips, "", "x"], ["y"], body=graph([node("Neg", ["a"], ["b"]), goes_on], ports, outputs))


@pytest.mark.parametrize(
    ("nodes", "specs"),
    [
        ([node("NonZero", ["x"], ["y"])], ["normal!", "zeros"]),
        ([node("Shape", ["x"], ["s"]), node("Expand", ["k", "s"], ["y"])], ["normal", "zeros"]),
        ([node("Slice", ["x", "c", "k", "c"], ["y"])], ["normal", "full:128!"]),
        ([node("Slice", ["x", "k", "c", "c"], ["y"])], ["normal", "zeros!"]),
        ([node("Tile", ["x", "k"], ["y"])], ["normal", "ones!"]),
        ([node("Range", ["c", "c", "c"], ["r"]), node("Less", ["r", "k"], ["y"])], ["normal", "full:128"]),
        ([node("Greater", ["k", "c"], ["y"])], ["normal", "zeros"]),
        ([loop("k", node("Identity", ["on"], ["more"]))], ["normal", "full:128!"]),
        ([loop("c", node("Identity", ["on"], ["more"]))], ["normal", "zeros"]),
        ([loop("c", node("Less", ["b", "c"], ["more"]))], ["normal!", "zeros"]),
    ],
)
def test_an_onnx_graph_tells_what_a_nameless_input_is(tmp_path, nodes, specs):
    assert defaults(through(tmp_path / "m", nodes, c=np.int64(1))) == specs


def test_a_nameless_speed_is_never_negative(tmp_path):
    nodes = [node("Cast", ["k"], ["n"], to=INT64), node("Tile", ["x", "n"], ["y"])]
    assert defaults(through(tmp_path / "m", nodes, second=("float32", [3]))) == ["normal", "ones!"]


@pytest.mark.parametrize(("sized", "specs"), [("s", ["normal", "zeros"]), ("k", ["normal", "ones!"])])
def test_each_call_of_a_function_is_followed_apart(tmp_path, sized, specs):
    same = onnx.helper.make_function("mine", "Same", ["a"], ["b"], [node("Identity", ["a"], ["b"])], [])
    nodes = [node("Shape", ["x"], ["s"]), node("Same", ["x"], ["data"], domain="mine")]
    nodes += [node("Same", [sized], ["size"], domain="mine"), node("Reshape", ["data", "size"], ["y"])]
    assert defaults(through(tmp_path / "m", nodes, [same])) == specs


def test_a_branch_decides_the_work(tmp_path):
    assert defaults(save(tmp_path / "m", onnx_models.branching(2))) == ["normal", "ones!"]


def cut():
    b = litert_models.Builder()
    x, n = b.tensor("args_0", [1, -1, 4]), b.tensor("args_1", [1], "int32")
    one, four = b.constant(np.int32([1])), b.constant(np.int32([4]))
    size = b.op("CONCATENATION", [one, n, four], b.tensor("size", [3], "int32"), "ConcatenationOptions")
    return b.graph([x, n], [b.op("SLICE", [x, b.constant(np.int32([0, 0, 0])), size], b.tensor("y", [1, -1, 4]))])


def test_a_litert_length(fairlap, tmp_path):
    outcome = fairlap("run", cut().save(tmp_path / "m.tflite"), "--input", "normal@1x70x4", "--json", *QUICK)
    assert outcome.case["outputs"][0]["shape"] == [1, 70, 4] and "args_1 (full:70)" in message(outcome, NOTICE)


@pytest.mark.parametrize(
    ("model", "specs"),
    [
        (litert_models.loop, ["ones!"]),
        (litert_models.positives, ["normal!"]),
        (litert_models.net, ["normal"]),
        (litert_models.text, ["ones", "integers:0,50"]),
        (litert_models.accumulator, ["normal"]),
    ],
)
def test_which_litert_inputs_decide_the_work(tmp_path, model, specs):
    assert defaults(model().save(tmp_path / "m")) == specs


@pytest.mark.parametrize(
    ("name", "specs"),
    [
        ("masked", ["normal", "full:50"]),
        ("cut", ["normal", "full:60!"]),
        ("branch", ["normal!", "normal"]),
        ("positives", ["normal!"]),
        ("cached", ["normal", "range:0"]),
        ("padded", ["normal", "zeros"]),
        ("encoder", ["integers:0,50", "ones"]),
    ],
)
def test_an_executorch_graph_tells_what_its_inputs_are(ptes, name, specs):
    assert defaults(ptes / f"{name}.pte") == specs


def test_an_executorch_length(fairlap, ptes):
    outcome = fairlap("run", ptes / "cut.pte", "--input", "normal@1x25x40", "--json", *QUICK)
    assert outcome.case["outputs"][0]["shape"] == [25, 40] and outcome.warnings[0] == NOTICE


def test_a_mask_with_bounds_takes_the_shape_of_its_tokens(fairlap, ptes):
    outcome = fairlap("run", ptes / "encoder.pte", "--input", "ones@1x5", "--input", "ones", "--json", *QUICK)
    assert fed(outcome) == [("ones@1x5", [1, 5]), ("ones", [1, 5])] and "assumed-sizes" not in outcome.warnings


def test_upper_bounds_are_an_assumption(fairlap, ptes):
    outcome = fairlap("run", ptes / "encoder.pte", "--json", *QUICK)
    assert "input 0 = [1, 32]" in message(outcome, "assumed-sizes") and NOTICE not in outcome.warnings


@pytest.mark.parametrize(
    "dims",
    [[name, 3, name, name] for name in ("None", "?", "dynamic", "-1", "unk__7", "N", "batch", "anything")]
    + [["unk__1", 3, "unk__2", "unk__3"], [1, 3, "n", "n"], ["None"] * 4, ["b", "s1", "s2", "s3"]],
)
def test_a_placeholder_does_not_shrink_the_picture(fairlap, dims):
    ports = [value("x", "float32", dims)], [value("y", "float32", None)]
    model = save("m.onnx", graph([node("Conv", ["x", "w"], ["y"])], *ports, w=np.ones((1, 3, 1, 1), np.float32)))
    assert method(Path(model)).inputs[0].shape == (1, 3, 224, 224)
    if dims[0] == "None":
        assert "x = [1, 3, 224, 224]" in message(fairlap("run", model, "--json", *QUICK), "assumed-sizes")


def test_a_name_gets_the_largest_size_that_its_places_ask_for(tmp_path):
    model = unused(tmp_path / "m", a=("float32", ["d", 4]), b=("float32", [1, 3, "d", "d"]), c=("float32", ["e", "e"]))
    assert [slot.shape for slot in method(model).inputs] == [(224, 4), (1, 3, 224, 224), (128, 128)]


@pytest.mark.parametrize(
    ("tokens", "mask", "specs", "sizes"),
    [
        (1, "past_sequence_length + 1", ["ones", "ones", "ones"], [1, 1, 0]),
        ("sequence_length", "past_sequence_length + 1", ["ones", "ones", "ones"], [1, 1, 0]),
        (1, "past_sequence_length + 1", ["ones", "ones", "ones@1x64"], [1, 65, 64]),
        (1, "past_sequence_length + 1", ["ones", "ones@1x65", "ones"], [1, 65, 64]),
        ("sequence_length", "past_sequence_length + sequence_length", ["ones", "ones", "ones@1x7"], [128, 135, 7]),
        ("sequence_length", "total_sequence_length", ["ones@1x3", "ones", "ones@1x7"], [3, 10, 7]),
    ],
)
def test_an_axis_that_is_a_sum_is_worked_out(tmp_path, tokens, mask, specs, sizes):
    dims = {"ids": tokens, "mask": mask, "past": "past_sequence_length"}
    model = unused(tmp_path / "m", **{name: ("float32", ["batch-size", dim]) for name, dim in dims.items()})
    found = resolve(specs, method(model).inputs, "input")
    assert [each.values.shape for each in found] == [(1, size) for size in sizes]


@given(st.text("ab1 0+-*/()_.", max_size=12), st.integers(0, 999))
def test_any_name_of_an_axis_gives_a_size(name, size):
    slot = Slot(shape=(5, 5), free_axes={0: "a", 1: name})
    for sizes in ({"a": size}, {name: size}):
        assert all(type(each) is int and each >= 0 for each in resized([slot], sizes)[0].shape)


def test_listed_and_counting_values():
    assert generate("values:0.5,1", "float32", (2, 2), (0, 0)).tolist() == [[0.5, 1], [0.5, 1]]
    assert generate("range:4", "int32", (1, 3), (0, 0)).tolist() == [[4, 5, 6]]
    assert generate("values:7", "int64", (), (0, 0)).tolist() == 7
    for text, words in (("values:1,2", "has 2 numbers"), ("range:126", "doesn't fit int8"), ("values:a", "generator")):
        with pytest.raises(InputError, match=words):
            generate(text, "int8", (3,), (0, 0))
