"""`fairlap export` from end to end. exports.py runs the slow commands, once for each version of the exporter."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from conformance import gone
from conftest import Outcome
from safetensors.numpy import load_file

from fairlap.errors import InputError

pytest.importorskip("torch")
pytestmark = pytest.mark.export
SOURCES = Path(__file__).parent / "sources.py"


def outcome(made, label):
    kept = json.loads((made / f"{label}.json").read_text())
    return Outcome(kept["exit_code"], kept["stdout"], kept["stderr"])


def test_a_function_gives_files_that_run_finds_by_itself(made, fairlap):
    done = outcome(made, "fp32")
    endings = (".pte", ".expected.safetensors", ".inputs.safetensors", ".modules.json", ".preprocessing.json")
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


def test_dynamic_int8_is_simulated_with_a_scale_for_each_row_as_it_runs(made):
    report = outcome(made, "rows").json
    assert 30 < report["layers"]["layers"][-1]["sqnr_db"] == pytest.approx(report["outputs"][0]["sqnr_db"], abs=1)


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
    assert "--quantize int8 --layers" in refusal("cnn", "tiny-bert-int8-dynamic-resizable")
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
        ("unrunnable", ["no kernel for aten::_linalg_svd", "Replace that operation"]),
        ("refused", ["returned a ReLU"]),
    ],
)
def test_a_failed_export_gives_its_cause_and_spares_the_good_files(made, label, words):
    done = outcome(made, label)
    assert done.exit_code == 2
    assert [word for word in words if word not in done.stderr] == []
    assert "Traceback" not in done.stderr
    assert "--library" not in done.stderr, "export has no such option"
    before, after = (json.loads((made / f"{name}.json").read_text())["files"] for name in ("fp32", label))
    assert after == before and len(before) == 5
    assert list(made.glob("out/.*")) == []


def test_a_transposed_example_is_laid_out_for_xnnpack_and_indices_get_no_ratio(made):
    report = outcome(made, "transposed").json
    assert [output["result"] for output in report["outputs"]] == ["pass", "pass"]
    assert report["layers"]["output_sqnr_db"] == [None, pytest.approx(report["outputs"][1]["sqnr_db"], abs=1)]


def test_warnings_advise_what_export_can_do(made):
    done = outcome(made, "undelegated")
    assert done.warnings == ["not-delegated", "non-finite-outputs", "outputs-borderline"]
    assert "float32" in done.stdout and "--example" in done.stdout
    assert "--input" not in done.stdout and "Export it" not in done.stdout


def test_an_archive_keeps_its_state_its_rounding_and_its_dynamic_axis(made):
    report = outcome(made, "archive").json
    assert (report["model"], report["inputs"]) == ("out/total-portable.pte", ["float32 up to [6, 4]", "int = 3"])
    assert [output["result"] for output in report["outputs"] + report["largest_outputs"]] == ["pass"] * 4
    assert max(report[name][0].get("max_abs_error", 0) for name in ("outputs", "largest_outputs")) < 1e-4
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
    assert "layers" not in report


def test_a_language_model_gets_4_bits_a_cache_and_its_tokenizer(made, fairlap):
    from tokenizers import Tokenizer

    done = outcome(made, "llama")
    assert done.json["next"] == [f"fairlap {verb} out/tiny-llama-8da4w.pte" for verb in ("llm", "profile")]
    assert done.warnings == [] and 0 < done.json["quality"]["kl_divergence"] < 0.05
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
        ([f"{SOURCES}:cnn", "--calibration", "x.npy"], "Only static int8 is calibrated"),
        ([f"{SOURCES}:cnn", "--quantize", "int8", "--calibration", "gone"], "gone does not exist"),
        ([f"{SOURCES}:cnn", "--name", "../cnn"], "not a plain file name"),
        ([f"{SOURCES}:cnn", "--dynamic", "batch"], "such as 1=256"),
        ([f"{SOURCES}:cnn", "-o", "x.npy"], "not a writable folder"),
    ],
)
def test_bad_input_gets_its_cause_and_leaves_nothing(fairlap, arguments, cause):
    np.save("x.npy", np.zeros(3))
    Path("weights.pth").write_bytes(b"PK")
    done = fairlap("export", "-o", "new/folder", *arguments)
    assert done.exit_code == 2
    assert cause in done.stderr
    assert not Path("new").exists()


@pytest.fixture
def while_loading(tmp_path, monkeypatch):
    """Makes the exporting process run this code in place of importing torch, which takes seconds."""

    def plant(code):
        (tmp_path / "planted").mkdir()
        (tmp_path / "planted/torch.py").write_text(f"import os, pathlib, sys, time\n{code}")
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "planted"), prepend=os.pathsep)

    return plant


@pytest.mark.parametrize(
    ("code", "exit_code", "cause"),
    [
        ("raise KeyError('checkpoint')", 2, r"KeyError: 'checkpoint'\n  at .*torch.py:2: raise"),
        ("sys.exit('usage: train.py')", 2, "SystemExit: usage: train.py"),
        ("print('last words', flush=True); os.abort()", 3, r"SIGABRT at the step 'Loading the model'.*\nlast words"),
    ],
)
def test_code_that_raises_exits_or_crashes(fairlap, while_loading, code, exit_code, cause):
    while_loading(code)
    done = fairlap("export", f"{SOURCES}:cnn", "-o", "new/folder")
    assert done.exit_code == exit_code
    assert re.search(cause, done.stderr), done.stderr
    assert not Path("new").exists()


def test_what_a_function_returned_is_named(monkeypatch):
    from fairlap.runners.export import function

    for name in ("path", "argv"):
        monkeypatch.setattr(sys, name, [*getattr(sys, name)])
    with pytest.raises(InputError, match=r"returned \(ReLU, ndarray\)"):
        function.load(SOURCES, "array_input", print)


@pytest.mark.parametrize(("keys", "notices"), [(("input", "target"), 0), (("target", "input"), 1)])
def test_keywords_out_of_the_usual_order_are_pointed_out(monkeypatch, tmp_path, keys, notices):
    from fairlap.runners.export import function

    for name in ("path", "argv"):
        monkeypatch.setattr(sys, name, [*getattr(sys, name)])
    source, sent = tmp_path / "keywords.py", []
    source.write_text(f"import torch\nbuild = lambda: (torch.nn.L1Loss(), dict.fromkeys({keys}, torch.ones(1)))")
    assert tuple(function.load(source, "build", sent.append).kwargs) == keys and len(sent) == notices


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_export_ends_with_its_host(tmp_path, while_loading, number):
    while_loading("pathlib.Path('new').write_text(str(os.getpid())); os.rename('new', 'pid'); time.sleep(120)")
    (tmp_path / "out").mkdir()
    command = [sys.executable, "-m", "fairlap", "export", f"{SOURCES}:cnn", "-o", "out"]
    with subprocess.Popen(
        command, cwd=tmp_path, env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as host:  # fmt: skip
        while not (tmp_path / "pid").exists():
            assert host.poll() is None
            time.sleep(0.05)
        child = int((tmp_path / "pid").read_text())
        host.send_signal(number)
    assert gone(child)
    assert list((tmp_path / "out").iterdir()) == []


def test_a_hub_model_takes_pictures_or_text_with_nothing_but_what_export_saved(made, fairlap):
    from PIL import Image

    Path("pictures").mkdir()
    Image.new("RGB", (50, 40), "red").save("pictures/red.jpg")
    Path("lines.txt").write_text("the ferry left\ntwo children stood at the rail\n")
    for label, data, samples in (("picture", "pictures", 1), ("text", "lines.txt", 2)):
        model = made / outcome(made, label).json["model"]
        inputs = fairlap("run", model, "--data", data, "--time", "0.1", "--json").case["inputs"]
        assert inputs["data"]["preprocessing"] == f"{model.stem}.preprocessing.json"
        assert inputs.get("samples", 1) == samples
