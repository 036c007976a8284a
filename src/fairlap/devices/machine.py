"""What Linux says in /proc and /sys, here or on a remote device. A fact that it doesn't give is None."""

import hashlib
import re
import resource
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from fairlap.devices.emulation import OWN_MAPPINGS, is_emulated_cpu, maps_an_emulator
from fairlap.record.observations import Device, State

Files = dict[str, str]  # By path, without the first slash.
Reader = Callable[[Sequence[str]], Files]  # Takes patterns of paths, all at once, since each call may cross a network.

IDLE_WATCH_SECONDS = 0.03
_CPU = "sys/devices/system/cpu/cpu"
_PI_FLAGS = "sys/devices/platform/soc*/*firmware/get_throttled"
_PI_LOW_VOLTAGE, _PI_HELD_BACK = 0b0001, 0b1110
_QEMU_BOARD = "linux,dummy-virt"
_FIXED = (
    *("proc/cpuinfo", "proc/meminfo", "proc/self/cgroup", "proc/self/status", "etc/machine-id", OWN_MAPPINGS),
    *(f"proc/sys/kernel/{name}" for name in ("hostname", "osrelease")),
    *("sys/firmware/devicetree/base/model", "sys/devices/cpu_atom/cpus", "sys/devices/system/cpu/online"),
    *(f"{_CPU}*/{name}" for name in ("cpu_capacity", "cpufreq/scaling_governor", "topology/thread_siblings_list")),
    *("sys/class/thermal/*/type", "sys/class/power_supply/*/type", "sys/class/power_supply/*/scope"),
)


def read_here(patterns: Sequence[str], root: Path = Path("/")) -> Files:
    """Returns the text of this machine's files that match the patterns."""
    files = {}
    for path in (path for pattern in patterns for path in root.glob(pattern)):
        with suppress(OSError):
            files[str(path.relative_to(root))] = path.read_text(errors="replace").strip("\0\n ")
    return files


def clock_here() -> tuple[float, float]:
    """Returns the time, and the CPU time of this process and the children that it has waited for."""
    own = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    return time.monotonic(), sum(usage.ru_utime + usage.ru_stime for usage in own)


def identity_of(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:12]


