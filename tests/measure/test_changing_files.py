"""The file whose hash a record holds is the one that was measured, or the case fails."""

import hashlib
import os
import shutil
import time
from pathlib import Path

import numpy as np
import pytest

import fairlap as api
from fairlap.record.files import describe_file, kept_until_changed

QUICK = {"time": 0.01, "threads": 1}


@pytest.fixture(autouse=True)
def models(fairlap, zoo):
    for folder, name in (("old", "mlp"), ("new", "mlp"), ("other", "mlp_retrained")):
        Path(folder).mkdir()
        shutil.copy(zoo / f"{name}.pte", f"{folder}/m.pte")


def in_rounds(*actions):
    """Returns a progress function that takes one action in each round, from the second on."""
    steps = {f"Round {number} ": action for number, action in enumerate(actions, 2)}
    return lambda doing, done: steps.pop(doing[:8], lambda: None)()


def swap(first, second):
    for source, target in ((first, "aside"), (second, first), ("aside", second)):
        Path(source).rename(target)


def rewrite(name):
    """Leaves the same bytes and the same time of writing."""
    path = Path(name)
    data, before = path.read_bytes(), path.stat()
    path.write_bytes(b"other")
    path.write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "actions",
    [
        [lambda: shutil.copy("other/m.pte", "new/m.pte")],
        [lambda: Path("new/m.pte").unlink()],
        [lambda: swap("new/m.pte", "other/m.pte")] * 2,
        [lambda: swap("new", "other")] * 2,
        [lambda: rewrite("new/m.pte")],
    ],
    ids=["overwritten", "removed", "put back", "folder put back", "rewritten"],
)
def test_a_model_that_changes_fails_its_own_case(actions):
    result = api.compare("old/m.pte", "new/m.pte", gate="900%", progress=in_rounds(*actions), **QUICK)
    assert [case.status for case in result.cases] == ["ok", "failed"] and result.exit_code == 3
    assert "new/m.pte changed while it was measured" in result.cases[1].error


@pytest.mark.parametrize("name", ["in/1.npy", "out/1.npy"])
@pytest.mark.parametrize("verb", [api.run, api.profile])
def test_every_sample_counts(verb, name, zoo):
    [output] = api.inspect("new/m.pte").methods[0].outputs
    for folder, shape in (("in", (1, 16)), ("out", output.shape)):
        Path(folder).mkdir()
        for number in range(2):
            np.save(f"{folder}/{number}.npy", np.ones(shape, np.float32))
    result = verb("new/m.pte", inputs="in", expect="out", progress=in_rounds(lambda: rewrite(name)), **QUICK)
    assert f"{name} changed" in result.cases[0].error


def test_separate_weights_count(zoo):
    for name in ("split.pte", "split.ptd"):
        shutil.copy(zoo / name, name)
    result = api.run("split.pte", weights="split.ptd", progress=in_rounds(lambda: rewrite("split.ptd")), **QUICK)
    assert "split.ptd changed" in result.cases[0].error


def test_a_file_is_hashed_again_only_once_it_has_changed(monkeypatch):
    reads, real = [], hashlib.file_digest
    monkeypatch.setattr(hashlib, "file_digest", lambda stream, name: reads.append(stream.name) or real(stream, name))
    monkeypatch.setattr(time, "time_ns", lambda now=time.time_ns: now() + 3 * 10**9)
    Path("s.toml").write_text('models = "new/m.pte"\nbaseline = "old/m.pte"\nthreads = [1, 2]\ntime = 0.01')
    assert api.suite("s.toml").exit_code == 0
    assert sum(str(name).endswith("m.pte") for name in reads) == 2
    shutil.copy("other/m.pte", "new/m.pte")
    assert describe_file("", Path("new/m.pte")).sha256 == hashlib.sha256(Path("other/m.pte").read_bytes()).hexdigest()


@pytest.mark.llm
def test_a_tokenizer_counts(tiny_llama):
    shutil.copy(tiny_llama.with_suffix(".tokenizer.json"), "t.json")

    def progress(doing, done):
        rewrite("t.json")

    assert "t.json changed" in api.llm(tiny_llama, tokenizers="t.json", progress=progress, **QUICK).cases[0].error


def test_a_model_is_parsed_again_only_once_it_has_changed(monkeypatch):
    model, reads = Path("new/m.pte"), []
    read = kept_until_changed(lambda path: reads.append(path) or path.read_bytes())
    monkeypatch.setattr(time, "time_ns", lambda: model.stat().st_ctime_ns)  # A write just now might not show.
    assert read(model) == read(model) and len(reads) == 2
    monkeypatch.setattr(time, "time_ns", lambda: model.stat().st_ctime_ns + 3 * 10**9)
    assert read(model) == read(model) and len(reads) == 3
    Path("other/m.pte").replace(model)
    assert read(model) == model.read_bytes() != Path("old/m.pte").read_bytes()
