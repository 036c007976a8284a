"""A phone made of real adbd, mksh and toybox, with a desktop JVM for Android's runtime.

adbd here is a root shell that asks for no key, and listens on every interface and on vsock. So it runs only in
network, mount and pid namespaces of its own, with nothing but loopback, and a filter that denies it vsock, which a
network namespace doesn't confine. The adb server is in there too. Clients enter the network namespace to reach it.
"""

import errno
import json
import os
import platform
import shlex
import shutil
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

import pytest
from android_tools import ABI, JAVA, PACKAGE, TOOLS, classes, classpath, jar, library, on_the_jvm, system
from conftest import CACHE

from fairlap.runtimes.executorch.install import find_install

SERIAL = "127.0.0.1:5555"
_PORT = "15037"
_ADB = TOOLS / "adb/usr/lib/android-sdk/platform-tools"
_QUIET = {"ADB_MDNS": "0", "ADB_EMU": "0", "ADB_USB": "0"}
_SYSCALLS = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}  # The audit architecture, and `socket`.
_IO_URING_SETUP = 425  # It can make sockets too.

PROPERTIES = f"""\
[ro.build.type]: [user]
[ro.build.version.release]: [14]
[ro.build.version.sdk]: [34]
[ro.hardware]: [heron]
[ro.product.cpu.abi]: [{ABI}]
[ro.product.manufacturer]: [Acme]
[ro.product.model]: [Heron 2]
[ro.serialno]: [HERON0001]
[ro.soc.manufacturer]: [Acme]
[ro.soc.model]: [A200]
"""

# It starts adbd only once it has seen the isolation hold.
_BOOT = f"""
import os, socket, subprocess, sys
assert [name for _, name in socket.if_nameindex()] == ["lo"] and os.getpid() < 5
try:
    socket.socket(socket.AF_VSOCK)
    sys.exit("vsock is not denied")
except PermissionError:
    pass
os.makedirs("/data/local/tmp")
subprocess.Popen(["{_ADB}/adbd"], stdin=subprocess.DEVNULL, stdout=sys.stderr)
subprocess.run(["{_ADB}/adb", "-P", "{_PORT}", "start-server"], stdin=subprocess.DEVNULL, stdout=sys.stderr, check=True)
print("up", flush=True)
sys.stdin.read()
"""

# The real d8, whose output then also gets the classes that the JVM needs to run it.
_D8 = """
import subprocess, sys, zipfile
subprocess.run([*{java}, "-cp", "{r8}", "com.android.tools.r8.D8", *sys.argv[1:]], check=True)
output = sys.argv.index("--output") + 1
with zipfile.ZipFile(sys.argv[output], "a") as made:
    for name in sys.argv[output + 1 :]:
        if name.endswith(".class"):
            made.write(name, name[name.rindex("dev/fairlap/") :])
        else:
            with zipfile.ZipFile(name) as given:
                for entry in given.namelist():
                    if entry.startswith(("org/pytorch/", "org/tensorflow/", "ai/onnxruntime/")):
                        made.writestr(entry, given.read(entry))
"""


def battery(level=80, plugged=True):
    return (
        f"Current Battery Service state:\n  AC powered: false\n  USB powered: {str(plugged).lower()}\n"
        f"  present: true\n  level: {level}\n  scale: 100\n  temperature: 291\n"
    )


def thermal(status=0, cpu=35.5, cpu_status=None):
    return (
        f"IsStatusOverride: false\nThermal Status: {status}\nCached temperatures:\n"
        "\tTemperature{mValue=21.0, mType=0, mName=big, mStatus=0}\nHAL Ready: true\nCurrent temperatures from HAL:\n"
        f"\tTemperature{{mValue={cpu}, mType=0, mName=big, mStatus={cpu_status or status}}}\n"
    )


def _no_vsock():
    """A seccomp filter."""
    architecture, socket_call = _SYSCALLS[platform.machine()]
    load, equal, at_least, answer = 0x20, 0x15, 0x35, 0x06
    program = [
        (load, 0, 0, 4),
        (equal, 0, 7, architecture),
        (load, 0, 0, 0),
        (at_least, 5, 0, 0x40000000),  # The x32 numbers of the same calls.
        (equal, 4, 0, _IO_URING_SETUP),
        (equal, 0, 2, socket_call),
        (load, 0, 0, 16),
        (equal, 1, 0, socket.AF_VSOCK),
        (answer, 0, 0, 0x7FFF0000),
        (answer, 0, 0, 0x00050000 | errno.EPERM),
    ]
    return b"".join(struct.pack("HBBI", *step) for step in program)


