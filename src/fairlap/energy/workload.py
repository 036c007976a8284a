"""Makes each of any workload's blocks long enough for a sensor, and puts it between two spans of idling."""

import math
import random
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from fairlap import protocol
from fairlap.catalog.units import quantity
from fairlap.devices import OpenDevice
from fairlap.energy.analysis import above_idle, changes
from fairlap.energy.meters import Meter
from fairlap.energy.polling import Metered, Poller
from fairlap.energy.probing import Response, probe
from fairlap.energy.stored import Energy
from fairlap.errors import InputError, MeasureError
from fairlap.formats.tensors import Array
from fairlap.measure.launches import Pace, Workload
from fairlap.measure.rounds import MIN_ROUNDS
from fairlap.measure.series import Block
from fairlap.protocol import Conversation
from fairlap.record.store import Record

_LONGEST_UNASKED = 300  # The most seconds that a case may take without --time.
_TIMED_SHARE = 0.2
_MOST_INFERENCES = 5000  # The runner holds the samples of one command, and they count as its memory.
_TRIAL_NS = 50_000_000


@dataclass
class PowerSensor:
    """The meter that all of a session's cases share, with what is known of it."""

    meter: Meter
    device: OpenDevice
    chance: random.Random
    seconds: float | None  # The time that the user allows for all the cases.
    cases: int
    response: Response | None = None
    refusal: InputError | None = None
    idled: Poller | None = None  # It holds the idle span that ended the last block, if nothing has run since.

    def check_time(self, response: Response, spent: float, paced: bool) -> None:
        """Raises InputError if the fewest rounds of the shortest blocks would take too long."""
        needed = spent + self.cases * MIN_ROUNDS * 2 * response.block(response.work)
        if needed > (self.seconds or _LONGEST_UNASKED * self.cases):
            step, settling = (quantity(each * 1e9, "ns", 2) for each in (response.step, response.settling))
            raise InputError(
                f"--energy needs more time. The readings of {self.meter.name} were seen to change every {step}, and "
                f"take up to {settling} to catch up, so its blocks must be long. Give a --time of "
                f"{math.ceil(1.25 * needed)} or more{' for each rate' if paced else ''}."
            )


@dataclass
class Metering:
    inner: Workload
    sensor: PowerSensor
    text: bool
    paced: bool
    _work: float = 0
    _inner_block: float = 0
    _blocks: list[tuple[Array, int, int, float]] = field(default_factory=list)

    def pilot(self, talk: Conversation, alone: bool) -> Pace:
        sensor, began = self.sensor, self.sensor.device.now()
        pace = self.inner.pilot(talk, alone=False)  # Idling cools the caches as another case's turn does.
        if not sensor.response and not sensor.refusal:
            try:
                response = probe(sensor.meter, sensor.device, talk, self._load)
                sensor.check_time(response, sensor.device.now() - began, self.paced)
                sensor.response = response
            except InputError as error:
                sensor.refusal = error
        if not sensor.response:
            raise InputError(str(sensor.refusal))
        self._inner_block = pace.block
        self._work = max(sensor.response.work, pace.block)
        timed = 1 if self.text else math.ceil(self._work * (1 if self.paced else _TIMED_SHARE) / pace.block)
        return Pace(pace.warm_up, sensor.response.block(self._work), timed * pace.block_samples)

    def warm_up(self, talk: Conversation) -> tuple[dict[str, float], list[int]]:
        self.sensor.idled = None
        return self.inner.warm_up(talk)

    def block(self, talk: Conversation) -> Block:
        sensor, response = self.sensor, self.sensor.response
        assert response, "The pilot has probed the sensor."
        poller, sensor.idled = sensor.idled, None
        talk.channel.pause()  # A thread pool that spins would raise the idle power.
        if not poller:
            poller = Poller(sensor.meter, sensor.device, response.period, sensor.chance)
            del poller.rows[: poller.idle(response.settling)]
            poller.idle(response.idling(self._work))
        start = len(poller.rows) - 1
        # A gauge's readings are joined by straight lines, which is fair to work that starts midway between two.
        sensor.device.wait(max(0, poller.due - sensor.device.now()) / 2)
        talk.channel.resume()
        metered = Metered(talk, poller)
        samples = self._run(metered)
        talk.channel.pause()
        settled = poller.idle(response.settling)
        poller.idle(response.idling(self._work))
        talk.channel.resume()

        readings = poller.readings()
        poller.rows, sensor.idled = poller.rows[settled:], poller
        _check_alive(readings, sensor.meter, start, settled)
        joules, idle = above_idle(readings, sensor.meter.channels, start, settled)
        self._blocks.append((readings, start, settled, metered.count))
        return {**samples, "energy": [joules / metered.count], "idle_power": [idle]}

    def finish(self, talk: Conversation) -> None:
        self.inner.finish(talk)

    def observe(self, record: Record) -> Energy:
        """Returns what the record keeps of a case that was measured."""
        meter, response, first, table = self.sensor.meter, self.sensor.response, 0, []
        assert response, "The pilot has probed the sensor."
        for readings, start, settled, count in self._blocks:
            table.append([first, first + start, first + settled, first + len(readings) - 1, round(count)])
            first += len(readings)
        return Energy(
            sensor=meter.kind,
            channels=meter.channels,
            step=round(response.step * 1e9),
            settling=round(response.settling * 1e9),
            readings=record.add_array("sensor-readings", np.concatenate([block[0] for block in self._blocks])),
            blocks=record.add_array("sensor-blocks", np.array(table)),
        )

    def _run(self, talk: Conversation) -> Block:
        """Returns the samples of the inner workload's blocks, which fill this one."""
        now, samples = self.sensor.device.now, defaultdict[str, list[float]](list)
        end = now() + self._work
        # Each command costs energy that isn't the model's, so most of a hot loop is one long command.
        while not (self.text or self.paced) and (left := end - now() - _TIMED_SHARE * self._work) > self._inner_block:
            _run_for(talk, round(left * 1e9))
        while not samples or now() + self._inner_block / 2 < end:
            for name, values in self.inner.block(talk).items():
                # The times between tokens are known by their place in a block, so it keeps one generation's.
                samples[name] = [*([] if self.text else samples[name]), *values]
        return samples

    def _load(self, talk: Conversation) -> None:
        """Works flat out for a moment. Paced frames may be too faint to show how the sensor responds."""
        if self.text:
            self.inner.pilot(talk, alone=False)
        else:
            _run_for(talk, _TRIAL_NS)


def _run_for(talk: Conversation, duration: int) -> None:
    talk.ask("measuring energy", protocol.Samples, "run", {"count": _MOST_INFERENCES, "duration": duration})


def _check_alive(readings: Array, meter: Meter, start: int, settled: int) -> None:
    """A counter that stands still would read as a model that costs less. A gauge may, while the device idles."""
    counts = any(channel.unit == "J" for channel in meter.channels)
    spans = [readings[: start + 1], readings[start : settled + 1], readings[settled:]] if counts else [readings]
    if not all(len(changes(span)) for span in spans):
        raise MeasureError(f"the readings of {meter.name} stopped changing. Measure again.")
