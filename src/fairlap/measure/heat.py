"""Lets a hot device cool between rounds."""

from collections.abc import Callable
from dataclasses import dataclass

from fairlap.devices import OpenDevice
from fairlap.record.observations import State

SECONDS_A_WAIT = 60
SECONDS_IN_ALL = 300
_SECONDS_A_LOOK = 2


@dataclass
class Cooling:
    """Some devices never cool, as on a charger, so the waits are bounded. The record then shows the heat."""

    device: OpenDevice
    waited: float = 0

    def watch(self, on_wait: Callable[[], None], at_once: bool = False) -> Callable[[], State]:
        """Waits if it must, and returns a function that gives the state of the round that follows."""
        before, began, waited = self.device.reading(), self.device.now(), 0.0
        while not at_once and before.thermal_status and waited < min(SECONDS_A_WAIT, SECONDS_IN_ALL - self.waited):
            if not waited:
                on_wait()
            self.device.wait(_SECONDS_A_LOOK)
            before, waited = self.device.reading(), self.device.now() - began
        self.waited += waited
        watching = self.device.watch()

        def state() -> State:
            found = watching()
            found.before, found.cooled = None if before == State() else before, round(waited * 1e9) or None
            return found

        return state
