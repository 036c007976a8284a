"""`run`, on the real runtime, against PyTorch's outputs."""

import errno
import hashlib
import shutil
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from fairlap.record import store

QUICK = ("--time", "0.05", "--threads", "1", "--json")


@pytest.fixture
def run(fairlap, zoo):
    def call(name, *arguments, checked=False):
        files = ["--input", zoo / f"{name}.in.safetensors", "--expect", zoo / f"{name}.out.safetensors"]
        return fairlap("run", zoo / f"{name}.pte", *QUICK, *(files if checked else []), *arguments)

    return call


def assert_right(outcome):
    assert outcome.exit_code == 0, outcome.stderr
    assert outcome.case["outputs"] and all(output["max_abs_error"] < 1e-5 for output in outcome.case["outputs"])
    assert {output["result"] for output in outcome.case["outputs"]} == {"pass"}


def assert_refused(outcome, *phrases):
    assert outcome.exit_code == 2
    assert all(phrase in outcome.stderr for phrase in phrases), outcome.stderr
    assert "0x1" not in outcome.stderr.partition("The end of its log")[0]


def test_the_report_and_its_record(run, fairlap, zoo):
    outcome = run("cnn", "--time", "0.6")
    case, model = outcome.case, (zoo / "cnn.pte").read_bytes()
    assert (case["label"], case["device"], case["threads"], case["status"]) == ("cnn.pte", "local", 1, "ok")
    for name in ("latency", "first_inference", "load_time", "peak_memory", "model_memory"):
        assert 0 < case["metrics"][name]["low"] <= case["metrics"][name]["value"] <= case["metrics"][name]["high"]
    assert case["metrics"]["file_size"] == {"unit": "bytes", "value": len(model)}
    assert case["files"][0]["sha256"] == hashlib.sha256(model).hexdigest()
    (path,) = Path(".fairlap").glob("*.fairlap")
    header = store.load(path).header
    assert len(header.states) == header.plan.rounds == case["launches"] and header.cases[0].runtime.version
    assert fairlap("report", path, "--json").json == outcome.json
    assert str(Path.home()) + "/" not in str(header)


def test_peak_memory_is_the_runners_own(run):
    """getrusage would give this test process's size, which a child inherits."""
    assert run("mlp").case["metrics"]["peak_memory"]["value"] < 30e6


@pytest.mark.parametrize(
    "name",
    [
        "mlp",
        "cnn",
        "cnn_portable",  # The plan reuses its input's bytes.
        "text",  # So does this one.
        "channels_last",
        "dynamic",  # Below its bounds.
        "cache",  # Full after eight calls.
        "total",
        "unplanned",  # Its output has no place in the plan.
        "in_place",  # It writes into the caller's input.
        "scalars",
        "dtypes",
    ],
)
def test_the_last_inference_matches_pytorch(run, name):
    assert_right(run(name, checked=True))


@pytest.mark.parametrize("name", ["text", "dynamic", "cache", "scalars", "dtypes", "mlp_int8_portable"])
def test_default_inputs_work(run, name):
    assert run(name).case["status"] == "ok"


def test_default_ids_cover_the_embedding_and_no_more(run):
    assert [each["source"] for each in run("text").case["inputs"]["timed"]] == ["integers:0,50", "integers:0,1", "ones"]


def test_generated_inputs_repeat_with_their_seed(run):
    first, again, other = (run("text", "--seed", seed).case["inputs"]["sha256"] for seed in (0, 0, 1))
    assert first == again != other


@pytest.mark.parametrize(
    "change",
    [np.asfortranarray, lambda x: x.astype(">f4"), lambda x: x.transpose(0, 2, 3, 1).copy().transpose(0, 3, 1, 2)],
)
@pytest.mark.parametrize("name", ["cnn", "channels_last"])
def test_an_arrays_layout_does_not_matter(run, zoo, name, change):
    np.save("x.npy", change(load_file(zoo / f"{name}.in.safetensors")["0"]))
    assert_right(run(name, "--input", "x.npy", "--expect", zoo / f"{name}.out.safetensors"))


def test_every_form_of_input_file(run, zoo):
    ids, kinds, mask = (load_file(zoo / "text.in.safetensors")[key] for key in "012")
    np.savez("numbered.npz", ids, kinds, mask)
    np.savez_compressed("named.npz", mask=mask, ids=ids, kinds=kinds)
    ids.tofile("ids.bin")
    for specs in (["numbered.npz"], ["named.npz:ids", "zeros", "named.npz:mask"], ["ids.bin@1x12", "full:0", "ones"]):
        arguments = [word for spec in specs for word in ("--input", spec)]
        assert_right(run("text", *arguments, "--expect", zoo / "text.out.safetensors"))
    assert_refused(run("text", "--input", "named.npz"), "which is which", "named.npz:mask")


