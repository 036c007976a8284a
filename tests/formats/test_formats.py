import contextlib
import inspect
import json
from importlib.metadata import version

import numpy as np
import pytest
import safetensors.numpy
from conftest import cached
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from fairlap.errors import InputError
from fairlap.formats.dtypes import dtype_of
from fairlap.formats.tensors import from_memory_order, read_tensors, to_memory_order, write_tensors
from fairlap.measure.inputs.generators import generate
from fairlap.runtimes import executorch
from fairlap.runtimes.executorch.formats import pte

reusing_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
damage = st.tuples(st.floats(0, 1, exclude_max=True), st.integers(0, 255))
tensors = arrays(st.sampled_from(["f2", "f4", "f8", "i1", "i8", "u1", "?"]), array_shapes(min_dims=0, min_side=0))


@pytest.fixture(autouse=True)
def without_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)


def damaged(data, where, flip):
    """One byte changed, or the end cut off."""
    place = int(where * min(len(data), 3000))
    return data[:place] + bytes([data[place] ^ flip]) + data[place + 1 :] if flip else data[:place]


def as_executorch_reads(path):
    from executorch.exir._serialize._program import deserialize_pte_binary
    from executorch.exir.schema import Tensor

    (plan,) = deserialize_pte_binary(path.read_bytes()).program.execution_plan
    values = [value.val for value in plan.values if isinstance(value.val, Tensor)]
    return {
        "ends": [plan.inputs, plan.outputs],
        "arenas": plan.non_const_buffer_sizes[1:],
        "arguments": [step.instr_args.args for step in plan.chains[0].instructions],
        "tensors": [[each.sizes, each.allocation_info and each.allocation_info.memory_offset] for each in values],
    }


@pytest.mark.parametrize("name", ["text", "cnn_portable", "dynamic", "split_portable", "total"])
def test_programs_read_as_executorch_reads_them(zoo, name):
    path = zoo / f"{name}.pte"
    # Its reader imports torch's compiler, so its answer is kept.
    key = path.read_bytes(), version("executorch"), inspect.getsource(as_executorch_reads)
    folder = cached("plan", key, lambda folder: (folder / "plan").write_text(json.dumps(as_executorch_reads(path))))
    (ours,) = pte.read_program(path).plans
    assert json.loads((folder / "plan").read_text()) == {
        "ends": [list(ours.inputs), list(ours.outputs)],
        "arenas": list(ours.arenas),
        "arguments": [list(step.arguments) for step in ours.instructions],
        "tensors": [[list(v.shape), v.place and v.place[1]] for v in ours.values if isinstance(v, pte.PteTensor)],
    }


def test_inspect(fairlap, zoo):
    def method(name):
        return fairlap("inspect", zoo / f"{name}.pte", "--json").json["methods"][0]

    cnn, text = method("cnn"), method("text")
    parameters = (27 + 1) * 16 + (144 + 1) * 16 + (1024 + 1) * 10
    assert cnn["constant_memory"] == method("cnn_portable")["constant_memory"] == 4 * parameters
    assert cnn["inputs"] == [{"dtype": "float32", "shape": [1, 3, 32, 32]}] and "state_memory" not in cnn
    assert cnn["delegates"][0]["operators"]["Conv2d"] == 2 and "operators" not in cnn
    assert text["operators"]["aten::embedding.out"] == 2 and text["inputs"][0]["index_limit"] == 50
    assert method("split_portable")["external_weights"] == ["0.weight", "0.bias", "2.weight", "2.bias"]
    assert (method("cache")["state_memory"], method("total")["state_memory"]) == (8 * 4 * 4 + 8, 16)
    assert "state_memory" not in method("cnn_portable")  # It has a view, which nothing writes either.
    assert method("channels_last")["inputs"][0]["dim_order"] == [0, 2, 3, 1]
    assert [method(name).get("precision") for name in ("cnn", "cnn_int8", "dtypes")] == [None, "quantized", "half"]
    assert "get_width  int = 16" in fairlap("inspect", zoo / "one_method.pte").stdout


