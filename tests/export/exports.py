"""`python tests/export/exports.py FOLDER` runs the slow commands once, and keeps what each printed."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import checkpoints
import numpy as np
import sources
import torch

SOURCES = sources.__file__


def export(label, *arguments):
    command = [sys.executable, "-m", "fairlap", "export", *arguments, "-o", "out", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    files = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in Path("out").glob("*")}
    outcome = {"exit_code": done.returncode, "stdout": done.stdout, "stderr": done.stderr, "files": files}
    Path(f"{label}.json").write_text(json.dumps(outcome))


os.chdir(sys.argv[1])
os.environ["HF_HUB_OFFLINE"] = "1"
checkpoints.main(Path())
np.save("samples.npy", np.random.default_rng(0).normal(size=(12, 3, 8, 8)))
rows = ({0: torch.export.Dim("rows", max=6)}, None)
torch.export.save(torch.export.export(sources.Total(), (torch.randn(2, 4), 3), dynamic_shapes=rows), "total.pt2")

export("fp32", f"{SOURCES}:cnn")
export("int8", f"{SOURCES}:cnn", "--quantize", "int8", "--calibration", "samples.npy")
export("untraceable", f"{SOURCES}:branching", "--name", "cnn")
export("wrong", f"{SOURCES}:noisy", "--name", "cnn")
export("archive", "total.pt2", "--no-delegate")
export("picture", "tiny-resnet", "--quantize", "int8")
export("text", "tiny-bert", "--quantize", "int8-dynamic", "--tokens", "16", "--dynamic", "1=48")
export("llama", "tiny-llama", "--tokens", "64")
