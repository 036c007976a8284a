"""An export replaces only the files of an earlier one."""

import os
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from fairlap.errors import InputError
from fairlap.exporting.publishing import publish
from fairlap.formats.companions import find_companion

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


def staged_as(suffix, number, endings=(".inputs.safetensors", ".expected.safetensors")):
    Path("staging").mkdir(exist_ok=True)
    for ending in endings:
        save_file({"0": np.full(2, number)}, f"staging/m{ending}")
    Path(f"staging/m{suffix}").write_text(str(number))
    return Path(f"staging/m{suffix}")


@pytest.mark.parametrize("order", list(permutations([".pte", ".onnx", ".tflite"])))
def test_formats_of_one_name_keep_their_own_files(fairlap, order):
    for number, suffix in enumerate(order * 2):
        endings = [".inputs.safetensors", ".expected.safetensors", *([".layers.json"] if suffix == ".pte" else [])]
        assert publish(staged_as(suffix, number, endings), Path())[0] == Path(f"m{suffix}")
    for number, model in enumerate((Path(f"m{suffix}") for suffix in order), 3):
        assert [load_file(find_companion(model, kind))["0"][0] for kind in ("inputs", "expected")] == [number] * 2
        assert bool(find_companion(model, "layers")) == (model.suffix == ".pte")


def test_a_users_model_of_another_format_gets_no_files_that_are_not_its_own(fairlap):
    Path("m.pte").write_text("mine")
    publish(staged_as(".onnx", 1), Path())
    assert find_companion(Path("m.onnx"), "inputs") and not find_companion(Path("m.pte"), "inputs")


def test_files_that_described_the_earlier_model_go_with_it(fairlap):
    publish(staged_as(".pte", 1, [".expected.safetensors", ".etrecord", ".layers.json", ".modules.json"]), Path())
    Path("m.layers.json").write_text("edited")
    publish(staged_as(".pte", 2, [".expected.safetensors"]), Path())
    assert sorted(path.name for path in Path().glob("m.*")) == ["m.expected.safetensors", "m.layers.json", "m.pte"]
