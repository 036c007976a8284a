"""The workload of `run` and `compare`: one inference after another."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from fairlap import protocol
from fairlap.measure.inputs.feed import Feed
from fairlap.measure.launches import Pace
from fairlap.measure.series import Block
from fairlap.protocol import Conversation

MS = 1_000_000
MAX_BLOCK_SAMPLES = 500
MAX_WARM_UP_SAMPLES = 1000
REMOTE_STRETCH = 20  # A phone or a board sets its clock by its recent load, and idles for a round trip between blocks.
_GAP = 1.5  # Between sides that differ by more, what an unlike pace adds can decide no verdict.


@dataclass
class Inference:
    feed: Feed
    outputs_prefix: Path
    stretch: int = 1  # Lengthens the warm-up and the blocks.
    outputs: list[protocol.Outputs] = field(default_factory=list)  # One for each sample, once finished.
    repeat: protocol.Outputs | None = None  # Of the first sample once more, which shows a random model.
    _alone: bool = True
    _first: int = 0
    _latency: float = 1  # The lowest median so far, since a neighbour may have slowed the pilot.
    _slow: int = 0  # The inferences after the first that the pilot saw to be slow.
    _warm_up: int = 0
    _lead_in: int = 0
    _timed: int = 1
    _blocks: int = 0

    def pilot(self, talk: Conversation, alone: bool) -> Pace:
        self._alone, self._first = alone, self.start(talk)
        samples = _run(talk, "warming up", 5, duration=15_000 * MS)
        if sum(samples) < 500 * MS:
            samples += _run(talk, "warming up", 7)
        if sum(samples) < 10 * MS:
            samples += _run(talk, "warming up", MAX_WARM_UP_SAMPLES, duration=10 * MS)
        self._latency = max(1, statistics.median(samples[len(samples) * 2 // 3 :]))
        self._slow = len(list(takewhile(lambda sample: sample > 1.1 * self._latency, samples)))
        return self.match([self], math.inf)

    def match(self, peers: Sequence[object], seconds: float) -> Pace:
        """Takes the pace that it shares with the peers of about its speed. A block may last that many seconds."""
        alike = self._alike([peer for peer in peers if isinstance(peer, Inference)])
        latency, stretch = statistics.geometric_mean(each._latency for each in alike), self.stretch
        usual = max(4, math.ceil(5 * stretch * MS / latency)) if latency < 50 * MS else int(latency < 1000 * MS)
        warm_up = min(max(usual, *(each._slow for each in alike)), MAX_WARM_UP_SAMPLES)
        self._lead_in = 0 if self._alone else _lead_in(latency)
        self._warm_up = max(warm_up - self._lead_in, min(warm_up, 1))  # The first block's lead-in does the rest.
        # The median of three shrugs off one spike, where that of two is their mean. Twice the lead-in wastes little.
        fewest = max(3, int(min(2 * self._lead_in, 6, seconds * 1e9 / latency - self._lead_in))) if self._lead_in else 1
        wanted = round((10 if self._alone else 4) * stretch * MS / latency)
        self._timed = min(max(wanted, fewest), MAX_BLOCK_SAMPLES - bool(self._lead_in))
        return Pace(
            warm_up=(self._first + self._warm_up * self._latency) / 1e9,
            block=(self._lead_in + self._timed) * self._latency / 1e9,
            block_samples=self._timed + bool(self._lead_in),
        )

    def _alike(self, peers: list["Inference"]) -> list["Inference"]:
        """Returns the peers that no gap in speed parts from this one. Each of them finds the same."""
        group: list[Inference] = []
        for peer in sorted(peers, key=lambda each: each._latency):
            if group and peer._latency > _GAP * group[-1]._latency:
                if peer._latency > self._latency:
                    break
                group = []
            group.append(peer)
        return group

    def start(self, talk: Conversation, sample: int = 0) -> int:
        """Sets a sample's inputs, and returns the time of one inference on them."""
        for fields in self.feed.samples[sample]:
            index = fields["index"]
            assert isinstance(index, int)
            talk.ask("setting inputs", protocol.Accepted, "input", {**fields, **talk.runner.inputs.get(index, {})})
        return _run(talk, f"running sample {sample + 1}" if sample else "running the first inference", 1)[0]

    def warm_up(self, talk: Conversation) -> tuple[dict[str, float], list[int]]:
        first = self.start(talk)
        return {"first_inference": first}, _run(talk, "warming up", self._warm_up) if self._warm_up else []

    def block(self, talk: Conversation) -> Block:
        # In blocks of one length, a model that is slow on every fourth call could be so in each lead-in alone.
        longer = self._blocks // 2 % 2 if self._lead_in else 0
        ran = talk.ask("timing inferences", protocol.Samples, "run", {"count": self._lead_in + self._timed + longer})
        self._blocks += 1
        self._latency = max(1, min(self._latency, statistics.median(ran.samples)))
        cpu_time = [] if ran.cpu is None else [ran.cpu / len(ran.samples)]
        return {"latency": ran.samples[self._lead_in :], "cpu_time": cpu_time}

    def finish(self, talk: Conversation) -> None:
        outputs = []
        for sample in range(len(self.feed.samples)):
            if sample:  # The first sample's outputs are those of the last timed inference.
                self.start(talk, sample)
            outputs.append(self._write_outputs(talk, sample))
        self.start(talk)
        self.outputs, self.repeat = outputs, self._write_outputs(talk, len(outputs))

    def _write_outputs(self, talk: Conversation, sample: int) -> protocol.Outputs:
        with talk.channel.collecting(self.prefix(sample)) as prefix:
            return talk.ask("writing outputs", protocol.Outputs, "outputs", {"prefix": prefix})

    def prefix(self, sample: int) -> Path:
        return Path(f"{self.outputs_prefix}-{sample}-")


def _lead_in(latency: float) -> int:
    """Untimed inferences that refill the caches after another case's block. A cache takes a few passes to settle."""
    if latency > 10 * MS:  # Here it costs more, and matters less.
        return int(latency < 100 * MS)
    return min(max(3, math.ceil(0.3 * MS / latency)), 100)


def _run(talk: Conversation, phase: str, count: int, duration: int | None = None) -> list[int]:
    return talk.ask(phase, protocol.Samples, "run", {"count": count, "duration": duration}).samples
