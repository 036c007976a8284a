"""Labels that could be read in more than one way, and the scores that come of them."""

import json

import numpy as np
import pytest
from answer_models import linear, onnx
from sklearn import metrics
from test_eval_command import one_round  # noqa: F401

import fairlap as api
from fairlap.errors import InputError
from fairlap.quality.tasks import Answered, Classification, Regression, Segmentation

pytestmark = pytest.mark.onnx
EYE = np.eye(2, dtype=np.float32)


def scored(task, labels, outputs):
    return task.score(task.reduce(Answered(np.arange(len(labels)), np.array(labels), [np.array(outputs)])))


@pytest.fixture
def reversed_pair(tmp_path):
    """Two models that always give the same answer, under opposite numbers."""
    for name, weights, classes in (("a", EYE, ["no", "yes"]), ("b", EYE[::-1], ["YES", "NO"])):
        linear(tmp_path / f"{name}.onnx", weights)
        (tmp_path / f"{name}.preprocessing.json").write_text(json.dumps({"class_names": classes}))
    return tmp_path / "a.onnx", tmp_path / "b.onnx"


def test_numbers_are_refused_for_models_that_order_their_classes_differently(reversed_pair):
    with pytest.raises(InputError, match="no, yes against YES, NO"):
        api.eval(*reversed_pair, data=(EYE, [0, 1]))


def test_f1_is_of_one_class_for_models_that_order_their_classes_differently(reversed_pair):
    labels, answers = np.array([0, 0, 0, 0, 1, 1]), [0, 0, 0, 1, 1, 0]
    result = api.eval(*reversed_pair, data=(EYE[answers], np.array(["no", "yes"])[labels]))
    assert [case.metrics["f1"].value for case in result.cases] == [metrics.f1_score(labels, answers)] * 2


def test_records_with_other_labels_from_one_file_are_not_paired(reversed_pair, tmp_path):
    np.savez(tmp_path / "data.npz", x=EYE, label=[0, 1], other=[1, 0])
    for label in ("label", "other"):
        api.eval(reversed_pair[0], data=tmp_path / "data.npz", label=label, save=tmp_path / f"{label}.fairlap")
    result = api.compare(tmp_path / "label.fairlap", tmp_path / "other.fairlap", max_drop="1%")
    assert result.exit_code == 4 and "scores-unpaired" in result.to_json()


def test_a_report_quotes_no_cell_of_a_column_that_was_taken_for_labels(reversed_pair, tmp_path):
    (tmp_path / "data.csv").write_text("a,b,patient\n1,0,Secret\n0,1,Private\n")
    report = api.compare(*reversed_pair, data=tmp_path / "data.csv").to_json()
    assert "2, such as at row 1, row 2" in report and "Secret" not in report


@pytest.mark.parametrize("pair", [(-1, 1), (1, 2)])
def test_two_classes_are_not_scored_as_a_regression_unasked(pair):
    with pytest.raises(InputError, match="give --metric mae"):
        scored(Regression(0), pair, [1.0, 1.0])
    assert scored(Regression(0, asked_for=True), pair, pair).scores["mean_absolute_error"].value == 0


@pytest.mark.parametrize("outputs", [[-6e-8, 0.2, 0.9], [0, 0.2, 1.0000001], [-3, -0.2, 0.2]])
def test_a_probability_that_is_rounded_past_its_range_is_no_logit(outputs):
    assert scored(Classification(0, ()), [0, 0, 1], outputs).scores["accuracy"].value == 1


def test_labels_that_count_from_one_are_noticed():
    answers = np.arange(40) % 4
    assert "100.0% are one below the label" in scored(Classification(0, ()), answers + 1, np.eye(9)[answers]).by_chance
    assert scored(Classification(0, ()), answers, np.eye(9)[answers]).by_chance is None


def test_masks_whose_every_object_would_be_left_out_are_refused():
    masks = np.tile(np.array([[0, 255], [0, 0]]), (4, 1, 1))
    with pytest.raises(InputError, match="255"):
        scored(Segmentation(0, ()), masks, masks * 0.0)


def test_samples_reach_their_inputs_whatever_the_order_of_the_names(tmp_path):
    helper = onnx.helper
    *inputs, output = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 2]) for name in "bac")
    graph = helper.make_graph([helper.make_node("Sub", ["b", "a"], ["c"])], "graph", inputs, [output])
    onnx.save(helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)]), tmp_path / "m.onnx")
    [case] = api.eval(tmp_path / "m.onnx", data={"b": EYE, "a": 0 * EYE, "label": [0, 1]}).cases
    assert case.metrics["accuracy"].value == 1
