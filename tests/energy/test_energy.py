"""Energy against a known answer: on a simulated device, and with real runners and a simulated sensor."""

import statistics
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from conftest import strict_json
from energy.simulated_power import LATENCY, SENSORS, ZONE, Flaws, matching, metered
from msgspec.json import encode

from fairlap.benchmark.reporting import build_report
from fairlap.devices.local import Local
from fairlap.energy import probing
from fairlap.energy.analysis import above_idle
from fairlap.errors import InputError
from fairlap.record.saving import save_record

WATTS = 4
JOULES = WATTS * LATENCY / 1e9


def report(*arguments, **options):
    return strict_json(encode(build_report(metered(*arguments, **options))))


def checks(found):
    return [check["result"] for check in found["gate"] if check["check"] == "energy"]


def verdicts(found):
    return {each["metric"]: each.get("verdict") for each in found["comparisons"]}


@pytest.mark.parametrize(("sensor", "rate"), [*((name, None) for name in SENSORS), ("a gauge", 50)])
def test_the_energy_is_unbiased_and_its_interval_holds_it(sensor, rate):
    found = [report({"a": WATTS}, SENSORS[sensor], seed=seed, rate=rate)["cases"][0] for seed in range(20)]
    energies = [case["metrics"]["energy"] for case in found]
    assert statistics.fmean(each["value"] for each in energies) == pytest.approx(JOULES, rel=0.05 if rate else 0.02)
    assert sum(each["low"] <= JOULES <= each["high"] for each in energies) >= 17
    assert {case["metrics"]["latency"]["value"] for case in found} == {LATENCY}


def test_costly_reading_is_part_of_idle_power():
    [case] = report({"a": WATTS}, Flaws(read_joules=0.3, noise=0, drift=0, wrap=1000), time=120)["cases"]
    assert case["metrics"]["energy"]["value"] == pytest.approx(JOULES, rel=0.05)
    assert case["metrics"]["idle_power"]["value"] > 3.5


def test_a_record_keeps_the_readings_that_give_its_samples():
    record = metered({"a": WATTS}, SENSORS["a coarse, late counter"])
    [case] = record.header.cases
    readings, kept = record.array(case.energy.readings), case.energy
    again = [
        above_idle(readings[first : last + 1], kept.channels, start - first, settled - first)[0] / count
        for first, start, settled, last, count in record.array(kept.blocks)
    ]
    assert again == list(record.array(case.series["energy"].samples))
    assert kept.sensor == "rapl" and kept.step == pytest.approx(0.25e9, rel=0.1) and kept.settling >= 0.75e9


@pytest.mark.parametrize(("watts", "verdict", "result"), [(5, "worse", "fail"), (3, "better", "pass")])
def test_a_gate_holds_energy_where_the_speed_is_the_same(watts, verdict, result):
    found = report({"old": WATTS, "new": watts}, criteria={"gate": 0.05})
    assert (verdicts(found)["latency"], verdicts(found)["energy"], checks(found)) == ("same", verdict, [result])


@pytest.mark.parametrize(("limit", "result"), [(0.025, "pass"), (0.015, "fail")])
def test_a_budget_holds_energy(limit, result):
    assert checks(report({"a": WATTS}, criteria={"budgets": {"energy": limit}})) == [result]


def test_energy_that_is_lost_in_noise_is_left_out_and_passes_no_gate():
    found = report({"old": WATTS, "new": 0.01}, criteria={"gate": 0.05})
    assert ["energy" in case["metrics"] for case in found["cases"]] == [True, False]
    assert "energy-in-noise" in [each["code"] for each in found["warnings"]] and checks(found) == ["undecided"]


@pytest.mark.parametrize(
    ("watts", "flaws", "options", "status", "message"),
    [
        (WATTS, Flaws(stuck_from=0), {}, "refused", "it is stuck"),
        (WATTS, Flaws(step=5, wrap=1000), {}, "refused", "it is too coarse"),
        (WATTS, Flaws(step=1, wrap=1000), {}, "refused", "needs more time"),
        (WATTS, Flaws(), {"time": 5}, "refused", "needs more time"),
        (0, Flaws(), {}, "refused", "didn't clearly rise"),
        (WATTS, Flaws(stuck_from=8), {}, "failed", "stopped changing"),
    ],
)
def test_a_sensor_of_no_use_gives_no_number(watts, flaws, options, status, message):
    record = metered({"a": watts, "b": watts}, flaws, **options)
    for case in build_report(record).cases:
        assert case.status == status and message in case.error
        assert status == "failed" or not case.launches


