"""Setting disturbed blocks aside, one pace for like sides, and the timetable, on scripted runners."""

import random
import re
from dataclasses import dataclass, field

import numpy as np
import pytest
import scripted
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scripted import MS, Script, ScriptedChannel, ScriptedDevice, codes, latency_ratio, record_of, report_of

from fairlap.benchmark.reporting import build_report
from fairlap.catalog.units import higher_or_lower
from fairlap.measure.rounds import run_rounds
from fairlap.record.arrays import check_timings
from fairlap.stats.blocks import capped_mean, clustered_interval, split_variance
from fairlap.stats.intervals import t_quantile


class WatchedChannel(ScriptedChannel):
    def watch_waits(self):
        before = self.device.waited
        return lambda: round(self.device.waited - before)


@dataclass
class Shared(ScriptedDevice):
    """A device with a neighbour that is busy in bursts, and a system that counts the waits."""

    busy: float = 0.5
    waited: float = 0
    noise: random.Random = field(default_factory=lambda: random.Random(0))

    def start(self, runner, threads):
        self.channels.append(WatchedChannel(self, *runner.program))
        return self.channels[-1]

    def model(self, latency, suffers=1.0):
        def script(call):
            own = (latency(call) if callable(latency) else latency) * self.noise.lognormvariate(0, 0.01)
            busy = random.Random(int(self.clock / 0.08)).random() < self.busy
            wait = busy * suffers * own * self.noise.uniform(0.2, 3)
            self.waited += wait
            return own + wait

        return script


def measured(base, new, busy=0.5, suffers=1.0, seed=0, seconds=5, **options):
    device = Shared(busy=busy, noise=random.Random(seed), clock=1000 * seed)
    sides = {"a": device.model(base), "b": device.model(new, suffers)}
    return record_of(sides, device=device, seconds=seconds, seed=seed, **options)


def test_a_neighbour_stays_out_of_the_ratio_and_in_the_record_and_the_tails():
    record = measured(MS, 1.01 * MS)
    report = build_report(record)
    found = latency_ratio(report)
    assert 1.005 < found.low < 1.01 < found.high < 1.015
    series = record.header.cases[1].series["latency"]
    samples, blocks = record.array(series.samples), record.array(series.blocks)
    assert 0.2 * len(blocks) < found.set_aside.pairs < found.set_aside.of == len(blocks)
    metrics = report.cases[1].metrics
    assert metrics["latency"].count == len(samples) and series.taken is None
    assert metrics["latency_p95"].value == np.quantile(samples, 0.95, method="inverted_cdf") > 3 * MS
    assert not {"unlike-under-load", "uneven-calls"} & set(codes(report))


def test_without_evidence_nothing_is_set_aside():
    record = measured(MS, 1.01 * MS)
    for case in record.header.cases:
        case.series["latency"].waits = None
    found = latency_ratio(build_report(record))
    assert found.set_aside is None and found.high - found.low > 0.01


def test_where_every_block_is_disturbed_all_of_them_count():
    found = latency_ratio(build_report(measured(MS, 2 * MS, busy=1)))
    assert found.set_aside.pairs == 0 and found.low < 2 < found.high


def test_copies_beside_a_neighbour_give_few_false_alarms():
    reports = [build_report(measured(MS, MS, seed=seed, seconds=1.5)) for seed in range(100)]
    assert sum(not found.low <= 1 <= found.high for found in map(latency_ratio, reports)) <= 11
    assert sum(bool({"unlike-under-load", "uneven-calls"} & set(codes(report))) for report in reports) <= 2


def test_a_model_that_suffers_more_under_load_is_seen():
    report = build_report(measured(MS, MS, busy=0.7, suffers=3, gate=0.05))
    found = latency_ratio(report)
    assert (found.verdict, found.set_aside.pairs, report.exit_code) == ("worse", 0, 1)
    assert "unlike-under-load" in codes(report)


def test_a_neighbour_s_luck_does_not_hide_a_model_that_suffers_more():
    reports = [build_report(measured(4 * MS, 4 * MS, 0.4, 2, seed, seconds=10, gate=0.05)) for seed in range(10)]
    assert sum("unlike-under-load" in codes(report) and report.exit_code != 0 for report in reports) >= 6


def test_a_model_that_blocks_by_itself_is_slower():
    found = latency_ratio(build_report(measured(MS, 4 * MS)))  # Sleeping adds nothing to the system's count.
    assert found.ratio == pytest.approx(4, rel=0.01) and found.set_aside.pairs


