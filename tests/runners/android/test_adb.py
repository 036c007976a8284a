"""The commands on a phone, through real adb and adbd."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import zipfile
from fnmatch import fnmatch
from pathlib import Path

import conv_net
import litert_models
import numpy as np
import onnx_models
import pytest
from android_tools import HERE, TOOLS, library, require_tools, stand_ins
from conftest import cached, exported
from devices.moments import in_round, shorten, until
from phone import PROPERTIES, SERIAL, Phone, battery, script, thermal

from fairlap.devices.remote import Remote
from fairlap.record.store import load
from fairlap.runtimes import litert, onnx
from fairlap.runtimes.executorch.android import LIBRARY

pytestmark = pytest.mark.android

FOLDER = "/data/local/tmp/fairlap"
QUICK = ("--threads", "1", "--time", "0.001")
VERSIONS = [each.default_version() for each in (LIBRARY, litert.LIBRARY, onnx.LIBRARY)]
VERSION = VERSIONS[0]


@pytest.fixture(scope="module")
def booted():
    require_tools()
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # A socket's path must be short.
        phone = Phone(Path(folder))
        yield phone
        phone.close()


def as_if_fetched(cache):
    """Maven takes seconds to start, so only ExecuTorch's library goes through it."""
    for aar in stand_ins().glob("*.aar"):
        (cache / f"{aar.stem}-{VERSIONS[2 if 'onnx' in aar.name else 1]}.aar").symlink_to(aar)


@pytest.fixture
def phone(booted, monkeypatch):
    """The stand-ins take the published libraries' places, in a Maven repository and a cache of the tests' own."""
    booted.reset()
    booted.adb("connect", SERIAL)
    published = TOOLS / f"maven/org/pytorch/executorch-android/{VERSION}"
    published.mkdir(parents=True, exist_ok=True)
    shutil.copy(library() / "plain.aar", published / f"executorch-android-{published.name}.aar")
    monkeypatch.setenv("MAVEN_OPTS", f"{os.environ.get('MAVEN_OPTS', '')} -Dmaven.repo.local={TOOLS / 'maven'}")
    monkeypatch.setenv("FAIRLAP_CACHE", str(cached("android-cache", (library(), stand_ins(), VERSIONS), as_if_fetched)))
    monkeypatch.setenv("PATH", f"{booted.bin}:{os.environ['PATH']}")
    monkeypatch.delenv("ANDROID_SERIAL", raising=False)
    monkeypatch.setattr(tempfile, "tempdir", str(booted.shared))
    shorten(monkeypatch, rounds=1)  # Each launch is a JVM.
    yield booted
    booted.adb("connect", SERIAL)
    assert until(lambda: not runners(booted)), "something was left running"


@pytest.fixture(autouse=True)
def short_watch(monkeypatch):
    monkeypatch.setattr("fairlap.inspecting.devices._WATCH_SECONDS", 0.02)


@pytest.fixture(scope="module")
def models():
    return exported(HERE / "android_models.py")


def runners(phone):
    return phone.shell("pgrep -x java").split()


def checked(zoo, name):
    return zoo / f"{name}.pte", "--input", zoo / f"{name}.in.safetensors", "--expect", zoo / f"{name}.out.safetensors"


def assert_right(case):
    assert case["status"] == "ok", case["error"]
    assert case["outputs"] and all(each.get("identical") or each["max_abs_error"] < 1e-4 for each in case["outputs"])


