"""The numbers of a profile, on traces whose right answers are known."""

import json
import statistics
from collections import Counter

import numpy as np
import pytest
import traces
from traces import MS, Event, delegate, kernel, plan, run

from fairlap.benchmark.reporting import build_report
from fairlap.errors import InputError
from fairlap.profiling.document import remarks, sections
from fairlap.record.observations import Launch
from fairlap.record.trace import Operator, Trace, TracedRuns
from fairlap.scenario import Topic
from fairlap.view.outline import items


@pytest.fixture
def report(tmp_path):
    return lambda method, *blocks: traces.as_json(
        traces.record_of((traces.case(), [traces.read(tmp_path, method, blocks)]))
    )


def codes(report):
    return [warning["code"] for warning in report["warnings"] if warning["code"] != "no-modules"]


def leaves(report):
    return {operator["kernel"]: operator["time"] for operator in report["cases"][0]["operators"]}


def traced(*timed, total=None):
    """Each of `timed` is an operator and its time, or its times in five runs."""
    times = np.column_stack([np.broadcast_to(time, 5) for _, time in timed])
    return TracedRuns([operator for operator, _ in timed], times, np.full(5, total or times.sum(axis=1)))


def findings(*timed):
    [case] = traces.as_json(traces.record_of((traces.case(), [traced(*timed)])))["cases"]
    found = {finding["code"]: finding for finding in case.get("findings", [])}
    assert len(found) == len(case.get("findings", []))
    return found


@pytest.mark.parametrize("name", ["residual", "attention"])
def test_times_are_inspectors(fairlap, name):
    folder = traces.models()
    case = fairlap("profile", folder / f"{name}.pte", "--etdump", folder / f"{name}.etdump", "--json").case
    events = json.loads((folder / f"{name}.inspector.json").read_text())
    theirs = [
        (event.removeprefix("native_call_").partition(" #")[0], statistics.median(times))
        for event, times in events
        if event not in ("Method::execute", "OPERATOR_CALL", "DELEGATE_CALL")
    ]
    assert Counter((operator["kernel"], operator["time"]) for operator in case["operators"]) == Counter(theirs)
    assert case["metrics"]["traced_latency"]["value"] == statistics.median(dict(events)["Method::execute"])
    assert case["traced_runs"] == 7 and "latency" not in case["metrics"]
    assert sum(o["share"] for o in case["operators"]) + case["unattributed"]["share"] == pytest.approx(1)


def test_what_a_delegates_children_dont_explain_is_unattributed(report):
    block = run(28_100_000, delegate(0, 28_100_000, ("a", 20 * MS), ("b", 250_000)))
    [case] = report(plan("CoreMLBackend"), block)["cases"]
    assert case["unattributed"] == {"time": 7_850_000, "share": pytest.approx(7.85 / 28.1)}
    assert case["profile"]["inside_delegates"] == case["unattributed"]


def test_time_outside_the_delegates_and_its_cause(report):
    calls = (
        kernel("add.out", 0, 20 * MS, 20_200_000),
        delegate(1, 47_450_000),
        kernel("mm.out", 2, 70_640_000, 70_700_000),
    )
    [case] = report(plan("aten::add.out", "VulkanBackend", "aten::mm.out"), run(138_490_000, *calls))["cases"]
    assert round(case["profile"]["undelegated"]["share"], 3) == 0.656
    assert (case["operators"][0]["kernel"], round(case["operators"][0]["share"], 3)) == ("mm.out", 0.510)
    assert [group["name"] for group in case["profile"]["by_backend"]] == ["not delegated", "VulkanBackend"]
    [finding] = case["findings"]
    assert finding["code"] == "undelegated-time" and "mm.out 51.0%, add.out 14.4%" in finding["message"]


def test_latency_is_untraced_and_the_overhead_is_shown():
    case = traces.case(launches=[Launch(round=0, started=0, values={"latency": 10 * MS})])
    report = traces.as_json(traces.record_of((case, [traced((Operator(op="add"), 20 * MS), total=29 * MS)])))
    values = {name: metric["value"] for name, metric in report["cases"][0]["metrics"].items()}
    assert values == {"latency": 10 * MS, "traced_latency": 29 * MS, "tracing_overhead": 2.9}
    assert codes(report) == ["heavy-tracing"]


