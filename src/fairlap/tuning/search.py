"""Lowers and tries the most promising variants, until none is left or the time is spent."""

import math
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import msgspec

from fairlap.catalog.index import CATALOG
from fairlap.errors import FairlapError, InputError
from fairlap.quality.report import QualityReport
from fairlap.record.files import without_home, write_atomically
from fairlap.reports import Warning, warning
from fairlap.spec.keywords import Progress
from fairlap.tuning.bench import Bench
from fairlap.tuning.families import WORTHWHILE, Family, add_ladders, is_lossy
from fairlap.tuning.report import Variant
from fairlap.tuning.request import Request
from fairlap.tuning.splitting import Split
from fairlap.tuning.trials import Shares, Trial, values_of
from fairlap.tuning.workshop import PLAIN, Stopped, Task, Workshop

_CONFIRMATION_SECONDS = 20  # Its timing, beside its launches and its scoring.
_SCORINGS = 2.5  # Scoring all the finalists takes this many times as long as the plain export does.
_REACH = 1.5  # A variant that costs this many times as much as a firm qualifier matters only if that one fails.


class Journal(msgspec.Struct):
    """All that an interrupted search needs in order to go on."""

    split: Split
    score: str
    scored: int  # How many of the search's samples could be used.
    shares: Shares
    trials: list[Trial]
    reserve: float  # The seconds that the confirmation will take.


