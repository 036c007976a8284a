"""`devices --check` on this machine, and its verdict on a model against itself."""

# ruff: noqa: F811
import json
import random
from functools import cache
from pathlib import Path

import pytest
from checks import STEPS, check, results, stopped_at  # noqa: F401
from scripted import MS, latency_ratio, record_of, report_of

from fairlap import check_device
from fairlap.checkup import steps
from fairlap.devices.local import Local
from fairlap.devices.lock import locked, read_note
from fairlap.platforms import Called
from fairlap.runtimes import android_build
from fairlap.runtimes.executorch.android import LIBRARY


@pytest.fixture
def scripted(monkeypatch):
    """Gives the comparisons, in turn, from pairs of scripts."""

    def use(*pairs):
        left = list(pairs)

        def measure(_spec, _device, record, _progress):
            vars(record).update(vars(record_of(dict(zip("ab", left.pop(0), strict=True)))))

        monkeypatch.setattr(steps, "measure", measure)
        return left

    return use


def noisy(seed, factor=1):
    """Each launch has a luck of its own."""
    luck = cache(lambda launch: random.Random(seed * 1000 + launch).lognormvariate(0, 0.03))
    return lambda call: factor * 3 * MS * luck(call.launch)


def test_every_step_on_this_machine(check):
    report = check()
    assert results(report)[:5] == ["pass"] * 5 and report["sqnr_db"]["float32"] > 100
    assert report["comparison"]["low"] < report["comparison"]["high"] and len(report["launch_latencies"][1]) >= 6
    assert [path.name for path in Path().iterdir()] == ["fairlap-check.json"]


def test_the_function_gives_a_result_like_the_others(fairlap, scripted, monkeypatch):
    monkeypatch.setattr(steps, "WATCH_SECONDS", 0)
    scripted((noisy(1), noisy(2)))
    result = check_device(save="report.json")
    assert result.exit_code == 0 and "finds a change of" in str(result) and "report.json" in result.to_html()
    assert result.smallest_change == steps.smallest_change(result.comparison.low, result.comparison.high)
    assert list(result.to_dataframe()["step"]) == STEPS


def test_a_change_of_the_size_that_it_gives_is_found_about_4_times_in_5():
    def is_found(seed):
        alike = latency_ratio(report_of({"a": noisy(seed), "b": noisy(seed + 1)}))
        slower = noisy(seed + 3, 1 + steps.smallest_change(alike.low, alike.high))
        return latency_ratio(report_of({"a": noisy(seed + 2), "b": slower})).verdict == "worse"

    assert 26 <= sum(map(is_found, range(0, 160, 4))) <= 37  # Of 40. A bare half-width would be found in about 20.


@pytest.mark.parametrize(("second", "result", "code"), [(MS, "pass", 0), (1.1 * MS, "fail", 1)])
def test_it_takes_two_false_verdicts_to_blame_the_device(check, scripted, second, result, code):
    left = scripted((MS, 1.1 * MS), (MS, second))
    report = check()
    assert (results(report)[-1], report["exit_code"], left) == (result, code, [])
    assert ("smallest_change" in report) == (result == "pass")


def test_a_fault_of_fairlaps_own_is_reported_with_its_place(check, monkeypatch):
    monkeypatch.setattr(Local, "watch", lambda _: int(Path.home() / "x"))
    report = check()
    assert "unexpected TypeError" in stopped_at(report, "sensors", 3)
    assert json.loads(Path("fairlap-check.json").read_text())["report"]["steps"][4]["trace"][-1].startswith("checkup/")


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        (["--check", "--device", "pi.example.com"], "is not a device"),
        (["--check", "--device", "adb", "--device", "local"], "one --device"),
        (["--check", "--clean"], "no --clean"),
        (["--check", "--save", "mine.json"], "mine.json exists and is not a report"),
        (["--time", "3"], "only with --check"),
    ],
)
def test_a_wrong_command_is_refused_before_any_step(fairlap, options, phrase):
    Path("mine.json").write_text("{}")
    outcome = fairlap("devices", *options)
    assert outcome.exit_code == 2 and phrase in outcome.stderr and "Checking" not in outcome.stderr
    assert [path.read_text() for path in Path().iterdir()] == ["{}"]


@pytest.mark.parametrize("runtime", ["/mnt/Acme Corp/heron/env", "acme/heron/env", "heron/env"])
def test_the_folders_of_a_runtime_stay_out_of_the_file(check, runtime):
    report = check("--runtime", runtime, private=("acme", "corp", "heron"))
    assert runtime in stopped_at(report, "launch", 2) and ".../env" in Path("fairlap-check.json").read_text()


def test_whoever_holds_the_device_stays_out_of_the_file(check, monkeypatch, tmp_path):
    monkeypatch.setenv("FAIRLAP_LOCK", str(tmp_path / "lock"))
    monkeypatch.setattr(Local, "holder", lambda _: read_note("fairlap-held-by-7@herons-laptop"))
    with locked(tmp_path / "lock", lambda: None):
        report = check("--timeout", 0.001, private=["herons-laptop"])
    assert "herons-laptop" in stopped_at(report, "stage", 3)


def test_mavens_log_stays_out_of_the_file(check, monkeypatch):
    log = "[ERROR] Could not transfer artifact from/to heron-mirror: Unknown host maven.heron.example"
    monkeypatch.setattr(android_build.shutil, "which", lambda name: name)
    monkeypatch.setattr(android_build, "call_here", lambda words: Called(words, 1, log, ""))
    monkeypatch.setattr(steps, "runner_for", lambda *_: android_build._fetch("a:absent:1:aar", LIBRARY))
    assert log in stopped_at(check(private=["heron"]), "launch", 3)
