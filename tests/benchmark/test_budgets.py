"""`--budget` on the measuring commands, with a real runner."""

from pathlib import Path

import numpy as np
import pytest

import fairlap as package

MODEL = Path(__file__).parents[2] / "examples" / "convnet.pte"
QUICK = ("--threads", 1, "--time", 0.1)


def checks(outcome):
    return {check["check"]: check["result"] for check in outcome.json["gate"]}


def test_a_rate_that_does_not_hold_fails_its_budget_and_the_record_keeps_that(fairlap):
    budgets = ("--budget", "late_share=1%", "--budget", " file_size = 1 MB")
    outcome = fairlap("run", MODEL, "--rate", "1e6", *budgets, *QUICK, "--save", "a.fairlap", "--json")
    assert outcome.exit_code == 1 and checks(outcome) == {"late_share": "fail", "file_size": "pass"}
    assert checks(fairlap("report", "a.fairlap", "--json")) == checks(outcome)
    assert "no use for --budget" in fairlap("compare", "a.fairlap", MODEL, *budgets).stderr


def test_a_saved_comparison_keeps_its_budget_under_another_gate(fairlap):
    assert fairlap("compare", MODEL, MODEL, "--budget", "file_size=1kB", *QUICK, "--save", "a.fairlap").exit_code == 1
    again = fairlap("compare", "a.fairlap", "--gate", "1000000%", "--json")
    assert again.exit_code == 1 and checks(again)["file_size"] == "fail" and "latency" in checks(again)


def test_a_budget_on_what_was_not_measured_is_undecided(fairlap):
    outcome = fairlap("run", MODEL, "--budget", "late_share=1%", *QUICK, "--json")
    assert outcome.exit_code == 4 and checks(outcome) == {"late_share": "undecided"}


def test_python_takes_a_dict_and_every_count_of_a_sweep_is_held_to_it(fairlap):
    result = package.run(MODEL, threads=[1, 2], time=0.1, budgets={"file_size": "1 kB"})
    assert [(check.new, check.result) for check in result.gate] == [(case.label, "fail") for case in result.cases]


def test_a_model_with_wrong_outputs_does_not_pass_on_its_budget(fairlap):
    given = ("run", MODEL, "--input", "ones", "--budget", "file_size=1MB", *QUICK, "--json")
    assert checks(fairlap(*given, "--save-outputs", "right.npy")) == {"file_size": "pass"}
    np.save("wrong.npy", -np.load("right.npy"))
    outcome = fairlap(*given, "--expect", "wrong.npy")
    assert outcome.exit_code == 1 and checks(outcome) == {"file_size": "pass", "outputs": "fail"}


def test_a_second_budget_on_one_metric_does_not_replace_the_first(fairlap):
    outcome = fairlap("run", MODEL, "--budget", "latency=1ns", "--budget", "latency=1s")
    assert outcome.exit_code == 2 and "latency has several budgets" in outcome.stderr


@pytest.mark.parametrize(
    ("budget", "said"),
    [("30ms", "latency=30ms"), ("latency=30", 'such as "30 ms"'), ("memory=1MB", "The nearest is peak_memory")],
)
def test_a_misspelt_budget_is_refused_before_measuring(fairlap, budget, said):
    outcome = fairlap("run", MODEL, "--budget", budget)
    assert outcome.exit_code == 2 and said in outcome.stderr and not Path(".fairlap").exists()


@pytest.mark.parametrize("command", ["run", "profile", "inspect", "llm"])
def test_a_name_on_the_hub_is_told_to_export_first(fairlap, command):
    outcome = fairlap(command, "openai/whisper-tiny")
    assert outcome.exit_code == 2 and "`fairlap export openai/whisper-tiny -o models`" in outcome.stderr
