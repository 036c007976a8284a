"""ETDumps and ETRecords: sound, damaged, and of another model."""

import json
import random
import shutil
import tracemalloc
import zipfile
from contextlib import suppress

import pytest
import traces
from hypothesis import given
from hypothesis import strategies as st
from traces import Event

from fairlap.errors import InputError
from fairlap.runtimes.executorch.formats import etdump, etrecord, pte
from fairlap.runtimes.executorch.trace import TraceReader

GRAPH = "edge_dialect_exported_program/forward"


@pytest.fixture(scope="module")
def models():
    return traces.models()


def rewrite(source, target, change, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", compression) as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return target


NAMES = st.text("ab é", min_size=1, max_size=10)
EVENTS = st.builds(Event, NAMES, st.integers(-1, 3), st.integers(0, 2**40), st.booleans(), st.integers(0, 2**62))


@given(st.lists(st.lists(EVENTS | st.none(), max_size=4), max_size=8), st.booleans(), st.sampled_from([1, 3, 1000]))
def test_every_event_is_read_back(tmp_path_factory, blocks, size_prefixed, chunk):
    path = tmp_path_factory.getbasetemp() / "events.etdump"
    path.write_bytes(traces.etdump(blocks * 2, size_prefixed))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(etdump, "_CHUNK", chunk)
        found = [
            [(event.name, event.instruction, time) for event, time in zip(runs.events, row, strict=True)]
            for runs in etdump.read_etdump(path)
            for row in runs.durations.tolist()
        ]
    assert sorted(found) == sorted([(e.name, e.instruction, e.duration) for e in block if e] for block in blocks * 2)


def damaged(data, count):
    chance = random.Random(0)
    for _ in range(count):
        copy = bytearray(data)
        for _ in range(chance.choice((1, 1, 20))):
            # The ends hold what the rest is found by.
            copy[chance.choice((chance.randrange(len(data)), chance.randrange(-200, 200)))] = chance.randrange(256)
        yield copy


def test_a_damaged_trace_is_refused_or_gives_possible_times(models, tmp_path):
    [plan] = pte.read_program(models / "attention.pte").plans
    read, path = TraceReader(models / "attention.pte", plan, None, external=True), tmp_path / "damaged"
    right, refused = read(models / "attention.etdump"), 0
    tracemalloc.start()
    for data in damaged((models / "attention.etdump").read_bytes(), 60):
        path.write_bytes(data)
        try:
            runs = read(path)
        except InputError as error:
            refused += 1
            assert str(path) in str(error)
        else:
            assert runs.operators == right.operators
            assert runs.times.min() >= 0 and (runs.times.sum(axis=1) <= runs.totals).all()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 0 < refused < 60 and peak < 20e6


def test_a_damaged_etrecord_is_refused_or_read_right(models, tmp_path):
    right, path = etrecord.read_etrecord(models / "products.etrecord", "forward"), tmp_path / "damaged"
    for data in damaged((models / "products.etrecord").read_bytes(), 200):
        path.write_bytes(data)
        with suppress(InputError):
            assert etrecord.read_etrecord(path, "forward") == right


@pytest.mark.parametrize("kind", ["etdump", "etrecord"])
@pytest.mark.parametrize(
    ("kept", "cause"), [(0, "is empty"), (12, "cut short"), (2000, "cut short"), (-40, "cut short")]
)
def test_a_cut_file_is_refused(fairlap, models, tmp_path, kind, kept, cause):
    (tmp_path / "cut").write_bytes((models / f"residual.{kind}").read_bytes()[:kept])
    outcome = fairlap("profile", models / "residual.pte", f"--{kind}", "cut")
    assert outcome.exit_code == 2 and cause in outcome.stderr and not (tmp_path / ".fairlap").exists()


@pytest.mark.parametrize(
    ("model", "option", "other", "cause"),
    [
        ("residual", "--etdump", "attention.etdump", "belongs to another model"),
        ("attention", "--etdump", "residual.etdump", "belongs to another model"),
        ("residual_int8", "--etdump", "residual.etdump", "belongs to another model"),
        ("planted-branches-fp32-0.arms.0.0", "--etdump", "residual.etdump", "belongs to another model"),
        ("residual", "--etrecord", "attention.etrecord", "belongs to another model"),
        ("residual", "--etrecord", "residual_int8.etrecord", "belongs to another model"),
        ("residual_int8", "--etrecord", "residual.etrecord", "belongs to another model"),
        ("planted-residual-fp32-0.wide", "--etrecord", "planted-residual-fp32-2.wide.etrecord", "another model"),
        ("assorted_portable", "--etrecord", "products.etrecord", "belongs to another model"),
        ("choice", "--etrecord", "products.etrecord", "belongs to another model"),
        ("products", "--etrecord", "choice.etrecord", "belongs to another model"),
        ("residual", "--etdump", "residual.etrecord", "is not an ETDump: it is a zip"),
        ("residual", "--etrecord", "residual.pte", "is not an ETRecord: it is an ExecuTorch model"),
        ("residual", "--etdump", "absent", "does not exist"),
    ],
)
def test_the_wrong_file_is_refused(fairlap, models, model, option, other, cause):
    outcome = fairlap("profile", models / f"{model}.pte", option, models / other)
    assert outcome.exit_code == 2 and cause in outcome.stderr and other in outcome.stderr
    assert "Round" not in outcome.stderr  # Before anything is measured.


def lasting_warnings(outcome):
    """Returns those that don't depend on how busy the machine was when the trace was made."""
    return [warning for warning in outcome.json["warnings"] if warning["code"] != "unsteady-trace"]


def test_a_stale_etrecord_beside_the_model_gives_no_names(fairlap, models, tmp_path):
    shutil.copy(models / "residual.pte", "model.pte")
    shutil.copy(models / "residual_int8.etrecord", "model.etrecord")
    outcome = fairlap("profile", "model.pte", "--etdump", models / "residual.etdump", "--json")
    [warning] = lasting_warnings(outcome)
    assert warning["code"] == "no-modules" and "another model" in warning["message"]
    assert not any("module" in operator for operator in outcome.case["operators"])
    assert sum(operator["op"] == "convolution" for operator in outcome.case["operators"]) == 6


def test_only_the_json_of_an_etrecord_is_read(models, tmp_path):
    def spoil(name, data):
        return b"not a pickle" if name.endswith(("state_dict", "constants", "inputs")) else data

    path = rewrite(models / "products.etrecord", tmp_path / "zipped", spoil, zipfile.ZIP_DEFLATED)
    assert etrecord.read_etrecord(path, "forward") == etrecord.read_etrecord(models / "products.etrecord", "forward")
    with pytest.raises(InputError, match="no graph for method 'decode'"):
        etrecord.read_etrecord(path, "decode")


def test_the_only_method_has_its_modules_whatever_its_name(models, tmp_path):
    def rename(name, data):  # ExecuTorch still saves its graph as forward's.
        return data.replace(b'"forward"', b'"encode"') if name.endswith("_map") else data

    path = rewrite(models / "residual.etrecord", tmp_path / "named", rename)
    assert etrecord.read_etrecord(path, "encode") == etrecord.read_etrecord(models / "residual.etrecord", "forward")


@pytest.mark.parametrize(
    ("path", "wanted"),
    [("layers.slice(None, 6, None).1", "layers.1.wide"), ("a.slice(1, 3, None).1", "a.slice(1, 3, None).1.wide")],
)
def test_a_layer_of_a_slice_has_its_own_path_where_that_is_known(models, tmp_path, path, wanted):
    def move(_name, data):
        return data.replace(b",1.wide,", f",{path}.wide,".encode())

    record = etrecord.read_etrecord(rewrite(models / "residual.etrecord", tmp_path / "sliced", move), "forward")
    assert wanted in {nodes[0].module for nodes in record.nodes.values()}


def test_an_etrecord_that_was_saved_after_lowering_says_why_it_names_nothing(fairlap, models):
    def lower(name, data):
        return json.dumps({"graph_module": {"graph": {"nodes": [], "tensor_values": {}}}}) if name == GRAPH else data

    files = "--etdump", models / "residual.etdump", "--etrecord", rewrite(models / "residual.etrecord", "r", lower)
    [warning] = lasting_warnings(fairlap("profile", models / "residual.pte", *files, "--json"))
    assert warning["code"] == "no-modules" and "lacks 6 of XNNPACK's 6" in warning["message"]


@pytest.mark.parametrize(
    "graph", [b"", b"[]", b"\xff", b'{"x":' + b"[" * 10**6, b" " * 3_000_000], ids=lambda graph: repr(graph[:6])
)
def test_a_senseless_or_huge_graph_is_refused(models, tmp_path, monkeypatch, graph):
    monkeypatch.setattr(etrecord, "MAX_JSON_BYTES", 2 << 20)
    path = rewrite(models / "products.etrecord", tmp_path / "odd", lambda name, data: graph if name == GRAPH else data)
    with pytest.raises(InputError, match="over the limit" if len(graph) > 2 << 20 else "corrupt"):
        etrecord.read_etrecord(path, "forward")


def test_a_backend_that_maps_its_events_gets_their_modules(models, tmp_path):
    record = etrecord.read_etrecord(models / "residual.etrecord", "forward")
    handle = {nodes[0].module: handle for handle, nodes in record.nodes.items()}
    events = {"7": [handle["1.wide"]], "merged": [handle["2.wide"], handle["2.point"]]}
    delegates = json.dumps({"forward": {"0": {"name": "VulkanBackend", "delegate_map": events}}})
    path = rewrite(models / "residual.etrecord", tmp_path / "r", lambda n, d: delegates if n == "delegate_map" else d)
    (tmp_path / "d").write_bytes(traces.etdump([traces.run(9, traces.delegate(0, 8, (7, 3), ("merged", 4)))]))
    runs = TraceReader(tmp_path / "m.pte", traces.plan("VulkanBackend"), path)(tmp_path / "d")
    assert [(operator.kernel, operator.module) for operator in runs.operators] == [("7", "1.wide"), ("merged", None)]


def test_an_unknown_rewrite_keeps_the_times_of_our_own_trace(models, tmp_path):
    [plan] = pte.read_program(models / "residual.pte").plans
    (tmp_path / "d").write_bytes(traces.etdump([traces.run(9, traces.delegate(0, 8, ("Softmax (NC, F32) #1", 3)))] * 3))
    runs = TraceReader(models / "residual.pte", plan, None)(tmp_path / "d")
    report = traces.as_json(traces.record_of((traces.case(), [runs])))
    [operator] = report["cases"][0]["operators"]
    assert (operator["kernel"], operator["time"], operator.get("module")) == ("Softmax (NC, F32)", 3, None)
    assert [warning["code"] for warning in report["warnings"]] == ["unmatched-operators"]
