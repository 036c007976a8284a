"""Files that go with a model: its samples, its expected outputs and those that it names itself."""

import hashlib
from pathlib import Path

import numpy as np
import onnx_models
import pytest
from onnx_models import graph, node, onnx, save, value

from fairlap.errors import InputError
from fairlap.runtimes.onnx import describe, prepare, weight_files
from fairlap.runtimes.target import Target

pytestmark = pytest.mark.onnx
QUICK = ("--time", "0.01", "--threads", "1", "--json")


def messages(outcome, code):
    return [each["message"] for each in outcome.json["warnings"] if each["code"] == code]


def folder(name, *files):
    for file in files:
        Path(name, file).parent.mkdir(parents=True, exist_ok=True)
        with Path(name, file).open("wb") as stream:
            np.save(stream, np.ones(4, np.float32))
    return name


@pytest.fixture
def model(fairlap):
    return save("m.onnx", onnx_models.unary("Abs"))


def test_what_a_folder_holds_besides_is_counted_and_named(fairlap, model):
    inputs = folder("in", "1.npy", "2.npy", "cats/3.npy", "4.png", ".DS_Store")
    right = folder("right", "1.npy", "2.npy", *(f"{number}.txt" for number in range(8)))
    outcome = fairlap("compare", model, model, "--input", inputs, "--expect", right, *QUICK)
    first, second = messages(outcome, "samples-skipped")
    assert "in, 1 subfolder and 1 other file (4.png, cats/)" in first
    assert "right, 8 other files (0.txt, 1.txt, 2.txt, 3.txt, 4.txt and 3 more)" in second
    assert outcome.case["inputs"]["samples"] == 2


@pytest.mark.parametrize(
    ("op", "second", "uneven"), [("Abs", [2, 0], False), ("Abs", [1, 1, 1], True), ("Unique", [2, 0], True)]
)
def test_timing_one_of_unlike_samples_is_said(fairlap, op, second, uneven):
    Path("in").mkdir()
    np.save("in/1.npy", np.float32([1, 1]))
    np.save("in/2.npy", np.float32(second))
    outcome = fairlap("run", save("m.onnx", onnx_models.unary(op, shape=[None])), "--input", "in", *QUICK)
    assert outcome.exit_code == 0 and ("samples-uneven" in outcome.warnings) == uneven


def test_a_suite_names_them_too(fairlap, model):
    folder("in", "1.npy", "cats/3.npy")
    Path("s.toml").write_text('[[cases]]\nmodels = "m.onnx"\ninputs = "in"\ntime = 0.01\nthreads = 1')
    assert "cats/" in messages(fairlap("suite", "s.toml", "--json"), "samples-skipped")[0]


def test_a_folder_with_no_samples_says_what_it_holds(fairlap, model):
    outcome = fairlap("run", model, "--input", folder("values", "cats/1.npy"), *QUICK)
    assert outcome.exit_code == 2 and "only 1 subfolder (cats/)" in outcome.stderr


@pytest.mark.parametrize(
    ("inputs", "right", "pair"),
    [
        ("a b", "a b", None),
        ("x_1 x_2", "y01 y02", None),
        ("cat_in dog_in", "out-cat out-dog", None),
        ("image", "label", None),
        ("a b", "b c", "in/a.npy was paired with right/b.npy"),
        ("x_1 x_2", "y_1 y_3", "in/x_2.npy was paired with right/y_3.npy"),
    ],
)
def test_samples_whose_names_do_not_correspond(fairlap, model, inputs, right, pair):
    for name, stems in (("in", inputs), ("right", right)):
        folder(name, *(f"{stem}.npy" for stem in stems.split()))
    outcome = fairlap("run", model, "--input", "in", "--expect", "right", *QUICK)
    assert [text.partition(",")[0] for text in messages(outcome, "samples-unmatched")] == ([pair] if pair else [])
    assert "samples-skipped" not in outcome.warnings


