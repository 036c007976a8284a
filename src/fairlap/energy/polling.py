"""Reads a meter at one pace whether the device idles or works, so that the cost of reading is part of idle power."""

import random
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fairlap import protocol
from fairlap.devices import OpenDevice
from fairlap.energy.meters import Meter
from fairlap.formats.tensors import Array
from fairlap.protocol import Answer, Channel, Conversation

_SHORTEST_WAIT = 1e-4


@dataclass
class Poller:
    meter: Meter
    device: OpenDevice
    period: float  # Seconds.
    # An even pace could keep in step with the sensor or with paced frames, and so always miss the same part of them.
    chance: random.Random
    rows: list[list[float]] = field(default_factory=list)
    due: float = 0

    def read(self) -> None:
        asked, values, now = self.device.now(), self.meter.read(), self.device.now()
        self.rows.append([(asked + now) / 2 * 1e9, *values])
        self.due = now + self.period * self.chance.uniform(0.6, 1.4)

    def idle(self, seconds: float) -> int:
        """Waits for at least that long, and returns the place of the reading that ends the wait."""
        end = self.device.now() + seconds
        while True:
            self.device.wait(max(0, self.due - self.device.now()))
            self.read()
            if self.rows[-1][0] >= end * 1e9:
                return len(self.rows) - 1

    def readings(self) -> Array:
        return np.array(self.rows)


@dataclass
class _PolledChannel:
    channel: Channel
    poller: Poller

    def receive(self, timeout: float) -> bytes:
        now = self.poller.device.now
        end = now() + timeout
        while now() < end:
            if now() >= self.poller.due:
                self.poller.read()
            with suppress(TimeoutError):
                return self.channel.receive(max(_SHORTEST_WAIT, min(self.poller.due, end) - now()))
        raise TimeoutError

    def __getattr__(self, name: str) -> Any:
        return getattr(self.channel, name)


class Metered(Conversation):
    """A conversation that goes on polling while it waits for an answer, and counts the inferences or tokens."""

    def __init__(self, talk: Conversation, poller: Poller) -> None:
        super().__init__(talk.runner, _PolledChannel(talk.channel, poller), talk.stage, talk.timeout)
        self.count = 0.0

    def ask(self, phase: str, answer: type[Answer], verb: str, fields: protocol.Fields | None = None) -> Answer:
        found = super().ask(phase, answer, verb, fields)
        if isinstance(found, protocol.Samples):
            self.count += len(found.samples)
        elif isinstance(found, protocol.Generated) and self.runner.read_statistics:
            # Prefill makes one new token, and each step of decoding another.
            self.count += self.runner.read_statistics(found.stats, found.times).counts["decoded_tokens"] + 1
        return found
