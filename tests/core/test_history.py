import json
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from scripted import MS, Script, ScriptedDevice, record_of

from fairlap.record import store
from fairlap.record.observations import Commit, Device
from fairlap.stats.steps import find_steps, noise_between


def write(latencies, label="model.pte", folder=".fairlap", **options):
    for day, ms in enumerate(latencies):
        record = record_of(
            {label: Script(ms * MS, threads=options.get("threads", 1))}, seconds=0.1, device=options.get("device")
        )
        record.header.created += timedelta(days=day)
        record.header.commit = Commit(hash=f"{day:x}" * 40)
        record.header.cases[0].files[0].sha256 = f"{ms:.0f}"
        store.save(record, Path(folder, f"{record.header.created:%S%M%H%d}.fairlap"))


@pytest.mark.parametrize("runs", [3, 5, 8, 20, 200])
def test_noise_alone_is_rarely_a_step(runs):
    noise = np.random.default_rng(runs).normal(0, 0.03, (400, runs))
    assert sum(bool(find_steps(row.tolist(), 0, 0.1)) for row in noise) <= 0.06 * 400


def test_the_noise_estimate_ignores_steps():
    logs = np.random.default_rng(0).normal(0, 0.03, 5000) + np.arange(5000) // 500
    assert noise_between(logs.tolist()).deviation == pytest.approx(0.03, rel=0.05)


@given(st.integers(0, 1000), st.integers(3, 14), st.integers(18, 37))
def test_steps_are_found_where_they_are(seed, up, down):
    logs = np.random.default_rng(seed).normal(0, 0.01, 40)
    logs[up:down] += 0.2
    steps = [(index, change) for index, change in find_steps(logs.tolist(), 0, 0.1) if abs(change) > 0.1]
    assert [index for index, _ in steps] == [up, down] and steps[0][1] == pytest.approx(0.2, abs=0.04)


def test_one_odd_run_is_no_step():
    assert not find_steps([0, 0.01, -0.01, 0, 0.5, 0.01, 0, -0.01, 0.005], 0, 0.1)


def test_a_step_names_its_commit_and_what_changed(fairlap):
    write([2.0, 2.02, 1.98, 2.01, 1.99, 3.0, 3.02, 2.97])
    (line,) = fairlap("history", "--json").json["lines"]
    latency, memory = line["trends"]
    (step,) = latency["steps"]
    assert (step["point"], step["verdict"], step["changed"], memory["steps"]) == (5, "worse", ["model"], [])
    assert step["ratio"] == pytest.approx(1.5, abs=0.02) and latency["run_noise"] < 0.03
    assert "55555555; the model changed" in fairlap("history").stdout


def test_two_runs_need_a_large_change(fairlap):
    write([2, 2.4], "small.pte")
    write([2, 4], "large.pte")
    lines = fairlap("history", "--json", "--metric", "latency").json["lines"]
    assert {line["label"]: len(line["trends"][0]["steps"]) for line in lines} == {"small.pte": 0, "large.pte": 1}


def test_unlike_devices_and_settings_never_share_a_line(fairlap):
    write([2, 2])
    write([9, 9], device=ScriptedDevice(facts=Device(name="local", cpu="Another", cpus=8, context="shell")))
    write([1, 1], threads=4)
    write([5, 5], "other/model.pte")
    shutil.copytree(".fairlap", "copies/.fairlap")
    lines = fairlap("history", ".", "--json").json["lines"]
    values = sorted([point["value"] / MS for point in line["trends"][0]["points"]] for line in lines)
    assert values == [[1, 1], [2, 2], [5, 5], [9, 9]] and len({line["label"] for line in lines}) == 4


def test_damaged_and_newer_records_are_named_and_skipped(fairlap):
    write([2, 2])
    Path(".fairlap/cut.fairlap").write_bytes(b"PK")
    newer = record_of({"model.pte": MS}, seconds=0.1)
    newer.header = replace(newer.header, format=2, created=datetime.now(UTC))
    store.save(newer, Path(".fairlap/newer.fairlap"))
    outcome = fairlap("history", "--json")
    cut, upgrade = (warning["message"] for warning in outcome.json["warnings"])
    assert outcome.exit_code == 0 and "cut.fairlap" in cut and "Upgrade" in upgrade
    assert len(outcome.json["lines"][0]["trends"][0]["points"]) == 2
    assert fairlap("report", ".fairlap", "--json").warnings == ["record-skipped"] * 2
    assert fairlap("compare", ".fairlap", ".fairlap").exit_code == 2


def test_json_for_github_action_benchmark(fairlap):
    write([2, 3])
    fairlap("history", "--benchmark-json", "out.json")
    latency, memory = json.loads(Path("out.json").read_text())
    assert (latency["value"], latency["unit"], memory["unit"]) == (3 * MS, "ns", "bytes")
    assert latency["name"].startswith("model.pte") and latency["name"] != memory["name"]


def test_with_nothing_to_show_it_says_so(fairlap):
    assert "fairlap run" in fairlap("history").stderr
    write([2])
    assert [fairlap("history", option).exit_code for option in ("--match=other", "--metric=speed")] == [2, 2]
