"""Measures the finalists against the plain export, on samples that the search never saw, and names the winner."""

import math
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial

from fairlap.benchmark.measuring import criteria_of, measure
from fairlap.benchmark.reporting import build_report
from fairlap.catalog.index import CATALOG
from fairlap.errors import FairlapError, MeasureError
from fairlap.quality.agreement import BY_VARIANCE, Agreement
from fairlap.record.labels import relabel
from fairlap.record.saving import save_record
from fairlap.record.store import Record
from fairlap.reports import CaseReport, Report
from fairlap.spec.options import Spec
from fairlap.stats.intervals import samples_needed
from fairlap.tuning.report import Outcome, Variant
from fairlap.tuning.request import Request
from fairlap.tuning.search import Search
from fairlap.tuning.trials import Trial, values_of
from fairlap.tuning.words import about_excess, about_loss
from fairlap.tuning.workshop import PLAIN

_SECONDS_A_CASE, _MOST_SECONDS_A_CASE = 4, 30
_SHARE_A_CASE = 1 / 150  # Of --time, so that giving more narrows the intervals, as their advice says.
_OUTPUTS_SLACK_DB = 6


@dataclass(frozen=True)
class Confirmation:
    report: Report
    winner: Variant
    lost: dict[Variant, tuple[Outcome, str]]  # Each other finalist, with why it lost.
    qualified: bool
    proven: bool


def choose_finalists(search: Search) -> list[Trial]:
    """Returns the two best qualifiers that beat the plain export, and the safest where that is another."""
    found = [trial for trial in search.qualifiers() if search.cost(trial) <= search.horizon()]
    found = found[: next((place for place, trial in enumerate(found) if trial.variant == PLAIN), len(found))]
    safest = min(found, key=lambda trial: (trial.variant.quantize is not None, trial.loss or 0), default=None)
    return [trial for place, trial in enumerate(found) if place < 2 or trial is safest]


def search_and_confirm(search: Search, record: Record) -> tuple[Confirmation, bool]:
    """Returns the outcome, and whether the search ended because nothing promising was left.

    Variants that are far behind the best are left alone, unless all the finalists fail.
    """
    exhausted = search.run()
    finalists, confirmed = choose_finalists(search), confirm(search, record)
    if finalists and confirmed.winner == PLAIN:
        search.reach = math.inf
        exhausted = search.run()
        if choose_finalists(search) != finalists:
            confirmed = confirm(search, record)
    return confirmed, exhausted


def confirm(search: Search, record: Record) -> Confirmation:
    """Returns the outcome of one interleaved measurement, which it saves as the record.

    All run with the best finalist's threads. If that one fails and another needs other threads, the rest run again.
    """
    request, plain, rivals = search.request, search.trials[PLAIN], choose_finalists(search)
    dropped: dict[Variant, tuple[Outcome, str]] = {}
    while True:
        finalists = [plain, *rivals]
        variants, measured = (
            [trial.variant for trial in finalists],
            _measure(search, finalists, replace(deepcopy(record), path=None)),
        )
        save_record(measured, record.path or request.spec.save, request.name)
        record.path = measured.path  # A later measurement replaces this one.
        found = decide(request, build_report(measured), variants)
        if not rivals or found.lost.get(rivals[0].variant, ("beaten",))[0] == "beaten":
            break
        failed = rivals.pop(0)
        heirs = [search.trials[found.winner]] if found.winner != PLAIN else [plain, *rivals]
        if all(trial.threads == failed.threads for trial in heirs):
            break
        dropped[failed.variant] = found.lost[failed.variant]
    return replace(found, lost=found.lost | dropped)


def _measure(search: Search, finalists: list[Trial], record: Record) -> Record:
    request, variants = search.request, [trial.variant for trial in finalists]

    def tell(doing: str = "", done: float | None = None) -> None:
        search.progress("Confirming the finalists on new samples", None)

    for error in search.workshop.together([partial(search.workshop.build, each) for each in variants], tell):
        if isinstance(error, FairlapError):
            raise error
    spec = _spec(search, finalists)
    record.header.criteria = criteria_of(replace(spec, budgets=tuple(request.budgets.items())))
    measure(spec, search.bench.device, record, tell)
    record = relabel(record, [variant.label for variant in variants])
    if failure := record.header.cases[0].failure:
        raise MeasureError(f"The float model failed in the confirmation: {failure.message}")
    return record


