import json

import pytest
from tool_logs import XCRESULT, codes, read, xctest

from fairlap.errors import InputError

CLOCK = ("Clock Monotonic Time, s", [0.25, 0.5])


@pytest.mark.parametrize(
    ("test", "name", "device"),
    [
        ("test_forward_net_q8_pte_iOS_18_0_iPhone15_4", "net_q8 forward", ("iPhone15,4", "iOS", "18.0")),
        ("test_forward_net_pte_iPadOS_17_5_1_iPad14_10", "net forward", ("iPad14,10", "iPadOS", "17.5.1")),
        ("test_forward_net_pte_macOS_15_1_0_arm64", "net forward", ("arm64", "macOS", "15.1.0")),
        ("test_forward_net_pte_macOS_15_1_0_x86_64", "net forward", ("x86_64", "macOS", "15.1.0")),
        ("test_forward_models_net_iPhone_iPhone13,1_iOS_17.2", "net forward", ("iPhone13,1", "iOS", "17.2")),
    ],
)
def test_the_benchmark_apps_test_names_give_model_and_device(tmp_path, test, name, device):
    [run] = read(tmp_path, xctest(f"GenericTests {test}", CLOCK))
    assert (run.name, (run.device.model, run.device.system, run.device.release)) == (name, device)
    assert (run.runtime.name, run.samples) == ("executorch", {"latency": [0.25e9, 0.5e9]})


def test_the_clock_measures_what_the_test_does(tmp_path):
    memory = [("Memory Peak Physical, kB", [1000.5]), ("Memory Physical, kB", [-16.5, 0])]
    load, generate = read(
        tmp_path,
        xctest("GenericTests test_load_net_pte_iOS_18_0_iPhone15_4", CLOCK, *memory)
        + xctest("LLMTests test_generate_llm_pte_iOS_18_0_iPhone15_4", CLOCK, ("Tokens Per Second, t/s", [30])),
    )
    assert load.samples == {
        "load_time": [0.25e9, 0.5e9],
        "peak_memory": [1000500],
        "memory_change": [-16500, 0],
    }
    assert generate.samples == {"generation_time": [0.25e9, 0.5e9], "generation_rate": [30]}


def test_ordinary_tests_are_passed_over_and_repeats_are_runs_of_their_own(tmp_path):
    measured = xctest("App.Speed testFast", CLOCK)
    log = xctest("App.Logic testSum") + xctest("App.Logic testOdd", end="failed") + measured * 2
    assert [run.name for run in read(tmp_path, log)] == ["testFast", "testFast"]
    assert len(read(tmp_path, (measured.splitlines()[1] + "\n") * 3)) == 3


def test_a_test_that_never_ends_has_no_result(tmp_path):
    with pytest.raises(InputError, match="testSlow: started, no result"):
        read(tmp_path, xctest("Speed testSlow", end=None))


def test_times_from_a_failed_test_are_flagged(tmp_path):
    [run] = read(tmp_path, xctest("Speed testFast", CLOCK, end="failed"))
    assert codes(run) == ["reported-failure"]


def test_a_line_cut_among_its_values_gives_only_the_mean(tmp_path):
    log = xctest("Speed testFast", CLOCK)
    [run] = read(tmp_path, log[: log.index("0.500000") + 2])
    assert (run.samples, run.summaries["latency"].value, codes(run)) == ({}, 0.375e9, ["incomplete-result"])


def test_xcresulttool_metrics(tmp_path):
    [run] = read(tmp_path, XCRESULT)
    assert (run.name, run.device.name) == ("testClassify", "iPhone 16")
    assert run.samples == {"latency": [0.25e9, 0.5e9], "cpu_time": [1e9, 2e9]}
    assert "CPU Cycles (kC)" in run.notes[0].message
    assert "SECRET" not in repr(run)


@pytest.mark.parametrize(("fact", "setting"), [("lowPower", "low_power"), ("simulator", "simulator")])
def test_the_ios_app_keeps_what_makes_its_runs_unlike(tmp_path, fact, setting):
    phone = {"model": "iPhone1,1", "release": "18.0", "cpus": 6, "memory": 1}
    phone |= {name: name == fact for name in ("simulator", "debug", "lowPower")}
    shared = {"fairlapApp": 1, "model": "m.pte", "executorch": "1.0", "threads": 1, "samples": {"latency": [5]}}
    [run] = read(tmp_path, json.dumps(shared | {"phone": phone}))
    assert run.settings == {setting: True}


@pytest.mark.parametrize(
    ("before", "test", "simulated"),
    [
        ('xcodebuild test -destination "platform=iOS Simulator,name=iPhone 15"', "testSpeed", True),
        ("Touch Build/Products/Release-iphonesimulator/App.app", "testSpeed", True),
        ("", "test_forward_net_pte_iOS_18_0_arm64", True),
        ("", "test_forward_net_pte_macOS_15_1_0_arm64", False),
        ("{ platform:iOS Simulator, name:iPhone 15 }", "test_forward_net_pte_iOS_18_0_iPhone15_4", False),
    ],
)
def test_a_simulators_times_are_no_phones(tmp_path, before, test, simulated):
    [run] = read(tmp_path, f"{before}\n{xctest(f'Tests {test}', CLOCK)}")
    assert bool(run.device.emulator) == ("emulator" in codes(run)) == simulated


@pytest.mark.parametrize(("model", "emulated"), [("sdk_gphone64_arm64", True), ("Pixel 8", False)])
def test_an_android_emulators_times_are_no_phones(tmp_path, model, emulated):
    entry = {"metric": "avg_inference_latency(ms)", "actualValue": 5, "deviceInfo": {"device": "google", "arch": model}}
    [run] = read(tmp_path, json.dumps([entry]))
    assert bool(run.device.emulator) == ("emulator" in codes(run)) == emulated