def test_runs_that_were_each_held_up_elsewhere_dont_blame_the_tracer():
    case = traces.case(launches=[Launch(round=0, started=0, values={"latency": 5 * MS})])
    runs = traced(*((Operator(op="add"), MS + 15 * MS * (np.arange(5) == held)) for held in range(5)))
    [warning] = traces.as_json(traces.record_of((case, [runs])))["warnings"]
    assert warning["code"] == "unsteady-trace" and "only 25% of a traced run" in warning["message"]


@pytest.mark.parametrize(("count", "wanted"), [(1, ["few-traced-runs"]), (2, ["few-traced-runs"]), (3, [])])
def test_a_trace_that_is_mostly_its_first_inference_says_so(report, count, wanted):
    assert codes(report(plan("aten::add.out"), *[run(9, kernel("add.out", 0, 8))] * count)) == wanted


def test_the_table_of_modules_adds_up():
    runs = traced((Operator(module="a"), MS), (Operator(module=""), 7 * MS), (Operator(), 2 * MS))
    built = build_report(traces.record_of((traces.case(), [runs])))
    _, table = items(sections(Topic(built, built.cases, by="module")))
    assert [(share[0].text, name[0].text) for name, share, _ in table.rows] == [
        ("10.0%", "a"),
        ("70.0%", "(the model itself)"),
        ("20.0%", "(no module)"),
    ]


def test_the_answer_tells_a_type_from_a_word():
    runs = traced((Operator(op="where"), 2 * MS), (Operator(op="where"), MS), (Operator(op="add"), MS))
    [case] = build_report(traces.record_of((traces.case(), [runs]))).cases
    assert list(remarks(case)) == ['75% of its traced time goes to 2 operators of the type "where".']


def test_only_whole_and_possible_runs_of_the_method_count(report):
    def block(first, total=100):
        return run(total, kernel("add.out", 0, first), kernel("mm.out", 1, 5))

    loading, constant, other = [Event("Method::init", -1, 9)], run(1), run(50, kernel("sin.out", 0, 9))
    blocks = [loading, constant, *[other] * 4, block(10), block(20), block(90), block(99), block(77)[:2]]
    found = report(plan("aten::add.out", "aten::mm.out"), *blocks)
    assert (leaves(found), found["cases"][0]["traced_runs"]) == ({"add.out": 20, "mm.out": 5}, 3)
    assert codes(found) == ["runs-left-out"]
    assert "Of 9 traced runs, 1 ended before the method did and 5 ran another" in found["warnings"][-1]["message"]


def test_a_loops_passes_add_up(report):
    passes = [kernel("add.out", 0, 3), delegate(1, 10, ("a", 7))] * 3
    assert leaves(report(plan("aten::add.out", "Backend"), run(50, *passes))) == {"add.out": 9, "a": 21}


def test_a_delegates_events_may_nest_or_be_numbers(report):
    inside = (1, 30, 1000), (2, 20, 1030), ("both", 50, 1000), (3, 10, 1050), ("all", 70, 995)
    assert leaves(report(plan("Backend"), run(90, delegate(0, 80, *inside)))) == {"1": 30, "2": 20, "3": 10}


def test_a_silent_delegate_is_one_leaf(report):
    found = report(plan("CoreMLBackend"), *[run(90, delegate(0, 80))] * 3)
    assert (leaves(found), codes(found)) == ({"DELEGATE_CALL": 80}, ["closed-delegate"])


def test_a_delegate_that_counts_cycles_is_one_leaf(report):
    block = run(90, delegate(0, 80, ("conv (cycles)", 5000), ("add (cycles)", 900)))
    found = report(plan("QnnBackend"), *[block] * 3)
    assert (leaves(found), codes(found)) == ({"DELEGATE_CALL": 80}, ["delegate-times"])


@pytest.mark.parametrize(
    ("blocks", "cause"),
    [
        ([], "EXECUTORCH_ENABLE_EVENT_TRACER"),
        ([run(5)], "EXECUTORCH_ENABLE_EVENT_TRACER"),
        ([kernel("add.out", 0, 3)], "no whole run"),
        ([run(2, kernel("add.out", 0, 3))], "don't add up"),
        ([run(5, kernel("mul.out", 0, 3))], "step 0 is mul.out in it, and aten::add.out in the model"),
        ([run(5, delegate(0, 3))], "another model"),
        ([run(9, kernel("add.out", 0, 3), kernel("add.out", 1, 3))], "another model"),
    ],
)
def test_a_trace_with_nothing_to_show_says_why(report, blocks, cause):
    with pytest.raises(InputError, match=cause):
        report(plan("aten::add.out"), *blocks)


