"""What the android tests build once, from the tools that scripts/tools/android installs.

`library/` is a double of org.pytorch:executorch-android, written from its public API. Its Module runs models on
the wheel's real runtime. `system/` has the few classes of Android that the runner needs on a desktop JVM. The other
runtimes' libraries are real ones with the same API: ONNX Runtime's for desktops, and LiteRT's forerunner for Android
on x86-64, which `litert/` lets run on glibc.
"""

import json
import shutil
import struct
import subprocess
import sys
import zipfile
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest
from conformance import prepare
from conftest import CACHE, cached

from fairlap import protocol
from fairlap.platforms import Called, Platform
from fairlap.runtimes.android_build import APP_PROJECT
from fairlap.runtimes.executorch.build import compile_command
from fairlap.runtimes.executorch.install import find_install
from fairlap.runtimes.target import Target
from fairlap.spec.options import Spec

HERE = Path(__file__).parent
TOOLS = CACHE / "android-tools"
APP = APP_PROJECT / "app"
SOURCES = [APP_PROJECT / name for name in ("runner", "executorch", "litert", "onnx")]
ABI = "x86_64"
PACKAGE = "Package [dev.fairlap] (1a2b):\n    versionName=executorch=1.5.1,litert=own-12ab,onnx=1.22.0\n"
JAVA = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Dfile.encoding=UTF-8"]


def require_tools():
    missing = [name for name in ("javac", "mvn", "bwrap", "mksh", "toybox", "aapt") if not shutil.which(name)]
    missing += [name for name in ("adb", "jars") if not (TOOLS / name).exists()]
    if missing or sys.platform != "linux":
        pytest.skip(f"needs Linux and {', '.join(missing)}: run scripts/tools/android")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=600, **options)
    assert done.returncode == 0, (done.stdout + done.stderr)[-6000:]
    return done.stdout


def files(folder, pattern="*.java"):
    return sorted(folder.rglob(pattern))


def contents(*folders):
    return [path.read_bytes() for folder in folders for path in files(folder, "*.*")]


def jar(name, kind="jar"):
    return next((TOOLS / "jars").glob(f"{name}-[0-9]*.{kind}"))


def robolectric(kind):
    """Robolectric with what it needs, and JUnit."""
    others = ("r8-", "onnxruntime-", "tensorflow-")
    return [path for path in files(TOOLS / "jars", f"*.{kind}") if not path.name.startswith(others)]


def classpath(*entries):
    return ":".join(map(str, entries))


def javac(into, sources, *against, release=11, lint="all"):
    options = [f"-Xlint:{lint}", "-Werror", "-proc:none", "-encoding", "UTF-8", "--release", str(release)]
    run("javac", *(f"-J{option}" for option in JAVA[1:]), *options, "-cp", classpath(*against), "-d", into, *sources)


def _jni_flags():
    include = Path(shutil.which("javac")).resolve().parents[1] / "include"
    return ["-shared", "-fPIC", "-O1", f"-I{include}", f"-I{include}/linux"]


@cache
def library():
    """A folder with classes.jar, plain.aar and profiling.aar, and the native part of each in a folder."""
    require_tools()
    install = find_install(None)

    def make(folder):
        javac(folder / "classes", files(HERE / "library"))
        run("jar", "cf", folder / "classes.jar", "-C", folder / "classes", ".")
        for name, flags in (("plain", []), ("profiling", ["-DPROFILING"])):
            native = folder / name / "libexecutorch.so"
            native.parent.mkdir()
            run(*compile_command(install, [HERE / "library/jni.cpp"]), *_jni_flags(), *flags, "-o", native)
            write_aar(folder / f"{name}.aar", (folder / "classes.jar").read_bytes(), native)

    return cached("android-library", (contents(HERE / "library"), install), make)


def write_aar(path, classes, *natives):
    with zipfile.ZipFile(path, "w") as aar:
        aar.writestr("classes.jar", classes)
        for native in natives:
            aar.write(native, f"jni/{ABI}/{native.name}")


def _for_glibc(library):
    """Drops the symbols' versions, and has the library need only the liblog.so beside it."""
    data = bytearray(library)
    offset, size, count = struct.unpack_from("<32xQ14xHH", data)
    segments = [struct.unpack_from("<I4xQ16xQ", data, offset + index * size) for index in range(count)]
    [(start, length)] = [(start, length) for kind, start, length in segments if kind == 2]
    entries = [struct.unpack_from("<QQ", data, place) for place in range(start, start + length, 16)]
    needed, strings, runpath, versions = 1, dict(entries)[5], 29, (0x6FFFFFF0, *range(0x6FFFFFFC, 0x70000000))
    shim, origin = (data.index(b"\0" + name + b"\0", strings) + 1 for name in (b"liblog.so", b"libdl.so"))
    data[origin : origin + 8] = b"$ORIGIN\0"
    kept = [(needed, shim - strings), (runpath, origin - strings)]
    kept += [(tag, value) for tag, value in entries if tag not in (needed, *versions)]
    data[start : start + length] = b"".join(struct.pack("<QQ", *entry) for entry in kept).ljust(length, b"\0")
    for name in (b"fprintf", b"vfprintf", b"fputc", b"fflush", b"fwrite", b"sysconf"):
        data[data.index(b"\0" + name + b"\0", strings) + 1] -= 32
    return data


