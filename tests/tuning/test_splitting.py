from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from test_search import request_of

from fairlap.errors import InputError
from fairlap.record.model import Method, Slot
from fairlap.samples.preprocessing import Preprocessing
from fairlap.samples.reader import SampleStream
from fairlap.samples.recipes import Recipe
from fairlap.spec.options import Spec
from fairlap.tuning import command, preparing
from fairlap.tuning.splitting import split_samples
from fairlap.tuning.study import Survey

METHOD = Method(name="forward", inputs=[Slot(dtype="float32", shape=(1, 3))], outputs=[])
CLASSIFIER = Method(name="forward", inputs=METHOD.inputs, outputs=[Slot(dtype="float32", shape=(1, 2))])


def stream_of(values, scratch, **options):
    return SampleStream(values, Recipe(Preprocessing()), "m", METHOD, scratch, **options)


def test_copies_of_a_sample_count_once(tmp_path):
    values = np.tile(np.random.default_rng(0).normal(size=(100, 3)).astype(np.float32), (3, 1))
    split = split_samples(stream_of(values, tmp_path), Spec(data=values))
    assert sorted(split.search + split.confirmation) == list(range(100))
    assert set(split.calibration) <= set(split.search)
    [batch] = stream_of(values, tmp_path, rows=split.confirmation)
    assert set(batch.rows.tolist()) == set(split.confirmation)
    with pytest.raises(InputError, match="10 different samples"):
        split_samples(stream_of(few := np.tile(values[:10], (9, 1)), tmp_path), Spec(data=few))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--data", "few.npz"], "few.npz has 8 samples, which is too few"),
        (["--data", "few.csv"], "few.csv has 8 samples, which is too few"),
        (["--data", "many.npz", "--limit", "9"], "--limit 9 leaves 9 samples"),
        (["--data", "none.npz"], "none.npz does not exist"),
        ([], "needs real samples"),
        (["--data", "many.npz", "--budget", "latncy=3ms"], "The nearest is latency"),
        (["--data", "many.npz", "--budget", "latency=3"], "Give a number with its unit"),
        (["--data", "many.npz", "--metric", "acuracy"], "not a built-in score"),
        (["--data", "many.npz", "--name", "mine"], "mine.onnx exists"),
        (["--data", "many.npz", "--name", "mine.onnx"], "mine.onnx exists"),
        (["--data", "many.npz", "--name", "own"], "own.calibration.safetensors exists"),
        (["--data", "many.npz", "--name", "steps"], "steps.preprocessing.json exists"),
    ],
)
def test_bad_input_is_refused_before_any_work(arguments, cause, fairlap):
    Path("model.py").write_text("open('ran', 'w')")
    for name in ("mine.onnx", "own.calibration.safetensors", "steps.preprocessing.json"):
        Path(name).write_text("mine")
    Path("few.csv").write_text("text,label\n" + "".join(f"review number {i},{i % 2}\n" for i in range(8)))
    for name, size in (("few", 8), ("many", 80)):
        np.savez(name, x=np.arange(size * 3.0).reshape(size, 3), label=np.arange(size) % 2)
    outcome = fairlap("tune", "model.py:build", "-o", ".", *arguments)
    assert outcome.exit_code == 2 and cause in outcome.stderr
    assert not Path("ran").exists() and Path("mine.onnx").read_text() == "mine"


def test_a_text_for_a_hugging_face_model_is_not_counted_by_its_lines(fairlap, monkeypatch):
    def reached(device):
        raise InputError("The work began.")

    monkeypatch.setattr(command, "open_device", reached)
    Path("book.txt").write_text("All in one long line. " * 1000)
    assert "The work began" in fairlap("tune", "some/model", "--data", "book.txt", "--limit", "6", "-o", ".").stderr


@pytest.fixture
def prepared(tmp_path_factory, monkeypatch):
    """Returns a function that prepares samples for a model of three values and two classes."""
    monkeypatch.setattr(preparing, "choose_method", lambda *_: CLASSIFIER)
    monkeypatch.setattr(preparing, "runtime_for", lambda model: SimpleNamespace(describe=lambda model: None))
    workshop = SimpleNamespace(model=lambda variant: Path("m.pte"), survey=Survey(""), cache=Path(), fingerprint="")
    workshop.calibrate_on = lambda path, samples: None
    device = SimpleNamespace(describe=lambda: "")

    def prepare(**options):
        return preparing.prepare(request_of(spec=Spec(**options)), workshop, device, tmp_path_factory.mktemp("own"))

    return prepare


class Endless:
    """As torch's IterableDataset does, it has a __getitem__ that it doesn't implement."""

    random = np.random.default_rng(0)
    __getitem__ = None

    def __iter__(self):
        for made in count():
            assert made < 1000, "It was read beyond the limit."
            yield self.random.random(3, np.float32), made % 2


class Augmenting:
    def __len__(self):
        return 500

    def __getitem__(self, place):
        return Endless.random.random(3, np.float32), place % 2


@pytest.mark.parametrize(
    "make", [Endless, Augmenting, lambda: iter(Endless()), lambda: (iter(np.random.rand(90, 3)), iter([0, 1] * 45))]
)
def test_a_python_sample_is_the_same_in_every_measurement(make, prepared, tmp_path_factory):
    bench, split, _ = prepared(data=make(), limit=60)
    assert len(split.search) == len(split.confirmation) == 30
    [first], [second] = (preparing._open(bench.on(split.search), tmp_path_factory.mktemp("a"), False) for _ in "ab")
    assert first.inputs[0].tolist() == second.inputs[0].tolist()


def test_the_sample_that_is_timed_can_be_read(prepared, tmp_path):
    from PIL import Image

    for place in range(40):
        Image.new("RGB", (1, 1), (place, 0, 0)).save(tmp_path / f"{place}.png")
    options = {"data": str(tmp_path), "preprocess": lambda picture: np.asarray(picture, np.float32)[0]}
    first = prepared(**options)[1].search[0]
    (tmp_path / f"{first}.png").write_text("damaged")
    assert prepared(**options)[1].search[0] != first


def test_another_list_of_classes_is_another_search(prepared, tmp_path):
    np.savez(data := str(tmp_path / "d.npz"), x=np.arange(120.0).reshape(40, 3), label=["cat", "dog"] * 20)
    journals = []
    for classes in ("cat\ndog", "cat\ndog", "dog\ncat"):
        (tmp_path / "classes.txt").write_text(classes)
        journals.append(prepared(data=data)[2])
    assert journals[0] == journals[1] != journals[2]


def test_samples_that_are_in_neither_half_are_told_of(prepared, tmp_path):
    (data := tmp_path / "d.csv").write_text("a,b,c\n1,,3\n" + "".join(f"{i}.5,2,3\n" for i in range(40)))
    [found] = prepared(data=str(data))[0].left_out
    assert "empty cell" in found.message
