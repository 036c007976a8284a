"""The module names beside a model are used only if they are that model's."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import TESTS, exported

from fairlap.exporting.publishing import publish
from fairlap.formats.tensors import write_tensors
from fairlap.runtimes.executorch.formats import pte
from fairlap.runtimes.executorch.origins import find_origins

pytestmark = pytest.mark.export
EXPORTER = TESTS.parent / "src/fairlap/runners/export"
MODULES = {"across", "pool", "norm", ""}


def export(folder, *endings):
    """Returns the model, published with these files as `fairlap export` does it."""
    made = exported(Path(__file__).with_name("refused.py"), EXPORTER / "lower.py", EXPORTER / "undelegated.py")
    (staged := folder / "staged").mkdir()
    for ending in ("pte", *endings):
        shutil.copy(made / f"refused.{ending}", staged / f"m.{ending}")
    write_tensors(staged / "m.expected.safetensors", {"0": np.zeros(1)})
    return publish(staged / "m.pte", folder)[0]


def names(model):
    """Returns the modules of the model's kernels, and what is said of the files beside it."""
    [plan] = pte.read_program(model).plans
    origins = find_origins(model, plan, None)
    kernels = (index for index, step in enumerate(plan.instructions) if step.kind == "kernel")
    return {origins.of_instruction(index).module for index in kernels} - {None}, origins.notes.get("no-modules")


@pytest.mark.parametrize("ending", ["modules.json", "etrecord"])
def test_names_are_not_used_for_a_model_that_has_been_replaced(tmp_path, ending):
    model = export(tmp_path, ending)
    assert names(model) == (MODULES, None)
    model.write_bytes(model.read_bytes() + bytes(16))  # It has the same structure.
    modules, note = names(model)
    assert not modules and f"m.{ending} belongs to another model" in note and "the model has been changed" in note


def test_the_names_of_a_model_with_the_same_structure_are_not_used(tmp_path):
    model, file = export(tmp_path, "modules.json"), tmp_path / "m.modules.json"
    file.write_text(file.read_text().replace('"pool"', '"shrink"'))
    modules, note = names(model)
    assert not modules and "it has been changed" in note


def test_names_outlast_a_formatter(tmp_path):
    model, file = export(tmp_path, "modules.json"), tmp_path / "m.modules.json"
    file.write_text(json.dumps(json.loads(file.read_text()), indent=2) + "\n", "utf-8-sig", newline="\r\n")
    assert names(model) == (MODULES, None)


def test_a_bad_etrecord_does_not_hide_the_models_own_names(tmp_path):
    model = export(tmp_path, "modules.json")
    (tmp_path / "m.etrecord").write_bytes(b"PK")
    assert names(model) == (MODULES, None)