@pytest.mark.parametrize("name", ["out.npz", "out.safetensors"])
def test_saved_outputs_can_be_expected_later(run, name):
    run("dtypes", "--save-outputs", name)
    assert all(output["identical"] for output in run("dtypes", "--expect", name).case["outputs"])
    assert "outputs-differ" in run("dtypes", "--seed", "1", "--expect", name).warnings


def test_saved_outputs_are_pytorchs(run, zoo):
    run("channels_last", "--save-outputs", "out.safetensors", checked=True)
    ours, theirs = load_file("out.safetensors"), load_file(zoo / "channels_last.out.safetensors")
    np.testing.assert_array_equal(ours["0"], theirs["0"])
    run("dtypes", "--save-outputs", "out.safetensors", checked=True)
    assert load_file("out.safetensors")["1"].dtype == ml_dtypes.bfloat16


def test_files_beside_the_model_are_found(fairlap, zoo):
    for old, new in (
        ("pte", "pte"),
        ("in.safetensors", "inputs.safetensors"),
        ("out.safetensors", "expected.safetensors"),
    ):
        shutil.copy(zoo / f"text.{old}", f"text.{new}")
    assert_right(fairlap("run", "text.pte", *QUICK))


def test_state_can_be_left_to_advance(run):
    assert run("total", "--keep-state", checked=True).case["outputs"][0]["result"] == "fail"
    assert_refused(run("cache", "--keep-state"), "rejected a value", "The end of its log")


@pytest.mark.parametrize("name", ["split", "split_portable"])
def test_separate_weights(run, zoo, name):
    outcome = run(name, "--weights", zoo / f"{name}.ptd", checked=True)
    assert_right(outcome)
    assert outcome.case["metrics"]["file_size"]["value"] == sum(p.stat().st_size for p in zoo.glob(f"{name}.pt?"))
    assert_refused(run(name), "--weights", f"{name}.ptd")
    other = "split" if name != "split" else "split_portable"
    assert_refused(run(name, "--weights", zoo / f"{other}.ptd"), "are not in", f"{other}.ptd")


def test_another_checkpoints_weights_show_in_the_record(run, zoo):
    weights = zoo / "split_portable_retrained.ptd"
    outcome = run("split_portable", "--weights", weights, checked=True)
    assert outcome.case["files"][1]["sha256"] == hashlib.sha256(weights.read_bytes()).hexdigest()
    assert "outputs-differ" in outcome.warnings and outcome.exit_code == 0


def test_methods(run):
    assert run("one_method").case["method"] == "encode"
    assert run("methods", "--method", "classify").case["outputs"][0]["shape"] == [1, 10]
    assert_refused(run("methods"), "classify, encode")
    assert_refused(run("mlp", "--method", "decode"), "no method 'decode'", "forward")


def test_models_with_one_name_get_their_folders(fairlap, zoo):
    for folder in ("old", "new"):
        Path(folder).mkdir()
        shutil.copy(zoo / "mlp.pte", f"{folder}/model.pte")
    cases = fairlap("run", "old/model.pte", "new/model.pte", "new/model.pte", *QUICK).json["cases"]
    assert [case["label"] for case in cases] == ["old/model.pte", "new/model.pte", "new/model.pte #2"]


def test_warnings(run):
    first = run("cnn_portable", "--threads", "300").json["warnings"]
    assert [warning["code"] for warning in first[:2]] == ["not-delegated", "too-many-threads"]
    assert "XnnpackPartitioner" in first[0]["message"]
    assert "non-finite-outputs" in run("log").warnings
    assert "non-finite-outputs" not in run("log", "--input", "uniform:1,2").warnings


