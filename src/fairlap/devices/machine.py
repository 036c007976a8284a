"""What this machine says about itself. A fact that it doesn't give is None."""

import hashlib
import os
import platform
import re
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from fairlap.record.observations import Device, State


class Machine:
    def __init__(self, root: Path = Path("/")) -> None:
        self._root = root
        linux = sys.platform == "linux"
        self._cpus = sorted(os.sched_getaffinity(0)) if linux else list(range(os.cpu_count() or 1))  # type: ignore[attr-defined,unused-ignore]

    def describe(self) -> Device:
        info = self._read("proc/cpuinfo") or ""
        name = re.search(r"^(?:model name|Hardware)\s*: (.+)", info, re.M)
        governors = {self._of_cpu(cpu, "cpufreq/scaling_governor") or "" for cpu in self._cpus} - {""}
        return Device(
            name="local",
            identity=hashlib.sha256((self._read("etc/machine-id") or platform.node()).encode()).hexdigest()[:12],
            model=self._read("sys/firmware/devicetree/base/model") or _sysctl("hw.model"),
            system=platform.system(),
            release=platform.release(),
            architecture=platform.machine(),
            cpu=name[1] if name else _sysctl("machdep.cpu.brand_string"),
            cpus=len(self._cpus),
            cpu_limit=self._cpu_limit(),
            core_types=int(_sysctl("hw.nperflevels") or len({self._speed_class(cpu) for cpu in self._cpus})),
            governor=", ".join(sorted(governors)) or None,
            memory=psutil.virtual_memory().total,
            virtual=" hypervisor" in info if "\nflags" in info else None,
            context="shell",
        )

    def cpus_by_preference(self) -> list[int]:
        """The fastest kind first, then one thread of each core before any second one, then the idlest."""
        busy = dict(enumerate(psutil.cpu_percent(interval=0.05, percpu=True)))
        # Among equals the last comes first: CPU 0 takes most interrupts.
        idlest = sorted(self._cpus, key=lambda cpu: (busy.get(cpu, 0) > 50, -cpu))
        cores = [self._of_cpu(cpu, "topology/thread_siblings_list") or str(cpu) for cpu in idlest]
        second = {cpu: cores.index(core) != i for i, (cpu, core) in enumerate(zip(idlest, cores, strict=True))}
        return sorted(idlest, key=lambda cpu: (second[cpu], -self._speed_class(cpu)))

    def free_memory(self) -> int:
        free = [int(psutil.virtual_memory().available)]
        for group in self._cgroups():
            limit = self._read(f"{group}/memory.max") or "max"
            if limit != "max":
                used = re.search(r"^anon (\d+)", self._read(f"{group}/memory.stat") or "", re.M)
                free.append(int(limit) - (int(used[1]) if used else 0))
        return min(free)

    def watch(self) -> Callable[[], State]:
        began, others, throttles = time.monotonic(), _others_cpu_time(self._cpus), self._throttle_count()

        def state() -> State:
            # The kernel counts in ticks, so a short round can come out a little below zero.
            load = max(0, _others_cpu_time(self._cpus) - others) / (time.monotonic() - began)
            speeds = [int(self._of_cpu(cpu, "cpufreq/scaling_cur_freq") or 0) for cpu in self._cpus]
            heat = int(self._read("sys/class/thermal/thermal_zone0/temp") or 0)
            battery = psutil.sensors_battery()
            return State(
                other_load=round(load, 3),
                throttled=None if throttles is None else self._throttle_count() != throttles,
                frequency=max(speeds) * 1000 or None,
                temperature=heat / 1000 or None,
                on_battery=battery.power_plugged is False if battery else None,
            )

        return state

    def _speed_class(self, cpu: int) -> int:
        """Arm gives each core's capacity. Intel lists its efficiency cores."""
        efficient = self._read("sys/devices/cpu_atom/cpus")
        if efficient:
            ranges = [[int(end) for end in part.split("-")] for part in efficient.split(",")]
            return int(not any(ends[0] <= cpu <= ends[-1] for ends in ranges))
        # Cores of one kind can differ by a few percent.
        return round(int(self._of_cpu(cpu, "cpu_capacity") or 0) / 128)

    def _cgroups(self) -> list[str]:
        """This process's control group and those above it: a limit on any of them binds."""
        own = re.search(r"^0::/(.*)", self._read("proc/self/cgroup") or "", re.M)
        group = Path(own[1] if own else "")
        return [f"sys/fs/cgroup/{level}" for level in (group, *group.parents)]

    def _cpu_limit(self) -> float | None:
        quotas = [(self._read(f"{group}/cpu.max") or "max").split() for group in self._cgroups()]
        quotas.append([self._read(f"sys/fs/cgroup/cpu/cpu.cfs_{name}_us") or "-1" for name in ("quota", "period")])
        return min((int(quota[0]) / int(quota[1]) for quota in quotas if quota[0].isdigit()), default=None)

    def _throttle_count(self) -> int | None:
        counts = [self._of_cpu(cpu, "thermal_throttle/core_throttle_count") for cpu in self._cpus]
        for group in [*self._cgroups(), "sys/fs/cgroup/cpu"]:
            counts += re.findall(r"^nr_throttled (\d+)", self._read(f"{group}/cpu.stat") or "", re.M)
        known = [int(count) for count in counts if count]
        return sum(known) if known else None

    def _of_cpu(self, cpu: int, name: str) -> str | None:
        return self._read(f"sys/devices/system/cpu/cpu{cpu}/{name}")

    def _read(self, name: str) -> str | None:
        try:
            return (self._root / name).read_text(errors="replace").strip("\0\n ")
        except OSError:
            return None


def _others_cpu_time(cpus: list[int]) -> float:
    """Seconds that these CPUs gave to anything but this process and the children it has waited for."""
    times = [each._asdict() for cpu, each in enumerate(psutil.cpu_times(percpu=True)) if cpu in cpus]
    # The idle time is exact, where the busy times are sampled at ticks and miss short bursts.
    busy: float = sum(time.monotonic() - each["idle"] - each.get("iowait", 0) for each in times)
    own = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    return busy - sum(usage.ru_utime + usage.ru_stime for usage in own)


def _sysctl(name: str) -> str | None:
    if platform.system() != "Darwin":
        return None
    found = subprocess.run(["/usr/sbin/sysctl", "-n", name], capture_output=True, text=True, check=False)
    return found.stdout.strip() or None
