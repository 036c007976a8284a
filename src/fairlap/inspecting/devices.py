from collections.abc import Sequence

from fairlap.devices import attached_devices, open_device
from fairlap.errors import FairlapError, InputError
from fairlap.inspecting.report import DeviceReport
from fairlap.measure.turns import take_turn
from fairlap.record.observations import State
from fairlap.render.results import DevicesResult
from fairlap.spec.keywords import Progress, silent
from fairlap.spec.options import refuse_unused
from fairlap.spec.settings import Settings
from fairlap.spec.values import as_list
from fairlap.verdicts.conditions import device_warnings, state_warnings

_WATCH_SECONDS = 0.5


def list_devices(
    names: str | Sequence[str] = (), clean: bool = False, progress: Progress = silent, timeout: float | None = None
) -> DevicesResult:
    """What can I run on, and is it fit to measure? `clean` first removes all that fairlap keeps on those named."""
    if clean and not names:
        raise InputError("--clean needs to know which device. Give --device.")
    if timeout is not None and not clean:
        refuse_unused("Only --clean waits for a device", ["timeout"])
    timeout = Settings(timeout=timeout).timeout
    report = DevicesResult(devices=[])
    for name in dict.fromkeys(as_list(names) or attached_devices()):
        try:
            report.devices.append(_examine(name, clean, progress, timeout))
        except FairlapError as error:
            if names:
                raise
            report.unusable[name] = str(error)
    return report


def _examine(name: str, clean: bool, progress: Progress, timeout: float | None) -> DeviceReport:
    with open_device(name) as device:
        if clean:
            with take_turn(device, progress, timeout):
                device.clean()
        watching = device.watch()
        device.wait(_WATCH_SECONDS)
        state, facts = watching(), device.describe()
    passing = state_warnings(facts, [state])
    fit = None if state == State() and not passing else not passing
    return DeviceReport(device=facts, state=state, fit=fit, warnings=passing + device_warnings(facts))