def test_run_and_nothing_is_pushed_twice(phone, zoo, fairlap, tmp_path):
    model = tmp_path / 'it\'s a "$(touch pwned)" `model`.p$te'
    shutil.copy(zoo / "cnn.pte", model)
    arguments = ("run", model, *checked(zoo, "cnn")[1:], *QUICK, "--device", "adb", "--json", "--save", "r.fairlap")
    done = fairlap(*arguments)
    assert_right(done.case)
    assert done.case["runtime"]["runner"] == "java" and done.case["runtime"]["version"] == VERSION
    header = load(tmp_path / "r.fairlap").header
    facts = header.device
    assert (facts.model, facts.cpu, facts.release, facts.context) == ("Acme Heron 2", "Acme A200", "14", "shell")
    [state] = header.states
    assert (state.temperature, state.thermal_status, state.battery, state.before.temperature) == (35.5, 0, 0.8, 35.5)
    [dex] = phone.path(FOLDER).glob("files/*/runner.jar")
    assert b"Ldev/fairlap/Shell;" in zipfile.ZipFile(dex).read("classes.dex")

    def staged():
        return {path: path.stat().st_ctime_ns for path in phone.path(FOLDER).glob("files/*/*")}

    before = staged()
    assert fairlap(*arguments).exit_code == 0 and staged() == before
    assert not phone.path(FOLDER + "/files").stat().st_mode & 0o077, "other apps could read the model"
    assert fairlap("devices", "--device", f"adb:{SERIAL}", "--clean").exit_code == 0
    assert not list(phone.path("/data/local/tmp").iterdir())


@pytest.mark.parametrize("name", ["text", "channels_last", "dynamic", "scalars", "every_type", "rewriting"])
def test_outputs_match_pytorch(phone, zoo, models, fairlap, name):
    folder = models if (models / f"{name}.pte").exists() else zoo
    assert_right(fairlap("run", *checked(folder, name), *QUICK, "--device", "adb", "--json").case)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["cache.pte"], "Give --keep-state"),
        (["dtypes.pte"], "input 1 is bfloat16"),
        (["unplanned.pte"], "outside the memory plan"),
        (["split.pte", "--weights", "split.ptd"], "no separate weights"),
        (["custom.pte"], "no kernel for zoo::twice.out"),
        (["mlp.pte", "--runtime", "mlp.pte"], "is not ExecuTorch's Android library"),
        (["mlp.pte", "--library", "mlp.pte"], "takes no --library"),
    ],
)
def test_what_java_cannot_do_is_refused(phone, zoo, fairlap, arguments, words):
    done = fairlap("run", *(zoo / word if "." in word else word for word in arguments), *QUICK, "--device", "adb")
    assert done.exit_code == 2 and words in " ".join((done.stdout + done.stderr).split())


def said(done):
    return " ".join((done.stdout + done.stderr).split())


def test_a_newer_exporter_is_named_when_the_phone_refuses_a_model(phone, zoo, fairlap, monkeypatch, tmp_path):
    (tmp_path / "executorch-9.1.0.dev1.dist-info").mkdir()
    (tmp_path / "executorch-9.1.0.dev1.dist-info/METADATA").write_text("Name: executorch\nVersion: 9.1.0.dev1\n")
    monkeypatch.syspath_prepend(tmp_path)
    done = fairlap("run", zoo / "custom.pte", *QUICK, "--device", "adb")
    assert done.exit_code == 2 and f"ExecuTorch {VERSION} on the phone refused the model" in said(done)
    assert "beside fairlap is 9.1.0.dev1" in said(done) and "no kernel for zoo::twice.out" in said(done)


@pytest.fixture
def nets(tmp_path):
    """One network in each format. The ONNX one has its weights beside it."""
    external = {"save_as_external_data": True, "location": "net.data", "size_threshold": 0}
    return (
        exported(Path(conv_net.__file__)) / "net.pte",
        litert_models.net().save(tmp_path / "net.tflite"),
        onnx_models.save(tmp_path / "net.onnx", onnx_models.net(), **external),
    )


