"""The reader of GGUF files, against the package gguf."""

import struct

import gguf
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from language_models import write_gguf
from safetensors.numpy import load_file

from fairlap.errors import InputError
from fairlap.runtimes.llama_cpp.gguf import TYPES, read_gguf
from fairlap.runtimes.llama_cpp.model import describe_text_model

pytestmark = pytest.mark.llm


@pytest.fixture(scope="module")
def quantized(tiny_checkpoint, tmp_path_factory):
    return write_gguf(tiny_checkpoint, tmp_path_factory.mktemp("gguf") / "q4.gguf", "Q4_0")


def test_types_have_their_sizes():
    for code, (name, *sizes) in TYPES.items():
        official = gguf.GGMLQuantizationType(code)
        assert (name, *sizes) == (official.name, *gguf.GGML_QUANT_SIZES[official])


def test_tensors_lie_where_the_official_reader_finds_them(quantized):
    file = read_gguf(quantized)
    ours = [(each.name, each.shape[::-1], file.data_start + each.offset, each.size) for each in file.tensors]
    assert ours == [(t.name, tuple(t.shape), t.data_offset, t.n_bytes) for t in gguf.GGUFReader(quantized).tensors]


def test_inspect(quantized, tiny_genai, tiny_checkpoint, fairlap):
    language = fairlap("inspect", quantized, "--json").json["language"]
    parameters = sum(each.size for each in load_file(tiny_checkpoint / "model.safetensors").values())
    assert [(each["name"], each["parameters"]) for each in language.pop("weights")] == [
        ("Q4_0", parameters - 3 * 64),
        ("F32", 3 * 64),
    ]
    assert language == {"architecture": "llama", "layers": 1, "context": 512, "vocabulary": 288}
    assert "4.50" in fairlap("inspect", quantized).stdout
    folder = fairlap("inspect", tiny_genai, "--json").json
    assert folder["language"] == language and folder["methods"][0]["operators"]["GroupQueryAttention"] == 1


def test_data_gives_the_values_that_the_weights_stand_for(quantized, tiny_gguf, tiny_checkpoint):
    from fairlap.runtimes import read_weights

    original = load_file(tiny_checkpoint / "model.safetensors")["lm_head.weight"]
    plain, rounded = ({each.name: each.values for each in read_weights(path, [])[1]} for path in (tiny_gguf, quantized))
    assert np.array_equal(plain["output.weight"], original)
    assert 0 < np.abs(rounded["output.weight"] - original).max() <= np.abs(original).max() / 8


def test_data_compares_two_files(quantized, tiny_gguf, fairlap):
    outcome = fairlap("data", quantized, "--against", tiny_gguf)
    assert outcome.exit_code == 0 and "12 tensors" in outcome.stdout


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: data[:-100], r"cut short or corrupt: it has [\d,]+ bytes, and its tensors need"),
        (lambda data: data[:900], "ends inside its header"),
        (lambda data: data[:4], "ends inside its header"),
        (lambda data: b"GGUF" + struct.pack(">I", 3) + data[8:], "big-endian"),
        (lambda data: data[:8] + struct.pack("<Q", 2**60) + data[16:], "over 65,536 tensors"),
    ],
)
def test_a_damaged_file(quantized, tmp_path, change, cause):
    (tmp_path / "m.gguf").write_bytes(change(quantized.read_bytes()))
    with pytest.raises(InputError, match=cause):
        describe_text_model(tmp_path / "m.gguf")


@given(st.data())
def test_any_change_to_the_header_is_read_or_refused(quantized, data):
    content, path = bytearray(quantized.read_bytes()), quantized.with_name("changed.gguf")
    end = read_gguf(quantized).data_start
    for place in data.draw(st.lists(st.integers(4, 600) | st.integers(end - 800, end), min_size=1, max_size=4)):
        content[place] = data.draw(st.integers(0, 255))
    path.write_bytes(content)
    try:
        assert describe_text_model(path).vocabulary == 288
    except InputError as error:
        assert str(path) in str(error)
