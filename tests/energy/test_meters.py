"""Which channels each meter adds up, and when there is none."""

import os
import re
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scripted import ScriptedDevice

from fairlap.devices.adb import AndroidPhone
from fairlap.devices.machine import read_here
from fairlap.devices.shell import Shell
from fairlap.energy.analysis import above_idle, joules_so_far
from fairlap.energy.meters import find_meter
from fairlap.energy.stored import SensorChannel
from fairlap.errors import InputError, MeasureError
from fairlap.record.observations import State

RAILS = """
============= PowerStats HAL 2.0 energy consumers ==============
CPUCL0       :       46356.94 mWs
       10123 -         100.00 mWs
========== End of PowerStats HAL 2.0 energy consumers ==========

============= PowerStats HAL 2.0 energy meter ==============
                           Channel    Cumulative Energy
     [S4M_VDD_CPUCL0]:CPU(LITTLE)         46356.94 mWs
  [VSYS_PWR_WLAN_BT]:WiFi and Bluetooth      123456792.00 mWs
========== End of PowerStats HAL 2.0 energy meter ==========
"""


@dataclass
class Tree(ScriptedDevice):
    root: Path = Path()

    def read_files(self, patterns):
        return read_here(patterns, self.root)


def zone(name, joules):
    return {"name": name, "energy_uj": joules * 10**6, "max_energy_range_uj": 262143328850}


def ina3221(*labels):
    files = {"name": "ina3221", "in4_input": 40, "in7_label": "sum of shunt voltages", "in7_input": 9, "curr4_input": 9}
    for number, label in enumerate(labels, 1):
        files |= {f"in{number}_label": label, f"in{number}_input": 5000, f"curr{number}_input": 200 * number}
    return files


@pytest.fixture
def tree(tmp_path):
    def make(folders, **state):
        for folder, files in folders.items():
            path = tmp_path / "sys/class" / ("hwmon" if folder.startswith("hwmon") else "powercap") / folder
            path.mkdir(parents=True)
            for name, value in files.items():
                (path / name).write_text(f"{value}\n")
        return Tree(root=tmp_path, state=State(**state))

    return make


@pytest.fixture
def phone(tmp_path, monkeypatch):
    """Its shell is this machine's, with scripts for Android's tools."""
    scripts = {
        "getprop": "echo '[ro.build.version.sdk]: [34]'",
        "dumpsys": f'[ "$*" = android.hardware.power.stats.IPowerStats/default ] && cat {tmp_path}/rails',
    }
    for name, script in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    with closing(Shell("adb:1", ["sh"], "")) as shell:
        yield AndroidPhone(shell, "1")


LAPTOP = {
    "intel-rapl:0": zone("package-0", 100),
    "intel-rapl:0:0": zone("core", 60),
    "intel-rapl:0:1": zone("uncore", 10),
    "intel-rapl:0:2": zone("dram", 7),
    "intel-rapl:1": zone("psys", 300),
    "intel-rapl-mmio:0": zone("package-0", 100),
    "hwmon0": {"name": "i915", "energy1_input": 5_000_000},
}
SOCKET = {"name": "amd_energy", "energy1_label": "Ecore000", "energy1_input": 1, "energy2_label": "Esocket0"}
MONITOR = {"hwmon0": {"name": "ina226", "power1_input": 2_500_000, "in1_input": 5000, "curr1_input": 500}}


@pytest.mark.parametrize(
    ("folders", "name", "values"),
    [
        (LAPTOP, "rapl:package-0+dram", [100, 7]),
        ({f"intel-rapl:{n}": zone(f"package-{n}", n + 1) for n in (0, 1)}, "rapl:package-0+package-1", [1, 2]),
        ({"hwmon1": ina3221("VDD_IN", "VDD_CPU_GPU_CV", "VDD_SOC")}, "hwmon:VDD_IN", [1]),
        (
            {"hwmon1": ina3221("VDD_GPU_SOC", "VDD_CPU_CV", "VIN_SYS_5V0"), "hwmon2": ina3221("VDDQ_VDD2_1V8AO")},
            "hwmon:VDD_CPU_CV+VDD_GPU_SOC+VIN_SYS_5V0",
            [2, 1, 3],
        ),
        ({"hwmon3": {**SOCKET, "energy2_input": 9_000_000}}, "hwmon:Esocket0", [9]),
        (MONITOR, "hwmon:ina226/power1", [2.5]),
    ],
)
def test_no_part_is_counted_twice(tree, folders, name, values):
    meter = find_meter(tree(folders))
    assert (meter.name, meter.read()) == (name, values)


