"""A device whose runners follow a script on a clock of their own, so that tests of timing are exact."""

import json
from contextlib import nullcontext
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from urllib.parse import unquote

from conftest import strict_json
from msgspec.json import encode

from fairlap.benchmark.reporting import build_report
from fairlap.errors import MeasureError
from fairlap.inference.workload import Inference
from fairlap.measure.inputs.feed import Feed
from fairlap.measure.inputs.stored import Inputs
from fairlap.measure.launches import Subject
from fairlap.measure.rounds import MAX_ROUNDS, Schedule, run_rounds
from fairlap.paced.measuring import pacing
from fairlap.platforms import Platform
from fairlap.protocol import Runner
from fairlap.record.observations import FORMAT, Case, Criteria, Device, File, Header, Runtime, State
from fairlap.record.store import Record

MS = 1_000_000
MINUTES = count()


@dataclass
class Call:
    """What a script is told about the inference whose time it gives."""

    on_device: int  # Inferences so far, of all launches.
    in_launch: int
    launch: int  # Launches of this case so far. The pilot is 0.
    threads: int
    idle: int = 0  # The ns for which the runner has slept since its last inference. Only a schedule makes it sleep.
    displaced: bool = False  # The device's last inference was another launch's.


@dataclass
class Script:
    latency: object  # ns, or a function of a Call.
    memory: int = 50_000_000
    steady: int | None = None  # Without it, the runner lacks the ability.
    code: int = 0  # The part of `memory` that is the runtime's code.
    peak_at_start: int = 0
    overhead: int = 20
    runner: str = "native"
    threads: int = 1
    launches: int = 0
    fallback: "Script | None" = None
    cores: float | None = None  # The CPUs that an inference keeps busy. Without it, the runner gives no CPU time.
    spin: int = 0  # The ns for which one more CPU stays busy while the runner sleeps.
    paces: bool = True


@dataclass
class ScriptedDevice:
    facts: Device = field(default_factory=lambda: Device(name="local", cpu="Scripted", cpus=8, context="shell"))
    state: State = field(default_factory=State)
    platform: Platform = field(default_factory=lambda: Platform(stage=str))
    memory: int = 10**10
    clock: float = 0
    calls: int = 0
    last: object = None  # The launch that ran the last inference.
    channels: list = field(default_factory=list)
    blocks: list = field(default_factory=list)  # The launch behind each `run`, and those that were awake beside it.

    def describe(self):
        return self.facts

    def exclusive(self, on_wait):
        return nullcontext()

    def reading(self):
        return copy(self.state)

    def watch(self):
        return self.reading

    def free_memory(self):
        return self.memory

    def start(self, runner, threads):
        self.channels.append(ScriptedChannel(self, *runner.program))
        return self.channels[-1]

    def now(self):
        return self.clock

    def wait(self, seconds):
        self.clock += seconds


