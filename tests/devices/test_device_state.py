import shutil
from contextlib import nullcontext

import pytest
from scripted import MS, ScriptedDevice, codes, record_of, report_of

from fairlap import devices, list_devices
from fairlap.benchmark.reporting import build_report
from fairlap.errors import InputError, MeasureError
from fairlap.measure.heat import SECONDS_A_WAIT, SECONDS_IN_ALL
from fairlap.platforms import Platform
from fairlap.record.observations import Device, State


class Warm(ScriptedDevice):
    hot_for = 0

    def reading(self):
        return State(thermal_status=2 * (self.clock < self.hot_for), temperature=50 - self.clock / 100, frequency=2e9)


def test_a_round_waits_for_a_hot_device_and_loses_no_budget_to_it():
    cool, hot = Warm(), Warm()
    hot.hot_for = 9
    records = [record_of({"a": MS}, device=device) for device in (cool, hot)]
    first, *rest = records[1].header.states
    assert first.cooled == 10e9 and first.before.thermal_status == 0 and not any(state.cooled for state in rest)
    assert all(state.before.temperature > state.temperature and state.before.frequency for state in rest)
    assert hot.calls == pytest.approx(cool.calls, rel=0.01)
    assert codes(build_report(records[1])) == []


def test_a_device_that_never_cools_is_measured_and_flagged():
    device = Warm()
    device.hot_for = 1e9
    record = record_of({"a": MS}, device=device)
    waits = [(state.cooled or 0) / 1e9 for state in record.header.states]
    assert max(waits) == pytest.approx(SECONDS_A_WAIT, abs=2) and sum(waits) == pytest.approx(SECONDS_IN_ALL, abs=2)
    report = build_report(record)
    assert codes(report) == ["throttled"] and f"in {len(waits)} of {len(waits)} rounds" in report.warnings[0].message


@pytest.mark.parametrize(
    ("device", "expected"),
    [
        (ScriptedDevice(state=State(battery=0.25)), []),
        (ScriptedDevice(state=State(battery=0)), ["low-battery"]),
        (ScriptedDevice(facts=Device(name="phone", emulator=True)), ["emulator"]),
        (ScriptedDevice(facts=Device(name="phone", context="app")), ["not-interleaved"]),
    ],
)
def test_warnings(device, expected):
    assert codes(report_of({"a": MS, "b": MS}, device=device)) == expected


def test_a_device_lost_between_rounds_keeps_the_finished_ones():
    class Lost(ScriptedDevice):
        def watch(self):
            if len(self.channels) == 2 + 3 * 2:  # The pilots, and three rounds.
                raise MeasureError("it is gone")
            return super().watch()

    cases = report_of({"a": MS, "b": 2 * MS}, device=Lost()).cases
    assert [(c.error, c.launches, c.metrics["latency"].value) for c in cases] == [
        ("it is gone", 3, latency) for latency in (MS, 2 * MS)
    ]


def test_a_platform_without_a_runner_is_refused(fairlap, zoo, monkeypatch):
    device = ScriptedDevice(platform=Platform("toaster", "toaster:1"))
    monkeypatch.setitem(devices.KINDS, "toaster", devices.DeviceKind("toaster", lambda address: nullcontext(device)))
    outcome = fairlap("run", shutil.copy(zoo / "mlp.pte", "mlp.pte"), "--device", "toaster:1")
    assert outcome.exit_code == 2 and "no runner for .pte models there" in outcome.stderr


def test_the_list_is_a_result_like_the_others(monkeypatch):
    device = ScriptedDevice(facts=Device(name="toaster:1", model="T2"), state=State(battery=0.1))
    monkeypatch.setitem(devices.KINDS, "toaster", devices.DeviceKind("toaster", lambda address: nullcontext(device)))
    result = list_devices("toaster:1")
    assert result.to_dataframe().to_dict("records") == [
        {"name": "toaster:1", "model": "T2", "battery": 0.1, "fit": False}
    ]
    assert "not fit to measure" in str(result) and '"low-battery"' in result.to_json()


def test_an_attached_device_that_fails_is_listed_with_the_reason(fairlap, monkeypatch):
    def connect(address):
        raise InputError("It is [locked].")

    kinds = {"local": devices.KINDS["local"], "toaster": devices.DeviceKind("toaster", connect, lambda: ["toaster:1"])}
    monkeypatch.setattr(devices, "KINDS", kinds)
    monkeypatch.setattr("fairlap.inspecting.devices._WATCH_SECONDS", 0.02)
    outcome = fairlap("devices")
    assert outcome.exit_code == 0 and outcome.stdout.startswith("local") and "It is [locked]." in outcome.stdout
    assert fairlap("devices", "--device", "toaster:1").exit_code == 2
    assert "Give one of: local, toaster" in fairlap("devices", "--device", "pi").stderr
