"""A lab's two services. Each runs until it is interrupted."""

import socket
from collections.abc import Callable, Sequence

from fairlap.devices import attached_devices
from fairlap.errors import FairlapError, require_extra
from fairlap.spec.values import StrPath
from fairlap.suites.benches import bench_of, software


def serve_scheduler(address: str, tls: StrPath | None, say: Callable[[str], None]) -> None:
    """Runs a scheduler at the address. `say` is told once it listens."""
    require_extra("lab", "A scheduler", "distributed")
    from fairlap.suites.lab import network, services

    services.run_scheduler(network.endpoint(address, tls), say)


def serve_devices(
    scheduler: str, devices: Sequence[str], host: str | None, tls: StrPath | None, say: Callable[[str], None]
) -> None:
    """Runs a worker for each device, or for each that is attached if none is named."""
    require_extra("lab", "A worker", "distributed")
    from fairlap.suites.lab import network, services

    endpoint, versions, offered = network.endpoint(scheduler, tls), software(), []
    for device in dict.fromkeys(devices) or attached_devices():
        try:
            offered.append(bench_of(device, versions))
        except FairlapError as error:
            if devices:
                raise
            say(f"Leaving out {device}: {error}")
    services.run_workers(endpoint, offered, host or socket.gethostname(), say)
