"""The whole command on the real runtimes, with a network of which int8 ruins one layer."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import msgspec
import numpy as np
import planted
import psutil
import pytest
from conftest import strict_json

from fairlap.tuning.document import TuneResult

pytestmark = pytest.mark.export
SOURCE = f"""
import sys
sys.path.append({str(Path(__file__).parent)!r})
import planted
def build():
    return planted.network(ruined=3, width=64)
"""
ARGUMENTS = ["tune", "model.py:build", "--data", "samples.npz", "-o", "ship", "--to", "executorch", "--threads", "1"]
# A test asserts nothing about speed, and a file's size is exact.
ARGUMENTS += ["--minimize", "size", "--max-drop", "2%"]


def interrupt_at(words):
    with subprocess.Popen([sys.executable, "-m", "fairlap", *ARGUMENTS], stderr=subprocess.PIPE, text=True) as process:
        assert any(words in line for line in process.stderr)
        children = psutil.Process(process.pid).children(recursive=True)
        os.kill(process.pid, signal.SIGINT)
        assert process.wait(30) == 130 and "Traceback" not in process.stderr.read()
    assert not psutil.wait_procs(children, 5)[1]


def test_the_ruined_layer_stays_in_float_and_the_command_rebuilds_the_winner(fairlap):
    Path("model.py").write_text(SOURCE)
    pictures, labels = planted.samples(200)
    np.savez("samples.npz", x=pictures, label=labels)
    interrupt_at("Exporting executorch")
    assert not Path("ship").exists()

    Path("ship").mkdir()
    Path("ship/build.pte").write_text("mine")
    outcome = fairlap(*ARGUMENTS, "--json", "--html", "page.html")
    assert outcome.exit_code == 0 and "Scoring the float model" not in outcome.stderr
    report = outcome.json
    winner = report["winner"]
    assert winner["variant"]["keep_float"] == ["layers.3"] and winner["threads"] == 1
    assert winner["kept_in_float"][0]["noise_avoided"] > 0.9
    assert report["samples"] == {"calibration": 64, "search": 100, "confirmation": 100}
    cases = {case["label"]: case for case in report["cases"]}
    assert cases[winner["label"]]["metrics"]["file_size"]["value"] == Path(winner["path"]).stat().st_size
    assert cases[winner["label"]]["metrics"]["accuracy"]["value"] > 0.95
    assert Path("ship/build.pte").read_text() == "mine"
    assert all(each["reason"] for each in report["candidates"])
    assert "layers.3" in Path("page.html").read_text()
    assert strict_json(fairlap("report", report["records"][0], "--json").stdout)["cases"] == report["cases"]

    text = str(msgspec.json.decode(outcome.stdout, type=TuneResult))
    assert f"Ship {winner['path']}" in text

    shipped = Path(winner["path"]).read_bytes()
    Path(winner["path"]).unlink()
    assert fairlap(*shlex.split(winner["command"])[1:]).exit_code == 0
    assert Path(winner["path"]).read_bytes() == shipped
