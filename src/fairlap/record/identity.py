"""What makes two results alike."""

from collections.abc import Iterable

from fairlap.record.observations import Case, Device, Header

_HARDWARE = ("model", "system", "architecture", "cpu", "cpus", "cpu_limit", "context")
# These settings say how fairlap sets a runtime up. No option changes them, but older records lack them.
RUNTIME_SETUP = ("weight_cache", "prompt_freeing")


def hardware(header: Header, case: Case) -> dict[str, object]:
    """Equal for devices of one kind, such as a CI service's machines."""
    device = case.device or header.device
    facts = {name: getattr(device, name, None) for name in _HARDWARE}
    return {"device": device and device.name, **facts, "emulator": (device and device.emulator) or None}


def devices(headers: Iterable[Header]) -> list[Device]:
    """Those that the records name, each once."""
    named = (device for header in headers for device in (header.device, *(case.device for case in header.cases)))
    return list({repr(device): device for device in named if device}.values())


def settings(case: Case) -> dict[str, object]:
    return {
        "runner": case.runtime.runner,
        "threads": case.threads,
        "method": case.method and case.method.name,
        **case.settings,
    }


def shapes(case: Case) -> str | None:
    return " ".join(str(list(each.shape)) for each in case.inputs.timed) or None if case.inputs else None


def contents(case: Case) -> tuple[str, ...]:
    """The hashes of the files that decide what runs."""
    return tuple(file.sha256 for file in case.files if file.role in ("model", "weights", "library"))
