"""Records on disk, and as the sides of a comparison."""

import json
import random
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from conftest import TESTS
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import stats
from scripted import MS, Script, ScriptedDevice, latency_ratio, record_of

from fairlap.benchmark.reporting import build_report
from fairlap.comparing.sides import SavedRun
from fairlap.comparing.unpaired import compare_runs
from fairlap.errors import InputError
from fairlap.measure import rounds
from fairlap.outputs.stored import Output
from fairlap.record import store
from fairlap.record.files import write_atomically
from fairlap.record.observations import Criteria, Device, Failure, Note, State
from fairlap.record.store import Record

RELEASED = TESTS / "records" / "format-1"


def saved(name, label, script, **options):
    store.save(record_of({label: script}, seconds=0.3, **options), Path(name))
    return name


def latency_of(outcome):
    return next(each for each in outcome.json["comparisons"] if each["metric"] == "latency")


def test_a_saved_record_gives_the_same_report(tmp_path):
    record = record_of({"a": lambda call: 2 * MS + call.on_device, "b": 3 * MS}, gate=0.05)
    store.save(record, tmp_path / "r")
    loaded = store.load(tmp_path / "r")
    assert not loaded.arrays
    assert build_report(loaded) == build_report(record)
    with np.load(tmp_path / "r") as archive:
        assert archive[record.header.cases[1].series["latency"].samples][0] == 3 * MS


def test_a_record_from_a_newer_fairlap_says_to_upgrade(fairlap):
    with zipfile.ZipFile("new.fairlap", "w") as archive:
        archive.writestr("header.json", json.dumps({"format": 99, "cases": "of another form"}))
    outcome = fairlap("report", "new.fairlap")
    assert outcome.exit_code == 2 and "Upgrade" in outcome.stderr


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(st.floats(0, 1, exclude_max=True), st.integers(0, 255))
def test_a_damaged_record_is_refused_or_unchanged(tmp_path, where, flip):
    path = tmp_path / "r.fairlap"
    data = bytearray((RELEASED / "compare.fairlap").read_bytes())
    path.write_bytes(data)
    whole, header = build_report(store.load(path)), store.load(path, brief=True).header
    data[int(where * len(data))] ^= flip
    path.write_bytes(data if flip else data[: int(where * len(data))])
    try:
        assert store.load(path, brief=True).header == header
        assert build_report(store.load(path)) == whole
    except InputError as error:
        assert str(path) in str(error)


@pytest.mark.parametrize("name", ["compare", "profile", "llm"])
@pytest.mark.parametrize(
    "change",
    [lambda x: x[:0], lambda x: x[None], lambda x: x.astype(str), lambda x: x * np.nan, lambda x: x[1:]],
    ids=["empty", "rank", "text", "nan", "short"],
)
def test_an_array_that_does_not_fit_its_header_is_damage(fairlap, name, change):
    record = store.load(RELEASED / f"{name}.fairlap")
    whole = store.read_arrays(record)
    timings = [key for key in whole if "statistics" not in key]
    for key in timings:
        store.save(Record(record.header, arrays=whole | {key: change(whole[key])}), Path("r"))
        outcome = fairlap("report", "r")
        assert outcome.exit_code == 2 and "r is not a fairlap record, or is damaged (its array" in outcome.stderr
    assert len(timings) >= 4


def test_outputs_that_do_not_fit_their_header_are_damage(fairlap):
    record = store.load(RELEASED / "compare.fairlap")
    name = record.header.cases[1].outputs[0].values
    record.array(record.header.cases[0].outputs[0].values)
    record.arrays[name] = record.array(name)[:0]
    store.save(record, Path("r"))
    assert "doesn't fit its header" in fairlap("compare", "r", "r").stderr


def test_a_folders_report_skips_a_record_with_a_damaged_array(fairlap):
    record = record_of({"a": 2 * MS}, seconds=0.1)
    record.arrays.clear()
    store.save(record, Path("h/bad.fairlap"))
    saved("h/good.fairlap", "b", MS)
    outcome = fairlap("report", "h", "--json")
    assert (outcome.case["label"], outcome.warnings) == ("b", ["record-skipped"])


def test_history_reads_a_record_that_was_zipped_again(fairlap):
    with zipfile.ZipFile(saved("r", "a", MS)) as old, zipfile.ZipFile("again.fairlap", "w") as new:
        for name in old.namelist()[::-1]:
            new.writestr(name, old.read(name))
    assert store.load(Path("again.fairlap"), brief=True).header == store.load(Path("r"), brief=True).header


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    (tmp_path / "r").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), write_atomically(tmp_path / "r") as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"r": b"old"}


