import csv
import json
import shutil
from itertools import combinations
from pathlib import Path

import pytest
import traces

from fairlap.protocol import Conversation
from fairlap.record import store

QUICK = ("--threads", 1, "--time", 0.01)


@pytest.fixture(scope="module")
def models():
    return traces.models()


@pytest.fixture
def from_trace(fairlap, models):
    return lambda *options: fairlap(
        "profile", models / "attention.pte", "--etdump", models / "attention.etdump", *options
    )


def test_a_profile_is_shown_again_from_its_record_alone(fairlap, models):
    for suffix in ("pte", "etrecord"):
        shutil.copy(models / f"attention.{suffix}", f"model.{suffix}")
    outcome = fairlap("profile", "model.pte", *QUICK, "--json", "--save", "saved.fairlap")
    Path("model.pte").unlink(), Path("model.etrecord").unlink()
    assert outcome.exit_code == 0 and fairlap("report", "saved.fairlap", "--json").json == outcome.json

    case, profile = outcome.case, outcome.case["profile"]
    latency, traced, overhead = (case["metrics"][n]["value"] for n in ("latency", "traced_latency", "tracing_overhead"))
    assert overhead == traced / latency and case["traced_runs"] >= 6
    assert profile["modules"]["share"] + profile["unnamed"]["share"] + case["unattributed"]["share"] == pytest.approx(1)
    assert {module["name"] for module in profile["modules"]["children"]} == {"0", "1"}
    assert sum(profile["memory_split"].values()) == case["metrics"]["peak_memory"]["value"]
    assert profile["memory_split"]["weights"] >= 8 * 128 * 128 * 4
    assert {"decomposed-attention", "undelegated-time", "many-partitions"} <= {f["code"] for f in case["findings"]}
    [outside] = (group for group in profile["by_backend"] if group["name"] == "not delegated")
    [finding] = (each for each in case["findings"] if each["code"] == "undelegated-time")
    assert f"for {outside['share']:.1%} of the time" in finding["message"]
    assert ("calls to them" in finding["message"]) == (f"{finding['share']:.1%}" != f"{outside['share']:.1%}")
    for form in ([], ["--markdown"]):
        shown = fairlap("report", "saved.fairlap", *form).stdout
        assert all(part in shown for part in ("Tracing overhead", "unattributed", "By module", "Findings", "planned"))


@pytest.mark.parametrize(
    ("by", "wanted"),
    [
        ("operator", "float32 1×32×128, 128×128, 128 → 1×32×128"),
        ("module", "1.norm"),
        ("type", "bmm"),
        ("backend", "Xnn"),
    ],
)
def test_each_table_is_shown_whole_in_80_columns(from_trace, by, wanted):
    shown = from_trace("--by", by, "--save", "r.fairlap").stdout
    assert wanted in shown and "Findings" not in shown and max(map(len, shown.splitlines())) <= 80


def test_the_timeline_nests_and_the_csv_has_every_operator(from_trace):
    case = from_trace("--json", "--trace", "t.json", "--csv", "o.csv").case
    slices = [event for event in json.loads(Path("t.json").read_text())["traceEvents"] if event["ph"] == "X"]
    spans = [(round(event["ts"] * 1e3), round((event["ts"] + event["dur"]) * 1e3)) for event in slices]
    assert all(
        second[0] >= first[1] or first[0] <= second[0] <= second[1] <= first[1]
        for first, second in combinations(spans, 2)
    )
    assert spans[-1][1] == pytest.approx(case["profile"]["total"], abs=len(spans))
    [key] = [operator for operator in case["operators"] if operator.get("module") == "1.key"]
    assert [event["dur"] * 1e3 for event in slices if event["name"] == "1.key"] == [pytest.approx(key["time"])]
    rows = list(csv.DictReader(Path("o.csv").read_text().splitlines()))
    assert [int(row["index"]) for row in rows] == list(range(len(case["operators"])))
    row = rows[key["index"]]
    assert (row["module"], float(row["time"]), row["output_shapes"]) == ("1.key", key["time"], "[1,32,128]")


