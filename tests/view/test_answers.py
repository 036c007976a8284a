"""What a reader sees first: the title, the answer, and charts in which the difference shows."""

import random

import pytest
from scripted import MS, record_of, report_of

from fairlap.benchmark import answer
from fairlap.benchmark.document import report_document
from fairlap.benchmark.reporting import build_report
from fairlap.benchmark.result import Result
from fairlap.benchmark.sections.comparisons import pair_tiles
from fairlap.benchmark.sections.samples import samples_section
from fairlap.reports import Comparison, OutputReport
from fairlap.scenario import Topic
from fairlap.verdicts.summary import outlier_fence

THREE = {"old.pte": 2 * MS, "fast.pte": MS, "slow.pte": 3 * MS}


def test_several_cases_are_named_in_the_title_and_the_winner_in_the_answer():
    report = report_of(THREE, seconds=0.5)
    assert report_document(report).subject == "fast.pte, slow.pte against old.pte"
    assert answer.report_answer(report).startswith("The fastest is fast.pte")
    report.ranking = None  # As for saved runs, which shared no rounds.
    assert answer.report_answer(report).endswith(
        "The gain is in fast.pte: latency -50.0%. The loss is in slow.pte: latency +50.0%."
    )


@pytest.mark.parametrize(
    ("verdict", "low", "high", "text"),
    [
        ("unclear", 0.995, 1.0103, "-0.5% to +1.03%"),
        ("unclear", 0.9896, 1.002, "-1.04% to +0.2%"),
        ("worse", 1.0002, 1.03, "+0.02% to +3.0%"),
        ("same", 0.9901, 1.0001, "-1.0% to +0.0%"),
    ],
)
def test_rounding_never_makes_an_interval_contradict_its_verdict(verdict, low, high, text):
    found = Comparison(metric="latency", base="a", new="b", ratio=1, low=low, high=high, verdict=verdict, margin=0.01)
    assert answer.interval(found) == text


def test_an_unclear_comparison_carries_its_margin():
    chance = random.Random(0)
    report = report_of(dict.fromkeys("ab", lambda call: MS * chance.uniform(1, 9)), seconds=0.1, margin=0.001)
    margins = {each.verdict: each.margin for each in report.comparisons}
    assert margins["unclear"] == 0.001 and margins["same"] is None


def test_outliers_leave_the_difference_visible_in_both_charts():
    chance = random.Random(0)

    def spiky(ms):
        return lambda call: ms * MS * chance.uniform(1, 1.02) * (40 if chance.random() < 0.05 else 1)

    report = report_of({"a": spiky(0.657), "b": spiky(0.332)}, seconds=0.5)
    [section] = samples_section(report.cases)
    over_time, distribution = (card.blocks.figure for card in section.blocks.blocks)
    for scale in (over_time.y, distribution.x):
        assert scale.at(0.657 * MS) - scale.at(0.332 * MS) > 25
    assert outlier_fence([10] * 9 + [19]) >= 19  # A throttled stretch is no outlier.


@pytest.mark.parametrize(("results", "word"), [(["pass"], "match"), (["pass", "fail"], "differ")])
def test_whether_the_outputs_are_right_stands_beside_the_latency(results, word):
    report = report_of({"a": MS, "b": MS}, seconds=0.1)
    report.cases[1].outputs = [OutputReport(dtype="float32", shape=(1,), against="a", result=each) for each in results]
    tile = pair_tiles(Topic(report, report.cases, report.comparisons)).items[1]
    assert (tile.name, tile.value) == ("Outputs", word)


def test_a_paced_sweep_leads_with_its_highest_rate_and_has_a_row_for_each(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    name, cases = "a-model-with-a-rather-long-name.pte", []
    for rate in (30, 3000):
        report = build_report(record_of({f"{name}, {rate} Hz": MS}, seconds=1, rate=rate))
        report.cases[0].pacing.sweep, report.cases[0].pacing.highest_rate = name, 30
        cases += report.cases
    report.cases = cases
    assert answer.report_answer(report).startswith(f"The highest rate that {name} holds is 30 Hz. At 3000 Hz it had")
    lines = str(Result.of(report)).splitlines()
    rows = [line.split()[:3] for line in lines[lines.index("Rates") + 2 :][:3]]
    assert lines[0] == name and rows == [["30", "Hz", "yes"], ["3000", "Hz", "no"], []]
    cases[0].pacing.holds, cases[1].pacing.holds, cases[0].pacing.highest_rate = False, True, 3000
    assert "holds is 3000 Hz. But at 30 Hz it had" in answer.report_answer(report)