def test_several_records_get_unique_labels(fairlap):
    outcome = fairlap("report", saved("1", "a", 2 * MS), saved("2", "a", 3 * MS), "--json")
    assert [case["label"] for case in outcome.json["cases"]] == ["a", "a #2"]


def test_several_records_keep_their_sweeps_and_warnings_apart(fairlap):
    for name in "123":
        device = ScriptedDevice(state=State(on_battery=name != "2"))
        scripts = {f"m ({n})": Script(n * MS if name == "1" else MS / n, threads=n) for n in (1, 2)}
        store.save(record_of(scripts, sweep="m", seconds=0.3, device=device), Path(name))
    report = fairlap("report", *"123", "--json").json
    assert [(sweep["label"], sweep["best"]) for sweep in report["sweeps"]] == [("m", 1), ("m #2", 2), ("m #3", 2)]
    (battery,) = (each["message"] for each in report["warnings"] if each["code"] == "on-battery")
    assert battery.startswith("While m (2) ran (and likewise m (2) #3): ") and len(report["devices"]) == 1


def test_a_saved_side_keeps_its_warnings_about_the_machine(fairlap):
    hot = ScriptedDevice(state=State(throttled=True))
    found = fairlap("compare", saved("old", "a", 2 * MS, device=hot), saved("new", "b", MS), "--json").json["warnings"]
    assert [each["case"] for each in found if each["code"] == "throttled"] == ["a"]


def test_records_with_thinned_samples_can_be_pooled(fairlap, monkeypatch):
    monkeypatch.setattr(rounds, "MAX_SAMPLES", 60)
    sides = saved("1", "a", MS), saved("2", "a", MS), saved("new", "b", MS)
    assert fairlap("compare", *sides, "--json").warnings.count("sampled") == 2


def test_a_baseline_that_crashed_says_nothing_of_the_new_outputs(fairlap):
    for name, failure in (("old", Failure(fault="measure", message="SIGSEGV")), ("new", None)):
        record = record_of({name: MS}, seconds=0.1)
        record.header.cases[0].failure = failure
        record.header.cases[0].outputs = [] if failure else [Output(dtype="float32", shape=(1,), sha256="")]
        store.save(record, Path(name))
    outcome = fairlap("compare", "old", "new", "--json")
    assert (outcome.exit_code, outcome.warnings) == (3, [])


def test_one_record_a_side_gets_the_stated_allowance(fairlap):
    sides = saved("old", "a", 2 * MS), saved("new", "b", 2.1 * MS)
    outcome = fairlap("compare", *sides, "--json", "--gate", "3%", "--tolerance", "off")
    found = latency_of(outcome)
    assert np.log(found["high"] / found["ratio"]) == pytest.approx(1.96 * 0.10 * 2**0.5, rel=1e-3)
    assert (found["verdict"], outcome.exit_code, outcome.warnings) == ("unclear", 4, ["separate-runs"])
    assert "10%" in outcome.json["warnings"][0]["message"] and "more records" in outcome.json["gate"][0]["reason"]


def test_three_records_a_side_give_scipys_t_test(fairlap):
    old, new = [2.00, 2.02, 1.99], [2.10, 2.13, 2.09]
    names = [saved(f"old/{i}.fairlap", "a", ms * MS) for i, ms in enumerate(old)]
    names += [saved(f"new/{i}.fairlap", "b", ms * MS) for i, ms in enumerate(new)]
    expected = np.exp(stats.ttest_ind(np.log(new), np.log(old)).confidence_interval())
    for sides in (names, ["old", "new"], [*names, names[0], names[-1]]):
        found = latency_of(fairlap("compare", *sides, "--json"))
        assert (found["low"], found["high"]) == pytest.approx(expected) and found["verdict"] == "worse"


def test_estimated_drift_covers_the_truth():
    noise, misses = random.Random(0), 0
    pool = [record_of({"a": 2 * MS * noise.lognormvariate(0, 0.04)}, seconds=0.01) for _ in range(400)]
    others = [record_of({"b": 2 * MS * noise.lognormvariate(0, 0.04)}, seconds=0.01) for _ in range(100)]
    for trial, other in enumerate(others):
        sides = [[SavedRun(r, r.header.cases[0]) for r in side] for side in (pool[trial::100], [other])]
        found = latency_ratio(compare_runs(sides, Criteria()))
        misses += not found.low <= 1 <= found.high
    assert 1 <= misses <= 11


def test_two_runs_of_one_case_can_be_compared(fairlap):
    outcome = fairlap("compare", saved("1", "a", 2 * MS), saved("2", "a", 4 * MS), "--json")
    assert (latency_of(outcome)["new"], latency_of(outcome)["verdict"]) == ("a #2", "worse")


