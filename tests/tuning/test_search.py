"""The search's choices, against variants whose speed and loss are scripted."""

import time
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest
from conftest import strict_json

from fairlap.catalog.index import CATALOG
from fairlap.errors import InputError, MeasureError
from fairlap.quality.report import QualityReport
from fairlap.record.observations import Device
from fairlap.record.store import Record
from fairlap.reports import CaseReport, Check, Comparison, Report, metric, warning
from fairlap.spec.options import Spec
from fairlap.tuning import confirming
from fairlap.tuning.bench import Bench
from fairlap.tuning.confirming import choose_finalists, decide
from fairlap.tuning.document import TuneResult
from fairlap.tuning.report import Variant
from fairlap.tuning.request import Request
from fairlap.tuning.search import Search
from fairlap.tuning.splitting import Split
from fairlap.tuning.study import Site, Study, Survey
from fairlap.tuning.trials import Shares, Trial
from fairlap.tuning.workshop import PLAIN, Workshop

LAYERS = [f"layer{index}" for index in range(20)]
SPEEDS = {"executorch": 1, "onnx": 0.8, "litert": 1.1}


def request_of(**changes):
    fields = {
        "source": "m.py:f", "folder": Path(), "name": "m", "spec": Spec(), "allowed": 0.01, "by_kl": False,
        "goal": CATALOG["latency"],
        "budgets": {}, "formats": tuple(SPEEDS), "seconds": 600, "exporting": {},
    }  # fmt: skip
    return Request(**fields | changes)


def case_of(label, **values):
    quality = QualityReport(score="accuracy", source="data", samples=500)
    metrics = {name: metric(name, value) for name, value in values.items()}
    return CaseReport(label=label, device="local", status="ok", metrics=metrics, outputs=[], threads=1, quality=quality)


class World:
    """It stands in for the workshop and the bench. A variant loses `harm` times the noise of its rounded layers."""

    together, workers = Workshop.together, 2
    speed, fit, families = Bench.speed, Bench.fit, Bench.families
    survey = Survey("", {"executorch": [], "onnx": ["fuse"], "litert": []})
    device = SimpleNamespace(describe=lambda: Device(name="local"), reading=lambda: None)

    def __init__(self, noise, harm=1, broken=(), crashing=(), warnings=()):
        self.noise, self.harm, self.broken, self.crashing = dict.fromkeys(LAYERS, 1e-4) | noise, harm, broken, crashing
        self.built, self.warnings, self.variants = [], list(warnings), {}

    def model(self, variant):
        self.variants[path := Path("cache", variant.label, "m")] = variant
        return path

    def build(self, variant, progress):
        if variant.to in self.broken:
            raise InputError(f"{variant.to} is not installed.")
        if variant in self.broken:
            raise InputError(f"{variant.label} can't be lowered.")
        self.built += [] if variant in self.built else [variant]

    def discard(self, variant):
        pass

    def study(self, progress):
        sites = [Site([name], noise) for name, noise in self.noise.items()]
        roundings = dict.fromkeys(("static", "by-row", "by-tensor"), sites)
        return Study(dict.fromkeys(LAYERS, 100), roundings)

    def profile(self, model, row, progress):
        return Shares(dict.fromkeys(LAYERS, 0.05), convolutions=1)

    def time(self, model, row, progress):
        variant = self.variants[model]
        if variant.to in self.crashing and variant != PLAIN:
            raise MeasureError(f"{model} crashed.")
        rounded, kept = {"int8": 0.3, "int8-dynamic": 0.8}.get(variant.quantize, 1), len(variant.keep_float) / 20
        latency = 1e6 * SPEEDS[variant.to] * (kept + (1 - kept) * rounded) * (0.8 if variant.rewrites else 1)
        return case_of(variant.label, latency=latency, file_size=1000 if variant.quantize else 4000)

    def score(self, model, threads, rows, progress):
        variant = self.variants[model]
        noise = sum(each for name, each in self.noise.items() if name not in variant.keep_float)
        loss = min(0.7, self.harm * noise) if variant.quantize in ("int8", "int8-dynamic") else 0
        return Report(cases=[case_of(variant.label, accuracy=0.9 - loss)], comparisons=[], warnings=self.warnings)