@pytest.mark.parametrize(("device", "versions"), [("adb", VERSIONS), ("adb-app", ["1.5.1", None, "1.22.0"])])
def test_three_runtimes_are_compared(phone, nets, fairlap, device, versions):
    np.save("image.npy", conv_net.IMAGE)
    np.savez("right.npz", *conv_net.expected(conv_net.IMAGE))
    options = ("--input", "image.npy", "--expect", "right.npz", "--device", device, "--json")
    report = fairlap("compare", *nets, *options, *QUICK).json
    cases = report["cases"]
    assert [case["runtime"]["name"] for case in cases] == ["ExecuTorch", "LiteRT Interpreter", "ONNX Runtime"]
    assert [case["runtime"].get("version") for case in cases] == versions
    assert [[each["result"] for each in case["outputs"]] for case in cases] == [["pass", "pass"]] * 3
    assert all(each["expected"]["result"] == "pass" for case in cases[1:] for each in case["outputs"])
    assert sum(each["metric"] == "latency" for each in report["comparisons"]) >= 2


def test_eval_scores_every_sample(phone, nets, fairlap):
    images = np.random.default_rng(0).normal(0, 1, (20, 3, 10, 10)).astype(np.float32)
    labels = conv_net.expected(images)[0].argmax(1)
    labels[:5] = (labels[:5] + 1) % 10
    np.savez("data.npz", image=images, label=labels)
    done = fairlap("eval", nets[2], nets[1], "--data", "data.npz", *QUICK, "--device", "adb", "--json")
    assert [case["metrics"]["accuracy"]["value"] for case in done.json["cases"]] == [0.75, 0.75]


def test_a_rate_paces_the_java_runner(phone, nets, fairlap):
    slow, fast = fairlap("run", nets[1], "--rate", "100,1e6", *QUICK, "--device", "adb", "--json").json["cases"]
    assert slow["settings"]["rate"] == 100 and 0 < slow["metrics"]["achieved_rate"]["value"] <= 101
    assert slow["metrics"]["response_time"]["value"] >= slow["metrics"]["latency"]["value"]
    assert fast["metrics"]["late_share"]["value"] == 1


def test_profile_traces_onnx_and_refuses_litert(phone, nets, fairlap):
    done = fairlap("profile", nets[2], *QUICK, "--device", "adb", "--json")
    assert any("Conv" in operator["op"] for operator in done.case["operators"])
    refused = fairlap("profile", nets[1], *QUICK, "--device", "adb", "--json")
    assert refused.exit_code == 2 and "Android library has no profiler" in said(refused) and not refused.stdout


def test_an_accelerator_must_take_an_operator(phone, nets, fairlap, tmp_path):
    model = litert_models.Builder()
    x = last = model.tensor("x", [-1])
    for op in ("ABS", "NEG", "CEIL"):  # The double of the GPU takes only the first.
        last = model.op(op, [last], model.tensor(op, [-1]))
    model.graph([x], [last]).save(tmp_path / "partly.tflite")
    np.save("x.npy", np.float32([1.5, -2.5, 0, 4]))
    np.save("y.npy", np.float32([-1, -2, -0.0, -4]))
    options = ("--accelerator", "gpu", *QUICK, "--device", "adb", "--json")
    done = fairlap("run", "partly.tflite", "--input", "x.npy", "--expect", "y.npy", *options)
    assert_right(done.case)
    assert done.case["settings"]["accelerator"] == "gpu" and "left 2 of the operators to the CPU" in done.stdout
    done = fairlap("run", nets[1], *options)
    assert done.exit_code == 2 and "put no operator on the accelerator gpu" in done.case["error"]
    assert "latency" not in done.case.get("metrics", {})


def test_a_library_for_small_pages_is_refused_on_large_ones(phone, nets, fairlap):
    phone.report(PAGE_SIZE="16384\n")
    done = fairlap("run", nets[1], "--device", "adb", "--json")
    assert done.exit_code == 2 and not done.stdout and "libtensorflowlite_jni.so in litert-" in said(done)
    assert "aligned for pages of 4 KB, and the phone's are 16 KB" in said(done)