class Machine:
    def __init__(self, read: Reader = read_here, own: Sequence[int] = ()) -> None:
        """On a remote device, fairlap's CPU time is that of the processes `own` and of their ended children."""
        self._read, self._own = read, [f"proc/{pid}/stat" for pid in own]
        self._fixed = read(_FIXED)
        online = _listed(self._fixed.get("sys/devices/system/cpu/online", ""))
        allowed = _listed(_field(self._fixed.get("proc/self/status", ""), "Cpus_allowed_list:") or "")
        self._cpus = sorted(allowed & online or allowed or online or {0})
        self._groups = self._control_groups("")
        mappings, info = self._fixed.get(OWN_MAPPINGS, ""), self._fixed.get("proc/cpuinfo", "")
        self._emulated = maps_an_emulator(mappings) or is_emulated_cpu(info)

    def describe(self, name: str, architecture: str) -> Device:
        fixed, info = self._fixed, self._fixed.get("proc/cpuinfo", "")
        cpu = re.search(r"^(?:model name|Hardware)\s*: (.+)", info, re.M)
        governors = {fixed.get(f"{_CPU}{cpu}/cpufreq/scaling_governor", "") for cpu in self._cpus} - {""}
        known_by = fixed.get("etc/machine-id") or fixed.get("proc/sys/kernel/hostname")
        model = fixed.get("sys/firmware/devicetree/base/model")
        return Device(
            name=name,
            identity=identity_of(known_by) if known_by else None,
            model=model,
            system="Linux",
            release=fixed.get("proc/sys/kernel/osrelease"),
            architecture=architecture,
            cpu=cpu[1] if cpu else None,
            cpus=len(self._cpus),
            cpu_limit=self._cpu_limit(),
            core_types=len({self._speed_class(cpu) for cpu in self._cpus}),
            governor=", ".join(sorted(governors)) or None,
            memory=_number(_field(fixed.get("proc/meminfo", ""), "MemTotal:")) * 1024 or None,
            virtual=" hypervisor" in info if "\nflags" in info else model == _QEMU_BOARD or None,
            emulator=self._emulated or None,
            context="shell",
        )

    def cpus_by_preference(self) -> list[int]:
        """Returns the CPUs with the fastest kind first, then one thread of each core, and then the idlest."""
        before = _idle_times(self._read(["proc/stat"]))
        time.sleep(IDLE_WATCH_SECONDS)
        idle = {cpu: seconds - before.get(cpu, 0) for cpu, seconds in _idle_times(self._read(["proc/stat"])).items()}
        half = max(idle.values(), default=0) / 2
        # Among equals the last comes first: CPU 0 takes most interrupts.
        idlest = sorted(self._cpus, key=lambda cpu: (idle.get(cpu, half) < half, -cpu))
        cores = [self._fixed.get(f"{_CPU}{cpu}/topology/thread_siblings_list", cpu) for cpu in idlest]
        second = {cpu: cores.index(core) != i for i, (cpu, core) in enumerate(zip(idlest, cores, strict=True))}
        return sorted(idlest, key=lambda cpu: (second[cpu], -self._speed_class(cpu)))

    def free_memory(self) -> int:
        groups, limits = [*self._groups, *self._control_groups("memory")], ("max", "high", "limit_in_bytes")
        files = self._read(["proc/meminfo", *(f"{g}/memory.{name}" for g in groups for name in (*limits, "stat"))])
        available = _field(files.get("proc/meminfo", ""), "MemAvailable:")
        free = [_number(available) * 1024] if available else []
        for group in groups:
            stat = files.get(f"{group}/memory.stat", "")
            # The file cache gives way to a model, and these don't. Version 1 counts the groups below as "total".
            used = sum(
                _number(_field(stat, f"total_{name} ") or _field(stat, f"{name} ")) for name in ("anon", "rss", "shmem")
            )
            # In version 1, the last is the only sign of a limit on a group outside the container.
            found = [*(files.get(f"{group}/memory.{n}") for n in limits), _field(stat, "hierarchical_memory_limit ")]
            free += [max(0, int(limit) - used) for limit in found if limit and limit.isdigit()]
        return min(free, default=0)

    def reading(self) -> State:
        coolers = [f"{folder}/cur_state" for folder, kind in self._kinds("thermal") if "cpufreq" in kind]
        batteries = [
            folder
            for folder, kind in self._kinds("power_supply")
            if kind == "Battery" and self._fixed.get(f"{folder}/scope") != "Device"  # Not a mouse's.
        ]
        # The first zone is the CPU's on most boards, but on a PC it is often the case's or the Wi-Fi card's.
        sensors = [
            f"{folder}/temp"
            for folder, kind in self._kinds("thermal")
            if "thermal_zone" in folder and re.search("cpu|core|pkg", kind, re.I)
        ] or ["sys/class/thermal/thermal_zone0/temp"]
        speeds = f"{_CPU}*/cpufreq/scaling_cur_freq"
        charge, status = (f"{batteries[0]}/{name}" if batteries else "" for name in ("capacity", "status"))
        files = self._read([*sensors, speeds, _PI_FLAGS, *coolers, *filter(None, (charge, status))])
        flags = [int(text, 16) for path, text in files.items() if path.endswith("get_throttled") and text]
        # A Raspberry Pi also holds back when its supply is weak, and no wait cures that.
        hot = [bool(each & _PI_HELD_BACK) and not each & _PI_LOW_VOLTAGE for each in flags]
        hot += [_number(files[path]) > 0 for path in coolers if path in files]
        return State(
            throttled=any(hot) or any(each & _PI_HELD_BACK for each in flags) if hot else None,
            thermal_status=int(any(hot)) if hot else None,
            frequency=max(_number(files.get(speeds.replace("*", str(cpu)))) for cpu in self._cpus) * 1000 or None,
            temperature=max(_number(files.get(sensor)) for sensor in sensors) / 1000 or None,
            battery=_number(files[charge]) / 100 if charge in files else None,
            on_battery=files[status] == "Discharging" if status in files else None,
        )

    def watch(self) -> Callable[[], State]:
        began, others, throttles = self._counters()

        def state() -> State:
            now, others_now, throttles_now = self._counters()
            found = self.reading()
            if others is not None and others_now is not None and now > began:
                # The kernel counts in ticks, so a short round can come out a little below zero.
                found.other_load = round(max(0, others_now - others) / (now - began), 3)
            if throttles is not None:
                found.throttled = found.throttled or throttles_now != throttles
            return found

        return state

    def _counters(self) -> tuple[float, float | None, int | None]:
        """The time, the seconds that these CPUs gave to anything but fairlap, and how often they were held back."""
        stats = [f"{group}/cpu.stat" for group in [*self._groups, *self._control_groups("cpu")]]
        heat = [f"{_CPU}{cpu}/thermal_throttle/core_throttle_count" for cpu in self._cpus]
        files = self._read([*stats, *heat, *self._own, "proc/stat", "proc/uptime"])
        now, own = self._remote_clock(files) if self._own else clock_here()
        # The idle time is exact, where the busy times are sampled at ticks and miss short bursts.
        busy = [now - seconds for cpu, seconds in _idle_times(files).items() if cpu in self._cpus]
        counts = [files.get(path) for path in heat] + [_field(files.get(path, ""), "nr_throttled ") for path in stats]
        known = [_number(count) for count in counts if count]
        others = sum(busy) - own if len(busy) == len(self._cpus) and own is not None else None
        return now, others, sum(known) if known else None

    def _remote_clock(self, files: Files) -> tuple[float, float | None]:
        if any(path not in files for path in (*self._own, "proc/uptime")):
            return 0, None
        ticks = sum(int(word) for path in self._own for word in files[path].rpartition(")")[2].split()[11:15])
        return float(files["proc/uptime"].split()[0]), ticks / 100

    def _control_groups(self, controller: str) -> list[str]:
        """This process's group and those above it, whose limits all bind. Only version 1 has a tree a controller."""
        line = rf"\d+:(?:[^:\n]*,)?{controller}(?:,[^:\n]*)?:/"
        group = PurePosixPath(_field(self._fixed.get("proc/self/cgroup", ""), line) or "")
        levels = [] if re.search(r"[][*?]|\.\.", str(group)) else [group, *group.parents]
        return [str(PurePosixPath("sys/fs/cgroup", controller, level)) for level in levels]

    def _kinds(self, family: str) -> list[tuple[str, str]]:
        paths = [path for path in sorted(self._fixed) if re.fullmatch(f"sys/class/{family}/[^/]+/type", path)]
        return [(path.removesuffix("/type"), self._fixed[path]) for path in paths]

    def _speed_class(self, cpu: int) -> int:
        """Arm gives each core's capacity. Intel lists its efficiency cores."""
        if efficient := self._fixed.get("sys/devices/cpu_atom/cpus"):
            return int(cpu not in _listed(efficient))
        # Cores of one kind can differ by a few percent.
        return round(_number(self._fixed.get(f"{_CPU}{cpu}/cpu_capacity")) / 128)

    def _cpu_limit(self) -> float | None:
        old = [(f"{g}/cpu.cfs_quota_us", f"{g}/cpu.cfs_period_us") for g in self._control_groups("cpu")]
        new = [f"{group}/cpu.max" for group in self._groups]
        files = self._read([*(path for pair in old for path in pair), *new])
        quotas = [files.get(path, "max").split() for path in new]
        quotas += [[files.get(path, "-1") for path in pair] for pair in old]
        return min((int(quota[0]) / int(quota[1]) for quota in quotas if quota[0].isdigit()), default=None)


def _idle_times(files: Files) -> dict[int, float]:
    rows = re.findall(r"^cpu(\d+) \d+ \d+ \d+ (\d+) (\d+)", files.get("proc/stat", ""), re.M)
    return {int(cpu): (int(idle) + int(waiting)) / 100 for cpu, idle, waiting in rows}


def _field(text: str, start: str) -> str | None:
    found = re.search(f"^{start}[ \t]*(.*)", text, re.M)
    return found[1] if found else None


def _number(text: str | None) -> int:
    found = re.match(r"-?\d+", text or "")
    return int(found[0]) if found else 0


def _listed(ranges: str) -> set[int]:
    """Such as 0-3,6."""
    ends = re.findall(r"(\d+)(?:-(\d+))?", ranges)
    return {cpu for first, last in ends for cpu in range(int(first), int(last or first) + 1)}