@pytest.mark.parametrize(
    ("folders", "state", "message"),
    [
        ({"hwmon0": {"name": "coretemp", "temp1_input": 40000}}, {}, "has none that fairlap can read"),
        ({"intel-rapl:0": {"name": "package-0"}}, {}, "sudo chmod a+r /sys/class/powercap/intel-rapl:*/energy_uj"),
        ({"hwmon3": SOCKET}, {}, "sudo chmod a+r /sys/class/hwmon/hwmon3/energy2_input"),
        ({"hwmon0": ina3221("A", "B")}, {}, "feed its processor: A, B. Name those"),
        ({"hwmon0": {"name": "amdgpu", "power1_input": 1}}, {}, "feed its processor: amdgpu/power1"),
        (MONITOR, {"on_battery": False}, "Unplug the charger or the USB cable"),
    ],
)
def test_a_sensor_that_cannot_be_trusted_is_refused(tree, folders, state, message):
    with pytest.raises(InputError, match=re.escape(message)):
        find_meter(tree(folders, **state))


def test_the_user_can_name_the_channels(tree, monkeypatch):
    device = tree({**LAPTOP, "hwmon1": ina3221("A", "B", "C")})
    monkeypatch.setenv("FAIRLAP_SENSOR", "C, A")
    assert find_meter(device).read() == [1, 3]
    monkeypatch.setenv("FAIRLAP_SENSOR", "D")
    with pytest.raises(InputError, match="names D, and the hwmon channels of local are: i915/energy1, A, B, C"):
        find_meter(device)


def test_a_shell_reads_zones_with_colons_in_their_paths(tree, phone):
    root = str(tree(LAPTOP).root).lstrip("/")
    patterns = [f"{root}/sys/class/powercap/intel-rapl:*/{name}" for name in ("name", "energy_uj")]
    assert len(found := phone.read_files(patterns)) == 10 and found == read_here(patterns)


def test_a_phone_gives_its_rails_or_is_refused(phone, tmp_path):
    with pytest.raises(InputError, match=r"reports none.*wrong while USB charges it"):
        find_meter(phone)
    (tmp_path / "rails").write_text(RAILS)
    meter = find_meter(phone)
    assert meter.name == "odpm:S4M_VDD_CPUCL0+VSYS_PWR_WLAN_BT"
    assert meter.read() == pytest.approx([46.35694, 123456.792])
    (tmp_path / "rails").write_text(RAILS.replace("S4M", "S5M"))
    with pytest.raises(MeasureError, match="stopped reporting"):
        meter.read()


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.floats(0.1, 2), min_size=3, max_size=3), st.floats(-0.1, 0.1), st.floats(0, 5), st.floats(0, 99))
def test_a_steady_drift_and_a_wrap_cancel_exactly(spans, drift, work, first):
    times = np.cumsum([0, *spans])
    counter = (first + 3 * times + drift * times**2 / 2 + work * np.array([0, 0, 1, 1])) % 100
    channels = [SensorChannel(name="package", unit="J", wraps_at=100)]
    assert above_idle(np.column_stack([times * 1e9, counter]), channels, 1, 2)[0] == pytest.approx(work, abs=1e-9)


@pytest.mark.parametrize("wraps_at", [None, 1000])
def test_a_counter_that_is_reset_is_not_taken_to_have_wrapped(wraps_at):
    with pytest.raises(MeasureError, match="ran backwards"):
        joules_so_far(np.array([[0, 50.0], [1e9, 1]]), [SensorChannel(name="a", unit="J", wraps_at=wraps_at)])
