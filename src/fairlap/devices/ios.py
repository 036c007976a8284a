"""An iPhone or iPad, whose launches are those of fairlap's app."""

import os
import re
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from fairlap.devices import xcode
from fairlap.devices.apple import IosFacts, Listed, read_listed
from fairlap.devices.ios_launch import FOLDER, App, IosLaunch
from fairlap.devices.lock import holder_of, locked
from fairlap.devices.machine import Files, identity_of
from fairlap.devices.staging import telling_end
from fairlap.errors import FairlapError, InputError, MeasureError
from fairlap.platforms import Bundle, Platform
from fairlap.protocol import Channel, Runner, log_ending
from fairlap.record.files import describe_file
from fairlap.record.observations import Device, State

_OLDEST_IOS = 17
_FRESH_SECONDS = 1.5  # A reading costs a launch, so the one that the last launch ended with serves this long.


def connect(address: str) -> AbstractContextManager["IPhone"]:
    """Returns the iPhone at `address`, which is a UDID, `team=ID`, or both with a comma."""
    udid, _, team = (part.strip(" ,") for part in address.partition("team="))
    xcode.require_xcode()
    return nullcontext(IPhone(f"ios:{udid}" if udid else "ios", _choose(udid), team))


def attached() -> list[str]:
    """Returns the names of the iPhones that Xcode finds."""
    try:
        xcode.require_xcode()
        return [f"ios:{phone.udid}" for phone in _listed() if phone.reachable]
    except InputError:  # There is no Xcode.
        return []
    except FairlapError:
        return ["ios"]  # Opening it then says what is wrong.


class IPhone:
    def __init__(self, name: str, listed: Listed, team: str) -> None:
        self.platform = Platform(kind="ios", device=name, stage=self._stage)
        self._listed = listed
        self._team = (team or os.environ.get("FAIRLAP_TEAM", "")).strip().upper()
        self._app = App(listed.udid, xcode.app_identifier(self._team))
        self._phone: IosFacts | None = None  # Known once the app has run.
        # Not under TMPDIR, which on a Mac is each user's own.
        self._lock = Path(os.environ.get("FAIRLAP_LOCK") or "/tmp", f"fairlap-ios-{identity_of(listed.udid)}.lock")
        self._heard = 0.0
        self._staged: dict[Path, str] = {}

    def describe(self) -> Device:
        name, listed = self.platform.device, self._listed
        known = Device(name=name, model=listed.model, system="iOS", release=listed.release, context="app")
        return replace(self._phone.device(name) if self._phone else known, identity=identity_of(listed.udid))

    def exclusive(self, on_wait: Callable[[], None]) -> AbstractContextManager[None]:
        if not re.fullmatch(r"[A-Z0-9]{10}", self._team):
            given = f"{self._team} is not one" if self._team else "none is given"
            raise InputError(
                f"An app for an iPhone needs a signing team, and {given}. "
                "Set FAIRLAP_TEAM to your team's ID of ten letters and digits, or give --device ios:team=ID."
            )
        return locked(self._lock, on_wait)

    def holder(self) -> str | None:
        return holder_of(self._lock)

    def reading(self) -> State:
        """Returns the state that the app last reported. A command that doesn't measure doesn't start the app."""
        if self._phone and self.now() - self._heard > _FRESH_SECONDS:
            self._look()
        return self._phone.state() if self._phone else State()

    def watch(self) -> Callable[[], State]:
        return self.reading

    def read_files(self, patterns: Sequence[str]) -> Files:
        return {}

    def free_memory(self) -> int:
        """Returns no free memory, because there is never room for a second launch."""
        return 0

    def start(self, runner: Runner, threads: int | None) -> Channel:
        return IosLaunch(self._app, runner.environment, self._hear)

    def clean(self) -> None:
        """The app's documents are the user's, so this removes only the staged files."""
        if self._installed_version():
            self._look(clean=True)

    def now(self) -> float:
        return time.monotonic()

    def wait(self, seconds: float) -> None:
        time.sleep(seconds)

    def _stage(self, file: Path | Bundle) -> str:
        path = Path(file).resolve()
        if path not in self._staged:
            name = describe_file("", path).sha256[:32] + telling_end(Path(file))
            if not {name, f"{name}.whole"} <= self._files:  # A copy that was cut short has no mark.
                self._app.copy("to", str(path), f"{FOLDER}/{name}", path.stat().st_size)
                self._app.write(f"{name}.whole", b"\n")
                self._files.update((name, f"{name}.whole"))
            self._staged[path] = name
        return self._staged[path]

    @cached_property
    def _files(self) -> set[str]:
        """Those that are staged. To find out, the app must be there."""
        if self._installed_version() != xcode.app_version():
            built = xcode.build_app(self._app.udid, self._team)
            xcode.devicectl("device install app", self._app.udid, str(built), size=100_000_000)
        return set(self._look())

    def _installed_version(self) -> str | None:
        apps = xcode.devicectl("device info apps", self._app.udid).get("apps", [])
        return next((app["bundleVersion"] for app in apps if app["bundleIdentifier"] == self._app.identifier), None)

    def _look(self, clean: bool = False) -> list[str]:
        """A launch that ends at its greeting. Returns the names of the app's files."""
        with closing(IosLaunch(self._app, {"FAIRLAP_CLEAN": "1"} if clean else {}, self._hear)) as launch:
            try:
                launch.receive(xcode.ANSWER_SECONDS)
            except (EOFError, TimeoutError) as error:
                problem = str(error).rstrip(",") or f"gave no answer in {xcode.ANSWER_SECONDS:.0f} s"
                advice = "Unlock the phone, and answer any question on its screen."
                raise MeasureError(f"fairlap's app {problem}. {advice}{log_ending(launch.log())}") from None
            return launch.files

    def _hear(self, phone: IosFacts) -> None:
        self._phone, self._heard = phone, self.now()
        if phone.low_power:
            raise xcode.fault(self._app.udid, "is in Low Power Mode, which slows it. Turn it off in Settings, Battery.")


def _listed() -> list[Listed]:
    return read_listed(xcode.devicectl("list devices", None))


def _choose(udid: str) -> Listed:
    """Only a UDID that devicectl itself lists ever goes on its command line."""
    known = _listed()
    there = [phone for phone in known if phone.reachable]
    names = ", ".join(f"ios:{phone.udid}" for phone in there)
    chosen = [phone for phone in known if phone.udid.lower() == udid.lower()] if udid else there
    if not chosen and not there:
        raise MeasureError("Xcode finds no iPhone. Plug one in, unlock it, and tap Trust.")
    if len(chosen) != 1:
        found = f"no iPhone {udid}" if udid else f"{len(there)} iPhones"
        raise InputError(f"Xcode finds {found}. Choose one with --device: {names}.")
    phone = chosen[0]
    if phone.release and int(phone.release.partition(".")[0]) < _OLDEST_IOS:
        raise InputError(f"The iPhone {phone.udid} runs iOS {phone.release}, and ExecuTorch needs {_OLDEST_IOS}.")
    if not phone.reachable:
        raise xcode.fault(phone.udid, xcode.GONE)
    if not phone.paired:
        raise xcode.fault(phone.udid, xcode.UNPAIRED)
    if phone.developer_mode_off:
        raise xcode.fault(phone.udid, xcode.DEVELOPER_MODE_OFF)
    if xcode.devicectl("device info lockState", phone.udid).get("passcodeRequired"):
        raise xcode.fault(phone.udid, xcode.LOCKED)
    return phone
