"""Each step of the check, and its failure, through a real sshd."""

# ruff: noqa: F811
import shutil
import sys
from contextlib import closing
from pathlib import Path

import pytest
from checks import check, results, spoil_weights, stopped_at, without_comparing  # noqa: F401
from conftest import TESTS
from devices.moments import in_round, shorten

from fairlap.devices import open_device

sys.path.append(str(TESTS / "devices"))
from test_ssh import board, pytestmark, replace_program, runners, scripted, server  # noqa: F401


@pytest.fixture
def on_board(board, check, tmp_path):
    """The board has a host name and a user of its own."""
    replace_program(board, tmp_path, "uname", f'[ "$1" = -n ] && echo heron7 || exec {shutil.which("uname")} "$@"')
    replace_program(board, tmp_path, "id", "echo ops")
    private = "bench-pi", "heron7", "ops", "a board", board.folder
    return lambda *options: check("--device", "ssh:bench-pi", *options, private=private)


def test_every_step(on_board, monkeypatch):
    shorten(monkeypatch, rounds=2)
    report = on_board()
    assert results(report)[:5] == ["pass"] * 5 and report["device"]["name"] == "ssh:bench-pi"
    assert [len(side) for side in report["launch_latencies"]] == [2, 2]


@pytest.mark.parametrize(
    ("setting", "phrase", "code"),
    [({"User": "nobody-here"}, "refused the login", 2), ({"HostKeyAlias": "nobody-here"}, "host key", 2)],
)
def test_connect(board, on_board, setting, phrase, code):
    board.configure(**setting)
    assert phrase in stopped_at(on_board(), "connect", code)
    written = Path("fairlap-check.json").read_text()
    assert phrase in written and "nobody-here" not in written


def test_stage(board, on_board, tmp_path):
    shutil.rmtree(board.cache / "files", ignore_errors=True)
    replace_program(board, tmp_path, "df", 'echo "a disk 1 99% /"')
    assert "doesn't fit" in stopped_at(on_board(), "stage", 3)


def test_launch(board, on_board, tmp_path):
    log = 'echo "ops on heron7 ($SSH_CONNECTION) in $HOME/src: internal compiler error" >&2; exit 1'
    replace_program(board, tmp_path, "broken++", f'[ "$1" != --version ] || exec echo broken; {log}')
    board.profile.write_text(f"{board.profile.read_text()}export CXX=broken++\n")
    assert "ops on heron7" in stopped_at(on_board(), "launch", 3)
    assert "internal compiler error" in Path("fairlap-check.json").read_text()
    assert "does not exist" in stopped_at(on_board("--runtime", board.home / "nowhere"), "launch", 2)


def test_outputs_and_sensors_fail_without_stopping_the_rest(board, on_board, tmp_path, monkeypatch):
    without_comparing(monkeypatch)
    zone = "/sys/class/thermal/thermal_zone0/temp"
    replace_program(
        board, tmp_path, "grep", f'case $* in *{zone}*) echo {zone}:4500000;; esac; exec {shutil.which("grep")} "$@"'
    )
    report = on_board()
    assert results(report) == ["pass"] * 4 + ["fail", "pass"] and "4500 °C" in report["steps"][4]["message"]
    spoiled = spoil_weights(board.cache / "files")
    report = on_board()
    spoiled.unlink()
    assert results(report)[3] == "fail" and report["exit_code"] == 1
    assert report["sqnr_db"]["float32"] < 80 and report["sqnr_db"]["int8"] > 30


@pytest.mark.parametrize("name", ["ssh:pi", "local"])
def test_an_emulator_behind_a_wrapper_is_seen_for_one_turn(board, tmp_path, name):
    """A shell under QEMU's name stands in for it."""
    emulator = shutil.copy("/bin/sh", tmp_path / "qemu-aarch64")
    seen = []
    with open_device(name) as device:
        for shell in (emulator, "sh"):
            runner = scripted(f"""{shell} -c 'echo "{{\\"protocol\\""; read _'; true""")
            with device.exclusive(lambda: None), closing(device.start(runner, None)) as channel:
                channel.receive(30)
                seen.append(device.describe().emulator)
    assert seen == [True, None]


def test_compare(board, on_board, monkeypatch):
    in_round(monkeypatch, 1, lambda: [runner.kill() for runner in runners(board)])
    assert "was killed" in stopped_at(on_board(), "compare", 3)
