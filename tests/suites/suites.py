"""Suites to run, and processes to run them in."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import loopback_only
import psutil
from conformance import gone
from conftest import CACHE


def write_suite(text, zoo, *models, folder="nightly", name="suite.toml"):
    """A model is a name in the zoo, or that and the name of its copy."""
    Path(folder).mkdir(exist_ok=True)
    for model in models:
        source, copy = (model, model) if isinstance(model, str) else model
        Path(folder, copy).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(zoo / source, Path(folder, copy))
    Path(folder, name).write_text(text)
    return Path(folder, name)


def with_tokenizer(model, name):
    """The copies that `write_suite` makes of a language model and the tokenizer beside it."""
    return [(model.stem + ending, name + ending) for ending in (".pte", ".tokenizer.json")]


def results(outcome):
    return {each["label"]: each["result"] for each in outcome.json["outcomes"]}


def unfinished():
    return sorted(Path(".fairlap").glob("unfinished-*/*.fairlap"))


def until(condition, seconds=40):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(psutil.NoSuchProcess):  # A launch can end while it is looked at.
            if found := condition():
                return found
        time.sleep(0.02)
    raise AssertionError("it never happened")


def runners(process):
    found = []
    for child in psutil.Process(process.pid).children(recursive=True):
        with suppress(psutil.Error):
            found += [child] if child.name().startswith("runner-") else []
    return found


def ended(*processes):
    """Already, and not after a wait."""
    return all(gone(process.pid, seconds=0.01) for process in processes)


class Processes:
    def __init__(self):
        self.started = []

    def start(self, *arguments, env=os.environ, **options):
        # Without bytecode, importing Dask takes most of a test's time.
        env = {**env, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(CACHE / "bytecode")}
        command = [sys.executable, loopback_only.__file__, *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self.started.append(subprocess.Popen(command, env=env, **pipes, **options))
        return self.started[-1]

    def close(self):
        for process in self.started:
            process.kill()
            process.wait()
            process.stdout.close()
            process.stderr.close()
