import os
import subprocess
import sys
import time
from functools import partial

import pytest
from conftest import EMITTED

from fairlap.devices.machine import Machine, read_here
from fairlap.verdicts.conditions import device_warnings

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's /proc and /sys")
CPU = "sys/devices/system/cpu/cpu"


def machine_with(root, files, own=()):
    for name, text in (files | {"proc/self/status": "Cpus_allowed_list:\t100-103"}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return Machine(partial(read_here, root=root), own)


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


V1, UNLIMITED = "sys/fs/cgroup/memory", 2**63 - 4096
IN_V1 = {"proc/self/cgroup": "5:cpu,cpuacct:/batch/job\n4:memory:/pod/job\n0::/"}
IN_V2 = {"proc/self/cgroup": "0::/pod/job", "sys/fs/cgroup/pod/job/memory.max": "max"}


@pytest.mark.parametrize(
    ("files", "free"),
    [
        (IN_V2 | {"sys/fs/cgroup/pod/job/memory.high": 512}, 512),
        (IN_V2 | {"sys/fs/cgroup/pod/memory.high": 512, "sys/fs/cgroup/pod/memory.max": 900}, 512),
        (IN_V2 | {"sys/fs/cgroup/memory.high": 512, "sys/fs/cgroup/memory.stat": "anon 10\nfile 99\nshmem 2"}, 500),
        (IN_V2 | {"sys/fs/cgroup/pod/memory.high": 512, "sys/fs/cgroup/pod/memory.stat": "anon 600"}, 0),
        (IN_V2 | {"sys/fs/cgroup/pod/memory.high": "max"}, 8192),
        (IN_V1 | {f"{V1}/pod/job/memory.limit_in_bytes": 512}, 512),
        (IN_V1 | {f"{V1}/pod/memory.limit_in_bytes": 512, f"{V1}/pod/memory.stat": "rss 0\ntotal_rss 12"}, 500),
        (IN_V1 | {f"{V1}/memory.limit_in_bytes": 512}, 512),  # A container sees its own group as the root.
        (IN_V1 | {f"{V1}/memory.stat": "hierarchical_memory_limit 512\ntotal_cache 400\ntotal_rss 12"}, 500),
        (IN_V1 | {f"{V1}/pod/job/memory.limit_in_bytes": UNLIMITED, f"{V1}/other/memory.limit_in_bytes": 1}, 8192),
    ],
)
def test_every_kind_of_memory_limit_counts(tmp_path, files, free):
    assert machine_with(tmp_path, files | {"proc/meminfo": "MemAvailable: 8 kB"}).free_memory() == free


def test_a_version_1_quota_on_a_parent_group_counts(tmp_path):
    quota = {"sys/fs/cgroup/cpu/batch/cpu.cfs_quota_us": 50_000, "sys/fs/cgroup/cpu/batch/cpu.cfs_period_us": 100_000}
    assert machine_with(tmp_path, IN_V1 | quota).describe("local", "x86_64").cpu_limit == 0.5


def test_whole_fast_cores_come_before_second_threads(tmp_path):
    files = {f"{CPU}{cpu}/topology/thread_siblings_list": "100-101" for cpu in (100, 101)}
    machine = machine_with(tmp_path, files | {"sys/devices/cpu_atom/cpus": "102-103"})
    assert machine.cpus_by_preference() == [101, 103, 102, 100]


def test_what_is_not_reported_is_absent(tmp_path):
    machine = machine_with(tmp_path, {})
    facts, state = machine.describe("local", "aarch64"), machine.watch()()
    assert {facts.governor, facts.cpu_limit, facts.virtual, state.throttled, state.temperature} == {None}


@pytest.mark.parametrize(
    ("flags", "cooling", "throttled", "status"),
    [("0", 0, False, 0), ("50000", 0, False, 0), ("e0008", 0, True, 1), ("50005", 0, True, 0), ("0", 2, True, 1)],
)
def test_heat_is_told_from_a_weak_supply_and_from_the_past(tmp_path, flags, cooling, throttled, status):
    files = {"sys/devices/platform/soc/soc:firmware/get_throttled": flags}
    for number, (kind, level) in enumerate((("pwm-fan", 3), ("cpufreq-cpu0", cooling))):
        folder = f"sys/class/thermal/cooling_device{number}"
        files |= {f"{folder}/type": kind, f"{folder}/cur_state": level}
    state = machine_with(tmp_path, files).reading()
    assert (state.throttled, state.thermal_status) == (throttled, status)


def test_the_temperature_is_the_hottest_of_the_cpus_sensors(tmp_path):
    files = {}
    for number, zone in enumerate((("acpitz", 27_800), ("gpu-thermal", 80_000), ("cpu0", 58_000), ("cpu1", 64_000))):
        folder = f"sys/class/thermal/thermal_zone{number}"
        files |= {f"{folder}/type": zone[0], f"{folder}/temp": zone[1]}
    assert machine_with(tmp_path, files).reading().temperature == 64


def test_the_battery_is_the_machines_own(tmp_path):
    supplies = {"a-mouse": ("Battery", "Device", 5), "ac": ("Mains", "", 0), "bat": ("Battery", "System", 80)}
    files = {
        f"sys/class/power_supply/{supply}/{name}": value
        for supply, values in supplies.items()
        for name, value in zip(("type", "scope", "capacity", "status"), (*values, "Discharging"), strict=True)
    }
    state = machine_with(tmp_path, files).reading()
    assert (state.battery, state.on_battery) == (0.8, True)


def test_other_load_leaves_out_fairlaps_own(tmp_path):
    def at(uptime, idle, own):
        stat = "\n".join(f"cpu{cpu} 1 1 1 {idle} 0" for cpu in range(100, 104))
        process = f"7 (a) b) S{' 0' * 10} {own} 0 {own} 0 20"
        return machine_with(tmp_path, {"proc/uptime": f"{uptime} 1", "proc/stat": stat, "proc/7/stat": process}, [7])

    watching = at(100, 5000, 10).watch()
    at(102, 5100, 60)  # Each of 4 CPUs worked for 1 s in 2, and 1 s of that was fairlap's.
    assert watching().other_load == 1.5


def test_a_busy_neighbour_makes_the_machine_unfit(fairlap):
    spinning = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in os.sched_getaffinity(0)]
    try:
        time.sleep(0.1)
        (local,) = fairlap("devices", "--device", "local", "--json").json["devices"]
    finally:
        for process in spinning:
            process.kill()
            process.wait()
    assert not local["fit"] and local["warnings"][0]["code"] == "noisy-machine"
