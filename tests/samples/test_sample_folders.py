"""Folders of pictures and sounds."""

import wave

import numpy as np
import pytest
from msgspec.structs import replace
from sample_kit import PICTURE, PIXELS, Image, Read, method, picture, slot

from fairlap.errors import InputError
from fairlap.samples.preprocessing import PictureSteps, Preprocessing, SoundSteps
from fairlap.samples.sources import files_of_data

PETS = replace(PICTURE, class_names=["dog", "cat"])


def levels(found):
    return [np.ravel(inputs)[0] for inputs in found.inputs]


def test_class_folders_go_by_the_models_names_and_nothing_is_skipped_silently(tmp_path):
    picture(tmp_path / "cat/10.PNG", 1, mode="P")
    picture(tmp_path / "cat/2.jpg", 2, mode="L")
    picture(tmp_path / "Dog/deep/a.png", 3, mode="RGBA")
    picture(tmp_path / "Dog/b.tif", 4, mode="CMYK")
    picture(tmp_path / "loose.png")
    whole = picture(tmp_path / "cat/cut.jpg", size=(99, 99)).read_bytes()
    (tmp_path / "cat/cut.jpg").write_bytes(whole[:-60])
    for name in ("cat/.DS_Store", "cat/._2.jpg", "Thumbs.db", "cat/film.mp4"):
        (tmp_path / name).write_text("clutter")
    (tmp_path / "cat/up").symlink_to(tmp_path)
    found = Read(tmp_path, PIXELS, PETS)
    assert (levels(found), found.labels) == ([4, 3, 2, 1], [0, 0, 1, 1])
    assert found.notes == [
        "Files that are no pictures were left out (1): cat/film.mp4.",
        "Samples without a label were left out (1): loose.png.",
        "Pictures that can't be read were left out (1): cat/cut.jpg.",
    ]


def test_a_picture_is_upright_and_in_either_layout(tmp_path):
    turned = Image.Exif()
    turned[0x0112] = 6  # The camera was held so that the stored left edge is the top.
    Image.fromarray(np.array([[[1, 2, 3], [4, 5, 6]]], "uint8")).save(tmp_path / "a.png", exif=turned)
    steps = Preprocessing(picture=PictureSteps())
    assert Read(tmp_path, method(slot(1, 2, 1, 3, dtype="uint8")), steps).inputs == [[[[[[1, 2, 3]], [[4, 5, 6]]]]]]
    assert Read(tmp_path, method(slot(1, 3, 2, 1)), steps).inputs == [[[[[[1], [4]], [[2], [5]], [[3], [6]]]]]]


@pytest.mark.data
@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("labels.csv", "file,label\nimages/b.png,cat\nimages\\a.png,dog\nimages/gone.png,dog\n"),
        (
            "metadata.jsonl",
            "".join(f'{{"file_name":"{n}.png","label":{c}}}\n' for n, c in (("b", 1), ("a", 0), ("gone", 0))),
        ),
        ("labels.csv", "b.png,cat\na.png,dog\ngone.png,dog\n"),
        ("labels.txt", "b.png 1\na.png 0\ngone.png 0\n"),
        ("labels.csv", "id,breed\nb,cat\na,dog\ngone.png,dog\n"),
    ],
)
def test_a_table_labels_the_files(tmp_path, name, table):
    for level, stem in enumerate("abc"):
        picture(tmp_path / f"images/{stem}.png", level)
    (tmp_path / name).write_text(table)
    found = Read(tmp_path, PIXELS, PETS)
    assert (levels(found), found.labels, found.names) == ([1, 0], [1, 0], ["images/b.png", "images/a.png"])
    assert "doesn't list were left out (1): images/c.png" in found.notes[0] and "don't exist" in found.notes[-1]
    assert set(files_of_data(tmp_path / name)) == {tmp_path / each for each in (name, *found.names)}


@pytest.mark.data
def test_parquet_may_hold_the_pictures_themselves(tmp_path):
    pl = pytest.importorskip("polars")
    image = {"bytes": picture(tmp_path / "a.png", 7).read_bytes(), "path": "a.png"}
    pl.DataFrame({"image": [image], "label": [1]}).write_parquet(tmp_path / "d.parquet")
    found = Read(tmp_path / "d.parquet", PIXELS, PETS)
    assert (levels(found), found.labels, found.notes) == ([7], [1], [])


def test_numbered_folders_say_that_their_order_is_in_doubt(tmp_path):
    for number in (0, 2, 10):
        picture(tmp_path / f"{number}/a.png")
    found = Read(tmp_path, method(*PIXELS.inputs, scores=(1, 11)), PICTURE)
    assert found.labels == [0, 2, 10] and "as text has 0, 10, 2" in found.notes[0]


