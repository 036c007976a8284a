"""Short measurements on a device, and the moments in them at which a test steps in."""

import time

from fairlap.measure.heat import Cooling
from fairlap.protocol import Conversation


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return found


def shorten(monkeypatch, rounds):
    """With a `--time` that the pilot uses up, there are just these rounds, with a computer's blocks."""
    monkeypatch.setattr("fairlap.measure.rounds.MIN_ROUNDS", rounds)
    monkeypatch.setattr("fairlap.inference.measuring.REMOTE_STRETCH", 1)


def before_each_block(monkeypatch, action):
    ask = Conversation.ask

    def asking(talk, phase, *rest):
        if phase == "timing inferences":
            action()
        return ask(talk, phase, *rest)

    monkeypatch.setattr(Conversation, "ask", asking)


def in_round(monkeypatch, number, action):
    """Acts once in the middle of a round, while its runners are loaded."""
    watch, rounds, pending = Cooling.watch, [], [action]

    def counting(*arguments):
        rounds.append(None)
        return watch(*arguments)

    monkeypatch.setattr(Cooling, "watch", counting)
    before_each_block(monkeypatch, lambda: len(rounds) == number and pending and pending.pop()())