@pytest.mark.parametrize(
    ("name", "specs", "phrases"),
    [
        ("mlp", ["ones", "ones"], ["has 1 input (float32[1, 16])", "2 were given"]),
        ("text", ["ones"], ["3 inputs", "1 was given"]),
        ("mlp", ["ones@2x16"], ["float32[1, 16]", "float32[2, 16]"]),
        ("mlp", ["doubles.npy"], ["float32[1, 16]", "float64[1, 16]"]),
        ("mlp", ["objects.npy"], ["Python objects"]),
        ("mlp", ["short.bin"], ["8 bytes", "takes 64"]),
        ("mlp", ["photo.jpg"], ["photo.jpg is not a .npy"]),
        ("mlp", ["nromal"], ["neither a file nor a generator"]),
        ("mlp", ["uniform:3"], ["not a generator"]),
        ("dynamic", ["ones@2x3x64x8"], ["up to [2, 3, 32, 32]", "[2, 3, 64, 8]"]),
        ("dynamic", ["wide.safetensors"], ["up to [2, 3, 32, 32]", "[2, 3, 64, 8]"]),
        ("text", ["integers:50,99", "zeros", "ones"], ["embedding of 50 rows"]),
        ("text", ["normal", "zeros", "ones"], ["makes floats", "int64"]),
        ("scalars", ["ones", "4", "0.5", "true"], ["fixed at 3"]),
    ],
)
def test_wrong_inputs(run, name, specs, phrases):
    np.save("doubles.npy", np.zeros((1, 16)))
    np.save("objects.npy", np.array([{}], dtype=object))
    save_file({"x": np.zeros((2, 3, 64, 8), np.float32)}, "wide.safetensors")
    Path("short.bin").write_bytes(bytes(8))
    Path("photo.jpg").write_bytes(bytes(range(64)))
    assert_refused(run(name, *(word for spec in specs for word in ("--input", spec))), f"{name}.pte", *phrases)
    assert not Path(".fairlap").exists()


def test_scalars_may_be_given_at_their_exported_values(run):
    assert run("scalars", *("--input=ones", "--input=3", "--input=0.5", "--input=true")).exit_code == 0


@pytest.mark.parametrize("command", ["run", "inspect"])
@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        (lambda model: b"", "is empty"),
        (lambda model: model[:20], "cut short"),
        (lambda model: model[:-1], "cut short"),
        (lambda model: b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"),
        (lambda model: b"\n<!DOCTYPE html><title>Sign in</title>", "web page"),
        (lambda model: b"PK\x03\x04" + bytes(60), "zip archive"),
        (lambda model: bytes(len(model)), "corrupt"),
        (lambda model: model[:4] + b"FT01" + model[8:], "--weights"),
    ],
)
def test_files_that_are_not_models(fairlap, zoo, command, content, phrase):
    Path("model.pte").write_bytes(content((zoo / "cnn.pte").read_bytes()))
    assert_refused(fairlap(command, "model.pte"), "model.pte", phrase)


def test_what_the_runtime_lacks_is_named(run, fairlap, zoo):
    assert_refused(run("custom"), "no kernel for zoo::twice.out", "--library")
    Path("other.pte").write_bytes((zoo / "mlp.pte").read_bytes().replace(b"XnnpackBackend", b"UnheardBackend"))
    outcome = fairlap("run", "other.pte", zoo / "mlp.pte", *QUICK)
    assert_refused(outcome, "no backend UnheardBackend")
    assert [case["status"] for case in outcome.json["cases"]] == ["refused", "ok"]


@pytest.mark.parametrize(
    "option", ["--threads=0", "--threads=-1", "--input=", "--time=nan", "--time=0", "--device=tablet"]
)
def test_wrong_options(run, option):
    assert run("mlp", option).exit_code == 2


def test_a_full_disk_does_not_cost_the_report(run, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    outcome = run("mlp")
    assert (outcome.exit_code, outcome.case["status"]) == (2, "ok") and "record-not-saved" in outcome.warnings
    assert not list(Path(".fairlap").iterdir())


def test_saving_never_overwrites_another_kind_of_file(run):
    Path("notes.txt").write_text("mine")
    assert_refused(run("mlp", "--save", "notes.txt"), "not a fairlap record")
    assert_refused(run("mlp", "--save", "notes.txt/record"), "can't be written")
    np.save("x.npy", np.ones((1, 16), np.float32))
    assert_refused(run("mlp", "--input", "x.npy", "--save-outputs", "x.npy"), "would overwrite")
    assert Path("notes.txt").read_text() == "mine"


def test_outputs_that_cannot_be_written_do_not_cost_the_record(fairlap, zoo, monkeypatch):
    monkeypatch.setattr(
        "fairlap.inference.measuring.write_tensors", lambda path, tensors: Path("/dev/full").write_text("x")
    )
    outcome = fairlap("run", zoo / "mlp.pte", "--time", 0.01, "--save-outputs", "y.npy", "--save", "kept")
    assert outcome.exit_code == 2 and "No space left" in outcome.stderr and fairlap("report", "kept").exit_code == 0
