"""What the tests of `devices --check` share."""

import getpass
import json
import platform
import re
from pathlib import Path

import pytest

from fairlap.checkup import steps
from fairlap.checkup.known_models import FLOAT

STEPS = ["connect", "stage", "launch", "outputs", "sensors", "compare"]


@pytest.fixture
def check(fairlap, monkeypatch):
    """Runs the check and returns its report, once it has seen that the bug report holds no `private` name."""
    monkeypatch.setattr(steps, "WATCH_SECONDS", 0.02)

    def call(*options, private=()):
        outcome = fairlap("devices", "--check", "--time", 0.001, "--json", *options)
        report, written = outcome.json, Path("fairlap-check.json").read_text()
        assert [each["step"] for each in report["steps"]] == STEPS and outcome.exit_code == report["exit_code"]
        assert [each["result"] for each in json.loads(written)["report"]["steps"]] == results(report)
        for name in (*private, getpass.getuser(), platform.node(), Path.home(), Path.cwd(), "127.0.0.1", "identity"):
            assert not re.search(rf"(?<!\w){re.escape(str(name))}(?!\w)", written, re.I), (name, written)
        return report

    return call


def results(report):
    return [each["result"] for each in report["steps"]]


def stopped_at(report, step, exit_code):
    """Returns the message of the step, after making sure that all before it passed and none after it ran."""
    place = STEPS.index(step)
    assert results(report) == ["pass"] * place + ["fail"] + ["skipped"] * (5 - place), report["steps"]
    assert report["exit_code"] == exit_code
    return report["steps"][place]["message"]


def without_comparing(monkeypatch):
    from fairlap.checkup.command import STEPS

    monkeypatch.setitem(STEPS, "compare", lambda _: ("pass", ""))


def spoil_weights(files):
    """Changes the device's copy of the float model, as bad storage would. Its last bytes are weights."""
    [copy] = [path for path in files.glob("*/*.pte") if path.read_bytes() == FLOAT.path.read_bytes()]
    data = copy.read_bytes()
    copy.chmod(0o700)
    copy.write_bytes(data[:-2000] + bytes(400) + data[-1600:])
    return copy