def test_a_library_that_maven_lacks(phone, nets, fairlap, monkeypatch, tmp_path):
    """The real Maven, whose only repository is an empty folder."""
    mirror = f"<id>central</id><mirrorOf>*</mirrorOf><url>{(tmp_path / 'empty').as_uri()}</url>"
    (tmp_path / "empty").mkdir()
    (tmp_path / "settings.xml").write_text(f"<settings><mirrors><mirror>{mirror}</mirror></mirrors></settings>")
    script(tmp_path / "bin/mvn", f'exec {shutil.which("mvn")} -s {tmp_path / "settings.xml"} "$@"')
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    done = fairlap("run", nets[1], "--runtime", "1.99.0", "--device", "adb", "--json")
    assert done.exit_code == 2 and not done.stdout and "repositories have no litert 1.99.0" in said(done)


def test_state_can_carry_over(phone, zoo, fairlap):
    case = fairlap("run", zoo / "total.pte", "--keep-state", *QUICK, "--device", "adb", "--json").case
    assert case["status"] == "ok" and case["settings"] == {"keep_state": True}


def test_compare_takes_turns(phone, zoo, fairlap, tmp_path):
    arguments = ("--threads", "2", "--time", "0.001", "--device", "adb", "--save", "r.fairlap", "--json")
    done = fairlap("compare", zoo / "cnn_portable.pte", zoo / "cnn.pte", *arguments)
    assert done.json["comparisons"] and done.case["outputs"][0]["max_abs_error"] < 1e-4
    assert load(tmp_path / "r.fairlap").header.plan.interleaved


def test_profile_needs_a_build_with_the_tracer(phone, zoo, fairlap):
    arguments = ("profile", zoo / "cnn.pte", *QUICK, "--device", "adb", "--json")
    refused = fairlap(*arguments)
    assert refused.exit_code == 2 and "EXECUTORCH_ANDROID_PROFILING=ON" in refused.stderr and not refused.stdout
    refused = fairlap(*arguments, "--runtime", library() / "plain.aar")
    assert refused.exit_code == 2 and "EXECUTORCH_ANDROID_PROFILING=ON" in refused.case["error"]
    done = fairlap(*arguments, "--runtime", library() / "profiling.aar")
    assert "convolution" in {operator["op"] for operator in done.case["operators"]}
    assert "always-traced" in done.warnings


@pytest.mark.parametrize("device", ["adb", "adb-app"])
def test_llm_reports_the_text_runners_own_figures(phone, models, fairlap, device):
    lengths = ("--prompt-tokens", "40", "--new-tokens", "11")
    arguments = ("llm", models / "story.pte", *lengths, "--time", "0.001", "--device", device)
    done = fairlap(*arguments, "--json", "--html", "page.html", "--save", "r.fairlap")
    metrics = {name: metric["value"] for name, metric in done.case["metrics"].items()}
    wanted = {"prompt_tokens": 40, "decoded_tokens": 10, "prefill_rate": 200, "decode_rate": 20}
    assert metrics.items() >= (wanted | {"time_to_first_token": 200e6}).items()
    assert "token_latency" not in metrics and done.case["threads"] == 3
    assert "né w1" in fairlap("report", "r.fairlap").stdout
    assert "are 3 on this phone. Leave out --threads" in fairlap(*arguments, "--threads", "2", "--json").case["error"]


def test_the_host_drives_the_app(phone, zoo, fairlap, tmp_path):
    shutil.copy(zoo / "cnn.pte", tmp_path / "it's $HOME.pte")
    arguments = (*checked(zoo, "cnn")[1:], *QUICK, "--device", "adb-app", "--json", "--save", "r.fairlap")
    done = fairlap("compare", zoo / "cnn_portable.pte", "it's $HOME.pte", *arguments)
    assert_right(done.case)
    assert "not-interleaved" in done.warnings and load(tmp_path / "r.fairlap").header.device.context == "app"
    case = phone.path("/data/app-cases/it's $HOME.pte").read_text()
    assert [line.split()[0] for line in case.splitlines()] == ["setup", "load", "input"]
    for path in (word.partition("=")[2] for word in case.split() if FOLDER in word):
        assert phone.path(path).stat().st_mode & 0o004 and phone.path(path).parents[1].stat().st_mode & 0o007 == 1
    assert not phone.adb("forward", "--list").stdout.strip()
    phone.report(package="Unable to find package: dev.fairlap\n")
    missing = fairlap("run", zoo / "cnn.pte", "--device", "adb-app")
    assert missing.exit_code == 2 and "installRelease" in missing.stderr
    phone.report(package="    versionName=1.5.1\n")
    assert "from an older fairlap" in said(fairlap("run", zoo / "cnn.pte", "--device", "adb-app"))


