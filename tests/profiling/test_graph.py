"""`profile --graph`, whose edges are held against the graphs that the models were made from."""

import json
import shutil
from pathlib import Path

import msgspec
import numpy as np
import pytest
import traces
from conftest import TESTS

from fairlap.layers.stored import Layer, Layers
from fairlap.record.files import describe_file
from fairlap.record.trace import Operator
from fairlap.runtimes import runtime_for
from fairlap.runtimes.target import Target

QUICK = ("--threads", 1, "--time", 0.05)


@pytest.fixture(autouse=True)
def one_round(monkeypatch):
    monkeypatch.setattr("fairlap.measure.rounds.MIN_ROUNDS", 1)  # A launch can start a Python.


@pytest.fixture(scope="module")
def models():
    return traces.models()


class Graph:
    def __init__(self, fairlap, model, *options):
        outcome = fairlap("profile", model, *(options or QUICK), "--graph", "g.json", "--json")
        self.case, self.stderr = outcome.case, outcome.stderr
        [graph] = json.loads(Path("g.json").read_bytes())["graphs"]
        self.nodes = {node["id"]: node for node in graph["nodes"]}
        self.groups = graph["groupNodeAttributes"]
        self.overlays = {
            path.name.split(".")[1]: {
                key: each["value"] for key, each in json.loads(path.read_bytes())[graph["id"]]["results"].items()
            }
            for path in Path().glob("g.*.json")
        }
        traced = sum(operator["time"] for operator in self.case["operators"])
        assert sum(self.overlays["time"].values()) == pytest.approx(traced / 1e3, abs=0.2)  # None is lost or doubled.

    def sources(self, node):
        return [self.nodes[edge["sourceNodeId"]] for edge in node["incomingEdges"]]

    def nearest(self, node, labels):
        """The closest nodes of some kinds that the node's values come from."""
        found = ([each] if each["label"] in labels else self.nearest(each, labels) for each in self.sources(node))
        return [each for some in found for each in some]

    def labelled(self, label):
        return [node for node in self.nodes.values() if node["label"] == label]


def test_edges_cross_partitions_and_views_as_in_the_pytorch_model(fairlap, models):
    graph = Graph(fairlap, models / "attention.pte", "--etdump", models / "attention.etdump")
    feeds = {
        node["namespace"]: {each["namespace"] or "input" for each in graph.nearest(node, ("linear", "input"))}
        for node in graph.labelled("linear")
    }
    wanted = {f"{block}/out": {f"{block}/{name}" for name in ("query", "key", "value")} for block in "01"}
    for name in ("query", "key", "value"):
        wanted |= {f"0/{name}": {"input"}, f"1/{name}": {"0/out", "input"}}
    assert feeds == wanted
    times = {each["module"]: each["time"] / 1e3 for each in graph.case["operators"] if each.get("op") == "linear"}
    drawn = {
        node["namespace"].replace("/", "."): graph.overlays["time"][node["id"]] for node in graph.labelled("linear")
    }
    assert drawn == pytest.approx(times, abs=1e-3)
    assert set(graph.overlays["backend"].values()) == {"XnnpackBackend", "not delegated"}
    [block] = (each for each in graph.case["profile"]["modules"]["children"] if each["name"] == "1")
    assert float(graph.groups["1"]["share"][:-1]) == pytest.approx(100 * block["share"], abs=3)
    assert "model-explorer g.json --node_data_paths g.backend.json,g.time.json" in graph.stderr


def test_a_branch_that_did_not_run_gets_no_time(fairlap, models):
    graph = Graph(fairlap, models / "choice.pte", *QUICK, "--input", "ones")
    assert {graph.nodes[key]["namespace"] for key in graph.overlays["time"]} == {"Not matched to a node"}


