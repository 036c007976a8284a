"""Why each candidate lost, and what each of the winner's layers in float costs and avoids."""

import math
from collections.abc import Iterator

from fairlap.catalog.index import CATALOG
from fairlap.tuning.confirming import Confirmation
from fairlap.tuning.families import HOPELESS_NOISE, is_lossy
from fairlap.tuning.ladder import noise_avoided
from fairlap.tuning.report import Candidate, KeptLayer, Outcome, Variant
from fairlap.tuning.search import Search
from fairlap.tuning.trials import Trial
from fairlap.tuning.words import about_excess, about_loss
from fairlap.tuning.workshop import PLAIN


def list_candidates(search: Search, confirmed: Confirmation, exhausted: bool) -> list[Candidate]:
    """Returns every variant that was tried, from the best, and then those that were passed over."""
    trials = sorted(search.journal.trials, key=search.cost)
    scored = [(search.cost(trial), trial.loss) for trial in trials if trial.loss is not None]
    found = []
    for trial in trials:
        outcome, reason = _outcome(search, confirmed, trial)
        own = search.cost(trial), trial.loss
        beaten = trial.loss is None or any(
            each != own and each[0] <= own[0] and each[1] <= trial.loss for each in scored
        )
        shown = (search.request.goal.name, search.bench.speed, search.journal.score, *search.request.budgets)
        found.append(
            Candidate(
                label=trial.variant.label, variant=trial.variant, outcome=outcome, reason=reason, threads=trial.threads,
                metrics={name: trial.metrics[name] for name in shown if name in trial.metrics}, loss=trial.loss,
                front=not beaten,
            )
        )  # fmt: skip
    return found + list(_passed_over(search, exhausted))


def _outcome(search: Search, confirmed: Confirmation, trial: Trial) -> tuple[Outcome, str]:
    request = search.request
    if trial.variant == confirmed.winner:
        return "winner", "It won." if confirmed.qualified else "It was kept, although it misses a budget."
    if trial.variant in confirmed.lost:
        return confirmed.lost[trial.variant]
    if trial.error:
        return "failed", trial.error
    if trial.loss and is_lossy(request, trial):
        return "lossy", f"It {about_loss(CATALOG[search.journal.score], trial.loss, request)}."
    if missed := " ".join(request.missed_budgets(trial.metrics)):
        return "over-budget", missed
    own, best = search.cost(trial), search.cost(search.trials[confirmed.winner])
    return "beaten", f"{about_excess(request.goal, own, best)}." if own >= best else "The finalists were ahead of it."


def _passed_over(search: Search, exhausted: bool) -> Iterator[Candidate]:
    unpromising = "It was unlikely to qualify and beat the finalists." if exhausted else "The time ran out first."
    for family in search.families:
        for step in (each for each in family.steps if each not in search.trials):
            yield Candidate(label=step.label, variant=step, outcome="not-lowered", reason=unpromising)
        variant, noise = family.uniform, family.rungs[0].noise
        if variant in search.trials or family.parents or family.steps:
            continue
        if noise >= HOPELESS_NOISE:
            reason = "In simulation, its noise is as large as the outputs themselves."
        elif family.tried(search.trials):
            reason = f"In simulation it keeps only {-10 * math.log10(noise):.0f} dB, so layers were kept in float."
        else:
            reason = unpromising
        yield Candidate(label=variant.label, variant=variant, outcome="not-lowered", reason=reason)


def list_kept_layers(search: Search, confirmed: Confirmation) -> list[KeptLayer]:
    """Returns the winner's layers in float, from the one that avoids the most noise."""
    if not (winner := confirmed.winner).keep_float:
        return []
    uniform = Variant(winner.to, winner.quantize, (), winner.rewrites)
    sites = next((family.sites for family in search.families if family.uniform == uniform), [])
    latency = {case.label: case.metrics["latency"].value for case in confirmed.report.cases if not case.error}
    shares = {name: search.journal.shares.of_layer(name) for name in winner.keep_float}
    # The winner's whole gain came from the layers that it rounds, and each other layer would have gained alike.
    gain = max(0, latency[PLAIN.label] - latency[winner.label]) / max(0.05, 1 - sum(shares.values()))
    avoided = noise_avoided(sites, winner.keep_float)
    found = (KeptLayer(name=name, time=share * gain, noise_avoided=avoided[name]) for name, share in shares.items())
    return sorted(found, key=lambda layer: -layer.noise_avoided)