@pytest.mark.parametrize("change", [{"context": "app"}, {"cpu": "Another"}, {"name": "adb:1"}])
def test_another_kind_of_device_is_named_and_passes_no_gate(fairlap, change):
    other = ScriptedDevice(facts=Device(**{"name": "local", "cpu": "Scripted", "cpus": 8, "context": "shell"} | change))
    sides = saved("old", "a", 4 * MS), saved("new", "b", 2 * MS, device=other)
    outcome = fairlap("compare", *sides, "--json", "--gate", "50%", "--tolerance", "off")
    unlike = next(warning for warning in outcome.json["warnings"] if warning["code"] == "unlike")
    assert outcome.exit_code == 4 and next(iter(change.values())) in unlike["message"]


def test_other_settings_are_named(fairlap):
    outcome = fairlap("compare", saved("old", "a", 2 * MS), saved("new", "b", Script(MS, threads=4)))
    assert "threads (1 against 4)" in outcome.stdout


def test_a_sustained_run_is_no_repeat_of_a_cool_one(fairlap):
    sides = saved("h/cool.fairlap", "a", 2 * MS), saved("h/hot.fairlap", "a", 3 * MS, sustain=True)
    assert "unlike" in fairlap("compare", *sides, "--json").warnings
    assert len(fairlap("history", "h", "--json").json["lines"]) == 2


def test_a_saved_comparison_can_be_judged_again(fairlap):
    store.save(record_of({"a": 2 * MS, "b": 2.1 * MS}), Path("both"))
    assert [fairlap("compare", "both", "--gate", gate, "--tolerance=off").exit_code for gate in ("3%", "6%")] == [1, 0]
    assert "nothing to compare" in fairlap("compare", saved("one", "a", MS)).stderr


def test_expected_values_count_beside_a_record(fairlap, zoo):
    quick = "--time", "0.1", "--threads", "1", "--input", zoo / "mlp.in.safetensors"
    fairlap("run", zoo / "mlp.pte", *quick, "--save", "old")
    wrong = "--expect", zoo / "mlp_retrained.out.safetensors", "--gate", "900%"
    assert fairlap("compare", "old", zoo / "mlp.pte", *quick, *wrong).exit_code == 1
    assert fairlap("compare", "old", "old", *wrong).exit_code == 2


@pytest.mark.parametrize(
    ("model", "options"),
    [("dynamic.pte", ["--input", "normal@1x3x8x8", "--seed", "3"]), ("methods.pte", ["--method", "encode"])],
)
def test_a_model_is_measured_as_the_record_was(fairlap, zoo, model, options):
    fairlap("run", zoo / model, *options, "--time", "0.1", "--threads", "1", "--save", "old")
    outcome = fairlap("compare", "old", zoo / model, "--time", "0.1", "--json")
    assert "unlike" not in outcome.warnings and outcome.case["outputs"][0]["identical"]


def test_a_seed_that_is_given_comes_before_the_records(fairlap, zoo):
    fairlap("run", zoo / "mlp.pte", "--seed", "3", "--time", "0.05", "--threads", "1", "--save", "old")
    fairlap("compare", "old", zoo / "mlp.pte", "--seed", "0", "--time", "0.05", "--save", "new")
    assert store.load(Path("new")).header.plan.seed == 0


def test_a_records_generators_come_before_the_models_examples(fairlap, zoo):
    shutil.copy(zoo / "mlp.pte", "m.pte")
    shutil.copy(zoo / "mlp.in.safetensors", "m.inputs.safetensors")
    fairlap("run", "m.pte", "--input", "normal", "--time", "0.05", "--threads", "1", "--save", "old")
    assert fairlap("compare", "old", "m.pte", "--time", "0.05", "--json").case["outputs"][0]["identical"]
    assert "fairlap report" in fairlap("run", "old").stderr


def test_a_case_that_the_new_side_lacks_passes_no_gate(fairlap):
    store.save(record_of({"a": 2 * MS, "b": 3 * MS}, compared=False), Path("old"))
    assert fairlap("compare", "old", saved("new", "a", 2 * MS), "--gate", "50%", "--tolerance=off").exit_code == 4


def test_a_model_that_crashes_at_times_passes_no_gate(fairlap):
    crashed = record_of({"b": 2 * MS}, seconds=0.3)
    crashed.header.cases[0].failure = Failure(fault="measure", message="SIGSEGV")
    store.save(crashed, Path("crashed"))
    sides = saved("old", "a", 2 * MS), saved("new", "b", 2 * MS), "crashed"
    assert fairlap("compare", *sides, "--gate", "50%", "--tolerance=off").exit_code == 4


