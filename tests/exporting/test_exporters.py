"""Exporting processes that stay for another job."""

import os
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from conformance import gone
from msgspec.structs import replace

from fairlap.errors import InputError, MeasureError
from fairlap.exporting.command import job_for
from fairlap.exporting.exporter import Exporters

pytestmark = pytest.mark.export
SOURCE = """
import os, pathlib, subprocess, time, torch

with open("pids", "a") as pids:
    print(os.getpgid(0), os.getpid(), file=pids)

def crashes():
    print("last words", flush=True)
    os.abort()

def litters():
    torch.litter = subprocess.Popen(["sleep", "120"])
    raise ValueError(torch.litter.pid)

def sound():
    assert not hasattr(torch, "litter")
    return torch.nn.Linear(512, 512), torch.ones(512, 512).sqrt()

def hangs():
    pathlib.Path("hanging").touch()
    time.sleep(120)
"""
HOST = """
import os, pathlib, signal
from fairlap.exporting.command import job_for
from fairlap.exporting.exporter import Exporters

job, exporters = job_for("source.py:sound"), Exporters(pathlib.Path("cache"))
job.task, job.folder = "survey", "made"
exporters.run(job, print, print)
os.kill(os.getpid(), signal.SIGKILL)
"""


def test_jobs_share_their_imports_and_nothing_else(tmp_path, monkeypatch):
    def run(function):
        job = replace(job_for(f"source.py:{function}"), task="survey", folder=str(tmp_path / "made"))
        return exporters.run(job, progress, print)

    def progress(doing, done):
        if Path("hanging").exists():
            raise KeyboardInterrupt

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)  # A copy must be able to start its own threads.
    Path("source.py").write_text(SOURCE)
    Path("made").mkdir()
    with closing(Exporters(tmp_path)) as exporters:
        with pytest.raises(MeasureError, match=r"(?s)SIGABRT at the step 'Loading the model'.*\nlast words"):
            run("crashes")
        with pytest.raises(InputError, match="ValueError") as littered:
            run("litters")
        assert gone(int(str(littered.value).split("ValueError: ")[1].split()[0]))
        assert run("sound").name == "sound"
        with pytest.raises(KeyboardInterrupt):
            run("hangs")
        leaders, workers = zip(*(map(int, line.split()) for line in Path("pids").read_text().splitlines()), strict=True)
        assert all(map(gone, {*leaders, *workers})) and os.getpgid(0) not in leaders
    assert (len(set(leaders)), len(set(workers))) == (1 if sys.platform == "linux" else 4, 4)


def test_a_host_that_is_killed_between_jobs_leaves_no_conversions(tmp_path):
    (tmp_path / "source.py").write_text(SOURCE)
    (tmp_path / "cache").mkdir()
    (tmp_path / "made").mkdir()
    host = subprocess.run([sys.executable, "-c", HOST], cwd=tmp_path, env=os.environ | {"TMPDIR": str(tmp_path)})
    assert host.returncode == -signal.SIGKILL and gone(int((tmp_path / "pids").read_text().split()[0]))
    assert sys.platform != "linux" or not list((tmp_path / "cache").iterdir())  # Elsewhere, no process waits.
