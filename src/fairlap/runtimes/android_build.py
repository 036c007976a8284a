"""Builds the Java runner for a phone's shell on first use, from one runtime's Android library."""

import hashlib
import os
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from fairlap.errors import InputError, MeasureError
from fairlap.formats.android import read_alignment
from fairlap.formats.sniff import read_start
from fairlap.platforms import Bundle, cache_folder, call_here
from fairlap.protocol import log_ending

APP_PROJECT = Path(__file__).parents[1] / "runners" / "android"
_MIN_SDK = 26
_EMPTY_PROJECT = """<project><modelVersion>4.0.0</modelVersion>
<groupId>fairlap</groupId><artifactId>fetch</artifactId><version>1</version></project>"""
_SDK_FOLDERS = ("~/Android/Sdk", "~/Library/Android/sdk")


@dataclass(frozen=True)
class AndroidLibrary:
    """A runtime's official library for Android."""

    name: str
    key: str  # It names the engine's folder in runners/android, and the version in gradle.properties there.
    engine: str  # As `setup` names it.
    artifact: str  # Its group and name in Maven.
    native: str  # A pattern for the name of its own native library.
    versions: str  # Those that the engine can be built on, in words.
    # It takes the version and the accelerator, and returns the coordinates of what else is needed at run time.
    dependencies: Callable[[str, str | None], Sequence[str]] = lambda version, accelerator: ()
    published_in: str = "Maven Central"

    def default_version(self) -> str:
        """Returns the version that the app is built on, so that the shell and the app measure the same."""
        properties = (APP_PROJECT / "gradle.properties").read_text(encoding="utf-8")
        return str(re.findall(rf"^{self.key}=(\S+)", properties, re.M)[0])

    def sources(self) -> list[Path]:
        """Returns the Java files of the runner with this engine."""
        return sorted(path for folder in ("runner", self.key) for path in (APP_PROJECT / folder).rglob("*.java"))


@dataclass(frozen=True)
class Processor:
    """What native code has to fit on a phone."""

    abi: str
    page_size: int


def build_bundle(
    library: AndroidLibrary, given: str | Path, accelerator: str | None, phone: Processor
) -> tuple[Bundle, str]:
    """Returns the dex with its native libraries, and a hash of the library. `given` is a version or an .aar."""
    own = given if isinstance(given, Path) else _fetch(f"{library.artifact}:{given}:aar", library)
    _check_library(library, own, phone.abi)
    version = library.default_version() if isinstance(given, Path) else given
    archives = [own, *(_fetch(each, library) for each in library.dependencies(version, accelerator))]
    for archive in archives:
        _check_pages(archive, phone)
    build = hashlib.sha256(own.read_bytes()).hexdigest()[:16]
    sources = [source.read_bytes() for source in library.sources()]
    key = hashlib.sha256(repr((build, phone.abi, [archive.name for archive in archives[1:]], sources)).encode())
    folder = cache_folder() / f"android-{key.hexdigest()[:16]}"
    if not folder.exists():
        _build(library, archives, phone.abi, folder)
    return Bundle(folder / "runner.jar", tuple(sorted(folder.glob("*.so")))), build


def _build(library: AndroidLibrary, archives: list[Path], abi: str, folder: Path) -> None:
    javac, d8 = _find_javac(), _find_d8()
    print(f"Building the Android runner for {archives[0].name} (once)", file=sys.stderr)
    folder.parent.mkdir(parents=True, exist_ok=True)
    # Each command builds apart and renames, so two at once never see half a folder.
    with tempfile.TemporaryDirectory(dir=folder.parent) as name:
        scratch, made = Path(name), Path(name, "made")
        made.mkdir()
        jars = [_unpack(archive, abi, scratch / f"{place}.jar", made) for place, archive in enumerate(archives)]
        # Java 8, because later ones link to methods of ByteBuffer that Android lacks.
        options = ["--release", "8", "-nowarn", "-encoding", "UTF-8", "-cp", os.pathsep.join(map(str, jars))]
        advice = f"It needs a JDK from 17 on, and {library.name} {library.versions}."
        _run([javac, *options, "-d", scratch, *library.sources()], f"The Android runner didn't compile. {advice}")
        options = ["--release", "--min-api", str(_MIN_SDK), "--output", str(made / "runner.jar")]
        advice = "Install the Android SDK's latest build-tools."
        _run([d8, *options, *jars, *scratch.rglob("*.class")], f"{d8} failed. {advice}")
        if not folder.exists():
            made.rename(folder)


