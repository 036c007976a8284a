"""Where no ExecuTorch is installed, fairlap fetches one. Here the real pip gets a small wheel from a folder."""

import os
import signal
import socket
import subprocess
import sys
import tomllib
import zipfile
from importlib.machinery import ModuleSpec
from importlib.util import find_spec

import pytest
from conftest import TESTS

from fairlap.errors import FairlapError
from fairlap.runtimes.executorch import fetched, install

HEADER = "include/executorch/extension/module/module.h"
WITHOUT_EXECUTORCH = """
import sys
from fairlap.runtimes.executorch import install
sys.modules["executorch"] = None
print(install.find_install(None).folder)
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache, and an index whose only wheel has a dependency that isn't there."""
    name, wheels = f"executorch-{fetched.RELEASE}", tmp_path / "wheels"
    files = {
        "executorch/lib/libexecutorch.so": "",
        f"executorch/{HEADER}": "",
        "executorch/version.py": f'__version__ = "{fetched.RELEASE}"',
        f"{name}.dist-info/METADATA": f"Name: executorch\nVersion: {fetched.RELEASE}\nRequires-Dist: absent",
        f"{name}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true",
        f"{name}.dist-info/RECORD": "",
    }
    wheels.mkdir()
    with zipfile.ZipFile(wheels / f"{name}-py3-none-any.whl", "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)
    for variable in [each for each in os.environ if each.startswith("PIP_") or each.lower().endswith("_proxy")]:
        monkeypatch.delenv(variable)
    settings = {"CONFIG_FILE": os.devnull, "NO_INDEX": "1", "FIND_LINKS": wheels, "DISABLE_PIP_VERSION_CHECK": "1"}
    for setting, value in settings.items():
        monkeypatch.setenv(f"PIP_{setting}", str(value))
    monkeypatch.setenv("FAIRLAP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setitem(sys.modules, "executorch", None)
    return tmp_path / "cache"


def start(**options):
    command = [sys.executable, "-c", WITHOUT_EXECUTORCH]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def folders_in(cache):
    return [path for path in cache.iterdir() if path.is_dir()]


def python_finds(folder, monkeypatch):
    spec = ModuleSpec("executorch", None)
    spec.submodule_search_locations = [str(folder)]
    monkeypatch.setattr("importlib.util.find_spec", lambda name: spec if name == "executorch" else find_spec(name))


def test_two_commands_at_once_fetch_it_once_and_say_so(cache, monkeypatch, capsys):
    monkeypatch.setenv("PIP_USER", "1")
    outputs, logs = zip(*(each.communicate() for each in [start(), start()]), strict=True)
    [folder] = folders_in(cache)
    assert outputs == (f"{folder}/executorch\n",) * 2, logs
    assert "".join(logs).count(f"Fetching {fetched.RELEASE} with pip into {folder}") == 1
    assert install._own_install().version == fetched.RELEASE and not capsys.readouterr().err
    (folder / "executorch" / HEADER).unlink()
    (folder / "executorch/lib/libexecutorch.so").unlink()
    with pytest.raises(FairlapError, match="Delete it"):
        install._own_install()


def test_ctrl_c_leaves_no_pip_and_no_files(cache, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as index:
        index.settimeout(120)
        monkeypatch.setenv("PIP_NO_INDEX", "0")
        monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{index.getsockname()[1]}")
        with start() as command, index.accept()[0] as pip:
            assert len(folders_in(cache)) == 1
            command.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in command.communicate()[1]
            pip.settimeout(5)
            while pip.recv(4096):  # This ends only when pip has.
                pass
    assert not folders_in(cache)


def test_offline_it_says_what_to_do_and_clears_what_a_killed_command_left(cache, monkeypatch):
    monkeypatch.delenv("PIP_FIND_LINKS")
    monkeypatch.setattr("sysconfig.get_platform", lambda: "here")
    (cache / f"executorch-{fetched.RELEASE}-here.partial-1/made").mkdir(parents=True)
    with pytest.raises(FairlapError, match=r"(?s)pip could not fetch.*'\.\[executorch\]'.*--runtime.*No matching"):
        install._own_install()
    assert not folders_in(cache)


def test_without_pip_or_uv_it_says_what_to_do(cache, monkeypatch):
    monkeypatch.setitem(sys.modules, "pip", None)
    monkeypatch.setenv("PATH", str(cache))
    with pytest.raises(FairlapError, match=r"no pip, and uv is not on PATH.*ensurepip"):
        install._own_install()


def test_an_installed_one_is_never_replaced_even_if_it_is_too_old(cache, tmp_path, monkeypatch):
    python_finds(tmp_path, monkeypatch)
    monkeypatch.setattr(install, "_probe", lambda *given: None)
    assert not fetched.installed_folders()  # As for a clone.
    (tmp_path / "version.py").write_text('__version__ = "1.4.0"')
    assert install._own_install() is None and not cache.exists()


def test_the_extra_installs_the_release_that_is_fetched():
    project = tomllib.loads((TESTS.parent / "pyproject.toml").read_text())["project"]
    assert project["optional-dependencies"]["executorch"] == [f"executorch=={fetched.RELEASE}"]
