"""The steps of the check. Each returns its result and what it found, or raises the error that stops it."""

import math
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from fairlap import protocol
from fairlap.benchmark.measuring import measure
from fairlap.benchmark.reporting import build_report
from fairlap.catalog.units import beside, change
from fairlap.checkup.known_models import FLOAT, INT8, KnownModel, known_input
from fairlap.checkup.report import CheckupReport
from fairlap.devices import OpenDevice, open_device
from fairlap.devices.names import names_on
from fairlap.energy.meters import find_meter
from fairlap.errors import InputError, MeasureError
from fairlap.inference.outputs import Results
from fairlap.inference.workload import Inference
from fairlap.measure.cases import Contender, default_timeout, make_cases, targets_of
from fairlap.measure.inputs.feed import choose_source, write_feed
from fairlap.measure.launches import Subject, launch
from fairlap.measure.turns import take_turn
from fairlap.outputs.agreement import difference
from fairlap.record.observations import State
from fairlap.record.store import Record
from fairlap.reports import CheckResult, Comparison
from fairlap.runtimes import choose_method, runner_for, runtime_for
from fairlap.spec.keywords import Progress
from fairlap.spec.options import Spec
from fairlap.verdicts.conditions import device_warnings, state_warnings
from fairlap.verdicts.summary import launch_values
from fairlap.view.words import about_device

Finding = tuple[CheckResult, str]
WATCH_SECONDS = 0.5
_METRIC = "latency"
# An interval of 95% is 1.96 standard errors to each side, and 4 estimates in 5 fall short by less than 0.84.
_HALF_WIDTHS_TO_FIND = (1.96 + 0.84) / 1.96
# By field of State: its name, how it is shown, and the range in which a working device's reading lies.
_SENSORS: dict[str, tuple[str, Callable[[float], str], float, float]] = {
    "temperature": ("temperature", lambda value: f"{value:.0f} °C", -40, 125),
    "thermal_status": ("thermal status", str, 0, 6),
    "frequency": ("clock", lambda value: f"{value / 1e9:.2f} GHz", 1e7, 1e10),
    "battery": ("battery", lambda value: f"{value:.0%}", 0, 1),
    "other_load": ("other load", lambda value: f"{value:.2f} CPUs", 0, 10_000),
}


@dataclass
class Checkup:
    """What the steps share. Each adds its observations to the report."""

    spec: Spec
    report: CheckupReport
    progress: Progress
    scratch: Path
    connection: ExitStack
    turn: ExitStack  # It holds the device's lock.
    private: set[str]  # The names that a bug report must not hold.
    device: OpenDevice = field(init=False)


def connect(checkup: Checkup) -> Finding:
    """Returns what the device is."""
    device = checkup.device = checkup.connection.enter_context(open_device(checkup.spec.device))
    checkup.private |= names_on(device)
    checkup.report.device = device.describe()
    return "pass", f"Reached {about_device(device.describe())}."


def stage(checkup: Checkup) -> Finding:
    """Returns a pass once it is this command's turn on the device, and that can reach both models."""
    checkup.turn.enter_context(take_turn(checkup.device, checkup.progress, checkup.spec.timeout))
    platform = checkup.device.platform
    for model in (FLOAT, INT8):
        platform.stage(model.path)
    return "pass", "Two small models are on the device." if platform.remote else "Models run where they are."


def start(checkup: Checkup) -> Finding:
    """Returns which runtime loaded a model, after its runner has been built and started."""
    subject, _ = _subject(checkup, FLOAT)
    runtime = checkup.report.runtime = subject.runner.runtime
    with launch(subject, checkup.device, verify=True) as opened:
        opened.talk.ask("quitting", protocol.Done, "quit")
    checkup.report.device = checkup.device.describe()  # Some facts are known only once a runner has run.
    name = " ".join(filter(None, (runtime.name, runtime.version)))
    return "pass", f"{name} loaded a model in the {runtime.runner} runner."


def outputs(checkup: Checkup) -> Finding:
    """Returns whether the float and the int8 kernels give PyTorch's outputs."""
    found, right = [], True
    for model in (FLOAT, INT8):
        subject, results = _subject(checkup, model)
        with launch(subject, checkup.device) as opened:
            results.workload.start(opened.talk)
            results.workload.finish(opened.talk)
            opened.talk.ask("quitting", protocol.Done, "quit")
        error = difference([(np.load(model.expected), next(results.values(0)))])
        db = checkup.report.sqnr_db[model.name] = error.sqnr_db
        if error.identical or (db is not None and db >= model.least_db):
            found.append(f"{model.name} {'exactly' if error.identical else f'to {db:.0f} dB'}")
        else:
            kept = "is nothing like it" if db is None else f"keeps {beside(db, model.least_db)} dB"
            found.append(f"{model.name} {kept}, and needs {model.least_db:g} dB")
            right = False
    if right:
        return "pass", f"They match PyTorch's: {' and '.join(found)}."
    advice = "This build of the runtime computes wrongly on this CPU. Try another with --runtime."
    if checkup.device.platform.remote:
        advice = (
            "The device's copy of a model is damaged, or this build of the runtime computes wrongly on this CPU. "
            "Run `fairlap devices --clean` on that --device and check again, and then try another --runtime."
        )
    return "fail", f"They differ from PyTorch's: {'; '.join(found)}. {advice}"


