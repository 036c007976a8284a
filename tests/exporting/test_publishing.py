"""An export replaces only the files of an earlier one."""

import os
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from fairlap.errors import InputError
from fairlap.exporting.publishing import publish

ENDINGS = (".pte", ".etrecord", ".inputs.safetensors", ".expected.safetensors", ".tokenizer.json")


def staged(folder, number):
    """Returns a model with its files, as the exporter leaves them and as release 0.2.0 published them."""
    Path(folder).mkdir(exist_ok=True)
    for ending in ENDINGS:
        path = Path(folder, f"m.v1{ending}")
        save_file({"0": np.full(2, number)}, path) if "safetensors" in ending else path.write_text(str(number))
    return Path(folder, "m.v1.pte")


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_file_that_the_user_put_there_is_kept(fairlap, ending):
    for number in (1, 2):
        publish(staged("staging", number), Path())
    assert Path("m.v1.pte").read_text() == "2" and load_file("m.v1.expected.safetensors")["0"].tolist() == [2, 2]
    save_file({"0": np.zeros(3)}, f"m.v1{ending}", {"by": "me"})
    before = {path: path.read_bytes() for path in Path().glob("m.*")}
    with pytest.raises(InputError, match="exists and is not"):
        publish(staged("staging", 3), Path())
    assert before == {path: path.read_bytes() for path in Path().glob("m.*")}


def test_an_export_without_hashes_is_known_by_its_files(fairlap):
    staged("out", 1)
    publish(staged("staging", 2), Path("out"))
    assert Path("out/m.v1.pte").read_text() == "2"
    os.utime(staged("out", 1).with_suffix(".etrecord"), (0, 0))
    with pytest.raises(InputError, match=r"m\.v1\.pte exists"):
        publish(staged("staging", 2), Path("out"))


@pytest.mark.export
def test_the_refusal_comes_before_the_export(fairlap):
    Path("model.py").write_text("raise SystemExit")
    Path("build.pte").write_text("mine")
    outcome = fairlap("export", "model.py:build", "-o", ".")
    assert outcome.exit_code == 2 and "build.pte exists" in outcome.stderr and Path("build.pte").read_text() == "mine"
