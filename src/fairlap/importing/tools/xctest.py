"""XCTest's measurements, from an `xcodebuild` log or `xcresulttool get test-results metrics`."""

import re
from collections.abc import Iterator

import msgspec

from fairlap.importing.tools.log import NUMBER, Log
from fairlap.importing.tools.run import NS_PER, ToolRun
from fairlap.record.observations import Device, Runtime

TITLE = "XCTest's logs and xcresulttool's metrics"
MARKS = ("Test Case '", "Test case '", '"testRuns"')

_EVENT = re.compile(r"Test [Cc]ase '([^'\n]{1,1000})' (started|passed|failed|skipped|measured)(.*)")
_MEASURED = re.compile(rf" \[([^\]]+), ([^,\]]+)\] average: ({NUMBER}),(?!\d)(?:.*? values: \[([^\]]*)\])?")
# ExecuTorch's app names its tests test_<what it does>_<model>_<system>_<release>_<machine>.
_APP_TEST = re.compile(
    r"test_(load|forward|generate|prediction)_(.+?)(?:_iPhone|_iPad)?"
    r"(?:_(iOS|iPadOS|macOS)_(\d+(?:[._]\d+)*)_(\w+)|_([A-Za-z]+\d+,\d+)_(iOS|iPadOS|macOS)_([\d.]+))"
)
# The destination and the build folder, as xcodebuild prints them. A list of destinations has "platform:".
_SIMULATOR = re.compile(r"platform=\w+ Simulator|-iphonesimulator/")
_CLOCKS = {"load": "load_time", "generate": "generation_time"}  # In any other test, the clock gives latency.
_BYTES_PER = {"B": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9}
_METRICS: dict[str, tuple[str, dict[str, float]]] = {
    "Clock Monotonic Time": ("latency", NS_PER),
    "Time": ("latency", NS_PER),
    "CPU Time": ("cpu_time", NS_PER),
    "Memory Peak Physical": ("peak_memory", _BYTES_PER),
    "Memory Physical": ("memory_change", _BYTES_PER),
    "Tokens Per Second": ("generation_rate", {"t/s": 1}),
    # fairlap's own app uses the catalog's names.
    **{name: (name, NS_PER) for name in ("latency", "first_inference", "load_time", "time_to_first_token")},
    **{name: (name, {"t/s": 1}) for name in ("prefill_rate", "decode_rate")},
}


class _XcodeMetric(msgspec.Struct, rename="camel"):
    display_name: str
    unit_of_measurement: str
    measurements: list[float]
    average: float | None = None  # From a log whose line ends before the measurements do.


class _Named(msgspec.Struct, rename="camel", frozen=True):
    device_name: str = ""
    configuration_name: str = ""


class _TestRun(msgspec.Struct, rename="camel"):
    metrics: list[_XcodeMetric]
    device: _Named = _Named()
    test_plan_configuration: _Named = _Named()


class _XcodeTest(msgspec.Struct, rename="camel"):
    test_identifier: str
    test_runs: list[_TestRun]


def read(log: Log) -> Iterator[ToolRun]:
    """Yields a run for each test that measured something, or that should have."""
    simulated = bool(_SIMULATOR.search(log.text))
    for run in _runs(log):
        device = run.device or Device(name="Simulator", context="app")
        # A simulator gives the Mac's architecture where a phone gives its model.
        if simulated or (device.system in ("iOS", "iPadOS") and device.model in ("arm64", "x86_64")):
            run.mark_emulated(device)
        yield run


def _runs(log: Log) -> Iterator[ToolRun]:
    yield from _from_lines(log)
    for _, test in log.objects("testRuns", _XcodeTest):
        for attempt in test.test_runs:
            run = _run(test.test_identifier, attempt.metrics)
            if not run.device and (name := attempt.device.device_name):
                run.device = Device(name=name, context="app")
            if configuration := attempt.test_plan_configuration.configuration_name:
                run.settings["configuration"] = configuration
            yield run


def _from_lines(log: Log) -> Iterator[ToolRun]:
    running: dict[str, list[_XcodeMetric]] = {}
    for match in _EVENT.finditer(log.text):
        test, event, rest = match.groups()
        metric = _read_metric(rest) if event == "measured" else None
        if event == "measured" and not metric:
            log.damaged += 1
            continue
        # A log that was filtered down to its measurements shows a new run only by a repeated metric.
        if test in running and (
            not metric or any(metric.display_name == other.display_name for other in running[test])
        ):
            yield from _ended(test, running.pop(test), event)
        if metric:
            running.setdefault(test, []).append(metric)
        elif event == "started":
            running[test] = []
    for test, metrics in running.items():
        yield from _ended(test, metrics, "started")


def _read_metric(text: str) -> _XcodeMetric | None:
    if not (found := _MEASURED.match(text)):
        return None
    try:
        return _XcodeMetric(found[1], found[2], [float(v) for v in found[4].split(",")])
    except (AttributeError, ValueError):
        return _XcodeMetric(found[1], found[2], [], float(found[3]))


def _ended(test: str, metrics: list[_XcodeMetric], outcome: str) -> Iterator[ToolRun]:
    """A test that ends with no measurement is an ordinary test, unless it is one of the app's."""
    if not metrics and outcome in ("passed", "skipped"):
        return
    run = _run(test, metrics)
    if metrics and outcome == "failed":
        run.note("reported-failure", "The test failed, so it may have timed an error.")
    elif not metrics:
        if outcome == "failed" and not run.device:
            return
        run.failure = "failed, no result" if outcome == "failed" else "started, no result"
    yield run


def _run(test: str, metrics: list[_XcodeMetric]) -> ToolRun:
    *owner, name = re.split(r"[ /]", test.strip("-[]()"))
    run, action = ToolRun(Runtime(name="XCTest", runner="XCTest"), name), ""
    if owner:
        run.settings["suite"] = owner[-1].rpartition(".")[2]
    if found := _APP_TEST.fullmatch(name):
        action, model = found[1], found[2].removeprefix("models_").removesuffix("_pte")
        run.name = f"{model} {action}"
        run.runtime.name = "coreml" if "CoreML" in "".join(owner) else "executorch"
        machine = found[6] or re.sub(r"^([A-Za-z]{3,}\d+)_", r"\1,", found[5])
        system, release = found[3] or found[7], (found[4] or found[8]).replace("_", ".")
        run.device = Device(name=machine, model=machine, system=system, release=release, context="app")
    left_out = []
    for metric in metrics:
        # UI tests add the app's name in brackets.
        known, scales = _METRICS.get(metric.display_name.partition(" (")[0], ("", {}))
        known = _CLOCKS.get(action, known) if known == "latency" else known
        scale = scales.get(metric.unit_of_measurement)
        if not scale or known in run.samples:
            left_out.append(f"{metric.display_name} ({metric.unit_of_measurement})")
        elif metric.average is None:
            run.add_samples(known, [value * scale for value in metric.measurements])
        else:
            run.add_mean(known, metric.average * scale)
            run.note("incomplete-result", f"The line for {metric.display_name} ends before its values do.")
    run.note_left_out(left_out)
    return run
