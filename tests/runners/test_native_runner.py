"""The native runner: its protocol, its build, and what happens when it or its host dies."""

import os
import random
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from conformance import Conformance, Specimen, gone, play, prepare
from conftest import cached
from safetensors.numpy import load_file

from fairlap.devices.local import Local
from fairlap.measure.inputs.feed import choose_source, write_feed
from fairlap.runtimes import choose_method, executorch
from fairlap.runtimes.executorch.build import build_runner, compile_command
from fairlap.runtimes.executorch.install import find_install
from fairlap.runtimes.target import Target

QUICK = ("--time", "0.05", "--threads", "1", "--json")
FAIRLAP = [sys.executable, "-m", "fairlap"]


@pytest.fixture
def specimen(zoo):
    return Specimen(zoo / "cnn.pte", *(load_file(zoo / f"cnn.{side}.safetensors")["0"] for side in ("in", "out")))


@pytest.fixture(scope="session")
def kernel():
    source = Path(__file__).with_name("kernel.cpp")
    command = [*compile_command(find_install(None), [source]), "-Werror", "-shared", "-fPIC", "-o"]
    key = command, source.read_bytes()
    return cached("kernel", key, lambda folder: subprocess.run([*command, folder / "k.so"], check=True)) / "k.so"


@pytest.fixture(scope="session")
def newer_executorch():
    """Only its headers and libraries are used, so it needs none of its dependencies."""
    command = [sys.executable, "-m", "uv", "pip", "install", "--no-deps", "executorch==1.6.0", "--target"]
    return cached("executorch", command[4:], lambda folder: subprocess.run([*command, folder], check=True))


class TestProtocol(Conformance):
    pass


def test_a_users_kernel_runs_and_its_printing_is_harmless(fairlap, zoo, kernel, monkeypatch):
    monkeypatch.setenv("TWICE", "chatter")
    files = "--input", zoo / "custom.in.safetensors", "--expect", zoo / "custom.out.safetensors"
    case = fairlap("run", zoo / "custom.pte", "--library", kernel, *files, *QUICK).case
    assert case["outputs"][0]["identical"] and case["files"][1]["role"] == "library"


def test_a_library_that_does_not_load(fairlap, zoo):
    outcome = fairlap("run", zoo / "mlp.pte", "--library", zoo / "cnn.pte", *QUICK)
    assert outcome.exit_code == 2 and "a library didn't load" in outcome.stderr


@pytest.mark.parametrize(
    ("mode", "phrases"),
    [("abort", ["SIGABRT", "its log"]), ("last words", ["SIGABRT", "\ufffd chatter"]), ("hang", ["no answer"])],
)
def test_a_crash_or_a_hang_keeps_the_other_results(fairlap, zoo, kernel, monkeypatch, mode, phrases):
    monkeypatch.setenv("TWICE", mode)
    outcome = fairlap("run", zoo / "custom.pte", zoo / "mlp.pte", "--library", kernel, "--timeout", "2", *QUICK)
    failed, kept = outcome.json["cases"]
    assert (outcome.exit_code, failed["status"], kept["status"]) == (3, "failed", "ok")
    assert all(phrase in outcome.stderr for phrase in [*phrases, "while running the first inference"])
    assert fairlap("report", ".fairlap", "--json").json["cases"] == [failed, kept]
    assert not psutil.Process().children()


def test_corrupt_models_never_give_a_traceback(fairlap, zoo):
    model, chance, codes = (zoo / "text.pte").read_bytes(), random.Random(0), set()
    for _ in range(40):
        data = bytearray(model)
        data[chance.randrange(2500)] ^= chance.randrange(1, 256)
        Path("corrupt.pte").write_bytes(data)
        codes.add(fairlap("run", "corrupt.pte", *QUICK, "--timeout", "3").exit_code)
    assert 2 in codes and codes <= {0, 2, 3}


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_ending_the_host_leaves_nothing(zoo, tmp_path, number, code):
    command = [*FAIRLAP, "compare", zoo / "cnn.pte", zoo / "cnn.pte", "--threads", "2", "--time", "600"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}

    with subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True) as host:
        assert any(line.startswith("Round 1") for line in host.stderr)
        while len(runners := psutil.Process(host.pid).children()) < 2:
            time.sleep(0.01)
        host.send_signal(number)
        assert "Traceback" not in host.stderr.read()
    assert host.returncode == code and all(gone(runner.pid) for runner in runners)
    assert number == signal.SIGKILL or not list(tmp_path.iterdir())


def test_two_commands_take_turns(zoo, tmp_path):
    command = [*FAIRLAP, "run", zoo / "mlp.pte", *QUICK]
    with Local().exclusive(lambda: None):
        second = subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        assert second.stderr.readline().startswith("Waiting for another fairlap")
        time.sleep(0.3)
        assert second.poll() is None and not psutil.Process(second.pid).children()
    second.communicate()
    assert second.returncode == 0


