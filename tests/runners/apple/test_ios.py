"""`--device ios` against scripted Xcode programs, behind which the app's real core runs real models."""

import marshal
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest
from conformance import gone
from conftest import cached
from devices.moments import shorten

from fairlap import protocol
from fairlap.devices import ios_launch, open_device, xcode
from fairlap.devices.apple import read_listed
from fairlap.generation.prompts import exact_prompt
from fairlap.measure import heat
from fairlap.runtimes.executorch import ios
from fairlap.runtimes.executorch.build import compile_command
from fairlap.runtimes.executorch.install import find_install

pytestmark = pytest.mark.apple
HERE = Path(__file__).parent
CORE = ios.PACKAGE.parent / "Sources" / "FairlapCore"
UDID, TEAM = "00008130-000A1B2C3D4E5F60", "A1B2C3D4E5"
QUICK = ("--device", "ios", "--threads", "1", "--time", "0.001")
FACTS = {"model": "iPhone16,1", "release": "18.1", "cpus": 6, "memory": 8 << 30, "simulator": False, "debug": False}
STATE = {"thermalStatus": 0, "lowPower": False, "battery": 0.8, "onBattery": False}


def listed(udid=UDID, platform="iOS", reality="physical", release="18.1", mode="enabled", **link):
    return {
        "identifier": "19586D29-0000-0000-0000-30AA8C3F273D",
        "hardwareProperties": {"udid": udid, "platform": platform, "reality": reality, "productType": "iPhone16,1"},
        "deviceProperties": {"name": "A private name", "osVersionNumber": release, "developerModeStatus": mode},
        "connectionProperties": {"pairingState": "paired", "tunnelState": "disconnected", "transportType": "wired"}
        | link,
    }


AWAY = listed("AWAY", tunnelState="unavailable", transportType=None)


@pytest.fixture(scope="session")
def core():
    install = find_install(None)
    sources = sorted([*CORE.rglob("*.*"), *(xcode.RUNNERS / "native").iterdir()])

    def build(folder):
        command = compile_command(install, sorted(CORE.glob("*.cpp")))
        subprocess.run([*command, "-O0", "-w", "-shared", "-fPIC", "-o", folder / "core.so"], check=True)

    return cached("apple-core", ([file.read_bytes() for file in sources], install), build) / "core.so"


class Phone:
    def __init__(self, folder, core):
        self.folder, self.files = folder, folder / ios_launch.FOLDER
        self._script = {"xcode": "Xcode 16.2", "core": str(core), "app": str(HERE / "stand_in_app.py")}
        others = [AWAY, listed("WATCH", platform="watchOS"), listed("SIMULATOR", reality="simulated")]
        self.script(devices=[*others, listed()], phone=FACTS | STATE)

    def script(self, **changes):
        self._script |= changes
        (self.folder / "script").write_bytes(marshal.dumps(self._script))

    def take_calls(self):
        calls = (self.folder / "calls").read_text().splitlines()
        (self.folder / "calls").unlink()
        return calls

    def app_is_gone(self):
        return gone(int((self.folder / "pid").read_text()), 5)


