"""An Android phone, through the user's own adb. Runners start from its shell, and no setting of it is changed."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from msgspec.structs import replace

from fairlap.devices.machine import identity_of
from fairlap.devices.remote import Remote
from fairlap.devices.shell import Shell
from fairlap.errors import FairlapError, InputError, MeasureError
from fairlap.formats import android
from fairlap.platforms import PlatformKind
from fairlap.protocol import Channel, Runner, log_ending
from fairlap.record.observations import Device, State

FOLDER = "/data/local/tmp/fairlap"
ADB_SECONDS = 20
_OLDEST_SDK = 26
_CAPPED_BELOW = 0.9  # A core's top speed can include a boost that the phone never allows.

_ADVICE = {
    "unauthorized": "has not allowed this computer yet. Unlock it, and accept the prompt about USB debugging.",
    "offline": "is offline. Plug it in again, or run `adb reconnect offline`.",
    "no permissions": "can't be opened by this user. Install android-sdk-platform-tools-common for its udev rules, "
    "and join the group plugdev.",
}


class AndroidPhone(Remote):
    KIND: PlatformKind = "android"
    CONTEXT = "shell"

    def __init__(self, shell: Shell, serial: str) -> None:
        self.serial = serial
        self._phone = android.read_properties(shell.run("getprop"))
        if (self._phone.sdk or 0) < _OLDEST_SDK:
            raise InputError(f"{shell.name} runs Android {self._phone.release}, and fairlap needs 8 or later.")
        super().__init__(shell, self.KIND, FOLDER, lock="/data/local/tmp")

    def describe(self) -> Device:
        phone, machine = self._phone, super().describe()
        return replace(
            machine,
            identity=identity_of(phone.serial or self.serial),
            model=phone.model,
            system="Android",
            release=phone.release,
            architecture=phone.abi,
            cpu=phone.chip or machine.cpu,
            # Emulators for games give a real phone's properties, but adb names them as it does Google's.
            emulator=phone.emulator or bool(machine.emulator) or self.serial.startswith("emulator-"),
            context=self.CONTEXT,
        )

    def reading(self) -> State:
        return self._with_services(super().reading())

    def watch(self) -> Callable[[], State]:
        state = super().watch()
        return lambda: self._with_services(state())

    def start(self, runner: Runner, threads: int | None) -> Channel:
        """Returns a launch that is not pinned, since a phone turns cores off and on, and doesn't pin apps."""
        return super().start(runner, None)

    def power_rails(self) -> dict[str, float]:
        """Returns the joules that each power rail has counted. Most phones have none."""
        dump = self.shell.attempt("dumpsys android.hardware.power.stats.IPowerStats/default")[1]
        # The section of energy consumers has the same unit, and adds these rails up in its own way.
        section = dump.partition("PowerStats HAL 2.0 energy meter")[2].partition("End of")[0]
        rails = re.findall(r"^ *\[(.+?)\]:.* (\d+\.\d+) mWs\s*$", section, re.M)
        return {name: float(millijoules) / 1000 for name, millijoules in rails}

    def _with_services(self, state: State) -> State:
        """On a phone, the first thermal zone can be anything. Android's services say which sensor is which."""
        battery = android.read_battery(self.shell.attempt("dumpsys battery")[1])
        thermal = android.read_thermal(self.shell.attempt("dumpsys thermalservice")[1])
        # Some makers lower the clock with no word to Android's service.
        limit = android.read_clock_limit(self.read_files(android.CLOCK_FILES))
        capped = limit is not None and limit < _CAPPED_BELOW
        return replace(
            state,
            throttled=None if thermal.status is None and limit is None else bool(thermal.status) or capped,
            clock_limit=round(limit, 3) if limit and capped else None,
            power_saving=self.shell.attempt("settings get global low_power")[1].strip() == "1" or None,
            screen_off=android.read_screen_off(self.shell.attempt("dumpsys power | grep mWakefulness=")[1]),
            thermal_status=thermal.status,
            temperature=thermal.hottest(android.CPU) or thermal.hottest(android.SKIN) or battery.temperature,
            battery=battery.level,
            on_battery=None if battery.plugged is None else not battery.plugged,
        )


@contextmanager
def connect(address: str, kind: str = "adb", phone: type[AndroidPhone] = AndroidPhone) -> Iterator[AndroidPhone]:
    """Yields the phone with that serial, or the only one that is attached."""
    name = f"{kind}:{address}" if address else kind
    serial = _choose(kind, address or os.environ.get("ANDROID_SERIAL", ""))
    session = [_find_adb(), "-s", serial, "shell", "-T", "exec sh"]
    with closing(Shell(name, session, "Check the cable, and that `adb devices` lists the phone.")) as shell:
        yield phone(shell, serial)


def attached() -> list[str]:
    """Returns the names of the phones that adb finds."""
    try:
        return [f"adb:{serial}" for serial in _states()]
    except InputError:  # There is no adb.
        return []
    except FairlapError:
        return ["adb"]  # Opening it then says what is wrong.


def adb(*words: str) -> str:
    """Returns the output of an adb command."""
    command = [_find_adb(), *words]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=ADB_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        raise MeasureError(f"adb gave no answer in {ADB_SECONDS} s. Run `adb kill-server`, and try again.") from None
    if done.returncode:
        raise MeasureError(f"`adb {' '.join(words)}` failed.{log_ending(done.stderr, 3)}")
    return done.stdout


def _states() -> dict[str, str]:
    return android.read_attached(adb("devices"))


def _choose(kind: str, serial: str) -> str:
    """Only a serial that adb itself lists ever goes on its command line."""
    states = _states()
    listed = ", ".join(f"{kind}:{each}" for each in states)
    if not states:
        raise MeasureError("adb finds no phone. Plug one in, and turn on USB debugging in its developer options.")
    if not serial and len(states) > 1:
        raise InputError(f"adb finds {len(states)} phones. Choose one with --device: {listed}.")
    serial = serial or next(iter(states))
    if serial not in states:
        raise InputError(f"adb finds no phone {serial}. Plug it in, or choose another with --device: {listed}.")
    if (state := states[serial]) != "device":
        raise MeasureError(f"{serial} {_ADVICE.get(state, f'is not ready ({state}). Let it start Android.')}")
    return serial


def _find_adb() -> str:
    if found := shutil.which("adb"):
        return found
    raise InputError(
        "fairlap reaches phones through adb, and there is none on PATH. Add the Android SDK's platform-tools to "
        "PATH, or run `sudo apt install adb` or `brew install android-platform-tools`."
    )
