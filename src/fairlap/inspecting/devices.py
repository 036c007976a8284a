"""`devices`: what there is to run on, and whether it is fit to measure."""

from collections.abc import Sequence

from fairlap.catalog.units import quantity
from fairlap.devices import attached_devices, open_device
from fairlap.errors import FairlapError, InputError
from fairlap.inspecting.report import DeviceReport, DevicesReport
from fairlap.measure.turns import take_turn
from fairlap.record.observations import State
from fairlap.spec.keywords import Progress, silent
from fairlap.spec.options import read, refuse_unused
from fairlap.spec.values import as_list
from fairlap.verdicts.conditions import device_warnings, state_warnings
from fairlap.view.document import Card, Document, Facts, Paragraph, Section
from fairlap.view.result import Rows, Shown, flat
from fairlap.view.words import notices

_WATCH_SECONDS = 0.5
_FITNESS = {
    True: "is fit to measure.",
    False: "is not fit to measure now.",
    None: "can be used, but its heat and battery are not checked.",
}


class DevicesResult(Shown, DevicesReport):
    def document(self) -> Document:
        findings = {each.device.name: _FITNESS[each.fit] for each in self.devices}
        findings |= dict.fromkeys(self.unusable, "can't be used.")
        answer = " ".join(f"{name} {finding}" for name, finding in findings.items())
        all_fit = all(each.fit for each in self.devices) and not self.unusable
        unusable = [Section(name, Paragraph(reason), "can't be used") for name, reason in self.unusable.items()]
        sections = [*map(_device_section, self.devices), *unusable]
        return Document(", ".join(findings), answer, tone="good" if all_fit else "doubt", sections=sections)

    def tables(self) -> dict[str, Rows]:
        return {"devices": [flat(each.device) | flat(each.state) | flat(each) for each in self.devices]}


def list_devices(
    names: str | Sequence[str] = (), clean: bool = False, progress: Progress = silent, timeout: float | None = None
) -> DevicesResult:
    """Returns each named device and whether it is fit to measure. By default, those are this machine and its phones.

    `clean` first removes all that fairlap keeps on the named devices.
    """
    if clean and not names:
        raise InputError("--clean needs to know which device. Give --device.")
    if timeout is not None and not clean:
        refuse_unused("Only --clean and --check wait for a device", ["timeout"])
    timeout = None if timeout is None else read("timeout", timeout)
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


def _device_section(report: DeviceReport) -> Section:
    device, state = report.device, report.state
    system = " ".join(filter(None, (device.system, device.release, device.architecture)))
    facts = {
        "Model": device.model,
        "System": system + (", an emulator" if device.emulator else ", a virtual machine" if device.virtual else ""),
        "CPU": device.cpu,
        "CPUs": device.cpus,
        "Kinds of core": device.core_types,
        "Container limit": f"{device.cpu_limit:g} CPUs" if device.cpu_limit else device.system == "Linux" and "none",
        "Memory": device.memory and quantity(device.memory, "bytes"),
        "Governor": device.governor or "not reported",
        "Clock": state.frequency and f"{state.frequency / 1e9:.2f} GHz",
        "Temperature": state.temperature and f"{state.temperature:.0f} °C",
        "Thermal status": "not reported" if state.thermal_status is None else f"{state.thermal_status} (0 is cool)",
        "Battery": state.battery is not None and f"{state.battery:.0%}",
        "Throttled": {True: "yes", False: "no", None: "not reported"}[state.throttled],
        "Other load": state.other_load is not None and f"{state.other_load:.2f} CPUs",
    }
    known = Facts((name, str(fact)) for name, fact in facts.items() if fact)
    return Section(device.name, [notices(report.warnings, leading=True), Card(None, known), notices(report.warnings)])
