"""`python tests/exporting/exports.py FOLDER` runs the slow commands once, and keeps what each printed.

Most of a small export is importing and warming up. So each kind of source, and each way to fail, runs once in a
fresh exporting process, and the other variants share this one.
"""

import contextlib
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

from click.testing import CliRunner

from fairlap.cli.main import cli
from fairlap.runners.export.__main__ import export

SOURCES = Path(__file__).resolve().with_name("sources.py")


def keep(label, exit_code, stdout, stderr):
    files = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in Path("out").glob("cnn.*")}
    outcome = {"exit_code": exit_code, "stdout": stdout, "stderr": stderr, "files": files}
    Path(f"{label}.json").write_text(json.dumps(outcome))


def fresh(label, *arguments):
    command = [sys.executable, "-m", "fairlap", "export", *arguments, "-o", "out", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    keep(label, done.returncode, done.stdout, done.stderr)


def shared(label, *arguments):
    def export_here(job, progress, notify):
        with contextlib.redirect_stdout(None):
            return export(job, lambda event: None)

    with mock.patch("fairlap.exporting.command.run_exporter", export_here):
        done = CliRunner().invoke(cli, ["export", *arguments, "-o", "out", "--json"], catch_exceptions=False)
    keep(label, done.exit_code, done.stdout, done.stderr)


def write_sources():
    import checkpoints
    import numpy as np
    import sources
    import torch
    import torch.ao.quantization.fx._decomposed

    checkpoints.main(Path())
    np.save("samples.npy", np.random.default_rng(0).normal(size=(12, 3, 8, 8)))
    rows = ({0: torch.export.Dim("rows", max=6)}, None)
    torch.export.save(torch.export.export(sources.Total(), (torch.randn(2, 4), 3), dynamic_shapes=rows), "total.pt2")


os.chdir(sys.argv[1])
os.environ |= {"HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
Path("out").mkdir()
with ThreadPoolExecutor(2) as pool:
    fp32 = pool.submit(fresh, "fp32", f"{SOURCES}:cnn")
    write_sources()
    others = [
        pool.submit(fresh, "llama", "tiny-llama", "--tokens", "64"),
        pool.submit(fresh, "archive", "total.pt2", "--no-delegate"),
    ]
    shared("picture", "tiny-resnet", "--quantize", "int8", "--layers")
    shared("text", "tiny-bert", "--quantize", "int8-dynamic", "--tokens", "16", "--dynamic", "1=48")
    fp32.result()  # Those below are compared with its files, or must spare them.
    others.append(pool.submit(fresh, "untraceable", f"{SOURCES}:branching", "--name", "cnn"))
    others.append(pool.submit(fresh, "refused", f"{SOURCES}:no_inputs", "--name", "cnn"))
    shared("int8", f"{SOURCES}:cnn", "--quantize", "int8", "--calibration", "samples.npy", "--layers")
    shared("rows", f"{SOURCES}:uneven_rows", "--quantize", "int8-dynamic", "--layers")
    shared("wrong", f"{SOURCES}:noisy", "--name", "cnn")
    shared("unrunnable", f"{SOURCES}:no_kernel", "--name", "cnn")
    shared("transposed", f"{SOURCES}:transposed", "--quantize", "int8", "--layers")
    shared("undelegated", f"{SOURCES}:brain_floats")
    for command in others:
        command.result()
