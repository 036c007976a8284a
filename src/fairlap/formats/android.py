"""What Android's own tools print about a phone (getprop, dumpsys and adb devices), and what its linker asks."""

import re
import struct
from collections.abc import Mapping
from dataclasses import dataclass

APP = "dev.fairlap"  # The package of fairlap's own app.
CLOCK_FILES = [f"sys/devices/system/cpu/cpufreq/policy*/{name}_max_freq" for name in ("scaling", "cpuinfo")]
_EMULATORS = ("ranchu", "goldfish", "cutf_cvm", "vbox86")
_SENSOR = re.compile(r"Temperature\{mValue=(-?\d+\.\d+(?:E-?\d+)?), mType=(-?\d+), mName=.*, mStatus=(\d)")
CPU, BATTERY, SKIN = 0, 2, 3  # Kinds of sensor.
# Heat at these holds an inference back: the CPU, GPU, skin, NPU, TPU and whole chip. Others watch a port or a current.
_COMPUTING = (CPU, 1, SKIN, 9, 10, 13)
_LOADED_SEGMENT = 1


@dataclass(frozen=True)
class AndroidProperties:
    model: str | None
    chip: str | None
    release: str | None  # Not always a number.
    sdk: int | None
    abi: str | None
    emulator: bool
    serial: str | None


@dataclass(frozen=True)
class Battery:
    level: float | None  # From 0 to 1.
    temperature: float | None  # °C
    plugged: bool | None


@dataclass(frozen=True)
class Sensor:
    kind: int
    temperature: float | None


@dataclass(frozen=True)
class Thermal:
    status: int | None  # 0 is none, and 1 to 6 are ever harder throttling.
    sensors: list[Sensor]

    def hottest(self, kind: int) -> float | None:
        readings = [each.temperature for each in self.sensors if each.kind == kind and each.temperature is not None]
        return max(readings, default=None)


def read_properties(text: str) -> AndroidProperties:
    """Returns what the output of `getprop` says about the phone."""
    found = dict(re.findall(r"^\[([^\]\n]+)\]: \[(.+)\]\s*$", text, re.M))
    maker, model, name = (found.get(f"ro.product.{key}", "") for key in ("manufacturer", "model", "marketname"))
    if model and not model.lower().startswith(maker.lower()):
        model = f"{maker} {model}"
    chip = found.get("ro.soc.model", "unknown")
    return AndroidProperties(
        model=f"{model} ({name})" if model and name and name not in model else model or None,
        chip=None if chip == "unknown" else f"{found.get('ro.soc.manufacturer', '')} {chip}".strip(),
        release=found.get("ro.build.version.release"),
        sdk=_whole(found.get("ro.build.version.sdk")),
        abi=found.get("ro.product.cpu.abi"),
        emulator=found.get("ro.hardware") in _EMULATORS or "1" in map(found.get, ("ro.kernel.qemu", "ro.boot.qemu")),
        serial=found.get("ro.serialno"),
    )


def read_battery(text: str) -> Battery:
    """Returns what the output of `dumpsys battery` says."""
    # Vendors add lines of their own below, some under the same names.
    found = dict(reversed(re.findall(r"^[ \t]*([\w ]+): *(\S+)\s*$", text, re.M)))
    if found.get("present") == "false" or "UPDATES STOPPED" in text:  # Then the values are made up.
        return Battery(None, None, None)
    level, scale, tenths = (_whole(found.get(key)) for key in ("level", "scale", "temperature"))
    sources = [value == "true" for key, value in found.items() if key.endswith(" powered")]
    return Battery(
        level=level / scale if level is not None and scale and 0 <= level <= scale else None,
        temperature=tenths / 10 if tenths else None,
        plugged=any(sources) if sources else None,
    )


def read_thermal(text: str) -> Thermal:
    """Returns the phone's heat. The section of cached temperatures can be 30 °C stale, and is never used."""
    found = _SENSOR.findall(text.partition("Current temperatures from HAL:")[2])
    # Recent Android derives the overall status from the skin alone, so a CPU can be held back while it says 0.
    statuses = [int(status) for value, kind, status in found if int(kind) in _COMPUTING and _reading(value)]
    if "IsStatusOverride: true" not in text:
        statuses += map(int, re.findall(r"^\s*Thermal Status: (\d)\b", text, re.M))
    return Thermal(max(statuses, default=None), [Sensor(int(kind), _reading(value)) for value, kind, _ in found])


def read_clock_limit(files: Mapping[str, str]) -> float | None:
    """Returns the least share of its top speed that any cluster of cores is allowed, from the `CLOCK_FILES`."""
    shares = []
    for path, text in files.items():
        if path.endswith("/scaling_max_freq"):
            allowed, top = _whole(text), _whole(files.get(path.replace("scaling_max", "cpuinfo_max")))
            shares += [min(allowed / top, 1)] if allowed and top else []
    return min(shares, default=None)


def read_screen_off(text: str) -> bool | None:
    """Returns whether the output of `dumpsys power` says that the phone is asleep or dozing."""
    found = re.search(r"^\s*mWakefulness=(\w+)", text, re.M)
    return found[1] in ("Asleep", "Dozing") if found else None


def read_app_libraries(text: str) -> dict[str, str] | None:
    """Returns each library's version in the output of `dumpsys package`, or None if the app is not installed."""
    found = re.search(r"^\s*versionName=(\S+)", text, re.M)
    return dict(re.findall(r"(\w+)=([^,]+)", found[1])) if found else None


def read_alignment(start: bytes) -> int | None:
    """Returns the largest pages on which an ELF library loads, from its first bytes. Only 64-bit ones need any size."""
    if not start.startswith(b"\x7fELF\x02\x01") or len(start) < 64:
        return None
    offset, size, count = struct.unpack_from("<32xQ14xHH", start)
    places = (place for index in range(count) if (place := offset + index * size) + 56 <= len(start))
    segments = (struct.unpack_from("<I44xQ", start, place) for place in places)
    return min((alignment for kind, alignment in segments if kind == _LOADED_SEGMENT), default=None)


def read_attached(text: str) -> dict[str, str]:
    """Returns each serial's state in the output of `adb devices`, such as device, unauthorized or offline."""
    return dict(re.findall(r"^([^\t\n]+)\t(no permissions|\w+)", text, re.M))


def _reading(text: str) -> float | None:
    """An absent sensor reads 0.0, and a broken one something absurd."""
    value = float(text)
    return value if value and -40 < value < 150 else None


def _whole(text: str | None) -> int | None:
    return int(text) if text and re.fullmatch(r"-?[0-9]{1,9}", text) else None
