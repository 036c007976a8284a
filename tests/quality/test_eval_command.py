"""`eval` and `--max-drop` on ONNX Runtime. One measurement serves the many tests that only judge it again."""

import csv
import time
import zipfile
from pathlib import Path

import numpy as np
import psutil
import pytest
from answer_models import linear, onnx, two_classifiers
from conftest import strict_json
from sklearn import metrics

import fairlap as api
from fairlap.benchmark import measuring
from fairlap.devices.local import Local
from fairlap.measure import rounds
from fairlap.quality.intervals import Flips

pytestmark = pytest.mark.onnx


@pytest.fixture(scope="module", autouse=True)
def one_round():
    """Nothing here is about speed, and each round starts ONNX Runtime again."""

    def run_one(subjects, device, record, schedule, progress):
        schedule.most_rounds, schedule.seconds = 1, 0.01
        rounds.run_rounds(subjects, device, record, schedule, progress)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(measuring, "run_rounds", run_one)
        yield


@pytest.fixture(scope="module")
def pair(tmp_path_factory, one_round):
    folder = tmp_path_factory.mktemp("pair")
    two_classifiers(folder)
    (folder / "new.onnx").rename(folder / "=new.onnx")
    files = {"data": folder / "data.npz", "save": folder / "pair.fairlap", "save_predictions": folder / "all.csv"}
    return folder, api.eval(folder / "base.onnx", folder / "=new.onnx", **files)


def checks(outcome):
    return [(check["check"], check["result"]) for check in outcome.json["gate"]]


def test_models_are_scored_timed_and_compared_pair_by_pair(pair):
    report = strict_json(pair[1].to_json())
    base, new = report["cases"]
    assert [case["metrics"]["accuracy"]["value"] for case in (base, new)] == [358 / 400, 348 / 400]
    assert {"latency", "peak_memory", "file_size", "top5_accuracy", "f1"} <= new["metrics"].keys()
    low, high = Flips(12, 2, 400).bounds()
    [found] = [each for each in report["comparisons"] if each["metric"] == "accuracy"]
    numbers = {"difference": pytest.approx(-0.025), "low": low, "high": high}
    assert found == {"metric": "accuracy", "base": "base.onnx", "new": "=new.onnx", "verdict": "worse", **numbers}
    change = new["quality"]["change"]
    assert (change["lost"], change["gained"], [each["name"] for each in change["classes"]]) == (12, 2, ["3"])
    assert [each["difference"] for each in change["changed"]] == [1] * 12 + [-1] * 2
    assert "gate" not in report and pair[1].exit_code == 0 and "outputs-differ" not in pair[1].to_json()
    for form in (str(pair[1]), pair[1].to_markdown(), pair[1].to_html()):
        assert "12 from right to wrong" in form and change["changed"][0]["name"] in form


@pytest.mark.parametrize(("free_memory", "launches"), [(10**12, 2), (10**6, 3)])
def test_a_lone_model_is_scored_in_its_pilot_if_there_is_room(pair, monkeypatch, tmp_path, free_memory, launches):
    started, states, start = [], [], Local.start

    def watched(*arguments):
        started.append(start(*arguments))
        time.sleep(0.1)  # A signal takes a moment to arrive.
        states.extend(psutil.Process(each.pid).status() for each in started[:-1] if psutil.pid_exists(each.pid))
        return started[-1]

    monkeypatch.setattr(Local, "start", watched)
    monkeypatch.setattr(Local, "free_memory", lambda self: free_memory)
    result = api.eval(pair[0] / "base.onnx", data=pair[0] / "data.npz", save=tmp_path / "record")
    assert result.cases[0].metrics["accuracy"].value == 358 / 400
    assert len(started) == launches and states == [psutil.STATUS_STOPPED] * (3 - launches)
    assert not any(psutil.pid_exists(each.pid) for each in started)


def test_predictions_have_every_sample_and_no_formula(pair):
    with (pair[0] / "all.csv").open(newline="") as stream:
        rows = list(csv.DictReader(stream))
    assert len(rows) == 400 and sum(int(row["'=new.onnx right"]) for row in rows) == 348
    assert [rows[0][name] for name in ("label", "base.onnx prediction", "'=new.onnx prediction")] == ["3", "3", "4"]
    assert [row["sample"] for row in rows[:14]] == [each.name for each in pair[1].cases[1].quality.change.changed]


