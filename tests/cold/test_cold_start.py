"""`--cold` on the real runners and the real file cache."""

import mmap
import os
import resource
import shutil
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from conformance import play, prepare
from conftest import TESTS

from fairlap import protocol
from fairlap.formats.companions import companion
from fairlap.record import store
from fairlap.runtimes.target import Target

sys.path.append(str(TESTS / "runtimes"))

QUICK = ("--time", "0.001", "--threads", "1", "--json")
COLD = ("--cold", *QUICK)


def fetched(path):
    """Reads the file, and returns how much of it had to come from storage."""
    before = resource.getrusage(resource.RUSAGE_SELF).ru_inblock
    path.read_bytes()
    return 512 * (resource.getrusage(resource.RUSAGE_SELF).ru_inblock - before)


@pytest.fixture(autouse=True)
def on_a_disk(tmp_path, monkeypatch):
    if sys.platform != "linux":
        pytest.skip("needs Linux")
    with (tmp_path / "probe").open("wb", buffering=0) as probe:
        probe.write(b"x")
        os.fsync(probe)
        os.posix_fadvise(probe.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    if not fetched(tmp_path / "probe"):
        pytest.skip("needs a temporary folder on a disk")
    monkeypatch.setattr("fairlap.measure.rounds.MIN_ROUNDS", 2)


@pytest.fixture
def pte(zoo, tmp_path):
    return Path(shutil.copy(zoo / "mlp.pte", tmp_path))


@pytest.fixture
def onnx(tmp_path):
    """Its weights lie beside it."""
    import onnx_models as models

    ports = [models.value("x", "float32", [1, 256])], [models.value("y", "float32", [1, 256])]
    graph = models.graph([models.node("MatMul", ["x", "w"], ["y"])], *ports, w=np.eye(256, dtype=np.float32))
    return models.save(tmp_path / "net.onnx", graph, save_as_external_data=True, location="net.data")


def values(case):
    return {name: metric["value"] for name, metric in case["metrics"].items()}


def said(done):
    return " ".join((done.stdout + done.stderr).split())


@pytest.mark.parametrize("kind", ["pte", "onnx"])
def test_evict_takes_out_one_file_and_tells_what_stays(kind, request, tmp_path):
    runner = prepare(Target(request.getfixturevalue(kind)))
    runner = replace(runner, environment={**runner.environment, "FAIRLAP_COLD": "1"})
    files = unwritten, held, other = [tmp_path / name for name in ("unwritten", "held", "other")]
    for file in files:
        file.write_bytes(os.urandom(100_000))
    with held.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as mapping:
        mapping.read()
        evictions = [("evict", {"file": file}) for file in (unwritten, held, tmp_path / "missing")]
        greeting, gone, stayed, missing, early = play(runner, [*evictions, ("cold", {})])
    assert "cold" in greeting["abilities"] and (gone, stayed) == ({"cached": 0}, {"cached": 100_000})
    assert (missing["error"], early["error"]) == ("AccessFailed", "InvalidState")
    assert fetched(unwritten) >= 100_000 and fetched(other) == 0


@pytest.mark.parametrize("kind", ["pte", "onnx"])
def test_every_launch_reads_all_its_files_from_storage(kind, fairlap, request):
    model, began = request.getfixturevalue(kind), time.monotonic_ns()
    done = fairlap("run", model, *COLD, "--save", "cold.fairlap")
    elapsed = time.monotonic_ns() - began
    assert done.exit_code == 0 and done.case["settings"]["cold"], said(done)
    [case] = store.load(Path("cold.fairlap")).header.cases
    assert len(case.launches) == 2
    assert "first result. The model's own part of the cold start is" in said(fairlap("report", "cold.fairlap"))
    for found in (launch.values for launch in case.launches):
        assert found["storage_read"] >= sum(file.size for file in case.files)
        assert found["cold_result"] == found["load_time"] + found["first_inference"]
        assert found["cold_result"] + 100_000 < found["cold_result"] + found["runner_start"] == found["cold_start"]
        assert found["cold_start"] < elapsed / 2


def test_a_warm_run_has_no_cold_figure_and_its_own_history_and_gate(fairlap, pte):
    assert "cold_start" not in values(fairlap("run", pte, *QUICK, "--save", "warm.fairlap").case)
    fairlap("run", pte, *COLD, "--save", "cold.fairlap")
    assert len({str(line["settings"]) for line in fairlap("history", ".", "--json").json["lines"]}) == 2
    done = fairlap("compare", "warm.fairlap", "cold.fairlap", "--gate", "1000%", "--json")
    assert any(check["result"] == "undecided" and "cold" in check["reason"] for check in done.json["gate"])


def test_sides_that_map_one_file_are_each_cold(fairlap, pte):
    done = fairlap("compare", pte, pte, "--load-mode", "map", "--gate", "10%", *COLD)
    assert [values(case)["storage_read"] > 0 for case in done.json["cases"]] == [True, True], said(done)
    assert {"cold_start", "cold_result"} <= {check["check"] for check in done.json["gate"]}


def test_like_sides_get_like_blocks_as_in_a_warm_comparison(fairlap, pte, zoo, tmp_path):
    """Each pilot's luck would otherwise favour a side's latency, which a gate holds."""
    other = shutil.copy(zoo / "mlp_retrained.pte", tmp_path)
    fairlap("compare", pte, other, *COLD, "--save", "cold.fairlap")
    fairlap("compare", pte, other, *QUICK, "--save", "warm.fairlap")
    records = [store.load(Path(name)) for name in ("cold.fairlap", "warm.fairlap")]
    cold, warm = ([bool(case.series["latency"].waits) for case in each.header.cases] for each in records)
    assert cold == warm == [True, True]


def test_a_workers_start_is_not_held_against_its_model(fairlap, pte, onnx):
    compared = {each["metric"] for each in fairlap("compare", pte, onnx, *COLD).json["comparisons"]}
    assert compared & {"cold_start", "cold_result", "runner_start"} == {"cold_result"}


@pytest.mark.llm
def test_a_text_models_tokenizer_is_cold_too(fairlap, tiny_llama, tmp_path, monkeypatch):
    monkeypatch.setattr("fairlap.measure.rounds.MIN_ROUNDS", 1)
    model = Path(shutil.copy(tiny_llama, tmp_path))
    tokenizer = Path(shutil.copy(companion(tiny_llama, "tokenizer"), tmp_path))
    sent, encode = [], protocol.encode
    monkeypatch.setattr(protocol, "encode", lambda *command: sent.append(command[:2]) or encode(*command))
    found = values(fairlap("llm", model, "--prompt", "once upon", "--new-tokens", "4", *COLD).case)
    assert {fields["file"] for verb, fields in sent if verb == "evict"} == {str(model), str(tokenizer)}
    assert [fields for verb, fields in sent if verb == "load"][-1]["prompt"] == "once upon"
    assert found["cold_result"] > found["tokenizer_load_time"] + found["load_time"]
    assert found["storage_read"] > tokenizer.stat().st_size and found["cpu_time"] > 0


def test_it_refuses_a_file_that_stays_cached(fairlap, pte):
    with pte.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as mapping:
        mapping.read()
        mapped = fairlap("run", pte, "--cold")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as memory:
        in_memory = fairlap("run", shutil.copy(pte, memory), "--cold")
    for done in (mapped, in_memory):
        assert done.exit_code == 2 and "mlp.pte left the file cache" in said(done)


def test_it_refuses_a_load_that_read_nothing(fairlap, pte, monkeypatch):
    """This is how a file system with a cache of its own looks."""
    Path("decoy").write_bytes(b"x")
    monkeypatch.setattr("fairlap.cold.launches._model_files", lambda talk: {pte: str(Path("decoy").absolute())})
    fairlap("run", pte, *QUICK)  # All that the runner itself reads is now cached.
    done = fairlap("run", pte, "--cold")
    assert done.exit_code == 2 and "without reading from storage" in said(done)


def test_it_refuses_a_runner_that_cannot_check(fairlap, pte, monkeypatch):
    monkeypatch.setattr("fairlap.cold.scenario._timing_its_start", lambda runner: runner)
    done = fairlap("run", pte, "--cold")
    assert done.exit_code == 2 and "a runner that can check the file cache" in said(done)
