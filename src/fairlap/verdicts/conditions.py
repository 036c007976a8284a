"""Warnings about how a measurement went."""

import math
import statistics

from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import higher_or_lower
from fairlap.record.model import Method
from fairlap.record.observations import Case, Device, State
from fairlap.record.store import Record
from fairlap.reports import CaseReport, Check, Warning, warning
from fairlap.stats.intervals import Interval, mean_interval, trend
from fairlap.verdicts.pairs import Observed
from fairlap.verdicts.summary import block_medians, main_metric

_WIDE_INTERVAL = 0.05
_LOW_BATTERY = 0.25
_DRIFT = 0.05
_DRIFT_CONFIDENCE = 0.99  # Every case gets two looks, and a warning that often cries wolf gets ignored.


def not_delegated(method: Method | None, label: str) -> list[Warning]:
    if not method or method.delegates != [] or not method.operators:
        return []
    count = sum(method.operators.values())
    symptom = f"No part of it is delegated: all {count} operator calls run on slow reference kernels."
    return [warning("not-delegated", symptom, label)]


def case_warnings(observed: Observed) -> list[Warning]:
    """Returns the warnings about how one case was measured, whatever its scenario."""
    record, case, report = observed.record, observed.case, observed.report
    found = not_delegated(case.method, case.label) + [
        warning(each.code, each.message, case.label) for each in case.notes
    ]
    device = record.header.device
    cpus = device and device.usable_cpus
    if cpus and case.threads and case.threads > max(cpus, 1):
        symptom = f"{case.threads} threads share {cpus:g} {'CPU' if cpus == 1 else 'CPUs'} and wait on one another."
        found.append(warning("too-many-threads", symptom, case.label))
    if (series := max(case.series.values(), key=lambda each: each.taken or 0, default=None)) and series.taken:
        kept = len(record.array(series.samples))
        symptom = f"The record keeps {kept:,} of {series.taken:,} samples, chosen at random."
        found.append(warning("sampled", symptom, case.label))
    if main := main_metric(report):
        found += _drift(record, case, main)
    return found


def machine_warnings(record: Record, reports: list[CaseReport]) -> list[Warning]:
    header = record.header
    if not header.device or not header.plan:
        return []
    threads = max((case.threads or 1 for case in header.cases), default=1)
    found = state_warnings(header.device, header.states, threads)
    if not any(each.code == "noisy-machine" for each in found):
        found += [each for report in reports for each in _wide_interval(report)][:1]
    if not header.plan.interleaved:
        app = header.device.context == "app"
        cause = "An app runs one case at a time" if app else "The cases don't fit in memory together"
        if not app and any(case.settings.get("cold") for case in header.cases):
            cause = "The cases share a file that has to leave the file cache, or don't fit in memory together"
        found.append(warning("not-interleaved", f"{cause}, so whole launches took turns."))
    return found


def state_warnings(device: Device, states: list[State], threads: int = 1) -> list[Warning]:
    found = []
    loads = [state.other_load for state in states if state.other_load is not None]
    load, cpus = statistics.fmean(loads or [0]), device.cpus or 1
    if load > min(cpus / 4, max(0, cpus - threads) + 0.25):
        found.append(warning("noisy-machine", f"Other programs kept {load:.1f} of the {cpus} CPUs busy."))
    hot = sum(bool(state.thermal_status or (state.before and state.before.thermal_status)) for state in states)
    moments = [*states, *(state.before for state in states if state.before)]
    limit = min((state.clock_limit for state in moments if state.clock_limit), default=None)
    if hot:
        when = f" in {hot} of {len(states)} rounds" if len(states) > 1 else ""
        found.append(warning("throttled", f"The device was hot enough to hold its CPU back{when}."))
    elif limit:
        symptom = f"Some cores were capped at {limit:.0%} of their top speed, for heat or to save power."
        found.append(warning("throttled", symptom))
    elif any(state.throttled for state in states):
        found.append(
            warning("throttled", "The CPU was held back, by heat, a weak power supply or a container's quota.")
        )
    if any(state.on_battery for state in states):
        found.append(warning("on-battery", "The machine is on its battery, and may be saving power."))
    if any(state.power_saving for state in moments):
        found.append(warning("power-saving", "Battery Saver is on, and holds the CPU back."))
    if any(state.screen_off for state in moments):
        found.append(warning("screen-off", "The screen was off, and the phone may have run more slowly for it."))
    charge = min((state.battery for state in states if state.battery is not None), default=1)
    if charge < _LOW_BATTERY:
        found.append(warning("low-battery", f"The battery is down to {charge:.0%}, and the clock may be held down."))
    if device.emulator:
        found.append(warning("emulator", "An emulator runs the code here: its times and memory are no device's."))
    return found


def device_warnings(device: Device) -> list[Warning]:
    """What is so on every run. `devices` says it, and each run doesn't repeat it."""
    found = []
    if device.governor not in (None, "performance") and device.system != "Android":  # Only root could change it.
        found.append(warning("governor", f"The {device.governor} governor changes the CPU's clock with its load."))
    if device.cpu_limit and device.cpus and device.cpu_limit < device.cpus:
        found.append(warning("cpu-limit", f"A container allows {device.cpu_limit:g} of the {device.cpus} CPUs."))
    if device.core_types and device.core_types > 1:
        found.append(warning("mixed-cores", f"There are {device.core_types} kinds of core, of unlike speed."))
    return found


def undecide_if_emulated(checks: list[Check], *sides: Observed) -> None:
    """Leaves each check of time, memory or energy undecided if an emulator ran a side. Answers and sizes count."""
    devices = (side.case.device or side.record.header.device for side in sides)
    if any(device and device.emulator for device in devices):
        for check in checks:
            entry = CATALOG.get(check.check)
            if entry and entry.kind == "metric" and not entry.exact and not entry.score:
                check.result = "undecided"
                check.reason = f"{entry.title} was measured on an emulator. Measure it on a real device."


def _wide_interval(report: CaseReport) -> list[Warning]:
    name = main_metric(report)
    found = report.metrics[name] if name else None
    if not name or not found or found.low is None or found.high is None or not found.value:
        return []
    width = (found.high - found.low) / 2 / found.value
    symptom = f"The launches disagree: {CATALOG[name].title.lower()} is known only to ±{width:.0%}."
    return [warning("noisy-machine", symptom, report.label)] if width > _WIDE_INTERVAL else []


def _drift(record: Record, case: Case, name: str) -> list[Warning]:
    changes: dict[str, Interval] = {}
    launches = [launch for launch in case.launches if launch.values.get(name, 0) > 0]
    if len({launch.started for launch in launches}) >= 6:
        logs = [math.log(launch.values[name]) for launch in launches]
        changes["from the first launch to the last"] = trend([x.started for x in launches], logs, _DRIFT_CONFIDENCE)
    rounds = [list(turns.values()) for turns in block_medians(record, case, name).values()]
    thirds = [(blocks[:n], blocks[-n:]) for blocks in rounds if len(blocks) >= 2 and (n := max(1, len(blocks) // 3))]
    within = [
        math.log(statistics.median(late) / statistics.median(early)) for early, late in thirds if min(early + late) > 0
    ]
    if len(within) >= 6:
        changes["within each launch"] = mean_interval(within, _DRIFT_CONFIDENCE)
    for where, change in changes.items():
        if abs(change.center) > max(change.half_width, math.log1p(_DRIFT)):
            moved = f"became {higher_or_lower(math.exp(change.center))}"
            symptom = f"{CATALOG[name].title} {moved} {where}, as it does when heat, clock or load changes."
            return [warning("drift", symptom, case.label)]
    return []
