"""The measuring method and its statistics, on scripted runners."""

import math
import random
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scripted import MS, Script, ScriptedDevice, codes, latency_ratio, record_of, report_of

from fairlap.benchmark.answer import report_answer
from fairlap.benchmark.reporting import build_report
from fairlap.benchmark.result import Result
from fairlap.measure import rounds
from fairlap.record.observations import Device, State
from fairlap.verdicts import timeline


def metrics_of(latency, **options):
    return report_of({"a": latency}, **options).cases[0].metrics


@pytest.mark.parametrize("steady", [2_000, 2 * MS, 300 * MS])
def test_slow_first_inferences_stay_out_of_latency(steady):
    record = record_of({"a": lambda call: steady * (10 - call.in_launch if call.in_launch < 4 else 1)}, seconds=0.1)
    metrics = build_report(record).cases[0].metrics
    assert metrics["latency"].max == metrics["latency"].value == steady
    assert metrics["first_inference"].value == 10 * steady
    assert record.array(record.header.cases[0].warm_up.samples)[:3].tolist() == [9 * steady, 8 * steady, 7 * steady]


def test_a_peak_from_the_runner_s_own_start_is_not_the_model_s():
    metrics = metrics_of(Script(MS, memory=1_000_000, peak_at_start=90_000_000), seconds=0.1)
    assert (metrics["model_memory"].value, metrics["peak_memory"].value) == (1_000_000, 90_000_000)


def test_outliers_are_kept_and_reach_the_tail():
    metrics = metrics_of(lambda call: 25 * MS if call.on_device % 50 == 49 else 2 * MS, seconds=5)
    assert [metrics[name].value for name in ("latency", "latency_p95", "latency_p99")] == [2 * MS, 2 * MS, 25 * MS]


@pytest.mark.parametrize(("seconds", "tails"), [(3, set()), (15, {"p90", "p95"}), (50, {"p90", "p95", "p99"})])
def test_a_tail_needs_enough_samples(seconds, tails):
    names = metrics_of(100 * MS, seconds=seconds)
    assert {name.removeprefix("latency_") for name in names if name.startswith("latency_")} == tails


@pytest.mark.parametrize("latency", [50_000, 2 * MS, 40 * MS])
def test_the_budget_is_kept(latency):
    device = ScriptedDevice()
    record_of({"a": latency, "b": latency}, device=device, seconds=8)
    assert device.clock == pytest.approx(8, rel=0.05)
    assert all(channel.closed for channel in device.channels)


def test_the_fewest_sound_rounds_always_run():
    case = report_of({"a": 500 * MS}, seconds=0.01).cases[0]
    assert case.launches == 6 and case.metrics["latency"].low == 500 * MS


def test_a_slow_model_gets_more_time_by_default():
    fast, slow = ScriptedDevice(), ScriptedDevice()
    record_of({"a": 2 * MS}, device=fast, seconds=None)
    assert report_of({"a": 300 * MS}, device=slow, seconds=None).cases[0].launches >= 6
    assert fast.clock == pytest.approx(5, rel=0.05) and slow.clock > 10


def test_samples_and_memory_are_bounded(monkeypatch):
    monkeypatch.setattr(rounds, "MAX_SAMPLES", 12_000)
    tracemalloc.start()
    record = record_of({"a": 5000}, seconds=1, most_rounds=6)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    series = record.header.cases[0].series["latency"]
    assert len(record.array(series.samples)) == 12_000 and series.taken > 150_000
    assert peak < series.taken * 8
    assert "sampled" in codes(build_report(record))


@given(st.lists(st.integers(1, 10**10), min_size=1, max_size=60), st.integers(1, 20))
def test_a_timeline_keeps_each_stretchs_median_and_extremes(samples, points):
    found = timeline._thinned(0, np.array(samples), points)
    stretches = np.array_split(samples, min(points, len(samples)))
    assert (found.median, found.points) == (np.median(samples), list(map(np.median, stretches)))
    extremes = list(map(min, stretches)), list(map(max, stretches))
    assert (found.min, found.max) == (extremes if len(samples) > points else ([], []))


def test_a_sustained_run_lists_its_rounds_in_markdown():
    record = record_of({"a": lambda call: MS * (1 + call.launch)}, device=ScriptedDevice(state=State(temperature=41)))
    record.header.plan.sustained = True
    assert "| 0 s | 3.00 ms | +50.0% | 41 °C |" in Result.of(build_report(record)).to_markdown()