def test_two_first_uses_at_once(zoo, tmp_path):
    """The compiler writes half of a real runner, and the rest only once the other command has got as far."""
    built = shlex.quote(build_runner(find_install(None))[0])
    compiler = tmp_path / "c++"
    compiler.write_text(f"""#!/bin/sh
[ "$1" = --version ] && exec echo slow
for output; do :; done
head -c 1000 {built} > "$output" && touch begun.$$
for try in $(seq 3000); do [ "$(ls begun.* | wc -l)" = 2 ] && break; sleep 0.02; done
tail -c +1001 {built} >> "$output" && chmod +x "$output"
""")
    compiler.chmod(0o755)
    environment = os.environ | {"FAIRLAP_CACHE": str(tmp_path / "cache"), "CXX": str(compiler)}
    both = [
        subprocess.Popen(
            [*FAIRLAP, "run", zoo / "mlp.pte", *QUICK],
            cwd=tmp_path,
            env=environment | {"FAIRLAP_LOCK": str(tmp_path / f"lock{index}")},
        )
        for index in range(2)
    ]
    assert [process.wait() for process in both] == [0, 0] and len(list(tmp_path.glob("begun.*"))) == 2
    assert len(list((tmp_path / "cache").glob("runner-*"))) == 1 and len(list(tmp_path.glob(".fairlap/*.fairlap"))) == 2


def test_without_a_compiler_it_says_what_to_install(fairlap, zoo, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CXX", raising=False)
    outcome = fairlap("run", zoo / "mlp.pte")
    assert outcome.exit_code == 3 and "apt install g++" in outcome.stderr


def test_two_runtimes_compare_one_model(fairlap, zoo, newer_executorch, monkeypatch):
    """Each gets its own runner, and its own libraries whatever the environment says."""
    monkeypatch.setenv("LD_LIBRARY_PATH", str(newer_executorch / "executorch" / "lib"))
    runtimes = "--runtime", sys.prefix, "--runtime", newer_executorch
    base, new = fairlap("compare", zoo / "text.pte", *runtimes, *QUICK).json["cases"]
    assert (base["label"], new["label"]) == ("text.pte on 1.5.1", "text.pte on 1.6.0")
    assert base["runtime"]["build"] != new["runtime"]["build"] and new["outputs"][0]["result"] == "pass"
    assert build_runner(find_install(None)) != build_runner(find_install(newer_executorch))


@pytest.mark.parametrize("name", ["cache", "channels_last", "dtypes", "dynamic", "in_place", "scalars", "total"])
def test_the_newer_runtime_matches_pytorch(fairlap, zoo, newer_executorch, name):
    files = "--input", zoo / f"{name}.in.safetensors", "--expect", zoo / f"{name}.out.safetensors"
    case = fairlap("run", zoo / f"{name}.pte", "--runtime", newer_executorch, *files, *QUICK).case
    assert {output["result"] for output in case["outputs"]} == {"pass"}


def test_a_runtime_that_is_not_one(fairlap, zoo, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    for path, phrase in (("bare", "pip install"), ("absent", "does not exist"), (".", "not a Python environment")):
        outcome = fairlap("run", zoo / "mlp.pte", "--runtime", path)
        assert outcome.exit_code == 2 and phrase in outcome.stderr


@pytest.mark.sanitizer
@pytest.mark.parametrize("name", ["cnn", "text", "dynamic", "total", "unplanned", "in_place", "scalars", "dtypes"])
def test_clean_under_address_sanitizer(zoo, tmp_path, monkeypatch, name):
    """And it compiles without a warning."""
    monkeypatch.setenv("CXXFLAGS", "-Werror -g -O1 -fsanitize=address,undefined -fno-sanitize=vptr")
    monkeypatch.setenv("UBSAN_OPTIONS", "halt_on_error=1")
    model = zoo / f"{name}.pte"
    method, runner = choose_method(model, executorch.SUPPORT.describe(model), None), prepare(Target(model))
    feed = write_feed(choose_source(model, method, [], [], 0), method, tmp_path)
    inputs = [("input", fields | dict(runner.inputs.get(fields["index"], {}))) for fields in feed.samples[0]]
    work = [*inputs, ("run", {"count": 3}), ("outputs", {"prefix": tmp_path / "out"})]
    trace = ("trace", {"count": 2, "file": tmp_path / "trace"})
    opening = [("setup", {"threads": 2}), ("load", {**runner.load, "trace": True})]
    answers = play(runner, [*opening, *work, *work, trace, trace, ("memory", {}), ("quit", {})])
    assert not [answer for answer in answers if "error" in answer] and answers[-1] == {"done": True}
