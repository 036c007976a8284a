"""The measuring method: rounds of fresh launches, whose blocks take turns. docs/method.md gives the reasons."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, runtime_checkable

from fairlap import protocol
from fairlap.devices import OpenDevice
from fairlap.errors import FairlapError, InputError
from fairlap.measure.heat import Cooling
from fairlap.measure.launches import Opened, Pace, Subject, failures_kept, launch, note_placement
from fairlap.measure.series import MAX_SAMPLES, Reservoir, Taken, Turn, medians, quiet_changes
from fairlap.measure.timetable import Spent, Timetable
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
    overlap: bool = True  # Whether one case's launch may be alive during another's.
    by_launch: bool = False  # Whether a launch gives one value of the main metric, so that long rounds gain nothing.


@runtime_checkable
class Matching(Protocol):
    """A workload of short blocks, which are all alike. One that a neighbour disturbed can be left out of a ratio."""

    def match(self, peers: Sequence[object], seconds: float) -> Pace:
        """Takes the pace that it shares with the peers of about its speed. A block may last that many seconds."""


@runtime_checkable
class _Watched(Protocol):
    """A channel whose system says how long the runner waits for a CPU."""

    def watch_waits(self) -> Callable[[], int | None]: ...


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
    _match(ready, math.inf)
    rounds, budget = _plan(ready, schedule, device.now() - began)
    together = len(ready) == 1
    # Only one app is in the foreground.
    if not together and schedule.overlap and record.header.device.context != "app":
        with failures_kept(*(subject.case for subject in ready)):
            together = sum(subject.peak_memory for subject in ready) < 0.8 * device.free_memory()
    cooling = Cooling(device)
    shuffler = random.Random(schedule.seed)
    most = schedule.most_rounds
    table = Timetable(device.now, device.now() + budget, min(rounds, most), MIN_ROUNDS, most, _shortest_round(ready))
    run = _Rounds(device, shuffler, table, MAX_SAMPLES // len(ready), device.now())
    while table.left:
        index = len(table.past)
        progress(table.announcement(), index / table.rounds)
        ready = _without_failed(ready[::-1] if index % 2 else shuffler.sample(ready, len(ready)))
        if not ready:
            break
        spent = Spent()
        with failures_kept(*(subject.case for subject in ready)):  # The device may be lost.
            waited = cooling.waited
            state = cooling.watch(
                partial(progress, "Waiting for the device to cool", None), not schedule.cooling and index > 0
            )
            table.end += cooling.waited - waited
            spent = run.round([ready] if together else [[subject] for subject in ready])
            record.header.states.append(state())
        table.add(replace(spent, changes={}) if schedule.by_launch else spent)
    for subject in subjects:
        subject.samples.store(subject.case, record)
    duration = round((device.now() - began) * 1e9)
    record.header.plan = Plan(
        rounds=table.rounds, seed=schedule.seed, interleaved=together, duration=duration, sustained=not schedule.cooling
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
    with ExitStack() as stack:
        opened = stack.enter_context(launch(subject, device, verify=True))
        loading = device.now() - began
        subject.pace = subject.workload.pilot(opened.talk, alone)
        subject.peak_memory = opened.talk.ask("reading memory", protocol.Memory, "memory").peak
        if "placement" in opened.abilities and "accelerator" in subject.runner.setup:
            placed = opened.talk.ask("checking the accelerator", protocol.Placement, "placement")
            note_placement(subject.case, placed.left_to_cpu)
        if "overhead" in opened.abilities:
            overhead = opened.talk.ask("timing an empty call", protocol.Timed, "overhead")
            subject.case.summaries["call_overhead"] = Summary(value=overhead.time)
        ending = device.now()
        # A waiting launch must not take the memory that timed ones need, and a phone or a board has little to spare.
        if subject.keep_pilot_in and not device.platform.remote and 2 * subject.peak_memory < device.free_memory():
            opened.talk.channel.pause()
            subject.keep_pilot_in.push(stack.pop_all())
            subject.paused_pilot = opened
        else:
            opened.talk.ask("quitting", protocol.Done, "quit")
    subject.launch_cost = loading + subject.pace.warm_up + device.now() - ending
    subject.timeout = max(subject.timeout, 10 * (subject.launch_cost + subject.pace.block))


def _match(subjects: list[Subject], seconds: float) -> None:
    """Like sides get like warm-ups and blocks, or each pilot's luck would favour one for the whole run."""
    for subject in subjects:
        if isinstance(subject.workload, Matching):
            pace = subject.workload.match([each.workload for each in subjects], seconds)
            subject.launch_cost += pace.warm_up - subject.pace.warm_up
            subject.pace = pace


def _shortest_round(subjects: list[Subject]) -> float:
    return sum(subject.launch_cost + 2 * subject.pace.block for subject in subjects)


