"""The kinds of power sensor. A meter adds up channels that don't overlap, and that cover the processor."""

import hashlib
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod

from fairlap.devices import OpenDevice
from fairlap.devices.adb import AndroidPhone
from fairlap.devices.machine import Files
from fairlap.energy.stored import SensorChannel
from fairlap.errors import InputError, MeasureError

CHOICE = "FAIRLAP_SENSOR"
_RAPL = "sys/class/powercap/intel-rapl:*"  # AMD's zones have this name too. Those of intel-rapl-mmio repeat them.
_HWMON = "sys/class/hwmon/hwmon*"
# These labels cover a Jetson's whole module. The AGX Orin has no one channel for it.
_MODULES = (("VDD_IN",), ("VIN",), ("POM_5V_IN",), ("VDD_GPU_SOC", "VDD_CPU_CV", "VIN_SYS_5V0"))


@dataclass(frozen=True)
class Meter:
    kind: str
    channels: list[SensorChannel]
    read: Callable[[], list[float]]  # It returns a value for each channel, or raises MeasureError.
    processor_only: bool = False  # It doesn't see a graphics card.

    @property
    def name(self) -> str:
        """It is the same for two meters only where they add up the same channels."""
        listed = "+".join(channel.name for channel in self.channels)
        if len(self.channels) > 3:
            listed = f"{len(self.channels)}-channels-{hashlib.sha256(listed.encode()).hexdigest()[:6]}"
        return f"{self.kind}:{listed}"


@dataclass(frozen=True)
class _FileChannel:
    """A channel whose value is a millionth of the product of its files, such as µJ, or mV times mA."""

    channel: SensorChannel
    paths: tuple[str, ...]
    chip: str = ""


def find_meter(device: OpenDevice) -> Meter:
    """Returns the meter of the device's best sensor. Raises InputError where there is none that can be trusted."""
    if isinstance(device, AndroidPhone):
        return _power_rails(device)
    meter = None if os.environ.get(CHOICE) else _rapl(device)
    if meter := meter or _hwmon(device):
        return meter
    raise InputError(
        f"--energy needs a power sensor, and {device.platform.device} has none that fairlap can read: no RAPL zone in "
        "/sys/class/powercap, and no power or energy channel in /sys/class/hwmon. Virtual machines, Macs and iPhones "
        "have neither. Measure on a Linux PC, a board with a power monitor or a phone with power rails."
    )


def _rapl(device: OpenDevice) -> Meter | None:
    """A package holds its `core` and `uncore` zones, but not its `dram`. `psys` holds them all, where it works."""
    files = device.read_files([f"{_RAPL}/name", f"{_RAPL}/max_energy_range_uj"])
    found = []
    for path, name in sorted(files.items()):
        zone = path.removesuffix("/name")
        if zone != path and re.fullmatch(r"package-.*|dram", name):
            most = files.get(f"{zone}/max_energy_range_uj", "")
            channel = SensorChannel(name=name, unit="J", wraps_at=int(most) / 1e6 if most.isdecimal() else None)
            found.append(_FileChannel(channel, (f"{zone}/energy_uj",)))
    return _of_files(device, "rapl", found, f"/{_RAPL}/energy_uj", processor_only=True) if found else None


def _hwmon(device: OpenDevice) -> Meter | None:
    offered = _hwmon_channels(device.read_files([f"{_HWMON}/{name}" for name in ("name", "*_label", "*_input")]))
    named = [name.strip() for name in os.environ.get(CHOICE, "").split(",") if name.strip()]
    sockets = [name for name in offered if name.startswith("Esocket")]  # Each holds its `Ecore` channels.
    monitors = [name for name, each in offered.items() if each.chip.startswith("ina")]
    module = next((names for names in _MODULES if set(names) <= set(offered)), ())
    chosen = named or module or sockets or (monitors if len(monitors) == 1 else [])
    listing = ", ".join(offered) or "none"
    if missing := [name for name in chosen if name not in offered]:
        raise InputError(
            f"{CHOICE} names {missing[0]}, and the hwmon channels of {device.platform.device} are: {listing}."
        )
    if not chosen and offered:
        raise InputError(
            f"--energy can't tell which hwmon channels of {device.platform.device} feed its processor: {listing}. "
            f"Name those to add up, with commas between them, in the environment variable {CHOICE}."
        )
    if not chosen:
        return None
    # A module's own rails lie behind the charger. Any other channel may carry what goes into the battery.
    if not set(chosen) <= {*module, *sockets} and device.reading().on_battery is False:
        raise InputError(
            f"--energy can't trust {', '.join(chosen)} while {device.platform.device} is plugged in: the power that "
            "charges its battery may pass through that sensor. Unplug the charger or the USB cable."
        )
    found = [offered[name] for name in sorted(set(chosen))]
    paths = " ".join(f"/{path}" for each in found for path in each.paths)
    return _of_files(device, "hwmon", found, paths, processor_only=set(chosen) <= set(sockets))


def _hwmon_channels(files: Files) -> dict[str, _FileChannel]:
    """Returns the channels by their labels. One whose value only root can read is still known by its label."""
    found: dict[str, _FileChannel] = {}
    matches = (re.fullmatch(r"(.+)/(energy|power|in)(\d+)_(?:input|label)", path) for path in files)
    for folder, kind, number in sorted({match.groups() for match in matches if match}):
        chip, paths = files.get(f"{folder}/name", ""), [f"{folder}/{kind}{number}_input"]
        if kind == "in":  # An INA3221 gives no power, and its inputs from 4 on are the voltages across its shunts.
            if chip != "ina3221" or int(number) > 3:
                continue
            paths.append(f"{folder}/curr{number}_input")
        elif kind == "power" and f"{folder}/energy{number}_input" in files:  # The counter misses nothing.
            continue
        name = files.get(f"{folder}/{kind}{number}_label") or f"{chip}/{kind}{number}"
        name = f"{folder.rpartition('/')[2]}/{kind}{number}" if name in found else name
        found[name] = _FileChannel(SensorChannel(name=name, unit="J" if kind == "energy" else "W"), tuple(paths), chip)
    return found


def _of_files(device: OpenDevice, kind: str, found: Sequence[_FileChannel], shown: str, processor_only: bool) -> Meter:
    paths = [path for each in found for path in each.paths]
    if len(device.read_files(paths)) < len(paths):
        raise InputError(
            f"--energy can't read the power sensor of {device.platform.device}. Usually only root may. There, "
            f"`sudo chmod a+r {shown}` allows it until the next start. That also lets any user watch the power, "
            "which can give away what others compute."
        )

    def read() -> list[float]:
        files = device.read_files(paths)
        try:
            return [prod(int(files[path]) for path in each.paths) / 1e6 for each in found]
        except (KeyError, ValueError):
            raise MeasureError(f"{shown} on {device.platform.device} gave no number.") from None

    return Meter(kind, [each.channel for each in found], read, processor_only)


def _power_rails(phone: AndroidPhone) -> Meter:
    """The rails lie behind the charger, so USB doesn't spoil them."""
    names = sorted(phone.power_rails())
    if not names:
        raise InputError(
            f"--energy needs power rails (ODPM), and {phone.platform.device} reports none. Its battery's counters are "
            "no substitute: they are coarse, and wrong while USB charges it. Pixels have rails from the Pixel 6 on."
        )

    def read() -> list[float]:
        if sorted(rails := phone.power_rails()) != names:
            raise MeasureError(f"{phone.platform.device} stopped reporting some of its power rails.")
        return [rails[name] for name in names]

    return Meter("odpm", [SensorChannel(name=name, unit="J") for name in names], read)
