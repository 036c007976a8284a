"""What a Mac says about itself. It has no /proc, and no pinning."""

import os
import platform
import subprocess
from collections.abc import Callable

import psutil

from fairlap.devices.machine import clock_here, identity_of
from fairlap.record.observations import Device, State


class Mac:
    def describe(self, name: str, architecture: str) -> Device:
        return Device(
            name=name,
            identity=identity_of(platform.node()),
            model=_sysctl("hw.model"),
            system=platform.system(),
            release=platform.release(),
            architecture=architecture,
            cpu=_sysctl("machdep.cpu.brand_string"),
            cpus=os.cpu_count(),
            core_types=int(_sysctl("hw.nperflevels") or 1),
            memory=psutil.virtual_memory().total,
            emulator=_sysctl("sysctl.proc_translated") == "1" or None,  # Rosetta.
            context="shell",
        )

    def cpus_by_preference(self) -> list[int]:
        return []

    def free_memory(self) -> int:
        return int(psutil.virtual_memory().available)

    def reading(self) -> State:
        battery = psutil.sensors_battery()
        return State(battery=battery.percent / 100, on_battery=battery.power_plugged is False) if battery else State()

    def watch(self) -> Callable[[], State]:
        began, others = _others_time()

        def state() -> State:
            now, others_now = _others_time()
            found = self.reading()
            found.other_load = round(max(0, others_now - others) / (now - began), 3)
            return found

        return state


def _others_time() -> tuple[float, float]:
    now, own = clock_here()
    return now, sum(now - each.idle for each in psutil.cpu_times(percpu=True)) - own


def _sysctl(name: str) -> str | None:
    found = subprocess.run(["/usr/sbin/sysctl", "-n", name], capture_output=True, text=True, check=False)
    return found.stdout.strip() or None
