"""Exports with ExecuTorch 1.6, which `pip install '.[export]'` brings. The other tests export with 1.5.1."""

import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from conftest import TESTS, cached

pytest.importorskip("torch")
pytestmark = pytest.mark.export
SOURCES = Path(__file__).with_name("sources.py")
PACKAGES = "executorch==1.6.0", "torch==2.15.0", "torchvision==0.29.2"


def install(folder):
    """The folder goes ahead of this environment on the path, so it needs only the packages that differ."""
    pip = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--target", folder]
    subprocess.run([*pip, "--no-deps", PACKAGES[0]], check=True)
    subprocess.run([*pip, *PACKAGES[1:], f"numpy=={version('numpy')}"], check=True)


def report_of(*arguments):
    def export(folder):
        path = os.pathsep.join([str(cached("exporter", PACKAGES, install)), *os.environ.get("PYTHONPATH", "").split()])
        command = [sys.executable, "-m", "fairlap", "export", *map(str, arguments), "-o", folder, "--json"]
        done = subprocess.run(
            command, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        (folder / "report.json").write_text(done.stdout)

    code = [path.read_bytes() for path in (SOURCES, *sorted(TESTS.parent.glob("src/fairlap/runners/export/*.py")))]
    return json.loads((cached("newer", (PACKAGES, arguments[1:], code), export) / "report.json").read_text())


def test_a_language_model_keeps_its_quality(tiny_checkpoint):
    report = report_of(tiny_checkpoint, "--tokens", "64")
    assert report["warnings"] == [] and 0 < report["quality"]["kl_divergence"] < 0.05


def test_int8_agrees_with_its_simulation():
    report = report_of(f"{SOURCES}:cnn", "--quantize", "int8", "--layers")
    assert 25 < report["layers"]["output_sqnr_db"][0] == pytest.approx(report["outputs"][0]["sqnr_db"], abs=1)
