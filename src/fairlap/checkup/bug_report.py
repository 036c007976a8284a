"""The file for a bug report. It holds nothing that names the device, its owner or where they are."""

import platform
import re
import sys
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv6Address
from pathlib import Path

import msgspec
from msgspec.structs import replace

from fairlap.checkup.report import CheckupReport, CheckupStep
from fairlap.platforms import cache_folder
from fairlap.record.destinations import FileKind, starting_with
from fairlap.version import VERSION

BUG_REPORT = FileKind("--save", "a report of `fairlap devices --check`", starting_with('{\n  "fairlap_check": '))

_LOG = "\nThe end of its log:"
_HIDDEN = "<hidden>"
_SYSTEM_FOLDERS = r"(?:usr|bin|sbin|lib|lib64|etc|dev|proc|sys|system|apex|vendor|data/local/tmp|Applications)\b"
# A path outside the system's folders keeps only its last part, and a home folder not even that.
_HOME = re.compile(r"/(?:home|Users)/[^/\s]+")
_FOLDERS = re.compile(rf"""(?:(?<![\w.~/>])|(?<=-[IL]))(?:~\w*|(?!/{_SYSTEM_FOLDERS}))(?:/+[^/\s:'"`]+)*/(?=[^/\s])""")
_URL = re.compile(r"(?<=\w://)[^\s'\"]+")
_LIKE_IPV6 = re.compile(r"(?<![\w:])[\da-f]*:[\da-f]*:[\da-f:]*(?:\.\d+)*(?:%\w+)?(?!\w)", re.I)
# These catch what a log can name and fairlap was never told.
_SHAPES = re.compile(
    r"""
    [\w.+-]+@[\w.-]*\w                                             # A login or an e-mail address.
    | (?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?(?!\.?\w)          # IPv4.
    | \b[\da-f]{2}(?::[\da-f]{2}){5}\b                             # MAC addresses.
    | \b[\da-f]{8}-[\da-f-]{16,}\b | \b[\da-f]{32,}\b              # UDIDs, UUIDs and hashes.
    | \b[\w.-]+\.(?:local|lan|home|internal|corp|com|net|org|edu|io)\b(?!\.\w)  # Host names.
    | (?<=\(fairlap\)\ on\ )[\w.-]+                                # The machine of whoever holds the lock.
    | (?<=SHA256:)\S+                                              # A key's fingerprint.
    """,
    re.X | re.I,
)


def render_bug_report(report: CheckupReport, private: Iterable[str]) -> bytes:
    """Returns the report as JSON, without the `private` names or anything else that could identify someone."""
    names = sorted(private, key=len, reverse=True)

    def clean(text: str | None) -> str | None:
        return text and scrub(text, names)

    def clean_step(step: CheckupStep) -> CheckupStep:
        # Before a login, a log can hold any banner and any relay's name. Xcode's holds the names of phones and people.
        # Maven's holds those of a company's mirrors and proxies.
        cause = step.message.partition(_LOG)[0]
        unknowable = step.step == "connect" or report.kind == "ios" or cause.startswith("Maven")
        return replace(step, message=scrub(cause if unknowable else step.message, names))

    device, runtime = report.device, report.runtime
    if device:
        device = replace(device, name=report.kind, identity=None, release=clean(device.release))
    if runtime:
        runtime = replace(runtime, version=clean(runtime.version), compiler=clean(runtime.compiler))
    cleaned = replace(
        report,
        steps=list(map(clean_step, report.steps)),
        warnings=[replace(each, message=scrub(each.message, names), case=None) for each in report.warnings],
        device=device,
        runtime=runtime,
    )
    host = {"system": platform.system(), "architecture": platform.machine(), "python": platform.python_version()}
    return msgspec.json.format(msgspec.json.encode({"fairlap_check": VERSION, "host": host, "report": cleaned})) + b"\n"


def folders_of(runtimes: Iterable[Path]) -> set[str]:
    """Returns the folders in use that `scrub` can't find by their shape, being relative or having odd names."""
    here = Path.cwd(), cache_folder(), Path(tempfile.gettempdir()), Path(sys.prefix), Path(__file__).parents[1]
    folders = (*here, *(each.parent for each in runtimes))
    return {f"{each}/" for each in folders if each.name and re.search(r"""^[^/]|[\s:'"`]""", str(each))}


def scrub(text: str, names: Iterable[str]) -> str:
    """Returns the text without these names, and without addresses, logins, identifiers and private folders."""
    text, names = text.encode(errors="replace").decode(), list(names)
    # Folders go first, as their names may hold spaces, and other names last, as they may be parts of an address.
    for name in names:
        if name.endswith("/"):
            text = re.sub(rf"(?:(?<![\w.-])|(?<=-[IL])){re.escape(name)}", "~/", text)
        elif name.startswith("/"):
            text = re.sub(rf"{re.escape(name)}(?!\w)", "~", text)
    text = _FOLDERS.sub(".../", _HOME.sub("~", _URL.sub(_HIDDEN, text)))
    text = _SHAPES.sub(_HIDDEN, _LIKE_IPV6.sub(_without_ipv6, text))
    return re.sub("|".join([_HIDDEN, *map(_pattern, names)]), _HIDDEN, text)


def _without_ipv6(found: re.Match[str]) -> str:
    """A time of day looks like an address too. A colon may follow a real one, as it does any subject of a message."""
    for text, rest in ((found[0], ""), (found[0][:-1], found[0][-1])):
        with suppress(ValueError):
            if not IPv6Address(text).is_unspecified:
                return _HIDDEN + rest
    return found[0]


def _pattern(name: str) -> str:
    """A short name, such as pi, is hidden only as a word of its own, or nothing would be left to read."""
    if len(name) > 5:
        return f"(?i:{re.escape(name)})"
    return rf"(?<![^\W_])(?{'i' if len(name) > 2 else ''}:{re.escape(name)})(?![^\W_])"
