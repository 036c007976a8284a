"""What `devices` shows."""

from rich.console import Group, RenderableType
from rich.text import Text

from fairlap.catalog.units import quantity
from fairlap.inspecting.report import DeviceReport, DevicesReport
from fairlap.render.terminal import render_warnings, spaced
from fairlap.render.text import cell, indented, table

_FITNESS = {
    True: ("fit to measure", "green"),
    False: ("not fit to measure now", "yellow"),
    None: ("heat and battery not checked", "yellow"),
}


def render_devices(report: DevicesReport) -> RenderableType:
    unusable = [
        Group(Text.assemble(cell(name, "bold"), cell("  can't be used", "red")), indented(cell(why)))
        for name, why in report.unusable.items()
    ]
    return spaced([*map(_device, report.devices), *unusable])


def _device(report: DeviceReport) -> Group:
    device, state = report.device, report.state
    facts = {
        "Model": device.model,
        "System": " ".join(filter(None, (device.system, device.release, device.architecture)))
        + (", an emulator" if device.emulator else ", a virtual machine" if device.virtual else ""),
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
    rows = table("", "")
    for name, fact in facts.items():
        if fact:
            rows.add_row(name, cell(fact))
    title = Text.assemble(cell(device.name, "bold"), "  ", cell(*_FITNESS[report.fit]))
    return Group(title, indented(rows), *render_warnings(report.warnings))