def test_devices(phone, fairlap):
    found = fairlap("devices", "--json").json["devices"][-1]
    assert (found["device"]["name"], found["state"]["temperature"]) == (f"adb:{SERIAL}", 35.5)
    shown = fairlap("devices").stdout
    assert all(words in shown for words in ("Acme Heron 2", "Acme A200", "Android 14", "80%", "36 °C"))
    phone.report(battery=battery(19, False), thermalservice=thermal(3), properties=PROPERTIES + "[ro.boot.qemu]: [1]\n")
    found = fairlap("devices", "--device", "adb", "--json").json["devices"][0]
    assert {"throttled", "low-battery", "on-battery", "emulator"} <= {each["code"] for each in found["warnings"]}
    phone.report(properties=PROPERTIES.replace("[34]", "[25]"))
    assert "needs 8 or later" in fairlap("devices", "--device", "adb").stderr


def test_what_holds_a_phone_back_while_its_skin_is_cool(phone, fairlap, monkeypatch):
    def warnings():
        [found] = fairlap("devices", "--device", "adb", "--json").json["devices"]
        return {each["code"]: each["message"] for each in found["warnings"]}

    assert not {"throttled", "power-saving", "screen-off"} & set(warnings())
    phone.report(thermalservice=thermal(0, 95.0, cpu_status=3), low_power="1\n", power="  mWakefulness=Asleep\n")
    assert {"throttled", "power-saving", "screen-off"} <= set(warnings())

    phone.reset()
    read, folder = Remote.read_files, "sys/devices/system/cpu"
    speeds = {"scaling_max_freq": "1200000", "cpuinfo_max_freq": "3000000"}
    files = {f"{folder}/cpufreq/policy4/{name}": text for name, text in speeds.items()}
    files[f"{folder}/cpu0/cpufreq/scaling_governor"] = "schedutil"

    def with_cpufreq(device, patterns):
        asked = {path: text for path, text in files.items() if any(fnmatch(path, each) for each in patterns)}
        return {**read(device, patterns), **asked}

    monkeypatch.setattr(Remote, "read_files", with_cpufreq)
    found = warnings()
    assert "capped at 40% of their top speed" in found["throttled"] and "governor" not in found
    assert fairlap("devices", "--device", "adb", "--json").json["devices"][0]["device"]["governor"] == "schedutil"


def test_a_hot_phone_cools_first(phone, zoo, fairlap, monkeypatch, tmp_path):
    shorten(monkeypatch, rounds=2)
    phone.report(thermalservice=thermal(2, 71.0))
    monkeypatch.setattr(Remote, "wait", lambda self, seconds: phone.report(thermalservice=thermal(0, 40.0)))
    in_round(monkeypatch, 2, lambda: phone.report(thermalservice=thermal(1, 60.0)))
    done = fairlap("run", zoo / "mlp.pte", *QUICK, "--device", "adb", "--json", "--save", "r.fairlap")
    first, second = load(tmp_path / "r.fairlap").header.states
    assert first.cooled and first.before.temperature == 40
    assert (second.before.thermal_status, second.thermal_status) == (0, 1)
    assert "throttled" in done.warnings