@cache
def stand_ins():
    """A folder with an .aar for each published one of LiteRT and ONNX Runtime, and their jars and libraries."""
    require_tools()
    archives = jar("tensorflow-lite", "aar"), jar("tensorflow-lite-api", "aar"), jar("onnxruntime")

    def make(folder):
        litert, api, onnx = map(zipfile.ZipFile, archives)
        (folder / "litert.jar").write_bytes(litert.read("classes.jar"))
        (folder / "litert-api.jar").write_bytes(api.read("classes.jar"))
        native = "libtensorflowlite_jni.so"
        (folder / native).write_bytes(_for_glibc(litert.read(f"jni/{ABI}/{native}")))
        strict = ["-Wall", "-Werror", *_jni_flags()]
        run("gcc", *strict, HERE / "litert/bionic.c", "-Wl,--no-as-needed", "-lm", "-o", folder / "liblog.so")
        litert.extractall(folder, [name for name in litert.namelist() if name.startswith("headers/")])
        run("g++", *strict, "-isystem", folder / "headers", HERE / "litert/gpu.cpp", "-o", folder / "libgpu.so")
        javac(folder / "gpu", files(HERE / "litert"), folder / "litert-api.jar", lint="all,-classfile")
        run("jar", "cf", folder / "litert-gpu.jar", "-C", folder / "gpu", ".")
        zipfile.ZipFile(folder / "litert-gpu-api.jar", "w").close()

        with zipfile.ZipFile(folder / "onnxruntime-android.jar", "w") as made:
            for name in onnx.namelist():
                if name.endswith(".class"):
                    made.writestr(name, onnx.read(name))
                elif "/linux-x64/lib" in name:
                    (folder / Path(name).name).write_bytes(onnx.read(name))

        natives = {
            "litert": [folder / native, folder / "liblog.so"],
            "litert-gpu": [folder / "libgpu.so"],
            "onnxruntime-android": files(folder, "libonnx*"),
        }
        for each in files(folder, "*.jar"):
            write_aar(each.with_suffix(".aar"), each.read_bytes(), *natives.get(each.stem, ()))

    return cached("android-stand-ins", (contents(HERE / "litert"), [each.name for each in archives]), make)


def libraries():
    """The classes of all three runtimes."""
    return [library() / "classes.jar", *files(stand_ins(), "*.jar")]


@cache
def system():
    require_tools()

    def make(folder):
        javac(folder, files(HERE / "system"))
        run("g++", *_jni_flags(), HERE / "system/jni.cpp", "-o", folder / "libsystem.so")
        run("gcc", "-shared", "-fPIC", HERE / "system/no_delay.c", "-o", folder / "no_delay.so")

    return cached("android-system", contents(HERE / "system"), make)


@cache
def classes():
    """The runner and the app, compiled against Android 14 with every warning an error, and the tests' own Java."""

    def make(folder):
        # android-all and LiteRT refer to annotations that they leave out, which is all that `classfile` would report.
        sources = [path for each in SOURCES for path in files(each)]
        javac(folder, sources, *libraries(), release=8, lint="all,-options,-classfile")
        javac(folder, files(APP), folder, *libraries(), jar("android-all"), lint="all,-classfile")
        javac(folder, files(HERE / "java"), folder, *libraries(), *robolectric("jar"), lint="all,-classfile,-path")

    return cached("android-classes", (contents(*SOURCES, APP, HERE / "java"), libraries()), make)


def on_the_jvm(main, build="plain", *options):
    natives = classpath(library() / build, stand_ins(), system())
    everything = classpath(classes(), *libraries(), system())
    return [*JAVA, *options, f"-Djava.library.path={natives}", "-cp", everything, f"dev.fairlap.{main}"]


def java_runner(model, *options, accelerator=None, **spec):
    """What a phone would be told, and a JVM to tell it to."""
    app = Platform("android-app", "adb-app", call=lambda words: Called(words, 0, PACKAGE, ""))
    runner = prepare(Target(model, Spec(**spec), accelerator=accelerator, platform=app))
    return replace(runner, program=on_the_jvm("Shell", "plain", *options))


@contextmanager
def probing():
    """Yields a function that calls the runner's classes through Probe.java."""
    with subprocess.Popen(on_the_jvm("Probe"), stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as java:

        def ask(name, text, **fields):
            java.stdin.write(protocol.encode(name, {"text": text, **fields}))
            return json.loads(java.stdout.readline())

        yield ask
