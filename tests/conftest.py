import fcntl
import hashlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import hypothesis
import platformdirs
import pytest
from click.testing import CliRunner

from fairlap.catalog.index import CATALOG
from fairlap.cli.commands import cli
from fairlap.devices import machine

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
hypothesis.settings.load_profile("seeded")

# A shell's background jobs ignore Ctrl-C, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Tests import ONNX Runtime too, which would report to its maker.

TESTS = Path(__file__).parent
CACHE = platformdirs.user_cache_path("fairlap-tests")
EMITTED = set()  # Every key and warning code of every JSON report that a test has seen.


def cached(name, key, make):
    """A folder that `make(folder)` fills once for each key."""
    folder = CACHE / f"{name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:12]}"
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with folder.with_suffix(".lock").open("w") as lock, tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            fcntl.flock(lock, fcntl.LOCK_EX)  # Another run of the tests may be making it.
            if not folder.exists():
                Path(scratch, "made").mkdir()
                make(Path(scratch, "made"))
                Path(scratch, "made").rename(folder)
    return folder


def exported(script, *sources):
    """The folder that `python SCRIPT FOLDER` fills, made again only when the script or the sources change."""

    def make(folder):
        done = subprocess.run([sys.executable, script, folder], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr[-4000:]

    key = [path.read_bytes() for path in (script, *sources)], version("executorch")
    return cached(script.stem, key, make)


@pytest.fixture(scope="session")
def zoo():
    return exported(TESTS / "zoo.py")


@pytest.fixture(scope="session")
def made():
    """The folder in which tests/exporting/exports.py ran `fairlap export`."""
    pytest.importorskip("torch")
    here, package = TESTS / "exporting", TESTS.parent / "src" / "fairlap"
    folders = "runners/export", "exporting", "layers", "samples"
    code = sorted(path for folder in folders for path in package.glob(f"{folder}/*.py"))
    return exported(here / "exports.py", here / "sources.py", here / "checkpoints.py", *code)


@pytest.fixture(scope="session")
def tiny_llama(made):
    """One layer with random weights, 288 tokens and a context of 64. Its tokenizer is beside it."""
    return made / "out" / "tiny-llama-8da4w.pte"


@pytest.fixture(scope="session")
def tiny_checkpoint(made):
    """The Hugging Face folder that `tiny_llama` was exported from. Its context is 512."""
    return made / "tiny-llama"


@pytest.fixture(scope="session")
def tiny_gguf(tiny_checkpoint, tmp_path_factory):
    from language_models import write_gguf

    return write_gguf(tiny_checkpoint, tmp_path_factory.mktemp("gguf") / "tiny.gguf")


@pytest.fixture(scope="session")
def tiny_genai(tiny_checkpoint):
    from language_models import build_genai

    return build_genai(tiny_checkpoint, cached)


def strict_json(text):
    """Parses a report, and holds it to the catalog."""

    def note(fields):
        EMITTED.update(fields)
        names = [*fields.get("metrics", ()), *fields.get("statistics", ())]
        names += [warning["code"] for warning in [*fields.get("warnings", ()), *fields.get("findings", ())]]
        assert set(names) <= set(CATALOG), "emitted but not defined"
        EMITTED.update(names)
        return fields

    return json.loads(text, object_hook=note, parse_constant=lambda name: pytest.fail(f"{name} in JSON"))


@dataclass
class Outcome:
    exit_code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        assert self.stdout, self.stderr
        return strict_json(self.stdout)

    @property
    def case(self):
        return self.json["cases"][-1]

    @property
    def warnings(self):
        return [warning["code"] for warning in self.json["warnings"]]


@pytest.fixture
def fairlap(tmp_path, monkeypatch):
    """Runs the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        done = CliRunner().invoke(cli, [str(argument) for argument in arguments], catch_exceptions=False)
        return Outcome(done.exit_code, done.stdout, done.stderr)

    return call


@pytest.fixture(scope="session", autouse=True)
def no_waiting(tmp_path_factory):
    """Tests assert nothing about speed, so they needn't queue behind a real measurement, or find an idle CPU."""
    os.environ["FAIRLAP_LOCK"] = str(tmp_path_factory.mktemp("lock"))
    machine.IDLE_WATCH_SECONDS = 0


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    EMITTED.update(getattr(node, "workeroutput", {}).get("emitted", ()))


def pytest_sessionfinish(session, exitstatus):
    """Fails a run of all the tests in which something that the catalog defines was never emitted."""
    config = session.config
    if hasattr(config, "workeroutput"):
        config.workeroutput["emitted"] = sorted(EMITTED)
        return
    options = config.option
    narrowed = options.keyword or options.markexpr or options.deselect or options.lf or options.collectonly
    whole = config.args_source == pytest.Config.ArgsSource.TESTPATHS and not narrowed
    unseen = [name for name, entry in CATALOG.items() if entry.kind != "term" and name not in EMITTED]
    if whole and exitstatus == 0 and unseen:
        config.get_terminal_writer().line(f"\nDefined but never emitted: {', '.join(unseen)}", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"  # CI installs every tool, so a skip there hides a fault.
    return report
