"""What Android's own tools print about a phone: getprop, dumpsys and adb devices."""

import re
from dataclasses import dataclass

APP = "dev.fairlap"  # The package of fairlap's own app.
_EMULATORS = ("ranchu", "goldfish", "cutf_cvm", "vbox86")
_SENSOR = re.compile(r"Temperature\{mValue=(-?\d+\.\d+(?:E-?\d+)?), mType=(-?\d+), mName=.*, mStatus=")
CPU, BATTERY, SKIN = 0, 2, 3  # Kinds of sensor.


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
    status = re.search(r"^\s*Thermal Status: (\d)\b", text, re.M)
    _, _, current = text.partition("Current temperatures from HAL:")
    return Thermal(
        status=int(status[1]) if status and "IsStatusOverride: true" not in text else None,
        sensors=[Sensor(int(kind), _reading(value)) for value, kind in _SENSOR.findall(current)],
    )


def read_app_version(text: str) -> str | None:
    """Returns the app's version in the output of `dumpsys package`, or None if it is not installed."""
    found = re.search(r"^\s*versionName=(\S+)", text, re.M)
    return found[1] if found else None


def read_attached(text: str) -> dict[str, str]:
    """Returns each serial's state in the output of `adb devices`, such as device, unauthorized or offline."""
    return dict(re.findall(r"^([^\t\n]+)\t(no permissions|\w+)", text, re.M))


def _reading(text: str) -> float | None:
    """An absent sensor reads 0.0, and a broken one something absurd."""
    value = float(text)
    return value if value and -40 < value < 150 else None


def _whole(text: str | None) -> int | None:
    return int(text) if text and re.fullmatch(r"-?[0-9]{1,9}", text) else None