def codes(search):
    return [each["code"] for each in strict_json(msgspec.json.encode({"warnings": search.warnings}))["warnings"]]


def searched(world, folder, progress=lambda *_: None, **changes):
    world.request = request_of(**changes)
    search = Search(world.request, world, world, folder, time.monotonic(), progress)
    search.begin(Split(tuple(range(500)), tuple(range(500, 1000))))
    return search, search.run()


@pytest.mark.parametrize("ruined", [0, 9, 19])
def test_only_the_ruined_layer_stays_in_float_and_the_rewrite_is_found(ruined, tmp_path):
    search, exhausted = searched(world := World({f"layer{ruined}": 2}), tmp_path)
    assert exhausted and search.qualifiers()[0].variant == Variant("onnx", "int8", (f"layer{ruined}",), ("fuse",))
    assert len(world.built) <= 7


def test_the_uniform_variant_wins_where_the_simulation_overstates_the_harm(tmp_path):
    search, _ = searched(World({"layer3": 0.2}, harm=0.01), tmp_path, formats=("executorch",))
    assert search.qualifiers()[0].variant == Variant("executorch", "int8")


def test_more_layers_are_kept_where_the_simulation_understates_it(tmp_path):
    world = World({f"layer{index}": 0.01 / 2**index for index in range(20)}, harm=10)
    best = searched(world, tmp_path, formats=("executorch",))[0].qualifiers()[0]
    assert best.variant.keep_float == tuple(LAYERS[:5]) and best.loss <= 0.01


def test_what_fails_is_listed_and_the_search_goes_on(tmp_path):
    search, _ = searched(World({}, broken=["onnx"], crashing=["executorch"]), tmp_path)
    assert search.qualifiers()[0].variant == Variant("litert", "int8")
    assert search.trials[Variant("onnx", "int8")].error == "onnx is not installed."
    assert search.trials[Variant("executorch", "int8")].error == "m crashed."


@pytest.mark.parametrize(("noise", "failing", "kept"), [({}, 0, 1), ({"layer3": 2, "layer5": 1e-3}, 1, 2)])
def test_a_failure_of_one_variant_leaves_the_rest_of_its_family(noise, failing, kept, tmp_path):
    broken = Variant("litert", "int8", ("layer3",)[:failing])
    search, _ = searched(World(noise, broken=[broken]), tmp_path, formats=("litert",))
    best = search.qualifiers()[0].variant
    assert search.trials[broken].error and (best.quantize, len(best.keep_float)) == ("int8", kept)


def test_a_family_is_given_up_where_the_failure_is_not_one_variants(tmp_path):
    def build(variant, progress):
        raise InputError(f"{variant.label} can't be lowered.")

    (world := World({})).build = build
    for each, most in (world, 2), (World({}, broken=["litert"]), 1):
        search, exhausted = searched(each, tmp_path / str(most), formats=("litert",))
        assert exhausted and sum(variant.quantize == "int8-dynamic" for variant in search.trials) == most


@pytest.mark.parametrize("holds", [True, False])
def test_variants_far_behind_are_tried_only_if_the_finalists_fail(holds, monkeypatch, tmp_path):
    def confirm(search, record):
        rounds.append([trial.variant for trial in choose_finalists(search)])
        return SimpleNamespace(winner=next((each for each in rounds[-1] if holds or each != FAST), PLAIN))

    monkeypatch.setattr(confirming, "confirm", confirm)
    world, rounds = World({}), []
    world.survey, world.request = Survey("", {"onnx": []}), request_of(formats=("onnx",))
    search = Search(world.request, world, world, tmp_path, time.monotonic(), lambda *_: None)
    search.begin(Split(tuple(range(500)), tuple(range(500, 1000))))
    confirmed, exhausted = confirming.search_and_confirm(search, None)
    assert exhausted and rounds[0] == [FAST] and (SAFE in world.built) != holds
    assert (confirmed.winner, len(rounds)) == ((FAST, 1) if holds else (SAFE, 2))


