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


@pytest.mark.parametrize("package", [wheel, git_url])
def test_installed_it_measures_the_example_without_torch(tmp_path, package):
    source, environment = tmp_path / "source", tmp_path / "environment"
    shutil.copytree(ROOT / "src", source / "src")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    call(*UV, "venv", "--quiet", "--python", sys.executable, environment)
    install = "install", "--quiet", "--python", environment, "--constraints", ROOT / "requirements.lock"
    call(*UV, "pip", *install, package(source, tmp_path))
    shutil.rmtree(source)
    command = environment / "bin/fairlap", "run", ROOT / "examples/convnet.pte", "--time", "0.1", "--json"
    report = json.loads(call("env", f"FAIRLAP_CACHE={tmp_path}/cache", "CXXFLAGS=-O0", *command, cwd=tmp_path))
    assert report["cases"][0]["status"] == "ok"
    assert not list(environment.glob("lib/*/site-packages/torch"))
    missing = subprocess.run([command[0], "export", "x/y", "-o", tmp_path], capture_output=True, text=True)
    assert missing.returncode == 2 and "[export]" in missing.stderr
