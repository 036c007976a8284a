"""The measuring method: rounds of fresh launches, whose blocks take turns. docs/method.md gives the reasons."""

import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial

from fairlap import protocol
from fairlap.devices import OpenDevice
from fairlap.errors import FairlapError, InputError
from fairlap.measure.heat import Cooling
from fairlap.measure.launches import Opened, Subject, failures_kept, launch
from fairlap.measure.series import MAX_SAMPLES, Block, Reservoir, medians
from fairlap.record.observations import Launch, Plan, Summary
from fairlap.record.store import Record
from fairlap.spec.keywords import Progress

MIN_ROUNDS = 6  # The fewest that give a median a 95% interval.
MAX_ROUNDS = 60
SECONDS_A_CASE = 5.0
WAITING = "Waiting for another fairlap command to finish"


@dataclass
class Schedule:
    seconds: float | None = None  # For all the subjects together. Without it, their number and speed decide.
    seed: int = 0
    most_rounds: int = MAX_ROUNDS
    cooling: bool = True  # Whether a hot device may cool before each round after the first.


def run_rounds(
    subjects: list[Subject], device: OpenDevice, record: Record, schedule: Schedule, progress: Progress
) -> None:
    """Adds the subjects' cases to the record, with all their launches. The caller holds the device's lock."""
    for subject in subjects:  # Copying is no part of the budget.
        with failures_kept(subject.case):
            for file in subject.runner.host_files():
                device.platform.stage(file)
    began = device.now()
    for subject in _without_failed(subjects):
        progress(f"Trying {subject.case.label}", None)
        if not subject.case.threads:  # Runtimes choose differently, so the baseline's choice holds for both.
            chosen = {each.case.label: each.case.threads for each in subjects}
            subject.case.threads = chosen.get(subject.case.baseline or "")
        with failures_kept(subject.case):
            _pilot_or_fall_back(subject, device, alone=len(subjects) == 1)
    record.header.device = device.describe()
    record.header.cases += [subject.case for subject in subjects]
    ready = _without_failed(subjects)
    if not ready:
        return
    rounds, budget = _plan(ready, schedule.seconds, device.now() - began)
    rounds = min(rounds, schedule.most_rounds)
    together = len(ready) == 1
    if not together and record.header.device.context != "app":  # Only one app is in the foreground.
        with failures_kept(*(subject.case for subject in ready)):
            together = sum(subject.peak_memory for subject in ready) < 0.8 * device.free_memory()
    cooling = Cooling(device)
    shuffler = random.Random(schedule.seed)
    run = _Rounds(device, shuffler, rounds, MAX_SAMPLES // rounds // len(ready), device.now())
    for index in range(rounds):
        progress(f"Round {index + 1} of {rounds}", index / rounds)
        ready = _without_failed(ready[::-1] if index % 2 else shuffler.sample(ready, len(ready)))
        if not ready:
            break
        groups = [ready] if together else [[subject] for subject in ready]
        with failures_kept(*(subject.case for subject in ready)):  # The device may be lost.
            state = cooling.watch(
                partial(progress, "Waiting for the device to cool", None), not schedule.cooling and index > 0
            )
            for done, group in enumerate(groups, 1):
                run.round(index, group, run.began + cooling.waited + budget * (index + done / len(groups)) / rounds)
            record.header.states.append(state())
    for subject in subjects:
        subject.samples.store(subject.case, record)
    duration = round((device.now() - began) * 1e9)
    record.header.plan = Plan(
        rounds=rounds, seed=schedule.seed, interleaved=together, duration=duration, sustained=not schedule.cooling
    )


def _without_failed(subjects: list[Subject]) -> list[Subject]:
    return [subject for subject in subjects if not subject.case.failure]


def _pilot_or_fall_back(subject: Subject, device: OpenDevice, alone: bool) -> None:
    try:
        _pilot(subject, device, alone)
    except (InputError, protocol.RunnerEnded):
        if not subject.runner.fallback:
            raise
        subject.runner = subject.runner.fallback
        _pilot(subject, device, alone)
        subject.case.runtime = subject.runner.runtime


def _pilot(subject: Subject, device: OpenDevice, alone: bool) -> None:
    """Not recorded: it checks the file more closely than an app would, and brings it into the file cache."""
    began = device.now()
    with launch(subject, device, verify=True) as opened:
        loading = device.now() - began
        subject.pace = subject.workload.pilot(opened.talk, alone)
        subject.peak_memory = opened.talk.ask("reading memory", protocol.Memory, "memory").peak
        if "overhead" in opened.abilities:
            overhead = opened.talk.ask("timing an empty call", protocol.Timed, "overhead")
            subject.case.summaries["call_overhead"] = Summary(value=overhead.time)
        ending = device.now()
        opened.talk.ask("quitting", protocol.Done, "quit")
    subject.launch_cost = loading + subject.pace.warm_up + device.now() - ending
    subject.timeout = max(subject.timeout, 10 * (subject.launch_cost + subject.pace.block))


def _plan(subjects: list[Subject], seconds: float | None, spent: float) -> tuple[int, float]:
    """The rounds and their seconds, fixed beforehand: stopping when a result looks good gives false alarms."""
    launching = sum(subject.launch_cost for subject in subjects)
    least = launching + 2 * sum(subject.pace.block for subject in subjects)
    if seconds is None:
        usual = SECONDS_A_CASE * len(subjects)
        seconds = max(usual, min(spent + 10 * least, 6 * usual))
    budget = seconds - spent
    # No number of blocks averages out a launch's luck, so many short rounds beat a few long ones.
    rounds = int(budget / max(least, 2.5 * launching, 0.1)) // 2 * 2
    return max(rounds, MIN_ROUNDS), budget


@dataclass
class _Rounds:
    device: OpenDevice
    shuffler: random.Random
    rounds: int
    samples_a_launch: int
    began: float
    closing_time: float = 0

    def round(self, index: int, subjects: list[Subject], deadline: float) -> None:
        started = round((self.device.now() - self.began) * 1e9)
        with ExitStack() as stack:
            live: list[tuple[Subject, Opened]] = []
            for subject in subjects:
                with failures_kept(subject.case):
                    opened = stack.enter_context(launch(subject, self.device))
                    with _awake(subject, opened, len(subjects)):
                        values, warm_up = subject.workload.warm_up(opened.talk)
                    opened.values |= values
                    subject.samples.add_warm_up(index, warm_up)
                    live.append((subject, opened))
            turns = self._take_turns(live, deadline - self.closing_time)
            ending = self.device.now()
            for place, (subject, opened) in enumerate(live):
                if not subject.case.failure:
                    with failures_kept(subject.case), _awake(subject, opened, 1):
                        opened.values |= _memory(opened)
                        blocks = turns.blocks(place)
                        subject.samples.add_blocks(index, blocks, turns.taken[place])
                        values = opened.values | medians(blocks)
                        subject.case.launches.append(Launch(round=index, started=started, values=values))
                        if index == self.rounds - 1:
                            subject.workload.finish(opened.talk)
                        opened.talk.ask("quitting", protocol.Done, "quit")
        self.closing_time = self.device.now() - ending

    def _take_turns(self, live: list[tuple[Subject, Opened]], deadline: float) -> Reservoir:
        largest = max((subject.pace.block_samples for subject, _ in live), default=1)
        turns = Reservoir(max(1, self.samples_a_launch // (2 * largest)), random.Random(self.shuffler.random()))
        while places := [place for place, (subject, _) in enumerate(live) if not subject.case.failure]:
            began = self.device.now()
            self.shuffler.shuffle(places)
            # Each order is followed by its mirror, so that a steady drift favours nobody.
            turns.add([self._turn(live, places), self._turn(live, places[::-1])])
            now = self.device.now()
            if now + (now - began) / 2 >= deadline:
                break
        return turns

    def _turn(self, live: list[tuple[Subject, Opened]], places: list[int]) -> dict[int, Block]:
        blocks = {}
        for place in places:
            subject, opened = live[place]
            if not subject.case.failure:
                with failures_kept(subject.case), _awake(subject, opened, len(live)):
                    blocks[place] = subject.workload.block(opened.talk)
        return blocks


def _memory(opened: Opened) -> dict[str, float]:
    """Asked after all timing, because `steady` makes the allocator give back pages that an inference would reuse."""
    memory = opened.talk.ask("reading memory", protocol.Memory, "memory")
    # A peak that hasn't risen is that of the runner's own start, as in a phone's app.
    added = (memory.peak if memory.peak > opened.base_peak else memory.current) - opened.values["base_memory"]
    if "steady" not in opened.abilities:
        return {"peak_memory": memory.peak, "model_memory": max(0, added)}
    steady = opened.talk.ask("reading memory", protocol.Steady, "steady")
    held = max(0, steady.private)
    # Runners differ by megabytes in how much of their code they have run before the model, so none of it counts.
    return {"peak_memory": memory.peak, "model_memory": max(held, added - steady.code), "steady_memory": held}


@contextmanager
def _awake(subject: Subject, opened: Opened, launches: int) -> Iterator[None]:
    """A waiting runner's thread pool spins, and takes cores from the one whose turn it is."""
    spins = subject.case.threads != 1
    if spins:
        opened.talk.channel.resume()
    try:
        yield
    except FairlapError:
        opened.talk.channel.pause()  # A hung runner would otherwise go on beside the others.
        raise
    if spins and launches > 1:
        opened.talk.channel.pause()
