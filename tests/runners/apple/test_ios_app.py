"""What can be known of the app without Xcode or Swift. scripts/swift-on-linux runs the package's own tests."""

import json
import plistlib
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import CACHE, cached

from fairlap.catalog.index import CATALOG
from fairlap.devices.xcode import RUNNERS
from fairlap.runtimes.executorch.install import find_install

pytestmark = pytest.mark.apple
APP = RUNNERS / "apple"
SOURCES = APP / "FairlapKit" / "Sources"
ZIG = CACHE / "apple-tools" / "ziglang" / "zig"
RESULT = {
    "fairlapApp": 1,
    "model": "net.pte",
    "executorch": "1.5.0",
    "threads": 4,
    "phone": {"model": "iPhone16,1", "release": "18.1", "cpus": 6, "memory": 8 << 30, "thermalStatus": 0}
    | {"simulator": False, "debug": False, "lowPower": False},
    "samples": {"latency": [3e6, 1e6, 2e6], "load_time": [5e7], "peak_memory": [9e7]},
}


@pytest.mark.skipif(not ZIG.exists(), reason="needs scripts/tools/apple")
def test_the_core_compiles_for_arm64_macos():
    install, units = find_install(None), sorted(SOURCES.glob("FairlapCore/*.cpp"))
    headers = f"{install.folder}/include"

    def compile_all(folder):
        command = [ZIG, "c++", "-target", "aarch64-macos.14.0", "-std=c++17", "-O0", "-Wall", "-Werror", "-c"]
        command += ["-DC10_USING_CUSTOM_GENERATED_MACROS", "-isystem", headers]
        command += ["-isystem", f"{headers}/executorch/runtime/core/portable_type/c10"]
        for unit in units:
            subprocess.run([*command, unit, "-o", folder / f"{unit.stem}.o"], check=True)

    files = sorted([*SOURCES.glob("FairlapCore/**/*.*"), *(RUNNERS / "native").iterdir()])
    built = cached("apple-objects", ([file.read_bytes() for file in files], install), compile_all)
    native = (built / "native.o").read_bytes()
    assert native[:8] == bytes.fromhex("cffaedfe0c000001")  # Mach-O, arm64
    assert b"_task_info" in native and b"/proc/self/status" not in native


def test_the_project_is_whole_and_runs_release():
    project = (APP / "Fairlap.xcodeproj" / "project.pbxproj").read_text()
    defined = re.findall(r"^\t\t(FA\w{22}) = \{", project, re.M)
    assert len(defined) == len(set(defined)) and set(defined) == set(re.findall(r"FA\w{22}", project))
    files = [*APP.glob("App/*"), *APP.glob("AppTests/*")]
    assert set(re.findall(r'path = (\w+\.\w+); sourceTree = "<group>"', project)) == {file.name for file in files}
    assert "-all_load" in project and plistlib.loads((APP / "App" / "Info.plist").read_bytes())["UIFileSharingEnabled"]
    scheme = ElementTree.parse(APP / "Fairlap.xcodeproj" / "xcshareddata" / "xcschemes" / "Fairlap.xcscheme")
    assert [scheme.find(action).get("buildConfiguration") for action in ("LaunchAction", "TestAction")] == [
        "Release"
    ] * 2
    for target in scheme.iter("BuildableReference"):
        body = project.partition(f"\t\t{target.get('BlueprintIdentifier')} = {{")[2].partition("};")[0]
        assert f"name = {target.get('BlueprintName')};" in body


def test_the_screen_has_the_catalogs_titles():
    rows = re.findall(r'\("(\w+)", "([\w ]+)", \{', (SOURCES / "FairlapKit" / "Figures.swift").read_text())
    assert len(rows) > 8 and rows == [(name, CATALOG[name].title) for name, _ in rows]


def test_a_shared_result_is_imported(fairlap):
    Path("net.json").write_text(json.dumps(RESULT))
    outcome = fairlap("import", "net.json", "--json")
    values = {name: metric["value"] for name, metric in outcome.case["metrics"].items()}
    assert values == {"latency": 2e6, "load_time": 5e7, "peak_memory": 9e7}
    assert outcome.json["devices"][0]["model"] == "iPhone16,1" and outcome.warnings == []


@pytest.mark.parametrize(
    ("fact", "code"),
    [("debug", "debug-build"), ("simulator", "emulator"), ("lowPower", "throttled"), ("thermalStatus", "throttled")],
)
def test_a_doubtful_result_is_marked(fairlap, fact, code):
    phone = RESULT["phone"] | {fact: 2 if fact == "thermalStatus" else True}
    Path("net.json").write_text(json.dumps(RESULT | {"phone": phone}))
    assert fairlap("import", "net.json", "--json").warnings == [code]


@pytest.mark.parametrize("text", [json.dumps(RESULT)[:-20], json.dumps(RESULT | {"fairlapApp": 2})])
def test_a_cut_or_newer_result_is_refused(fairlap, text):
    Path("net.json").write_text(text)
    outcome = fairlap("import", "net.json")
    assert outcome.exit_code == 2 and "holds no result" in outcome.stderr


def test_the_performance_tests_metrics_are_imported(fairlap):
    units = re.findall(r'"(\w+)": \("([\w/]+)", ([\w-]+)\)', (APP / "AppTests" / "PerformanceTests.swift").read_text())
    line = "Test Case '-[FairlapTests.PerformanceTests testModel]' measured [{}, {}] average: {x}, values: [{x}]\n"
    Path("log").write_text("".join(line.format(name, unit, x=4e6 * float(scale)) for name, unit, scale in units))
    values = {name: metric["value"] for name, metric in fairlap("import", "log", "--json").case["metrics"].items()}
    assert len(units) == 6 and values == {name: pytest.approx(4e6) for name, _, _ in units}