def script(path, body, interpreter="/bin/sh"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!{interpreter}\n{body}\n")
    path.chmod(0o755)


class Phone:
    """`system` is its /system, where tests change what it reports. `bin` goes on the host's PATH."""

    def __init__(self, folder):
        self.system, self.bin, self.shared = folder / "system", folder / "bin", folder / "t"
        self.shared.mkdir()  # The adb server makes the host's end of a forwarded socket here.
        self._furnish()
        self.reset()
        self._start(folder)
        script(self.bin / "d8", _D8.format(java=JAVA, r8=jar("r8")), sys.executable)
        for _ in range(100):
            if "connected" in self.adb("connect", SERIAL).stdout:
                break
            time.sleep(0.1)
        assert self.shell("echo ready") == "ready\n"

    def _furnish(self):
        tools = self.system / "bin"
        tools.mkdir(parents=True)
        toybox = shutil.which("toybox")
        for name in subprocess.run([toybox], capture_output=True, text=True, check=True).stdout.split():
            (tools / name).symlink_to(toybox)
        (tools / "sh").symlink_to(os.path.realpath(shutil.which("mksh")))
        java = shlex.join([os.path.realpath(shutil.which("java")), *JAVA[1:]])
        script(tools / "getprop", "cat /system/properties")
        script(tools / "dumpsys", 'cat "/system/$1"')
        script(tools / "settings", 'cat "/system/$3"')
        (tools / "getconf").unlink(missing_ok=True)
        script(tools / "getconf", 'cat "/system/$1"')
        script(
            tools / "app_process",
            f'ls -l "$CLASSPATH" | grep -q "^-r-" || exit 134  # As from Android 14 on.\n'
            f'exec {java} "$1:{system()}" "$2" -cp "$CLASSPATH:{system()}" "$4"',
        )
        app = shlex.join(on_the_jvm("DrivenApp")[len(JAVA) :])
        script(
            tools / "am",
            '[ ! -e /tmp/app ] || kill -KILL $(cat /tmp/app) 2>/dev/null; rm -f /tmp/app\n[ "$1" = start ] || exit 0\n'
            f'eval "socket=\\${{$#}}"\nsetsid {java} {app} "$socket" </dev/null >/dev/null 2>&1 &\n'
            'echo $! > /tmp/app; echo "Status: ok"',
        )

    def _start(self, folder):
        libraries = classpath(*TOOLS.glob("adb/usr/lib/*-gnu"), *TOOLS.glob("adb/usr/lib/*-gnu/android"))
        (folder / "filter").write_bytes(_no_vsock())
        wheel = find_install(None).folder
        seen = ["/usr", "/etc", "/bin", "/lib", "/lib64", "/sys", CACHE, wheel, sys.base_prefix, classes(), library()]
        seen.append(Path(shutil.which("java")).resolve().parents[1])
        with (folder / "filter").open("rb") as rules, (folder / "info").open("w") as info:
            command = [
                *("bwrap", "--unshare-net", "--unshare-pid", "--unshare-ipc", "--die-with-parent", "--new-session"),
                *("--cap-drop", "ALL", "--seccomp", rules.fileno(), "--info-fd", info.fileno()),
                *("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--size", 256 << 20, "--tmpfs", "/data"),
                *(word for path in seen for word in ("--ro-bind-try", path, path)),
                *("--ro-bind", self.system, "/system", "--bind", self.shared, self.shared),
                *("--ro-bind", self.system / "bin/sh", Path("/bin", Path("/bin/sh").resolve().name), "--chdir", "/"),
                *(os.path.realpath(sys.executable), "-I", "-c", _BOOT),
            ]
            linking = {"LD_LIBRARY_PATH": libraries, "LD_PRELOAD": str(system() / "no_delay.so")}
            self._sandbox = subprocess.Popen(
                [shutil.which("bwrap"), *map(str, command[1:])],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=(folder / "log").open("w"),
                pass_fds=(rules.fileno(), info.fileno()),
                env={"PATH": "/system/bin", "HOME": "/tmp", "LANG": "C.UTF-8", **linking, **_QUIET},
            )
        if self._sandbox.stdout.readline() != b"up\n":
            self.close()
            pytest.skip(f"adbd can't be isolated here, so it is not started: {(folder / 'log').read_text()}")
        self.pid = json.loads((folder / "info").read_text())["child-pid"]
        enter = ["nsenter", f"--target={self.pid}", "--net"] + ["--user", "--preserve-credentials"] * (os.getuid() != 0)
        variables = [
            f"{name}={value}" for name, value in {**_QUIET, "LD_LIBRARY_PATH": libraries, "HOME": folder}.items()
        ]
        script(self.bin / "adb", f'exec {shlex.join([*enter, "env", *variables])} {_ADB}/adb -P {_PORT} "$@"')

    def reset(self):
        self.report(properties=PROPERTIES, battery=battery(), thermalservice=thermal())
        self.report(package=PACKAGE, PAGE_SIZE="4096\n", low_power="0\n", power="  mWakefulness=Awake\n")

    def report(self, **texts):
        for name, text in texts.items():
            (self.system / name).write_text(text)

    def adb(self, *arguments):
        return subprocess.run([self.bin / "adb", *arguments], capture_output=True, text=True, check=False, timeout=60)

    def shell(self, command):
        return self.adb("-s", SERIAL, "shell", "-n", command).stdout

    def path(self, path):
        """One of its files, as this machine reaches it."""
        return Path(f"/proc/{self.pid}/root{path}")

    def close(self):
        self._sandbox.kill()  # The pid namespace ends with it.
        self._sandbox.communicate()