def test_splits_and_pictures_without_steps_are_refused(tmp_path):
    for split in ("train", "val"):
        picture(tmp_path / split / "cat/a.png")
    with pytest.raises(InputError, match="holds the splits train, val"):
        Read(tmp_path, PIXELS, PICTURE)
    with pytest.raises(InputError, match="Give --preprocess"):
        Read(tmp_path / "val", PIXELS)


def test_the_hash_follows_content_and_labels_but_not_the_place(tmp_path):
    for folder, label, level in (("a", "cat", 0), ("b", "cat", 0), ("c", "dog", 0), ("d", "cat", 1)):
        picture(tmp_path / folder / label / "x.png", level)
    a, b, c, d = (Read(tmp_path / folder, PIXELS, PETS).described.sha256 for folder in "abcd")
    assert a == b and len({a, c, d}) == 3


def test_a_mask_is_framed_as_its_picture_is(tmp_path):
    for stem in "ab":
        picture(tmp_path / f"images/{stem}.jpg", size=(8, 4))
    (tmp_path / "masks").mkdir()
    Image.fromarray(np.tile(np.repeat(np.array([0, 9, 255, 3], "uint8"), 2), (4, 1))).save(tmp_path / "masks/a.png")
    found = Read(tmp_path, PIXELS, Preprocessing(picture=PictureSteps(shorter_side=2, crop=(2, 2))))
    assert (found.stream.label_kind, found.labels) == ("arrays", [[[9, 255], [9, 255]]])
    assert found.notes == ["Samples without a label were left out (1): images/b.jpg."]


def test_each_tensor_file_may_hold_its_own_label(tmp_path):
    for row in range(2):
        np.savez(tmp_path / f"{row}.npz", x=np.full((1, 3), row / 2), label=1 - row)
    found = Read(tmp_path, method(slot(1, 3)))
    assert (levels(found), found.labels) == ([0, 0.5], [1, 0])


def sound(path, frames, rate=16_000, width=2, channels=1):
    with wave.open(str(path), "wb") as file:
        file.setparams((channels, width, rate, 0, "NONE", ""))
        file.writeframes(frames)


def test_sounds_of_any_depth_run_from_minus_one_to_one(tmp_path):
    sound(tmp_path / "a.wav", b"\xc0" * 1000, width=1)
    sound(tmp_path / "b.wav", b"\0\x60\0\x20" * 1200, channels=2)
    sound(tmp_path / "c.wav", b"\0\0\x40" * 900, width=3)
    (tmp_path / "d.wav").write_bytes((tmp_path / "b.wav").read_bytes()[:-400])
    found = Read(tmp_path, method(slot(1, 1000)))
    assert found.inputs == [[[[0.5] * 1000]], [[[0.5] * 1000]], [[[0.5] * 900 + [0] * 100]]]
    assert found.notes[1:] == [
        "Sounds were cut to 1,000 samples (1): b.wav.",
        "Sounds were padded with silence to 1,000 samples (1): c.wav.",
        "Sounds that can't be read were left out (1): d.wav.",
    ]


def test_unlike_rates_need_the_models_own(tmp_path):
    for name, rate in (("a", 8000), ("b", 16_000)):
        tone = np.sin(np.arange(rate // 8) * 2 * np.pi * 440 / rate) * 2**14
        sound(tmp_path / f"{name}.wav", tone.astype("<i2").tobytes(), rate)
    with pytest.raises(InputError, match="unlike rates"):
        Read(tmp_path, method(slot(1, 1000)))
    low, high = np.squeeze(Read(tmp_path, method(slot(1, 1000)), Preprocessing(sound=SoundSteps(rate=8000))).inputs)
    assert np.abs(low - high)[20:-20].max() < 0.01
    with pytest.raises(InputError, match="Give --preprocess"):
        Read(tmp_path, method(slot(1, 49, 10, 1)))
    assert Read(tmp_path, method(slot(1)), function=lambda wave, rate: rate / 1000).inputs == [[[8]], [[16]]]


@pytest.mark.parametrize(("other", "white"), [(0, 1), (2, 255)])
def test_white_is_a_class_only_in_black_and_white_masks(tmp_path, other, white):
    for name, level in (("a", 255), ("b", other)):
        picture(tmp_path / f"images/{name}.png")
        picture(tmp_path / f"masks/{name}.png", level, mode="L")
    read = Read(tmp_path, PIXELS, PICTURE)
    assert [mask[0][0] for mask in read.labels] == [white, other] and len(read.notes) == (white == 1)