def test_names_stay_text(fairlap, models):
    shutil.copy(models / "residual.pte", "=1+\x1b[2J.pte")
    outcome = fairlap("profile", "=1+\x1b[2J.pte", "--etdump", models / "residual.etdump", "--csv", "o.csv")
    assert "\x1b" not in outcome.stdout and Path("o.csv").read_text().splitlines()[1].startswith("'=1+\\x1b[2J.pte,")


def test_no_input_is_overwritten(fairlap, models):
    shutil.copy(models / "residual.etdump", "phone.etdump")
    for options in (["--trace", "phone.etdump"], ["--csv", "same", "--trace", "same"], ["--csv", "a", "--save", "a"]):
        assert fairlap("profile", models / "residual.pte", *options).exit_code == 2
    assert Path("phone.etdump").read_bytes() == (models / "residual.etdump").read_bytes()


def test_settings_for_running_are_refused_with_a_trace(from_trace):
    outcome = from_trace("--threads", 2)
    assert outcome.exit_code == 2 and "nothing runs" in outcome.stderr


def test_a_runtime_without_the_tracer_says_how_to_get_one(fairlap, models, monkeypatch):
    greet = Conversation.greet
    monkeypatch.setattr(Conversation, "greet", lambda talk: replace_abilities(greet(talk)))

    def replace_abilities(greeting):
        greeting.abilities.remove("trace")
        return greeting

    outcome = fairlap("profile", models / "residual.pte", *QUICK, "--json", "--csv", "o.csv")
    assert outcome.exit_code == 3 and "EXECUTORCH_ENABLE_EVENT_TRACER=ON" in outcome.case["error"]
    assert "operators" not in outcome.case and not Path("o.csv").exists()


def test_compare_names_the_module_that_changed(fairlap, models):
    sides = models / "residual.pte", models / "planted-residual-fp32-2.wide.pte"
    outcome = fairlap("compare", *sides, "--operators", *QUICK, "--json", "--save", "both.fairlap")
    [changes] = outcome.json["changes"]
    assert (changes["by_module"][0]["name"], changes["by_type"][0]["name"]) == ("2.wide", "convolution")
    assert changes["by_module"][0]["low"] < changes["by_module"][0]["change"]
    assert "Change by module" in fairlap("report", "both.fairlap").stdout

    fairlap("profile", sides[0], *QUICK, "--save", "base.fairlap")
    [apart] = fairlap("compare", "base.fairlap", sides[1], "--operators", *QUICK, "--json").json["changes"]
    assert apart["by_module"][0]["name"] == "2.wide" and "low" not in apart["by_module"][0]
    untraced = store.load(Path("base.fairlap"))
    untraced.header.cases[0].trace = None
    store.save(untraced, Path("untraced.fairlap"))
    assert "holds no trace" in fairlap("compare", "untraced.fairlap", sides[1], "--operators").stderr


def test_inspect_shows_what_is_alive_at_the_peak(fairlap, models):
    memory = fairlap("inspect", models / "products.pte", "--json").json["tensor_memory"]["forward"]
    lives = {tensor["made_by"]: (tensor["first"], tensor["last"], tensor["size"]) for tensor in memory["tensors"]}
    # x @ x, its sine, x > 0, the filler, and the choice between them.
    assert lives == {
        "input": (0, 2, 256),
        "mm": (0, 1, 256),
        "sin": (1, 4, 256),
        "gt": (2, 4, 64),
        "scalar_tensor": (3, 4, 4),
        "where": (4, 4, 256),
    }
    assert (memory["alive"], memory["peak_step"]) == ([512, 768, 576, 324, 580], 1)
    assert "Alive at the peak" in fairlap("inspect", models / "attention.pte").stdout


def test_tensors_that_are_alive_together_never_share_bytes(fairlap, models, zoo):
    paths = [models / "attention.pte", models / "assorted_portable.pte", *(zoo / f"{n}.pte" for n in ("cache", "text"))]
    for path in paths:
        memory = fairlap("inspect", path, "--json").json["tensor_memory"]["forward"]
        assert sum(memory["arenas"]) / 2 < memory["peak"] <= sum(memory["arenas"])
        for one, other in combinations(memory["tensors"], 2):
            together = one["first"] <= other["last"] and other["first"] <= one["last"]
            low, high = sorted((one, other), key=lambda tensor: tensor["offset"])
            assert not together or low["offset"] + low["size"] <= high["offset"]
