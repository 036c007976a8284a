"""A scripted device that takes a known power, with a flawed sensor in a made-up /sys."""

import json
import math
from bisect import bisect_right
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

import numpy as np
from scripted import MINUTES, MS, Script, ScriptedChannel, ScriptedDevice

from fairlap.benchmark.scenarios import SCENARIOS
from fairlap.energy.scenario import ENERGY
from fairlap.errors import MeasureError
from fairlap.inference.workload import Inference
from fairlap.measure.inputs.feed import Feed
from fairlap.measure.inputs.stored import Inputs
from fairlap.measure.launches import Subject
from fairlap.measure.rounds import Schedule, run_rounds
from fairlap.measure.session import Session
from fairlap.paced.scenario import PACED
from fairlap.protocol import Runner
from fairlap.record.observations import FORMAT, Case, Criteria, File, Header, Runtime
from fairlap.record.store import Record
from fairlap.spec.keywords import silent
from fairlap.spec.options import Spec

ZONE, CHIP = "sys/class/powercap/intel-rapl:0", "sys/class/hwmon/hwmon1"
LATENCY = 5 * MS
_GRAIN, _GRAINS = 0.1, 20_000  # Other programs take another power in each grain of this many seconds.


@dataclass(frozen=True)
class Flaws:
    gauge: bool = False  # An INA3221, and not a RAPL counter.
    step: float = 0.001
    lag: float = 0
    average: float = 0.001  # A gauge gives the mean of this many seconds.
    idle: float = 3
    drift: float = 0.02  # Watts a second. Idle power also swings by a tenth, every 20 s.
    noise: float = 0.2  # The standard deviation of other programs' watts.
    wrap: float = 40  # Joules.
    read_time: float = 0.0005
    read_joules: float = 0.002
    stuck_from: float = math.inf


SENSORS = {
    "a fine counter": Flaws(),
    "a coarse, late counter": Flaws(step=0.25, lag=0.5, read_time=0.03, read_joules=0.05, wrap=200),
    "a gauge": Flaws(gauge=True),
    "an averaging, late gauge": Flaws(gauge=True, step=0.07, average=0.3, lag=0.1),
}


class Ramp:
    """A total that grows in a straight line through each of some spans of time."""

    def __init__(self):
        self.times, self.totals = [-math.inf], [0]

    def add(self, start, end, amount):
        self.times += [start, end]
        self.totals += [self.totals[-1], self.totals[-1] + amount]

    def at(self, time):
        place = bisect_right(self.times, time)
        if place % 2:
            return self.totals[place - 1]
        (start, end), (low, high) = self.times[place - 1 : place + 1], self.totals[place - 1 : place + 1]
        return low + (high - low) * (time - start) / (end - start)


@cache
def matching(paths, patterns):
    return [path for path in paths if any(fnmatchcase(path, pattern) for pattern in patterns)]


@dataclass
class PoweredDevice(ScriptedDevice):
    flaws: Flaws = field(default_factory=Flaws)
    watts: dict = field(default_factory=dict)  # What each case adds while it computes.
    seed: int = 0

    def __post_init__(self):
        self.chance = np.random.default_rng(self.seed)
        self.clock, self.phase = 1 + self.chance.random(), self.chance.uniform(0, 2 * math.pi)
        self.work, self.reads = Ramp(), Ramp()
        self.others = np.cumsum(self.chance.normal(0, self.flaws.noise * _GRAIN, _GRAINS)).tolist()

    def joules(self, time):
        flaws, (grain, part) = self.flaws, divmod(time / _GRAIN, 1)
        idle = flaws.idle * (time + math.sin(time * math.pi / 10 + self.phase) / math.pi) + flaws.drift * time**2 / 2
        others = (1 - part) * self.others[int(grain)] + part * self.others[int(grain) + 1]
        return 10 + idle + others + self.work.at(time) + self.reads.at(time)

    def read_files(self, patterns):
        flaws = self.flaws
        self.reads.add(self.clock, self.clock + flaws.read_time, flaws.read_joules)
        seen = min(self.clock + flaws.read_time / 2, flaws.stuck_from) // flaws.step * flaws.step - flaws.lag
        self.clock += flaws.read_time
        if flaws.gauge:
            watts = (self.joules(seen) - self.joules(seen - flaws.average)) / flaws.average
            values = {"name": "ina3221", "in1_label": "VDD_IN", "in1_input": 5000, "curr1_input": 8 * round(watts * 25)}
        else:
            microjoules = int(self.joules(seen) % flaws.wrap * 1e6)
            values = {"name": "package-0", "max_energy_range_uj": int(flaws.wrap * 1e6), "energy_uj": microjoules}
        files = {f"{CHIP if flaws.gauge else ZONE}/{name}": str(value) for name, value in values.items()}
        return {path: files[path] for path in matching(tuple(files), tuple(patterns))}

    def start(self, runner, threads):
        self.channels.append(PoweredChannel(self, *runner.program))
        return self.channels[-1]


class PoweredChannel(ScriptedChannel):
    """Its answers take their time, so that the sensor can be read meanwhile."""

    answer = None

    def receive(self, timeout):
        device = self.device
        if self.answer is None:
            began, self.answer = device.clock, super().receive(timeout)
            self.ready, device.clock = device.clock, began
            samples = json.loads(self.answer).get("samples", [])
            period = dict(word.split("=") for word in (self.line or "").split()[1:]).get("period")
            for place, busy in enumerate(samples if period else [sum(samples)]):
                start = began + place * int(period or 0) / 1e9
                device.work.add(start, start + busy / 1e9, device.watts[self.label] * busy / 1e9)
        if self.ready > device.clock + timeout:
            device.clock += timeout
            raise TimeoutError
        answer, self.answer, device.clock = self.answer, None, max(device.clock, self.ready)
        return answer


def metered(watts, flaws=SENSORS["a fine counter"], *, seed=0, criteria=None, **options):
    """Returns the record of cases that each take 5 ms, and add these watts meanwhile. The first is the baseline."""
    device, spec = PoweredDevice(flaws=flaws, watts=watts, seed=seed), Spec.of("run", [], {"energy": True, **options})
    created = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=next(MINUTES))
    record = Record(Header(format=FORMAT, fairlap="0", command="compare", created=created))
    record.header.criteria = Criteria(tolerance="off", **criteria or {})
    schedule, inputs = Schedule(spec.time, seed), Inputs(timed=[], generated=True, sha256="0")
    session = Session(
        spec=spec, targets=[], device=device, record=record, progress=silent, schedule=schedule, scratch=Path()
    )
    for label in watts:
        runtime = Runtime(name="Scripted", runner="native")
        files = [File(role="model", path=label, size=1000, sha256=label)]
        case = Case(label=label, runtime=runtime, files=files, inputs=inputs, threads=1, settings={"energy": True})
        case.baseline = session.subjects[0].case.label if session.subjects else None
        runner = Runner(runtime, [label, Script(LATENCY)], lambda refusal, log: MeasureError(refusal.message))
        session.subjects.append(Subject(case, runner, Inference(Feed([[]], inputs, []), Path("unused")), timeout=60))
    with session.held:
        for scenario in SCENARIOS:
            if scenario in (PACED, ENERGY) and scenario.wanted(spec):
                session.held.enter_context(scenario.measure(session))
        run_rounds(session.subjects, device, record, schedule, silent)
    return record
