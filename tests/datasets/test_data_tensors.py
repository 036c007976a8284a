import json
import struct
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from conftest import exported
from safetensors.numpy import load_file, save_file

from fairlap.errors import InputError
from fairlap.runtimes import read_weights
from fairlap.runtimes.executorch.formats import xnnpack
from fairlap.runtimes.executorch.formats.weights import _xnnpack_array

pytestmark = [pytest.mark.data, pytest.mark.filterwarnings("error::RuntimeWarning")]
RNG = np.random.default_rng(0)


@pytest.fixture
def tensors(profile, tmp_path):
    def tensors(options=None, **arrays):
        save_file(arrays, tmp_path / "t.safetensors")
        return profile(tmp_path / "t.safetensors", **options or {})["stats"]

    return tensors


def test_a_tensor_and_a_column_agree(profile, tensors):
    values = RNG.normal(size=500)
    column = profile("x\n" + "\n".join(map(str, values)))["stats"]["x"]
    tensor = tensors(x=values.reshape(20, 25))["x"]
    shared = column.keys() & tensor.keys()
    assert {"kurtosis", "quantiles", "histogram"} < shared
    assert {name: tensor[name] for name in shared} == {name: column[name] for name in shared}


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_special_values(tensors, dtype):
    tiny = float(ml_dtypes.finfo(dtype).tiny)
    values = np.array([[np.nan, np.inf, -np.inf, 0, -0.0], [tiny, tiny / 2, -tiny / 4, 3, -1]], dtype)
    found = tensors(x=values)["x"]
    assert [found[name] for name in ("num_nans", "num_infinities", "num_subnormals", "sparsity")] == [1, 2, 2, 0.2]
    assert (found["min"], found["max"], found["shape"], found["dtype"]) == (-1, 3, [2, 5], np.dtype(dtype).name)
    assert found["channel_ranges"] == {"axis": 0, "narrowest": 0, "widest": 4, "min": [0, -1], "max": [0, 3]}


def test_odd_tensors(profile, fairlap, tmp_path):
    arrays = {
        "empty": np.zeros((0, 3)), "nans": np.full((2, 2), np.nan), "scalar": np.float32(2), "zeros": np.zeros((2, 2)),
        "mask": np.array([True, False, True]), "complex": np.array([3 + 4j]), "ids": np.array([2**63 + 1], np.uint64),
        "huge": np.array([[-1.7e308, 1.7e308], [1e308, 1.0]]), "big-endian": np.array([1.5], ">f4"),
    }  # fmt: skip
    np.savez(tmp_path / "t.npz", **arrays)
    found = profile(tmp_path / "t.npz", against=tmp_path / "t.npz")["stats"]
    assert [found[name].get("max") for name in arrays] == [None, None, 2, 0, 1, 5, 2**63 + 1, 1.7e308, 1.5]
    assert [name for name in arrays if "sqnr_int8" in found[name]] == ["huge"]
    assert "big-endian" in fairlap("data", "t.npz").stdout


def test_the_worst_to_quantize_comes_first(tensors):
    normal = RNG.normal(size=(64, 256)).astype(np.float32)
    uneven = normal * np.where(np.arange(64) == 0, 30, 1)[:, None].astype(np.float32)
    found = tensors(ids=np.arange(9), normal=normal, uneven=uneven, uniform=RNG.uniform(-1, 1, (64, 256)))
    assert {name: x.get("quantization_rank") for name, x in found.items()} == dict(
        zip(found, [1, 2, 3, None], strict=True)
    )
    assert list(found) == ["uneven", "normal", "uniform", "ids"]
    assert found["uneven"]["sqnr_int8_per_channel"] > found["uneven"]["sqnr_int8"] + 10
    # Uniform values keep 20·log10 of the number of steps.
    assert found["uniform"]["sqnr_int8"] == pytest.approx(20 * np.log10(254), abs=0.2)
    assert found["uniform"]["sqnr_int4_per_channel"] == pytest.approx(20 * np.log10(14), abs=0.2)


def test_channel_axis(tensors):
    values = RNG.normal(size=(1, 3, 4, 5))
    assert tensors(x=values)["x"]["channel_ranges"]["max"] == values.max((0, 2, 3)).tolist()
    assert tensors({"channel_axis": -1}, x=values)["x"]["channel_ranges"]["max"] == values.max((0, 1, 2)).tolist()
    with pytest.raises(InputError, match="has an axis 4"):
        tensors({"channel_axis": 4}, x=values)


