"""Calibration samples, as people save them."""

import numpy as np
import pytest

from fairlap.errors import InputError
from fairlap.exporting.calibration import write_objects
from fairlap.exporting.job import DynamicAxis, ExportJob

torch = pytest.importorskip("torch")
from PIL import Image  # noqa: E402

from fairlap.runners.export.samples import read_samples, recipe_for  # noqa: E402
from fairlap.runners.export.subject import SourceModel  # noqa: E402

pytestmark = pytest.mark.export
VALUES = np.arange(24.0).reshape(4, 1, 2, 3)


def one_input():
    return SourceModel(None, (torch.zeros(1, 2, 3),))


def read(path, subject, send=print, preprocess=None, **options):
    job = ExportJob(kind="function", source="net.py", stem="net", preprocess=preprocess)
    samples = read_samples(path, job, subject, recipe_for(job, subject), send, **options)
    return [[tensor.tolist() for tensor in sample] for sample in samples]


@pytest.mark.parametrize(
    "array", [VALUES, VALUES[:, 0], VALUES.astype(">f4"), np.asfortranarray(VALUES), VALUES.astype("float16")]
)
def test_stacks_and_batches_give_the_same_samples(tmp_path, array):
    np.save(tmp_path / "x.npy", array)
    assert read(tmp_path / "x.npy", one_input()) == [[sample] for sample in VALUES.tolist()]


def test_a_folder_is_read_in_order_without_its_clutter(tmp_path):
    np.save(tmp_path / "a.npy", VALUES[0])
    np.save(tmp_path / "b.npy", VALUES[1, 0])
    for clutter in ("._a.npy", "Thumbs.db", "README.md"):
        (tmp_path / clutter).write_text("no tensor")
    assert read(tmp_path, one_input()) == [[sample] for sample in VALUES[:2].tolist()]


@pytest.mark.parametrize("names", [("0", "1"), ("arr_0", "arr_1"), ("ids", "mask")])
def test_several_inputs_go_by_name_not_by_stored_order(tmp_path, names):
    subject = SourceModel(None, (), {"ids": torch.zeros(1, 2, dtype=torch.int64), "mask": torch.zeros(1, 2)})
    np.savez(tmp_path / "x.npz", **{names[1]: [[1.0, 0.0]], names[0]: [[7, 8]]})
    assert read(tmp_path / "x.npz", subject) == [[[[7, 8]], [[1.0, 0.0]]]]


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros((4, 3, 2)), r"shape \[3, 2\] for input 0, which is float32\[1, 2, 3\]"),
        (np.zeros((1, 2, 3), "uint8"), "holds uint8 for input 0, which is float32"),
        (np.full((1, 2, 3), np.nan), "NaN or infinity"),
        (np.zeros((0, 2, 3)), "holds no samples"),
    ],
)
def test_unfit_samples_are_refused(tmp_path, array, cause):
    np.save(tmp_path / "x.npy", array)
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "x.npy", one_input())


def test_whole_numbers_that_would_wrap_around_are_refused(tmp_path):
    subject = SourceModel(None, (torch.zeros(2, dtype=torch.uint8),))
    np.save(tmp_path / "x.npy", [0, 255])
    assert read(tmp_path / "x.npy", subject) == [[[0, 255]]]
    np.save(tmp_path / "x.npy", [0, 256])
    with pytest.raises(InputError, match="holds int64 for input 0, which is uint8"):
        read(tmp_path / "x.npy", subject)


def test_an_example_may_change_the_shape_and_a_dynamic_axis_may_vary(tmp_path):
    np.save(tmp_path / "x.npy", np.ones((1, 5, 3)))
    assert np.shape(read(tmp_path / "x.npy", one_input(), any_shape=True)) == (1, 1, 1, 5, 3)
    subject = one_input()
    subject.make_dynamic([DynamicAxis(None, 1, 8)])
    assert np.shape(read(tmp_path / "x.npy", subject)) == (1, 1, 1, 5, 3)
    np.save(tmp_path / "x.npy", np.ones((4, 9, 3)))
    assert np.shape(read(tmp_path / "x.npy", one_input(), any_shape=True)) == (1, 1, 4, 9, 3)
    with pytest.raises(InputError, match="larger than --dynamic allows"):
        read(tmp_path / "x.npy", subject)


def test_a_fixed_batch_takes_several_rows_at_once(tmp_path):
    np.save(tmp_path / "x.npy", VALUES[:, 0])
    subject = SourceModel(None, (torch.zeros(2, 2, 3),))
    assert read(tmp_path / "x.npy", subject) == [[batch] for batch in VALUES.reshape(2, 2, 2, 3).tolist()]


@pytest.mark.parametrize(
    "data",
    [
        VALUES,
        torch.tensor(VALUES),
        (VALUES, [0, 1, 0, 1]),
        {"x": VALUES, "label": np.arange(4)},
        [(sample, 1) for sample in VALUES],
        torch.utils.data.DataLoader([(sample, 1) for sample in VALUES[:, 0]], batch_size=3),
    ],
)
def test_python_objects_calibrate(tmp_path, data):
    assert read(write_objects(data, tmp_path, None), one_input()) == [[sample] for sample in VALUES.tolist()]


def test_inputs_are_named_by_keyword_or_parameter():
    class Net(torch.nn.Module):
        def forward(self, ids, steps, mask): ...

    one = torch.zeros(1)
    assert SourceModel(Net(), (one, 3), {"mask": one}).input_names() == ["ids", "mask"]
    assert SourceModel(Net(), ([one, one], 3, one)).input_names() == []


@pytest.mark.parametrize(("axis", "cause"), [(DynamicAxis(1, 0, 8), "no input has"), (DynamicAxis(0, 2, 2), "larger")])
def test_impossible_dynamic_axes_are_refused(axis, cause):
    with pytest.raises(InputError, match=cause):
        one_input().make_dynamic([axis])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_text_is_a_sample_a_line(tmp_path, encoding):
    (tmp_path / "codes.py").write_text("def codes(text): return [ord(letter) for letter in text.ljust(9, '.')]")
    subject = SourceModel(None, (torch.zeros(9, dtype=torch.int64),))
    (tmp_path / "texts").mkdir()
    (tmp_path / "texts/lines.txt").write_bytes("un café\r\n\r\nthe ferry \r\n".encode(encoding))
    for path in ("texts", "texts/lines.txt"):
        samples = read(tmp_path / path, subject, preprocess=f"{tmp_path}/codes.py:codes")
        assert ["".join(map(chr, codes)) for (codes,) in samples] == ["un café..", "the ferry"]


def test_pictures_are_upright_and_in_colour(tmp_path):
    subject = SourceModel(
        None, (torch.zeros(3).long(),), from_picture=lambda picture: [torch.tensor(np.shape(picture))]
    )
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.new("L", (4, 2)).save(tmp_path / "A.JPG", exif=turned)
    Image.new("RGBA", (4, 2)).save(tmp_path / "b.png")
    for clutter in ("licence.pdf", "labels.h5", "figure.eps"):
        (tmp_path / clutter).write_text("%!PS")
    assert read(tmp_path, subject) == [[[4, 2, 3]], [[2, 4, 3]]]
    Image.new("I;16", (4, 2), 20_000).save(tmp_path / "c.png")
    (tmp_path / "d.png").write_bytes(b"\x89PNG cut short")
    notices = []
    assert len(read(tmp_path, subject, notices.append)) == 2
    told = " ".join(notice.text for notice in notices)
    assert "8 bits of grey were left out (1): c.png" in told and "can't be read were left out (1): d.png" in told
