"""`--rate` with a real runner, in each command that takes it."""

from pathlib import Path

import pytest

MODEL = Path(__file__).parents[2] / "examples" / "convnet.pte"
QUICK = ("--threads", 1, "--time", 0.3)


def test_a_sweep_names_the_highest_rate_that_holds_and_a_model_beside_it_is_paced_alike(fairlap):
    """No machine runs the model in a microsecond. Whether the lower rate holds is up to this one's load."""
    sweep = fairlap("run", MODEL, "--rate", "1e6,50", *QUICK, "--sustain", "--save", "a.fairlap", "--json")
    slow, fast = sweep.json["cases"]
    assert sweep.exit_code == 0 and [slow["settings"]["rate"], fast["settings"]["rate"]] == [50, 10**6]
    assert [slow["label"], fast["pacing"]["sweep"]] == ["convnet.pte, 50 Hz", "convnet.pte"]
    assert fast["metrics"]["late_share"]["value"] == 1 and fast["metrics"]["achieved_rate"]["value"] < 10**5
    assert fast["pacing"].get("highest_rate") == (50 if slow["pacing"]["holds"] else None)
    assert slow["metrics"]["response_time"]["value"] > slow["metrics"]["latency"]["value"] and slow["sustained"]
    assert slow["metrics"]["cpu_time"]["value"] > 0 and slow["outputs"]

    text = " ".join(fairlap("report", "a.fairlap", "--html", "page.html").stdout.split())
    assert ("convnet.pte holds is 50 Hz." if slow["pacing"]["holds"] else "holds none of the rates.") in text
    assert "deadline 20.0 ms" in Path("page.html").read_text("utf-8")

    Path("old.pte").write_bytes(MODEL.read_bytes() + bytes(16))
    beside = fairlap("compare", "old.pte", "a.fairlap", MODEL, *QUICK, "--json").json
    cases = {case["label"]: (case["pacing"]["sweep"], case["settings"]["rate"]) for case in beside["cases"]}
    late = [each for each in beside["comparisons"] if each["metric"] == "late_share"]
    assert [(cases[each["base"]], cases[each["new"]][1]) for each in late] == [
        (("old.pte", rate), rate) for rate in (50, 10**6)
    ]


def test_each_of_two_saved_sweeps_of_one_name_has_its_own_highest_rate(fairlap):
    for name in ("a.fairlap", "b.fairlap"):
        fairlap("run", MODEL, "--rate", "5e5,1e6", "--threads", 1, "--time", 0.01, "--save", name)
    text = " ".join(fairlap("compare", "a.fairlap", "b.fairlap").stdout.split())
    assert "convnet.pte holds none of the rates. convnet.pte #2 holds none of the rates." in text


def test_history_keeps_a_paced_run_apart_from_a_hot_loop(fairlap):
    fairlap("run", MODEL, *QUICK)
    fairlap("run", MODEL, *QUICK, "--rate", 200)
    lines = fairlap("history", "--json").json["lines"]
    found = {line.get("settings", {}).get("rate"): [trend["metric"] for trend in line["trends"]] for line in lines}
    assert "late_share" in found[200] and "late_share" not in found[None]


def test_a_suite_has_a_case_for_each_rate_and_budgets_on_tails(fairlap):
    Path("model.pte").symlink_to(MODEL)
    Path("suite.toml").write_text(
        'models = ["model.pte"]\nthreads = 1\ntime = 0.3\nrate = [200, 1e6]\n'
        'budgets = {late_share = "50%", latency_p90 = "10 s"}\n'
    )
    report = fairlap("suite", "suite.toml", "--json").json
    slow, fast = (outcome["label"] for outcome in report["outcomes"])
    assert ", 200 Hz" in slow and ", 1000000 Hz" in fast
    results = {check["check"]: check["result"] for check in report["gate"] if check["new"] == fast}
    assert results["late_share"] == "fail" and results["latency_p90"] != "fail"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("run", MODEL, "--rate", 0), "positive"),
        (("run", MODEL, "--rate", "30,fast"), "positive"),
        (("run", MODEL, "--rate", "15,30", "--save-outputs", "out.npy"), "--save-outputs"),
        (("profile", MODEL, "--rate", 30), "--rate"),
        (("compare", MODEL, MODEL, "--operators", "--rate", 30), "--rate"),
    ],
)
def test_what_cannot_be_paced_is_refused(fairlap, arguments, words):
    outcome = fairlap(*arguments)
    assert outcome.exit_code == 2 and words in outcome.stderr
