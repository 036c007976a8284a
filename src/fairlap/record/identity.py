"""What makes two results alike."""

from fairlap.record.observations import Case, Header

_HARDWARE = ("model", "system", "architecture", "cpu", "cpus", "cpu_limit", "context")


def hardware(header: Header, case: Case) -> dict[str, object]:
    """Equal for devices of one kind, such as a CI service's machines."""
    device = case.device or header.device
    return {"device": device and device.name} | {name: getattr(device, name, None) for name in _HARDWARE}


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
