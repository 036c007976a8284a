"""A file's name must not reach a runner's memory, and no layout may repeat from launch to launch."""

import platform
import shutil
import subprocess
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from conformance import prepare
from conftest import TESTS

from fairlap.devices.local import Local
from fairlap.measure.launches import Subject, launch
from fairlap.measure.layout import nameless, with_random_layout
from fairlap.platforms import HERE, Bundle, Platform
from fairlap.protocol import encode
from fairlap.record.observations import Case
from fairlap.runtimes.target import Target

NAMES = ["a", "Team Drive/modèles/" + "x/" * 20 + "baseline (copy)", "a-rather-long-name-" * 9]


@pytest.fixture(
    params=["executorch", *(pytest.param(name, marks=getattr(pytest.mark, name)) for name in ("litert", "onnx"))]
)
def model(request, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(TESTS / "runtimes")
    if request.param == "litert":
        return pytest.importorskip("litert_models").net().save(tmp_path / "net.tflite")
    if request.param == "onnx":
        builders = pytest.importorskip("onnx_models")
        return builders.save(tmp_path / "net.onnx", builders.net())
    return request.getfixturevalue("zoo") / "cnn.pte"


@pytest.fixture(scope="module")
def allocations(tmp_path_factory):
    """Gives the size, alignment and address of every block that a recorded launch allocates by the end of `load`."""
    if platform.libc_ver()[0] != "glibc":
        pytest.skip("the watcher needs glibc")
    folder = tmp_path_factory.mktemp("allocations")
    watcher, log, source = folder / "watcher.so", folder / "log", Path(__file__).with_name("allocations.c")
    subprocess.run(["cc", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", source, "-o", watcher], check=True)

    def watch(runner):
        log.write_bytes(b"")
        runner = replace(
            runner, environment={**runner.environment, "LD_PRELOAD": str(watcher), "ALLOCATIONS": str(log)}
        )
        case = Case(label="watched", runtime=runner.runtime, files=[], threads=2)
        with launch(Subject(case, runner, None, timeout=300), Local()):
            return np.fromfile(log, np.uintp).reshape(-1, 3)

    return watch


def test_a_runner_allocates_the_same_whatever_the_name(model, allocations, tmp_path, monkeypatch):
    monkeypatch.setattr("fairlap.measure.layout.secrets.randbits", lambda bits: 7)
    monkeypatch.setattr("fairlap.measure.layout.secrets.randbelow", lambda limit: 7)
    allocations(prepare(Target(model)))  # A worker's first launch compiles its sources.
    found = []
    for name in NAMES:
        copy = tmp_path / f"{name}{model.suffix}"
        copy.parent.mkdir(parents=True, exist_ok=True)
        sizes = allocations(prepare(Target(shutil.copyfile(model, copy))))[:, 0]
        found.append(Counter(sizes[sizes > 48].tolist()))  # The smallest hold times, whose digits vary.
    assert found[0].total() > 100 and found[1] == found[0] and found[2] == found[0]


def test_each_launch_puts_buffers_elsewhere_in_their_pages(model, allocations):
    runner, places = prepare(Target(model)), set()
    for _ in range(12):
        sizes, alignments, addresses = allocations(runner).T
        # Runtimes align their buffers, and large ones get pages of their own.
        places.add(addresses[(alignments > 0) & (sizes < 100_000)][-1] % 4096)
    assert len(places) >= 6


def test_each_launch_has_its_own_hash_seed_and_stack(zoo):
    runner = replace(prepare(Target(zoo / "mlp.pte")), environment={"KEPT": "1"})
    environments = [with_random_layout(runner, HERE).environment for _ in range(20)]
    assert all(each["KEPT"] == "1" for each in environments)
    assert len({each["PYTHONHASHSEED"] for each in environments}) > 15
    assert len({sum(map(len, each.values())) for each in environments}) > 15


def test_a_phone_is_told_the_same_about_two_copies():
    phone, lines = Platform("android-app", "adb-app", stage=lambda file: "files/hash/file.pte"), set()
    for name in NAMES:
        with nameless({"model": Path(name), "name": name, "method": "forward"}, phone) as fields:
            lines.add(encode("load", fields, phone.stage))
    assert lines == {b"load model=files/hash/file.pte method=forward\n"}


def test_links_lead_to_the_files_and_their_neighbours_and_then_go(tmp_path, monkeypatch):
    own, scratch = tmp_path / "my models", tmp_path / "scratch"
    own.mkdir(), scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.chdir(own)
    model, data, first, second, tokenizer = files = [*map(Path, ["m.onnx", "m.data", "1.ptd", "2.ptd", "tekken.json"])]
    for file in files:
        file.write_text(file.name)
    with nameless({"model": Bundle(model, (data,)), "weights": [first, second], "tokenizer": tokenizer}, HERE) as load:
        links = [load["model"], load["model"].with_name(data.name), *load["weights"], load["tokenizer"]]
        assert [link.read_text() for link in links] == [file.name for file in files]
        assert load["tokenizer"].name == tokenizer.name and all(link.is_relative_to(scratch) for link in links)
    assert not list(scratch.iterdir()) and sorted(Path().iterdir()) == sorted(files)
