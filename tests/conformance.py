"""What every runner must do. A runner's test file subclasses `Conformance` and gives it a `specimen` fixture."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
import pytest

from fairlap import protocol
from fairlap.runtimes import choose_method, runner_for, runtime_for
from fairlap.runtimes.target import Target


@dataclass
class Specimen:
    """A model with one float32 input and one float32 output, and an oracle's values for them."""

    model: Path
    input: np.ndarray
    output: np.ndarray


def prepare(target):
    runtime = runtime_for(target.model)
    return runner_for(target, choose_method(target.model, runtime.describe(target.model), target.spec.method))


def play(runner, commands):
    """Gives a runner all its commands at once, as from a file, and returns its answers."""
    script = b"".join(line if isinstance(line, bytes) else protocol.encode(*line) for line in commands)
    done = subprocess.run(
        runner.program, input=script, capture_output=True, env=os.environ | dict(runner.environment), timeout=300
    )
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return [json.loads(line) for line in done.stdout.splitlines()]


def gone(pid, seconds=20):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.02)
    return False


class Conformance:
    times_its_overhead = True

    @pytest.fixture
    def runner(self, specimen):
        return prepare(Target(specimen.model))

    @pytest.fixture
    def opening(self, runner, specimen, tmp_path):
        file = tmp_path / "an input = 100% ü"
        file.write_bytes(specimen.input.tobytes())
        fields = {"index": 0, "dtype": "float32", "shape": specimen.input.shape, "file": file}
        return [
            ("setup", {"threads": 1, **runner.setup}),
            ("memory", {}),
            ("load", runner.load),
            ("input", {**fields, **runner.inputs.get(0, {})}),
        ]

    def test_a_whole_launch(self, runner, opening, specimen, tmp_path):
        prefix = tmp_path / "out put-"
        rest = [("run", {"count": 5}), ("outputs", {"prefix": prefix}), ("memory", {}), ("overhead", {}), ("quit", {})]
        greeting, ready, before, loaded, _, ran, wrote, after, overhead, done = play(runner, opening + rest)
        assert next(iter(greeting)) == "protocol" and greeting["protocol"] == protocol.VERSION
        assert "run" in greeting["abilities"] and ("overhead" in greeting["abilities"]) == self.times_its_overhead
        assert ready["threads"] == 1
        assert loaded["time"] > 0 and (overhead["time"] >= 0 if self.times_its_overhead else "error" in overhead)
        assert len(ran["samples"]) == 5 and all(type(sample) is int and sample > 0 for sample in ran["samples"])
        assert 1e6 < before["current"] <= after["peak"] and after["current"] <= after["peak"]
        assert wrote["outputs"][0]["shape"] == list(specimen.output.shape)
        np.testing.assert_allclose(np.fromfile(f"{prefix}0", np.float32), specimen.output.ravel(), atol=1e-4)
        assert done == {"done": True}

    def test_steady_memory_leaves_out_the_runner(self, runner, opening):
        greeting, _, before, *_, steady = play(runner, [*opening, ("run", {"count": 5}), ("steady", {})])
        assert "steady" in greeting["abilities"]
        assert steady["private"] < before["current"] / 2 and steady["code"] < before["current"] / 2

    def test_run_stops_at_the_count_or_the_duration(self, runner, opening):
        runs = [{"count": 3, "duration": 10**12}, {"count": 10**9, "duration": 1}, {"duration": 20_000_000}]
        answers = play(runner, opening + [("run", fields) for fields in runs])
        by_count, at_once, by_time = (answer["samples"] for answer in answers[-3:])
        assert (len(by_count), len(at_once)) == (3, 1)
        assert by_time and sum(by_time[:-1]) < 20_000_000

    def test_cpu_is_the_loops_own(self, runner, opening):
        """A block far shorter than the kernel's tick still has its time, and sleeping isn't counted."""
        runs = [{"duration": 50_000_000}, *[{"duration": 500_000}] * 20, {"count": 2, "period": 100_000_000}]
        _, *short, paced = play(runner, opening + [("run", fields) for fields in runs])[-len(runs) :]
        assert 0.7 < np.median([ran["cpu"] / sum(ran["samples"]) for ran in short]) < 10
        assert 0 < paced["cpu"] < 100_000_000

    def test_a_period_is_an_absolute_schedule(self, runner, opening):
        period = 20_000_000
        runs = [{"count": 4, "period": period}, {"duration": 3 * period, "period": period}, {"count": 5, "period": 1}]
        greeting, *_, paced, timed, late, plain = play(runner, [*opening, *(("run", f) for f in runs), ("run", {})])
        assert "pace" in greeting["abilities"] and "waits" not in plain
        assert len(paced["samples"]) == len(paced["waits"]) == 4 and min(paced["waits"]) >= 0
        assert min(paced["samples"]) < period / 2 and 1 <= len(timed["samples"]) <= 3
        # A late frame doesn't move the schedule, so each waits for all those before it.
        assert all(wait >= sum(late["samples"][:i]) - i for i, wait in enumerate(late["waits"]))

    def test_a_paced_run_lasts_to_the_end_of_its_last_period(self, runner, opening):
        environment = os.environ | dict(runner.environment)
        with subprocess.Popen(runner.program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as child:
            child.stdout.readline()
            for command in [*opening, ("run", {"count": 2, "period": 100_000_000})]:
                sent = time.monotonic()
                child.stdin.write(protocol.encode(*command))
                child.stdin.flush()
                assert "error" not in json.loads(child.stdout.readline())
            assert time.monotonic() - sent >= 0.2
            if sys.platform == "linux" and runner.runtime.runner in ("native", "python"):
                with suppress(PermissionError):  # Only a privileged process may read another's timer slack.
                    assert Path(f"/proc/{child.pid}/timerslack_ns").read_text() == "1\n"

    def test_each_gives_what_single_runs_give(self, runner, opening, specimen, tmp_path):
        samples = np.stack([specimen.input, specimen.input * -2, specimen.input / 2 + 1, specimen.input])
        samples.tofile(tmp_path / "all")
        singly = []
        for index, sample in enumerate(samples):
            sample.tofile(tmp_path / f"in{index}")
            given = ("input", {**opening[-1][1], "file": tmp_path / f"in{index}"})
            singly += [given, ("run", {}), ("outputs", {"prefix": tmp_path / f"one{index}-"})]
        each = [("each", {"count": n, "file": tmp_path / "all", "prefix": tmp_path / "each"}) for n in (0, 3, 5, 4)]
        greeting, *answers = play(runner, opening + each + singly)
        *refusals, wrote = answers[len(opening) :][:4]
        assert "each" in greeting["abilities"] and wrote == answers[-1]
        assert [refusal["error"] for refusal in refusals] == ["InvalidArgument"] * 3
        expected = [(tmp_path / f"one{index}-0").read_bytes() for index in range(4)]
        assert len(set(expected)) == 3 and (tmp_path / "each0").read_bytes() == b"".join(expected)

    def test_a_refused_command_leaves_it_alive(self, runner, opening, tmp_path):
        short = tmp_path / "short"
        short.write_bytes(b"abcd")
        early = [b"juggle\n", ("run", {"count": 1}), ("setup", {"threads": 0}), ("setup", {"threads": -1})]
        late = [("setup", {"threads": 2}), ("input", {**opening[-1][1], "file": short})]
        answers = play(runner, [*early, *opening, *late, opening[-1], ("run", {"count": 1})])
        for refusal in answers[1:5] + answers[-4:-2]:
            assert next(iter(refusal)) == "error" and refusal["message"]
        assert len(answers[-1]["samples"]) == 1

    def test_only_quit_gives_the_completion_line(self, runner):
        assert len(play(runner, [])) == 1
        assert play(runner, [("quit", {}), ("memory", {})])[1:] == [{"done": True}]

    def test_default_threads_stay_within_the_cpus(self, runner):
        assert play(runner, [("setup", {"cpus": 1, **runner.setup})])[1]["threads"] == 1

    def test_a_paused_runner_dies_with_its_host(self, runner):
        host = (
            "import sys, time; from fairlap.devices.process import ProcessChannel\n"
            "channel = ProcessChannel(sys.argv[1:], {}); channel.receive(300); channel.pause()\n"
            "print(channel.pid, flush=True); time.sleep(300)"
        )
        command, environment = [sys.executable, "-c", host, *runner.program], os.environ | dict(runner.environment)
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
            pid = int(process.stdout.readline())
            process.send_signal(signal.SIGKILL)
        assert gone(pid)
