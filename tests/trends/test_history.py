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

from fairlap.catalog.entry import Entry, Words
from fairlap.catalog.index import CATALOG
from fairlap.record import store
from fairlap.record.observations import Commit, Device, Summary
from fairlap.trends.steps import find_steps, noise_between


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


def test_a_model_that_is_a_folder_goes_by_the_folders_name(fairlap):
    for day, (folder, ms) in enumerate([("/job/1/int4", 2), ("/job/1/fp32", 9), ("~/2/int4", 2), ("/job/2/fp32", 9)]):
        record = record_of({"model.onnx": ms * MS}, seconds=0.1)
        record.header.created += timedelta(days=day)
        [case] = record.header.cases
        files = {"model": "model.onnx", "config": "genai_config.json"}
        case.files = [replace(case.files[0], role=role, path=f"{folder}/{name}") for role, name in files.items()]
        store.save(record, Path(".fairlap", f"{day}.fairlap"))
    lines = fairlap("history", "--json").json["lines"]
    values = {line["label"]: [point["value"] / MS for point in line["trends"][0]["points"]] for line in lines}
    assert values == {"int4/model.onnx": [2, 2], "fp32/model.onnx": [9, 9]}


def test_a_step_between_files_of_one_name_says_that_the_path_changed(fairlap):
    for day, (path, ms) in enumerate([("/small/model.pte", 2), ("/large/model.pte", 9)]):
        record = record_of({"model.pte": ms * MS}, seconds=0.1)
        record.header.created += timedelta(days=day)
        record.header.cases[0].files[0].path = path
        store.save(record, Path(".fairlap", f"{day}.fairlap"))
    assert "the path changed" in " ".join(fairlap("history").stdout.split())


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


def benchmarks(fairlap, folder):
    assert fairlap("history", folder, "--benchmark-json", f"{folder}.json", "--metric", "decode_rate").exit_code == 0
    entries = json.loads(Path(f"{folder}.json").read_text())
    assert len({entry["name"] for entry in entries}) == len(entries)
    return {round(1e9 / entry["value"]): entry["name"] for entry in entries}


def import_rates(fairlap, folder, *rows):
    """Imports llama-bench's rows as one record. `flash_attn` comes after many other settings, as it does there."""
    usual = {"model_type": "tiny", "cpu_info": "One", "model_filename": "/job/1/tiny.gguf", "n_prompt": 0, "n_gen": 8}
    usual |= {"n_batch": 8, "n_ubatch": 8, "poll": 0, "type_k": "f16", "flash_attn": False}
    Path("bench.jsonl").write_text("".join(json.dumps(usual | row) + "\n" for row in rows))
    Path(folder).mkdir(exist_ok=True)
    assert fairlap("import", "bench.jsonl", "--save", f"{folder}/{rows[0]['avg_ts']}.fairlap").exit_code == 0


def test_benchmark_names_are_unique_whatever_else_the_history_holds(fairlap):
    plain, flash = {"avg_ts": 10}, {"avg_ts": 20, "flash_attn": True}
    import_rates(fairlap, "apart", plain)
    import_rates(fairlap, "apart", flash)
    import_rates(fairlap, "together", flash, plain, {"avg_ts": 30, "poll": 50})
    import_rates(fairlap, "alone", flash)
    apart, together, alone = (benchmarks(fairlap, folder) for folder in ("apart", "together", "alone"))
    assert (apart[10], apart[20]) == (together[10], together[20]) and alone[20] == apart[20]
    labels = [line["label"] for line in fairlap("history", "apart", "--json").json["lines"]]
    assert sorted(labels) == ["tiny tg8 flash_attn=0", "tiny tg8 flash_attn=1"]


def test_benchmark_names_outlast_a_ci_machine(fairlap):
    import_rates(fairlap, "ci", {"avg_ts": 10})
    name = benchmarks(fairlap, "ci")[10]
    import_rates(fairlap, "ci", {"avg_ts": 20, "cpu_info": "Another", "model_filename": "/job/2/tiny.gguf"})
    assert benchmarks(fairlap, "ci") == {20: name}
    import_rates(fairlap, "both", {"avg_ts": 10}, {"avg_ts": 20, "cpu_info": "Another"})
    assert benchmarks(fairlap, "both").keys() == {10, 20}