@pytest.mark.parametrize("phase", range(4))
@pytest.mark.parametrize(("latency", "seconds"), [(MS, 2), (20 * MS, 20)])
def test_a_model_that_is_slow_on_every_fourth_call_is_seen(latency, seconds, phase):
    def uneven(call):
        return latency * (4 if call.in_launch % 4 == phase else 1)

    report = build_report(measured(latency, uneven, busy=0, seconds=seconds))
    assert latency_ratio(report).low > 1 and "uneven-calls" in codes(report)
    assert report.cases[1].metrics["latency_p95"].value > 3.8 * latency


@pytest.mark.parametrize("device", [Shared, ScriptedDevice])
@pytest.mark.parametrize(("every", "times", "exit_code"), [(3, 4, 1), (4, 1.4, 1), (10, 10, 1), (4, 1.1, 0)])
def test_a_gate_holds_the_mean_of_uneven_calls(every, times, exit_code, device):
    def uneven(call):
        return MS * (1 if call.in_launch % every else times)

    report = report_of({"a": MS, "b": uneven}, device=device(), gate=0.05)
    assert latency_ratio(report).high < 1.05 and report.exit_code == exit_code
    assert report_of({"a": uneven, "b": MS}, device=device(), gate=0.05).exit_code == 0


@pytest.mark.parametrize(
    ("ratio", "words"),
    [(1.12, "12.0% higher"), (0.4, "60.0% lower"), (173.3, "173 times as high"), (1 / 2500, "2,500 times lower")],
)
def test_a_large_change_reads_as_a_factor(ratio, words):
    assert higher_or_lower(ratio) == words


def test_the_warning_of_uneven_calls_gives_a_large_change_as_a_factor():
    report = report_of({"a": MS, "b": lambda call: MS * (1 if call.in_launch % 10 else 100)})
    [message] = (each.message for each in report.warnings if each.code == "uneven-calls")
    assert re.match(r"Latency was [\d.]+ times as high on average, though ", message)


def test_a_gate_holds_a_model_that_is_slow_in_every_third_launch():
    report = build_report(measured(4 * MS, lambda call: (4 if call.launch % 3 else 8) * MS, 0, seconds=10, gate=0.05))
    assert report.exit_code and "uneven-calls" in codes(report)


def test_a_gate_holds_a_model_that_waits_for_its_own_threads():
    device = Shared()

    def crowded(call):
        wait = 0 if call.in_launch % 25 else 20 * MS
        device.waited += wait
        return MS + wait

    report = report_of({"a": MS, "b": crowded}, device=device, gate=0.05, seconds=5)
    assert latency_ratio(report).high < 1.05 and report.exit_code == 1


def test_a_sweep_counts_what_it_sets_aside():
    device = Shared()
    sides = {str(n): Script(device.model(MS / n), threads=n) for n in (1, 2)}
    (sweep,) = report_of(sides, device=device, sweep="model", seconds=5).sweeps
    assert sweep.best == 2 and 0 < sweep.set_aside.pairs < sweep.set_aside.of


def test_waits_that_do_not_fit_their_blocks_are_damage():
    record = measured(MS, MS, seconds=0.3)
    check_timings(record.header, record.array)
    name = record.header.cases[0].series["latency"].waits
    record.arrays[name] = record.arrays[name][1:]
    with pytest.raises(ValueError, match="waits"):
        check_timings(record.header, record.array)


@pytest.mark.parametrize("threshold", [1.2 * MS, 10 * MS, 50 * MS, 100 * MS])
@pytest.mark.parametrize("luck", [1.02, 3])
def test_a_pilot_s_luck_gives_no_copy_a_pace_of_its_own(threshold, luck):
    def settling(luck):
        return lambda call: 0.99 * threshold * (1 + 0.1 / (1 + call.in_launch)) * (1 if call.launch else luck)

    record = record_of({"a": settling(1), "b": settling(luck)}, seconds=None)
    first = 0 if luck < 1.5 else 1  # A pilot that was far off is put right by the first round.
    a, b = (
        [row for each in (case.warm_up, case.series["latency"]) for row in record.array(each.blocks).tolist()]
        for case in record.header.cases
    )
    assert [row for row in a if row[0] >= first] == [row for row in b if row[0] >= first]
    found = latency_ratio(build_report(record))
    assert found.low <= 1 <= found.high and (first or found.ratio == 1)


def test_launches_that_differ_get_more_rounds_than_noisy_blocks():
    def rounds(seed, launches, samples):
        noise = random.Random(seed)

        def side():
            luck = [noise.lognormvariate(0, launches) for _ in range(64)]
            return lambda call: MS * luck[call.launch] * noise.lognormvariate(0, samples)

        return record_of({"a": side(), "b": side()}, seconds=3).header.plan.rounds

    assert np.median([rounds(seed, 0.03, 0.002) for seed in range(5)]) > 1.3 * np.median(
        [rounds(seed, 0, 0.03) for seed in range(5)]
    )


