"""The app's screen and its manifest. test_adb.py has the host drive it."""

import os
import re
import socket
import subprocess
import time
import zipfile

import pytest
from android_tools import (
    APP,
    JAVA,
    TOOLS,
    classes,
    classpath,
    files,
    jar,
    libraries,
    library,
    on_the_jvm,
    robolectric,
    run,
)
from conftest import cached
from safetensors.numpy import load_file

from fairlap import protocol
from fairlap.formats.android import APP as PACKAGE
from fairlap.runtimes import executorch, litert, onnx
from fairlap.runtimes.android_build import APP_PROJECT

pytestmark = pytest.mark.android


def test_the_screen(zoo, tmp_path):
    def unpack(folder):
        for archive in robolectric("aar"):
            (folder / f"{archive.stem}.jar").write_bytes(zipfile.ZipFile(archive).read("classes.jar"))

    own = [classes(), *libraries()]
    unpacked = cached("android-test-libraries", (TOOLS / "pom.xml").read_bytes(), unpack)
    (tmp_path / "input").write_bytes(load_file(zoo / "mlp.in.safetensors")["0"].tobytes())
    load = {"model": zoo / "mlp.pte", "method": "forward", "takes": "tensor"}
    given = {"index": 0, "dtype": "float32", "shape": (1, 16), "file": tmp_path / "input"}
    setup = {"engine": "ExecuTorch"}
    cases = {
        "broken": [("setup", setup), ("load", {**load, "name": "broken", "method": "backward"})],
        "cleaned": [("load", {**load, "name": "cleaned", "model": "gone.pte"})],
        "mlp": [("setup", {**setup, "threads": 1}), ("load", {**load, "name": "mlp"}), ("input", given)],
        "story": [("setup", {**setup, "text": True}), ("load", {**load, "name": "story", "tokenizer": "t"})],
    }
    (tmp_path / "cases").mkdir()
    for name, commands in cases.items():
        (tmp_path / "cases" / name).write_bytes(b"".join(protocol.encode(*command) for command in commands))
    settings = {
        "cases": tmp_path / "cases",
        "java.io.tmpdir": tmp_path,
        "java.library.path": library() / "plain",
        "robolectric.offline": "true",
        "robolectric.usePreinstrumentedJars": "false",
        "robolectric.dependency.dir": TOOLS / "jars",
        "robolectric.graphicsMode": "LEGACY",
        "robolectric.sqliteMode": "LEGACY",
        "robolectric.conscryptMode": "OFF",
    }
    options = [f"-D{name}={value}" for name, value in settings.items()]
    options += [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in ("java.io", "java.lang", "java.util")]
    options += ["-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"]  # It loads thousands of classes.
    everything = classpath(*own, *robolectric("jar"), *files(unpacked, "*.jar"))
    assert "OK (5 tests)" in run(
        *JAVA, *options, "-cp", everything, "org.junit.runner.JUnitCore", "dev.fairlap.ScreenTest"
    )


def test_the_manifest_packages(tmp_path):
    classes()
    manifest = tmp_path / "AndroidManifest.xml"  # Gradle adds the package's name.
    text = re.sub(r'<[^<]*tools:node="remove" />', "", (APP / manifest.name).read_text())  # And it obeys these.
    manifest.write_text(text.replace("<manifest ", f'<manifest package="{PACKAGE}" '))
    run(
        "aapt",
        "package",
        "--min-sdk-version",
        "26",
        "-M",
        manifest,
        "-I",
        jar("android-all"),
        "-F",
        tmp_path / "app.apk",
    )
    badging = run("aapt", "dump", "badging", tmp_path / "app.apk")
    assert f"launchable-activity: name='{PACKAGE}.MainActivity'" in badging and "permission" not in badging


def test_the_app_and_the_shell_get_the_same_libraries():
    gradle = (APP_PROJECT / "build.gradle").read_text()
    for each in (executorch.android.LIBRARY, litert.LIBRARY, onnx.LIBRARY):
        version = each.default_version()
        assert f"library('{each.key}', '{each.artifact}')" in gradle and re.search(f"srcDirs .*'{each.key}'", gradle)
        for needed in each.dependencies(version, "gpu"):
            assert needed.rpartition(":")[0] in gradle.replace("$litertVersion", version)
    assert f"namespace = '{PACKAGE}'" in gradle


def test_the_app_answers_only_adb():
    name = f"fairlap-test-{os.getpid()}"

    def greeting():
        with socket.socket(socket.AF_UNIX) as peer:
            peer.settimeout(60)
            while peer.connect_ex(f"\0{name}"):
                assert app.poll() is None
                time.sleep(0.02)
            return peer.recv(11)

    with subprocess.Popen([*on_the_jvm("DrivenApp", "plain", "-Dstrangers=1"), name]) as app:
        try:
            assert (greeting(), greeting()) == (b"", b'{"protocol"')
            app.wait(60)  # It ends when the host hangs up.
        finally:
            app.kill()
