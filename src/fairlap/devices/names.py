"""The names that would identify a device, this machine or their user, so that a bug report can leave them out."""

import os
import platform
import pwd
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from fairlap.devices import OpenDevice, adb, ios, ssh
from fairlap.devices.remote import Remote
from fairlap.errors import FairlapError

_VARIABLES = ("USER", "LOGNAME", "SUDO_USER", "HOME", "ANDROID_SERIAL", "FAIRLAP_TEAM")
_ASK = """printf '%s\\n' "$HOME" "$USER" $SSH_CONNECTION; id -un 2>/dev/null; uname -n"""
_PRIVATE_PROPERTY = re.compile(r"^\[[^]]*(?:serial|imei|hostname|device_name)[^]]*\]: \[(.{4,})\]\s*$", re.M)
# Hiding these would hide no one, and would garble fairlap's own messages.
_NOBODYS = {"", "/", "localhost", "local", "ssh", "adb", "adb-app", "ios", "none", "team", "fairlap"}


def names_of(device: str) -> set[str]:
    """Returns the names that can be known without reaching the device, which is named as --device names it."""
    kind, _, address = device.partition(":")
    found = [platform.node(), address, *re.split(r"[@,=\[\]]|^//", address), *map(os.environ.get, _VARIABLES)]
    with suppress(KeyError):  # A container's user may have no entry.
        user = pwd.getpwuid(os.getuid())
        found += [user.pw_name, user.pw_dir, user.pw_gecos.partition(",")[0], str(Path.home().resolve())]
    with suppress(FairlapError):
        if kind == "ssh":
            found += ssh.configured_names(address)
        elif kind != "local":  # An error lists the other phones too.
            found += [name.partition(":")[2] for name in (ios if kind == "ios" else adb).attached()]
    return _with_short_forms(found)


def names_on(device: OpenDevice) -> set[str]:
    """Returns the names that a device gives itself and its user."""
    if not isinstance(device, Remote):
        return set()
    if device.platform.kind == "computer":
        return _with_short_forms(device.shell.attempt(_ASK)[1].splitlines())
    return _with_short_forms(_PRIVATE_PROPERTY.findall(device.shell.run("getprop")))


def _with_short_forms(names: Iterable[str | None]) -> set[str]:
    """A host also goes by its name without its domain or its port."""
    whole = {name.strip().rstrip("/") for name in names if name}
    short = {name.partition(end)[0] for name in whole for end in ".:" if not name.startswith("/")}
    return {name for name in whole | short if not name.isdigit() or len(name) > 5} - _NOBODYS