def test_benchmark_names_tell_devices_apart_but_not_cpus(fairlap):
    for ms, (name, cpu, cpus) in enumerate([("local", "One", 2), ("local", "Another", 4), ("ssh:pi", "One", 2)], 1):
        write([ms], device=ScriptedDevice(facts=Device(name=name, cpu=cpu, cpus=cpus, context="shell")))
    fairlap("history", "--benchmark-json", "out.json", "--metric", "latency")
    entries = json.loads(Path("out.json").read_text())
    assert [entry["value"] / MS for entry in entries] == [2, 3] and "Another" not in entries[0]["name"]


@pytest.mark.parametrize(
    ("declared", "before", "after", "step", "said", "written"),
    [
        (
            {"unit": "J", "better": "lower", "words": Words("energy", "leaner", "hungrier")},
            0.002, 0.003, {"ratio": 1.5, "verdict": "worse"}, ["+50.0%", "3.00 mJ", "hungrier"], ("J", 0.003),
        ),
        (
            {"unit": "share", "better": "lower", "compared_by": "difference"},
            0, 0.05, {"difference": 0.05, "verdict": "worse"}, ["+5.0 points", "5.0%"], ("share", 0.05),
        ),
        (
            {"unit": "count", "better": "lower", "compared_by": "difference"},
            12, 0, {"difference": -12, "verdict": "better"}, ["-12"], ("count", 0),
        ),
        (
            {"unit": "share", "better": "higher", "compared_by": "difference"},
            0.9, 0.8, {"difference": -0.1, "verdict": "worse"}, ["-10.0 points"], ("1 - share", 0.2),
        ),
        ({"unit": "1/s", "better": "higher"}, 20, 40, {"ratio": 2, "verdict": "better"}, ["40.0/s"], ("ns", 25 * MS)),
        ({"unit": "Hz", "better": "higher"}, 20, 40, {"ratio": 2, "verdict": "better"}, ["40.0 Hz"], ("ns", 25 * MS)),
        ({"unit": "1/s", "better": "lower"}, 20, 40, {"ratio": 2, "verdict": "worse"}, ["40.0/s"], ("1/s", 40)),
    ],
)  # fmt: skip
def test_a_new_metric_needs_only_its_entry(fairlap, monkeypatch, declared, before, after, step, said, written):
    monkeypatch.setitem(CATALOG, "novel", Entry("novel", "metric", "Novel", "It is made up.", gated=True, **declared))
    for day, value in enumerate([before] * 5 + [after] * 3):
        record = record_of({"model.pte": MS}, seconds=0.1)
        record.header.created += timedelta(days=day)
        record.header.cases[0].summaries["novel"] = Summary(value=value)
        store.save(record, Path(".fairlap", f"{day}.fairlap"))
    [line] = fairlap("history", "--json").json["lines"]
    [found] = line["trends"][-1]["steps"]
    assert found.pop("changed") == [] and found == pytest.approx({"point": 5, **step})
    for _ in range(2):  # The second time, it must know the file for its own.
        outcome = fairlap("history", "--metric", "novel", "--benchmark-json", "out.json", "--html", "page.html")
        assert outcome.exit_code == 0 and all(words in outcome.stdout for words in said)
    [entry] = json.loads(Path("out.json").read_text())
    assert (entry["unit"], entry["value"]) == pytest.approx(written)


@pytest.mark.parametrize("name", ["prefill_rate", "decode_rate", "generation_rate", "combined_rate"])
def test_a_rate_of_tokens_is_written_as_the_time_for_one(fairlap, name):
    record = record_of({"model.pte": MS}, seconds=0.1)
    record.header.cases[0].summaries[name] = Summary(value=50)
    store.save(record, Path(".fairlap", "one.fairlap"))
    fairlap("history", "--metric", name, "--benchmark-json", "out.json")
    [entry] = json.loads(Path("out.json").read_text())
    assert (entry["unit"], entry["value"]) == ("ns/token", 20 * MS)
