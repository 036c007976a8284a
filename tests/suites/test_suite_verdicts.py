"""A suite passes a case only on what it has checked."""

import errno
import shutil
from pathlib import Path

import pytest
from suites import results, unfinished, write_suite

from fairlap.record import store

QUICK = "time = 0.01\nthreads = 1\n"


@pytest.mark.parametrize("more", ["", 'budgets = {latency = "30 s"}'])
def test_outputs_unlike_the_baselines_fail_without_a_gate(fairlap, zoo, more):
    text = f'{QUICK}models = ["mlp.pte", "mlp_retrained.pte"]\nbaseline = "mlp.pte"\n{more}'
    suite = write_suite(text, zoo, "mlp.pte", "mlp_retrained.pte")
    outcome = fairlap("suite", suite, "--json", "--junit", "j.xml")
    assert list(results(outcome).values()) == ["pass", "fail"] and outcome.exit_code == 1
    assert 'failures="1"' in Path("j.xml").read_text()


def test_outputs_unlike_those_beside_the_model_fail(fairlap, zoo):
    suite = write_suite(f'{QUICK}models = "*.pte"', zoo, ("mlp.pte", "a.pte"), ("mlp_retrained.pte", "b.pte"))
    for name in "ab":
        shutil.copy(zoo / "mlp.in.safetensors", f"nightly/{name}.inputs.safetensors")
        shutil.copy(zoo / "mlp.out.safetensors", f"nightly/{name}.expected.safetensors")
    outcome = fairlap("suite", suite, "--json")
    assert list(results(outcome).values()) == ["pass", "fail"] and outcome.exit_code == 1


@pytest.mark.parametrize(
    ("gate", "option", "more", "result"),
    [
        ('gate = "900%"', (), "", "undecided"),
        ('gate = "900%"', (), 'budgets = {latency = "30 s"}', "undecided"),
        ('gate = "900%"', (), 'expect = "ones"', "fail"),
        ("", ("--gate", "900%"), "", "undecided"),
        ("", ("--gate", "900%"), 'budgets = {latency = "30 s"}', "pass"),
    ],
)
def test_a_gate_without_a_baseline_is_no_pass(fairlap, zoo, gate, option, more, result):
    text = f'{QUICK}{gate}\nmodels = "mlp.pte"\n[[cases]]\nbaseline = "mlp.pte"\n[[cases]]\nseed = 1\n{more}'
    outcome = fairlap("suite", write_suite(text, zoo, "mlp.pte"), *option, "--json")
    assert outcome.json["outcomes"][1]["result"] == result and (outcome.exit_code == 0 or result != "pass")


@pytest.mark.parametrize("place", ["report_suite", "render_junit", "SuiteResult.to_json"])
def test_a_suite_that_is_interrupted_in_its_report_resumes(fairlap, zoo, monkeypatch, place):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    command = "suite", write_suite(f'{QUICK}models = "mlp.pte"', zoo, "mlp.pte"), "--json", "--junit", "j.xml"
    with monkeypatch.context() as patch:
        patch.setattr(f"fairlap.suites.command.{place}", interrupt)
        assert fairlap(*command).exit_code == 130
    [resumed] = fairlap(*command).json["outcomes"]
    assert resumed["resumed"] and Path(resumed["record"]).exists() and not unfinished()


def test_a_suite_that_fills_the_disk_reports_what_it_saved_and_resumes(fairlap, zoo, monkeypatch):
    def save(record, path, real=store.save):
        if unfinished():
            raise OSError(errno.ENOSPC, "No space left on device")
        real(record, path)

    suite = write_suite(f'{QUICK}models = "*.pte"\nbaseline = "mlp.pte"', zoo, "mlp.pte", ("mlp.pte", "n.pte"))
    with monkeypatch.context() as patch:
        patch.setattr(store, "save", save)
        outcome = fairlap("suite", suite, "--json", "--junit", "j.xml")
    assert list(results(outcome).values()) == ["pass", "error"] and outcome.exit_code == 2
    assert "No space left" in Path("j.xml").read_text()
    assert [each.get("resumed") for each in fairlap("suite", suite, "--json").json["outcomes"]] == [True, None]


def test_a_case_with_nothing_to_check_is_only_measured(fairlap, zoo):
    suite = write_suite(f'{QUICK}models = "mlp.pte"', zoo, "mlp.pte")
    for form in ([], ["--markdown"]):
        outcome = fairlap("suite", suite, *form, "--junit", "j.xml", "--html", "p.html")
        assert outcome.exit_code == 0 and "1 only measured" in outcome.stdout and "pass" not in outcome.stdout
    assert "<skipped" in Path("j.xml").read_text()