def test_turns_are_mirrored_and_launch_order_is_balanced():
    device = ScriptedDevice()
    record = record_of({"a": 2 * MS, "b": 2 * MS}, device=device)
    launches = device.channels[2:]
    assert len(launches) == 2 * record.header.plan.rounds
    assert [channel.label for channel in launches[::2]].count("a") == record.header.plan.rounds / 2
    orders = ["".join(c.label for c, _ in device.blocks if c.launch == n)[4:] for n in range(1, 7)]  # After warm-up.
    assert {order[i : i + 4] for order in orders for i in range(0, len(order), 4)} == {"abba", "baab"}


def test_a_waiting_thread_pool_is_paused():
    device = ScriptedDevice()
    record_of({"a": Script(2 * MS, threads=2), "b": Script(2 * MS, threads=2)}, device=device)
    assert device.blocks and not any(awake for _, awake in device.blocks)


def test_the_first_inference_of_a_block_is_not_timed():
    device = ScriptedDevice()

    def cold_after_a_switch(call):
        switched = len(device.blocks) > 1 and device.blocks[-1][0] is not device.blocks[-2][0]
        first, seen[0] = seen[0] != len(device.blocks), len(device.blocks)
        return 3 * MS if switched and first else 2 * MS

    seen = [0]
    report = report_of({"a": cold_after_a_switch, "b": cold_after_a_switch}, device=device)
    assert {case.metrics["latency"].max for case in report.cases} == {2 * MS}


def test_cases_too_large_to_share_memory_pair_whole_launches():
    device = ScriptedDevice(memory=80_000_000)
    report = report_of({"a": 2 * MS, "b": 3 * MS}, device=device)
    assert not any(awake for _, awake in device.blocks)
    assert latency_ratio(report).ratio == pytest.approx(1.5) and "not-interleaved" in codes(report)


@pytest.mark.parametrize(
    "slowing",
    [
        lambda call: 2 * MS * 1.01**call.on_device,
        lambda call: 2 * MS * (1 + 0.01 * call.on_device),
        lambda call: 2 * MS * 1.01**call.in_launch,
    ],
)
def test_a_device_that_slows_with_every_call(slowing):
    report = report_of({"a": slowing, "b": slowing}, seconds=5)
    found = latency_ratio(report)
    assert found.low <= 1 <= found.high and abs(found.ratio - 1) < 0.01
    assert found.verdict in ("same", "unclear") and "drift" in codes(report)


def test_a_step_in_speed_falls_on_both_sides():
    def stepping(base):
        return lambda call: base * (2 if call.on_device > 450 else 1)

    found = latency_ratio(report_of({"a": stepping(2 * MS), "b": stepping(2.04 * MS)}))
    assert found.ratio == pytest.approx(1.02, abs=1e-6) and found.verdict == "worse"


def test_heavy_tails_do_not_hide_a_small_change():
    noise = random.Random(0)

    def spiky(base):
        return lambda call: base * (noise.paretovariate(1.5) if noise.random() < 0.05 else 1)

    found = latency_ratio(report_of({"a": spiky(2 * MS), "b": spiky(1.96 * MS)}, seconds=5))
    assert found.ratio == pytest.approx(0.98, abs=0.002) and found.verdict == "better"


def lucky(seed, spread, base=2 * MS, jitter=0.02):
    """Each launch has a bias of its own, which no number of inferences averages out."""
    noise = random.Random(seed)
    bias = [noise.lognormvariate(0, spread) for _ in range(64)]
    return lambda call: base * bias[call.launch] * noise.lognormvariate(0, jitter)


def test_the_interval_is_scipys_t_interval_over_rounds():
    a, b = lucky(1, 0.03, jitter=0), lucky(2, 0.03, jitter=0)
    record = record_of({"a": a, "b": b}, seconds=0.9)
    logs = np.log([[launch.values["latency"] for launch in case.launches] for case in record.header.cases])
    found = latency_ratio(build_report(record))
    assert (found.low, found.high) == pytest.approx(np.exp(stats.ttest_rel(logs[1], logs[0]).confidence_interval()))


