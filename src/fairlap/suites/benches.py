"""A bench is a device that takes tasks. A lab is a set of benches, and the simplest is this host's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from importlib import metadata
from pathlib import Path
from typing import Protocol

from fairlap.devices import KINDS, attached_devices, open_device
from fairlap.errors import FairlapError, InputError
from fairlap.record import store
from fairlap.record.observations import Device
from fairlap.runtimes.environments import find_python
from fairlap.spec.keywords import Progress
from fairlap.spec.values import nearest
from fairlap.suites.measuring import measure_task
from fairlap.suites.tasks import Task
from fairlap.version import VERSION

_RUNTIME_PACKAGES = ("executorch", "ai-edge-litert", "onnxruntime")
_LIST_PACKAGES = """
import sys
from importlib.metadata import distributions
found = (f"{each.name} {each.version}".lower().replace("_", "-") for each in distributions())
print(*sorted(each for each in found if each.startswith(tuple(sys.argv[1:]))), sep=", ")
"""


@dataclass(frozen=True)
class Bench:
    id: str  # A worker that starts again has a new one.
    name: str  # Of this device alone.
    answers_to: tuple[str, ...]  # Its names, its kind and its model.
    software: str
    fingerprint: str
    host: str = ""  # Equal for the workers of one process, which share their files.
    queues: bool = False  # It can be sent its next task during this one, and so never waits for the network.


class Lab(Protocol):
    patience: float  # Seconds that tasks wait for a lost device to be replaced.

    def benches(self) -> list[Bench]:
        """Returns the benches that are there now."""

    def devices_for(self, asked: str) -> list[str]:
        """Returns the devices that a name or a pattern stands for, and refuses one that isn't there."""

    def measure(self, bench: Bench, task: Task, path: Path, stopping: Callable[[], bool], progress: Progress) -> None:
        """Writes the record, or raises Lost. Called from one thread for each bench, or two if it queues."""


def software() -> str:
    """Returns the versions of fairlap and the runtimes, on which a result on this host depends."""
    found = [f"fairlap {VERSION}"]
    for name in _RUNTIME_PACKAGES:
        found += [f"{name} {each.version}" for each in metadata.distributions(name=name)][:1]
    return ", ".join(found)


def bench_of(device_name: str, versions: str) -> Bench:
    """Returns the device's bench. It opens the device, and so refuses one that can't be used."""
    with open_device(device_name) as device:
        facts, platform = device.describe(), device.platform
        if platform.remote and platform.kind == "computer":  # A board has runtimes of its own.
            listed = platform.call([*find_python(None, platform), "-c", _LIST_PACKAGES, *_RUNTIME_PACKAGES])
            versions += f"; {listed.stdout.strip()}"
    model = None if facts.context == "app" else facts.model  # An app's times differ from a shell's.
    unbranded = model.partition(" ")[2] if model and facts.system == "Android" else None  # Google Pixel 8: Pixel 8.
    names = tuple(dict.fromkeys(filter(None, (device_name, device_name.partition(":")[0], model, unbranded))))
    return Bench(device_name, device_name, names, versions, fingerprint(facts))


def fingerprint(device: Device) -> str:
    """Returns a text that differs for another machine of the same name, and after an update of its system."""
    return ascii([device.identity, device.model, device.release])


def devices_for(asked: str, benches: Sequence[Bench]) -> list[str]:
    """Returns the name itself if a bench answers to it, and otherwise each bench that it matches as a pattern."""
    if any(asked in bench.answers_to for bench in benches):
        return [asked]
    if found := sorted({b.name for b in benches if any(fnmatchcase(name, asked) for name in b.answers_to)}):
        return found
    names = sorted({name for bench in benches for name in bench.answers_to})
    if not names:
        raise InputError(f"nothing offers {asked}, or any other device. Plug it in, or start `fairlap worker`.")
    listed = ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")
    raise InputError(f"nothing offers {asked}. The nearest is {nearest(asked, names)}, of: {listed}.")


class LocalLab:
    """The devices that this process can reach, of those that a suite asks for."""

    patience = 0.0

    def __init__(self, asked: Sequence[str]) -> None:
        named = [name for name in asked if name == "local" or _is_address(name)]
        found = attached_devices() if len(named) < len(asked) else []
        if any(name.startswith("adb-app") for name in asked):
            found += [name.replace("adb", "adb-app", 1) for name in found if name.startswith("adb:")]
        versions, self._benches = software(), list[Bench]()
        self._unusable: dict[str, str] = {}
        for name in dict.fromkeys(named + found):
            try:
                self._benches.append(bench_of(name, versions))
            except FairlapError as error:
                self._unusable[name] = str(error)

    def benches(self) -> list[Bench]:
        return self._benches

    def devices_for(self, asked: str) -> list[str]:
        for name, reason in self._unusable.items():
            if fnmatchcase(name, asked) or name == asked:
                raise InputError(reason)
        return devices_for(asked, self._benches)

    def measure(self, bench: Bench, task: Task, path: Path, stopping: Callable[[], bool], progress: Progress) -> None:
        store.save(measure_task(task, bench.name, stopping, progress), path)


def _is_address(name: str) -> bool:
    kind, _, address = name.partition(":")
    return kind in KINDS and bool(address) and not set("*?") & set(address)