def sensors(checkup: Checkup) -> Finding:
    """Returns what the device reports of itself. It fails on a reading that can't be true, and not on a missing one."""
    device, report = checkup.device, checkup.report
    watching = device.watch()
    device.wait(WATCH_SECONDS)
    state = report.state = watching()
    report.warnings += state_warnings(device.describe(), [state]) + device_warnings(device.describe())
    with suppress(InputError):
        report.power_sensor = find_meter(device).kind
    read, missing, impossible = _sort_readings(state)
    if impossible:
        return "fail", f"These readings can't be true: {', '.join(impossible)}. fairlap misreads this device."
    read += [f"power ({report.power_sensor})"] if report.power_sensor else []
    missing += [] if report.power_sensor else ["power"]
    lists = {"Read": read, "Not reported": missing}
    return "pass", " ".join(f"{title}: {', '.join(names)}." for title, names in lists.items() if names)


def compare(checkup: Checkup) -> Finding:
    """Returns whether a model is as fast as itself, and how small a change could have been seen."""
    if checkup.device.describe().emulator:
        return "undecided", "An emulator's times say nothing of what a device can resolve, so none were taken."
    checkup.turn.close()  # A measurement takes its own turn.
    found = _against_itself(checkup)
    # One sound interval in twenty misses the truth, so it takes a second miss to blame the device.
    if found.verdict in ("better", "worse"):
        found = _against_itself(checkup)
    if found.low is None or found.high is None:
        return "undecided", "There were too few rounds for an interval. Give more --time."
    moved = f"{change(found.change)} ({change(found.low)} to {change(found.high)})"
    if found.verdict in ("better", "worse"):
        return "fail", f"A model differed from itself twice, last by {moved}. Don't trust comparisons on this device."
    checkup.report.smallest_change = smallest_change(found.low, found.high)
    return "pass", f"A model against itself: latency {moved}."


def smallest_change(low: float, high: float) -> float:
    """Returns the share that is found 4 times in 5, where the interval of a ratio is as wide as this one."""
    return math.expm1(_HALF_WIDTHS_TO_FIND * math.log(high / low) / 2)


def _sort_readings(state: State) -> tuple[list[str], list[str], list[str]]:
    read, missing, impossible = list[str](), list[str](), list[str]()
    for key, (name, shown, least, most) in _SENSORS.items():
        if (value := getattr(state, key)) is None:
            missing.append(name)
        else:
            (read if least <= value <= most else impossible).append(f"{name} {shown(value)}")
    return read, missing, impossible


def _subject(checkup: Checkup, model: KnownModel) -> tuple[Subject, Results]:
    [target] = targets_of(replace(checkup.spec, models=(model.path,)), checkup.device.platform)
    method = choose_method(model.path, runtime_for(model.path).describe(model.path), None)
    np.save(given := checkup.scratch / "input.npy", known_input())
    feed = write_feed(choose_source(model.path, method, [str(given)], (), 0), method, checkup.scratch)
    contender = Contender(target, method, runner_for(target, method))
    [[case]], workload = make_cases([contender]), Inference(feed, checkup.scratch / model.name)
    subject = Subject(case, contender.runner, workload, checkup.spec.timeout or default_timeout(case))
    return subject, Results(method, workload)


def _against_itself(checkup: Checkup) -> Comparison:
    record, report = Record.begin("compare", None), checkup.report
    measure(replace(checkup.spec, models=(FLOAT.path, FLOAT.path)), checkup.device, record, checkup.progress)
    if failure := next((case.failure for case in record.header.cases if case.failure), None):
        raise MeasureError(failure.message)
    measured = build_report(record)
    known = {each.code for each in report.warnings}
    report.warnings += {each.code: each for each in measured.warnings if each.code not in known}.values()
    report.duration = record.header.plan.duration if record.header.plan else None
    report.launch_latencies = [launch_values(case, _METRIC) for case in record.header.cases]
    report.comparison = next(each for each in measured.comparisons if each.metric == _METRIC)
    return report.comparison
