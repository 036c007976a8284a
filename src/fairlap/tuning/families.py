"""A family is one runtime at one precision. It proposes its next variant from how its earlier ones did."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import combinations, product
from typing import NamedTuple

from msgspec.structs import replace

from fairlap.exporting.job import Format, Quantization
from fairlap.exporting.rewrites import REWRITES
from fairlap.tuning.ladder import Rung, climb
from fairlap.tuning.report import Variant
from fairlap.tuning.request import Request
from fairlap.tuning.study import Rounding, Site, Study, Survey
from fairlap.tuning.trials import Shares, Trial

HOPELESS_NOISE = 0.5  # This is 3 dB.
WORTHWHILE = 0.97  # A variant is lowered only if it may cost less than this share of the one that it has to beat.
# Real models lose one to three times their noise in accuracy. The first try is bolder, since a miss teaches too.
_FIRST_NOISE, _FIRST_NOISE_A_LOSS = 0.03, 5
_LEFT_AFTER_RUIN = 0.02
_REWRITE_HOPE = 0.9
_QUICKEST_FIRST = ("litert", "onnx", "executorch")
_PRECISIONS: tuple[Quantization | None, ...] = ("int8", "int8-dynamic", "fp16", None)


class Proposal(NamedTuple):
    cost: float  # The most hopeful guess at its value of the metric that is minimised.
    variant: Variant


@dataclass
class Family:
    uniform: Variant
    hope: float  # The least that its uniform variant may cost, as a share of the plain export.
    first_noise: float  # The most that the first variant to be tried may have.
    rungs: list[Rung] = field(default_factory=lambda: [Rung()])
    steps: list[Variant] = field(default_factory=list)  # The rungs' variants, unless they only keep layers in float.
    sites: list[Site] = field(default_factory=list)
    parents: list["Family"] = field(default_factory=list)  # The same with one rewrite fewer.

    def variant(self, step: int) -> Variant:
        """Returns the variant with that rung's layers in float."""
        return self.steps[step] if self.steps else replace(self.uniform, keep_float=self.rungs[step].kept)

    def tried(self, trials: Mapping[Variant, Trial]) -> dict[int, Trial]:
        """Returns the family's trials by their rungs."""
        return {step: trials[each] for step in range(len(self.rungs)) if (each := self.variant(step)) in trials}

    def propose(self, request: Request, trials: Mapping[Variant, Trial], plain: float) -> Iterator[Proposal]:
        """Yields the variants that are worth trying next, if they cost little enough. `plain` is the plain export's."""
        tried = self.tried(trials)
        own = _without_failed(tried)
        guides = [own] if own else [_without_failed(parent.tried(trials)) for parent in self.parents]
        if not all(guides) or _is_broken(tried, trials):
            return
        usable = [step for step, rung in enumerate(self.rungs) if rung.noise < HOPELESS_NOISE and step not in tried]
        # Rewrites are combined only as far as each one did well alone.
        guide = max(guides, key=lambda each: min(t.metrics[request.goal.name] for t in each.values()), default={})
        costs = {step: trial.metrics[request.goal.name] for step, trial in guide.items()}
        lossy = {step: trial.loss for step, trial in guide.items() if is_lossy(request, trial) and trial.loss}
        sound = min((step for step in guide if step > max(lossy, default=-1)), default=None)

        def cost(step: int) -> float:
            return self._cost(step, costs, plain) * (_REWRITE_HOPE if guide and not own else 1)

        if self.parents:
            # A rewrite gains little beside the choice of layers, so it waits while a bolder choice is to be tried.
            pending = (each.cost for parent in self.parents for each in parent.propose(request, trials, plain))
            steps = [] if tried or sound is None or min(pending, default=costs[sound]) < costs[sound] else [sound]
        elif sound is None:
            steps = self._after(usable, lossy, request.allowed)
        else:
            bolder = _between(usable, max(lossy, default=-1), sound)
            steps = [step for step in bolder if cost(step) < WORTHWHILE * costs[sound]]
            # A variant that barely qualifies may fail its confirmation, so a safer one is good to have.
            if sound == max(own) and (own[sound].loss or 0) > request.allowed / 2:
                steps += self._first_under(usable, self.rungs[sound].noise / 3, sound)
        yield from (Proposal(cost(step), self.variant(step)) for step in steps[:1])

    def _after(self, usable: list[int], lossy: Mapping[int, float], max_drop: float) -> list[int]:
        """Returns the first rung to try or, after a loss, the one with as much less noise as the loss must fall."""
        if not lossy:
            # Where a few layers ruin the model, what is left without them is worth a try however noisy it seems.
            return self._first_under(usable, max(self.first_noise, _LEFT_AFTER_RUIN * self.rungs[0].noise), -1)
        last = max(lossy)
        share = min(0.5, max(0.05, 0.7 * max_drop / lossy[last]))
        return self._first_under(usable, self.rungs[last].noise * share, last)

    def _first_under(self, usable: list[int], noise: float, after: int) -> list[int]:
        """Where none is that quiet, the quietest is still worth a try, since the noise is only an estimate."""
        later = [step for step in usable if step > after]
        return [step for step in later if self.rungs[step].noise <= noise][:1] or later[-1:]

    def _cost(self, step: int, costs: Mapping[int, float], plain: float) -> float:
        """The layers in float cost what they do in the plain export, and the others what they do when rounded."""
        uniform = self.hope * plain
        if costs:
            nearest = min(costs, key=lambda other: abs(other - step))
            share, measured = min(0.9, self.rungs[nearest].share), costs[nearest]
            uniform = max(0.3 * measured, min(measured, (measured - share * plain) / (1 - share)))
        return uniform + self.rungs[step].share * max(0, plain - uniform)


