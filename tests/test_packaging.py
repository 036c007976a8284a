"""fairlap as users install it, outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import uv
from conftest import TESTS

pytestmark = pytest.mark.packaging
ROOT = TESTS.parent
UV = [sys.executable, "-m", "uv"]


def call(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def wheel(source, folder):
    call(*UV, "build", "--quiet", "--wheel", "--out-dir", folder, source)
    return next(folder.glob("*.whl"))


def git_url(source, folder):
    call("git", "init", "--quiet", cwd=source)
    call("git", "add", ".", cwd=source)
    call("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--quiet", "-m", "-", cwd=source)
    return f"fairlap @ git+{source.as_uri()}"


def test_installed_it_measures_the_example_in_under_600_mb(tmp_path):
    """From a wheel, then from a git URL. The second finds the first's runner only if it ships the same sources.

    The environment has no pip, so it is uv that fetches ExecuTorch.
    """
    source, environment = tmp_path / "source", tmp_path / "environment"
    call(*UV, "venv", "--quiet", "--python", sys.executable, environment)
    install = "install", "--quiet", "--python", environment, "--constraints", ROOT / "requirements.lock"
    cache, path = tmp_path / "cache", f"{os.environ['PATH']}:{Path(uv.find_uv_bin()).parent}"
    variables = f"FAIRLAP_CACHE={cache}", f"PATH={path}", "CXXFLAGS=-O0", "PYTHONDONTWRITEBYTECODE=", "PYTHONPATH="
    fairlap = "env", *variables, environment / "bin/fairlap"
    for package in (wheel, git_url):
        shutil.copytree(ROOT / "src", source / "src", ignore=shutil.ignore_patterns("__pycache__"))
        for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
            shutil.copy(ROOT / name, source)
        call(*UV, "pip", *install, "--reinstall-package", "fairlap", package(source, tmp_path))
        shutil.rmtree(source)
        (origin,) = environment.glob("lib/*/site-packages/fairlap-*/direct_url.json")
        assert ("vcs_info" in origin.read_text()) == (package is git_url)
        report = json.loads(call(*fairlap, "run", ROOT / "examples/convnet.pte", "--time=0.1", "--json", cwd=tmp_path))
        assert report["cases"][0]["status"] == "ok"
        assert not list(environment.glob("lib/*/site-packages/*torch"))
    assert len(list(cache.glob("executorch-*/executorch"))) == len(list(cache.glob("runner-*"))) == 1
    files = (file for folder in (environment, cache) for file in folder.rglob("*"))
    assert sum(file.lstat().st_size for file in files) < 600e6
    for command in (["export"], ["tune", "--data", __file__]):
        missing = subprocess.run([*fairlap, *command, "x/y", "-o", tmp_path], capture_output=True, text=True)
        assert missing.returncode == 2 and "[export]" in missing.stderr