def test_a_budget_rules_out_what_is_over_it(tmp_path):
    search, _ = searched(World({}), tmp_path, goal=CATALOG["file_size"], budgets={"latency": 0.25e6})
    assert {(trial.variant.to, trial.variant.quantize) for trial in search.qualifiers()} == {("onnx", "int8")}
    with pytest.raises(InputError, match="gets no energy"):
        searched(World({}), tmp_path / "other", budgets={"energy": 1})


def test_it_goes_on_after_an_interruption_without_measuring_anything_twice(tmp_path):
    def note(doing, done):
        if doing.startswith("Scoring onnx"):
            raise KeyboardInterrupt

    world = World({"layer4": 2})
    with pytest.raises(KeyboardInterrupt):
        searched(world, tmp_path / "a", note)
    world.time = lambda model, *rest, real=world.time: timed.append(model) or real(model, *rest)
    before, timed = set(world.built), []
    resumed, _ = searched(world, tmp_path / "a")
    assert not {world.variants[model] for model in timed} & {PLAIN, *before}
    assert resumed.qualifiers()[0] == searched(World({"layer4": 2}), tmp_path / "b")[0].qualifiers()[0]


def test_without_time_nothing_is_built(tmp_path):
    search, exhausted = searched(world := World({}), tmp_path, seconds=1)
    assert not exhausted and not world.built and not choose_finalists(search)
    assert codes(search) == ["time-spent"]


def test_a_model_that_cannot_be_simulated_still_gets_its_uniform_variants(tmp_path):
    def fail(progress):
        raise InputError("Its outputs have no gradient.")

    (world := World({})).study = fail
    search, _ = searched(world, tmp_path)
    assert codes(search) == ["not-simulated"] and search.qualifiers()[0].variant.quantize == "int8"


def test_a_float_model_that_guesses_is_refused(tmp_path):
    with pytest.raises(InputError, match="--metric agreement"):
        searched(World({}, warnings=[warning("score-by-chance", "Half are right.")]), tmp_path)


def test_an_emulator_chooses_only_by_size(tmp_path):
    world = World({})
    world.device = SimpleNamespace(describe=lambda: Device(name="adb", emulator=True))
    with pytest.raises(InputError, match="An emulator"):
        searched(world, tmp_path)
    assert searched(world, tmp_path, goal=CATALOG["file_size"])[0].qualifiers()[0].variant.quantize


FAST, SAFE = Variant("onnx", "int8"), Variant("onnx", "int8-dynamic")


def report_of(figures, verdict="better", result="pass"):
    cases = [case_of(each.label, latency=latency, accuracy=score) for each, (latency, score) in figures.items()]
    pairs = [{"base": PLAIN.label, "new": each.label} for each in list(figures)[1:]]
    return Report(
        cases=cases,
        comparisons=[
            Comparison(metric="latency", ratio=latency / figures[PLAIN][0], verdict=verdict, **pair)
            for pair, (latency, _) in zip(pairs, list(figures.values())[1:], strict=True)
        ],
        gate=[Check(check="accuracy", result=result, reason="", **pair) for pair in pairs],
        warnings=[],
    )


def decided(fast=0.9, safe=0.9, verdict="better", result="pass", **changes):
    figures = {PLAIN: (10e6, 0.9), FAST: (2e6, fast), SAFE: (4e6, safe)}
    found = decide(request_of(**changes), report_of(figures, verdict, result), list(figures))
    return found.winner, found.qualified, found.proven


def test_the_confirmation_alone_names_the_winner():
    assert decided() == (FAST, True, True)
    assert decided(fast=0.89, result="undecided") == (FAST, True, False)
    assert decided(fast=0.889) == (SAFE, True, True)
    assert decided(fast=0.8, safe=0.8) == decided(verdict="unclear") == (PLAIN, True, True)
    assert decided(budgets={"latency": 1e6}) == (PLAIN, False, False)
    assert decided(fast=0.8, budgets={"latency": 5e6})[0] == SAFE


