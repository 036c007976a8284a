"""The runner in the cache. The compiler here only writes a few bytes."""

from pathlib import Path

import pytest

from fairlap.errors import MeasureError
from fairlap.runtimes.executorch.build import build_runner
from fairlap.runtimes.executorch.install import find_install


@pytest.fixture
def install(tmp_path, monkeypatch):
    found, compiler = find_install(None), tmp_path / "c++"
    compiler.write_text(
        '#!/bin/sh\n[ "$1" = --version ] && exec echo quick\necho noise; for output; do :; done\n'
        'echo whole > "$output" && chmod +x "$output"\n'
    )
    compiler.chmod(0o755)
    monkeypatch.setenv("CXX", str(compiler))
    monkeypatch.setenv("FAIRLAP_CACHE", str(tmp_path / "my cache"))
    return found


@pytest.mark.parametrize("damage", [lambda path: path.write_text("who"), lambda path: path.chmod(0o644)])
def test_a_damaged_runner_is_built_again_and_a_whole_one_is_not(install, capsys, damage):
    runner = Path(build_runner(install)[0])
    assert Path(build_runner(install)[0]) == runner and capsys.readouterr().err.count("Compiling") == 1
    damage(runner)
    assert Path(build_runner(install)[0]) == runner and "Compiling" in capsys.readouterr().err
    assert (runner.read_text(), list(runner.parent.glob("runner-*"))) == ("whole\n", [runner])


def test_a_cache_that_cannot_be_written_is_named(install, tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRLAP_CACHE", str(tmp_path / "c++" / "cache"))  # Below a file, which stops root too.
    with pytest.raises(MeasureError, match=r"can't be kept in .*cache\. Make it writable, or set FAIRLAP_CACHE"):
        build_runner(install)