@pytest.mark.parametrize("seconds", [0.6, 1.3])  # Six rounds, and enough to be trimmed.
def test_intervals_cover_the_truth_when_launches_differ(seconds):
    misses, median_misses, one_launch = 0, 0, []
    for seed in range(200):
        record = record_of({"a": lucky(seed, 0.03), "b": lucky(seed + 1000, 0.03)}, seconds=seconds, seed=seed)
        report = build_report(record)
        found, latency = latency_ratio(report), report.cases[0].metrics["latency"]
        misses += not found.low <= 1 <= found.high
        median_misses += not latency.low <= 2 * MS <= latency.high
        one_launch.append([record.array(case.series["latency"].samples)[:8] for case in record.header.cases])
    assert 3 <= misses <= 17 and median_misses <= 17  # Binomial(200, 0.05) lies in there 99% of the time.
    assert (stats.ttest_ind(*np.swapaxes(one_launch, 0, 1), axis=1).pvalue < 0.05).sum() > 80


def test_several_new_cases_widen_each_interval():
    record = record_of({label: lucky(seed, 0.03, jitter=0) for seed, label in enumerate("abcd")}, seconds=1)
    logs = np.log([[launch.values["latency"] for launch in case.launches] for case in record.header.cases])
    found = latency_ratio(build_report(record), "c")
    expected = stats.ttest_rel(logs[2], logs[0]).confidence_interval(1 - 0.05 / 3)
    assert (found.low, found.high) == pytest.approx(np.exp(expected))


@pytest.mark.parametrize(
    ("new", "verdict", "exit_code"),
    [(2 * MS, "same", 0), (2.01 * MS, "same", 0), (2.06 * MS, "worse", 0), (2.2 * MS, "worse", 1), (MS, "better", 0)],
)
def test_verdict_and_gate(new, verdict, exit_code):
    report = report_of({"a": 2 * MS, "b": new}, gate=0.05)
    assert (latency_ratio(report).verdict, report.exit_code) == (verdict, exit_code)


@pytest.mark.parametrize(("ratio", "said"), [(1.0003, "at most 0.03% worse"), (1.0502, "at least 5.02% worse, and 5%")])
def test_a_gate_s_reason_never_rounds_against_its_result(ratio, said):
    assert said in report_of({"a": 2 * MS, "b": round(2 * MS * ratio)}, gate=0.05).gate[0].reason


def test_without_a_gate_worse_exits_zero():
    report = report_of({"a": 2 * MS, "b": 4 * MS})
    assert (report.exit_code, report.gate) == (0, None)


def test_a_noisy_gate_is_undecided_and_says_how_long_it_needs():
    report = report_of({"a": lucky(1, 0.27), "b": lucky(2, 0.27)}, gate=0.05)
    found = latency_ratio(report)
    assert (report.exit_code, found.verdict) == (4, "unclear")
    assert found.time_to_decide > 2e9 and "--time" in report_answer(report)
    assert "noisy-machine" in codes(report)


def test_the_time_to_decide_is_usually_enough():
    decided = []
    for seed in range(25):
        sides = {"a": lucky(seed, 0.02), "b": lucky(seed + 100, 0.02, base=2.04 * MS)}
        found = latency_ratio(report_of(sides, seconds=0.6))
        if found.verdict == "unclear" and found.time_to_decide < 6e9:
            decided.append(latency_ratio(report_of(sides, seconds=found.time_to_decide / 1e9)).verdict != "unclear")
    assert len(decided) >= 5 and sum(decided) >= 0.7 * len(decided)


def test_equal_latency_with_more_memory_fails_the_gate():
    report = report_of({"a": Script(2 * MS, memory=35_000_000), "b": Script(2 * MS, memory=105_000_000)}, gate=0.05)
    assert {check.check: check.result for check in report.gate} == {"latency": "pass", "peak_memory": "fail"}
    assert next(c.ratio for c in report.comparisons if c.metric == "peak_memory") == pytest.approx(2.75)
    assert report.exit_code == 1


def memory_checks(base, new):
    sides = {"a": Script(2 * MS, **base), "b": Script(2 * MS, runner="python", **new)}
    report = report_of(sides, seconds=0.3, gate=0.05)
    verdicts = {each.metric: each.verdict for each in report.comparisons}
    return {each.check: (each.result, verdicts.get(each.check)) for each in report.gate if "memory" in each.check}


def test_across_runners_a_lower_peak_does_not_excuse_more_memory_while_running():
    found = memory_checks({"memory": 135_000_000, "steady": 67_000_000}, {"memory": 95_000_000, "steady": 76_000_000})
    assert found == {"model_memory": ("pass", "better"), "steady_memory": ("fail", "worse")}


