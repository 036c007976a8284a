"""`--data` in the measuring commands, on ONNX Runtime."""

import zipfile
from pathlib import Path

import msgspec
import numpy as np
import pytest
from sample_kit import TEXT

from fairlap.runtimes import choose_method, runtime_for

onnx = pytest.importorskip("onnx")
pytestmark = pytest.mark.onnx
QUICK = ("--time", "0.1")


def counter(path, length):
    """Its two scores count the words "bad" and "good"."""
    helper, table = onnx.helper, np.zeros((20, 2), np.float32)
    table[3, 0] = table[2, 1] = 1
    graph = helper.make_graph(
        [
            helper.make_node("Gather", ["table", "input_ids"], ["rows"]),
            helper.make_node("Cast", ["attention_mask"], ["weights"], to=onnx.TensorProto.FLOAT),
            helper.make_node("Einsum", ["rows", "weights"], ["y"], equation="bsd,bs->bd"),
        ],
        "graph",
        [
            helper.make_tensor_value_info(n, onnx.TensorProto.INT64, [1, length])
            for n in ("attention_mask", "input_ids")
        ],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [1, 2])],
        [onnx.numpy_helper.from_array(table, "table")],
    )
    onnx.save(helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)]), path)


@pytest.fixture
def reviews(fairlap):
    counter("fixed.onnx", 4)
    counter("free.onnx", "sequence")
    Path("fixed.preprocessing.json").write_bytes(msgspec.json.encode(TEXT))
    rows = ["good zanzibar,positive", "bad,negative", "very good film film film,positive", "good,", "good,negative"]
    Path("reviews.csv").write_text("\n".join(["text,label", *rows]))


def test_a_fixed_and_a_free_model_get_the_same_samples_and_the_record_none_of_their_words(fairlap, reviews):
    done = fairlap("eval", "fixed.onnx", "free.onnx", "--data", "reviews.csv", *QUICK, "--save", "r.fairlap", "--json")
    cases = done.json["cases"]
    assert [case["metrics"]["accuracy"]["value"] for case in cases] == [0.75, 0.75]
    assert [case["inputs"]["timed"][0]["shape"] for case in cases] == [[1, 4], [1, 4]]
    assert {"samples-altered", "samples-left-out", "samples-assumed"} <= set(done.warnings)
    with zipfile.ZipFile("r.fairlap") as record:
        assert not any(b"zanzibar" in record.read(name) for name in record.namelist())


def test_compare_times_the_first_sample_and_checks_outputs_on_a_bounded_number(fairlap, reviews):
    Path("lines.txt").write_text("good film\n" + "bad\nvery good\n" * 100)
    case = fairlap("compare", "fixed.onnx", "free.onnx", "--data", "lines.txt", *QUICK, "--json").case
    assert (case["inputs"]["timed"][0]["source"], case["inputs"]["samples"]) == ("lines.txt: line 1", 64)
    assert (case["outputs"][0]["against"], case["outputs"][0]["result"]) == ("fixed.onnx", "pass")


def test_an_order_of_classes_that_was_assumed_is_warned_of(fairlap, reviews):
    Path("steps.json").write_bytes(msgspec.json.encode(msgspec.structs.replace(TEXT, class_names=None)))
    done = fairlap("eval", "free.onnx", "--data", "reviews.csv", "--preprocess", "steps.json", *QUICK, "--json")
    assert "class-order" in done.warnings


def test_a_model_without_preprocessing_says_what_to_give(fairlap, reviews):
    done = fairlap("run", "free.onnx", "--data", "reviews.csv")
    assert done.exit_code == 2 and "Give --preprocess" in done.stderr


def test_input_takes_a_file_keyed_by_the_names_that_export_saved(fairlap, zoo):
    Path("m.pte").symlink_to(zoo / "text.pte")
    shape = choose_method(Path("m.pte"), runtime_for(Path("m.pte")).describe(Path("m.pte")), None).inputs[0].shape
    np.savez("one.npz", mask=np.ones(shape, "int64"), kinds=np.zeros(shape, "int64"), ids=np.ones(shape, "int64"))
    Path("m.preprocessing.json").write_text('{"inputs": ["ids", "kinds", "mask"]}')
    timed = fairlap("run", "m.pte", "--input", "one.npz", *QUICK, "--json").case["inputs"]["timed"]
    assert [each["source"] for each in timed] == ["one.npz:ids", "one.npz:kinds", "one.npz:mask"]
