"""`python tests/exporting/language_exports.py FOLDER` exports tiny language models, and keeps what each printed."""

import contextlib
import json
import os
import random
import sys
from pathlib import Path
from unittest import mock

os.environ |= {"HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
os.environ["PATH"] += os.pathsep + str(Path(sys.executable).parent)  # Lowering calls flatc.
import checkpoints
from click.testing import CliRunner

from fairlap.cli.main import cli
from fairlap.runners.export import llama
from fairlap.runners.export.__main__ import export


def export_here(job, progress, notify):
    with contextlib.redirect_stdout(sys.stderr):
        return export(job, lambda event: None)


def run(label, model, *arguments):
    model.save_pretrained(label)
    checkpoints.tokenizer().save_pretrained(label)
    with mock.patch("fairlap.exporting.command.run_exporter", export_here):
        command = ["export", label, "--tokens", "64", *arguments, "-o", "out", "--json"]
        done = CliRunner().invoke(cli, command, catch_exceptions=False)
    outcome = {"exit_code": done.exit_code, "stdout": done.stdout, "stderr": done.stderr}
    Path(f"{label}.json").write_text(json.dumps(outcome))


def trace_backwards(model, context, trace=llama.trace):
    """A fault that only the exported program has: RoPE turns the other way."""
    model.sin = -model.sin
    return trace(model, context)


os.chdir(sys.argv[1])
Path("text.txt").write_text(" ".join(random.Random(0).choices(checkpoints.WORDS.split(), k=2000)))
kept = "--keep-float", "model.embed_tokens", "--keep-float", "*.o_proj", "--keep-int8", "*.mlp.up_proj"
qwen = checkpoints.language_model("Qwen3", head_dim=32, attention_bias=True)
run("mixed", qwen, "--data", "text.txt", "--limit", "2", "--int8-share", "0%", *kept)
run("ruined", checkpoints.language_model(initializer_range=1.0))
run("float", checkpoints.language_model(), "--quantize", "none")
with mock.patch.object(llama, "trace", trace_backwards):
    run("wrong", checkpoints.language_model(), "--quantize", "int8-dynamic")
