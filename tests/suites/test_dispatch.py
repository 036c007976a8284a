"""The sharing out of tasks, on benches that only pretend."""

import threading
import time
from dataclasses import replace
from pathlib import Path

import pytest

from fairlap.errors import MeasureError
from fairlap.record import store
from fairlap.record.observations import Criteria
from fairlap.spec.options import Spec
from fairlap.suites.benches import Bench, devices_for
from fairlap.suites.dispatch import MAX_LOSSES, dispatch, estimate
from fairlap.suites.measuring import DeviceLost, HostLost, Lost
from fairlap.suites.tasks import Task

PHONES = [
    Bench(f"adb:{n}", f"adb:{n}", (f"adb:{n}", "adb", "Pixel" if n else "Galaxy"), "", "", f"host{n}") for n in range(5)
]


@pytest.fixture(autouse=True)
def quick_looks(monkeypatch):
    monkeypatch.setattr("fairlap.suites.dispatch._LOOK_SECONDS", 0.05)


def task(label, device):
    return Task(label, device, Spec(models=(Path(label),), time=10), {}, {}, Criteria())


class Pretend:
    patience = 0

    def __init__(self, act):
        self.act, self.ran = act, []

    def benches(self):
        return PHONES

    def measure(self, bench, task, path, stopping, progress):
        self.act(bench, task)
        self.ran.append((task.label, bench.name))


def run(tasks, act, folder):
    lab = Pretend(act)
    dispatch([(each, folder / each.label) for each in tasks], lab, lambda doing, done: None)
    return lab.ran


def test_devices_work_side_by_side_and_each_task_runs_once(tmp_path):
    together = threading.Barrier(5, timeout=10)
    ran = run([task(f"t{n}", "adb") for n in range(50)], lambda bench, task: together.wait(), tmp_path)
    assert len(ran) == len(dict(ran)) == 50


def test_a_lost_device_s_tasks_go_elsewhere_or_fail_with_the_cause(tmp_path):
    def act(bench, task):
        if bench.name == "adb:1":
            raise Lost("It was unplugged.")

    ran = run([task("own", "adb:1"), *(task(f"t{n}", "Pixel") for n in range(9))], act, tmp_path)
    assert len(ran) == len(dict(ran)) == 9 and "adb:0" not in dict(ran).values()
    assert store.load(tmp_path / "own").header.cases[0].failure.message == "No device is left for it. It was unplugged."


@pytest.mark.parametrize("loss", [HostLost, DeviceLost])
def test_a_task_that_brings_devices_down_is_given_up(tmp_path, loss):
    lost = []

    def act(bench, task):
        lost.append(bench)
        raise loss("Gone.")

    run([task("deadly", "adb")], act, tmp_path)
    assert len(lost) == MAX_LOSSES and store.load(tmp_path / "deadly").header.cases[0].failure


def test_a_lab_that_goes_as_a_whole_is_blamed_on_no_task(tmp_path, monkeypatch):
    def gone(self):
        raise MeasureError("The scheduler has gone.")

    def act(bench, task):
        monkeypatch.setattr(Pretend, "benches", gone)
        raise HostLost("Gone.")

    with pytest.raises(MeasureError, match="scheduler"):
        run([task("t", "adb")], act, tmp_path)
    assert not list(tmp_path.iterdir())


def test_many_idle_devices_that_are_unplugged_cost_no_task(tmp_path):
    tried = []

    def act(bench, task):
        tried.append(bench)
        if len(tried) < len(PHONES):
            raise Lost("It was unplugged.")

    assert len(run([task("t", "adb")], act, tmp_path)) == 1


def test_benches_that_queue_lose_no_task_with_a_host(tmp_path, monkeypatch):
    monkeypatch.setattr(Pretend, "benches", lambda self: [replace(bench, queues=True) for bench in PHONES])
    both = threading.Barrier(2, timeout=10)

    def act(bench, task):
        if bench.name == "adb:0":
            both.wait()  # It holds two tasks.
            raise HostLost("Gone.")
        time.sleep(0.01)

    ran = run([task(f"t{n}", "adb") for n in range(100)], act, tmp_path)
    assert len(ran) == len(dict(ran)) == 100


def test_a_fault_in_a_thread_ends_the_suite(tmp_path):
    with pytest.raises(IsADirectoryError):
        run([task("t", "adb")], lambda bench, task: tmp_path.write_text(""), tmp_path)


def test_a_pattern_is_each_device_and_a_kind_is_any_one():
    assert devices_for("Pixel", PHONES) == ["Pixel"]
    assert devices_for("Pix*", PHONES) == ["adb:1", "adb:2", "adb:3", "adb:4"]
    assert estimate([task("t", "adb")] * 8 + [task("t", "Galaxy")] * 2, PHONES) == 20