@pytest.mark.parametrize(
    ("new", "expected"),
    [({"memory": 3_300_000, "code": 3_000_000, "steady": 200_000}, ("pass", "same")),
     ({"memory": 900_000, "steady": 800_000}, ("fail", "worse"))],
)  # fmt: skip
def test_the_runners_code_and_bookkeeping_decide_no_gate(new, expected):
    found = memory_checks({"memory": 40_000, "steady": 20_000}, new)
    assert found == {"model_memory": expected, "steady_memory": expected}


def test_a_model_that_holds_nothing_passes_the_gate():
    found = memory_checks({"memory": 9_000_000, "steady": 8_000_000}, {"memory": 40_000, "steady": -4096})
    assert found["steady_memory"] == ("pass", None)


def test_model_memory_that_includes_code_is_not_called_larger_or_smaller_for_it():
    found = memory_checks({"memory": 3_100_000}, {"memory": 3_100_000, "code": 3_000_000, "steady": 50_000})
    assert found == {"model_memory": ("pass", "same")}


def test_a_sweep_names_the_best_and_flags_the_cliff():
    rates = {1: 12, 2: 21, 3: 28, 5: 0.3}
    scripts = {str(n): Script(lambda call: 1e9 / rates[call.threads], threads=n) for n in rates}
    report = report_of(scripts, sweep="model")
    (sweep,) = report.sweeps
    assert (sweep.best, sweep.as_good, sweep.cliffs) == (3, [], [5])
    assert codes(report) == ["thread-cliff"] and "93.3 times as slow as on 3" in report.warnings[0].message


def test_a_sweep_admits_a_tie():
    (sweep,) = report_of({str(n): Script(lucky(n, 0.03), threads=n) for n in (1, 2)}, sweep="model").sweeps
    assert {sweep.best, *sweep.as_good} == {1, 2}


@pytest.mark.parametrize(("ending", "said"), [(EOFError("crashed with SIGABRT"), "SIGABRT"), (TimeoutError(), "60 s")])
def test_one_sides_failure_keeps_the_other_and_its_own_finished_rounds(ending, said):
    def failing(call):
        if call.launch == 4 and call.in_launch == 9:
            raise ending
        return 2 * MS

    report = report_of({"a": 2 * MS, "b": failing}, gate=0.05)
    kept, failed = report.cases
    assert (report.exit_code, report.comparisons) == (3, [])
    assert kept.status == "ok" and kept.launches > 6
    assert (failed.status, failed.launches, failed.metrics["latency"].low) == ("failed", 3, None)
    assert said in failed.error and "while timing inferences" in failed.error and "the last words" in failed.error


@pytest.mark.parametrize(("ending", "runtime"), [(EOFError("crashed"), "Fallback"), (TimeoutError(), "Scripted")])
def test_a_fallback_takes_over_from_a_crash_but_not_from_a_slow_model(ending, runtime):
    def failing(call):
        raise ending

    (case,) = report_of({"a": Script(failing, fallback=Script(2 * MS))}, seconds=0.2).cases
    assert (case.runtime.name, case.status == "ok") == (runtime, runtime == "Fallback")


def test_a_difference_within_the_runners_overhead_gets_no_verdict():
    python = Script(6000, overhead=4500, runner="python")
    report = report_of({"a": 2000, "b": python}, seconds=0.2)
    found = latency_ratio(report)
    assert (found.ratio, found.verdict) == (pytest.approx(3), "unclear") and "runner-overhead" in codes(report)
    assert "peak_memory" not in {comparison.metric for comparison in report.comparisons}


@pytest.mark.parametrize(
    ("device", "threads", "expected"),
    [
        (ScriptedDevice(), 8, []),
        (ScriptedDevice(), 9, ["too-many-threads"]),
        (ScriptedDevice(facts=Device(name="local", cpus=8, cpu_limit=2)), 4, ["too-many-threads"]),
        (ScriptedDevice(state=State(other_load=1)), 4, []),
        (ScriptedDevice(state=State(other_load=1)), 8, ["noisy-machine"]),
        (ScriptedDevice(state=State(other_load=3)), 1, ["noisy-machine"]),
        (ScriptedDevice(state=State(throttled=True, on_battery=True)), 1, ["throttled", "on-battery"]),
    ],
)
def test_warnings_about_the_machine(device, threads, expected):
    assert codes(report_of({"a": Script(2 * MS, threads=threads)}, device=device)) == expected


def test_noise_alone_is_rarely_called_drift():
    alarms = sum("drift" in codes(report_of({"a": lucky(seed, 0.05)}, seconds=1)) for seed in range(60))
    assert alarms <= math.ceil(60 * 0.03)
