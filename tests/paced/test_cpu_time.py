"""CPU time in ordinary runs and comparisons."""

import random

from scripted import MS, Script, report_of

from fairlap.benchmark.result import Result


def shown(report):
    return Result.of(report).to_markdown()


def verdict(report):
    return next(each.verdict for each in report.comparisons if each.metric == "cpu_time")


def test_a_thread_sweep_shows_what_each_count_costs():
    scripts = {"one": Script(4 * MS, cores=1), "four": Script(2 * MS, threads=4, cores=4)}
    report = report_of(scripts, sweep="model")
    assert [case.metrics["cpu_time"].value for case in report.cases] == [4 * MS, 8 * MS]
    assert "|4|2.00ms|8.00ms|" in shown(report).replace(" ", "")


def test_the_same_speed_can_cost_more_which_no_gate_checks():
    report = report_of({"old": Script(MS, cores=1), "new": Script(MS, cores=2)}, gate=0.05)
    assert verdict(report) == "worse" and "CPU time" in shown(report)
    assert "cpu_time" not in [check.check for check in report.gate]


def test_noise_gives_it_no_false_verdict():
    noise = random.Random(0)
    for seed in range(20):
        scripts = {label: Script(lambda call: noise.gauss(5 * MS, MS / 5), cores=1) for label in "ab"}
        assert verdict(report_of(scripts, seed=seed)) == "same"