def test_a_format_that_was_asked_for_need_not_beat_the_plain_export(tmp_path):
    search, _ = searched(World(dict.fromkeys(LAYERS, 2)), tmp_path, formats=("litert",))
    assert {trial.variant.to for trial in choose_finalists(search)} == {"litert"}
    assert decided(verdict="worse", formats=("onnx",)) == (FAST, True, True)
    assert decided(fast=0.8, safe=0.8, formats=("onnx",)) == (PLAIN, True, True)


def test_a_budget_on_the_score_keeps_more_layers_in_float(tmp_path):
    options = {"formats": ("executorch",), "allowed": 0.1, "budgets": {"accuracy": 0.89}}
    search, _ = searched(World({"layer3": 0.03}), tmp_path, **options)
    assert search.qualifiers()[0].variant == Variant("executorch", "int8", ("layer3",))


def test_going_on_tries_again_what_failed_and_confirms_on_as_many_samples_as_the_new_time_allows(tmp_path):
    assert len(searched(World({}), tmp_path, seconds=1)[0].journal.split.confirmation) == 100
    searched(World({}, broken=["onnx"]), tmp_path)
    search, _ = searched(World({}), tmp_path)
    assert search.qualifiers()[0].variant.to == "onnx" and len(search.journal.split.confirmation) == 500


def test_a_function_that_may_point_either_way_is_refused(tmp_path):
    def score(*given):
        report = World.score(world, *given)
        report.cases[0].quality.function = "own"
        return report

    world = World({}, warnings=[warning("score-assumed", "own is about the same on shuffled labels.")])
    world.score = score
    with pytest.raises(InputError, match=r"own\.lower_is_better"):
        searched(world, tmp_path)


def test_a_safer_variant_that_was_built_is_a_finalist_where_the_best_two_barely_qualify(tmp_path):
    search, _ = searched(world := World({"layer3": 0.007}), tmp_path, seconds=1)
    safer = Variant("litert", "int8", ("layer3",))
    search.journal.trials += map(search._time, (Variant("onnx", "int8"), Variant("executorch", "int8"), safer))
    search._score_promising()
    assert choose_finalists(search)[2:] == [search.trials[safer]] and safer in world.built


def test_a_finalist_is_not_held_to_the_threads_of_one_that_failed(monkeypatch):
    def measure(search, finalists, record):
        threads, figures = finalists[1].threads, {PLAIN: (20e6, 0.9), FAST: (2e6, 0.8), SAFE: (8e6, 0.9)}
        found = {t.variant: (figures[t.variant][0] / threads, figures[t.variant][1]) for t in finalists}
        return Record(report_of(found))

    trials = {each: Trial(each, threads=threads) for each, threads in ((PLAIN, 2), (FAST, 1), (SAFE, 2))}
    monkeypatch.setattr(confirming, "choose_finalists", lambda search: [trials[FAST], trials[SAFE]])
    monkeypatch.setattr(confirming, "_measure", measure)
    monkeypatch.setattr(confirming, "build_report", lambda record: record.header)
    monkeypatch.setattr(confirming, "save_record", lambda *_: None)
    search = SimpleNamespace(request=request_of(budgets={"latency": 5e6}), trials=trials)
    found = confirming.confirm(search, Record(None))
    assert (found.winner, found.qualified, found.lost[FAST][0]) == (SAFE, True, "unconfirmed")


@pytest.mark.parametrize(
    ("outcome", "codes", "words"),
    [
        ("lossy", [], "No variant was shown to beat the float model within 1 point"),
        ("over-budget", [], "No variant was shown to beat the float model within 1 point and the budgets"),
        ("failed", [], "Every variant that was tried failed"),
        ("not-lowered", ["time-spent"], "The time ran out before"),
    ],
)
def test_the_answer_says_why_the_float_model_was_kept(outcome, codes, words):
    result = SimpleNamespace(
        score="accuracy", _allowed=0.01, max_kl=None, winner=SimpleNamespace(qualified=True),
        warnings=[warning(code, "") for code in codes],
        candidates=[SimpleNamespace(outcome=each) for each in ("winner", outcome)],
    )  # fmt: skip
    assert TuneResult._why_kept(result).startswith(words)
