"""Methods that exist only as declarations, and the smallest tokenizer and pictures to feed them."""

import tempfile
from pathlib import Path

import numpy as np
import pytest

from fairlap.record.model import Method, Slot
from fairlap.samples.preprocessing import PictureSteps, Preprocessing, TextSteps
from fairlap.samples.reader import SampleStream
from fairlap.samples.recipes import Recipe

Image = pytest.importorskip("PIL.Image")
WORDS = ["[PAD]", "[UNK]", "good", "bad", "film", "very"]
TOKENIZER = {
    "version": "1.0",
    "pre_tokenizer": {"type": "Whitespace"},
    "model": {"type": "WordLevel", "vocab": {word: i for i, word in enumerate(WORDS)}, "unk_token": "[UNK]"},
}
TEXT = Preprocessing(text=TextSteps(tokenizer=TOKENIZER), class_names=["NEGATIVE", "POSITIVE"])
PICTURE = Preprocessing(picture=PictureSteps(resize=(2, 2)))


def slot(*shape, dtype="float32", **fields):
    return Slot(dtype=dtype, shape=shape, **fields)


def method(*inputs, scores=(1, 2)):
    return Method(name="forward", inputs=list(inputs), outputs=[slot(*scores)])


TOKENS = method(slot(1, 4, dtype="int64", index_limit=100), slot(1, 4, dtype="int64"))
PIXELS = method(slot(1, 3, 2, 2))


class Read:
    """All that a stream gives, in the order of its rows."""

    def __init__(self, data, method, steps=None, function=None, **options):
        with tempfile.TemporaryDirectory() as scratch:
            recipe = Recipe(steps or Preprocessing(), "the recipe", function)
            self.stream = SampleStream(data, recipe, "m.pte", method, Path(scratch), **options)
            self.batches = list(self.stream)
            self.described = self.stream.describe()
        places = sorted((row, b, i) for b, batch in enumerate(self.batches) for i, row in enumerate(batch.rows))
        samples = [(self.batches[b], i) for _, b, i in places]
        self.names = [self.stream.name(row) for row, _, _ in places]
        self.inputs = [[values[i].tolist() for values in batch.inputs] for batch, i in samples]
        self.labels = [None if batch.labels is None else np.asarray(batch.labels[i]).tolist() for batch, i in samples]
        self.notes = [str(note) for note in self.described.notes]


def picture(path, level=0, size=(4, 4), mode="RGB", **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", size, level).convert(mode).save(path, **options)
    return path