@pytest.fixture
def phone(core, tmp_path, monkeypatch):
    folder = tmp_path / "the phone"
    folder.mkdir()
    for name in ("xcrun", "xcodebuild"):
        (folder / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "{HERE}/scripted_xcode.py" {name} "$@"\n')
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    monkeypatch.setenv("PHONE", str(folder))
    monkeypatch.setenv("FAIRLAP_TEAM", TEAM)
    monkeypatch.setattr(xcode, "cache_folder", lambda: tmp_path / "cache")
    shorten(monkeypatch, rounds=1)
    monkeypatch.setattr(ios_launch, "LEAD_IN", 1_000_000)
    monkeypatch.setattr("fairlap.inspecting.devices._WATCH_SECONDS", 0.02)
    return Phone(folder, core)


def checked(zoo, name):
    return zoo / f"{name}.pte", "--input", zoo / f"{name}.in.safetensors", "--expect", zoo / f"{name}.out.safetensors"


def test_a_run_gives_the_usual_record_and_a_second_copies_nothing(fairlap, phone, zoo):
    outcome = fairlap("run", *checked(zoo, "cnn"), *QUICK, "--json")
    assert outcome.exit_code == 0, outcome.stderr
    here = fairlap("run", *checked(zoo, "cnn"), *QUICK[2:], "--json").case
    assert outcome.case["metrics"].keys() == here["metrics"].keys() and outcome.case["outputs"] == here["outputs"]
    device = outcome.json["devices"][0]
    assert [device[key] for key in ("system", "model", "cpus", "context")] == ["iOS", "iPhone16,1", 6, "app"]
    assert not any(private in outcome.stdout for private in (UDID, TEAM, "private name"))
    (build,) = [call for call in phone.take_calls() if "-project" in call]
    assert "-configuration Release" in build and f"DEVELOPMENT_TEAM={TEAM}" in build
    assert phone.app_is_gone()

    assert fairlap("run", *checked(zoo, "cnn"), *QUICK).exit_code == 0
    costly = [call for call in phone.take_calls() if any(word in call for word in ("-project", "install", "copy to"))]
    assert costly and all("/launch-" in call for call in costly)

    assert fairlap("devices", "--device", "ios", "--clean", "--json").json["devices"][0]["fit"]
    assert list(phone.files.iterdir()) == []


@pytest.mark.parametrize("name", ["total", "in_place", "split"])
def test_state_rewritten_inputs_and_weights(fairlap, phone, zoo, name):
    weights = ("--weights", zoo / "split.ptd") if name == "split" else ()
    arguments = *checked(zoo, name)[:3], *weights, "--json"
    outcome = fairlap("run", *arguments, *QUICK)
    assert outcome.exit_code == 0 and outcome.case["outputs"] == fairlap("run", *arguments, *QUICK[2:]).case["outputs"]


def test_compare_pairs_whole_launches_on_a_hot_phone(fairlap, phone, zoo, monkeypatch):
    monkeypatch.setattr(heat, "SECONDS_IN_ALL", 0)
    phone.script(phone=FACTS | STATE | {"thermalStatus": 2, "battery": 0.1})
    outcome = fairlap("compare", zoo / "mlp.pte", zoo / "mlp_retrained.pte", *QUICK, "--tolerance", "off", "--json")
    assert outcome.json["comparisons"] and {"not-interleaved", "throttled", "low-battery"} <= set(outcome.warnings)


def test_text_is_the_same_as_on_this_machine(fairlap, phone, tiny_llama):
    asked = "llm", tiny_llama, "--prompt", 'A "naïve"\n100% test', "--new-tokens", "6", "--json"
    assert fairlap(*asked, *QUICK).case["metrics"]["steady_memory"]["value"] > 0
    outcome = fairlap(*asked, *QUICK)
    assert outcome.exit_code == 0, outcome.stderr
    there, here = outcome.case, fairlap(*asked, *QUICK[2:]).case
    assert there["generation"]["text"] == here["generation"]["text"]
    assert there["metrics"]["prompt_tokens"] == here["metrics"]["prompt_tokens"]
    assert {"time_to_first_token", "decode_rate", "token_latency"} <= there["metrics"].keys()
    assert "tokenizer_load_time" not in there["metrics"]
    assert "peak is the app itself" in " ".join(fairlap("report", outcome.json["records"][0]).stdout.split())
    for option, cause in ((("--depth", "8"), "takes no --depth"), (("--data", __file__), "gives no logits")):
        assert cause in fairlap(*asked, *QUICK, *option).stderr


def talking(device, model, **environment):
    runner = protocol.Runner(None, [], ios.explain, environment=environment)
    device.platform.stage(model)
    talk = protocol.Conversation(runner, device.start(runner, None), device.platform.stage, 60)
    talk.greet()
    talk.ask("", protocol.Ready, "setup", {"threads": 1})
    return talk


def test_prompts_have_an_exact_length(phone, tiny_llama):
    from tokenizers import Tokenizer

    file = tiny_llama.with_suffix(".tokenizer.json")
    with open_device("ios") as device, closing((talk := talking(device, tiny_llama, FAIRLAP_TEXT="1")).channel):
        talk.ask("", protocol.Timed, "load", {"model": tiny_llama, "tokenizer": file})

        def count(text):
            return talk.ask("", protocol.Counted, "count", {"text": text}).tokens

        for tokens in (1, 2, 17, 60):
            made = exact_prompt(count, tokens)
            assert tokens == len(Tokenizer.from_file(str(file)).encode(made, add_special_tokens=False))
        assert count("the ferry " * 100) is None


def test_only_blocks_are_led_in_and_only_whole_files_run(phone, zoo):
    with open_device("ios") as device, closing((talk := talking(device, zoo / "mlp.pte")).channel):
        model = {"model": zoo / "mlp.pte", "method": "forward"}
        talk.ask("", protocol.Accepted, "examples", {**model, "prefix": "example"})
        talk.ask("", protocol.Timed, "load", model)
        talk.ask("", protocol.Accepted, "input", {"index": 0, "shape": (1, 16), "file": "example0"})
        assert [len(talk.ask("", protocol.Samples, "run", {"count": n}).samples) for n in (1, 2, 3, 4)] == [1, 2, 3, 4]
        sent = sorted(phone.files.glob("launch-*"))
        assert [file.read_text().count("run ") for file in sent[-4:]] == [1, 1, 2, 2]
        following = sent[0].with_name(f"{sent[0].name[:-1]}{len(sent)}")
        following.write_text("memory\n")
        with pytest.raises(TimeoutError):
            talk.channel.receive(0.2)
    assert phone.app_is_gone()


def test_devices_lists_the_phones_that_are_there(fairlap, phone, monkeypatch):
    monkeypatch.delenv("FAIRLAP_TEAM")
    phone.script(devices=[AWAY, listed(), listed("NEW", pairingState="unpaired"), listed("WATCH", platform="watchOS")])
    report = fairlap("devices", "--json").json
    assert [each["device"]["name"] for each in report["devices"] if "ios" in each["device"]["name"]] == [f"ios:{UDID}"]
    assert "not paired" in report["unusable"]["ios:NEW"] and "ios:AWAY" not in report["unusable"]
    shown = fairlap("devices", "--device", f"ios:{UDID}").stdout
    assert report["devices"][-1]["fit"] is None and "not checked" in " ".join(shown.split())
    assert "fit to" not in shown and "Container" not in shown
    assert not any("-project" in call or "launch" in call for call in phone.take_calls())


LAUNCH = "xcrun devicectl device process launch"
FAULTS = {
    "no Xcode": ({"xcode": None}, 2, "no Xcode here"),
    "an old Xcode": ({"xcode": "Xcode 15.4"}, 2, "only Xcode 15"),
    "no phone": ({"devices": [AWAY]}, 3, "finds no iPhone"),
    "two phones": ({"devices": [listed(), listed("OTHER")]}, 2, f"ios:{UDID}, ios:OTHER"),
    "an old iOS": ({"devices": [listed(release="16.7.2")]}, 2, "runs iOS 16.7.2"),
    "unpaired": ({"devices": [listed(pairingState="unpaired")]}, 3, "tap Trust"),
    "Developer Mode": ({"devices": [listed(mode="disabled")]}, 3, "Developer Mode off"),
    "locked": ({"locked": True}, 3, "is locked"),
    "locked later": ({"failing": {LAUNCH: "the device was not, or could not be, unlocked"}}, 3, "is locked"),
    "untrusted": ({"failing": {LAUNCH: "its profile has not been explicitly trusted"}}, 3, "Trust your team"),
    "no account": ({"failing": {"xcodebuild -project": "error: No Account for Team"}}, 2, "can't sign for the team"),
    "a broken build": ({"failing": {"xcodebuild -project": "a.swift:1: error: no such module"}}, 3, "no such module"),
    "Low Power Mode": ({"phone": FACTS | STATE | {"lowPower": True}}, 3, "Low Power Mode"),
    "off the screen": ({"exit": 72}, 3, "left the screen"),
    "no memory": ({"on": {"command": "load", "signal": signal.SIGKILL.value}}, 3, "too much memory"),
    "a crash": ({"on": {"command": "run", "signal": signal.SIGSEGV.value}}, 3, "SIGSEGV"),
}


def said(outcome):
    return " ".join((outcome.stdout + outcome.stderr).split())


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_has_its_message(fairlap, phone, zoo, fault):
    script, code, words = FAULTS[fault]
    phone.script(**script)
    outcome = fairlap("run", zoo / "mlp.pte", *QUICK)
    assert outcome.exit_code == code and words in said(outcome)


@pytest.mark.parametrize("call", ["xcrun devicectl list", LAUNCH])
def test_a_silent_devicectl_is_given_up_on(fairlap, phone, zoo, monkeypatch, call):
    phone.script(failing={call: None})
    monkeypatch.setattr(xcode, "ANSWER_SECONDS", 1)
    outcome = fairlap("run", zoo / "mlp.pte", *QUICK)
    assert outcome.exit_code == 3 and "gave no answer in 1 s" in said(outcome)


def test_an_old_result_is_never_used(fairlap, phone, zoo):
    phone.files.mkdir(parents=True)
    (phone.files / "launch-0123-output-9-0").write_bytes(bytes(16))
    phone.script(console='launch-0123 answer {"time":1}', on={"command": "load", "signal": None})
    outcome = fairlap("run", zoo / "mlp.pte", *QUICK, "--timeout", "1")
    assert outcome.exit_code == 3 and "gave no answer for 1 s while loading the model" in said(outcome)
    assert phone.app_is_gone() and not list(phone.files.glob("launch-0123*"))


def test_a_copy_that_was_cut_short_is_made_again(fairlap, phone, zoo):
    phone.script(room=100)
    outcome = fairlap("run", zoo / "mlp.pte", *QUICK)
    assert outcome.exit_code == 3 and "is full" in said(outcome)
    phone.script(room=10**9)
    with open_device("ios") as device:
        assert (phone.files / device.platform.stage(zoo / "mlp.pte")).read_bytes() == (zoo / "mlp.pte").read_bytes()


def test_the_team_and_the_phone_are_chosen(fairlap, phone, zoo, monkeypatch):
    monkeypatch.delenv("FAIRLAP_TEAM")
    for device, words in {"ios": "none is given", "ios:team=a b": "A B is not one", "ios:-x": "no iPhone -x"}.items():
        outcome = fairlap("run", zoo / "mlp.pte", "--device", device)
        assert outcome.exit_code == 2 and words in said(outcome)
    assert "can't be reached" in said(fairlap("run", zoo / "mlp.pte", "--device", "ios:AWAY"))
    with open_device(f"ios:{UDID.lower()},team=zzzzz99999") as device:
        device.platform.stage(zoo / "mlp.pte")
        assert "team" not in device.describe().name
    assert b"dev.fairlap.appZZZZZ99999" in (phone.folder / "installed").read_bytes()


def test_what_the_app_lacks_is_refused(fairlap, phone, zoo):
    assert "iOS takes no --library or --runtime" in said(fairlap("run", zoo / "mlp.pte", *QUICK, "--runtime", "x"))
    outcome = fairlap("run", zoo / "custom.pte", *QUICK)
    assert outcome.exit_code == 2 and "the app lacks a kernel" in said(outcome)


def test_profile_names_the_operators_that_a_computer_does(fairlap, phone, zoo):
    there, here = (fairlap("profile", zoo / "cnn.pte", *options, "--json").case for options in (QUICK, QUICK[2:]))
    assert there["status"] == "ok", there["error"]
    names = [sorted(operator["op"] for operator in case["operators"]) for case in (there, here)]
    assert "convolution" in names[0] and names[0] == names[1]


@pytest.mark.parametrize("mode", ["enabled", "disabled"])
@pytest.mark.parametrize(
    "link", [{}, {"tunnelState": "unavailable", "transportType": None, "pairingState": "unpaired"}]
)
def test_a_phone_is_read_without_the_groups_that_xcode_27_deprecates(mode, link):
    old = listed(mode=mode, **link)
    connection = old["connectionProperties"].copy()
    connection["state"] = connection.pop("tunnelState")
    properties = {
        "hardware": old["hardwareProperties"],
        "connection": connection,
        "software": {"osVersionNumber": {"stringValue": "18.1"}},
        "state": {"developerModeStatus": {mode: {}}},
    }
    [before, after] = read_listed({"devices": [old, {"identifier": old["identifier"], "properties": properties}]})
    assert before == after and (after.developer_mode_off, after.reachable) == (mode == "disabled", not link)


def test_a_second_command_waits(phone):
    waiting = threading.Event()

    def second():
        with open_device("ios") as device, device.exclusive(waiting.set):
            pass

    with open_device(f"ios:{UDID}") as device, device.exclusive(pytest.fail):
        (thread := threading.Thread(target=second)).start()
        assert waiting.wait(30) and thread.is_alive()
    thread.join()


def test_without_xcode_on_the_path(fairlap, zoo, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    outcome = fairlap("run", zoo / "mlp.pte", "--device", "ios")
    assert outcome.exit_code == 2 and "no Xcode here" in said(outcome)


def test_ctrl_c_ends_the_app(phone, zoo, tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRLAP_CACHE", str(tmp_path / "cache"))
    phone.script(on={"command": "load", "signal": None})
    with subprocess.Popen([sys.executable, "-m", "fairlap", "run", zoo / "mlp.pte", *QUICK], cwd=tmp_path) as host:
        while host.poll() is None and not list(phone.files.glob("launch-*-1")):
            time.sleep(0.02)
        host.send_signal(signal.SIGINT)
    assert host.returncode == 130 and phone.app_is_gone()