@pytest.mark.parametrize(("drop", "result", "code"), [("5%", "pass", 0), ("2%", "undecided", 4), ("0.5%", "fail", 1)])
def test_a_record_is_judged_again_by_its_score_and_not_by_its_noise(fairlap, pair, drop, result, code):
    outcome = fairlap("compare", pair[0] / "pair.fairlap", "--max-drop", drop, "--json")
    assert (checks(outcome), outcome.exit_code) == ([("accuracy", result)], code)
    needed = outcome.case["quality"]["change"].get("samples_to_decide")
    assert f"About {needed:,} samples" in outcome.json["gate"][0]["reason"] if code == 4 else needed is None


@pytest.mark.parametrize("options", [["--max-drop", "5%", "--tolerance", "20"], ["--gate", "900%"]])
def test_outputs_are_still_checked_when_asked_for_or_when_no_score_is_gated(fairlap, pair, options):
    assert ("outputs", "fail") in checks(fairlap("compare", pair[0] / "pair.fairlap", *options, "--json"))


def test_separate_records_pair_up_only_on_the_same_samples(fairlap, tmp_path):
    two_classifiers(tmp_path)
    assert fairlap("eval", "base.onnx", "--data", "data.npz", "--save", "runs/base.fairlap").exit_code == 0
    later = ["compare", "runs/base.fairlap", "new.onnx", "--data", "data.npz", "--max-drop", "0.5%", "--json"]
    outcome = fairlap(*later)
    assert checks(outcome) == [("accuracy", "fail")] and outcome.case["quality"]["change"]["lost"] == 12
    outcome = fairlap(*later, "--limit", "100")
    assert checks(outcome) == [("score", "undecided")] and "scores-unpaired" in outcome.warnings

    Path("new.onnx").replace("base.onnx")
    fairlap("eval", "base.onnx", "--data", "data.npz", "--save", "runs/later.fairlap")
    [line] = api.history("runs").lines
    [step] = next(trend for trend in line.trends if trend.metric == "accuracy").steps
    assert (step.difference, step.verdict, step.changed) == (pytest.approx(-0.025), "worse", ["model"])


def test_a_suite_gates_and_budgets_scores(fairlap, tmp_path):
    Path("in").mkdir()
    two_classifiers(tmp_path / "in")
    Path("in/suite.toml").write_text(
        'data = "data.npz"\nmodels = "new.onnx"\n'
        '[[cases]]\nbaseline = "base.onnx"\nmax_drop = "5%"\nmetric = "accuracy"\n'
        '[[cases]]\nbudgets = {accuracy = "95%", f1 = "50%"}\n'
    )
    outcome = fairlap("suite", "in/suite.toml", "--json")
    assert checks(outcome) == [("accuracy", "pass"), ("accuracy", "fail"), ("f1", "pass")] and outcome.exit_code == 1


def test_a_regression_is_gated_relative_and_its_record_holds_no_label(fairlap):
    random = np.random.default_rng(0)
    x = random.normal(size=(500, 2)).astype(np.float32)
    labels = x[:, 0] + random.normal(0, 0.1, 500)
    np.savez("data.npz", x=x, label=labels)
    models = linear("base.onnx", [[1], [0]]), linear("new.onnx", [[1], [0.1]])
    outcome = fairlap("compare", *models, "--data", "data.npz", "--max-drop", "10%", "--json", "--save", "r.fairlap")
    right = metrics.mean_absolute_error(labels, x @ [1, 0.1])
    assert outcome.case["metrics"]["mean_absolute_error"]["value"] == pytest.approx(right)
    assert checks(outcome) == [("mean_absolute_error", "fail")] and "10% is allowed" in outcome.stdout
    with zipfile.ZipFile("r.fairlap") as record:
        stored = b"".join(map(record.read, record.namelist()))
    assert not any(each.tobytes() in stored for each in (labels[7], np.float32(labels[7]), x[7, 0]))


