"""fairlap as users install it, outside the checkout."""

import json
import shutil
import subprocess
import sys

import pytest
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


def test_installed_it_measures_the_example_without_torch(tmp_path):
    """From a wheel, then from a git URL. The second finds the first's runner only if it ships the same sources."""
    source, environment = tmp_path / "source", tmp_path / "environment"
    call(*UV, "venv", "--quiet", "--python", sys.executable, environment)
    install = "install", "--quiet", "--python", environment, "--constraints", ROOT / "requirements.lock"
    variables = f"FAIRLAP_CACHE={tmp_path}/cache", "CXXFLAGS=-O0", "PYTHONDONTWRITEBYTECODE="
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
        assert not list(environment.glob("lib/*/site-packages/torch"))
    missing = subprocess.run([*fairlap, "export", "x/y", "-o", tmp_path], capture_output=True, text=True)
    assert missing.returncode == 2 and "[export]" in missing.stderr
