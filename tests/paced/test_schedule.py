"""Paced runs of scripted runners, whose every frame is known."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import MS, Script, ScriptedDevice, codes, record_of, report_of, stalling

from fairlap.benchmark.answer import report_answer
from fairlap.benchmark.reporting import build_report
from fairlap.comparing.sides import SavedRun
from fairlap.comparing.unpaired import compare_runs
from fairlap.paced.workload import period_of
from fairlap.record.observations import Criteria
from fairlap.spec.budgets import read_budget
from fairlap.view.words import metric_text


def paced(script, rate=30, seconds=None, **options):
    return report_of({"model": script}, rate=rate, seconds=seconds, **options)


def late_in_one_schedule(latencies, period):
    """The oracle: a loop that never stops, on a clock of its own."""
    now = late = 0
    for index, latency in enumerate(latencies):
        now = max(now, index * period) + latency
        late += now > (index + 1) * period
    return late


def check(report, name):
    return next(each.result for each in report.gate if each.check == name)


def change(report, name):
    return next(each for each in report.comparisons if each.metric == name)


@pytest.mark.parametrize("frame", [0, 7, 17, 20, 21, 38, 41])
def test_a_stall_makes_exactly_its_frames_late_wherever_a_block_or_a_launch_ends(frame):
    case = paced(stalling(frame, 200 * MS)).cases[0]
    assert case.pacing.late == 6
    assert case.metrics["late_share"].value == 6 / case.metrics["latency"].count
    assert (case.metrics["latency"].value, case.metrics["latency"].max) == (MS, 200 * MS)
    assert case.metrics["achieved_rate"].value == pytest.approx(30)


@given(st.integers(0, 41), st.integers(1, 300), st.integers(1, 28))
def test_late_frames_are_those_of_an_unbroken_schedule(frame, stall, usual):
    case = paced(stalling(frame, stall * MS, usual * MS)).cases[0]
    assert case.pacing.late == late_in_one_schedule([stall * MS] + [usual * MS] * 500, period_of(30))


def test_latency_is_that_of_a_frame_after_a_sleep_and_the_warm_loop_stands_beside_it():
    case = paced(lambda call: 3 * MS if call.idle else MS).cases[0]
    assert (case.metrics["latency"].min, case.metrics["warm_latency"].value) == (3 * MS, MS)
    assert case.settings == {"rate": 30} and case.pacing.holds


def test_taking_turns_changes_neither_a_frames_cost_nor_its_lateness():
    def script():
        return Script(
            lambda call: 90 * MS if call.displaced else 3 * MS if call.idle else MS, threads=2, cores=2, spin=5 * MS
        )

    device = ScriptedDevice()
    for case in report_of({"a": script(), "b": script()}, rate=60, seconds=8, device=device).cases:
        assert case.pacing.late == 0 and case.metrics["latency"].value == 3 * MS
        assert case.metrics["cpu_time"].value == pytest.approx(11 * MS, rel=0.03)
    assert not any(awake for _, awake in device.blocks)


def test_a_rate_out_of_reach_is_a_result_with_the_rate_reached_and_keeps_its_time():
    device = ScriptedDevice()
    report = paced(50 * MS, seconds=10, device=device)
    case = report.cases[0]
    assert report.exit_code == 0 and not case.pacing.holds and device.clock < 11
    assert case.metrics["achieved_rate"].value == case.pacing.reached == pytest.approx(20)
    assert (case.metrics["late_share"].value, case.metrics["latency"].value) == (1, 50 * MS)
    assert metric_text(case.metrics["achieved_rate"]) == "20.0 Hz"
    assert read_budget("achieved_rate", "30 Hz") == read_budget("achieved_rate", "30/s") == 30


@pytest.mark.parametrize("rate", [24, 30, 60, 1000])
@pytest.mark.parametrize("labels", ["a", "ab"])
def test_the_default_time_gives_every_tail_and_can_show_under_one_late_frame_in_100(rate, labels):
    report = report_of(dict.fromkeys(labels, MS // 2), rate=rate, seconds=None)
    for case in report.cases:
        assert "latency_p99" in case.metrics
        assert case.metrics["late_share"].value == 0 < case.metrics["late_share"].high < 0.01
    assert "few-frames" not in codes(report)


@pytest.mark.parametrize("rate", [0.5, 5, 30])
def test_few_frames_leave_out_tails_and_the_time_that_is_named_gives_them(rate):
    report = paced(MS, rate, seconds=2)
    assert "latency" in report.cases[0].metrics and "latency_p99" not in report.cases[0].metrics
    assert codes(report) == ["few-frames"]
    for tail, seconds in re.findall(r"(p\d+) needs \d+ \(about --time (\d+)\)", report.warnings[0].message):
        assert f"latency_{tail}" in paced(MS, rate, seconds=int(seconds)).cases[0].metrics
    assert "p99" in report.warnings[0].message


def test_a_runner_that_ignores_the_period_is_refused():
    case = paced(Script(MS, paces=False)).cases[0]
    assert case.status == "refused" and "--rate" in case.error


def test_a_gate_fails_on_late_frames_that_the_median_and_the_mean_hide():
    scripts = {"old": 20 * MS, "new": lambda call: (36, 20, 4, 20)[call.in_launch % 4] * MS}
    report = report_of(scripts, rate=30, seconds=None, gate=0.05)
    assert (check(report, "latency"), check(report, "late_share")) == ("pass", "fail")
    found = change(report, "late_share")
    assert found.verdict == "worse" and found.low < 0.25 < found.high and found.ratio is None


@pytest.mark.parametrize(("seconds", "verdict", "result"), [(2, "unclear", "undecided"), (None, "same", "pass")])
def test_no_late_frame_on_either_side_is_only_as_sure_as_the_frames_are_many(seconds, verdict, result):
    report = report_of({"old": MS, "new": MS}, rate=30, seconds=seconds, gate=0.05)
    found = change(report, "late_share")
    assert found.low < found.difference == 0 < found.high
    assert (found.verdict, check(report, "late_share")) == (verdict, result)


def test_the_time_that_is_named_decides_late_frames_and_is_not_far_more_than_enough():
    def found(seconds):
        return change(report_of({"old": MS, "new": MS}, rate=30, seconds=seconds), "late_share")

    seconds = found(6).time_to_decide / 1e9
    assert (found(seconds).verdict, found(seconds / 2).verdict) == ("same", "unclear")


def test_the_answer_says_which_side_does_not_hold_the_rate():
    report = report_of({"old": MS, "new": lambda call: MS if call.in_launch % 4 else 40 * MS}, rate=30)
    assert report_answer(report).endswith(" new does not hold 30 Hz.")


def test_the_rate_reached_is_compared_only_where_a_side_falls_short():
    assert "achieved_rate" not in [each.metric for each in report_of({"a": MS, "b": MS}, rate=30).comparisons]
    assert change(report_of({"a": MS, "b": 50 * MS}, rate=30), "achieved_rate").ratio == pytest.approx(2 / 3)


def test_one_stall_is_no_verdict():
    report = report_of({"old": MS, "new": stalling(10, 200 * MS)}, rate=30, seconds=None)
    assert report.cases[1].pacing.late == 6 and change(report, "late_share").verdict == "unclear"


def saved(latency, **options):
    record = record_of({"model": latency}, seconds=None, **options)
    return [SavedRun(record, record.header.cases[0])]


@pytest.mark.parametrize(("old", "new", "result"), [(1, 1, "pass"), (32, 34, "undecided"), (10, 60, "fail")])
def test_between_separate_runs_drift_alone_cannot_fail_late_frames(old, new, result):
    report = compare_runs([saved(old * MS, rate=30), saved(new * MS, rate=30)], Criteria(gate=0.05, tolerance="off"))
    assert check(report, "late_share") == result


@pytest.mark.parametrize("other", [None, 60])
def test_a_paced_run_shares_no_gate_with_a_hot_loop_or_another_rate(other):
    report = compare_runs([saved(MS, rate=30), saved(MS, rate=other)], Criteria(gate=5, tolerance="off"))
    assert check(report, "settings") == "undecided" and report.exit_code == 4


@pytest.mark.parametrize(
    ("name", "limit", "result"),
    [
        ("late_share", 0.2, "pass"),
        ("late_share", 0.01, "fail"),
        ("latency_p99", 50 * MS, "pass"),
        ("latency_p99", 30 * MS, "fail"),
        ("latency_p90", 30 * MS, "undecided"),
    ],
)
def test_budgets_take_late_frames_and_tails(name, limit, result):
    report = paced(lambda call: MS if call.in_launch % 10 else 40 * MS, budgets={name: limit})
    assert check(report, name) == result


def test_a_sustained_run_shows_the_rate_being_lost():
    device = ScriptedDevice()
    record = record_of(
        {"model": lambda call: (20 if device.clock < 30 else 40) * MS}, device=device, rate=30, seconds=60, sustain=True
    )
    case = build_report(record).cases[0]
    assert (case.sustained[0].value, case.sustained[-1].value) == (20 * MS, 40 * MS)
    assert 0.35 < case.metrics["late_share"].value < 0.55


@pytest.mark.parametrize("rate", [7, 24, 29.97, 50, 60, 90, 120, 240])
def test_a_model_that_keeps_up_meets_a_budget_of_its_own_rate(rate):
    assert check(paced(MS, rate, seconds=2, budgets={"achieved_rate": rate}), "achieved_rate") == "pass"


@pytest.mark.parametrize(("every", "slow"), [(10, 1000), (30, 3000)])
def test_the_rate_reached_counts_a_slow_frame_that_most_blocks_lack(every, slow):
    case = paced(lambda call: (30 if call.in_launch % every else slow) * MS, rate=10, seconds=240).cases[0]
    assert case.pacing.reached == pytest.approx(1000 * every / (30 * (every - 1) + slow), rel=0.15)
