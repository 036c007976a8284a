"""The signs that a Linux machine, or one program on it, runs in an emulator."""

import re
from collections.abc import Callable

from msgspec.structs import replace

from fairlap.record.observations import Device

# An emulator of single programs makes up /proc/self/maps for its guest, but passes this path on to the kernel.
OWN_MAPPINGS = "proc/thread-self/maps"

_PROGRAMS = r"\.?[\w-]*qemu[\w-]*|\w+-binfmt-P|rosetta|box64|FEX\w*"
_EMULATOR = re.compile(rf"^\S+ r-xp .*/({_PROGRAMS})( \(deleted\))?$", re.M)
# Arm reserves maker 0 for software. QEMU's other cores pass for real ones, as they would under a hypervisor.
_EMULATED_CPU = re.compile(r"^(CPU implementer\s*: 0x00$|model name\s*: QEMU TCG|vendor_id\s*: VirtualApple)", re.M)


def maps_an_emulator(mappings: str) -> bool:
    """Returns whether a process has an emulator's code among its mappings, as the kernel lists them in `maps`."""
    return bool(_EMULATOR.search(mappings))


def is_emulated_cpu(cpuinfo: str) -> bool:
    """Returns whether /proc/cpuinfo describes a CPU that exists only in software."""
    return bool(_EMULATED_CPU.search(cpuinfo))


class EmulatorWatch:
    """Finds runners that are emulated on a real machine, as one that was built for another architecture is."""

    def __init__(self) -> None:
        self._emulated: dict[str, bool] = {}  # By program.

    def listener(self, program: str, mappings: Callable[[], str]) -> Callable[[bytes], None]:
        """Returns a function for each line of a launch. It looks at a program once, when that has greeted."""

        def heard(line: bytes) -> None:
            if program not in self._emulated and line.startswith(b'{"protocol"'):
                self._emulated[program] = maps_an_emulator(mappings())

        return heard

    def marked(self, device: Device) -> Device:
        """Returns the device as an emulator if any runner so far ran in one."""
        return replace(device, emulator=True) if any(self._emulated.values()) else device