def test_the_time_that_a_refusal_asks_for_is_enough():
    error = report({"a": WATTS}, time=2)["cases"][0]["error"]
    seconds = int(error.partition("--time of ")[2].split()[0])
    record = metered({"a": WATTS}, time=seconds)
    assert record.header.cases[0].energy and record.header.plan.duration < 1.1 * seconds * 1e9


def test_options_that_would_spoil_it_are_refused():
    with pytest.raises(InputError, match="no rest"):
        metered({"a": WATTS}, sustain=True)
    with pytest.raises(InputError, match="would miss what --accelerator gpu takes"):
        metered({"a": WATTS}, accelerators="gpu")


def test_unlike_sensors_are_never_compared_nor_put_on_one_line(fairlap, tmp_path):
    paths = [tmp_path / "runs" / f"{number}.fairlap" for number in range(3)]
    for seed, (path, gauge) in enumerate(zip(paths, (False, False, True), strict=True)):
        save_record(metered({"a": WATTS}, replace(Flaws(), gauge=gauge), seed=seed), path, "a")
    assert "energy" in verdicts(fairlap("compare", *paths[:2], "--json").json)
    unlike = fairlap("compare", *paths[1:], "--gate", "50%", "--json")
    assert "energy" not in verdicts(unlike.json) and unlike.exit_code == 4
    lines = fairlap("history", tmp_path / "runs", "--metric", "energy", "--json").json["lines"]
    assert sorted(line["settings"]["sensor"] for line in lines) == ["hwmon:VDD_IN", "rapl:package-0"]


def test_a_machine_without_a_sensor_is_refused(fairlap, zoo, monkeypatch):
    monkeypatch.setattr(Local, "read_files", lambda self, patterns: {})
    outcome = fairlap("run", zoo / "mlp.pte", "--energy")
    assert outcome.exit_code == 2 and "needs a power sensor" in outcome.stderr


def sensor_of_cpu_time(watts):
    """Returns a stand-in for `read_files`: a counter of 3 W, and of `watts` for each CPU that a runner keeps busy."""
    began, used, me = time.monotonic(), {}, psutil.Process()

    def read_files(self, patterns):
        for task in me.threads():
            with suppress(OSError):
                for pid in Path(f"/proc/self/task/{task.id}/children").read_text().split():
                    used[pid] = time.clock_gettime((~int(pid) << 3) | 2)  # Linux's clock of a process's CPU time.
        joules = 3 * (time.monotonic() - began) + watts * sum(used.values())
        values = {"name": "package-0", "max_energy_range_uj": 50 * 10**6, "energy_uj": int(joules % 50 * 1e6)}
        files = {f"{ZONE}/{name}": str(value) for name, value in values.items()}
        return {path: files[path] for path in matching(tuple(files), tuple(patterns))}

    return read_files


@pytest.fixture
def sensor(monkeypatch):
    """It is perfect, so it needs no probing, and short blocks will do."""
    monkeypatch.setattr(Local, "read_files", sensor_of_cpu_time(10))
    monkeypatch.setattr("fairlap.energy.workload.probe", lambda *_: probing.Response(0.001, 0.005, 0.04, 0.01))
    monkeypatch.setattr("fairlap.energy.workload.PowerSensor.check_time", lambda *_: None)


def test_a_suite_takes_the_switch_and_a_budget(fairlap, zoo, tmp_path, sensor):
    case = f'models = ["{zoo}/mlp.pte"]\nthreads = 1\ntime = 1\nenergy = true\nbudgets = {{energy = "1 nJ"}}'
    (tmp_path / "suite.toml").write_text(f"[[cases]]\n{case}\n")
    outcome = fairlap("suite", "suite.toml")
    assert outcome.exit_code == 1 and "Energy is at least" in " ".join(outcome.stdout.split())


@pytest.mark.parametrize("command", ["run", pytest.param("llm", marks=pytest.mark.llm)])
def test_a_real_runner_takes_the_energy_of_its_cpu_time(fairlap, request, sensor, command):
    model = request.getfixturevalue("tiny_llama") if command == "llm" else request.getfixturevalue("zoo") / "mlp.pte"
    outcome = fairlap(command, model, "--energy", "--threads", 1, "--time", 1, "--json")
    metrics = outcome.case["metrics"]
    assert 0.5 < metrics["energy"]["value"] / (10 * metrics["cpu_time"]["value"] / 1e9) < 2
    assert metrics["idle_power"]["value"] == pytest.approx(3, rel=0.1)
    if command == "llm":  # A block holds many generations, which must not read as one long one.
        assert outcome.case["generation"]["context_slowdown"]["late"]["last_context"] <= 64
    each = "A new token" if command == "llm" else "An inference"
    assert f"{each} takes" in " ".join(fairlap("report", *outcome.json["records"]).stdout.split())
