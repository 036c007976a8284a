"""The weights of .onnx and .tflite files, as `data` and `profile` see them."""

import litert_models
import ml_dtypes
import numpy as np
import pytest
from onnx_models import graph, node, onnx, save, value

from fairlap.platforms import HERE
from fairlap.profiling.subnormals import subnormal_weights
from fairlap.runtimes import NamedTensor, read_weights, workers

MATRIX = np.float32([[1, -2, 3], [40, 50, -60]])
X, Y = value("x", "float32", [1, 2]), value("y", "float32", [1, 3])


def weights(path):
    items = list(read_weights(path, [])[1])
    unread = [item.reason for item in items if not isinstance(item, NamedTensor)]
    return {item.name: item for item in items if isinstance(item, NamedTensor)}, unread


def product(matrix):
    return graph([node("MatMul", ["x", "w"], ["y"])], [X], [Y], w=matrix)


@pytest.mark.parametrize("raw", [True, False])
def test_every_onnx_type_reads_as_the_official_package_reads_it(tmp_path, raw):
    names = "float32 float64 float16 complex64 int8 uint8 int16 int32 int64 uint32 uint64 bool"
    narrow = "bfloat16 float8_e4m3fn float4_e2m1fn int4 uint4 int2"
    model = product(MATRIX)
    for dtype in [*map(np.dtype, names.split()), *(np.dtype(getattr(ml_dtypes, name)) for name in narrow.split())]:
        values = np.array([[1, 0, -2, 300, 2**40 + 1 if dtype.kind in "iu" else 1]]).astype(dtype)
        kind = onnx.helper.np_dtype_to_tensor_dtype(dtype)
        made = onnx.numpy_helper.from_array(values, dtype.name)
        model.initializer.append(made if raw else onnx.helper.make_tensor(dtype.name, kind, [1, 5], values))
    found, _ = weights(save(tmp_path / "m.onnx", model))
    for tensor in model.initializer:
        expected, values = onnx.numpy_helper.to_array(tensor), found[tensor.name].values
        assert (values.dtype, values.tolist()) == (expected.dtype, expected.tolist()), tensor.name


def test_onnx_channels_are_the_outputs_of_the_operator_that_uses_them(tmp_path):
    nodes = [
        node("Constant", [], ["in_a_node"], value=onnx.numpy_helper.from_array(MATRIX)),
        node("MatMul", ["x", "in_a_node"], ["a"]),
        node("Gemm", ["a", "linear"], ["b"], transB=1),
        node("DequantizeLinear", ["quantized", "scale"], ["restored"]),
        node("Gemm", ["b", "restored"], ["c"]),
        node("Transpose", ["turned"], ["back"], perm=[1, 0]),
        node("MatMul", ["c", "back"], ["y"]),
    ]
    constants = {"linear": MATRIX, "quantized": np.int8(MATRIX), "scale": np.float32(1), "turned": MATRIX}
    found, unread = weights(save(tmp_path / "m", graph(nodes, [X], [Y], **constants, words=np.array(["a"], object))))
    axes = {name: item.channel_axis for name, item in found.items()}
    assert axes == {"in_a_node": -1, "linear": 0, "quantized": -1, "scale": None, "turned": 0}
    assert unread == ["they hold no numbers"]


def test_data_describes_external_weights_and_names_a_missing_file(fairlap, tmp_path):
    model = save(tmp_path / "m.onnx", product(MATRIX), save_as_external_data=True, size_threshold=0, location="w.bin")
    [column] = fairlap("data", model, "--json").json["columns"]
    assert (column["name"], column["statistics"]["min"], column["statistics"]["max"]) == ("w", -60, 50)
    (tmp_path / "w.bin").unlink()
    refused = fairlap("data", model)
    assert refused.exit_code == 2 and "w.bin" in refused.stderr


def test_data_describes_the_graph_in_a_genai_folder(fairlap, tmp_path):
    save(tmp_path / "m.onnx", product(MATRIX))
    config = '{"model": {"type": "llama", "context_length": 8, "vocab_size": 3, "decoder": {"filename": "m.onnx"}}}'
    (tmp_path / "genai_config.json").write_text(config)
    [column] = fairlap("data", tmp_path, "--against", tmp_path, "--json").json["columns"]
    assert (column["name"], column["statistics"]["min"]) == ("w", -60)