def _check_library(library: AndroidLibrary, path: Path, abi: str) -> None:
    start = read_start(path)  # Says why a file can't be read.
    names = []
    if start.startswith(b"PK"):
        with _opened(path) as archive:
            names = archive.namelist()
    abis = [found[1] for name in names if (found := re.fullmatch(rf"jni/([^/]+)/lib(?:{library.native})\.so", name))]
    if not abis or "classes.jar" not in names:
        raise InputError(
            f"{path} is not {library.name}'s Android library. On a phone, --runtime takes a version of "
            f"{library.artifact}, or your own build of that .aar. Models of several runtimes need one each."
        )
    if abi not in abis:
        raise InputError(f"{path} is built for {', '.join(abis)}, and the phone is {abi}. Build it for that ABI.")


def _check_pages(archive: Path, phone: Processor) -> None:
    with _opened(archive) as aar:
        for name, entry in _native_libraries(aar, phone.abi).items():
            with aar.open(entry) as stream:
                alignment = read_alignment(stream.read(4096))
            if alignment and alignment < phone.page_size:
                raise InputError(
                    f"{name} in {archive.name} can't load on this phone: it is aligned for pages of "
                    f"{alignment >> 10} KB, and the phone's are {phone.page_size >> 10} KB. Give --runtime a newer "
                    f"version, or link your own with -Wl,-z,max-page-size={phone.page_size}."
                )


def _unpack(archive: Path, abi: str, jar: Path, libraries: Path) -> Path:
    """Returns the archive's classes, and puts its native libraries in a folder."""
    if archive.suffix == ".jar":
        return archive
    with _opened(archive) as aar:
        files = {libraries / name: aar.read(entry) for name, entry in _native_libraries(aar, abi).items()}
        files[jar] = aar.read("classes.jar")
    for path, data in files.items():  # A full disk is no fault of the archive's.
        if not path.exists():
            path.write_bytes(data)
    return jar


def _native_libraries(aar: zipfile.ZipFile, abi: str) -> dict[str, str]:
    found = (re.fullmatch(rf"jni/{re.escape(abi)}/([^/]+\.so)", name) for name in aar.namelist())
    return {entry[1]: entry[0] for entry in found if entry}


@contextmanager
def _opened(archive: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(archive) as opened:
            yield opened
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, RuntimeError, OSError) as error:
        raise InputError(f"{archive} can't be unpacked ({error}). Delete it, and get or build it again.") from None


def _fetch(coordinates: str, library: AndroidLibrary) -> Path:
    """Maven knows the user's mirrors and proxies."""
    _, name, version, kind = coordinates.split(":")
    path = cache_folder() / f"{name}-{version}.{kind}"
    if path.exists():
        return path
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
        done = call_here([*command, f"-Dartifact={coordinates}", f"-DoutputDirectory={scratch}"])
        if re.search(rf"(Could not find artifact|Failure to find) \S*:{name}:|:{name}:\S+ was not found", done.stdout):
            raise InputError(
                f"Maven's repositories have no {name} {version}. {library.name} is published in "
                f"{library.published_in}: check that Maven's settings.xml reaches it, and that this version is there. "
                f"fairlap takes {library.name} {library.versions}, and {library.default_version()} without --runtime."
            )
        if done.returncode:
            log = log_ending(done.stdout + done.stderr, 15)
            raise MeasureError(f"Maven could not get {coordinates}. Check the network and Maven's settings.xml.{log}")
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
