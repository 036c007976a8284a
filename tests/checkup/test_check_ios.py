"""The check against scripted Xcode programs, with the app's real core behind them."""

# ruff: noqa: F811
import sys

from checks import check, results, stopped_at  # noqa: F401
from conftest import TESTS

sys.path.append(str(TESTS / "runners" / "apple"))
from test_ios import TEAM, UDID, core, listed, phone, pytestmark  # noqa: F401

PRIVATE = UDID, TEAM, "private name"


def test_every_step(phone, check):
    report = check("--device", "ios", private=PRIVATE)
    assert results(report) == ["pass"] * 5 + ["undecided"], report["steps"]  # One round has no interval.
    assert report["device"]["cpus"] == 6 and "battery 80%" in report["steps"][4]["message"]


def test_a_phone_that_is_not_ready(phone, check):
    phone.script(devices=[listed(mode="disabled")])
    assert "Developer Mode off" in stopped_at(check("--device", "ios", private=PRIVATE), "connect", 3)
