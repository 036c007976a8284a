"""That operators get the right module, on the real runtime."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
import traces
from hypothesis import given
from hypothesis import strategies as st

from fairlap.benchmark import measuring
from fairlap.profiling import measuring as tracing
from fairlap.runtimes.executorch.alignment import align
from fairlap.runtimes.executorch.formats.xnnpack import XnnGraph, XnnNode, XnnValue
from fairlap.runtimes.executorch.operators import describe_xnnpack
from fairlap.runtimes.executorch.origins import Origin, Origins

FULLY_CONNECTED = "Fully Connected (NC, F32) GEMM"


@pytest.fixture(scope="module")
def models():
    return traces.models()


@pytest.fixture
def traced(fairlap, monkeypatch):
    """Profiles with one traced launch and no timed ones, which have no part in naming."""

    def untimed(subjects, _device, record, *_):
        record.header.cases += [subject.case for subject in subjects]

    monkeypatch.setattr(measuring, "run_rounds", untimed)
    monkeypatch.setattr(tracing, "_plan", lambda *_: (1, 7))
    return lambda path, *options: fairlap("profile", path, "--json", "--threads", 1, *options)


@pytest.mark.parametrize(
    ("family", "count"),
    [("residual-fp32", 3), ("residual-int8", 2), ("branches-fp32", 3), ("branches-int8", 1), ("attention", 4)],
)
def test_a_planted_heavy_layer_is_the_slowest_of_its_kind(traced, models, family, count):
    paths = sorted(models.glob(f"planted-{family}-*.pte"))
    assert len(paths) == count
    for path in paths:
        products = [o for o in traced(path).case["operators"] if "operations" in o]
        assert products[0]["module"] == path.stem.rpartition("-")[2]
        assert products[0]["operations"] == max(operator["operations"] for operator in products)


@pytest.mark.parametrize("name", ["assorted", "assorted_int8", "assorted_portable"])
def test_each_layer_does_the_work_that_pytorch_counts(traced, models, name):
    outcome = traced(models / f"{name}.pte")
    counted = Counter()
    for operator in outcome.case["operators"]:
        counted[operator.get("module")] += operator.get("operations", 0)
    expected = json.loads((models / "assorted.json").read_text())
    assert len(expected) == 6 and {module: counted[module] for module in expected} == expected
    assert counted[""] == 2 * 16 * 32 * 32 * 8  # The batched product, in the model's own forward.
    assert not {"no-modules", "unmatched-operators"} & set(outcome.warnings)


@pytest.mark.parametrize("name", ["residual", "residual_strict", "residual_int8"])
def test_every_operator_but_a_conversion_has_its_module(traced, models, name):
    operators = sorted(traced(models / f"{name}.pte").case["operators"], key=lambda o: o["index"])
    layers = [(".wide", "convolution"), (".point", "convolution"), ("", "add"), (".outer", "clamp")]
    expected = [(f"{block}{layer}", op) for block in range(3) for layer, op in layers]
    assert [(o["module"], o["op"]) for o in operators if "conversion" not in o] == expected
    conversions = {o["conversion"] for o in operators if "module" not in o}
    assert conversions == ({"layout", "quantization"} if "int8" in name else {"layout"})


def test_an_operator_has_its_kernel_shapes_work_and_line(fairlap, models):
    case = fairlap("profile", models / "residual.pte", "--etdump", models / "residual.etdump", "--json").case
    [point] = [operator for operator in case["operators"] if operator.get("module") == "1.point"]
    assert (point["op"], point["backend"], point["dtype"]) == ("convolution", "XnnpackBackend", "float32")
    assert point["kernel"].startswith("Fully Connected")
    assert point["input_shapes"] == [[1, 32, 32, 16], [16, 1, 1, 16], [16]]
    assert (point["operations"], point["bytes"]) == (2 * 32 * 32 * 16 * 16, 4 * (2 * 32 * 32 * 16 + 16 * 16 + 16))
    line = int(re.fullmatch(r".*profiled\.py:(\d+)", point["source"])[1])
    assert "self.point(" in Path(__file__).with_name("profiled.py").read_text().splitlines()[line - 1]


def test_dynamic_shapes_are_bounds_and_give_no_rate(traced, models):
    operators = traced(models / "residual_dynamic.pte", "--input", "ones@1x16x8x8").case["operators"]
    assert "2.wide" in {operator.get("module") for operator in operators}
    assert all(operator["bounded"] and "operations" not in operator for operator in operators)


@pytest.mark.parametrize("inputs", ["ones", "zeros"])
def test_only_the_branch_that_ran_is_listed(traced, models, inputs):
    outcome = traced(models / "choice.pte", "--input", inputs)
    found = sorted((operator["op"], operator.get("module")) for operator in outcome.case["operators"])
    # An ETRecord says nothing about the kernels in a branch.
    assert found == [("addmm", None), ("gt", ""), ("permute_copy", None), ("sum", "")]


def graph_of(*ops, dtype="fp32"):
    values = {index: XnnValue(dtype, (4, 4), None) for index in range(len(ops) + 2)}
    nodes = [XnnNode(op, index, (index, len(ops) + 1), index + 1) for index, op in enumerate(ops)]
    return XnnGraph(nodes, values, (0,), (len(ops),), [])


def handles(graph, *kernels):
    found = align(graph, kernels)
    return found and [{slot and slot.node.debug_handle for slot in slots} for slots in found]


def test_an_operator_that_could_be_either_of_two_nodes_gets_only_what_they_share():
    class Numbered(Origins):
        def of(self, handle):
            return Origin(module=f"layer{handle}", source="model.py:1")

    graph, kernels = (
        graph_of("StaticReshape", "StaticReshape", "FullyConnected"),
        ["Static Reshape (NC)", FULLY_CONNECTED],
    )
    found = [
        describe_xnnpack(*pair, graph, False, Numbered()) for pair in zip(kernels, align(graph, kernels), strict=True)
    ]
    assert [(o.op, o.module, o.source) for o in found] == [
        ("view_copy", None, "model.py:1"),
        ("linear", "layer2", "model.py:1"),
    ]


def test_what_other_builds_of_xnnpack_add_or_rename_takes_no_neighbours_name():
    products = graph_of("FullyConnected", "FullyConnected")
    packed = ("Pack LH (X32)", "Fully Connected (NC, PF32) GEMM")
    assert handles(products, *packed, *packed) == [{None}, {0}, {None}, {1}]
    assert handles(products, FULLY_CONNECTED, "Something New") == [{0}, {1}]
    assert handles(products, "Something New", "Something New", FULLY_CONNECTED) == [{0, None}, {0, None}, {1}]
    assert handles(graph_of("Node99", "Softmax"), "Add (ND)", "Softmax (NC, F32)") == [{0}, {1}]
    halves = graph_of("Gelu", dtype="fp16")
    assert handles(halves, "Convert (NC)", "GELU (NC)", "Convert (NC)") == [{None}, {0}, {None}]


def test_a_graph_that_cant_have_run_so_is_not_matched():
    graph = graph_of("FullyConnected", "Gelu")
    assert handles(graph, FULLY_CONNECTED, "GELU (NC)")
    for kernels in ([FULLY_CONNECTED], [FULLY_CONNECTED, "TanH (NC)"], ["Fully Connected (NC, QS8)", "GELU (NC)"]):
        assert handles(graph, *kernels) is None


KERNELS = {"FullyConnected": FULLY_CONNECTED, "Clamp": "Clamp (NC)", "Copy": "Copy (NC)", "Concatenate2": "Copy (NC)"}


@given(st.lists(st.tuples(st.sampled_from(list(KERNELS)), st.booleans()), min_size=1, max_size=80))
def test_whatever_vanishes_the_true_node_is_a_candidate(nodes):
    ran = [index for index, (op, kept) in enumerate(nodes) if kept or op not in ("Clamp", "Copy")]
    found = handles(graph_of(*(op for op, _ in nodes)), *(KERNELS[nodes[index][0]] for index in ran))
    for index, candidates in zip(ran, found, strict=True):
        assert index in candidates
        assert len(candidates) == 1 or nodes[index][0] != "FullyConnected"
