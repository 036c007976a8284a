"""Xcode's programs: xcodebuild, which builds fairlap's app, and devicectl, which reaches a phone."""

import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from fairlap.errors import InputError, MeasureError
from fairlap.platforms import Called, cache_folder
from fairlap.protocol import log_ending

RUNNERS = Path(__file__).parents[1] / "runners"
ANSWER_SECONDS = 60.0
BUILD_SECONDS = 1800  # The first build downloads ExecuTorch.
OLDEST_XCODE = 16  # The first whose devicectl has --console.

LOCKED = "is locked. Unlock it, and set Auto-Lock to Never while it is measured."
UNPAIRED = "is not paired with this Mac. Unlock it, tap Trust, and run `xcrun devicectl manage pair --device {udid}`."
DEVELOPER_MODE_OFF = "has Developer Mode off. Turn it on in Settings, Privacy & Security, and restart the phone."
GONE = "can't be reached. Check the cable, and that `xcrun devicectl list devices` has it as available."
_FAULTS = {
    r"could not be,? unlocked|device is locked|DeviceLocked": LOCKED,
    r"Developer Mode (is )?(disabled|not enabled)": DEVELOPER_MODE_OFF,
    r"must be paired|not paired": UNPAIRED,
    r"explicitly trusted": "won't start the app. Trust your team in Settings, General, VPN & Device Management. If "
    "the app's signature has expired, delete the app from the phone, and fairlap will install it again.",
    r"No space left|not enough (free )?s(pace|torage)": "is full. Free some space, or run `fairlap devices --device "
    "ios:{udid} --clean`.",
    r"unable to locate a device|device (was )?disconnected|connection was invalidated": GONE,
}
_SIGNING = r"No Account|No profiles for|No signing certificate|requires a development team|Provisioning profile"
_SOURCES = (".cpp", ".h", ".swift", ".plist", ".entitlements", ".pbxproj", ".xcscheme")
_LEFT_BY_XCODE = {".build", ".swiftpm", "xcuserdata"}


def require_xcode() -> None:
    """A Mac without Xcode has stubs of both programs, which only fail."""
    found = shutil.which("xcodebuild") and shutil.which("xcrun")
    version = re.search(r"Xcode (\d+)", _call(["xcodebuild", "-version"], ANSWER_SECONDS).stdout) if found else None
    if not version or int(version[1]) < OLDEST_XCODE:
        raise InputError(
            f"iPhones are reached through Xcode {OLDEST_XCODE} or later, on a Mac, and there is "
            f"{f'only {version[0]}' if version else 'no Xcode'} here. Install it, open it once, and run "
            "`sudo xcode-select --switch /Applications/Xcode.app`."
        )


def devicectl(verb: str, udid: str | None, *words: str, size: int = 0) -> dict[str, Any]:
    """Returns the result in its JSON, the only output that Apple keeps stable. `size` bytes are to be copied."""
    with tempfile.TemporaryDirectory(prefix="fairlap-") as scratch:
        output = Path(scratch, "output.json")
        device = ["--device", udid] if udid else []
        command = ["xcrun", "devicectl", *verb.split(), *device, "--json-output", str(output), *words]
        done = _call(command, ANSWER_SECONDS + size / 1e6)
        if not done.returncode:
            with suppress(OSError, ValueError):
                return dict(json.loads(output.read_bytes()).get("result", {}))
    failed = MeasureError(f"`devicectl {verb}` failed.{log_ending(done.stdout)}")
    raise (udid and known_fault(udid, done.stdout)) or failed


def fault(udid: str, words: str) -> MeasureError:
    """Returns an error that names the iPhone and goes on with `words`."""
    return MeasureError(f"The iPhone {udid} {words.format(udid=udid)}")


def known_fault(udid: str, log: str) -> MeasureError | None:
    """Returns the error for a cause that the log shows, or None if it shows no known one."""
    return next((fault(udid, words) for sign, words in _FAULTS.items() if re.search(sign, log, re.I)), None)


def app_identifier(team: str) -> str:
    """Returns the app's identifier for a team, since no two teams can sign the same one."""
    return f"dev.fairlap.app{team}"


def app_version() -> str:
    """Returns a number that changes with the app's sources. A build from Xcode's own window has 1."""
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in _sources()))
    return str(2 + int(digest.hexdigest()[:7], 16))


def build_app(udid: str, team: str) -> Path:
    """Returns the path of the app, built from a copy because Xcode writes beside a project."""
    folder = cache_folder() / f"ios-{app_version()}-{udid}"
    for file in _sources():
        copy = folder / file.relative_to(RUNNERS)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(file, copy)
    print("Building fairlap's app with Xcode (once)", file=sys.stderr)
    command = [
        *("xcodebuild", "-project", str(folder / "apple" / "Fairlap.xcodeproj"), "-scheme", "Fairlap"),
        *("-configuration", "Release", "-destination", f"platform=iOS,id={udid}"),
        *("-derivedDataPath", str(folder / "build"), "-quiet"),
        *("-allowProvisioningUpdates", "-allowProvisioningDeviceRegistration"),
        *(f"DEVELOPMENT_TEAM={team}", f"CURRENT_PROJECT_VERSION={app_version()}", "build"),
    ]
    done = _call(command, BUILD_SECONDS)
    if not done.returncode:
        return folder / "build" / "Build" / "Products" / "Release-iphoneos" / "Fairlap.app"
    errors = log_ending("\n".join(line for line in done.stdout.splitlines() if "error:" in line) or done.stdout)
    if re.search(_SIGNING, done.stdout):
        raise InputError(f"Xcode can't sign for the team {team}. Sign in to it in Xcode's Settings, Accounts.{errors}")
    raise known_fault(udid, done.stdout) or MeasureError(f"fairlap's app didn't build in {folder}.{errors}")


def _sources() -> list[Path]:
    files = (file for name in ("apple", "native") for file in (RUNNERS / name).rglob("*") if file.suffix in _SOURCES)
    return sorted(file for file in files if not _LEFT_BY_XCODE & set(file.relative_to(RUNNERS).parts))


def _call(command: list[str], seconds: float) -> Called:
    """Both streams are in stdout."""
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        process_group=0,
    ) as process:
        try:
            output = process.communicate(timeout=seconds)[0]
        except BaseException as error:
            with suppress(ProcessLookupError, PermissionError):  # It has just ended.
                os.killpg(process.pid, signal.SIGKILL)
            if isinstance(error, subprocess.TimeoutExpired):
                name = "devicectl" if command[0] == "xcrun" else command[0]
                raise MeasureError(
                    f"{name} gave no answer in {seconds:.0f} s. Check the phone and its cable."
                ) from None
            raise
    return Called(command, process.returncode, output, "")
