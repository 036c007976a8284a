from collections.abc import Sequence

from fairlap.analysis.conditions import device_warnings, state_warnings
from fairlap.analysis.report import DeviceReport, DevicesReport
from fairlap.api.settings import as_list, silent
from fairlap.devices import attached_devices, open_device
from fairlap.errors import FairlapError, InputError
from fairlap.measure.rounds import WAITING, Progress


def list_devices(names: str | Sequence[str] = (), clean: bool = False, progress: Progress = silent) -> DevicesReport:
    """What can I run on, and is it fit to measure? `clean` first removes all that fairlap keeps on those named."""
    if clean and not names:
        raise InputError("--clean needs to know which device. Give --device.")
    report = DevicesReport(devices=[])
    for name in dict.fromkeys(as_list(names) or attached_devices()):
        try:
            report.devices.append(_examine(name, clean, progress))
        except FairlapError as error:
            if names:
                raise
            report.unusable[name] = str(error)
    return report


def _examine(name: str, clean: bool, progress: Progress) -> DeviceReport:
    with open_device(name) as device:
        if clean:
            with device.exclusive(lambda: progress(WAITING, None)):
                device.clean()
        watching = device.watch()
        device.wait(0.5)
        state, facts = watching(), device.describe()
    passing = state_warnings(facts, [state])
    return DeviceReport(device=facts, state=state, fit=not passing, warnings=passing + device_warnings(facts))
