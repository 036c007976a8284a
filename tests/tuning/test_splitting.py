from pathlib import Path

import numpy as np
import pytest

from fairlap.errors import InputError
from fairlap.record.model import Method, Slot
from fairlap.samples.preprocessing import Preprocessing
from fairlap.samples.reader import SampleStream
from fairlap.samples.recipes import Recipe
from fairlap.spec.options import Spec
from fairlap.tuning.splitting import split_samples

METHOD = Method(name="forward", inputs=[Slot(dtype="float32", shape=(1, 3))], outputs=[])


def stream_of(values, scratch, **options):
    return SampleStream(values, Recipe(Preprocessing()), "m", METHOD, scratch, **options)


def test_no_sample_and_no_copy_of_one_is_on_both_sides(tmp_path):
    values = np.tile(np.random.default_rng(0).normal(size=(100, 3)).astype(np.float32), (3, 1))
    split = split_samples(stream_of(values, tmp_path), Spec(data=values))
    assert sorted(split.search + split.confirmation) == list(range(300))
    assert not {row % 100 for row in split.search} & {row % 100 for row in split.confirmation}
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
    ],
)
def test_bad_input_is_refused_before_any_work(arguments, cause, fairlap):
    Path("model.py").write_text("open('ran', 'w')")
    Path("mine.onnx").write_text("mine")
    Path("few.csv").write_text("text,label\n" + "".join(f"review number {i},{i % 2}\n" for i in range(8)))
    for name, count in (("few", 8), ("many", 80)):
        np.savez(name, x=np.arange(count * 3.0).reshape(count, 3), label=np.arange(count) % 2)
    outcome = fairlap("tune", "model.py:build", "-o", ".", *arguments)
    assert outcome.exit_code == 2 and cause in outcome.stderr
    assert not Path("ran").exists() and Path("mine.onnx").read_text() == "mine"
