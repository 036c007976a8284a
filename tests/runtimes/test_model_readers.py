"""`inspect` on LiteRT and ONNX files, against the official schemas."""

import litert_models
import numpy as np
import onnx_models
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from onnx_models import graph, node, onnx, value

from fairlap.errors import InputError
from fairlap.formats.protobuf import Message
from fairlap.inspecting.models import inspect
from fairlap.runtimes.litert import tflite_names

pytestmark = [pytest.mark.litert, pytest.mark.onnx]


def method(path):
    [found] = inspect(path).methods
    return found


def test_a_litert_model(tmp_path):
    found = method(litert_models.net((0, 2.55)).save(tmp_path / "no suffix"))
    [image] = found.inputs
    assert (found.name, found.precision, image.name, str(image)) == (
        "serving_default", "quantized", "image", "int8[?, 10, 10, 3]",
    )  # fmt: skip
    assert (image.scale, image.zero_point) == (pytest.approx(0.01), -128)
    assert found.operators == dict.fromkeys(["DEQUANTIZE", "CONV_2D", "MEAN", "FULLY_CONNECTED", "QUANTIZE"], 1)
    assert found.constant_memory == 4 * (8 * 27 + 8 + 2 + 80)


def test_a_litert_method_counts_the_graphs_that_it_calls_and_no_others(tmp_path):
    assert method(litert_models.loop().save(tmp_path / "m")).operators == {"WHILE": 1, "LESS": 1, "ADD": 1}
    methods = inspect(litert_models.signatures().save(tmp_path / "m")).methods
    assert {each.name: list(each.operators) for each in methods} == {"negate": ["NEG"], "combine": ["SUB", "ADD"]}


def test_litert_weights_after_the_flatbuffer(tmp_path):
    builder = litert_models.text()
    vars(builder.model.buffers[1]).update(data=None, offset=4096, size=800)
    path = builder.save(tmp_path / "m")
    with pytest.raises(InputError, match="weights run past the end"):
        inspect(path)
    path.write_bytes(path.read_bytes().ljust(4896, b"\0"))
    assert method(path).constant_memory == 804


def test_litert_names_agree_with_the_schema():
    schema = litert_models.schema
    assert all(getattr(schema.BuiltinOperator, name) == code for code, name in enumerate(tflite_names.OPERATORS))
    assert all(getattr(schema.TensorType, name.upper()) == code for code, name in tflite_names.DTYPES.items())


def test_an_onnx_model(tmp_path):
    model = onnx_models.text()
    model.input.append(value("table", "float32", [50, 4]))  # As old exporters list their weights.
    found = method(onnx_models.save(tmp_path / "no suffix", model))
    assert [(slot.name, str(slot), slot.shape, slot.index_limit) for slot in found.inputs] == [
        ("ids", "int64[batch, sequence]", (1, 128), 50),
        ("mask", "int64[batch, sequence]", (1, 128), None),
    ]
    assert (found.precision, found.constant_memory, sum(found.operators.values())) == ("full", 800, 4)


@pytest.mark.parametrize(
    ("dims", "shape"),
    [
        (["batch_size", "num_channels", "height", "width"], (1, 3, 224, 224)),
        ([None, 3, None, -1], (1, 3, 224, 224)),
        (["N", 2, "past_sequence_length", 8], (1, 2, 0, 8)),
        (["s0", "past_sequence_length + 1"], (1, 1)),
        (["seq_len", "batch"], (128, 1)),
    ],
)
def test_free_axes_start_from_usual_sizes(tmp_path, dims, shape):
    assert method(onnx_models.save(tmp_path / "m", onnx_models.unary("Abs", shape=dims))).inputs[0].shape == shape


def test_a_named_axis_starts_from_one_size_in_every_input(tmp_path):
    ports = [value("a", "float32", ["m", "k"]), value("b", "float32", ["k", "p"])], [value("y", "float32", None)]
    found = method(onnx_models.save(tmp_path / "m", graph([node("MatMul", ["a", "b"], ["y"])], *ports)))
    assert [slot.shape for slot in found.inputs] == [(1, 128), (128, 128)]


def test_onnx_precision_and_constant_nodes(tmp_path):
    assert method(onnx_models.save(tmp_path / "m", onnx_models.unary("Abs", "float16"))).precision == "half"
    nodes = [
        node("Constant", [], ["packed"], value=onnx.numpy_helper.from_array(np.ones((7, 3), np.int8))),
        node("DequantizeLinear", ["packed", "scale"], ["table"]),
        node("Gather", ["table", "ids"], ["y"], axis=-1),
    ]
    model = graph(nodes, [value("ids", "int64", [2])], [value("y", "float32", [7, 2])], scale=np.float32(1))
    found = method(onnx_models.save(tmp_path / "m", model))
    assert (found.precision, found.constant_memory, found.inputs[0].index_limit) == ("quantized", 25, 3)


def test_nested_onnx_graphs_are_counted(tmp_path):
    assert method(onnx_models.save(tmp_path / "m", onnx_models.branching(3))).operators == {"If": 3, "Abs": 3, "Neg": 1}


def test_onnx_nesting_has_a_limit(tmp_path):
    model = onnx.helper.make_model(onnx_models.unary("Abs"))
    inner = model.graph
    for _ in range(33):
        inner = inner.node.add().attribute.add().g
    inner.name = "innermost"
    (tmp_path / "m").write_bytes(model.SerializeToString())
    with pytest.raises(InputError, match="nest more than 32 deep"):
        inspect(tmp_path / "m")


@given(st.lists(st.integers(-(2**63), 2**63 - 1)), st.text(), st.integers(-(2**31), 2**31 - 1), st.lists(st.floats()))
def test_protobuf_fields_read_as_the_official_library_wrote_them(numbers, name, kind, floats):
    tensor = onnx.TensorProto(dims=numbers, int64_data=numbers, name=name, data_type=kind, double_data=floats)
    message = Message(memoryview(tensor.SerializeToString()))
    assert (message.numbers(1), message.numbers(7), message.text(8), message.number(2)) == (
        numbers,
        numbers,
        name,
        kind,
    )


@pytest.fixture(params=["litert", "onnx"])
def sound(request, tmp_path):
    if request.param == "onnx":
        return onnx_models.save(tmp_path / "m", onnx_models.text()).read_bytes()
    return litert_models.text().save(tmp_path / "m").read_bytes()


def test_a_file_cut_in_its_first_nine_tenths_is_refused(sound, tmp_path):
    for size in range(0, len(sound) * 9 // 10, 7):
        (tmp_path / "cut").write_bytes(sound[:size])
        with pytest.raises(InputError, match="cut"):
            inspect(tmp_path / "cut")


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(changes=st.lists(st.tuples(st.integers(0, 2**16), st.integers(0, 255)), min_size=1, max_size=4))
def test_a_damaged_file_is_shown_or_refused(sound, tmp_path, changes):
    data = bytearray(sound)
    for place, byte in changes:
        data[place % len(data)] = byte
    (tmp_path / "damaged").write_bytes(data)
    try:
        str(inspect(tmp_path / "damaged"))
    except InputError as error:
        assert "damaged" in str(error)
