"""`tune --max-kl`, against a language model whose variants have a scripted speed and divergence."""

import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from test_search import World, request_of

from fairlap.errors import InputError
from fairlap.quality.report import QualityReport
from fairlap.reports import CaseReport, Comparison, Report, metric
from fairlap.spec.options import Spec
from fairlap.tuning.confirming import decide
from fairlap.tuning.language import LADDER, TextBench, for_language_model, halve_text
from fairlap.tuning.search import Search
from fairlap.tuning.study import Survey
from fairlap.tuning.workshop import PLAIN

RUNGS = list(LADDER)
LATENCIES = dict(zip([*RUNGS, PLAIN], (10e6, 11e6, 13e6, 16e6, 50e6), strict=True))
TEXT = " ".join(f"word{number}" for number in range(400))


def case_of(variant, divergence=None):
    values = {"token_latency": LATENCIES[variant], "kl_divergence": divergence}
    return CaseReport(
        label=variant.label, device="local", status="ok", outputs=[], threads=1,
        metrics={name: metric(name, value) for name, value in values.items() if value is not None},
        quality=QualityReport(score="kl_divergence", source="data", samples=4),
    )  # fmt: skip


def asked_for(limit):
    return for_language_model(request_of(allowed=limit, by_kl=True), Spec(max_kl=limit))


@pytest.fixture
def text(tmp_path):
    (tmp_path / "text.txt").write_text(TEXT)
    return Spec(data=str(tmp_path / "text.txt"))


@pytest.mark.parametrize(
    ("limit", "divergences", "first", "best"),
    [
        (0.1, (0.09, 0.06, 0.03, 0.01), 0, 0),
        (0.07, (0.06, 0.03, 0.02, 0.01), 1, 0),  # It moves down from where it started.
        (0.1, (0.4, 0.3, 0.2, 0.04), 0, 3),
        (0.04, (0.1, 0.06, 0.035, 0.01), 2, 2),
        (0.001, (0.1, 0.06, 0.03, 0.01), 3, None),
    ],
)
def test_the_fastest_variant_within_the_divergence_is_found(limit, divergences, first, best, text, tmp_path):
    world, request, found = World({}), asked_for(limit), dict(zip(RUNGS, divergences, strict=True))
    world.survey = Survey("", language_model=True)
    split, halves = halve_text(text, tmp_path)
    bench = TextBench(request, world.device, request.spec, halves)
    bench.time = lambda model, *_: case_of(world.variants[model])
    bench.score = lambda model, *_: SimpleNamespace(
        cases=[case_of(world.variants[model], found.get(world.variants[model], 0))], warnings=[]
    )
    search = Search(request, world, bench, tmp_path / "journal", time.monotonic(), lambda *_: None)
    search.begin(split)
    assert search.run() and world.built[0] == RUNGS[first]
    assert search.qualifiers()[0].variant == (PLAIN if best is None else RUNGS[best])


def test_a_finalist_that_diverges_too_far_on_the_other_half_loses():
    found = {PLAIN: 0, RUNGS[0]: 0.11, RUNGS[1]: 0.07}
    pairs = [
        Comparison(metric="token_latency", base=PLAIN.label, new=each.label, ratio=ratio, verdict="better")
        for each, ratio in zip(RUNGS, (0.2, 0.22), strict=False)
    ]
    report = Report(cases=[case_of(*each) for each in found.items()], comparisons=pairs, warnings=[])
    confirmed = decide(asked_for(0.1), report, list(found))
    assert confirmed.winner == RUNGS[1]
    assert confirmed.lost[RUNGS[0]][1] == "On the new samples it has a KL divergence of 0.11, and 0.1 is allowed."


def test_the_search_and_the_confirmation_share_no_text(text, tmp_path):
    split, halves = halve_text(text, tmp_path)
    bench = TextBench(asked_for(0.1), None, text, halves)
    specs = bench.on(split.search), bench.on(split.confirmation)
    assert [spec.limit for spec in specs] == [4, 8]
    first, second = (Path(spec.data).read_text() for spec in specs)
    assert first + second == TEXT and first.endswith(" ") and abs(len(first) - len(second)) < 20


def test_the_limit_is_on_the_divergence_unless_a_drop_is_given():
    usual, by_drop = (for_language_model(request_of(), asked) for asked in (Spec(), Spec(max_drop=0.01)))
    assert (usual.allowed, usual.by_kl, usual.spec.metric) == (0.1, True, "kl_divergence")
    assert (by_drop.allowed, by_drop.by_kl, by_drop.spec.metric) == (0.01, False, "perplexity")
    with pytest.raises(InputError, match="Leave out --to"):
        for_language_model(request_of(formats=("onnx",)), Spec())
