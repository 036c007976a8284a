"""The docs' commands all parse, and those of the main pages run."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
from conftest import TESTS

from fairlap.catalog.index import CATALOG
from fairlap.cli.main import cli

pytestmark = pytest.mark.docs
ROOT = TESTS.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, languages):
    return re.findall(rf"^```(?:{languages})\n(.*?)^```", page.read_text(), re.M | re.S)


def commands(page):
    text = "\n".join(blocks(page, "console|sh")).replace("\\\n", " ")
    lines = re.findall(r"^(?:\$ )?(?:scripts/)?fairlap ([^|>\n]+)", text, re.M)
    return [shlex.split(line, comments=True) for line in lines]


@pytest.fixture
def checkout(fairlap, zoo):
    shutil.copytree(ROOT / "examples", "examples")
    shutil.copy(zoo / "cnn.pte", "old.pte")
    shutil.copy(zoo / "cnn_int8.pte", "new.pte")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_parses(page, fairlap):
    with click.Context(cli) as root:
        for name, *arguments in commands(page):
            assert cli.get_command(root, name).make_context(name, arguments, root)


@pytest.mark.parametrize("name", ["README.md", "docs/tutorial.md", "docs/run.md", "docs/compare.md"])
def test_commands_run(name, fairlap, checkout):
    assert commands(ROOT / name)
    for command in commands(ROOT / name):
        quick = ["--time", "0.1"] if command[0] in ("run", "compare", "profile") else []
        outcome = fairlap(*command, *quick)
        assert outcome.exit_code in ((0, 1, 4) if {"--gate", "--budget"} & set(command) else (0,)), (
            command,
            outcome.stderr,
        )


def test_python_examples_run(checkout):
    for name in ("python.md", "records.md"):
        subprocess.run([sys.executable, "-c", "\n".join(blocks(ROOT / "docs" / name, "python"))], check=True)
    assert Path("comparison.html").is_file()


def test_the_site_builds_strictly_and_defines_every_name(tmp_path):
    build = [sys.executable, "-m", "mkdocs", "build", "--strict", "--quiet", "--site-dir", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, env=os.environ | {"NO_MKDOCS_2_WARNING": "1"})
    statistics, reference = ((tmp_path / page / "index.html").read_text() for page in ("statistics", "commands"))
    assert [name for name in CATALOG if f'id="{name}"' not in statistics] == []
    assert "--save-outputs" in reference and '"Launch"' in (tmp_path / "record.schema.json").read_text()