def test_intervals_hold_their_rate_when_the_rounds_are_planned_anew():
    misses, plans = 0, set()
    for seed in range(150):
        noise = random.Random(seed)
        lucks = [[noise.lognormvariate(0, 0.005) for _ in range(64)] for _ in "ab"]
        sides = [lambda call, luck=luck: 2 * MS * luck[call.launch] for luck in lucks]
        record = measured(*sides, busy=0, seed=seed, seconds=2.2)
        found = latency_ratio(build_report(record))
        misses += not found.low <= 1 <= found.high
        plans.add(record.header.plan.rounds)
    assert len(plans) > 1 and 2 <= misses <= 15  # Binomial(150, 0.05) lies in there 99% of the time.


@pytest.mark.parametrize("slowing", [0.5, 1, 1.7])
def test_a_sweep_keeps_to_the_time_that_it_announces(slowing, monkeypatch):
    device, said = ScriptedDevice(), []

    def run(*arguments):
        run_rounds(*arguments[:-1], lambda doing, done: said.append((device.clock, doing)))

    monkeypatch.setattr(scripted, "run_rounds", run)
    sides = {str(n): Script(lambda call: 60 * MS * (slowing if call.launch else 1), threads=n) for n in range(1, 9)}
    record = record_of(sides, device=device, sweep="model", seconds=None)
    when, doing = next(each for each in said if each[1].startswith("Round 1 "))
    assert device.clock - when == pytest.approx(int(re.search(r"about (\d+) s left", doing)[1]), rel=0.2)
    assert {len(case.launches) for case in record.header.cases} == {record.header.plan.rounds}


@given(st.lists(st.floats(1, 1e9), min_size=1, max_size=30), st.floats(0, 0.5))
def test_a_capped_mean_is_numpy_s_mean_of_clipped_values(values, share):
    middle = np.median(values)
    expected = np.clip(values, middle * (1 - share), middle * (1 + share)).mean()
    assert capped_mean(values, share=share) == pytest.approx(expected)


@given(st.lists(st.floats(-0.007, 0.007), min_size=2, max_size=20), st.integers(1, 5))
def test_equal_rounds_without_outliers_give_student_s_interval(means, pairs):
    found = clustered_interval([[mean] * pairs for mean in means], 0.95)
    half_width = stats.t.ppf(0.975, len(means) - 1) * np.std(means, ddof=1) / np.sqrt(len(means))
    assert (found.center, found.half_width) == pytest.approx((np.mean(means), half_width), abs=1e-9)


@pytest.mark.parametrize(("rounds", "most_pairs", "launches"), [(6, 4, 0), (6, 20, 0.03), (4, 4, 0.005), (12, 8, 0.02)])
def test_unequal_rounds_with_heavy_tails_hold_the_rate(rounds, most_pairs, launches):
    noise, misses = np.random.default_rng(0), 0
    for _ in range(500):
        counts = noise.integers(1, most_pairs + 1, rounds)
        changes = [(noise.normal(0, launches) + 0.015 * noise.standard_t(3, count)).tolist() for count in counts]
        found = clustered_interval(changes, 0.95)
        misses += abs(found.center) > found.half_width
    assert 5 <= misses <= 38  # Binomial(500, 0.05) stays under that 99% of the time.


@pytest.mark.parametrize(("rounds", "gap"), [(4, 0.3), (6, 0.05), (6, 0.3), (10, 0.3)])
def test_launches_of_two_kinds_hold_the_rate(rounds, gap):
    noise, misses = np.random.default_rng(0), 0
    for _ in range(300):
        lucks = gap * (noise.integers(0, 2, rounds) - noise.integers(0, 2, rounds))
        found = clustered_interval([noise.normal(luck, 0.004, noise.geometric(0.15)) for luck in lucks], 0.95)
        misses += abs(found.center) > found.half_width
    assert misses <= 24  # Binomial(300, 0.05) stays under that 99% of the time.


def test_the_variances_of_launches_and_blocks_are_told_apart():
    noise = np.random.default_rng(0)
    rounds = noise.normal(0, 0.002, (500, 1)) + noise.normal(0, 0.004, (500, 20))
    assert split_variance(rounds.tolist()) == pytest.approx((0.002**2, 0.004**2), rel=0.15)


@given(st.floats(1, 200) | st.floats(200, 1e6) | st.just(np.inf), st.floats(0.5, 0.99999))
def test_t_quantiles_are_scipy_s(degrees, confidence):
    assert t_quantile(degrees, confidence) == pytest.approx(stats.t.ppf((1 + confidence) / 2, degrees), rel=1e-7)