def test_tflite_weights(fairlap, tmp_path):
    b = litert_models.Builder()
    x, half = b.tensor("x", [1, 2]), b.constant(np.float16(MATRIX))
    restored = b.op("DEQUANTIZE", [half], b.tensor("restored", [2, 3]))
    y = b.op("BATCH_MATMUL", [x, restored], b.tensor("y", [1, 3]), "BatchMatMulOptions")
    b.constant(np.uint8([0xF1, 0x08]))
    b.tensor("net.Net/torch.nn.Linear_fc;1", [3], "int4", buffer=2)
    b.tensor("pruned", [4], "uint8", buffer=2, sparsity=litert_models.filled("SparsityParameters"))
    model = b.graph([x], [y]).save(tmp_path / "m.tflite")
    first, _, packed, sparse = read_weights(model, [])[1]
    assert (first.values.tolist(), first.channel_axis) == (MATRIX.tolist(), -1)
    assert (packed.name, packed.values.tolist()) == ("fc", [1, -1, -8])
    assert sparse.reason == "they are sparse or compressed"
    done = fairlap("data", model, "--json")
    assert sorted(column["name"] for column in done.json["columns"]) == ["constant", "constant#2", "fc"]
    assert "weights-unread" in done.warnings


@pytest.mark.parametrize(
    ("dtype", "small", "count", "shares"),
    [
        (np.float32, -1e-40, 20, {"w": 0.01}),
        (ml_dtypes.bfloat16, 1e-39, 20, {"w": 0.01}),
        (np.float32, 1e-40, 1, {}),
        (np.float32, 2e-38, 20, {}),
        (np.float32, -0.0, 20, {}),
        (np.float16, 1e-6, 20, {}),
    ],
)
def test_which_weights_count_as_subnormal(tmp_path, dtype, small, count, shares):
    matrix = np.ones((2, 1000), dtype)
    matrix[1, :count] = small
    assert subnormal_weights(save(tmp_path / "m.onnx", product(matrix)), []) == shares


@pytest.mark.onnx
def test_profile_finds_subnormal_weights_and_the_record_keeps_them(fairlap, tmp_path, monkeypatch):
    monkeypatch.setattr("fairlap.measure.rounds.MIN_ROUNDS", 1)
    ports = [value("x", "float32", [64, 256])], [value("y", "float32", [64, 256])]
    matrix = np.full((256, 256), 1e-40, np.float32)
    model = save(tmp_path / "m.onnx", graph([node("MatMul", ["x", "w"], ["y"])], *ports, w=matrix))
    report = fairlap("profile", model, "--time", "0.01", "--threads", "1", "--json").json
    [finding] = report["cases"][0]["findings"]
    assert finding["message"].startswith("100.0% of the weights are subnormal, in w.")
    assert fairlap("report", *report["records"], "--json").case["findings"] == [finding]


def test_a_runtimes_version_is_not_that_of_a_wheel_with_a_like_name(tmp_path, monkeypatch):
    (tmp_path / "engine").mkdir()
    (tmp_path / "engine" / "__init__.py").touch()
    for wheel, module in [
        *((f"engine_{name}-0.1", f"engine_{name}") for name in "abxyz"),
        ("engine_gpu-2.5", "engine"),
    ]:
        (tmp_path / f"{wheel}.dist-info").mkdir()
        (tmp_path / f"{wheel}.dist-info" / "RECORD").write_text(f"{module}/__init__.py,,\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert workers.installed_version(None, HERE, "engine", "engine", "engine") == "2.5"


@pytest.mark.parametrize(("bits", "length"), [(4, 32), (4, 20), (8, 20)])  # 20 weights don't fill two blocks.
def test_weights_in_blocks_are_unpacked_as_the_runtime_multiplies_by_them(bits, length, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    packed = np.random.default_rng(0).integers(0, 256, (3, 2, 2 * bits), np.uint8)
    sizes = {"K": length, "N": 3, "bits": bits, "block_size": 16}
    product = node("MatMulNBits", ["x", "w", "scales"], ["y"], domain="com.microsoft", **sizes)
    x, y = value("x", "float32", [length, length]), value("y", "float32", [length, 3])
    path = save(tmp_path / "m.onnx", graph([product], [x], [y], w=packed, scales=np.ones(6, np.float32)))
    found, [unread] = weights(path)
    [levels] = runtime.InferenceSession(path).run(None, {"x": np.eye(length, dtype=np.float32)})
    assert list(found) == ["w"] and "scales" in unread
    assert found["w"].values.astype(int).tolist() == (levels.T + 2 ** (bits - 1)).round().tolist()
