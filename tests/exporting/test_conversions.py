"""Every format in its real runtime. conversions.py makes the files, once for each version of the exporter."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import TESTS, exported, strict_json
from safetensors.numpy import load_file

from fairlap.exporting import litert_environment
from fairlap.formats.module_names import read_module_names
from fairlap.runtimes import runtime_for
from fairlap.runtimes.executorch.formats.etrecord import read_etrecord

pytest.importorskip("torch")
pytestmark = pytest.mark.export
HERE = Path(__file__).parent
SUFFIXES = {"executorch": ".pte", "onnx": ".onnx", "litert": ".tflite"}
every_format = pytest.mark.parametrize("to", SUFFIXES)


@pytest.fixture(scope="session")
def converted():
    package = TESTS.parent / "src" / "fairlap"
    code = sorted(path for folder in ("runners/export", "exporting") for path in package.glob(f"{folder}/*.py"))
    return exported(HERE / "conversions.py", HERE / "networks.py", package / "formats/module_names.py", *code)


def report(converted, to, label):
    found = strict_json((converted / f"{to}-{label}.json").read_text())
    assert "error" not in found, found["error"]
    return found


def model(converted, to, label):
    return converted / report(converted, to, label)["model"]


def decibels(found):
    return min(output["sqnr_db"] for output in found["outputs"])


def warnings(found):
    return [warning["code"] for warning in found["warnings"]]


@every_format
def test_a_float_export_is_pytorchs_model_with_the_same_files(converted, to):
    found = report(converted, to, "float")
    assert (found["to"], found["model"], warnings(found)) == (to, f"{to}/pictures{SUFFIXES[to]}", [])
    assert decibels(found) > 100
    for kind in ("inputs", "expected"):
        ours, usual = (load_file(converted / each / f"pictures.{kind}.safetensors") for each in (to, "executorch"))
        assert np.array_equal(ours["0"], usual["0"])


@every_format
def test_int8_that_ruins_a_model_is_a_warning_and_keeping_two_layers_mends_it(converted, to):
    ruined, mixed = (report(converted, to, label) for label in ("int8", "mixed"))
    assert warnings(ruined) == ["quantization-hurt"] and decibels(ruined) < 10
    assert warnings(mixed) == [] and 25 < decibels(mixed) < 60
    assert (mixed["keep_float"], mixed["calibration_samples"]) == (["second", "third"], 16)
    assert mixed["model"] == f"{to}/pictures-int8-mixed{SUFFIXES[to]}"
    # The table of layers is PyTorch's simulation, and comes unasked only where something is wrong.
    assert ("layers" in ruined, "layers" in mixed) == (to == "executorch", False)


@every_format
def test_fp16_leaves_what_passes_between_kept_layers_in_float32(converted, to):
    found, path = report(converted, to, "fp16"), model(converted, to, "fp16")
    assert warnings(found) == [] and 45 < decibels(found) < 90
    assert found["inputs"] == ["float32[1, 3, 12, 12]"] and found["outputs"][0]["dtype"] == "float32"
    assert runtime_for(path).describe(path).methods[0].precision == "half"


@every_format
def test_a_text_model_keeps_its_order_and_types_and_gets_8_bit_embeddings(converted, to):
    found = report(converted, to, "text")
    assert found["inputs"][:2] == ["int64[1, 12]"] * 2 and found["rewrites"] == ["slice-early"]
    assert [output["shape"] for output in found["outputs"] if output.get("shape")] == [[1, 4], [1, 32]]
    assert all(25 < output["sqnr_db"] < 60 for output in found["outputs"] if output.get("shape"))
    assert found["files"][found["model"]] < 0.4 * 4 * 32 * (1 << 15)  # Each short row has a scale too.
    if to != "executorch":
        path = model(converted, to, "text")
        assert [slot.name for slot in runtime_for(path).describe(path).methods[0].inputs] == ["tokens", "mask"]


def test_fused_attention_takes_any_length(converted):
    found, path = report(converted, "onnx", "fused"), model(converted, "onnx", "fused")
    assert min(output["sqnr_db"] for output in found["outputs"] + found["largest_outputs"]) > 100
    operators = runtime_for(path).describe(path).methods[0].operators
    assert operators["MultiHeadAttention"] == operators["Sum"] == 1 and "Softmax" not in operators
    assert str(HERE).encode() not in path.read_bytes()


@every_format
def test_a_profile_names_the_modules_and_shows_which_are_in_float(converted, fairlap, to):
    operators = fairlap("profile", model(converted, to, "mixed"), "--time", "0.1", "--json").case["operators"]
    convolutions = [each for each in operators if each.get("op") in ("convolution", "Conv", "QLinearConv", "CONV_2D")]
    types = {each.get("module"): each["dtype"] for each in convolutions}
    assert {module: "float32" in dtype for module, dtype in types.items()} == {
        "first.0": False, "branch": False, "second": True, "third": True,
    }  # fmt: skip


def test_litert_names_layers_that_share_an_input_or_give_an_output(converted, fairlap):
    def products(label):
        done = fairlap("profile", model(converted, "litert", label), "--time", "0.1", "--json")
        return sorted(each.get("module", "?") for each in done.case["operators"] if each.get("op") == "FULLY_CONNECTED")

    # The converter folds a factor into the weights of this model's head, which loses their name.
    assert products("text") == ["?", "block.down", "block.key", "block.query", "block.up", "block.value"]
    assert products("float") == ["head"]


def test_the_formats_compare_with_each_other(converted, fairlap):
    models = model(converted, "executorch", "float"), converted / "together/m.onnx", converted / "together/n.tflite"
    cases = fairlap("compare", *models, "--time", "0.1", "--json").json["cases"]
    assert [output["result"] for case in cases[1:] for output in case["outputs"]] == ["pass", "pass"]


@pytest.mark.parametrize("label", ["mixed", "text"])
def test_skipping_idle_passes_leaves_the_file_as_it_was(converted, label):
    path = model(converted, "executorch", label)
    assert path.read_bytes() == (converted / "every-pass" / path.name).read_bytes()


def test_the_small_file_of_module_names_says_what_the_etrecord_does(converted):
    assert not list(converted.glob("executorch/pictures*.etrecord"))
    small = read_module_names(converted / "executorch/full.modules.json", "forward")
    full = read_etrecord(converted / "executorch/full.etrecord", "forward")

    def layers(origins):
        kinds = ("convolution", "linear", "relu", "add")
        return {
            handle: kept for handle, nodes in origins.nodes.items() if (kept := [n for n in nodes if n.op in kinds])
        }

    assert len(layers(full)) == 7 and layers(small) == layers(full)
    assert (small.handles, small.delegates) == (full.handles, full.delegates)


@pytest.mark.parametrize("damage", [lambda text: text[:50], lambda text: "[" * 100_000, lambda text: '{"other": {}}'])
def test_damaged_module_names_cost_only_the_names(converted, fairlap, damage):
    shutil.copy(converted / "executorch/pictures.pte", "m.pte")
    Path("m.modules.json").write_text(damage((converted / "executorch/pictures.modules.json").read_text()))
    done = fairlap("profile", "m.pte", "--time", "0.1", "--json")
    assert "no-modules" in done.warnings and "m.modules.json is damaged" in json.dumps(done.json["warnings"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--to onnx --no-delegate", "--no-delegate is only for ExecuTorch"),
        ("--to litert --etrecord", "--etrecord is only for ExecuTorch"),
        ("--to litert --dynamic 0=4", "only fixed shapes"),
        ("--keep-float head", "no use for --keep-float"),
        ("--rewrite fuse", "this source and executorch: slice-early."),
        ("--to onnx --rewrite eager", "it is the default for onnx"),
        ("--rewrite eager", "for a Hugging Face name"),
        ("--to litert", "fairlap export --install-litert"),
    ],
)
def test_options_that_cannot_work_are_refused_before_any_work(fairlap, monkeypatch, tmp_path, arguments, cause):
    monkeypatch.setattr(litert_environment, "cache_folder", lambda: tmp_path)
    done = fairlap("export", f"{HERE}/networks.py:pictures", "-o", "out", *arguments.split())
    assert done.exit_code == 2 and cause in done.stderr and not Path("out").exists()


def test_a_failed_install_says_why_and_is_not_taken_for_a_good_one(fairlap, monkeypatch, tmp_path):
    monkeypatch.setattr(litert_environment, "cache_folder", lambda: tmp_path)
    litert_environment._folder().touch()
    Path("venv.py").write_text("open('ran', 'w')")
    done = fairlap("export", "--install-litert")
    assert done.exit_code == 2 and "`python -m venv` failed" in done.stderr and not Path("ran").exists()
    assert "--install-litert" in fairlap("export", f"{HERE}/networks.py:text", "-o", "out", "--to", "litert").stderr


def as_onnx_runtime_loads(path, folder):
    """Returns the operators that are left once the runtime has optimised the model."""
    import onnx
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(folder / "loaded.onnx")
    onnxruntime.InferenceSession(path, options)
    return [node.op_type for node in onnx.load(folder / "loaded.onnx").graph.node]


def test_onnx_runtime_keeps_a_transformers_static_int8_products_in_8_bits(converted, tmp_path):
    ops = as_onnx_runtime_loads(model(converted, "onnx", "static"), tmp_path)
    assert "MatMulIntegerToFloat" in ops and "Gemm" not in ops


def test_onnx_runtime_leaves_a_kept_layer_between_two_quantized_ones_in_float(converted, tmp_path):
    ops = as_onnx_runtime_loads(model(converted, "onnx", "lone"), tmp_path)
    assert sum(op in ("Conv", "FusedConv", "NhwcFusedConv") for op in ops) == 1 and "QLinearConv" in ops