def _spec(search: Search, finalists: list[Trial]) -> Spec:
    request, bench, rivals = search.request, search.bench, finalists[1:] or finalists
    tails = (samples_needed(tail.quantile) for name in request.budgets if (tail := CATALOG[name].tail))
    # About a third of a short measurement goes to timed inferences, and the cases take equal turns.
    for_tails = 3 * max(tails, default=0) * max(each.metrics[bench.speed] for each in rivals) / 1e9
    spec = replace(
        bench.on(search.journal.split.confirmation),
        models=tuple(search.workshop.model(trial.variant) for trial in finalists),
        max_drop=None if request.by_kl else request.allowed,
        max_kl=request.allowed if request.by_kl else None,
        threads=(rivals[0].threads,) if rivals[0].threads else (),
        time=max(_SECONDS_A_CASE, min(_MOST_SECONDS_A_CASE, _SHARE_A_CASE * request.seconds), for_tails)
        * len(finalists),
    )
    if isinstance(spec.metric, Agreement):
        spec = replace(spec, metric=spec.metric.main)  # The float model's outputs are taken afresh for these samples.
    if search.journal.score == BY_VARIANCE:
        # Large values outweigh small ones in that score, so each part of the outputs is checked as well.
        spec = replace(spec, tolerance=max(3, -10 * math.log10(max(request.allowed, 1e-4)) - _OUTPUTS_SLACK_DB))
    return spec


def decide(request: Request, report: Report, variants: list[Variant]) -> Confirmation:
    """Returns the winner by the report, whose cases are those of the variants, with the plain export first."""
    cases, goal = dict(zip(variants, report.cases, strict=True)), request.goal.name
    lost = {each: fault for each, case in cases.items() if (fault := next(_faults(request, report, case), None))}
    better = {each.new for each in report.comparisons if (each.metric, each.verdict) == (goal, "better")}
    if PLAIN.to not in request.formats and any(each not in lost for each in variants[1:]):
        lost[PLAIN] = "beaten", f"It is only the baseline, since --to leaves out {PLAIN.to}."
    for variant in variants[1:] if PLAIN not in lost else ():
        if variant not in lost and variant.label not in better:
            lost[variant] = (
                "unconfirmed",
                f"Confirming showed no gain in {request.goal.title.lower()} over the float model.",
            )
    left = [variant for variant in variants[1:] if variant not in lost]
    # The paired ratios are sharper than the medians, and they are what the answer quotes.
    ratios = {each.new: each.change for each in report.comparisons if each.metric == goal} | {PLAIN.label: 1.0}
    winner = min(left, key=lambda variant: ratios.get(variant.label, math.inf), default=PLAIN)
    for variant in (each for each in variants if each not in lost and each != winner):
        excess = about_excess(request.goal, ratios.get(variant.label, 1), ratios.get(winner.label, 1))
        lost[variant] = "beaten", f"{excess} when confirmed."
    qualified = lost.pop(winner, None) is None
    checks = [check.result for check in report.gate or [] if check.new == winner.label and check.check != "outputs"]
    # The float model loses nothing, and as a baseline it has no checks of its budgets.
    proven = qualified and all(result == "pass" for result in checks) and bool(checks or not request.budgets)
    return Confirmation(report, winner, lost, qualified, proven)


def _faults(request: Request, report: Report, case: CaseReport) -> Iterator[tuple[Outcome, str]]:
    plain = report.cases[0]
    assert plain.quality
    score, values = CATALOG[plain.quality.score], values_of(case)
    if case.error or score.name not in values:
        yield "failed", case.error or "It got no score when confirmed."
        return
    if not request.allows(loss := request.loss(score, plain.metrics[score.name].value, values[score.name])):
        yield "unconfirmed", f"On the new samples it {about_loss(score, loss, request)}."
    for check in report.gate or []:
        if (check.new, check.check, check.result) == (case.label, "outputs", "fail"):
            yield "unconfirmed", check.reason
    yield from (("over-budget", sentence) for sentence in request.missed_budgets(values))
    for name in request.budgets.keys() - values.keys():
        yield "unconfirmed", f"Its {CATALOG[name].title.lower()} could not be measured."
