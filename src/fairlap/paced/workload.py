"""The workload of `--rate`: frames on a schedule, with the runner asleep between them."""

import statistics
from dataclasses import dataclass, field

from fairlap import protocol
from fairlap.errors import InputError
from fairlap.measure.launches import Pace, Workload
from fairlap.measure.series import Block
from fairlap.protocol import Conversation

_MS = 1_000_000
# A case usually gets 20 blocks. With none of 420 frames late, the share's interval ends below 1%.
_USUAL_BLOCKS, _USUAL_FRAMES = 20, 21
_SHORTEST_BLOCK, _LONGEST_BLOCK = 200 * _MS, 1000 * _MS
_MOST_FRAMES = 2000
_LEAD_IN = 70 * _MS
_LONGEST_CATCH_UP = 2000 * _MS


def period_of(rate: float) -> int:
    """Returns the ns from one frame to the next. It is rounded down, so that keeping up reaches the whole rate."""
    return int(1e9 / rate)


@dataclass
class _Timetable:
    """One launch's frames, as if each of its blocks had followed the last without a break."""

    period: int
    behind: int = 0  # How long ago the next frame was due.
    latencies: list[int] = field(default_factory=list)  # These two lists are of the present block.
    responses: list[int] = field(default_factory=list)

    def add(self, ran: protocol.Samples) -> None:
        for latency, wait in zip(ran.samples, ran.waits or [0] * len(ran.samples), strict=True):
            self.latencies.append(latency)
            self.responses.append(max(wait, self.behind) + latency)
            self.behind = max(0, self.responses[-1] - self.period)


@dataclass
class Paced:
    """Runs another workload's inference once a period."""

    loop: Workload
    period: int
    seconds: float | None  # The case's share of the time that a user allows.
    reached: list[float] = field(default_factory=list)  # The frames a second of each launch.
    _alone: bool = True
    _lead_in: int = 1
    _frames: int = 1
    _warm_latency: float = 0
    _behind: int = 0
    _timed: int = 0  # The launch's frames so far.
    _blocks: int = 0

    def pilot(self, talk: Conversation, alone: bool) -> Pace:
        warm = self.loop.pilot(talk, alone=True)
        trial = _run(talk, 1, min(self.period, _MS))
        if not trial.waits:
            raise InputError("This runner can't keep a schedule. Rebuild it, or leave out --rate.")
        frame = max(self.period, trial.samples[0])
        length: float = min(max(_USUAL_FRAMES * frame, _SHORTEST_BLOCK), _LONGEST_BLOCK)
        if self.seconds:
            length = min(length, self.seconds * 1e9 / _USUAL_BLOCKS)
        self._alone, self._frames = alone, min(max(1, int(length / frame)), _MOST_FRAMES)
        self._lead_in = min(max(1, int(min(_LEAD_IN, length / 4) / frame)), _MOST_FRAMES)
        lead_in, timed = (count * frame / 1e9 for count in (self._lead_in, self._frames))
        return Pace(
            warm_up=warm.warm_up + warm.block + (lead_in if alone else 0),
            block=timed + (0 if alone else lead_in),
            block_samples=self._frames,
        )

    def warm_up(self, talk: Conversation) -> tuple[dict[str, float], list[int]]:
        values, untimed = self.loop.warm_up(talk)
        self._warm_latency, self._behind, self._timed = statistics.median(self.loop.block(talk)["latency"]), 0, 0
        self.reached.append(0)
        if self._alone:
            untimed += _run(talk, self._lead_in, self.period).samples
        return {**values, "warm_latency": self._warm_latency}, untimed

    def block(self, talk: Conversation) -> Block:
        if not self._alone:
            # The first frames after another case's turn find its data in the caches, and their threads just resumed.
            # They have a schedule of their own, so that they can't make a timed frame late.
            _run(talk, self._lead_in, self.period)
        table = _Timetable(self.period, self._behind)
        # In blocks of one length, a model that is slow on every fourth call could be so in each lead-in alone.
        planned = self._frames + (0 if self._alone else self._blocks // 2 % 2)
        self._blocks += 1
        runs = [_run(talk, planned, self.period)]
        table.add(runs[0])
        # The frames that a stall has held up belong to it, also past the block's end. They are due, and so don't sleep.
        while table.behind and self._can_catch_up(table, sum(table.latencies[planned:])):
            runs.append(_run(talk, table.behind // self.period + 1))
            table.add(runs[-1])
        frames, cpu = len(table.latencies), [each.cpu for each in runs if each.cpu is not None]
        self._behind, self._timed = table.behind, self._timed + frames
        # A median of blocks would leave out the few slow frames that put a rate out of reach.
        self.reached[-1] = self._timed * 10**9 / (self._timed * self.period + self._behind)
        return {
            "latency": table.latencies,
            "response_time": table.responses,
            "cpu_time": [sum(cpu) / frames] if len(cpu) == len(runs) else [],
        }

    def finish(self, talk: Conversation) -> None:
        self.loop.finish(talk)

    def _can_catch_up(self, table: _Timetable, spent: int) -> bool:
        """Returns whether frames like those so far, apart from the slowest, would soon be on time again."""
        usual = statistics.fmean(sorted(table.latencies)[:-1] or [self._warm_latency])
        return usual < self.period and table.behind / (self.period - usual) * usual <= _LONGEST_CATCH_UP - spent


def _run(talk: Conversation, count: int, period: int | None = None) -> protocol.Samples:
    return talk.ask("timing frames", protocol.Samples, "run", {"count": count, "period": period})
