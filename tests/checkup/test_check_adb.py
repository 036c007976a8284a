"""Each step of the check, and its failure, through real adb and adbd."""

# ruff: noqa: F811
import os
import sys
from pathlib import Path

import pytest
from checks import check, results, spoil_weights, stopped_at  # noqa: F401
from conftest import TESTS
from devices.moments import in_round

sys.path.append(str(TESTS / "runners" / "android"))
from phone import SERIAL, script, thermal
from test_adb import FOLDER, booted, phone, pytestmark  # noqa: F401


@pytest.fixture
def on_phone(phone, check):
    return lambda device="adb": check("--device", device, private=(SERIAL, "HERON0001", "R58M", phone.shared))


def test_connect(on_phone):
    assert f"no phone R58M. Plug it in, or choose another with --device: adb:{SERIAL}" in stopped_at(
        on_phone("adb:R58M"), "connect", 2
    )


def test_stage(phone, on_phone):
    phone.shell(f"rm -rf {FOLDER}")
    filler, disk = phone.path("/data/filler"), os.statvfs(phone.path("/data"))
    with filler.open("wb") as stream:
        os.posix_fallocate(stream.fileno(), 0, disk.f_bavail * disk.f_frsize - 500_000)
    report = on_phone()
    filler.unlink()
    assert "doesn't fit" in stopped_at(report, "stage", 3)


def test_launch(phone, on_phone):
    program = phone.system / "bin" / "app_process"
    working = program.read_text()
    script(program, "echo 'HERON0001: dlopen failed' >&2; exit 1")
    try:
        report = on_phone()
    finally:
        program.write_text(working)
    assert "HERON0001: dlopen failed" in stopped_at(report, "launch", 3)
    assert "dlopen failed" in Path("fairlap-check.json").read_text()


def test_every_step_and_then_the_last_three_failing(phone, on_phone, monkeypatch):
    """They share a test, because each launch is a JVM."""
    report = on_phone()
    assert results(report) == ["pass"] * 5 + ["undecided"], report["steps"]  # One round has no interval.
    assert "temperature 36 °C" in report["steps"][4]["message"] and report["runtime"]["runner"] == "java"

    spoiled = spoil_weights(phone.path(f"{FOLDER}/files"))
    phone.report(thermalservice=thermal(status=9))
    monkeypatch.setattr("fairlap.measure.heat.SECONDS_A_WAIT", 0)
    in_round(monkeypatch, 1, lambda: phone.adb("disconnect", SERIAL))
    report = on_phone()
    spoiled.unlink()
    assert results(report) == ["pass"] * 3 + ["fail"] * 3
    for step, phrase in zip(report["steps"][3:], ("float32 keeps", "thermal status 9", "was lost"), strict=True):
        assert phrase in step["message"]