def test_errors_come_from_the_models_own_table_and_a_stale_overlay_goes(fairlap, models):
    for ending in ("pte", "etrecord"):
        shutil.copy(models / f"residual.{ending}", f"m.{ending}")
    layers = [Layer(module=name, op="conv", sqnr_db=9, own_sqnr_db=12.5) for name in ("1.wide", "2.wide", "2.wide")]
    sha256 = describe_file("model", Path("m.pte")).sha256
    table = Layers(values="simulation", model_sha256=sha256, layers=layers, output_sqnr_db=[9])
    Path("m.layers.json").write_bytes(msgspec.json.encode(table))
    graph = Graph(fairlap, "m.pte", "--etdump", models / "residual.etdump")
    assert [(graph.nodes[key]["namespace"], db) for key, db in graph.overlays["error"].items()] == [("1/wide", 12.5)]
    table.model_sha256 = "0"
    Path("m.layers.json").write_bytes(msgspec.json.encode(table))
    assert "error" not in Graph(fairlap, "m.pte", "--etdump", models / "residual.etdump").overlays


@pytest.mark.parametrize(("name", "words"), [("g.txt", "--graph g.json"), ("mine.json", "mine.time.json exists")])
def test_a_bad_name_is_refused_before_measuring(fairlap, name, words):
    Path("mine.time.json").write_text("{}")
    outcome = fairlap("profile", TESTS.parent / "examples/convnet.pte", "--graph", name)
    assert outcome.exit_code == 2 and words in outcome.stderr and "Round" not in outcome.stderr


@pytest.mark.litert
def test_a_litert_graph_has_its_operators_inside_and_outside_xnnpack(fairlap, monkeypatch):
    monkeypatch.syspath_prepend(TESTS / "runtimes")
    graph = Graph(fairlap, pytest.importorskip("litert_models").two_branches().save(Path("m.tflite")))
    named = {node["attrs"][0]["value"]: node for node in graph.nodes.values() if node["id"] in graph.overlays["time"]}
    for operator in (each for each in graph.case["operators"] if "name" in each):
        assert graph.overlays["time"][named[operator["name"]]["id"]] == operator["time"] / 1e3
    assert [graph.overlays["backend"][named[name]["id"]] for name in ("sums", "wide")] == ["not delegated", "XNNPACK"]
    assert all(graph.nearest(node, ["input"]) for node in graph.labelled("output"))


def onnx_model(names):
    """Two convolutions, the first with an activation, whose results are multiplied."""
    weights = {f"w{n}": np.ones((n, 16, 3, 3), np.float32) * n for n in (32, 1)}
    steps = [("Conv", ["x", "w32"], "a"), ("Relu", ["a"], "b"), ("Conv", ["x", "w1"], "c"), ("Mul", ["b", "c"], "y")]
    return onnx_file([(*step, name) for step, name in zip(steps, names, strict=True)], weights)


def onnx_file(steps, constants):
    """Each step is an operator, its inputs, its output and its name."""
    onnx = pytest.importorskip("onnx")
    make = onnx.helper
    weights = [onnx.numpy_helper.from_array(np.asarray(values), name) for name, values in constants.items()]
    nodes = [make.make_node(op, reads, [out], name) for op, reads, out, name in steps]
    x, y = (make.make_tensor_value_info(name, 1, shape) for name, shape in (("x", [1, 16, 8, 8]), ("y", [1, 32, 6, 6])))
    graph = make.make_graph(nodes, "g", [x], [y], weights)
    onnx.save(make.make_model(graph, opset_imports=[make.make_opsetid("", 17)], ir_version=8), "m.onnx")
    return Path("m.onnx")


@pytest.mark.onnx
@pytest.mark.parametrize("names", [["/big/Conv", "/big/Relu", "/small/Conv", "/Mul"], [None] * 4])
def test_onnx_runtimes_rewritten_operators_find_their_nodes(fairlap, names):
    graph = Graph(fairlap, onnx_model(names))
    assert [each["label"] for each in graph.sources(*graph.labelled("Mul"))] == ["Relu", "Conv"]
    shapes = [{each["key"]: each["value"] for each in node["attrs"]}["shapes"] for node in graph.labelled("Conv")]
    assert shapes[0].endswith("1×32×6×6") and not shapes[1].endswith("1×32×6×6")
    assert graph.labelled("Mul")[0]["id"] in graph.overlays["time"]
    assert graph.labelled("Conv")[0]["namespace"] == ("big" if names[0] else "")