def _between(usable: list[int], lossy: int, sound: int) -> list[int]:
    """Until one has lost, the boldest comes first, so that a mixed variant never wins where a uniform would do."""
    steps = [step for step in usable if lossy < step < sound]
    return steps[:1] if lossy < 0 else steps[len(steps) // 2 :][:1]


def _without_failed(tried: Mapping[int, Trial]) -> dict[int, Trial]:
    return {step: trial for step, trial in tried.items() if not trial.error}


def _is_broken(tried: Mapping[int, Trial], trials: Mapping[Variant, Trial]) -> bool:
    """One failure may be particular to its variant. A second is not, and nor is one that another variant had too."""
    errors = [trial.error for trial in tried.values() if trial.error]
    return len(errors) > 1 or sum(trial.error in errors for trial in trials.values()) > 1


def is_lossy(request: Request, trial: Trial) -> bool:
    """Returns whether a variant that was scored lost too much."""
    return trial.loss is not None and not request.allows(trial.loss)


def families_of(request: Request, survey: Survey, shares: Shares, on_arm: bool) -> list[Family]:
    """Returns a family for each format, precision and set of rewrites, each with only its uniform variant so far."""
    # No rewrite changes the weights, which are nearly all of a model's size.
    for_speed = request.goal.unit != "bytes" or request.budgets
    first_noise = min(HOPELESS_NOISE, max(_FIRST_NOISE, _FIRST_NOISE_A_LOSS * request.allowed))
    found: dict[Variant, Family] = {}
    # Of families that promise as much, the first is tried first, and ExecuTorch's lowering is the slowest.
    for quantize, to in product(_PRECISIONS, sorted(request.formats, key=_QUICKEST_FIRST.index)):
        names, hope = survey.rewrites[to] if for_speed else [], _hope(request, to, quantize, shares, on_arm)
        doubtful = [name for name in names if not REWRITES[name].never_slower]
        for left_out in (each for count in range(len(doubtful), -1, -1) for each in combinations(doubtful, count)):
            variant = Variant(to, quantize, (), tuple(name for name in names if name not in left_out))
            fewer = (
                tuple(each for each in variant.rewrites if each != name) for name in doubtful if name not in left_out
            )
            found[variant] = Family(
                variant, hope, first_noise, parents=[found[replace(variant, rewrites=each)] for each in fewer]
            )
    return list(found.values())


def add_ladders(families: list[Family], study: Study, request: Request, shares: Shares) -> None:
    """Gives each family that rounds to 8 bits its variants with layers in float."""
    in_bytes = request.goal.unit == "bytes"
    costs = {name: weights if in_bytes else shares.of_layer(name) for name, weights in study.weights.items()}
    ladders = {rounding: climb(sites, costs) for rounding, sites in study.sites.items()}
    for family in families:
        if rounding := _rounding(family.uniform, shares):
            family.rungs, family.sites = ladders[rounding], study.sites[rounding]


def _rounding(variant: Variant, shares: Shares) -> Rounding | None:
    if variant.quantize == "int8-dynamic":
        return "by-tensor" if variant.to == "onnx" else "by-row"
    if variant.quantize != "int8":
        return None
    # Outside ExecuTorch, only what lies between convolutions is rounded beside the layers' own inputs.
    return "static" if variant.to == "executorch" or shares.convolutions > 0.5 else "static-inputs"


def _hope(request: Request, to: Format, quantize: Quantization | None, shares: Shares, on_arm: bool) -> float:
    if request.goal.unit == "bytes":
        # A runtime that maps its file needs less memory for the same weights, and no file is much smaller.
        return {None: 1 if request.goal.exact else 0.5, "fp16": 0.45, "int8": 0.22}.get(quantize, 0.21)
    # Ranges taken at each inference gain less in convolutions, which ONNX Runtime then leaves in float.
    dynamic = 0.2 + (0.7 if to == "onnx" else 0.15) * shares.convolutions
    # Few x86 CPUs compute in fp16.
    return {None: 0.6, "fp16": 0.4 if on_arm else 0.97, "int8": 0.22}.get(quantize, dynamic)