def test_nan_is_wrong_and_a_choice_of_output_is_said(fairlap):
    x = np.eye(2, dtype=np.float32)[np.arange(10) % 2]
    np.savez("data.npz", x=x, label=np.arange(10) % 2)
    outcome = fairlap("eval", linear("m.onnx", [[np.inf, 0], [0, 1]], 2), "--data", "data.npz", "--json")
    assert {"unanswered-samples", "score-assumed"} <= set(outcome.warnings)
    assert (outcome.case["metrics"]["accuracy"]["value"], "roc_auc" in outcome.case["metrics"]) == (0.5, True)


@pytest.mark.parametrize(
    ("source", "name", "value"),
    [
        ("def f(labels, outputs): return (outputs.argmax(1) == labels)[labels == 3].mean()", "custom_score", 43 / 60),
        ("def f(outputs, labels): return 1.0 * (outputs.argmax(1) != labels)", "custom_loss", 52 / 400),
    ],
)
def test_the_users_function_is_the_main_score(fairlap, tmp_path, source, name, value):
    two_classifiers(tmp_path)
    Path("own.py").write_text(source)
    case = fairlap("eval", "new.onnx", "--data", "data.npz", "--metric", "own.py:f", "--json").case
    found = case["metrics"][name]
    assert case["quality"]["score"] == name and found["value"] == pytest.approx(value)
    assert found["low"] < value < found["high"]


def test_labels_that_do_not_fit_stop_only_a_score_that_was_asked_for(fairlap):
    np.savez("data.npz", x=np.eye(2, dtype=np.float32), label=[0, 7])
    models = linear("a.onnx", np.eye(2)), linear("b.onnx", np.eye(2))
    outcome = fairlap("compare", *models, "--data", "data.npz", "--json")
    assert outcome.exit_code == 0 and "not-scored" in outcome.warnings and "quality" not in outcome.case
    assert fairlap("eval", *models, "--data", "data.npz").exit_code == 2


def test_masks_are_scored(fairlap):
    helper = onnx.helper
    ends = [[helper.make_tensor_value_info(name, 1, [1, 3, 4, 5])] for name in "xy"]
    graph = helper.make_graph([helper.make_node("Neg", ["x"], ["y"])], "graph", *ends)
    onnx.save(helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)]), "m.onnx")
    random = np.random.default_rng(0)
    x, masks = random.random((20, 3, 4, 5), np.float32), random.integers(3, size=(20, 4, 5))
    np.savez("data.npz", x=x, label=masks)
    found = fairlap("eval", "m.onnx", "--data", "data.npz", "--json").case["metrics"]["mean_iou"]
    assert found["value"] == pytest.approx(metrics.jaccard_score(masks.flat, x.argmin(1).flat, average="macro"))


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("eval base.onnx", "Give them with --data"),
        ("eval base.onnx --data bare.npz", "A score needs labels"),
        ("eval base.onnx --data data.npz --metric acuracy", "not a built-in score"),
        ("eval base.onnx --data data.npz --metric gone.py:f", "gone.py"),
        ("eval base.onnx --data data.npz --max-drop 1%", "nothing to compare with"),
        ("eval base.onnx --data data.npz --save-predictions mine.csv", "mine.csv exists"),
        ("compare base.onnx new.onnx --max-drop 1%", "no samples for --max-drop"),
        ("compare base.onnx new.onnx --data bare.npz --max-drop 1%", "A score needs labels"),
        ("run base.onnx --data data.npz --input zeros", "no use for --input"),
        ("run base.onnx --limit 5", "no samples for --limit"),
    ],
)
def test_what_cannot_be_scored_is_refused_before_measuring(fairlap, tmp_path, arguments, said):
    two_classifiers(tmp_path)
    np.savez("bare.npz", x=np.load("data.npz")["x"])
    Path("mine.csv").write_text("sample,label\n")
    outcome = fairlap(*arguments.split())
    assert outcome.exit_code == 2 and said in " ".join(outcome.stderr.split())
    assert not Path(".fairlap").exists() and Path("mine.csv").read_text() == "sample,label\n"
