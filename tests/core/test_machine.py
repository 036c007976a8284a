import os
import subprocess
import sys
import time
from functools import partial

import pytest
from conftest import EMITTED

from fairlap.analysis.conditions import device_warnings
from fairlap.devices.machine import Machine, read_here

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's /proc and /sys")
CPU = "sys/devices/system/cpu/cpu"


def machine_with(root, files):
    for name, text in (files | {"proc/self/status": "Cpus_allowed_list:\t100-103"}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return Machine(partial(read_here, root=root))


def test_a_board_in_a_container(tmp_path):
    files = {f"{CPU}{100 + i}/cpu_capacity": capacity for i, capacity in enumerate((1024, 1010, 400, 400))}
    files |= {
        f"{CPU}100/cpufreq/scaling_governor": "schedutil",
        f"{CPU}100/cpufreq/scaling_cur_freq": 1_800_000,
        "sys/class/thermal/thermal_zone0/temp": 61_500,
        "proc/self/cgroup": "0::/pod/job",
        "sys/fs/cgroup/pod/job/cpu.max": "max 100000",
        "sys/fs/cgroup/pod/cpu.max": "150000 100000",
        "sys/fs/cgroup/pod/cpu.stat": "nr_periods 9\nnr_throttled 4",
        "sys/fs/cgroup/pod/memory.max": 3_000_000,
        "sys/fs/cgroup/pod/memory.stat": "anon 1000000\nfile 1500000",
    }
    machine = machine_with(tmp_path, files)
    facts, watching = machine.describe("local", "aarch64"), machine.watch()
    assert (facts.cpus, facts.cpu_limit, facts.core_types, machine.free_memory()) == (4, 1.5, 2, 2_000_000)
    assert set(machine.cpus_by_preference()[:2]) == {100, 101}
    assert (watching().throttled, watching().frequency, watching().temperature) == (False, 1.8e9, 61.5)
    (tmp_path / "sys/fs/cgroup/pod/cpu.stat").write_text("nr_throttled 5")
    assert watching().throttled
    codes = [warning.code for warning in device_warnings(facts)]
    assert codes == ["governor", "cpu-limit", "mixed-cores"]
    EMITTED.update(codes)


def test_whole_fast_cores_come_before_second_threads(tmp_path):
    files = {f"{CPU}{cpu}/topology/thread_siblings_list": "100-101" for cpu in (100, 101)}
    machine = machine_with(tmp_path, files | {"sys/devices/cpu_atom/cpus": "102-103"})
    assert machine.cpus_by_preference() == [101, 103, 102, 100]


def test_what_is_not_reported_is_absent(tmp_path):
    machine = machine_with(tmp_path, {})
    facts, state = machine.describe("local", "aarch64"), machine.watch()()
    assert {facts.governor, facts.cpu_limit, facts.virtual, state.throttled, state.temperature} == {None}


def test_a_busy_neighbour_makes_the_machine_unfit(fairlap):
    spinning = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in os.sched_getaffinity(0)]
    try:
        time.sleep(0.1)
        (local,) = fairlap("devices", "--json").json["devices"]
    finally:
        for process in spinning:
            process.kill()
            process.wait()
    assert not local["fit"] and local["warnings"][0]["code"] == "noisy-machine"
