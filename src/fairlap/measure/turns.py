"""Waiting for a device that another command has."""

from contextlib import AbstractContextManager

from fairlap.devices import OpenDevice
from fairlap.errors import MeasureError
from fairlap.measure.rounds import WAITING
from fairlap.spec.keywords import Progress


def take_turn(device: OpenDevice, progress: Progress, timeout: float | None) -> AbstractContextManager[None]:
    """Returns a context that holds the device. Without a `timeout`, entering it waits for as long as it takes."""
    began, named = device.now(), None

    def waiting() -> None:
        nonlocal named
        holder = device.holder() or named or "another process"
        if holder != named:
            named = holder
            progress(f"{WAITING}: {holder}", None)
        if timeout is not None and device.now() - began >= timeout:
            raise MeasureError(
                f"{device.platform.device} is still held by {holder} after {timeout:g} s. "
                "Wait for it to end, or give a longer --timeout."
            )

    return device.exclusive(waiting)
