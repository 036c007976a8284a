"""How many rounds there are, and when each must end.

Only times and variances decide that, and never the difference between the sides: stopping when a result looks good
gives false alarms.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from fairlap.stats.blocks import expected_width, split_variance

_ANNOUNCED_SECONDS = 10
_FEWEST_CHOSEN = 10
_LATENESS = 0.05  # Rounds are given up once the budget would be passed by this share.


@dataclass
class Spent:
    """What one round took, in seconds, and what it says of the noise."""

    launching: float = 0
    turns: float = 0
    one_turn: float = 0  # With its mirror.
    # For each case that has a baseline, the logarithms of the ratios in its undisturbed pairs of blocks.
    changes: dict[str, list[float]] = field(default_factory=dict)


@dataclass
class Timetable:
    now: Callable[[], float]
    end: float
    rounds: int
    fewest: int
    most: int
    shortest_round: float  # With one mirrored turn. The pilots give it, until there are rounds.
    past: list[Spent] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._slack = _LATENESS * (self.end - self.now())
        self._announced = self._seconds_left() >= _ANNOUNCED_SECONDS

    @property
    def left(self) -> int:
        return self.rounds - len(self.past)

    def announcement(self) -> str:
        """Returns the line of progress for the round that is about to begin."""
        time = f", about {math.ceil(self._seconds_left())} s left" if self._announced else ""
        return f"Round {len(self.past) + 1} of {self.rounds}{time}"

    def seconds_a_round(self) -> float:
        """Returns the next round's share of the time that is left."""
        return (self.end - self.now()) / self.left

    def add(self, spent: Spent) -> None:
        """Takes a finished round, and plans the rest anew where it has to. Rounds come in twos, to mirror an order."""
        self.past.append(spent)
        done, recent = len(self.past), self.past[-4:]
        launching = statistics.fmean(each.launching for each in recent)
        turn = statistics.fmean(each.one_turn for each in recent)
        self.shortest_round = launching + turn
        if done % 2 or not self.left or not turn:
            return
        if done == self.fewest and self.left >= self.fewest:
            self.rounds = self._sharpest(launching, turn)
        fitting = int((self.end + self._slack - self.now()) / self.shortest_round)
        if fitting < self.left:
            # There is always a next round, because only the last launch is asked for its outputs.
            self.rounds = min(self.rounds, max(self.fewest, done + max(1, fitting // 2 * 2)))

    def _seconds_left(self) -> float:
        return max(self.end - self.now(), self.left * self.shortest_round)

    def _sharpest(self, launching: float, turn: float) -> int:
        """Returns the number of rounds that promises the narrowest intervals.

        Launches that differ call for more rounds, and noisy blocks for longer ones. Six rounds show the variances
        only roughly, so the number is at most doubled, and stays at ten or more.
        """
        changes = defaultdict[str, list[list[float]]](list)
        for spent in self.past:
            for label, pairs in spent.changes.items():
                changes[label].append(pairs)
        noisy = [(found, rounds) for rounds in changes.values() if (found := split_variance(rounds)) and any(found)]
        seconds, done = self.end - self.now(), len(self.past)
        turns_so_far = sum(spent.turns for spent in self.past)

        def width(total: int) -> float:
            turns = seconds / (total - done) - launching
            return sum(
                expected_width(*variances, _pairs_a_round(rounds, turns / turns_so_far, total - done))
                for variances, rounds in noisy
            )

        choices = range(_FEWEST_CHOSEN, min(2 * self.rounds, self.most) + 1, 2)
        fitting = [total for total in choices if total > done and (total - done) * (launching + turn) <= seconds]
        # Where a neighbour leaves few pairs undisturbed, time is better spent on turns than on launches.
        if fitting and any(sum(map(len, rounds)) < 2 * done for rounds in changes.values()):
            return fitting[0]
        return min(fitting, key=width) if noisy and fitting else self.rounds


def _pairs_a_round(past: Sequence[Sequence[float]], length: float, more: int) -> list[float]:
    """Returns the pairs of each round, if there are `more` whose turns last `length` times all those so far."""
    counts = [len(pairs) for pairs in past if pairs]
    return [*counts, *[sum(counts) * length] * more]
