"""An emulator is noticed, and its times decide nothing. tests/arm does the same under a real one."""

from types import SimpleNamespace

import pytest
from msgspec.structs import asdict
from scripted import MS, ScriptedDevice, record_of, report_of

from fairlap.benchmark.result import Result
from fairlap.devices.adb import AndroidPhone
from fairlap.devices.emulation import maps_an_emulator
from fairlap.devices.machine import Machine
from fairlap.record import store
from fairlap.record.observations import Device
from fairlap.suites.analysis import Outcome, SuiteReport
from fairlap.suites.junit import render_junit


def device(emulator):
    return ScriptedDevice(facts=Device(name="local", cpus=8, emulator=emulator))


@pytest.mark.parametrize(
    ("access", "path", "emulated"),
    [
        ("r-xp", "/usr/bin/qemu-aarch64-static", True),
        ("r-xp", "/usr/libexec/qemu-binfmt/aarch64-binfmt-P", True),
        ("r-xp", "/usr/bin/qemu-aarch64 (deleted)", True),
        ("r-xp", "/dev/.buildkit_qemu_emulator", True),
        ("r-xp", "/run/rosetta/rosetta", True),
        ("r-xp", "/home/qemu/runner-1", False),
        ("r-xp", "/opt/libqemu_ops.so", False),
        ("r--p", "/tmp/qemu-model", False),
    ],
)
def test_an_emulators_code_among_the_mappings(access, path, emulated):
    assert maps_an_emulator(f"1000-2000 {access} 00000000 fe:00 7     {path}\n3000-4000 rw-p 0 00:00 0") == emulated


@pytest.mark.parametrize(
    ("line", "emulator"),
    [
        ("CPU implementer\t: 0x00", True),
        ("CPU implementer\t: 0x41", None),
        ("model name\t: QEMU TCG CPU version 2.5+", True),
        ("model name\t: QEMU Virtual CPU version 2.5+", None),  # As KVM has it too.
    ],
)
def test_a_cpu_that_exists_only_in_software(line, emulator):
    assert Machine(lambda _: {"proc/cpuinfo": f"processor\t: 0\n{line}\n"}).describe("", "").emulator is emulator


@pytest.mark.parametrize(("latency", "on_a_device"), [(MS // 2, "pass"), (2 * MS, "fail")])
def test_neither_a_gate_nor_a_budget_is_decided(latency, on_a_device):
    limits = {"gate": 0.05, "budgets": {"latency": MS, "file_size": 10**6}}
    real, emulated = (report_of({"a": MS, "b": latency}, device=device(each), **limits) for each in (None, True))
    assert [each.result for each in real.gate if each.check == "latency"] == [on_a_device] * 2
    assert {each.result for each in emulated.gate if each.check != "file_size"} == {"undecided"}
    assert {each.result for each in emulated.gate if each.check == "file_size"} == {"pass"}
    assert emulated.exit_code == 4 and emulated.warnings[0].code == "emulator"
    assert "an emulator's" in Result.of(emulated).document().answer and "emulator" not in str(Result.of(real))


def test_history_and_saved_records_keep_it_apart(fairlap, tmp_path):
    for name, emulator in {"1": None, "2": False, "3": True}.items():
        record = record_of({"a": 50 * MS if emulator else MS}, device=device(emulator))
        store.save(record, tmp_path / f"{name}.fairlap")
    lines = fairlap("history", ".", "--json", "--benchmark-json", "latest.json").json["lines"]
    assert {line["label"]: len(line["trends"][0]["points"]) for line in lines} == {"a": 2, "a on an emulator": 1}
    assert "local emulator) latency" in (tmp_path / "latest.json").read_text()
    for sides in (("3.fairlap", "1.fairlap"), ("3.fairlap", "3.fairlap")):
        assert fairlap("compare", *sides, "--gate", "900%").exit_code == 4


@pytest.mark.parametrize(
    ("serial", "maker", "emulator"), [("A1", "0x41", False), ("A1", "0x00", True), ("emulator-5554", "0x41", True)]
)
def test_an_android_emulator_with_a_phones_properties(serial, maker, emulator):
    answers = {"getprop": "[ro.build.version.sdk]: [34]\n[ro.hardware]: [qcom]\n"}
    shell = SimpleNamespace(name="adb", pid=1, parent=1, run=lambda script: answers.get(script, ""))
    shell.attempt = lambda script: (0, f"/proc/cpuinfo:processor\t: 0\n/proc/cpuinfo:CPU implementer\t: {maker}\n")
    assert AndroidPhone(shell, serial).describe().emulator is emulator


@pytest.mark.parametrize("emulator", [None, True])
def test_junit_says_whose_times_it_holds(emulator):
    report = SuiteReport(
        **asdict(report_of({"a": MS}, device=device(emulator))), outcomes=[Outcome(label="a", result="measured")]
    )
    assert ("an emulator's" in render_junit(report)) == bool(emulator)