@pytest.mark.parametrize(("label", "result"), [("2", "pass"), ("label.npy", "pass"), ("zeros", "fail")])
def test_one_expect_for_each_tensor_output(fairlap, label, result):
    nodes = [node("SequenceConstruct", ["x"], ["list"]), node("ArgMax", ["x"], ["label"], axis=1, keepdims=0)]
    outputs = [onnx.helper.make_tensor_sequence_value_info("list", onnx.TensorProto.FLOAT, [1, 3])]
    model = save("m.onnx", graph(nodes, [value("x", "float32", [1, 3])], [*outputs, value("label", "int64", [1])]))
    np.save("label.npy", np.int64([2]))
    arguments = "run", model, "--input", "range:0", "--expect", label, *QUICK
    assert [output.get("result") for output in fairlap(*arguments).case["outputs"]] == [None, result]
    outcome = fairlap(*arguments, "--expect", "zeros")
    assert outcome.exit_code == 2 and "1 tensor output (int64[1])" in outcome.stderr


@pytest.mark.parametrize("command", ["run", "profile"])
def test_whole_numbers_of_the_other_width_are_converted_if_they_fit(fairlap, command):
    model = save("m.onnx", onnx_models.unary("Neg", "int32", [2]))
    np.save("ids.npy", np.int64([3, 4]))
    np.save("right.npy", np.int32([-3, -4]))
    np.save("large.npy", np.int64([3, 2**40]))
    assert fairlap(command, model, "--input", "ids.npy", "--expect", "right.npy", *QUICK).case["outputs"][0][
        "identical"
    ]
    outcome = fairlap(command, model, "--input", "large.npy", *QUICK)
    assert outcome.exit_code == 2 and "int32 can't hold" in outcome.stderr


def compiled(path, file, embed_mode=0):
    part = node("EPContext", ["x"], ["y"], domain="com.microsoft", embed_mode=embed_mode, ep_cache_context=file)
    return save(path, graph([part], [value("x", "float32", [4])], [value("y", "float32", [4])]))


def test_a_compiled_part_is_hashed_and_staged(tmp_path):
    model = compiled(tmp_path / "m.onnx", "part.bin")
    with pytest.raises(InputError, match=r"a compiled part in part\.bin, which is not beside it"):
        weight_files(model)
    (tmp_path / "part.bin").write_bytes(b"compiled")
    runner = prepare(Target(model), describe(model).methods[0])
    assert [file.sha256 for file in runner.files] == [hashlib.sha256(b"compiled").hexdigest()]
    assert runner.load["model"].beside == (tmp_path / "part.bin",)
    assert weight_files(compiled(model, "part.bin", embed_mode=1)) == []
    with pytest.raises(InputError, match="outside its folder"):
        weight_files(compiled(model, "../part.bin"))


def test_external_data_is_found_wherever_a_tensor_can_stand(tmp_path):
    def outside(name):
        tensor = onnx.TensorProto(name=name, data_type=1, dims=[1], data_location=onnx.TensorProto.EXTERNAL)
        tensor.external_data.add(key="location", value=name)
        (tmp_path / name).write_bytes(bytes(4))
        return tensor

    def sparse(name):
        return onnx.SparseTensorProto(values=outside(f"{name} values"), indices=outside(f"{name} indices"))

    nested = graph([node("Constant", [], ["c"], value=outside("nested constant"))], [], [])
    nested.initializer.append(outside("nested"))
    main = onnx_models.unary("Mine", g=nested, many=[outside("list")], one=sparse("one"), some=[sparse("some")])
    main.sparse_initializer.append(sparse("initializer"))
    model, body = onnx.helper.make_model(main), [node("Constant", [], ["b"], value=outside("function"))]
    default = onnx.helper.make_attribute("default", outside("default"))
    model.functions.append(onnx.helper.make_function("mine", "F", [], ["b"], body, [], attribute_protos=[default]))
    written = set(tmp_path.iterdir())
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    assert set(weight_files(tmp_path / "m.onnx")) == written and len(written) == 11


@pytest.mark.parametrize("declared", [[1, 5], [6]])
def test_an_output_need_not_have_the_shape_that_the_file_declares(fairlap, declared):
    inputs = [value("x", "float32", [1]), value("shape", "int64", ["rank"])]
    model = save("m.onnx", graph([node("Expand", ["x", "shape"], ["y"])], inputs, [value("y", "float32", declared)]))
    done = fairlap("run", model, "--input", "full:7", "--input", "values:2,3@2", "--save-outputs", "y.npy", *QUICK)
    assert done.exit_code == 0, done.stderr
    assert np.load("y.npy").tolist() == [[7, 7, 7]] * 2
