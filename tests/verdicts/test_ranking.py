"""With several cases, the answer is the fastest that passes, and no figure is rounded across its limit."""

import re
from decimal import Decimal

import numpy as np
import pytest
from conftest import strict_json
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import asdict, replace
from scripted import MS, record_of

from fairlap.benchmark.answer import amount
from fairlap.benchmark.reporting import build_report, join_reports
from fairlap.benchmark.result import Result
from fairlap.quality.stored import Quality
from fairlap.record.observations import Summary
from fairlap.reports import Comparison, Metric
from fairlap.view.words import metric_text

SAMPLES = 2000


def result_of(cases, **criteria):
    """Each case has a latency in ms and, optionally, a number of wrong answers."""
    record = record_of({label: ms * MS for label, (ms, *_) in cases.items()}, seconds=2, **criteria)
    for case in record.header.cases:
        for wrong in cases[case.label][1:]:
            right = np.arange(SAMPLES) >= wrong
            share = float(right.mean())
            case.summaries["accuracy"] = Summary(value=share, low=share - 0.01, high=share + 0.01)
            case.quality = Quality(
                score="accuracy",
                source="data.csv",
                sha256="0",
                samples=SAMPLES,
                names=record.add_array("names", np.zeros(SAMPLES, np.uint8)),
                values={"accuracy": record.add_array("accuracy", right)},
            )
    return Result(**asdict(build_report(record)))


VARIANTS = {"float": (8, 200), "int8": (4, 202), "mixed": (3, 222), "int4": (2, 400), "padded": (6, 300)}


def test_the_fastest_that_passes_leads_every_form():
    result = result_of(VARIANTS, max_drop=0.01)
    ranking = strict_json(result.to_json())["ranking"]
    assert [(place["label"], place["result"], "front" in place) for place in ranking["places"]] == [
        ("int4", "fail", True),
        ("mixed", "undecided", True),
        ("int8", "pass", True),
        ("padded", "fail", False),
        ("float", "pass", True),
    ]
    assert (ranking["best"], ranking["score"], "as_good" in ranking) == ("int8", "accuracy", False)
    for form in (str(result), result.to_markdown(), result.to_html()):
        text = " ".join(re.sub(r"<[^>]*>|[*`|\\]", " ", form).split())
        assert re.search(r"The fastest that passes is int8: latency \S+ ms, accuracy 89\.9%", text)
        assert "The gate is undecided on mixed, which ran faster." in text
        assert re.search(r"int4 2.00 ms .* mixed 3.00 ms .* int8 4.00 ms .* padded 6.00 ms .* float 8.00 ms", text)
    assert 'aria-label="Accuracy against latency"' in result.to_html()


def test_the_baseline_is_the_answer_when_nothing_else_passes():
    assert result_of({"float": (8, 200), "a": (2, 400), "b": (3, 500)}, max_drop=0.01).ranking.best == "float"


def test_a_tie_is_not_called_a_win():
    ranking = result_of({"a": (4,), "b": (2,), "c": (2,), "d": (2.2,)}, compared=False).ranking
    assert {ranking.best, *ranking.as_good} == {"b", "c"} and not any(place.front for place in ranking.places)


def test_cases_of_separate_runs_are_not_ranked():
    assert join_reports([record_of({label: 2 * MS}, seconds=0.1) for label in "ab"]).ranking is None


def test_a_lone_pair_leads_with_its_score_and_a_loss_is_no_good_news():
    document = result_of({"float": (8, 200), "int4": (2, 400)}).document()
    assert re.match(r"Accuracy is worse: -10\.0 points \(-11\.\d to -8\.\d points\)\. Faster: ", document.answer)
    assert document.tone == "plain"


def sign(number):
    return (number > 0) - (number < 0)


NEAR = st.integers(-2000, 2000).filter(bool).map(lambda step: Decimal(step) / 10**7)


@given(st.sampled_from(["0.5", "1", "2.25", "5"]).map(Decimal), NEAR)
def test_a_change_is_shown_on_its_own_side_of_the_gate(percent, offset):
    limit = percent / 100
    slower = Comparison(metric="latency", base="a", new="b", ratio=float(1 + limit + offset), limit=float(1 + limit))
    worse = Comparison(metric="accuracy", base="a", new="b", difference=float(-limit - offset), limit=float(-limit))
    assert sign(Decimal(amount(slower).removesuffix("%")) - percent) == sign(offset)
    assert sign(-Decimal(amount(worse).removesuffix(" points")) - percent) == sign(offset)


@pytest.mark.parametrize(("unit", "budget", "scale"), [("ns", 30 * MS, MS), ("share", 0.9, 0.01), ("bytes", 5e6, 1e6)])
@given(NEAR)
def test_a_value_is_shown_on_its_own_side_of_the_budget(unit, budget, scale, offset):
    shown = metric_text(Metric(unit=unit, value=budget * float(1 + offset), budget=budget))
    assert sign(Decimal(re.match(r"[\d.]+", shown)[0]) - round(Decimal(budget / scale))) == sign(offset)


def test_a_baseline_over_its_budget_fails_no_gate_and_is_not_the_one_to_pick():
    result = result_of({"fast": (2, 400), "right": (4, 200), "slow": (8, 200)}, budgets={"accuracy": 0.85})
    assert [(place.label, place.result) for place in result.ranking.places] == [
        ("fast", "fail"), ("right", "pass"), ("slow", "pass"),
    ]  # fmt: skip
    assert result.ranking.best == "right" and {check.result for check in result.gate} == {"pass"}


def test_the_model_after_a_reference_is_held_to_a_budget_on_its_score_alone():
    budgets = {"latency": 1.0 * MS, "accuracy": 0.85}
    record = record_of({"first": 4 * MS, "second": 0.5 * MS}, budgets=budgets)
    cases = record.header.cases
    cases.insert(0, replace(cases[0], label="reference"))
    for case, share in zip(cases, (0.7, 0.8, 0.9), strict=True):
        case.summaries = {"accuracy": Summary(value=share, low=share - 0.01, high=share + 0.01)}
    for case in cases[1:]:
        case.reference, case.baseline = "reference", case.baseline or "reference"
    assert [(check.new, check.check, check.result) for check in build_report(record).gate] == [
        ("first", "accuracy", "fail"), ("second", "latency", "pass"), ("second", "accuracy", "pass"),
    ]  # fmt: skip
