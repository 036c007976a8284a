"""What fairlap makes of an Arm core as a device. An emulated one must never pass for a real one."""

import cores
import pytest
from devices.moments import shorten

from fairlap.checkup.known_models import FLOAT

pytestmark = pytest.mark.arm
QUICK = ("--threads", 1, "--time", 0.001, "--json")


@pytest.mark.parametrize("core", cores.CORES)
def test_the_check_finds_the_known_outputs(fairlap, core, monkeypatch):
    monkeypatch.setattr("fairlap.checkup.steps.WATCH_SECONDS", 0.02)
    on = cores.use(core, monkeypatch)
    outcome = fairlap("devices", "--check", *on, "--time", 0.001, "--json")
    results = {each["step"]: each["result"] for each in outcome.json["steps"]}
    assert results["outputs"] == ("pass" if cores.multiplies_rightly(core) else "fail")
    assert (results["compare"] == "undecided") == ("smallest_change" not in outcome.json) == cores.EMULATED


def test_only_an_emulated_runner_is_called_one(fairlap, monkeypatch):
    shorten(monkeypatch, rounds=2)
    on = cores.use(next(iter(cores.CORES)), monkeypatch)
    outcome = fairlap("compare", FLOAT.path, FLOAT.path, *on, "--gate", "900%", *QUICK)
    assert ("emulator" in outcome.warnings) == outcome.json["devices"][0].get("emulator", False) == cores.EMULATED
    checks = {each["check"]: each for each in outcome.json["gate"]}
    assert ("emulator" in checks["latency"]["reason"]) == cores.EMULATED and checks["outputs"]["result"] == "pass"
    monkeypatch.delenv("CXX", raising=False)
    assert "emulator" not in fairlap("run", FLOAT.path, *QUICK).warnings