@pytest.mark.parametrize(
    ("listed", "device", "code", "words"),
    [
        ("", "adb", 3, "finds no phone."),
        ("A\tdevice\nB\tdevice", "adb", 2, "--device: adb:A, adb:B"),
        ("A\tdevice", "adb:-H", 2, "finds no phone -H"),
        ("A\tunauthorized", "adb", 3, "accept the prompt"),
        ("A\toffline", "adb:A", 3, "is offline"),
        ("A\tno permissions (udev)", "adb", 3, "plugdev"),
        ("A\trecovery", "adb", 3, "not ready (recovery)"),
    ],
)
def test_no_usable_phone(fairlap, monkeypatch, tmp_path, listed, device, code, words):
    """An adb that only lists, since Linux's adbd has no way to refuse a key."""
    script(tmp_path / "bin/adb", f'[ "$*" = devices ] && echo "List of devices attached\n{listed}"')
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.delenv("ANDROID_SERIAL", raising=False)
    done = fairlap("devices", "--device", device)
    assert done.exit_code == code and words in " ".join(done.stderr.split())
    assert fairlap("devices").exit_code == 0


def test_without_adb(fairlap, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "platform-tools" in fairlap("devices", "--device", "adb").stderr
    assert len(fairlap("devices", "--json").json["devices"]) == 1


def test_a_full_disk(phone, zoo, fairlap):
    phone.shell(f"rm -r {FOLDER}; cat /dev/zero > /data/filler")
    try:
        done = fairlap("run", zoo / "mlp.pte", *QUICK, "--device", "adb", "--json")
    finally:
        phone.shell("rm /data/filler")
    assert done.exit_code == 3 and "Free some space" in done.case["error"]


@pytest.mark.parametrize("device", ["adb", "adb-app"])
@pytest.mark.parametrize("fault", ["cable", "memory"])
def test_a_fault_mid_run_keeps_the_finished_rounds(phone, zoo, fairlap, monkeypatch, tmp_path, device, fault):
    def strike():
        [runner] = runners(phone)
        phone.adb("disconnect", SERIAL) if fault == "cable" else phone.shell(f"kill -KILL {runner}")

    shorten(monkeypatch, rounds=2)
    in_round(monkeypatch, 2, strike)
    done = fairlap("run", zoo / "mlp.pte", *QUICK, "--device", device, "--json", "--save", "r.fairlap")
    assert done.exit_code == 3 and fault in done.case["error"]
    [case] = load(tmp_path / "r.fairlap").header.cases
    assert len(case.launches) == 1 and not case.outputs


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_host_leaves_nothing_running(phone, zoo, tmp_path, ending):
    models = [zoo / "cnn.pte", zoo / "cnn_portable.pte"]
    options = ["--threads", "2", "--time", "600", "--device", "adb"]
    command = [sys.executable, "-m", "fairlap", "compare", *models, *options]
    with subprocess.Popen(
        command, cwd=tmp_path, stderr=subprocess.PIPE, env=os.environ | {"TMPDIR": str(tmp_path)}
    ) as host:
        try:
            assert until(lambda: len(runners(phone)) == 2, 300)  # One of them is paused.
        finally:
            host.send_signal(ending)
        assert b"Traceback" not in host.communicate(timeout=60)[1]
    assert until(lambda: not phone.path(f"{FOLDER}/scratch").exists())


def test_a_sustained_run_never_waits_once_it_has_begun(phone, zoo, fairlap, monkeypatch):
    monkeypatch.setattr(Remote, "wait", lambda self, seconds: pytest.fail("it waited"))
    shorten(monkeypatch, rounds=2)
    in_round(monkeypatch, 1, lambda: phone.report(thermalservice=thermal(1, 60.0)))
    in_round(monkeypatch, 2, lambda: phone.report(thermalservice=thermal(3, 75.0)))
    done = fairlap("run", zoo / "mlp.pte", *QUICK, "--sustain", "--device", "adb", "--json", "--save", "r.fairlap")
    first, second = done.case["sustained"]
    assert [(each["temperature"], each["thermal_status"]) for each in (first, second)] == [(60, 1), (75, 3)]
    assert second["started"] > first["started"] and second["ratio"] == second["value"] / first["value"]
    assert "75 °C" in fairlap("report", "r.fairlap").stdout