@dataclass
class Search:
    request: Request
    workshop: Workshop
    bench: Bench
    folder: Path  # For its journal.
    began: float
    progress: Progress
    families: list[Family] = field(default_factory=list)
    warnings: list[Warning] = field(default_factory=list)
    reach: float = _REACH
    journal: Journal = field(init=False)
    _trial_seconds: float = 0  # What it took to time and score one variant, the last time.

    @property
    def trials(self) -> dict[Variant, Trial]:
        return {trial.variant: trial for trial in self.journal.trials}

    def begin(self, split: Split) -> None:
        """Takes up the journal of an interrupted search, or else measures the plain export."""
        with suppress(OSError, msgspec.DecodeError):
            self.journal = msgspec.json.decode((self.folder / "journal.json").read_bytes(), type=Journal)
            self._resume(split)
            return
        self.forget()
        request, model, began = self.request, self.workshop.model(PLAIN), time.monotonic()
        timed = self.bench.time(model, split.search[0], self._telling("Timing the float model"))
        if self.bench.device.describe().emulator and not request.goal.exact:
            raise InputError(
                "An emulator runs the code here, so its times and memory would choose no device's winner. "
                "Give a real device with --device, or --minimize size."
            )
        launches, split = time.monotonic() - began, self.bench.fit(split, timed.metrics[self.bench.speed].value / 1e9)
        began = time.monotonic()
        report = self.bench.score(model, timed.threads, split.search, self._telling("Scoring the float model"))
        scoring = (time.monotonic() - began) * len(split.confirmation) / len(split.search)
        scored = report.cases[-1]
        assert scored.quality
        metrics = values_of(scored) | values_of(timed)
        _check_plain(request, scored.quality, metrics, report.warnings)
        shares = self.bench.profile(model, split.search[0], self._telling("Profiling the float model"))
        reserve = _CONFIRMATION_SECONDS + 5 * launches + _SCORINGS * scoring
        plain = Trial(PLAIN, None, timed.threads, metrics, 0)
        self.journal = Journal(split, scored.quality.score, scored.quality.samples, shares, [plain], reserve)
        self._trial_seconds = launches + scoring / 2
        self._save()

    def _resume(self, split: Split) -> None:
        """What was missing may have been installed since, and there may be time to confirm on more samples."""
        journal, seconds = self.journal, self.trials[PLAIN].metrics[self.bench.speed] / 1e9
        journal.trials = [trial for trial in journal.trials if not trial.error]
        confirmation = self.bench.fit(split, seconds).confirmation
        journal.reserve += _SCORINGS * seconds * (len(confirmation) - len(journal.split.confirmation))
        journal.split = replace(journal.split, confirmation=confirmation)

    def run(self) -> bool:
        """Returns whether it ended because nothing promising was left."""
        self.families = self.families or self.bench.families(self.workshop.survey, self.journal.shares)
        self.warnings = []
        self._score_promising()
        if not (exhausted := self._explore()):
            symptom = f"{self.request.seconds:g} s were not enough for every variant."
            self.warnings.append(warning("time-spent", symptom))
        return exhausted

    def _explore(self) -> bool:
        if not self.workshop.survey.language_model:
            # The other CPUs can lower uniform variants meanwhile. A search that resumes needs its ladders first.
            beside = self._proposals(self.workshop.workers - 1) if len(self.trials) == 1 else []
            if not self._try(beside, [self._study]):
                return False
        while batch := self._proposals(self.workshop.workers):
            if not self._try(batch, []):
                return False
        return True

    def qualifiers(self) -> list[Trial]:
        """Returns the variants that are within --max-drop and the budgets, from the best."""
        scored = (trial for trial in self._within_budgets() if trial.loss is not None)
        return [trial for trial in scored if not is_lossy(self.request, trial)]

    def cost(self, trial: Trial) -> float:
        """Returns the trial's value of the metric that is minimised."""
        return trial.metrics.get(self.request.goal.name, math.inf)

    def horizon(self) -> float:
        """Returns the cost over which a variant is too far behind to be worth exporting, scoring or confirming."""
        return self.reach * self._firm_cost() if self.reach < math.inf else math.inf

    def forget(self) -> None:
        """Removes the journal. Timings go stale, so a search that has ended lends none to the next."""
        shutil.rmtree(self.folder, ignore_errors=True)

    def _bar(self) -> float:
        """Returns the cost that a variant must stay under. The runner-up matters, since the best may not hold."""
        found = self.qualifiers()
        rivals = found[1:2] + [trial for trial in found if trial.variant == PLAIN]
        return min(self.horizon(), WORTHWHILE * min(map(self.cost, rivals), default=math.inf))

    def _scoring_bar(self) -> float:
        """Those that barely qualify may all fail their confirmation, so a slower one that is at hand is scored too."""
        return max(self._bar(), WORTHWHILE * self._firm_cost())

    def _firm_cost(self) -> float:
        """Returns the least cost of a variant that loses at most half of what it may."""
        firm = (trial for trial in self.qualifiers() if (trial.loss or 0) <= self._room() / 2)
        return min(map(self.cost, firm), default=math.inf)

    def _room(self) -> float:
        """Returns the largest loss that both --max-drop and any budget on the score allow."""
        request, score = self.request, CATALOG[self.journal.score]
        if score.name not in request.budgets:
            return request.allowed
        room = request.loss(score, self.trials[PLAIN].metrics[score.name], request.budgets[score.name])
        return min(request.allowed, max(0, room))

    def _within_budgets(self) -> list[Trial]:
        """The plain export is only the baseline where its format was not asked for."""
        ran = (trial for trial in self.journal.trials if not trial.error and trial.variant.to in self.request.formats)
        return sorted((trial for trial in ran if not any(self.request.missed_budgets(trial.metrics))), key=self.cost)

    def _proposals(self, count: int) -> list[Variant]:
        trials, bar, request = self.trials, self._bar(), replace(self.request, allowed=self._room())
        found = (each for family in self.families for each in family.propose(request, trials, self.cost(trials[PLAIN])))
        return [each.variant for each in sorted(found, key=lambda each: each.cost) if each.cost < bar][:count]

    def _study(self, progress: Progress) -> None:
        try:
            study, shares = self.workshop.study(progress), self.journal.shares
            if not any(map(shares.of_layer, study.weights)):  # The profile named no module, so weights stand for time.
                whole = sum(study.weights.values()) or 1
                shares.modules = {name.removesuffix(":own"): count / whole for name, count in study.weights.items()}
            add_ladders(self.families, study, self.request, shares)
        except FairlapError as error:
            self.warnings.append(warning("not-simulated", without_home(str(error).splitlines()[0])))

    def _try(self, variants: list[Variant], others: list[Task]) -> bool:
        """Returns whether there was time for all of it. Nothing is measured while anything is being built."""
        deadline = self.began + self.request.seconds - self.journal.reserve - self._trial_seconds * len(variants)
        tell = self._telling("Exporting " + _listed(variants) if variants else "Simulating int8")
        builds: list[Task] = [partial(self.workshop.build, variant) for variant in variants]
        errors = self.workshop.together([*others, *builds], partial(tell, "", None), deadline)
        began = time.monotonic()
        for variant, error in zip(variants, errors[len(others) :], strict=True):
            if not isinstance(error, Stopped):
                self.journal.trials.append(
                    Trial(variant, self._cause(variant, error)) if error else self._time(variant)
                )
                self._save()
        self._score_promising()
        self._trial_seconds = (time.monotonic() - began) / max(1, len(variants))
        return not any(isinstance(error, Stopped) for error in errors)

    def _time(self, variant: Variant) -> Trial:
        try:
            tell = self._telling(f"Timing {variant.label}")
            case = self.bench.time(self.workshop.model(variant), self.journal.split.search[0], tell)
        except FairlapError as error:
            return Trial(variant, self._crash(variant, error))
        if self.request.goal.name not in case.metrics:
            return Trial(variant, f"Its runner gave no {self.request.goal.title.lower()}.")
        return Trial(variant, None, case.threads, values_of(case))

    def _score_promising(self) -> None:
        name = self.journal.score
        while waiting := [
            each for each in self._within_budgets() if each.loss is None and self.cost(each) < self._scoring_bar()
        ]:
            trial = waiting[0]
            tell = self._telling(f"Scoring {trial.variant.label}")
            try:
                self.workshop.build(trial.variant, tell)  # The cache may have lost it since an interruption.
                model = self.workshop.model(trial.variant)
                case = self.bench.score(model, trial.threads, self.journal.split.search, tell).cases[-1]
            except FairlapError as error:
                trial.error = self._crash(trial.variant, error)
            else:
                assert case.quality
                # A ruined model can make the user's own score seem to point the other way, which renames it.
                score = case.metrics.get(name) or case.metrics[case.quality.score]
                trial.metrics = values_of(case) | trial.metrics | {name: score.value}
                trial.loss = self.request.loss(CATALOG[name], self.trials[PLAIN].metrics[name], score.value)
            self._save()

    def _crash(self, variant: Variant, error: FairlapError) -> str:
        self.bench.device.reading()  # It raises if the device was lost, which is no fault of the variant's.
        self.workshop.discard(variant)
        return self._cause(variant, error)

    def _cause(self, variant: Variant, error: Exception) -> str:
        return without_home(str(error).replace(f"{self.workshop.model(variant).parent}/", ""))

    def _telling(self, doing: str) -> Progress:
        """Shows the search's own step, and returns a listener that goes on showing it."""
        self.progress(doing, None)
        return lambda *_: self.progress(doing, None)

    def _save(self) -> None:
        with write_atomically(self.folder / "journal.json") as stream:
            stream.write(msgspec.json.encode(self.journal))


def _check_plain(request: Request, quality: QualityReport, metrics: dict[str, float], warnings: list[Warning]) -> None:
    for found in (each for each in warnings if each.code == "score-by-chance"):
        raise InputError(
            f"The float model is hardly better than guessing, so even a ruined variant would lose nothing. "
            f"{found.message} To go by the float model's own answers, give --metric agreement."
        )
    if quality.function and any(each.code == "score-assumed" for each in warnings):
        raise InputError(
            f"{quality.function} is about the same on shuffled labels, so nothing says which way is better. "
            f"Check the labels, or set {quality.function}.lower_is_better to True or False."
        )
    for name in (request.goal.name, *request.budgets):
        if name not in metrics and not ((tail := CATALOG[name].tail) and tail.metric in metrics):
            raise InputError(f"`tune` gets no {name} for this model on this device. It gets: {', '.join(metrics)}.")


def _listed(variants: Iterable[Variant]) -> str:
    return " and ".join(variant.label for variant in variants)
