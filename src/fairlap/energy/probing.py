"""Finds how quickly a sensor follows the work, by watching it while a model starts and stops."""

import random
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fairlap.devices import OpenDevice
from fairlap.energy.analysis import changes, joules_so_far
from fairlap.energy.meters import Meter
from fairlap.energy.polling import Metered, Poller
from fairlap.errors import InputError
from fairlap.protocol import Conversation

SHORTEST_WORK = 0.3
SHORTEST_TRIAL = 1.0
_LONGEST_TRIAL = 16
_STEPS_A_BLOCK = 20
_QUICKEST_POLL = 0.005
_CHANGES, _LONGEST_WATCH = 8, 20
_BINS = 10


@dataclass(frozen=True)
class Response:
    """How a sensor behaves, and the blocks that follow from it. Times are seconds."""

    step: float  # From one change of its reading to the next.
    settling: float  # After this long, it has caught up with the end of the work.
    work: float  # The least work in a block.
    period: float  # From one reading to the next.

    def idling(self, work: float) -> float:
        """Returns the length of the idle span on each side of that much work."""
        return (work + self.settling) / 2

    def block(self, work: float) -> float:
        """Returns about how long a block with that much work takes. It shares one idle span with its neighbour."""
        return work + self.settling + 1.5 * self.idling(work) + 1.5 * self.period


def probe(meter: Meter, device: OpenDevice, talk: Conversation, load: Callable[[Conversation], object]) -> Response:
    """Returns the sensor's response. `load` does a little work. Raises InputError for a sensor that is of no use."""
    began = device.now()
    for _ in range(3):
        meter.read()
    cost = (device.now() - began) / 3
    period, chance = max(_QUICKEST_POLL, 2 * cost), random.Random(0)
    step = _find_step(Poller(meter, device, period, chance), talk, load)
    length = max(SHORTEST_TRIAL, _STEPS_A_BLOCK * step)
    while (settling := _find_settling(Poller(meter, device, period, chance), talk, load, length)) is None:
        if (length := 2 * length) > _LONGEST_TRIAL:
            raise InputError(
                f"--energy can't use {meter.name}: its power didn't clearly rise and fall with the model's work. It "
                "may watch another part of the device, or other programs may drown the model out. Close those."
            )
    work = max(SHORTEST_WORK, _STEPS_A_BLOCK * step, 2 * settling)
    # A counter misses nothing between two readings, so it is read seldom, and disturbs the timing less.
    counts = all(channel.unit == "J" for channel in meter.channels)
    return Response(step, settling, work, max(work / 4 if counts else step, 2 * _QUICKEST_POLL, 4 * cost))


def _find_step(poller: Poller, talk: Conversation, load: Callable[[Conversation], object]) -> float:
    """The model runs meanwhile, since a coarse gauge may stand still on an idle device."""
    began, metered = poller.device.now(), Metered(talk, poller)
    poller.read()
    while len(changed := changes(poller.readings())) < _CHANGES:
        if poller.device.now() > began + _LONGEST_WATCH:
            raise InputError(
                f"--energy can't use {poller.meter.name}: it is {'too coarse' if len(changed) else 'stuck'}. Its "
                f"reading changed {len(changed)} times in {_LONGEST_WATCH} s while the model ran."
            )
        load(metered)
    return float(np.diff(poller.readings()[changed, 0]).mean()) / 1e9


def _find_settling(
    poller: Poller, talk: Conversation, load: Callable[[Conversation], object], length: float
) -> float | None:
    """Works and then idles for `length` each. Returns None unless the sensor rose, and fell back well within that."""
    now, metered = poller.device.now, Metered(talk, poller)
    poller.read()
    end = now() + length
    while now() < end:
        load(metered)
    end = now()
    talk.channel.pause()
    poller.idle(length)
    talk.channel.resume()

    readings = poller.readings()
    joules = joules_so_far(readings, poller.meter.channels)
    fresh = [0, *changes(readings), -1]  # Between its steps, a counter is behind.
    edges = end + length * np.linspace(-1, 1, 2 * _BINS + 1)
    watts = np.diff(np.interp(edges, readings[fresh, 0] / 1e9, joules[fresh])) / np.diff(edges)
    # The last bin is left out, because the sensor has yet to report its end.
    busy, after, idle = watts[_BINS // 2 : _BINS], watts[_BINS:], watts[-_BINS // 2 - 1 : -1]
    rise = busy.mean() - idle.mean()
    lag = int(np.argmax(after <= idle.mean() + rise / 10))
    if rise <= max(4 * idle.std(ddof=1), abs(idle.mean()) / 100) or lag > _BINS // 3:
        return None
    # A sensor that averages has a tenth left to report after `lag`, and a hundredth after twice that.
    return (2 * lag + 1) * length / _BINS