def test_a_method_with_no_operators_doesnt_blame_the_runtime(report):
    with pytest.raises(InputError, match="'forward' runs no operators"):
        report(plan(), run(5))


def test_findings_are_ranked_by_the_time_at_stake():
    def conv(name, operations):
        return Operator(op="convolution", kernel="IGEMM", module=name, operations=operations, bytes=operations // 100)

    found = findings(
        *((conv(f"even{index}", 10**8), MS) for index in range(4)),
        (conv("large", 10**9), 10 * MS),
        (conv("slow", 10**8), 5 * MS),
        (conv("interrupted", 10**8), np.array([1, 7, 1, 7, 7]) * MS),
        (Operator(conversion="layout"), 2 * MS),
        (Operator(conversion="quantization"), 3 * MS),
    )
    stakes = [(code, finding["time"]) for code, finding in found.items()]
    assert stakes == [("slow-layer", 4 * MS), ("quantization-conversions", 3 * MS), ("layout-conversions", 2 * MS)]
    assert found["slow-layer"]["message"].startswith("slow reaches 20.0 GFLOP/s, and its kernel usually 100.0")
    assert not findings((conv("only", 1), 100 * MS), (Operator(conversion="layout"), MS))


def test_fused_attention_is_not_advised_away():
    fused, other = Operator(op="custom_sdpa", delegated=False), Operator(op="mean", delegated=False)
    assert not findings((fused, 99 * MS), (other, MS))
    found = findings((fused, 9 * MS), (other, MS))["undelegated-time"]
    assert found["time"] == MS and "custom_sdpa" not in found["message"]


def test_attention_is_found_without_an_etrecord():
    ops = ["bmm", "linear", "bmm", "add", "softmax", "linear", "bmm", "linear"]
    assert findings(*((Operator(op=op), MS) for op in ops))["decomposed-attention"]["time"] == 4 * MS


def test_another_tools_means_make_a_profile():
    operators = [Operator(op="CONV_2D", mean=3 * MS), Operator(op="ADD", mean=MS), Operator(op="CONV_2D", mean=4 * MS)]
    record = traces.record_of()
    record.header.cases += [
        traces.case("whole", trace=Trace(operators=operators, mean_total=10 * MS, runs=50)),
        traces.case("cut", trace=Trace(operators=operators)),
    ]
    whole, cut = traces.as_json(record)["cases"]
    assert whole["profile"]["by_type"][0] == {"name": "CONV_2D", "operators": 2, "time": 7 * MS, "share": 0.7}
    assert (whole["unattributed"]["time"], whole["traced_runs"]) == (2 * MS, 50)
    assert cut["operators"][0]["share"] == 0.5 and not {"unattributed", "traced_runs"} & set(cut)


def test_changes_add_up_and_only_the_real_one_excludes_zero():
    random = np.random.default_rng(0)
    operators = [Operator(op="linear", module="a"), Operator(op="linear", module="b"), Operator(op="add")]

    def side(label, times, **fields):
        noisy = [times + random.integers(-30, 30, (1, 3)) for _ in range(8)]
        launches = [Launch(round=index, started=0, values={"latency": sum(times)}) for index in range(8)]
        runs = [TracedRuns(operators, each, each.sum(axis=1) + 100) for each in noisy]
        return traces.case(label, launches=launches, **fields), runs

    record = traces.record_of(side("old", [1000, 2000, 500]), side("new", [1000, 2400, 500], baseline="old"))
    [changes] = traces.as_json(record)["changes"]
    assert [change["name"] for change in changes["by_module"] if not change["low"] <= 0 <= change["high"]] == ["b"]
    assert changes["by_module"][0]["low"] < 400 < changes["by_module"][0]["high"]
    for grouping in ("by_module", "by_type"):
        assert sum(change["change"] for change in changes[grouping]) == pytest.approx(changes["total"]["change"])


def test_the_answer_blames_no_operator_that_took_no_time():
    runs = traced((Operator(op="linear"), 0), total=1200)
    [case] = build_report(traces.record_of((traces.case(), [runs]))).cases
    assert list(remarks(case)) == ["Its operators are too fast for the tracer to time."]
