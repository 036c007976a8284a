"""What the android tests build once, from the tools that scripts/tools/android installs.

`library/` is a double of org.pytorch:executorch-android, written from its public API. Its Module runs models on
the wheel's real runtime. `system/` has the few classes of Android that the runner needs on a desktop JVM.
"""

import shutil
import subprocess
import sys
import zipfile
from functools import cache
from pathlib import Path

import pytest
from conftest import CACHE, cached

from fairlap.runtimes.executorch.android_build import SOURCES
from fairlap.runtimes.executorch.build import compile_command
from fairlap.runtimes.executorch.install import find_install

HERE = Path(__file__).parent
TOOLS = CACHE / "android-tools"
APP = SOURCES.parent / "app"
ABI = "x86_64"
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


def jar(name):
    return next((TOOLS / "jars").glob(f"{name}-*.jar"))


def classpath(*entries):
    return ":".join(map(str, entries))


def javac(into, sources, *against, release=11, lint="all"):
    options = [f"-Xlint:{lint}", "-Werror", "-proc:none", "-encoding", "UTF-8", "--release", str(release)]
    run("javac", *options, "-cp", classpath(*against), "-d", into, *sources)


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
            with zipfile.ZipFile(folder / f"{name}.aar", "w") as aar:
                aar.write(folder / "classes.jar", "classes.jar")
                aar.write(native, f"jni/{ABI}/libexecutorch.so")

    return cached("android-library", (contents(HERE / "library"), install), make)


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
    double = library() / "classes.jar"

    def make(folder):
        javac(folder, files(SOURCES), double, release=8, lint="all,-options")
        # android-all refers to annotations that it leaves out, which is all that `classfile` would report.
        javac(folder, files(APP), folder, double, jar("android-all"), lint="all,-classfile")
        javac(
            folder, files(HERE / "java"), folder, double, *files(TOOLS / "jars", "*.jar"), lint="all,-classfile,-path"
        )

    return cached("android-classes", (contents(SOURCES, APP, HERE / "java"), double), make)


def on_the_jvm(main, build="plain", *options):
    natives = classpath(library() / build, system())
    everything = classpath(classes(), library() / "classes.jar", system())
    return [*JAVA, *options, f"-Djava.library.path={natives}", "-cp", everything, f"dev.fairlap.{main}"]