@reusing_fixtures
@given(st.sampled_from(["text.pte", "total.pte", "cnn_int8.pte", "split_portable.ptd"]), damage)
def test_a_damaged_model_is_read_or_refused(zoo, tmp_path, name, damage):
    (tmp_path / name).unlink(missing_ok=True)
    (tmp_path / name).write_bytes(damaged((zoo / name).read_bytes(), *damage))
    read = pte.read_weights if name.endswith("d") else executorch.SUPPORT.describe
    with contextlib.suppress(InputError) if damage[1] else pytest.raises(InputError, match=name):
        read(tmp_path / name)


@reusing_fixtures
@given(st.lists(tensors, min_size=1, max_size=3))
def test_safetensors_agree_with_the_official_package(tmp_path, values):
    named = {str(index): array for index, array in enumerate(values)}
    write_tensors(tmp_path / "ours.safetensors", named)
    safetensors.numpy.save_file(named, tmp_path / "theirs.safetensors")
    for read in (
        safetensors.numpy.load_file(tmp_path / "ours.safetensors"),
        dict(read_tensors(tmp_path / "theirs.safetensors")),
    ):
        assert read.keys() == named.keys()
        for name, array in named.items():
            np.testing.assert_array_equal(read[name], array, strict=True)


@reusing_fixtures
@given(st.sampled_from(["x.npy", "x.npz", "x.safetensors"]), damage)
def test_a_damaged_tensor_file_is_read_or_refused(tmp_path, name, damage):
    write_tensors(tmp_path / name, {"0": np.arange(6, dtype=np.float32)})
    (tmp_path / name).write_bytes(damaged((tmp_path / name).read_bytes(), *damage))
    with contextlib.suppress(InputError) if damage[1] else pytest.raises(InputError, match=name):
        list(read_tensors(tmp_path / name))


@given(st.data())
def test_memory_order_is_what_strides_say(data):
    array = data.draw(arrays("i4", array_shapes(max_dims=4)))
    order = tuple(data.draw(st.permutations(range(array.ndim))))
    back = from_memory_order(to_memory_order(array, order), "int32", array.shape, order)
    np.testing.assert_array_equal(back, array)
    strides = [back.strides[axis] for axis in order if array.shape[axis] > 1]
    assert strides == sorted(strides, reverse=True)


@pytest.mark.parametrize(
    ("text", "dtype", "low", "high"),
    [
        ("zeros", "bfloat16", 0, 0),
        ("ones", "bool", 1, 1),
        ("full:-2.5", "float8_e4m3fn", -2.5, -2.5),
        ("full:9007199254740993", "int64", 2**53 + 1, 2**53 + 1),
        ("Uniform: -3, -2", "float16", -3, -2),
        ("integers:-128,128", "int8", -128, 127),
        ("integers:3,5", "float32", 3, 4),
    ],
)
def test_generators_fill_their_range(text, dtype, low, high):
    values = generate(text, dtype, (20_000,), (0, 0))
    assert values.dtype == dtype_of(dtype) and (values.min(), values.max()) == (low, high)


@pytest.mark.parametrize(
    ("text", "dtype"),
    [("full:70000", "float16"), ("uniform:-1e308,1e308", "float64"), ("integers:0,9000", "float8_e4m3fn")],
)
def test_generators_refuse_what_would_overflow(text, dtype):
    with pytest.raises(InputError, match=f"too large for {dtype}"):
        generate(text, dtype, (100,), (0, 0))
    assert np.isnan(generate("full:nan", dtype, (1,), (0, 0))).all()


def test_normal_takes_a_mean_and_a_deviation():
    values = generate("normal:5,2", "float32", (20_000,), (0, 0))
    assert (values.mean(), values.std()) == pytest.approx((5, 2), abs=0.05)


@pytest.mark.parametrize(
    "text", ["full:300", "full:1.5", "full:nan", "integers:0,257", "integers:5,5", "zeros:1", "full"]
)
def test_generators_refuse_what_would_wrap_or_round(text):
    with pytest.raises(InputError, match=text):
        generate(text, "uint8", (1,), (0, 0))
