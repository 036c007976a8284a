"""Builds the Java runner for a phone's shell on first use, from ExecuTorch's Android library."""

import hashlib
import os
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from pathlib import Path

from fairlap.errors import InputError, MeasureError
from fairlap.formats.sniff import read_start
from fairlap.platforms import Bundle, cache_folder, call_here
from fairlap.protocol import log_ending

APP_PROJECT = Path(__file__).parents[2] / "runners" / "android"
SOURCES = APP_PROJECT / "runner"
_MIN_SDK = 26

# What the library needs at run time. runners/android/build.gradle names the same.
DEPENDENCIES = (
    "com.facebook.fbjni:fbjni:0.7.0:aar",
    "com.facebook.soloader:nativeloader:0.10.5:jar",
    "org.jetbrains.kotlin:kotlin-stdlib:1.9.23:jar",
)
_EMPTY_PROJECT = """<project><modelVersion>4.0.0</modelVersion>
<groupId>fairlap</groupId><artifactId>fetch</artifactId><version>1</version></project>"""
_SDK_FOLDERS = ("~/Android/Sdk", "~/Library/Android/sdk")


def published_library(version: str) -> Path:
    """Returns the path of the Android library that was published for a release."""
    return _fetch(f"org.pytorch:executorch-android:{version}:aar")


def build_bundle(library: Path, abi: str) -> tuple[Bundle, str]:
    """Returns the dex with its native libraries, and a hash of the Android library."""
    _check_library(library, abi)
    build = hashlib.sha256(library.read_bytes()).hexdigest()[:16]
    sources = sorted(SOURCES.rglob("*.java"))
    key = hashlib.sha256(repr((build, abi, DEPENDENCIES, [source.read_bytes() for source in sources])).encode())
    folder = cache_folder() / f"android-{key.hexdigest()[:16]}"
    if not folder.exists():
        javac, d8 = _find_javac(), _find_d8()
        archives = [library, *map(_fetch, DEPENDENCIES)]
        print(f"Building the Android runner for {library.name} (once)", file=sys.stderr)
        # Each command builds apart and renames, so two at once never see half a folder.
        with tempfile.TemporaryDirectory(dir=folder.parent) as name:
            scratch, made = Path(name), Path(name, "made")
            made.mkdir()
            jars = [_unpack(archive, abi, scratch / f"{place}.jar", made) for place, archive in enumerate(archives)]
            # Java 8, because later ones link to methods of ByteBuffer that Android lacks.
            options = ["--release", "8", "-nowarn", "-encoding", "UTF-8", "-cp", os.pathsep.join(map(str, jars))]
            advice = "It needs a JDK from 11 on, and executorch-android from 1.5 on."
            _run([javac, *options, "-d", scratch, *sources], f"The Android runner didn't compile. {advice}")
            options = ["--release", "--min-api", str(_MIN_SDK), "--output", str(made / "runner.jar")]
            advice = "Install the Android SDK's latest build-tools."
            _run([d8, *options, *jars, *scratch.rglob("*.class")], f"{d8} failed. {advice}")
            if not folder.exists():
                made.rename(folder)
    return Bundle(folder / "runner.jar", tuple(sorted(folder.glob("*.so")))), build


def _check_library(library: Path, abi: str) -> None:
    read_start(library)  # Says why a file can't be read.
    try:
        with zipfile.ZipFile(library) as archive:
            names = archive.namelist()
    except zipfile.BadZipFile:
        names = []
    abis = [found[1] for name in names if (found := re.fullmatch(r"jni/([^/]+)/libexecutorch\.so", name))]
    if not abis or "classes.jar" not in names:
        raise InputError(
            f"{library} is not ExecuTorch's Android library. On a phone, --runtime takes the executorch.aar that "
            "ExecuTorch's scripts/build_android_library.sh makes, or the version of a published one."
        )
    if abi not in abis:
        raise InputError(f"{library} is built for {', '.join(abis)}, and the phone is {abi}. Build it for that ABI.")


def _unpack(archive: Path, abi: str, jar: Path, libraries: Path) -> Path:
    """Returns the archive's classes, and puts its native libraries in a folder."""
    if archive.suffix == ".jar":
        return archive
    try:
        with zipfile.ZipFile(archive) as aar:
            jar.write_bytes(aar.read("classes.jar"))
            for name in aar.namelist():
                found = re.fullmatch(rf"jni/{re.escape(abi)}/([^/]+\.so)", name)
                if found and not (libraries / found[1]).exists():
                    (libraries / found[1]).write_bytes(aar.read(name))
    except (zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{archive} is damaged ({error}). Copy or build it again.") from None
    return jar


def _fetch(coordinates: str) -> Path:
    """Maven knows the user's mirrors and proxies."""
    _, name, version, kind = coordinates.split(":")
    path = cache_folder() / f"{name}-{version}.{kind}"
    if not path.exists():
        maven = shutil.which("mvn")
        if not maven:
            raise MeasureError(
                f"fairlap gets {name} through Maven, and there is no mvn on PATH. Install it with "
                "`sudo apt install maven` or `brew install maven`."
            )
        print(f"Getting {name} {version} through Maven (once)", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            project = Path(scratch, "pom.xml")  # Or Maven would read one in the working folder.
            project.write_text(_EMPTY_PROJECT)
            command = [maven, "--batch-mode", "--quiet", f"--file={project}", "dependency:copy"]
            advice = "Check the network, or give --runtime another version or your own executorch.aar."
            failure = f"Maven could not get {coordinates}. {advice}"
            _run([*command, f"-Dartifact={coordinates}", f"-DoutputDirectory={scratch}"], failure)
            Path(scratch, path.name).replace(path)
    return path


def _find_javac() -> str:
    home = os.environ.get("JAVA_HOME")
    if found := (home and shutil.which("javac", path=Path(home, "bin"))) or shutil.which("javac"):
        return found
    raise MeasureError(
        "fairlap compiles its Android runner once, and there is no javac on PATH. Install a JDK with "
        "`sudo apt install default-jdk-headless`, or set JAVA_HOME to Android Studio's jbr folder."
    )


def _find_d8() -> str:
    if found := shutil.which("d8"):
        return found
    for sdk in filter(None, [*map(os.environ.get, ("ANDROID_HOME", "ANDROID_SDK_ROOT")), *_SDK_FOLDERS]):
        if versions := list(Path(sdk).expanduser().glob("build-tools/*/d8")):
            return str(max(versions, key=lambda d8: [int(part) for part in re.findall(r"\d+", d8.parent.name)]))
    raise MeasureError(
        "fairlap needs d8 to build its Android runner once, and found none. Install the Android SDK's build-tools "
        "(`sdkmanager 'build-tools;35.0.0'`), and set ANDROID_HOME to the SDK."
    )


def _run(command: list[str | Path], failure: str) -> None:
    done = call_here([os.fspath(word) for word in command])
    if done.returncode:
        raise MeasureError(f"{failure}{log_ending(done.stdout + done.stderr, 15)}")