def test_cases_of_one_record_say_nothing_of_drift(fairlap):
    record = record_of(dict.fromkeys("abc", 2 * MS), compared=False)
    for case in record.header.cases:
        case.files[0].sha256 = "one"
    store.save(record, Path("old"))
    assert latency_of(fairlap("compare", "old", saved("new", "d", 2.1 * MS), "--json"))["verdict"] == "unclear"


def test_a_name_from_a_later_release_says_to_upgrade(fairlap):
    record = record_of({"a": 2 * MS}, seconds=0.1)
    record.header.cases[0].notes.append(Note(code="not-yet-invented", message=""))
    store.save(record, Path("r"))
    assert "Upgrade" in fairlap("report", "r").stderr


def test_a_time_without_a_zone_is_damage(fairlap):
    record = record_of({"a": 2 * MS}, seconds=0.1)
    record.header.created = record.header.created.replace(tzinfo=None)
    store.save(record, Path("h/bad.fairlap"))
    saved("h/good.fairlap", "a", MS)
    assert fairlap("history", "h", "--json").warnings == ["record-skipped"]


def test_a_saved_comparison_can_be_the_baseline(fairlap):
    store.save(record_of({"a": 2 * MS, "b": 3 * MS}), Path("old"))
    assert fairlap("compare", "old", saved("new", "b", 3 * MS), "--gate", "50%", "--tolerance=off").exit_code == 0


def with_settings(name, **settings):
    record = record_of({name: 2 * MS}, seconds=0.1)
    record.header.cases[0].settings |= settings
    store.save(record, Path(name))
    return name


@pytest.mark.parametrize("setting", [{"accelerator": "gpu"}, {"load_mode": "map"}, {"not_yet_invented": 3}])
def test_records_with_unlike_settings_pass_no_gate(fairlap, setting):
    gate = "--gate", "90%", "--tolerance=off", "--json"
    plain, special = with_settings("a"), with_settings("b", **setting)
    for sides in ((plain, special), (special, plain)):
        outcome = fairlap("compare", *sides, *gate)
        assert outcome.exit_code == 4 and next(iter(setting)) in outcome.json["gate"][0]["reason"]
    assert fairlap("compare", special, with_settings("c", **setting), *gate).exit_code == 0


def test_records_on_unlike_threads_or_heated_for_unlike_times_pass_no_gate(fairlap):
    gate = "--gate", "90%", "--tolerance=off"
    assert fairlap("compare", saved("1", "a", MS), saved("4", "b", Script(MS, threads=4)), *gate).exit_code == 4
    store.save(record_of({"a": 50 * MS}, seconds=60, sustain=True), Path("long"))
    assert "seconds sustained" in fairlap("compare", "long", saved("short", "b", 50 * MS, sustain=True), *gate).stdout


@pytest.mark.parametrize("state", [State(throttled=True), State(other_load=7)])
def test_load_or_heat_on_one_side_decides_no_gate(fairlap, state):
    disturbed, calm = saved("1", "a", 3 * MS, device=ScriptedDevice(state=state)), saved("2", "b", 2 * MS)
    codes = [
        fairlap("compare", *sides, "--gate", gate, "--tolerance=off").exit_code
        for sides, gate in (((disturbed, calm), "10%"), ((calm, disturbed), "10%"), ((disturbed, calm), "300%"))
    ]
    assert codes == [4, 4, 0]


@pytest.mark.parametrize("options", [["--sustain"], ["--load-mode", "map"], ["--keep-state"]])
def test_a_model_takes_the_records_settings(fairlap, zoo, options):
    old = fairlap("run", zoo / "mlp.pte", *options, "--time", "0.1", "--threads", "1", "--save", "old", "--json")
    brief = [] if "--sustain" in options else ["--time", "0.1"]
    outcome = fairlap("compare", "old", zoo / "mlp.pte", *brief, "--gate", "90000%", "--json")
    assert outcome.case["settings"] == old.case["settings"] and outcome.exit_code == 0


def test_a_model_is_not_passed_on_the_cpu_against_an_accelerators_record(fairlap, zoo):
    fairlap("run", zoo / "mlp.pte", "--time", "0.1", "--threads", "1", "--save", "old")
    record = store.load(Path("old"))
    record.header.cases[0].settings["accelerator"] = "vulkan"
    store.save(
        Record(record.header, arrays=store.read_arrays(record, record.header.cases[0].outputs[0].values)), Path("old")
    )
    command = "compare", "old", zoo / "mlp.pte", "--time", "0.1", "--gate", "90000%"
    assert "not on vulkan" in fairlap(*command).stderr
    assert fairlap(*command, "--accelerator", "cpu").exit_code == 4