@pytest.mark.onnx
def test_a_name_that_two_nodes_have_matches_neither(fairlap):
    model = onnx_model(["same", "relu", "same", "mul"])
    nodes = runtime_for(model).read_nodes(Target(model), "main", [Operator(name="same"), Operator(name="mul")])
    assert {node.name: node.operators for node in nodes if node.operators} == {"mul": [1]}


@pytest.mark.onnx
def test_a_node_without_a_module_is_not_counted_as_its_neighbour(fairlap):
    steps = [
        ("Sin", ["x"], "a", "/net/norm/Sin"),
        ("Neg", ["negative"], "w", "weights"),
        ("Conv", ["a", "w"], "b", "nameless"),
        ("Cos", ["b"], "c", "/net/wave/Cos"),
        ("Sin", ["c"], "y", "last"),
    ]
    graph = Graph(fairlap, onnx_file(steps, {"negative": np.ones((32, 16, 3, 3), np.float32)}))
    groups = {node["attrs"][0]["value"]: node["namespace"] for node in graph.nodes.values() if node["incomingEdges"]}
    assert groups == {"/net/norm/Sin": "net/norm", "nameless": "net", "/net/wave/Cos": "net/wave", "last": "", "y": ""}
    assert graph.labelled("Neg")[0]["namespace"] == "net/wave"


@pytest.mark.onnx
def test_an_unsorted_onnx_file_keeps_its_edges(fairlap):
    steps = [("Cos", ["b"], "y", ""), ("Conv", ["a", "w"], "b", ""), ("Sin", ["x"], "a", "")]
    graph = Graph(fairlap, onnx_file(steps, {"w": np.ones((32, 16, 3, 3), np.float32)}))
    edges = {node["label"]: each["label"] for node in graph.nodes.values() for each in graph.sources(node)}
    assert edges == {"Sin": "input", "Conv": "Sin", "Cos": "Conv", "output": "Cos"}
    assert all(graph.labelled(op)[0]["id"] in graph.overlays["time"] for op in ("Sin", "Conv", "Cos"))


@pytest.mark.onnx
def test_quantized_convolutions_and_batch_norms_keep_their_time(fairlap):
    steps = [
        ("QuantizeLinear", ["x", "scale", "zero"], "q", "q"),
        ("DequantizeLinear", ["q", "scale", "zero"], "a", "dq"),
        ("DequantizeLinear", ["bytes", "scale"], "w", "dq_w"),
        ("Conv", ["a", "w"], "b", "quantized"),
        ("QuantizeLinear", ["b", "scale", "zero"], "c", "q_b"),
        ("DequantizeLinear", ["c", "scale", "zero"], "d", "dq_b"),
        ("Sin", ["d"], "e", "sin"),
        ("Neg", ["negative"], "v", "neg"),
        ("Conv", ["e", "v"], "f", "float"),
        ("Relu", ["f"], "g", "relu"),
        ("BatchNormalization", ["g", *["ones"] * 4], "y", "norm"),
    ]
    constants = {"scale": np.float32(0.1), "zero": np.uint8(128), "ones": np.ones(32, np.float32)}
    constants |= {"bytes": np.ones((32, 16, 3, 3), np.int8), "negative": np.ones((32, 32, 1, 1), np.float32)}
    graph = Graph(fairlap, onnx_file(steps, constants))
    drawn = [node for op in ("Conv", "BatchNormalization") for node in graph.labelled(op)]
    assert [node["attrs"][0]["value"] for node in drawn if node["id"] in graph.overlays["time"]] == [
        "quantized",
        "float",
        "norm",
    ]


@pytest.mark.onnx
def test_an_inserted_operator_is_not_taken_for_a_node_that_is_named_after_its_type(fairlap):
    model = onnx_model(["Conv", "relu", "second", "mul"])
    traced = [Operator(op="Conv", name="Conv_token_1"), Operator(op="QLinearConv", name="second_token_2")]
    nodes = runtime_for(model).read_nodes(Target(model), "main", traced)
    assert {node.name: node.operators for node in nodes if node.operators} == {"second": [1]}
