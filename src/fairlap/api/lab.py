"""A lab's two services. Each runs until it is interrupted."""

import socket
from collections.abc import Callable, Sequence

from fairlap.api.saving import StrPath
from fairlap.devices import attached_devices
from fairlap.errors import FairlapError, require_extra
from fairlap.lab.benches import names_of


def serve_scheduler(address: str, tls: StrPath | None, say: Callable[[str], None]) -> None:
    require_extra("lab", "A scheduler", "distributed")
    from fairlap.lab import network, services

    services.run_scheduler(network.endpoint(address, tls), say)


def serve_devices(
    scheduler: str, devices: Sequence[str], host: str | None, tls: StrPath | None, say: Callable[[str], None]
) -> None:
    require_extra("lab", "A worker", "distributed")
    from fairlap.lab import network, services

    endpoint, offered = network.endpoint(scheduler, tls), {}
    for device in devices or attached_devices():
        try:
            offered[device] = names_of(device)
        except FairlapError as error:
            if devices:
                raise
            say(f"Leaving out {device}: {error}")
    services.run_workers(endpoint, offered, host or socket.gethostname(), say)