def _plan(subjects: list[Subject], schedule: Schedule, spent: float) -> tuple[int, float]:
    """Returns the number of rounds to begin with, and the seconds for them all."""
    launching, least = sum(subject.launch_cost for subject in subjects), _shortest_round(subjects)
    if (seconds := schedule.seconds) is None:
        usual = SECONDS_A_CASE * len(subjects)
        seconds = max(usual, min(spent + 10 * least, 6 * usual))
    budget = seconds - spent
    # No number of blocks averages out a launch's luck, so rounds are short. Where the timetable can measure that
    # luck and add rounds for it, they begin longer.
    compared = any(subject.case.baseline and isinstance(subject.workload, Matching) for subject in subjects)
    measured = compared and not schedule.by_launch
    rounds = int(budget / max(least, (4 if measured else 2.5) * launching, 0.1)) // 2 * 2
    return max(rounds, MIN_ROUNDS), budget


@dataclass
class _Rounds:
    device: OpenDevice
    shuffler: random.Random
    table: Timetable
    samples_left: int  # How many more the record may keep of each case.
    began: float
    closing_time: float = 0

    def round(self, groups: list[list[Subject]]) -> Spent:
        """Launches each group's cases together, and returns what that took."""
        subjects, spent = [subject for group in groups for subject in group], Spent()
        began, seconds = self.device.now(), self.table.seconds_a_round()
        _match(subjects, (seconds - sum(subject.launch_cost for subject in subjects)) / (2 * len(subjects)))
        samples = self.samples_left // self.table.left
        self.samples_left -= samples
        for done, group in enumerate(groups, 1):
            self._launch(group, began + seconds * done / len(groups), samples, spent)
        spent.launching = self.device.now() - began - spent.turns
        return spent

    def _launch(self, subjects: list[Subject], deadline: float, samples: int, spent: Spent) -> None:
        index, started = len(self.table.past), round((self.device.now() - self.began) * 1e9)
        with ExitStack() as stack:
            live: list[tuple[Subject, Opened]] = []
            for subject in subjects:
                with failures_kept(subject.case):
                    opened = stack.enter_context(launch(subject, self.device))
                    with _awake(subject, opened, len(subjects)):
                        values, warm_up = subject.workload.warm_up(opened.talk)
                        opened.values |= values | (subject.after_warm_up(opened.talk) if subject.after_warm_up else {})
                    subject.samples.add_warm_up(index, warm_up)
                    live.append((subject, opened))
            turns = self._take_turns(live, deadline - self.closing_time, samples, spent)
            ending = self.device.now()
            kept = {}
            for place, (subject, opened) in enumerate(live):
                if not subject.case.failure:
                    with failures_kept(subject.case), _awake(subject, opened, 1):
                        opened.values |= _memory(opened)
                        blocks = kept[subject.case.label] = turns.blocks(place)
                        subject.samples.add_blocks(index, blocks, turns.taken[place])
                        values = opened.values | medians(blocks)
                        subject.case.launches.append(Launch(round=index, started=started, values=values))
                        if self.table.left == 1:
                            subject.workload.finish(opened.talk)
                        opened.talk.ask("quitting", protocol.Done, "quit")
        for case in (subject.case for subject in subjects if isinstance(subject.workload, Matching)):
            if index < MIN_ROUNDS and case.label in kept and case.baseline in kept:
                spent.changes[case.label] = quiet_changes(kept[case.baseline], kept[case.label])
        self.closing_time = self.device.now() - ending

    def _take_turns(self, live: list[tuple[Subject, Opened]], deadline: float, samples: int, spent: Spent) -> Reservoir:
        largest = max((subject.pace.block_samples for subject, _ in live), default=1)
        turns = Reservoir(max(1, samples // (2 * largest)), random.Random(self.shuffler.random()))
        first = now = self.device.now()
        count = 0
        while places := [place for place, (subject, _) in enumerate(live) if not subject.case.failure]:
            self.shuffler.shuffle(places)
            # Each order is followed by its mirror, so that a steady drift favours nobody.
            turns.add([self._turn(live, places), self._turn(live, places[::-1])])
            now, count = self.device.now(), count + 1
            if now + (now - first) / count / 2 >= deadline:
                break
        spent.turns += now - first
        spent.one_turn += (now - first) / max(1, count)
        return turns

    def _turn(self, live: list[tuple[Subject, Opened]], places: list[int]) -> Turn:
        blocks = {}
        for place in places:
            subject, opened = live[place]
            if not subject.case.failure:
                with failures_kept(subject.case):
                    blocks[place] = self._block(subject, opened, len(live))
        return blocks

    def _block(self, subject: Subject, opened: Opened, launches: int) -> Taken:
        channel, watch = opened.talk.channel, None
        if launches > 1 and isinstance(subject.workload, Matching) and isinstance(channel, _Watched):
            watch = channel.watch_waits()
        began = self.device.now()
        with _awake(subject, opened, launches):
            block = subject.workload.block(opened.talk)
            elapsed, waited = round((self.device.now() - began) * 1e9), watch() if watch else None
        return Taken(block, None if waited is None else (waited, elapsed))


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
