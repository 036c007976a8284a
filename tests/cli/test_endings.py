"""How a command ends when it is refused, interrupted, kept waiting or cut off from its reader."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import TESTS

import fairlap as api
from fairlap.devices.local import Local
from fairlap.platforms import call_here

FAIRLAP = [sys.executable, "-m", "fairlap"]
QUICK = ("--time", "0.01", "--threads", "1")
RELEASED = TESTS / "records" / "format-1"


@pytest.fixture(autouse=True)
def model(fairlap, zoo):
    shutil.copy(zoo / "mlp.pte", "m.pte")


class Panic(BaseException):
    """As a library in Rust raises."""


@pytest.mark.parametrize("error", [MemoryError(), KeyError("\x1b[2J"), EOFError(), RecursionError(), Panic("\x1b")])
@pytest.mark.parametrize("place", ["fairlap.comparing.command.compare", "fairlap.benchmark.result.Result.to_json"])
def test_an_unexpected_error_is_no_verdict(fairlap, monkeypatch, error, place):
    def fail(*arguments, **options):
        raise error

    monkeypatch.setattr(place, fail)
    arguments = "compare", RELEASED / "compare.fairlap", "--gate", "5%", "--json"
    outcome = fairlap(*arguments)
    assert outcome.exit_code == 3 and outcome.stderr.startswith("Error: fairlap ") and "\x1b" not in outcome.stderr
    assert "Traceback" not in outcome.stderr
    monkeypatch.setenv("FAIRLAP_DEBUG", "1")
    assert "Traceback" in fairlap(*arguments).stderr


INTERRUPTED_IMPORT = """
import signal, sys
class Interrupting:
    def find_spec(self, name, *others):
        if name == sys.argv[2]:
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                pass
            raise ImportError("as an extension module says it")
sys.meta_path.insert(0, Interrupting())
from fairlap.cli.main import main
main()
"""


@pytest.mark.parametrize("module", ["click", "numpy"])
def test_ctrl_c_during_an_import_is_an_interruption(module):
    done = subprocess.run([sys.executable, "-c", INTERRUPTED_IMPORT, "run", module], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "Error: Interrupted.\n")


def test_ctrl_c_in_a_finalizer_is_not_lost():
    program = """
import signal, time, fairlap.benchmark.command
class Finalized:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)
fairlap.benchmark.command.run = lambda *models, **options: [Finalized() and None, time.sleep(20)]
from fairlap.cli.main import main
main()
"""
    done = subprocess.run([sys.executable, "-c", program, "run", "m"], capture_output=True, text=True, timeout=15)
    assert (done.returncode, done.stderr) == (130, "Error: Interrupted.\n")


def test_ctrl_c_as_a_child_ends_is_an_interruption(monkeypatch):
    def communicate(process):
        process.wait()
        raise KeyboardInterrupt

    monkeypatch.setattr(subprocess.Popen, "communicate", communicate)
    with pytest.raises(KeyboardInterrupt):
        call_here(["true"])


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


def test_a_closed_pipe_costs_no_file_and_hides_no_failed_gate(closed_pipe, zoo):
    shutil.copy(zoo / "mlp_retrained.pte", "wrong.pte")
    Path("s.toml").write_text('models = "wrong.pte"\nbaseline = "m.pte"\ngate = "5%"\ntime = 0.01')
    for code, arguments in (
        (141, ["profile", "m.pte", *QUICK, "--csv", "t.csv", "--html", "p.html", "--save", "r"]),
        (1, ["suite", "s.toml", "--junit", "j.xml", "--json"]),
        (141, ["--help"]),
    ):
        assert subprocess.run([*FAIRLAP, *arguments], stdout=closed_pipe, stderr=closed_pipe).returncode == code
    assert all(Path(name).stat().st_size for name in ("t.csv", "p.html", "r", "j.xml"))


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_report_that_finds_no_room_costs_no_page():
    with Path("/dev/full").open("w") as full:
        command = [*FAIRLAP, "report", RELEASED / "compare.fairlap", "--html", "p.html"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2 and "No space left" in done.stderr and Path("p.html").exists()


def test_a_timeout_ends_the_wait_for_a_named_holder(fairlap):
    with Local().exclusive(pytest.fail):
        for command in (("run", "m.pte"), ("devices", "--device", "local", "--clean")):
            outcome = fairlap(*command, "--timeout", "0.1")
            assert outcome.exit_code == 3 and outcome.stderr.count(f"process {os.getpid()} (fairlap)") == 2
    assert fairlap("run", "m.pte", *QUICK, "--timeout", "30").exit_code == 0  # Giving up leaves no claim behind.


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists its locks")
def test_a_holder_that_is_not_fairlap_is_named_too(fairlap):
    Path(os.environ["FAIRLAP_LOCK"], "fairlap-held-by-1@killed").mkdir()
    lock = os.open(os.environ["FAIRLAP_LOCK"], os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    outcome = fairlap("run", "m.pte", "--timeout", "0.1")
    os.close(lock)
    assert f"held by process {os.getpid()} (" in outcome.stderr


@pytest.mark.parametrize(
    ("arguments", "option"),
    [
        (("run", "m.pte", "--json", "--markdown"), "--markdown"),
        (("devices", "--markdown", "--json"), "--markdown"),
        (("profile", "m.pte", "--by", "type", "--json"), "--by"),
        (("report", RELEASED / "compare.fairlap", "--by", "module"), "--by"),
        (("run", "m.pte", "--tolerance", "30"), "--tolerance"),
        (("profile", "m.pte", "--etdump", "x", "--seed", "0"), "--seed"),
        (("compare", "m.pte", "--threads", "1,2", "--layers"), "--layers"),
        (("compare", RELEASED / "compare.fairlap", "--time", "5"), "--time"),
        (("llm", "m.pte", "--margin", "2%"), "--margin"),
        (("devices", "--timeout", "1"), "--timeout"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(fairlap, arguments, option):
    outcome = fairlap(*arguments)
    assert outcome.exit_code == 2 and option in outcome.stderr and not outcome.stdout


@pytest.mark.parametrize("unused", [{"inputs": "ones"}, {"expect": "ones"}, {"method": "m"}, {"keep_state": True}])
def test_text_generation_refuses_the_options_for_tensors(unused):
    with pytest.raises(api.InputError, match="no use for"):
        api.llm("m.pte", **unused)


def test_a_gate_is_a_percentage_or_a_share_in_every_verb(fairlap):
    record = RELEASED / "compare.fairlap"
    assert api.compare(record, gate="5%", margin=" 2 %") == api.compare(record, gate=0.05, margin=0.02)
    assert fairlap("compare", record, "--gate", "500%", "--json").json["gate"][0]["allowed"] == 5
    Path("s.toml").write_text('models = "m.pte"\nbaseline = "m.pte"')
    assert api.plan_suite("s.toml", gate="5%").cases
    for verb, given in ((api.compare, record), (api.llm, "m.pte"), (api.suite, "s.toml"), (api.plan_suite, "s.toml")):
        with pytest.raises(api.InputError, match='such as "5%"'):
            verb(given, gate=5.0)
