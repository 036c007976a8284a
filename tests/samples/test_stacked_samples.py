"""Stacked tensors, in files and in Python."""

import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sample_kit import PICTURE, PIXELS, TEXT, TOKENS, Image, Read, method, slot

from fairlap.errors import InputError
from fairlap.formats.stacks import open_stacks
from fairlap.formats.tensors import write_tensors
from fairlap.samples.batch import packed
from fairlap.samples.preprocessing import Preprocessing
from fairlap.samples.reader import SampleStream
from fairlap.samples.recipes import Recipe

X, Y = np.arange(12.0).reshape(4, 3), np.array([1, 0, 0, 1])
ROW = method(slot(1, 3))
ROWS = [[[row]] for row in X.tolist()]


@pytest.mark.parametrize(
    "arrays",
    [
        {"x": X, "label": Y},
        {"Labels": Y[:, None], "x": X[:, None].astype(">f4")},
        {"arr_0": Y, "arr_1": np.asfortranarray(X)},
        {"x": X, "y": np.eye(2)[Y]},
        {"x": X, "truth": np.array(["dog", "cat", "cat", "dog"])},
    ],
)
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_every_way_to_save_them_gives_the_same_samples(tmp_path, arrays, save):
    save(tmp_path / "d.npz", **arrays)
    found = Read(tmp_path / "d.npz", ROW, Preprocessing(class_names=["cat", "dog"]))
    assert (found.inputs, found.labels, found.notes) == (ROWS, Y.tolist(), [])


def test_safetensors_go_by_the_names_that_export_saved(tmp_path):
    write_tensors(tmp_path / "d.safetensors", {"b": X + 1, "label": Y, "a": X})
    two = method(slot(1, 3), slot(1, 3))
    assert Read(tmp_path / "d.safetensors", two, Preprocessing(inputs=["a", "b"])).inputs[0] == [
        [[0, 1, 2]],
        [[1, 2, 3]],
    ]
    with pytest.raises(InputError, match="Nothing says which is which"):
        Read(tmp_path / "d.safetensors", two)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.sets(st.integers(0, 39)), st.sets(st.integers(0, 39)))
def test_any_rows_of_a_compressed_array_are_numpys(tmp_path_factory, first, second):
    path, values = tmp_path_factory.getbasetemp() / "rows.npz", np.arange(240).reshape(40, 2, 3)
    np.savez_compressed(path, x=values)
    stack = open_stacks(path)["x"]
    for rows in (np.array(sorted(each), int) for each in (first, second)):
        assert np.array_equal(stack.take(rows), values[rows])


def test_the_runner_gets_quantized_bytes_in_the_methods_layout():
    image = np.arange(24.0).reshape(2, 2, 2, 3)  # Channels last, for an input that declares them first.
    wanted = method(
        slot(1, 3, 2, 2, dtype="int8", scale=0.5, zero_point=-3, dim_order=(0, 2, 3, 1)), slot(1, dtype="int32")
    )
    (batch,) = Read({"0": image, "1": np.array([7, 8])}, wanted).batches
    expected = [
        (2 * each - 3).astype("i1").tobytes() + np.int32(n).tobytes() for each, n in zip(image, (7, 8), strict=True)
    ]
    assert bytes(packed(batch, wanted)) == b"".join(expected)


def test_memory_does_not_grow_with_the_file(tmp_path):
    np.savez(tmp_path / "d.npz", x=np.zeros((6000, 4096), np.float32))
    stream = SampleStream(tmp_path / "d.npz", Recipe(Preprocessing()), "m", method(slot(1, 4096)), tmp_path)
    tracemalloc.start()
    count = sum(map(len, stream))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 6000 and peak < 0.6 * (tmp_path / "d.npz").stat().st_size


def test_a_limit_draws_from_all_over_and_a_larger_one_keeps_those():
    data = (np.zeros((1000, 3)), np.arange(1000) // 500)
    few, more = (Read(data, ROW, limit=limit) for limit in (20, 50))
    assert len(few.names) == 20 and set(few.labels) == {0, 1} and set(few.names) < set(more.names)
    assert Read(data, ROW, limit=3, scored=False).names[0] == "index 0"
    assert few.described.sha256 != more.described.sha256 == Read(data, ROW, limit=50).described.sha256


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x": X, "label": Y[:3]}, "4 in x, 3 in label"),
        ({"x": X.astype("uint8")}, "holds uint8 for input 0, which is float32"),
        ({"x": X.T}, r"shape \[4\] for input 0"),
        ({"x": np.array([{}])}, "Python objects"),
        ({"x_train": X, "x_test": X, "y_test": Y}, "Nothing says which is which"),
    ],
)
def test_unfit_arrays_are_refused(tmp_path, arrays, cause):
    np.savez(tmp_path / "d.npz", **arrays)
    with pytest.raises(InputError, match=cause):
        Read(tmp_path / "d.npz", ROW)


@pytest.mark.parametrize(
    "make",
    [
        lambda: (X, Y),
        lambda: (list(X), Y.tolist()),
        lambda: {"x": X.tolist(), "label": Y.tolist()},
        lambda: list(zip(X, Y, strict=True)),
        lambda: zip(X[:, None], Y, strict=True),
        lambda: ({"x": x, "label": y} for x, y in zip(X, Y, strict=True)),
        lambda: iter([[X[:3], Y[:3]], [X[3:], Y[3:]]]),
        lambda: pytest.importorskip("pandas").DataFrame(X).assign(label=Y),
    ],
)
def test_python_objects_give_the_same_samples(make):
    found = Read(make(), ROW)
    assert (found.inputs, found.labels) == (ROWS, Y.tolist())


def test_python_gives_texts_and_pictures_too():
    for data in ((["good film", "bad"], [1, 0]), {"text": ["good film", "bad"], "label": ["positive", "negative"]}):
        found = Read(data, TOKENS, TEXT)
        assert (found.inputs[1], found.labels) == ([[[3, 0, 0, 0]], [[1, 0, 0, 0]]], [1, 0])
    assert Read([(Image.new("L", (5, 3), 9), 1)], PIXELS, PICTURE).inputs == [[np.full((1, 3, 2, 2), 9).tolist()]]


def test_an_endless_iterator_is_read_once_for_all_models(tmp_path):
    endless = ((np.full(3, float(i)), i % 2) for i in itertools.count())
    for _ in range(2):
        (batch,) = SampleStream(endless, Recipe(Preprocessing()), "m", ROW, tmp_path, limit=3)
        assert batch.inputs[0][:, 0, 0].tolist() == [0, 1, 2]


def test_a_function_gets_each_sample_and_its_failure_names_one():
    assert Read((X.astype("uint8"), Y), ROW, function=lambda row: row / 2).inputs[1] == [[[1.5, 2, 2.5]]]
    with pytest.raises(InputError, match="failed on index 0: ZeroDivisionError"):
        Read((X, Y), ROW, function=lambda row: 1 / 0)
