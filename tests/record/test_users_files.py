"""Every file that a command writes replaces only one that fairlap wrote."""

import errno
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import fairlap as api
from fairlap.record.files import without_home

QUICK = ("--time", "0.01", "--threads", "1")
RUN, PROFILE = ("run", "m.pte", *QUICK), ("profile", "m.pte", *QUICK)
MINE = {"0": np.ones((1, 16), np.float32)}
BENCHMARKS = [{"name": "parse (large) speed", "unit": "ms", "value": 3, "extra": ""}]


def text(content):
    return lambda path: path.write_text(content)


@pytest.fixture(autouse=True)
def model(fairlap, zoo):
    shutil.copy(zoo / "mlp.pte", "m.pte")


@pytest.mark.parametrize(
    ("command", "name", "make"),
    [
        ((*PROFILE, "--csv"), "labels.csv", text("case,index\r\n1,2\r\n")),
        ((*PROFILE, "--trace"), "trace.json", text('{"traceEvents":[{"ph":"M","name":"process_name"}]}')),
        ((*RUN, "--html"), "index.html", text("<!doctype html>")),
        ((*RUN, "--save"), "notes.fairlap", text("notes")),
        ((*RUN, "--save-outputs"), "y.safetensors", lambda path: save_file(MINE, path)),
        ((*RUN, "--save-outputs"), "y.npz", lambda path: np.savez(path, **MINE)),
        ((*RUN, "--save-outputs"), "y.npy", lambda path: np.save(path, MINE["0"])),
        (("history", "--benchmark-json"), "package.json", text('{"name": "app"}')),
        (("history", "--benchmark-json"), "others.json", text(json.dumps(BENCHMARKS))),
        (("suite", "s.toml", "--junit"), "tests.xml", text('<?xml version="1.0" encoding="utf-8"?>\n<testsuites/>')),
    ],
)
def test_only_what_fairlap_wrote_is_replaced(fairlap, command, name, make):
    Path("s.toml").write_text('models = "m.pte"\ntime = 0.01\nthreads = 1')
    if command[0] == "history":
        fairlap(*RUN)
    make(path := Path(name))
    before, refused = path.read_bytes(), fairlap(*command, name)
    assert refused.exit_code == 2 and f"{name} exists" in refused.stderr and path.read_bytes() == before
    assert "Trying" not in refused.stderr and " done" not in refused.stderr
    path.write_bytes(b"")  # As mktemp leaves it.
    assert fairlap(*command, name).exit_code == 0 and path.stat().st_size
    first = path.stat().st_ino
    assert fairlap(*command, name).exit_code == 0 and path.stat().st_ino != first


def test_marked_outputs_are_ordinary_files(fairlap):
    for name in ("y.npy", "y.npz", "y.safetensors"):
        fairlap(*RUN, "--save-outputs", name)
    right = load_file("y.safetensors")["0"]
    for found in (np.load("y.npy"), np.load("y.npy", mmap_mode="r"), np.load("y.npz")["0"]):
        np.testing.assert_array_equal(found, right, strict=True)


def test_saved_outputs_never_become_inputs(fairlap):
    Path("samples").mkdir()
    Path("link").symlink_to("samples")
    np.save("samples/a.npy", MINE["0"])
    for name in ("samples/y.npy", "link/y.npy"):
        assert "one of the samples" in fairlap(*RUN, "--input", "samples/", "--save-outputs", name).stderr
    assert fairlap(*RUN, "--save-outputs", "m.inputs.safetensors").exit_code == 2
    assert [path.name for path in Path("samples").iterdir()] == ["a.npy"]


def test_two_outputs_of_one_name_are_refused_at_once(fairlap):
    outcome = fairlap(*PROFILE, "--csv", "out", "--html", "./out")
    assert outcome.exit_code == 2 and "Trying" not in outcome.stderr and not Path("out").exists()


@pytest.mark.parametrize(("option", "name"), [("save", "r"), ("csv", "t.csv"), ("trace", "t.json")])
def test_a_file_that_appears_during_the_measurement_is_kept(option, name):
    result = api.profile("m.pte", time=0.01, progress=lambda *_: Path(name).write_text("mine"), **{option: name})
    assert Path(name).read_text() == "mine" and result.exit_code == 2 and result.cases[0].operators


@pytest.mark.parametrize("lost", ["r", "t.csv", "t.json", "p.html"])
def test_a_file_that_finds_no_room_costs_no_other(fairlap, monkeypatch, lost):
    def replace(self, target, real=Path.replace):
        if target.name == lost:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(self, target)

    monkeypatch.setattr(Path, "replace", replace)
    outcome = fairlap(*PROFILE, "--save", "r", "--csv", "t.csv", "--trace", "t.json", "--html", "p.html", "--json")
    assert outcome.exit_code == 2 and outcome.case["operators"] and "No space" in outcome.stdout + outcome.stderr
    assert {path.name for path in Path().iterdir()} == {"m.pte", "r", "t.csv", "t.json", "p.html"} - {lost}
    assert ("file-not-written" in outcome.warnings) == lost.startswith("t.")


@pytest.mark.parametrize("command", [RUN, ("suite", "s.toml")])
def test_the_records_folder_ignores_itself(fairlap, command):
    Path("s.toml").write_text('models = "m.pte"\ntime = 0.01')
    subprocess.run(["git", "init", "-q"], check=True)
    assert fairlap(*command).exit_code == 0 and list(Path(".fairlap").rglob("*.fairlap"))
    assert subprocess.check_output(["git", "status", "--porcelain"], text=True) == "?? m.pte\n?? s.toml\n"
    Path(".fairlap/.gitignore").unlink()
    fairlap(*command)
    assert not Path(".fairlap/.gitignore").exists()


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("/users/me/a/users/me/b", "~/a/users/me/b"),
        ("/backup/users/me/m.pte", None),
        ("/users/meg/m.pte", None),
        ("/users/me", "~"),
        ("can't open '/users/me/a' or /users/me/b", "can't open '~/a' or ~/b"),
        ("c++ -I/users/me/include x=/users/me/y", "c++ -I~/include x=~/y"),
    ],
)
def test_only_the_start_of_a_path_is_the_home_folder(monkeypatch, given, shown):
    monkeypatch.setenv("HOME", "/users/me")
    assert without_home(given) == (shown or given)
