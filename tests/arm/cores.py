"""Arm cores to run on: this machine's own if it is Arm, and otherwise four that QEMU emulates."""

import os
import platform
import shutil
import subprocess
from importlib.metadata import version
from pathlib import Path

import pytest
from conftest import CACHE, TESTS, cached, exported

EMULATED = platform.machine() not in ("aarch64", "arm64")
WHEEL = CACHE / "arm-tools" / f"executorch-{version('executorch')}"
QEMU = shutil.which("qemu-aarch64", path=f"{CACHE}/arm-tools/qemu/usr/bin:{os.environ['PATH']}")
# As QEMU names them. Each has all that the one before it has.
_QEMU_CORES = {
    "plain": "cortex-a53",
    "dotprod": "neoverse-n1",
    "i8mm": "max,sme=off,sve-default-vector-length=16",
    "sme": "max,sve-default-vector-length=16",
}
CORES = _QEMU_CORES if EMULATED else {"own": ""}

# It stands in for a kernel that starts Arm programs through QEMU, which only root could set up, and for everyone.
_COMPILER = """#!/bin/sh
[ "$1" != --version ] || exec aarch64-linux-gnu-g++ --version
for output; do :; done
kept={folder}/$(for word; do case $word in *.cpp) cat "$word" "${{word%/*}}"/*.h;; esac; done | sha256sum | cut -c-32)
[ -e "$kept" ] || {{ aarch64-linux-gnu-g++ -Werror "$@" && cp "$output" "$kept.$$" && mv "$kept.$$" "$kept"; }} || exit
printf '#!/bin/sh\\nexec {qemu} -L /usr/aarch64-linux-gnu %s\\n' "$kept" > "$output" && chmod +x "$output"
"""


def models():
    return exported(Path(__file__).with_name("arm_models.py"), TESTS / "profiling" / "planting.py")


def cross_compiler():
    """A CXX whose programs run under QEMU, on the core that QEMU_CPU names."""
    if not (QEMU and shutil.which("aarch64-linux-gnu-g++") and WHEEL.is_dir()):
        pytest.skip("needs QEMU, a cross-compiler and ExecuTorch for aarch64: run scripts/tools/arm")
    kept = cached("arm-runners", WHEEL, lambda folder: None)

    def write(folder):
        (folder / "c++").write_text(_COMPILER.format(folder=kept, qemu=QEMU))
        (folder / "c++").chmod(0o755)

    return cached("arm-compiler", (_COMPILER, kept, QEMU), write) / "c++"


def multiplies_rightly(core):
    """Some versions of QEMU get SMOPA wrong, and with it every int8 kernel for SME."""
    if core != "sme":
        return True
    source = Path(__file__).with_name("smopa.c")
    command = ["aarch64-linux-gnu-gcc", "-Wall", "-Wextra", "-Werror", "-static", source, "-o"]
    built = cached("smopa", source.read_bytes(), lambda folder: subprocess.run([*command, folder / "a"], check=True))
    return subprocess.run([QEMU, "-cpu", CORES[core], built / "a"], check=False).returncode == 0


def use(core, monkeypatch):
    """Returns the options with which a command runs on that core."""
    if not EMULATED:
        return ()
    monkeypatch.setenv("CXX", str(cross_compiler()))
    monkeypatch.setenv("QEMU_CPU", CORES[core])
    return "--runtime", WHEEL
