"""`fairlap export` from end to end. exports.py runs the slow commands, once for each version of the exporter."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from conftest import Outcome
from safetensors.numpy import load_file

pytest.importorskip("torch")
pytestmark = pytest.mark.export
SOURCES = Path(__file__).parent / "sources.py"


def outcome(made, label):
    kept = json.loads((made / f"{label}.json").read_text())
    return Outcome(kept["exit_code"], kept["stdout"], kept["stderr"])


def test_a_function_gives_files_that_run_finds_by_itself(made, fairlap):
    done = outcome(made, "fp32")
    endings = (".pte", ".etrecord", ".expected.safetensors", ".inputs.safetensors")
    assert list(done.json["files"]) == [f"out/cnn{ending}" for ending in endings]
    assert done.json["outputs"][0]["sqnr_db"] > 100
    assert done.json["next"][0] == "fairlap profile out/cnn.pte"
    assert done.warnings == []
    assert "Lowering" in done.stderr
    (output,) = fairlap("run", made / "out/cnn.pte", "--time", "0.1", "--json").case["outputs"]
    assert (output["against"], output["result"]) == ("expected", "pass")


def test_int8_is_calibrated_and_its_simulation_agrees_with_the_runtime(made):
    done = outcome(made, "int8")
    assert (done.json["calibration_samples"], done.warnings) == (12, [])
    assert done.json["next"][0] == "fairlap compare out/cnn.pte out/cnn-int8.pte --layers"
    layers = done.json["layers"]
    assert layers["values"] == "simulation"
    assert 25 < layers["layers"][-1]["sqnr_db"] == pytest.approx(done.json["outputs"][0]["sqnr_db"], abs=1)


def test_compare_shows_the_layers_and_keeps_them_in_the_record(made, fairlap):
    pair = made / "out/cnn.pte", made / "out/cnn-int8.pte"
    done = fairlap("compare", *pair, "--layers", "--time", "0.1", "--save", "pair", "--json")
    assert done.case["layers"] == outcome(made, "int8").json["layers"]
    assert done.case["outputs"][0]["result"] == "pass"
    shown = " ".join(fairlap("report", "pair").stdout.split())
    assert "5 linear" in shown
    assert "It never falls under 20 dB." in shown
    assert "PyTorch's simulation of the quantized model, not the runtime's" in shown


def test_layers_are_refused_for_what_is_not_a_pair(made, fairlap):
    shutil.copytree(made / "out", "out")

    def refusal(base, new):
        done = fairlap("compare", f"out/{base}.pte", f"out/{new}.pte", "--layers")
        assert done.exit_code == 2
        return done.stderr

    assert "needs the float32 model first" in refusal("cnn-int8", "cnn")
    assert "cnn.layers.json, which doesn't exist" in refusal("cnn", "cnn")
    assert "same example inputs" in refusal("cnn", "tiny-resnet-int8")
    shutil.copy("out/tiny-resnet-int8.expected.safetensors", "out/cnn-int8.expected.safetensors")
    assert "wasn't quantized from" in refusal("cnn", "cnn-int8")
    shutil.copy("out/tiny-resnet-int8.layers.json", "out/cnn-int8.layers.json")
    assert "describes another file" in refusal("cnn", "cnn-int8")
    Path("out/cnn-int8.layers.json").write_text('{"values":')
    assert "is damaged" in refusal("cnn", "cnn-int8")


@pytest.mark.parametrize(
    ("label", "words"),
    [
        ("untraceable", ["Tracing failed with", "sources.py:", "x.sum() > 0"]),
        ("wrong", ["outputs aren't PyTorch's", "Nothing was written"]),
    ],
)
def test_a_failed_export_gives_its_cause_and_spares_the_good_files(made, label, words):
    done = outcome(made, label)
    assert done.exit_code == 2
    assert [word for word in words if word not in done.stderr] == []
    assert "Traceback" not in done.stderr
    before, after = (json.loads((made / f"{name}.json").read_text())["files"] for name in ("int8", label))
    assert after == before


def test_an_archive_keeps_its_state_and_dynamic_axis(made):
    report = outcome(made, "archive").json
    assert (report["model"], report["inputs"]) == ("out/total-portable.pte", ["float32 up to [6, 4]", "int = 3"])
    assert [output["result"] for output in report["outputs"] + report["largest_outputs"]] == ["pass"] * 4
    assert report["largest_outputs"][1]["shape"] == [6]


def test_a_picture_model_keeps_its_module_names_and_says_it_is_uncalibrated(made):
    done = outcome(made, "picture")
    assert (done.json["inputs"], done.warnings) == (["float32[1, 3, 32, 32]"], ["uncalibrated"])
    assert done.json["layers"]["layers"][1]["module"] == "resnet.embedder.embedder.convolution"


def test_a_text_model_is_checked_at_its_largest_length(made):
    report = outcome(made, "text").json
    assert report["model"] == "out/tiny-bert-int8-dynamic-resizable.pte"
    assert set(report["inputs"]) == {"int64 up to [1, 48]"}
    assert [report[name][0]["shape"] for name in ("outputs", "largest_outputs")] == [[1, 16, 32], [1, 48, 32]]
    assert report["largest_outputs"][0]["sqnr_db"] > 30


def test_a_language_model_gets_4_bits_a_cache_and_its_tokenizer(made, fairlap):
    from tokenizers import Tokenizer

    done = outcome(made, "llama")
    assert done.json["next"] == ["fairlap llm out/tiny-llama-8da4w.pte --tokenizer out/tiny-llama-8da4w.tokenizer.json"]
    assert done.warnings == ["quantization-hurt"]  # Random weights take 4 bits badly.
    assert done.json["outputs"][0]["cosine"] > 0.95
    assert "update_cache" in fairlap("inspect", made / done.json["model"], "--json").stdout
    (prompt,) = load_file(made / "out/tiny-llama-8da4w.inputs.safetensors")["0"]
    tokenizer = Tokenizer.from_file(str(made / "out/tiny-llama-8da4w.tokenizer.json"))
    assert tokenizer.decode(prompt.tolist()).startswith("The ferry left")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gone.py:build"], "gone.py does not exist"),
        (["./models/gone"], "does not exist"),
        (["gone.pt2"], "gone.pt2 does not exist"),
        ([SOURCES], "Name the function"),
        (["."], "no config.json"),
        (["weights.pth"], "is a checkpoint"),
        (["x.npy"], "not a PyTorch model"),
        ([f"{SOURCES}:cnn", "--calibration", "x.npy"], "Add --quantize int8"),
        ([f"{SOURCES}:cnn", "--quantize", "int8", "--calibration", "gone"], "gone does not exist"),
        ([f"{SOURCES}:cnn", "--name", "../cnn"], "not a plain file name"),
        ([f"{SOURCES}:cnn", "--dynamic", "batch"], "such as 1=256"),
        ([f"{SOURCES}:cnn", "-o", "x.npy"], "not a writable folder"),
        ([f"{SOURCES}:no_inputs"], "returned a ReLU"),
        ([f"{SOURCES}:raises"], "KeyError: 'checkpoint'\n  at "),
        ([f"{SOURCES}:exits"], "SystemExit: usage: train.py"),
    ],
)
def test_bad_input_gets_its_cause_and_leaves_nothing(fairlap, arguments, cause):
    np.save("x.npy", np.zeros(3))
    Path("weights.pth").write_bytes(b"PK")
    done = fairlap("export", "-o", "new/folder", *arguments)
    assert done.exit_code == 2
    assert cause in done.stderr
    assert not Path("new").exists()


def test_a_crash_names_the_signal_and_the_step(fairlap):
    done = fairlap("export", f"{SOURCES}:aborts", "-o", "out")
    assert done.exit_code == 3
    assert "SIGABRT at the step 'Loading the model'" in done.stderr
    assert "last words" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_export_ends_with_its_host(tmp_path, number):
    (tmp_path / "out").mkdir()
    command = [sys.executable, "-m", "fairlap", "export", f"{SOURCES}:waits", "-o", "out"]
    with subprocess.Popen(
        command, cwd=tmp_path, env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as host:  # fmt: skip
        while not (tmp_path / "pid").exists():
            assert host.poll() is None
            time.sleep(0.05)
        child = psutil.Process(int((tmp_path / "pid").read_text()))
        host.send_signal(number)
    gone, alive = psutil.wait_procs([child], timeout=3)
    assert gone or alive[0].status() == psutil.STATUS_ZOMBIE
    assert list((tmp_path / "out").iterdir()) == []
