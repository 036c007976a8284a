import time

from fairlap.analysis.conditions import device_warnings, state_warnings
from fairlap.analysis.report import DeviceReport, DevicesReport
from fairlap.devices import open_device


def devices() -> DevicesReport:
    """What can I run on, and is it fit to measure?"""
    local = open_device("local")
    watching = local.watch()
    time.sleep(0.5)
    state, facts = watching(), local.describe()
    passing = state_warnings(facts, [state])
    warnings = passing + device_warnings(facts)
    return DevicesReport(devices=[DeviceReport(device=facts, state=state, fit=not passing, warnings=warnings)])