class ScriptedChannel:
    def __init__(self, device, label, script):
        self.device, self.label, self.script = device, label, script
        self.launch, self.calls, self.loaded, self.paused, self.closed = script.launches, 0, False, False, False
        self.line, self.idle = None, 0
        script.launches += 1

    def send(self, line):
        self.line = line.decode()

    def receive(self, timeout):
        assert not self.paused, "a paused runner can't answer"
        if self.line is None:
            abilities = ["run", "overhead", *([] if self.script.steady is None else ["steady"])]
            abilities += ["pace"] if self.script.paces else []
            return encode({"protocol": 1, "runner": "scripted", "abilities": abilities})
        verb, *words = self.line.split()
        fields = {key: unquote(value) for key, _, value in (word.partition("=") for word in words)}
        return json.dumps(getattr(self, f"on_{verb}")(**fields)).encode()

    def on_setup(self, threads):
        self.threads = int(threads)
        return {"threads": self.threads}

    def on_load(self, verify=None):
        self.loaded = True
        self.device.clock += 0.01
        return {"time": 10 * MS}

    def on_memory(self):
        held = 5_000_000 + self.script.memory * self.loaded
        return {"current": held, "peak": max(held, self.script.peak_at_start)}

    def on_steady(self):
        return {"private": self.script.steady, "code": self.script.code}

    def on_run(self, count, duration="inf", period=0):
        awake = [other for other in self.device.channels if other is not self and not (other.paused or other.closed)]
        self.device.blocks.append((self, awake))
        count, duration, period = int(count), float(duration), int(period) if self.script.paces else 0
        samples, waits, now, spun = [], [], 0, 0
        while len(samples) < count and now < duration:
            waits.append(now - len(samples) * period)
            samples.append(self.infer())
            self.idle = max(0, len(samples) * period - now - samples[-1])
            now, spun = now + samples[-1] + self.idle, spun + min(self.idle, self.script.spin)
        self.device.clock += now / 1e9
        cpu = {"cpu": round(self.script.cores * sum(samples)) + spun} if self.script.cores else {}
        return {"samples": samples, **cpu, **({"waits": waits} if period else {})}

    def infer(self):
        device, latency = self.device, self.script.latency
        if callable(latency):
            latency = latency(Call(device.calls, self.calls, self.launch, self.threads, self.idle, device.last != self))
        self.calls, device.calls, device.last = self.calls + 1, device.calls + 1, self
        return round(latency)

    def on_overhead(self):
        return {"time": self.script.overhead}

    def on_outputs(self, prefix):
        return {"outputs": []}

    def on_quit(self):
        self.closed = True
        return {"done": True}

    def collecting(self, prefix):
        return nullcontext(str(prefix))

    def pause(self):
        self.paused = True

    def resume(self):
        self.paused = False

    def log(self):
        return "the last words"

    def close(self):
        self.closed = True


def stalling(frame, stall, usual=MS):
    """A script for a lone case at 30 Hz. It stalls once, in this timed frame of its second launch."""
    slept = []

    def latency(call):
        if call.launch == 2 and (call.idle or slept):
            slept.append(call)
        # Two paced inferences lead in, and only the second of them follows a sleep.
        return stall if call.launch == 2 and len(slept) == frame + 2 else usual

    return latency


def record_of(
    scripts,
    *,
    device=None,
    seconds=2,
    seed=0,
    compared=True,
    sweep=None,
    sustain=False,
    most_rounds=MAX_ROUNDS,
    rate=None,
    **criteria,
):
    """Measures scripts by their labels, with the first as the others' baseline."""
    device, subjects = device or ScriptedDevice(), []
    inputs = Inputs(timed=[], generated=True, sha256="0")
    for label, script in scripts.items():
        script = script if isinstance(script, Script) else Script(script)
        runtime = Runtime(name="Scripted", runner=script.runner)
        case = Case(
            label=label,
            runtime=runtime,
            files=[File(role="model", path=label, size=1000, sha256=label)],
            inputs=inputs,
            threads=script.threads,
            baseline=subjects[0].case.label if compared and subjects and not sweep else None,
            sweep=sweep,
        )
        runner = Runner(runtime, [label, script], lambda refusal, log: MeasureError(refusal.message))
        if script.fallback:
            other = replace(runner, runtime=Runtime(name="Fallback"), program=[label, script.fallback])
            runner = replace(runner, fallback=other)
        subjects.append(Subject(case, runner, Inference(Feed([[]], inputs, []), Path("unused")), timeout=60))
    created = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=next(MINUTES))
    record = Record(Header(format=FORMAT, fairlap="0", command="compare", created=created))
    record.header.criteria = Criteria(**{"tolerance": "off", **criteria})
    schedule = (
        Schedule(seconds, seed, most_rounds=10, cooling=False) if sustain else Schedule(seconds, seed, most_rounds)
    )
    for subject in subjects if sustain else []:
        subject.case.settings["sustained"] = True
    with pacing(subjects, record, rate, seconds) if rate else nullcontext():
        run_rounds(subjects, device, record, schedule, lambda doing, done: None)
    return record


def report_of(scripts, **options):
    return build_report(record_of(scripts, **options))


def codes(report):
    return [warning["code"] for warning in strict_json(encode(report))["warnings"]]


def latency_ratio(report, new=None):
    return next(c for c in report.comparisons if c.metric == "latency" and new in (None, c.new))