def summary(report):
    found = report["stats"].values()
    return sorted((x["sample_size"], x["sum"], x["kurtosis"], x.get("channel_ranges", {}).get("max")) for x in found)


def test_weights_are_the_same_however_they_were_exported(profile, zoo, tmp_path):
    weights = {item.name: item.values for item in read_weights(zoo / "split_portable.ptd", [])[1]}
    x, y = (load_file(zoo / f"mlp.{side}.safetensors")["0"] for side in ("in", "out"))
    hidden = np.maximum(x @ weights["0.weight"].T + weights["0.bias"], 0)
    assert hidden @ weights["2.weight"].T + weights["2.bias"] == pytest.approx(y, abs=1e-5)  # PyTorch's answer.
    np.savez("right.npz", **weights)
    right = summary(profile(tmp_path / "right.npz"))
    assert summary(profile(zoo / "mlp.pte")) == right
    assert summary(profile(zoo / "split.pte", weights=zoo / "split.ptd")) == right
    assert summary(profile(zoo / "split_portable.ptd")) == right
    assert summary(profile(zoo / "split_portable.pte", weights=zoo / "split_portable.ptd")) == right
    assert summary(profile(zoo / "cnn.pte")) == summary(profile(zoo / "cnn_portable.pte"))


@pytest.mark.parametrize("name", ["xnnpack", "portable"])
def test_channels_are_the_outputs_of_each_product(profile, name):
    pytest.importorskip("torch")
    folder = exported(Path(__file__).with_name("products.py"))
    found = profile(folder / f"{name}.pte")["stats"].values()
    maxima = sorted((x["channel_ranges"]["max"] for x in found if "channel_ranges" in x), key=len)
    assert maxima == json.loads((folder / "maxima.json").read_text())


def test_quantized_weights_are_their_stored_integers(profile, zoo):
    found = profile(zoo / "cnn_int8.pte")["stats"].values()
    assert {(x["dtype"], x["max"] <= 127) for x in found if len(x["shape"]) > 1} == {("int8", True)}
    packed = memoryview(bytes([0x0F, 0x89, 0x71, 0x88]))
    assert _xnnpack_array(packed, xnnpack.XnnValue("qcint4", (2, 3), 1)).tolist() == [[7, -8, 1], [-7, -1, 0]]


def test_weights_that_are_elsewhere(profile, zoo, write):
    with pytest.raises(InputError, match="not given with --weights"):
        profile(zoo / "split.pte")
    with pytest.raises(InputError, match=r"give MODEL\.pte --weights split\.ptd"):
        profile(zoo / "split.ptd")
    partial = (zoo / "split_portable.ptd").read_bytes().replace(b"0.bias", b"9.bias")
    report = profile(zoo / "split_portable.pte", weights=write("partial.ptd", partial))
    assert len(report["columns"]) == 3 and report["warned"]["weights-unread"].startswith("1 tensor")


def test_the_outputs_in_a_record(profile, fairlap, zoo, tmp_path):
    fairlap("run", zoo / "mlp.pte", "--input", zoo / "mlp.in.safetensors", "--time", 0.01, "--save", "run.fairlap")
    right = load_file(zoo / "mlp.out.safetensors")["0"]
    found = profile(tmp_path / "run.fairlap")["stats"]["output0"]
    assert (found["shape"], found["mean"]) == ([1, 10], pytest.approx(right.mean(), abs=1e-6))


def test_a_damaged_file(profile):
    with pytest.raises(InputError, match="cut short or corrupt"):
        profile(struct.pack("<Q", 99) + b'{"x":', "t.safetensors")


def test_texts_beside_the_tensors_of_an_npz_are_named_and_left_out(profile, tmp_path):
    np.savez(tmp_path / "set.npz", classes=np.array(["cat", "dog"]), x=np.float32([1, 5]))
    report = profile(tmp_path / "set.npz")
    assert (list(report["stats"]), report["stats"]["x"]["max"]) == (["x"], 5)
    assert "classes holds text" in report["warned"]["weights-unread"]
